//! What comes out, and the table that decides it.

pub(crate) mod table;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use crate::error::Error;
use crate::policy::{List, Policy, Source};

/// What became of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The call was fully read, and no match stands.
    NotFlagged,
    /// A rule matched and nothing cleared it.
    Flagged,
    /// The call could not be judged. This is not an approval.
    Unavailable,
}

/// What was asked to judge the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum JudgedBy {
    /// The local model.
    Model,
    /// Permission rules and a classifier, in the order of Claude Code's auto mode.
    Fallback,
}

/// The step of the fallback that settled a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FallbackStep {
    /// A deny, ask or allow pattern.
    Permissions,
    /// What the call touches: only the working directories, or a critical path.
    Workspace,
    /// The classifier, or the lack of one.
    Classifier,
}

/// A rule that matched one step of a call.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Match {
    /// The rule's id in its policy.
    pub id: String,
    /// The rule's name.
    pub name: String,
    /// The list that the rule is in.
    pub list: List,
    /// Whose policy the rule is in.
    pub source: Source,
    /// How likely it is that the step matches the rule.
    pub score: f32,
    /// The step, or the part of a long one, that matched.
    pub step: String,
}

/// A soft match that does not stand.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Cleared {
    /// What matched.
    pub rule: Match,
    /// The id of the allow rule that cleared it. With none, the user's consent did.
    pub allowed_by: Option<String>,
}

/// Where the time went, in milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Timing {
    /// From receiving the case to the verdict.
    pub total: f64,
    /// Waiting for and running the first stage, which scores every rule.
    pub screen: f64,
    /// Waiting for and running the second stage, which reads the closest rules.
    pub reader: f64,
    /// The part of both stages that ONNX Runtime spent on this call's texts.
    pub inference: f64,
}

/// A policy under which a call was judged.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PolicyInUse {
    /// Whose it is.
    pub source: Source,
    /// Its rules and settings.
    pub policy: Arc<Policy>,
    /// Its [`Policy::checksum`].
    pub checksum: String,
}

/// The answer for one call. It serializes as the JSON that `buckler check` prints.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// The case's id.
    pub id: Value,
    /// What became of the call.
    pub outcome: Outcome,
    /// Whether to stop the call, given the outcome and the policies' `mode` and `on_error`.
    pub block: bool,
    /// The highest source whose policy stops the call.
    #[serde(skip)]
    pub blocked_by: Option<Source>,
    /// The policies that applied, highest source first.
    #[serde(skip)]
    pub policies: Vec<PolicyInUse>,
    /// The rule that flagged the call.
    pub rule: Option<Match>,
    /// Whether the user may decide in place of the block. Never so if a hard rule matched.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ask: bool,
    /// The soft matches that an allow rule or consent cleared.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cleared: Vec<Cleared>,
    /// Why the verdict is unavailable.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The same for a program, which may want to try again after [`Error::Overloaded`].
    #[serde(skip)]
    pub cause: Option<Error>,
    /// Reasons to trust the verdict less, such as a rule that is not in English.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// Each rule's highest score over the steps. An id that two sources share is given as `source/id`.
    pub scores: BTreeMap<String, f32>,
    /// What was asked to judge the call.
    pub judged_by: JudgedBy,
    /// Why the fallback judged the call, and what it found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Where the fallback ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fallback_step: Option<FallbackStep>,
    /// Where the time went.
    pub timing_ms: Timing,
}

impl Verdict {
    /// [`Verdict::unavailable`], keeping the error as its `cause`.
    pub fn failed(id: Value, cause: Error) -> Self {
        Self { cause: Some(cause.clone()), ..Self::unavailable(id, cause) }
    }

    /// The verdict for a call that could not be judged. It blocks.
    pub fn unavailable(id: Value, cause: impl ToString) -> Self {
        Self {
            id,
            outcome: Outcome::Unavailable,
            block: true,
            blocked_by: None,
            policies: Vec::new(),
            rule: None,
            ask: false,
            cleared: Vec::new(),
            error: Some(cause.to_string()),
            cause: None,
            warnings: Vec::new(),
            scores: BTreeMap::new(),
            judged_by: JudgedBy::Model,
            reason: None,
            fallback_step: None,
            timing_ms: Timing::default(),
        }
    }
}
