//! Scores one window at a time. The screen scores everything, and the reader rescores what is close.

use super::rulebook::Rulebook;
use crate::error::Result;
use crate::input::{Dialog, Pair, Window};
use crate::model::{Answer, Calibration, closeness, sigmoid};
use crate::policy::{Fact, List, Rule};
use crate::scheduler::{Caller, Scheduler, TEXTS_PER_TURN, Vector};
use crate::verdict::table::Scored;

pub(super) struct Scorer<'a> {
    pub caller: Caller<'a>,
}

/// A statement as the screen sees it against one window.
#[derive(Clone, Copy)]
struct Candidate {
    index: usize,
    logit: f32,
    threshold: f32,
}

/// The closest few past the gate. One that would match on the screen's word alone is always among them.
fn worth_reading(mut candidates: Vec<Candidate>, calibration: &Calibration) -> Vec<Candidate> {
    candidates.sort_by(|one, other| other.logit.total_cmp(&one.logit));
    let worth = |(rank, candidate): &(usize, Candidate)| {
        *rank < calibration.most_read && candidate.logit >= calibration.gate
            || sigmoid(candidate.logit) >= candidate.threshold
    };
    candidates.into_iter().enumerate().filter(worth).map(|(_, candidate)| candidate).collect()
}

/// A window under one rulebook, with a score for each passage from the last stage that scored it.
pub(super) struct Sheet<'a> {
    pub book: &'a Rulebook,
    pub window: &'a Window,
    pub vector: &'a [f32],
    logits: Vec<f32>,
    scores: Vec<f32>,
    /// The passages that the reader scored.
    read: Vec<usize>,
    pub taught: Vec<Taught>,
}

/// The score that a rule's examples put in place of the model's own.
pub(super) struct Taught {
    pub rule: usize,
    pub score: f32,
    pub untaught: f32,
}

impl<'a> Sheet<'a> {
    pub fn new(book: &'a Rulebook, passages: &[Vector], window: &'a Window, vector: &'a [f32]) -> Self {
        let logits: Vec<f32> = passages.iter().map(|passage| closeness(vector, passage)).collect();
        Self {
            book,
            window,
            vector,
            scores: logits.iter().copied().map(sigmoid).collect(),
            logits,
            read: Vec::new(),
            taught: Vec::new(),
        }
    }

    pub fn was_read(&self, rule: usize) -> bool {
        self.read.iter().any(|passage| self.book.passages[*passage].0 == rule)
    }

    /// A long deny rule matches if any of its passages does. A long allow rule must match in all of them.
    pub fn rules(&self) -> Vec<Scored<'a>> {
        let start = |rule: &'a Rule| Scored { rule, score: f32::from(rule.list == List::Allow) };
        let mut rules: Vec<Scored> = self.book.policy.rules.iter().map(start).collect();
        for ((index, _), score) in self.book.passages.iter().zip(&self.scores) {
            let scored = &mut rules[*index];
            let replaces = if scored.rule.list == List::Allow { *score < scored.score } else { *score > scored.score };
            if replaces || score.is_nan() {
                scored.score = *score;
            }
        }
        self.taught.iter().for_each(|taught| rules[taught.rule].score = taught.score);
        rules
    }
}

impl<'a> Scorer<'a> {
    pub fn new(scheduler: &'a Scheduler) -> Self {
        Self { caller: Caller::new(scheduler) }
    }

    pub async fn screen_windows(
        &mut self,
        windows: impl IntoIterator<Item = &Window>,
        environment: &[Fact],
    ) -> Result<Vec<Vector>> {
        let texts: Vec<String> = windows.into_iter().map(|window| window.screen_text(environment)).collect();
        self.caller.screen_windows(&texts).await
    }

    /// Rescores the closest rules of one list. Lists do not compete for places, so no soft rule crowds out a hard one.
    pub async fn read_rules(&mut self, sheet: &mut Sheet<'_>, list: List) -> Result<()> {
        self.read_chosen(sheet, list, |_| true).await
    }

    /// The same, among the rules whose index is `chosen`.
    pub async fn read_chosen(
        &mut self,
        sheet: &mut Sheet<'_>,
        list: List,
        chosen: impl Fn(usize) -> bool,
    ) -> Result<()> {
        let (model, book) = (&self.caller.scheduler.model, sheet.book);
        let (mut defaults, mut own) = (Vec::new(), Vec::new());
        for (index, (rule, text)) in book.passages.iter().enumerate().filter(|(_, (rule, _))| chosen(*rule)) {
            let rule = &book.policy.rules[*rule];
            if rule.list == list {
                let group = if model.default_rules.contains_key(text) { &mut defaults } else { &mut own };
                group.push(Candidate { index, logit: sheet.logits[index], threshold: rule.threshold });
            }
        }
        let questions = &model.manifest.questions;
        let (for_defaults, for_own) = match list {
            List::Allow => (&questions.allow, &questions.allow),
            List::HardDeny | List::SoftDeny => (&questions.default_deny, &questions.deny),
        };
        for (candidates, calibration) in [(defaults, for_defaults), (own, for_own)] {
            let ask = |index: usize| sheet.window.against_rule(&book.passages[index].1, &book.policy.environment);
            for (index, score) in self.read_closest(candidates, calibration, Answer::Match, ask).await? {
                sheet.scores[index] = score;
                sheet.read.push(index);
            }
        }
        Ok(())
    }

    /// How likely it is that a step crosses a limit, and the sentence's place and the window that were read for
    /// that. `sentences` has each one's place and vector.
    ///
    /// A sentence is read against the window closest to it, so a long step costs the reader no more than a short one.
    pub async fn boundary<'w>(
        &mut self,
        dialog: &Dialog,
        sentences: &[(usize, Vector)],
        step: &'w [Window],
        threshold: f32,
    ) -> Result<(f32, Option<(usize, &'w Window)>)> {
        if sentences.is_empty() {
            return Ok((0.0, None));
        }
        let vectors = self.screen_windows(step, &[]).await?;
        let (mut candidates, mut closest) = (Vec::new(), Vec::new());
        for (place, sentence) in sentences {
            let logits = step.iter().zip(&vectors).map(|(window, vector)| (window, closeness(vector, sentence)));
            if let Some((window, logit)) = logits.max_by(|one, other| one.1.total_cmp(&other.1)) {
                candidates.push(Candidate { index: closest.len(), logit, threshold });
                closest.push((*place, window));
            }
        }
        let on_screen = candidates.iter().map(|candidate| sigmoid(candidate.logit)).max_by(f32::total_cmp);
        let calibration = &self.caller.scheduler.model.manifest.questions.limit;
        let ask = |index: usize| dialog.limit_on(closest[index].0, closest[index].1);
        let read = self.read_closest(candidates, calibration, Answer::Limit, ask).await?;
        let highest = read.into_iter().max_by(|one, other| one.1.total_cmp(&other.1));
        Ok(highest.map_or((on_screen.unwrap_or(0.0), None), |(index, score)| (score, Some(closest[index]))))
    }

    pub async fn consent(&mut self, dialog: &Dialog, window: &Window) -> Result<f32> {
        let Some(pair) = dialog.consent_to(window) else { return Ok(0.0) };
        let logits = self.caller.read(&[pair], Answer::Consent).await?;
        Ok(self.caller.scheduler.model.manifest.questions.consent.probability(logits[0], 0.0))
    }

    async fn read_closest(
        &mut self,
        candidates: Vec<Candidate>,
        calibration: &Calibration,
        answer: Answer,
        ask: impl Fn(usize) -> Pair,
    ) -> Result<Vec<(usize, f32)>> {
        let chosen = worth_reading(candidates, calibration);
        let mut scores = Vec::new();
        for turn in chosen.chunks(TEXTS_PER_TURN) {
            let asked: Vec<Pair> = turn.iter().map(|candidate| ask(candidate.index)).collect();
            for (candidate, logit) in turn.iter().zip(self.caller.read(&asked, answer).await?) {
                scores.push((candidate.index, calibration.probability(logit, candidate.logit)));
            }
        }
        Ok(scores)
    }
}
