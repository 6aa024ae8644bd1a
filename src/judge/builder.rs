use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Arc, RwLock};

use super::Judge;
use super::resident::Resident;
use super::rulebook::Rulebook;
use crate::error::{Error, Result};
use crate::fallback::{Classifier, Fallback};
use crate::model::{Device, ModelOptions};
use crate::policy::{Policy, Source};

/// What judges a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Judging {
    /// The model, and the fallback while the model is missing, fails or is too late.
    #[default]
    Auto,
    /// The model alone.
    Model,
    /// The fallback alone.
    Fallback,
}

/// Chooses a [`Judge`]'s policies, model and device.
#[derive(Debug, Default)]
pub struct JudgeBuilder {
    policies: BTreeMap<Source, Policy>,
    model: ModelOptions,
    judging: Judging,
    classifier: Option<Classifier>,
    second_opinion: Option<f32>,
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
        self.model.folder = Some(folder.into());
        self
    }

    /// Runs the model on this device. One that is missing is an error.
    #[must_use]
    pub fn device(mut self, device: Device) -> Self {
        self.model.device = device;
        self
    }

    /// Sets how many threads run the model on a CPU. A process has one pool, which its first judge sizes.
    #[must_use]
    pub fn threads(mut self, threads: NonZeroUsize) -> Self {
        self.model.threads = Some(threads);
        self
    }

    /// Chooses between the model and the fallback.
    #[must_use]
    pub fn judging(mut self, judging: Judging) -> Self {
        self.judging = judging;
        self
    }

    /// Gives the fallback a classifier. With none, what it would have been asked is unavailable.
    #[must_use]
    pub fn classifier(mut self, classifier: Classifier) -> Self {
        self.classifier = Some(classifier);
        self
    }

    /// Lets the classifier decide calls that turn on a score within `margin` of its threshold.
    #[must_use]
    pub fn second_opinion(mut self, margin: f32) -> Self {
        self.second_opinion = Some(margin);
        self
    }

    /// Loads the model. [`disable_telemetry`](crate::disable_telemetry) must have been called.
    pub fn build(self) -> Result<Judge> {
        let books = self.policies.into_iter().map(|(source, policy)| Ok((source, Rulebook::standing(source, policy)?)));
        let books = RwLock::new(books.collect::<Result<_>>()?);
        if self.second_opinion.is_some() && self.classifier.is_none() {
            return Err(Error::invalid("a second opinion needs a classifier"));
        }
        let resident = Resident::start((self.judging != Judging::Fallback).then_some(self.model));
        match resident.get() {
            Err(cause) if self.judging == Judging::Model || matches!(cause, Error::Setup(_)) => return Err(cause),
            _ => {}
        }
        Ok(Judge {
            resident,
            fallback: Fallback::new(self.classifier),
            judging: self.judging,
            second_opinion: self.second_opinion,
            books,
            defaults: Arc::new(Rulebook::new(Source::Default, Policy::default())),
        })
    }
}
