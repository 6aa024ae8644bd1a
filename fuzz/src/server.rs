//! Stands in for the command's `server` module.

#[path = "gateway.rs"]
mod gateway;
#[allow(dead_code)]
#[path = "../../src/server/refusal.rs"]
mod refusal;

pub use gateway::{read_conversation, read_request, relay};
