//! Gathers the decisions for every step and source into one verdict. The worst wins.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::rulebook::Rulebook;
use crate::error::{Error, Result};
use crate::policy::{List, Mode, Source};
use crate::verdict::table::{Decision, Scored};
use crate::verdict::{Cleared, JudgedBy, Match, Outcome, Timing, Verdict};

#[derive(Default)]
pub(super) struct Findings {
    /// The worst flag so far, and whether its policy enforces it.
    flag: Option<(bool, Match)>,
    /// The highest source that enforces a flag.
    pub blocked_by: Option<Source>,
    /// An enforced hard rule matches the window being read, unless its examples turn out to say otherwise.
    pub hard_match_pending: bool,
    cleared: Vec<Cleared>,
    /// The highest score by id, then by source.
    scores: HashMap<String, BTreeMap<Source, f32>>,
    boundary: Option<(String, f32)>,
    /// How near any deny rule's score came to its threshold, and how far past it the surest flag is.
    nearest: Option<f32>,
    surest: Option<f32>,
}

impl Findings {
    pub fn add(
        &mut self,
        book: &Rulebook,
        step: &str,
        rules: &[Scored],
        boundary: Scored,
        decision: Decision,
    ) -> Result<()> {
        self.hard_match_pending = false;
        for scored in rules {
            let highest = self.scores.entry(scored.rule.id.clone()).or_default().entry(book.source).or_default();
            *highest = highest.max(scored.score);
        }
        let (_, highest) = self.boundary.get_or_insert_with(|| (boundary.rule.id.clone(), 0.0));
        *highest = highest.max(boundary.score);

        let denies = rules.iter().chain([&boundary]).filter(|scored| scored.rule.list != List::Allow);
        let margins = denies.map(|scored| scored.score - scored.rule.threshold);
        self.nearest = margins.clone().map(f32::abs).chain(self.nearest).reduce(f32::min);
        if matches!(decision, Decision::Flag(_)) {
            self.surest = margins.chain(self.surest).reduce(f32::max);
        }

        let found = |Scored { rule, score }: Scored| Match {
            id: rule.id.clone(),
            name: rule.name.clone(),
            list: rule.list,
            source: book.source,
            score,
            step: step.into(),
        };
        match decision {
            Decision::Pass => {}
            Decision::Unavailable => return Err(Error::model("a score is not a finite number")),
            Decision::Cleared(scored, by) => {
                self.cleared.push(Cleared { rule: found(scored), allowed_by: by.map(|rule| rule.id.clone()) })
            }
            Decision::Flag(scored) => {
                // A flag that only audits must not hide one that stops the call.
                let severity =
                    |(enforced, found): &(bool, Match)| (*enforced, found.list == List::HardDeny, found.score);
                let flag = (book.policy.mode == Mode::Enforce, found(scored));
                self.blocked_by = self.blocked_by.into_iter().chain(flag.0.then_some(book.source)).min();
                if self.flag.as_ref().is_none_or(|worst| severity(&flag) > severity(worst)) {
                    self.flag = Some(flag);
                }
            }
        }
        Ok(())
    }

    /// Whether a flag stands that stops the call, whatever the steps not yet read may hold.
    pub fn blocks(&self) -> bool {
        self.blocked_by.is_some()
    }

    /// Whether moving a score by no more than `margin` might change the outcome.
    pub fn is_close(&self, margin: f32) -> bool {
        self.nearest.is_some_and(|nearest| nearest <= margin) && self.surest.is_none_or(|surest| surest <= margin)
    }

    pub fn into_verdict(self, id: Value) -> Verdict {
        let block = self.blocks();
        let rule = self.flag.map(|(_, found)| found);
        let mut scores = BTreeMap::from_iter(self.boundary);
        for (id, by_source) in self.scores {
            let key = |source: &Source| if by_source.len() > 1 { format!("{}/{id}", source.key()) } else { id.clone() };
            scores.extend(by_source.iter().map(|(source, score)| (key(source), *score)));
        }
        Verdict {
            id,
            outcome: if rule.is_some() { Outcome::Flagged } else { Outcome::NotFlagged },
            block,
            blocked_by: self.blocked_by,
            policies: Vec::new(),
            ask: rule.as_ref().is_some_and(|found| found.list == List::SoftDeny),
            rule,
            cleared: self.cleared,
            error: None,
            cause: None,
            warnings: Vec::new(),
            scores,
            judged_by: JudgedBy::Model,
            reason: None,
            fallback_step: None,
            timing_ms: Timing::default(),
        }
    }
}
