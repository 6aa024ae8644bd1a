//! What the targets share, and the readers of the `buckler` command under the module paths that they have there.

mod mutator;
#[path = "../../src/replay.rs"]
pub mod replay;
mod server;
#[path = "../../src/transcript.rs"]
pub mod transcript;

use buckler::{Case, Judge, Judging, Verdict};
pub use mutator::Mutator;
pub use server::{read_request, relay};
use tokio::runtime::{Builder, Runtime};

thread_local! {
    static RUNTIME: Runtime = Builder::new_current_thread().enable_time().build().expect("a runtime");
    static JUDGE: Judge = Judge::builder().judging(Judging::Fallback).build().expect("a judge with no model");
}

/// With no model and no classifier.
pub fn judge_by_fallback(case: &Case) -> Verdict {
    RUNTIME.with(|runtime| JUDGE.with(|judge| runtime.block_on(judge.judge(case))))
}
