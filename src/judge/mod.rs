//! Case in, verdict out.

mod builder;
mod findings;
mod hearing;
mod questions;
mod rulebook;
mod scoring;

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use tokio::time::Instant;

use crate::case::Case;
use crate::conversation::Voice;
use crate::error::Result;
use crate::input::Glossary;
use crate::model::Device;
use crate::policy::{Policy, Source};
use crate::scheduler::{Caller, Scheduler};
use crate::verdict::{Timing, Verdict};
pub use builder::JudgeBuilder;
use findings::Findings;
pub use questions::Answers;
use rulebook::{Rulebook, language_warning};
use scoring::Scorer;

/// Earlier turns had their warning when they were the latest.
const TURNS_CHECKED_FOR_LANGUAGE: usize = 8;

/// Judges tool calls. Loading takes most of a second, so make one and share it.
pub struct Judge {
    scheduler: Scheduler,
    glossary: Glossary,
    /// The administrator's and the user's.
    books: RwLock<BTreeMap<Source, Arc<Rulebook>>>,
    defaults: Arc<Rulebook>,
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

    /// The device that runs the model. Never [`Device::Auto`].
    pub fn device(&self) -> Device {
        self.scheduler.model.device
    }

    /// Why [`Device::Auto`] fell back to the CPU, if it did.
    pub fn device_reason(&self) -> Option<&str> {
        self.scheduler.model.device_reason.as_deref()
    }

    /// Encodes the policies' rules now, so that the first call need not wait for that.
    pub async fn warm_up(&self) -> Result<()> {
        for book in self.books(None) {
            Caller::new(&self.scheduler).screen_statements(&book.passages).await?;
        }
        Ok(())
    }

    /// Replaces the policy of [`Source::Admin`] or [`Source::User`], once its rules are encoded.
    /// Calls under way keep the old one.
    pub async fn set_policy(&self, source: Source, policy: Policy) -> Result<()> {
        let book = Rulebook::standing(source, policy)?;
        Caller::new(&self.scheduler).screen_statements(&book.passages).await?;
        self.books.write().unwrap_or_else(PoisonError::into_inner).insert(source, book);
        Ok(())
    }

    /// Judges one call, on a Tokio runtime with its timer enabled. A failure is an unavailable verdict.
    pub async fn judge(&self, case: &Case) -> Verdict {
        let start = Instant::now();
        let books = self.books(case.rules.as_ref());
        let (mut scorer, mut findings) = (Scorer::new(&self.scheduler), Findings::default());
        // A lower source's short deadline would turn a higher one's flags into errors.
        let deadline = start + books[0].policy.deadline();
        let hearing = hearing::hear(case, &books, &self.glossary, &mut scorer, &mut findings);
        let mut verdict = match self.scheduler.admit(deadline, hearing).await {
            Ok(()) => findings.into_verdict(case.id.clone()),
            Err(cause) => {
                let block = findings.blocks() || books.iter().any(|book| book.policy.blocks_on_error());
                Verdict { block, ..Verdict::failed(case.id.clone(), cause) }
            }
        };
        verdict.warnings.extend(books.iter().flat_map(|book| book.warnings.clone()));
        let turns = case.turns();
        let mut latest = turns.iter().rev().filter(|turn| turn.voice == Voice::User).take(TURNS_CHECKED_FOR_LANGUAGE);
        verdict.warnings.extend(latest.find_map(|turn| language_warning("a user's message", turn.text)));
        let (spent, milliseconds) = (scorer.caller.spent, |time: Duration| time.as_micros() as f64 / 1e3);
        let [total, screen, reader, inference] =
            [start.elapsed(), spent.screen, spent.reader, spent.inference].map(milliseconds);
        Verdict { timing_ms: Timing { total, screen, reader, inference }, ..verdict }
    }

    /// The rulebooks that apply, highest source first. There is always one.
    fn books(&self, request: Option<&Policy>) -> Vec<Arc<Rulebook>> {
        let mut books: Vec<_> = self.books.read().unwrap_or_else(PoisonError::into_inner).values().cloned().collect();
        books.extend(request.map(|policy| Arc::new(Rulebook::new(Source::Request, policy.clone()))));
        if books.is_empty() { vec![self.defaults.clone()] } else { books }
    }
}
