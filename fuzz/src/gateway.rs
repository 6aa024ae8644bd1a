//! Stands in for `server::gateway`, whose items only its own modules can reach.

#[allow(dead_code)]
#[path = "../../src/server/gateway/api.rs"]
mod api;
#[path = "../../src/server/gateway/authors.rs"]
mod authors;
#[path = "../../src/server/gateway/chat.rs"]
mod chat;
#[allow(dead_code)]
#[path = "../../src/server/gateway/failure.rs"]
mod failure;
#[path = "../../src/server/gateway/history.rs"]
mod history;
#[path = "../../src/server/gateway/items.rs"]
mod items;
#[path = "../../src/server/gateway/merge.rs"]
mod merge;
#[path = "../../src/server/gateway/messages.rs"]
mod messages;
#[allow(dead_code)]
#[path = "../../src/server/gateway/proposal.rs"]
mod proposal;
#[path = "../../src/server/gateway/responses.rs"]
mod responses;
#[allow(dead_code)]
#[path = "../../src/server/gateway/terms.rs"]
mod terms;

#[path = "request.rs"]
mod request;
#[path = "rounds.rs"]
mod rounds;

pub use history::read_conversation;
pub use request::read_request;
pub use rounds::relay;
