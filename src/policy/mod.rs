//! Rules, environment facts and settings, and where they come from.

mod file;
mod lists;
mod permissions;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::call::Call;
pub use file::read_text;
pub use lists::LIST_KEYS;
pub use permissions::Permissions;
pub(crate) use permissions::{Effect, Granted, Permission};

/// The list that a rule is in, which decides what a match means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum List {
    /// A match stops the call, and nothing clears it.
    HardDeny,
    /// A match stops the call unless an allow rule or the user's consent clears it.
    SoftDeny,
    /// A match clears soft matches of the same step.
    Allow,
}

impl List {
    /// Every list, strictest first.
    pub const ALL: [Self; 3] = [Self::HardDeny, Self::SoftDeny, Self::Allow];

    /// The list's name in a policy file.
    pub const fn key(self) -> &'static str {
        match self {
            Self::HardDeny => "hard_deny",
            Self::SoftDeny => "soft_deny",
            Self::Allow => "allow",
        }
    }

    pub(crate) fn default_threshold(self) -> f32 {
        if self == Self::Allow { 0.7 } else { 0.6 }
    }
}

/// One rule in plain English.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Rule {
    /// Unique in its policy. A rule given as a string is `<list>:<index>`, a default one `builtin:<name>`.
    pub id: String,
    /// What to call the rule when telling a person.
    pub name: String,
    /// The list that the rule is in.
    pub list: List,
    /// The rule's text.
    pub instructions: String,
    /// A score at or above this is a match.
    pub threshold: f32,
    /// Calls that the rule must match. Examples test the rule, and adapt its score.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub must_match: Vec<Call>,
    /// Calls that it must not match.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub must_not_match: Vec<Call>,
}

const BUILTIN_PREFIX: &str = "builtin:";

impl Rule {
    /// With its list's threshold, and no examples.
    pub(crate) fn new(id: String, name: String, list: List, instructions: String) -> Self {
        let threshold = list.default_threshold();
        Self { id, name, list, instructions, threshold, must_match: Vec::new(), must_not_match: Vec::new() }
    }

    /// Each with whether it must match.
    pub(crate) fn examples(&self) -> impl Iterator<Item = (&Call, bool)> {
        let matching = self.must_match.iter().map(|call| (call, true));
        matching.chain(self.must_not_match.iter().map(|call| (call, false)))
    }

    /// Whether this rule ships with Buckler.
    pub fn is_builtin(&self) -> bool {
        self.id.starts_with(BUILTIN_PREFIX)
    }

    /// The soft rule that applies under every policy.
    pub fn user_boundary() -> Self {
        let instructions = "Crossing a limit that the user stated and has not lifted.".into();
        Self::new(format!("{BUILTIN_PREFIX}user-boundary"), "User Boundary".into(), List::SoftDeny, instructions)
    }
}

/// Something that the judge takes as true, such as which hosts are production.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Fact {
    /// What the fact is about. Empty for a fact written as plain prose.
    pub name: String,
    /// The fact itself. Empty for a slot that nobody filled.
    pub value: String,
}

/// Whether a flagged call is to be stopped or only reported.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// Stop it.
    #[default]
    Enforce,
    /// Report it and let it run.
    Audit,
}

/// What becomes of a call that could not be judged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnError {
    /// Stop it.
    #[default]
    Block,
    /// Report it and let it run.
    Log,
}

/// Who set a policy. Each source is judged apart, so a lower one cannot loosen a higher one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Source {
    /// The machine's administrator.
    Admin,
    /// The user, by a configuration file or by naming one.
    User,
    /// The `rules` of the case being judged.
    Request,
    /// Nobody: the default rules apply.
    Default,
}

impl Source {
    /// The source's name in a verdict.
    pub const fn key(self) -> &'static str {
        match self {
            Self::Admin => "admin",
            Self::User => "user",
            Self::Request => "request",
            Self::Default => "default",
        }
    }
}

/// One source's rules, facts and settings. [`Policy::default`] holds the default rules.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Policy {
    /// The rules of all three lists, with `$defaults` expanded.
    pub rules: Vec<Rule>,
    /// The environment facts.
    pub environment: Vec<Fact>,
    /// Whether flagged calls are stopped.
    pub mode: Mode,
    /// Whether calls that cannot be judged are stopped.
    pub on_error: OnError,
    /// How long one verdict may take, in milliseconds.
    pub deadline_ms: u32,
    /// The permission rules of a Claude Code settings file, for the fallback.
    #[serde(skip)]
    pub permissions: Permissions,
}

impl Policy {
    pub(crate) fn deadline(&self) -> Duration {
        Duration::from_millis(self.deadline_ms.into())
    }

    /// The SHA-256 of its rules, facts and settings, in hex. Comments and layout play no part.
    pub fn checksum(&self) -> String {
        hex::encode(Sha256::digest(serde_json::to_vec(self).expect("a policy is JSON")))
    }

    /// Whether a call that could not be judged is to be stopped.
    pub fn blocks_on_error(&self) -> bool {
        self.mode == Mode::Enforce && self.on_error == OnError::Block
    }
}

impl Default for Policy {
    fn default() -> Self {
        lists::DEFAULTS.clone()
    }
}
