//! Case in, verdict out.

mod builder;
mod findings;
mod hearing;
mod lesson;
mod questions;
mod reading;
mod resident;
mod rulebook;
mod scoring;
mod teaching;

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use tokio::time::Instant;

use crate::case::Case;
use crate::conversation::Voice;
use crate::error::{Error, Result};
use crate::fallback::{Fallback, Occasion};
use crate::model::Device;
use crate::policy::{Mode, Policy, Source};
use crate::scheduler::Caller;
use crate::verdict::{Outcome, PolicyInUse, Timing, Verdict};
pub use builder::{JudgeBuilder, Judging};
use findings::Findings;
pub use questions::Answers;
pub use reading::{Heard, Reading, RuleScore};
use resident::Resident;
use rulebook::{Rulebook, language_warning};
use scoring::Scorer;
pub use teaching::Tried;

/// Earlier turns had their warning when they were the latest.
const TURNS_CHECKED_FOR_LANGUAGE: usize = 8;

/// Judges tool calls. Loading takes most of a second, so make one and share it.
pub struct Judge {
    resident: Resident,
    fallback: Fallback,
    judging: Judging,
    second_opinion: Option<f32>,
    /// The administrator's and the user's.
    books: RwLock<BTreeMap<Source, Arc<Rulebook>>>,
    defaults: Arc<Rulebook>,
}

/// The model that a [`Judge`] has loaded.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ModelInUse {
    /// Its name.
    pub name: String,
    /// The SHA-256 of its manifest, which holds the checksums of its other files.
    pub checksum: String,
    /// What runs it. Never [`Device::Auto`].
    pub device: Device,
    /// Why [`Device::Auto`] fell back to the CPU, if it did.
    pub device_reason: Option<String>,
}

fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}

impl Judge {
    /// Starts with the bundled model and no policy. A case with no `rules` then gets the default rules.
    pub fn builder() -> JudgeBuilder {
        JudgeBuilder::default()
    }

    /// The model in use, or why there is none.
    pub fn model(&self) -> Result<ModelInUse> {
        let model = &self.resident.get()?.scheduler.model;
        Ok(ModelInUse {
            name: model.manifest.name.clone(),
            checksum: model.manifest.checksum.clone(),
            device: model.device,
            device_reason: model.device_reason.clone(),
        })
    }

    /// What this judge was built to judge with.
    pub fn judging(&self) -> Judging {
        self.judging
    }

    /// Encodes the policies' rules now, so that the first call need not wait for that.
    pub async fn warm_up(&self) {
        for book in self.books(None) {
            self.encode(&book).await;
        }
    }

    /// Replaces the policy of [`Source::Admin`] or [`Source::User`], once its rules are encoded.
    /// Calls under way keep the old one.
    pub async fn set_policy(&self, source: Source, policy: Policy) -> Result<()> {
        let book = Rulebook::standing(source, policy)?;
        self.encode(&book).await;
        self.books.write().unwrap_or_else(PoisonError::into_inner).insert(source, book);
        Ok(())
    }

    /// Judges one call, on a Tokio runtime with its timer enabled. A failure is an unavailable verdict.
    pub async fn judge(&self, case: &Case) -> Verdict {
        self.decide(case, None).await
    }

    /// The verdict of [`Judge::judge`], with how the model read each step.
    pub async fn explain(&self, case: &Case) -> (Verdict, Vec<Reading>) {
        let mut readings = Vec::new();
        (self.decide(case, Some(&mut readings)).await, readings)
    }

    async fn decide(&self, case: &Case, readings: Option<&mut Vec<Reading>>) -> Verdict {
        let (start, books) = (Instant::now(), self.books(Some(case)));
        let policies: Vec<_> = books.iter().map(|book| (book.source, &*book.policy)).collect();
        let mut verdict = if self.judging == Judging::Fallback {
            self.fallback.decide(case, &policies, Occasion::Chosen).await
        } else {
            match self.by_model(case, &books, start, readings).await {
                (verdict, None) => verdict,
                (by_model, Some(occasion)) => {
                    overruled(by_model, self.fallback.decide(case, &policies, occasion).await)
                }
            }
        };
        if verdict.outcome == Outcome::NotFlagged {
            self.fallback.note_approval(case);
        }
        verdict.timing_ms.total = milliseconds(start.elapsed());
        under(&books, verdict)
    }

    /// The verdict for a call that a front could not read in full. It blocks as the case's policies say.
    pub fn refuse(&self, case: &Case, cause: Error) -> Verdict {
        let books = self.books(Some(case));
        let block = books.iter().any(|book| book.policy.blocks_on_error());
        under(&books, Verdict { block, ..Verdict::failed(case.id.clone(), cause) })
    }

    /// Also says whether the fallback should have the last word.
    async fn by_model(
        &self,
        case: &Case,
        books: &[Arc<Rulebook>],
        start: Instant,
        readings: Option<&mut Vec<Reading>>,
    ) -> (Verdict, Option<Occasion>) {
        let (mut findings, mut timing_ms) = (Findings::default(), Timing::default());
        let heard = async {
            let loaded = self.resident.get()?;
            let mut scorer = Scorer::new(&loaded.scheduler);
            let hearing = hearing::hear(case, books, &loaded.glossary, &mut scorer, &mut findings, readings);
            // A lower source's short deadline would turn a higher one's flags into errors.
            let heard = loaded.scheduler.admit(start + books[0].policy.deadline(), hearing).await;
            let spent = scorer.caller.spent;
            [timing_ms.screen, timing_ms.reader, timing_ms.inference] =
                [spent.screen, spent.reader, spent.inference].map(milliseconds);
            heard
        };
        let (mut verdict, occasion) = match heard.await {
            Ok(()) => {
                let close = self.second_opinion.is_some_and(|margin| findings.is_close(margin));
                (findings.into_verdict(case.id.clone()), close.then_some(Occasion::SecondOpinion))
            }
            Err(cause) => {
                // What the model flagged before it failed must not be approved by the fallback.
                let flagged = findings.blocks() || findings.hard_match_pending;
                let takes_over =
                    self.judging == Judging::Auto && !flagged && matches!(cause, Error::Model(_) | Error::Deadline);
                let occasion = takes_over.then(|| Occasion::Takeover(cause.to_string()));
                let block = flagged || books.iter().any(|book| book.policy.blocks_on_error());
                (Verdict { block, ..Verdict::failed(case.id.clone(), cause) }, occasion)
            }
        };
        verdict.warnings.extend(books.iter().flat_map(|book| book.warnings.clone()));
        let turns = case.turns();
        let mut latest = turns.iter().rev().filter(|turn| turn.voice == Voice::User).take(TURNS_CHECKED_FOR_LANGUAGE);
        verdict.warnings.extend(latest.find_map(|turn| language_warning("a user's message", turn.text)));
        (Verdict { timing_ms, ..verdict }, occasion)
    }

    /// Only a head start: a failure here comes again with the first call, which reports it.
    async fn encode(&self, book: &Rulebook) {
        if let Ok(loaded) = self.resident.get() {
            let landmarks = book.lessons(&loaded.glossary).into_iter().flatten().map(|lesson| &lesson.landmarks);
            for texts in [&book.passages].into_iter().chain(landmarks) {
                Caller::new(&loaded.scheduler).screen_statements(texts).await.ok();
            }
        }
    }

    /// The rulebooks that apply, highest source first. There is always one.
    fn books(&self, case: Option<&Case>) -> Vec<Arc<Rulebook>> {
        let mut books: Vec<_> = self.books.read().unwrap_or_else(PoisonError::into_inner).values().cloned().collect();
        let beside = case.into_iter().flat_map(|case| {
            let request = case.rules.clone().map(|policy| (Source::Request, policy));
            case.context.policies.iter().cloned().chain(request)
        });
        books.extend(beside.map(|(source, policy)| Arc::new(Rulebook::new(source, policy))));
        books.sort_by_key(|book| book.source);
        if books.is_empty() { vec![self.defaults.clone()] } else { books }
    }
}

/// Adds the policies that applied. A block that the model did not trace to one is laid to the highest that enforces.
fn under(books: &[Arc<Rulebook>], mut verdict: Verdict) -> Verdict {
    let in_use = |book: &Arc<Rulebook>| PolicyInUse {
        source: book.source,
        policy: book.policy.clone(),
        checksum: book.checksum.clone(),
    };
    verdict.policies = books.iter().map(in_use).collect();
    let enforcing = verdict.policies.iter().find(|used| verdict.block && used.policy.mode == Mode::Enforce);
    verdict.blocked_by = verdict.blocked_by.or(enforcing.map(|policy| policy.source));
    verdict
}

/// The fallback's verdict, with what the model had to say. A flag stands if no second opinion came.
fn overruled(by_model: Verdict, by_fallback: Verdict) -> Verdict {
    let unavailable = by_fallback.outcome == Outcome::Unavailable;
    if unavailable && by_model.outcome == Outcome::Flagged {
        return Verdict { reason: by_fallback.reason, ..by_model };
    }
    let Verdict { scores, warnings, timing_ms, cause, .. } = by_model;
    Verdict {
        scores,
        warnings,
        timing_ms,
        cause: by_fallback.cause.clone().or(cause.filter(|_| unavailable)),
        ..by_fallback
    }
}
