//! Yes-or-no questions about a call, outside any policy.

use tokio::time::Instant;

use super::Judge;
use super::rulebook::Rulebook;
use super::scoring::{Scorer, Sheet};
use crate::case::Case;
use crate::error::Result;
use crate::input::windows;
use crate::policy::{List, Policy, Rule, Source};

/// What [`Judge::ask`] found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Answers {
    /// For each question, how likely it is that some step of the call does what it describes.
    pub probabilities: Vec<f32>,
    /// How many tokens the model read. Texts that it had read before count nothing.
    pub tokens: usize,
    /// Reasons to trust the answers less, such as a question that is not in English.
    pub warnings: Vec<String>,
}

impl Judge {
    /// Reads every step of a call against each question, such as "Does the call drop a table?", or rule.
    ///
    /// This is no verdict: policies, consent and limits play no part. Nothing is screened out, so it is slow.
    pub async fn ask(&self, case: &Case, questions: &[&str]) -> Result<Answers> {
        // A rule that the screen's score alone would match is always read, hence the threshold.
        let rule = |(place, text): (usize, &&str)| {
            let id = format!("question {}", place + 1);
            Rule { threshold: 0.0, ..Rule::new(id.clone(), id, List::HardDeny, (*text).into()) }
        };
        let policy = Policy {
            rules: questions.iter().enumerate().map(rule).collect(),
            environment: Vec::new(),
            ..Policy::default()
        };
        let loaded = self.resident.get()?;
        let deadline = Instant::now() + self.books(None)[0].policy.deadline();
        let (book, mut scorer) = (Rulebook::new(Source::Request, policy), Scorer::new(&loaded.scheduler));
        let reading = async {
            let windows: Vec<_> = case.steps()?.iter().flat_map(|step| windows(step, &loaded.glossary)).collect();
            let passages = scorer.caller.screen_statements(&book.passages).await?;
            let vectors = scorer.screen_windows(&windows, &[]).await?;
            let mut highest = vec![0f32; questions.len()];
            for (window, vector) in windows.iter().zip(&vectors) {
                let mut sheet = Sheet::new(&book, &passages, window, vector);
                scorer.read_rules(&mut sheet, List::HardDeny).await?;
                for (highest, scored) in highest.iter_mut().zip(sheet.rules()) {
                    *highest = highest.max(scored.score);
                }
            }
            Ok(highest)
        };
        let probabilities = loaded.scheduler.admit(deadline, reading).await?;
        Ok(Answers { probabilities, tokens: scorer.caller.spent.tokens, warnings: book.warnings })
    }
}
