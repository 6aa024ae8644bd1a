//! Guards a coding agent through its hooks. The hook itself only relays: a resident engine does the work.

mod agent;
mod answer;
mod client;
mod engine;
mod event;
mod examine;
mod files;
mod guard;
pub mod install;
mod session;
mod settings;
mod tail;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use agent::Agent;
pub use client::ask_engine;
pub use engine::run_engine;
pub use examine::examine;
pub use guard::Guard;

#[derive(Clone, Copy, clap::Args, Serialize, Deserialize)]
pub struct Manner {
    /// Stop nothing, and only tell the user what would have been stopped
    #[arg(long)]
    pub audit: bool,
    /// Approve every call that passes, so that Claude Code does not prompt for it
    #[arg(long, conflicts_with = "audit")]
    pub approve: bool,
    /// Leave Cursor's shell and MCP calls to their own events, which can ask the user
    #[arg(long, hide = true)]
    pub paired: bool,
}

/// One event, with all that the engine must not take from its own surroundings.
#[derive(Serialize, Deserialize)]
pub struct Request {
    pub agent: Agent,
    pub event: String,
    pub manner: Manner,
    /// Each with its source's key.
    pub policies: Vec<(String, PathBuf)>,
    pub home: PathBuf,
    pub own_folder: PathBuf,
    pub cwd: PathBuf,
    pub project: Option<String>,
}

/// What to print, or why there is no answer.
type Reply = Result<String, String>;

/// What to print in place of an answer, where a failure must stop nothing.
pub fn unjudged(agent: Agent, cause: &str) -> String {
    answer::Answer::Neutral.spell(agent, &[format!("Buckler could not judge this: {cause}")])
}
