use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Arc, RwLock};

use super::Judge;
use super::rulebook::Rulebook;
use crate::error::Result;
use crate::input::Glossary;
use crate::model::{Device, Model, ModelOptions};
use crate::policy::{Policy, Source};
use crate::scheduler::Scheduler;

/// Chooses a [`Judge`]'s policies, model and device.
#[derive(Debug, Default)]
pub struct JudgeBuilder {
    policies: BTreeMap<Source, Policy>,
    model: ModelOptions,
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

    /// Loads the model. [`disable_telemetry`](crate::disable_telemetry) must have been called.
    pub fn build(self) -> Result<Judge> {
        let books = self.policies.into_iter().map(|(source, policy)| Ok((source, Rulebook::standing(source, policy)?)));
        let books = RwLock::new(books.collect::<Result<_>>()?);
        let (mut model, networks) = Model::load(&self.model)?;
        Ok(Judge {
            glossary: Glossary::parse(&std::mem::take(&mut model.glossary)),
            scheduler: Scheduler::start(model, networks)?,
            books,
            defaults: Arc::new(Rulebook::new(Source::Default, Policy::default())),
        })
    }
}
