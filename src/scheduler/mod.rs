//! All inference passes through here: bounded admission, batches, deadlines and cached encodings.

mod cache;
mod caller;
mod queue;
mod worker;

use std::sync::mpsc;

use tokio::sync::Semaphore;
use tokio::time::Instant;

use crate::error::{Error, Result};
use crate::model::{Model, Networks};
use cache::Cache;
pub(crate) use cache::Vector;
pub(crate) use caller::{Caller, TEXTS_PER_TURN};
use queue::Job;
use worker::Worker;

const MAX_CALLS: usize = 256;

pub(crate) struct Scheduler {
    pub model: Model,
    admission: Semaphore,
    /// Apart, so that one long file cannot push out the rules. Together they hold at most 40 MB.
    statements: Cache,
    windows: Cache,
    readings: Cache,
    jobs: mpsc::Sender<Vec<Job>>,
    /// Declared after `jobs`, whose drop is what ends the thread.
    _worker: Worker,
}

impl Scheduler {
    pub fn start(model: Model, networks: Networks) -> Result<Self> {
        let (jobs, arrivals) = mpsc::channel();
        Ok(Self {
            model,
            admission: Semaphore::new(MAX_CALLS),
            statements: Cache::new(20_000),
            windows: Cache::new(2_000),
            readings: Cache::new(4_000),
            jobs,
            _worker: Worker::start(networks, arrivals)?,
        })
    }

    /// Runs one call's work if there is room for it, and gives it up at the deadline.
    pub async fn admit<T>(&self, deadline: Instant, work: impl Future<Output = Result<T>>) -> Result<T> {
        let _place = self.admission.try_acquire().map_err(|_| Error::Overloaded)?;
        tokio::time::timeout_at(deadline, work).await.map_err(|_| Error::Deadline)?
    }
}
