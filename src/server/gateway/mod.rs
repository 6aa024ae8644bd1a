//! Armor's contract in front of a language model: its calls reach the client only once they are judged.

mod api;
mod authors;
mod chat;
mod claude_code;
mod exchange;
mod failure;
mod history;
mod items;
mod merge;
mod messages;
mod outlet;
mod proposal;
mod responses;
mod routes;
mod rulings;
mod terms;
mod upstream;

pub use history::read_conversation;
pub use routes::Gateway;
pub use upstream::Upstream;
