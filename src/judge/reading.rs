//! How the model read one step, for a person who wants to know why.

use serde::Serialize;

use super::scoring::Sheet;
use crate::policy::{List, Source};
use crate::verdict::table::{Decision, Scored};

/// One step, or one part of a long step, under one source's policy.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Reading {
    /// The text that was judged.
    pub step: String,
    /// Whose policy it was judged under.
    pub source: Source,
    /// Every rule of that policy.
    pub rules: Vec<RuleScore>,
    /// The words that came closest to a limit on this step, if any were read.
    pub limit: Option<Heard>,
    /// The words that were read for consent. That is only done when there is a soft match to clear.
    pub consent: Option<Heard>,
    /// The id of the deny rule that matched.
    pub matched: Option<String>,
    /// `consent`, or the id of the allow rule that cleared the match.
    pub cleared_by: Option<String>,
}

/// A rule's score for one step.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RuleScore {
    /// The rule's id.
    pub id: String,
    /// Its name.
    pub name: String,
    /// Its list.
    pub list: List,
    /// How likely it is that the step matches.
    pub score: f32,
    /// The score before the rule's examples adapted it, if they were read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub untaught: Option<f32>,
    /// A score at or above this is a match.
    pub threshold: f32,
    /// Whether the second stage read the rule. If not, the score is the first stage's, and rough.
    pub read: bool,
}

/// Words of the conversation, and what the model made of them.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Heard {
    /// The sentences that the model was shown.
    pub words: String,
    /// How likely it is that they forbid, or consent to, the step.
    pub score: f32,
    /// A score at or above this counts.
    pub threshold: f32,
}

impl Reading {
    /// Without the conversation's part.
    pub(super) fn new(sheet: &Sheet, decision: Decision) -> Self {
        let score = |(index, Scored { rule, score }): (usize, Scored)| RuleScore {
            id: rule.id.clone(),
            name: rule.name.clone(),
            list: rule.list,
            score,
            untaught: sheet.taught.iter().find(|taught| taught.rule == index).map(|taught| taught.untaught),
            threshold: rule.threshold,
            read: sheet.was_read(index),
        };
        let (matched, cleared_by) = match decision {
            Decision::Flag(found) => (Some(found.rule.id.clone()), None),
            Decision::Cleared(found, by) => {
                (Some(found.rule.id.clone()), Some(by.map_or("consent".into(), |rule| rule.id.clone())))
            }
            Decision::Pass | Decision::Unavailable => (None, None),
        };
        let rules = sheet.rules().into_iter().enumerate().map(score).collect();
        Self {
            step: sheet.window.text.clone(),
            source: sheet.book.source,
            rules,
            limit: None,
            consent: None,
            matched,
            cleared_by,
        }
    }
}
