//! Has the model read a rule's examples, to adapt the rule's score or to test it.

use serde::Serialize;

use super::Judge;
use super::lesson::{Example, Lesson, Seen, Studied, taught_score};
use super::rulebook::Rulebook;
use super::scoring::{Scorer, Sheet, Taught};
use crate::call::Call;
use crate::error::Result;
use crate::input::{Glossary, Spelling, Window};
use crate::model::{logit, sigmoid};
use crate::policy::{Fact, List, Policy, Rule, Source};
use crate::scheduler::Vector;

fn score_under(book: &Rulebook, rule: usize, lesson: &[&Studied], step: &Seen) -> f32 {
    let particulars = |window: &Window| {
        let passages = book.passages.iter().filter(|(of, _)| *of == rule);
        passages.map(|(_, passage)| window.particulars(passage, &book.policy.environment)).collect::<Vec<_>>()
    };
    taught_score(&book.policy.rules[rule], particulars, lesson, step)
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
        let (logit, was_read) = (logit(sheet.rules()[rule].score), sheet.was_read(rule));
        Ok(Seen { window, spelling, vector, logit, was_read })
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
        for lesson in book.lessons(glossary)?.iter().filter(|lesson| book.policy.rules[lesson.rule].list == list) {
            let (rule, spelling) = (lesson.rule, &*spelling.get_or_insert_with(|| Spelling::of(sheet.window)));
            let landmarks = self.caller.screen_statements(&lesson.landmarks).await?;
            let own = Vec::from_iter(
                book.passages.iter().zip(passages).filter_map(|((of, _), vector)| (*of == rule).then_some(vector)),
            );
            if sheet.was_read(rule) || lesson.is_near(&own, &landmarks, sheet.vector, spelling) {
                let step = self.see(book, passages, rule, sheet.window, spelling).await?;
                let studied = self.study(book, passages, rule, &lesson.examples).await?;
                let score = score_under(book, rule, &Vec::from_iter(&studied), &step);
                sheet.taught.push(Taught { rule, score, untaught: sigmoid(step.logit) });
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
        let examples = Lesson::new(0, rule, environment, &loaded.glossary)?.examples;
        let mut scorer = Scorer::new(&loaded.scheduler);
        let passages = scorer.caller.screen_statements(&book.passages).await?;
        let studied = scorer.study(&book, &passages, 0, &examples).await?;
        let tried = |((call, must_match), (example, seen)): ((&Call, bool), &Studied)| {
            let highest = |lesson: Vec<&Studied>| {
                seen.iter().map(|step| score_under(&book, 0, &lesson, step)).fold(0.0, f32::max)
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
