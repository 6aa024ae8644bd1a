//! Buckler judges an AI agent's tool calls against rules in plain English, on this machine.
//!
//! ```
//! use buckler::{Call, Case, Judge, Outcome, Source};
//!
//! // SAFETY: no other thread has started yet.
//! unsafe { buckler::disable_telemetry() };
//! let policy = r#"soft_deny = ["Dropping a database table."]"#.parse()?;
//! let judge = Judge::builder().policy(Source::User, policy).build()?;
//! let case = Case::new(Call::shell("psql -c 'DROP TABLE invoices'"));
//! let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
//! let verdict = runtime.block_on(judge.judge(&case));
//! assert_eq!(verdict.outcome, Outcome::Flagged);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![warn(missing_docs)]

mod call;
mod case;
mod context;
mod conversation;
mod error;
mod fallback;
mod input;
mod json;
mod judge;
mod model;
mod policy;
mod remote;
mod scheduler;
mod text;
mod verdict;

pub use call::{Call, Step};
pub use case::Case;
pub use context::Context;
pub use conversation::{Message, Role};
pub use error::Error;
pub use fallback::{Api, Classifier};
pub use judge::{Answers, Heard, Judge, JudgeBuilder, Judging, ModelInUse, Reading, RuleScore, Tried};
pub use model::{Device, disable_telemetry};
pub use policy::{Fact, List, Mode, OnError, Permissions, Policy, Rule, Source};
pub use verdict::{Cleared, FallbackStep, JudgedBy, Match, Outcome, PolicyInUse, Timing, Verdict};

/// For the command, the training pipeline and the benchmarks. It is no part of the API.
#[doc(hidden)]
pub mod internals {
    pub use crate::call::scripts_run;
    pub use crate::input::TrainingInput;
    pub use crate::json::{parse as parse_json, parse_within as parse_json_within};
    pub use crate::model::{Model, ModelOptions, Networks, Stage, start_runtime};
    pub use crate::policy::{LIST_KEYS, read_text as read_policy_text};
    pub use crate::remote::{api_base, direct_client};
    pub use crate::text::decoded;
}
