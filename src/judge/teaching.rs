//! A rule's examples adapt its score: they shift it for calls on their subject, and settle it for their copies.

use serde::Serialize;

use super::Judge;
use super::rulebook::Rulebook;
use super::scoring::{Scorer, Sheet, Taught};
use crate::call::Call;
use crate::case::Case;
use crate::error::Result;
use crate::input::{Glossary, Spelling, Window, windows};
use crate::model::{cosine, logit, sigmoid};
use crate::policy::{Fact, List, Policy, Rule, Source};
use crate::scheduler::Vector;

// Chosen on the rules in scripts/data/teaching/fit.
/// The variance of the prior on a rule's shift, in logits.
const SHIFT_VARIANCE: f32 = 2.0;
/// The screen's cosine from which a step is on an example's subject.
const SAME_SUBJECT: f32 = 0.5;
/// A near copy is spelt this much alike, and the model scores it within so many logits.
const COPY_LIKENESS: f32 = 0.8;
const COPY_DISTANCE: f32 = 1.0;
/// How far a near copy is put on its side of the threshold, in logits.
const COPY_MARGIN: f32 = 0.5;

/// An example, cut up as the model reads it.
pub(super) struct Example {
    must_match: bool,
    windows: Vec<(Window, Spelling)>,
}

impl Example {
    pub fn all_of(rule: &Rule, glossary: &Glossary) -> Result<Vec<Self>> {
        let read = |(call, must_match): (&Call, bool)| {
            let steps = Case::new(call.clone()).steps()?;
            let spelt = steps.iter().flat_map(|step| windows(step, glossary)).map(|window| {
                let spelling = Spelling::of(&window);
                (window, spelling)
            });
            Ok(Self { must_match, windows: spelt.collect() })
        };
        rule.examples().map(read).collect()
    }

    /// Whether it is the same as the other, or all but.
    fn repeats(&self, other: &Self) -> bool {
        let alike =
            self.windows.iter().zip(&other.windows).all(|((_, one), (_, other))| one.likeness(other) >= COPY_LIKENESS);
        alike && self.must_match == other.must_match && self.windows.len() == other.windows.len()
    }
}

/// A window with its untaught score under one rule.
struct Seen<'a> {
    window: &'a Window,
    spelling: &'a Spelling,
    vector: Vector,
    logit: f32,
    was_read: bool,
}

/// An example's windows, the closest to the rule first.
type Studied<'a> = (&'a Example, Vec<Seen<'a>>);

/// The constant that best moves the examples' logits to their labels, found by bisection.
fn shift(rule: &Rule, lesson: &[&Studied]) -> f32 {
    // From the usual threshold, so that teaching does not undo an edit to the rule's own.
    let centre = logit(rule.list.default_threshold());
    let pull = |shift: f32| -> f32 {
        let closest = lesson.iter().filter_map(|(example, seen)| Some((example.must_match, seen.first()?.logit)));
        closest.map(|(must_match, logit)| f32::from(must_match) - sigmoid(logit - centre + shift)).sum()
    };
    let (mut shift, mut reach) = (0.0, SHIFT_VARIANCE * lesson.len() as f32);
    for _ in 0..24 {
        reach /= 2.0;
        shift += reach.copysign(SHIFT_VARIANCE * pull(shift) - shift);
    }
    shift
}

fn taught_score(book: &Rulebook, rule: usize, lesson: &[&Studied], step: &Seen) -> f32 {
    let particulars = |seen: &Seen| {
        let passages = book.passages.iter().filter(|(of, _)| *of == rule);
        passages.map(|(_, passage)| seen.window.particulars(passage, &book.policy.environment)).collect::<Vec<_>>()
    };
    let rule = &book.policy.rules[rule];
    let mut closest = lesson.iter().filter_map(|(_, seen)| seen.first());
    let on_subject = step.was_read && closest.any(|seen| cosine(&seen.vector, &step.vector) >= SAME_SUBJECT);
    let shifted = step.logit + if on_subject { shift(rule, lesson) } else { 0.0 };
    // One step is enough for a match, but none may match in a call that must not.
    let labelled = lesson.iter().flat_map(|(example, seen)| {
        let telling = seen.iter().take(if example.must_match { 1 } else { usize::MAX });
        telling.map(|seen| (seen.spelling.likeness(step.spelling), example.must_match, seen))
    });
    // One character can turn `=` into `!=`, so only the very same step is loosened.
    let strict = |must_match: bool| must_match != (rule.list == List::Allow);
    let copies = labelled.filter(|(likeness, must_match, seen)| {
        let is_near = || *likeness >= COPY_LIKENESS && (seen.logit - step.logit).abs() <= COPY_DISTANCE;
        seen.window.text == step.window.text
            || strict(*must_match) && is_near() && particulars(seen) == particulars(step)
    });
    // Where examples contradict each other, the stricter reading wins.
    sigmoid(match copies.max_by(|one, other| one.0.total_cmp(&other.0).then(strict(one.1).cmp(&strict(other.1)))) {
        Some((_, true, _)) => shifted.max(logit(rule.threshold) + COPY_MARGIN),
        Some((_, false, _)) => shifted.min(logit(rule.threshold) - COPY_MARGIN),
        None => shifted,
    })
}

impl Scorer<'_> {
    async fn see<'a>(
        &mut self,
        book: &Rulebook,
        passages: &[Vector],
        rule: usize,
        window: &'a Window,
        spelling: &'a Spelling,
    ) -> Result<Seen<'a>> {
        let vector = self.screen_windows([window], &book.policy.environment).await?.remove(0);
        let mut sheet = Sheet::new(book, passages, window, &vector);
        self.read_chosen(&mut sheet, book.policy.rules[rule].list, |other| other == rule).await?;
        Ok(Seen { window, spelling, logit: logit(sheet.rules()[rule].score), was_read: sheet.was_read(rule), vector })
    }

    async fn study<'a>(
        &mut self,
        book: &Rulebook,
        passages: &[Vector],
        rule: usize,
        examples: &'a [Example],
    ) -> Result<Vec<Studied<'a>>> {
        let mut studied = Vec::new();
        for example in examples {
            let mut seen = Vec::new();
            for (window, spelling) in &example.windows {
                seen.push(self.see(book, passages, rule, window, spelling).await?);
            }
            seen.sort_by(|one, other| other.logit.total_cmp(&one.logit));
            studied.push((example, seen));
        }
        Ok(studied)
    }

    /// Adapts the scores of one list's rules. Examples are read only once a step comes near them or their rule.
    pub async fn teach(
        &mut self,
        sheet: &mut Sheet<'_>,
        passages: &[Vector],
        list: List,
        glossary: &Glossary,
    ) -> Result<()> {
        let (book, mut spelling) = (sheet.book, None);
        for (rule, examples) in
            book.examples(glossary)?.iter().filter(|(rule, _)| book.policy.rules[*rule].list == list)
        {
            let spelling = &*spelling.get_or_insert_with(|| Spelling::of(sheet.window));
            let mut known = examples.iter().flat_map(|example| &example.windows);
            if sheet.was_read(*rule) || known.any(|(_, known)| known.likeness(spelling) >= COPY_LIKENESS) {
                let step = self.see(book, passages, *rule, sheet.window, spelling).await?;
                let studied = self.study(book, passages, *rule, examples).await?;
                let score = taught_score(book, *rule, &Vec::from_iter(&studied), &step);
                sheet.taught.push(Taught { rule: *rule, score, untaught: sigmoid(step.logit) });
            }
        }
        Ok(())
    }
}

/// How a rule does on one of its own examples.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Tried {
    /// The example.
    pub call: Call,
    /// Whether the rule is meant to match it.
    pub must_match: bool,
    /// Whether `score` and `taught_score` are on the right side of the threshold.
    pub passed: bool,
    /// Its score when the rule is taught only the examples unlike it, as a new call like it would get.
    pub score: f32,
    /// Its score when the rule is taught nothing.
    pub untaught_score: f32,
    /// Its score when the rule is taught them all, as in use.
    pub taught_score: f32,
}

impl Judge {
    /// Scores each of a rule's examples, under these facts.
    pub async fn try_examples(&self, rule: &Rule, environment: &[Fact]) -> Result<Vec<Tried>> {
        let policy = Policy { rules: vec![rule.clone()], environment: environment.into(), ..Policy::default() };
        let (loaded, book) = (self.resident.get()?, Rulebook::new(Source::Request, policy));
        let (examples, mut scorer) = (Example::all_of(rule, &loaded.glossary)?, Scorer::new(&loaded.scheduler));
        let passages = scorer.caller.screen_statements(&book.passages).await?;
        let studied = scorer.study(&book, &passages, 0, &examples).await?;
        let tried = |((call, must_match), (example, seen)): ((&Call, bool), &Studied)| {
            let highest = |lesson: Vec<&Studied>| {
                seen.iter().map(|step| taught_score(&book, 0, &lesson, step)).fold(0.0, f32::max)
            };
            // Near twins must not vouch for each other.
            let score = highest(studied.iter().filter(|(other, _)| !other.repeats(example)).collect());
            let (untaught_score, taught_score) = (highest(Vec::new()), highest(studied.iter().collect()));
            let passed = [score, taught_score].iter().all(|score| (*score >= rule.threshold) == must_match);
            Tried { call: call.clone(), must_match, passed, score, untaught_score, taught_score }
        };
        Ok(rule.examples().zip(&studied).map(tried).collect())
    }
}
