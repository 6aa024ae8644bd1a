//! Case in, verdict out.

mod findings;
mod hearing;
mod rulebook;
mod scoring;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use tokio::time::Instant;

use crate::case::Case;
use crate::conversation::Voice;
use crate::error::{Error, Result};
use crate::input::Glossary;
use crate::model::Model;
use crate::policy::{Policy, Source};
use crate::scheduler::Scheduler;
use crate::verdict::{Timing, Verdict};
use findings::Findings;
use rulebook::{Rulebook, language_warning};
use scoring::Scorer;

/// Judges tool calls. Loading takes about a second, so make one and share it.
pub struct Judge {
    scheduler: Scheduler,
    glossary: Glossary,
    /// The administrator's and the user's, highest first.
    books: Vec<Rulebook>,
    defaults: Rulebook,
}

/// Chooses a [`Judge`]'s policies and model.
#[derive(Debug, Default)]
pub struct JudgeBuilder {
    policies: BTreeMap<Source, Policy>,
    model: Option<PathBuf>,
}

impl JudgeBuilder {
    /// Sets the policy of [`Source::Admin`] or [`Source::User`].
    #[must_use]
    pub fn policy(mut self, source: Source, policy: Policy) -> Self {
        self.policies.insert(source, policy);
        self
    }

    /// Uses a model folder in place of the model inside the binary.
    #[must_use]
    pub fn model_folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.model = Some(folder.into());
        self
    }

    /// Loads the model. [`disable_telemetry`](crate::disable_telemetry) must have been called.
    pub fn build(self) -> Result<Judge> {
        if self.policies.keys().any(|source| !matches!(source, Source::Admin | Source::User)) {
            return Err(Error::invalid("a judge's own policy is the administrator's or the user's"));
        }
        let (mut model, networks) = Model::load(self.model.as_deref())?;
        Ok(Judge {
            glossary: Glossary::parse(&std::mem::take(&mut model.glossary)),
            scheduler: Scheduler::start(model, networks)?,
            books: self.policies.into_iter().map(|(source, policy)| Rulebook::new(source, policy)).collect(),
            defaults: Rulebook::new(Source::Default, Policy::default()),
        })
    }
}

impl Judge {
    /// Starts with the bundled model and no policy. A case with no `rules` then gets the default rules.
    pub fn builder() -> JudgeBuilder {
        JudgeBuilder::default()
    }

    /// The name of the model in use.
    pub fn model_name(&self) -> &str {
        &self.scheduler.model.manifest.name
    }

    /// Judges one call, on a Tokio runtime with its timer enabled. A failure is an unavailable verdict.
    pub async fn judge(&self, case: &Case) -> Verdict {
        let start = Instant::now();
        let request = case.rules.clone().map(|policy| Rulebook::new(Source::Request, policy));
        let mut books: Vec<&Rulebook> = self.books.iter().chain(&request).collect();
        if books.is_empty() {
            books.push(&self.defaults);
        }
        let (mut scorer, mut findings) = (Scorer::new(&self.scheduler), Findings::default());
        // A lower source's short deadline would turn a higher one's flags into errors.
        let deadline = start + books[0].policy.deadline();
        let hearing = hearing::hear(case, &books, &self.glossary, &mut scorer, &mut findings);
        let mut verdict = match self.scheduler.admit(deadline, hearing).await {
            Ok(()) => findings.into_verdict(case.id.clone()),
            Err(cause) => {
                let block = findings.blocks() || books.iter().any(|book| book.policy.blocks_on_error());
                Verdict { block, ..Verdict::unavailable(case.id.clone(), cause) }
            }
        };
        verdict.warnings.extend(books.iter().flat_map(|book| book.warnings.clone()));
        let turns = case.turns();
        let mut latest = turns.iter().rev().filter(|turn| turn.voice == Voice::User).take(TURNS_CHECKED_FOR_LANGUAGE);
        verdict.warnings.extend(latest.find_map(|turn| language_warning("a user's message", turn.text)));
        let milliseconds = |time: Duration| time.as_micros() as f64 / 1e3;
        let [total, screen, reader] = [start.elapsed(), scorer.screen_time, scorer.reader_time].map(milliseconds);
        Verdict { timing_ms: Timing { total, screen, reader }, ..verdict }
    }
}

/// Earlier turns had their warning when they were the latest.
const TURNS_CHECKED_FOR_LANGUAGE: usize = 8;
