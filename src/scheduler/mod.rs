//! All inference passes through here: bounded admission, batches, deadlines and cached encodings.

mod queue;

use std::collections::{HashMap, VecDeque};
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::JoinHandle;

use lru::LruCache;
use sha2::{Digest, Sha256};
use tokio::sync::{Semaphore, oneshot};
use tokio::time::Instant;

use crate::error::{Error, Result};
use crate::model::{Answer, Model, Networks, Stage, Tokens};
use queue::Job;

const MAX_CALLS: usize = 256;
/// One call queues this many texts at a time, so that a huge one cannot hold up the others.
pub(crate) const TEXTS_PER_TURN: usize = 32;
/// About 30 MB when full.
const CACHED_STATEMENTS: NonZeroUsize = NonZeroUsize::new(20_000).unwrap();

pub(crate) type Vector = Arc<[f32]>;
/// Keyed by digest, so that nobody's words outlive their call.
type Cache = LruCache<[u8; 32], Vector>;

pub(crate) struct Scheduler {
    pub model: Model,
    admission: Semaphore,
    statements: Mutex<Cache>,
    jobs: mpsc::Sender<Vec<Job>>,
    /// Declared after `jobs`, whose drop is what ends the thread.
    _worker: Worker,
}

/// Waits for the thread when dropped, so that the process cannot exit while the runtime is at work.
struct Worker(Option<JoinHandle<()>>);

impl Drop for Worker {
    fn drop(&mut self) {
        self.0.take().map(JoinHandle::join);
    }
}

impl Scheduler {
    pub fn start(model: Model, networks: Networks) -> Result<Self> {
        let (jobs, arrivals) = mpsc::channel();
        let thread = std::thread::Builder::new().name("buckler-model".into()).spawn(move || work(networks, &arrivals));
        let _worker = Worker(Some(thread.map_err(Error::model)?));
        let statements = Mutex::new(LruCache::new(CACHED_STATEMENTS));
        Ok(Self { model, admission: Semaphore::new(MAX_CALLS), statements, jobs, _worker })
    }

    /// Runs one call's work if there is room for it, and gives it up at the deadline.
    pub async fn admit<T>(&self, deadline: Instant, work: impl Future<Output = Result<T>>) -> Result<T> {
        let _place = self.admission.try_acquire().map_err(|_| Error::Overloaded)?;
        tokio::time::timeout_at(deadline, work).await.map_err(|_| Error::Deadline)?
    }

    /// The screen's vectors for texts that are unlikely to come again.
    pub async fn screen(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        self.run(Stage::Screen, texts, |text| self.model.tokenize(Stage::Screen, *text)).await
    }

    /// The screen's vectors for rules and users' sentences, which come with call after call.
    pub async fn screen_cached(&self, texts: &[&str]) -> Result<Vec<Vector>> {
        let key = |text: &str| Sha256::digest(text).into();
        let (mut vectors, mut missing) = (HashMap::new(), Vec::new());
        for text in texts {
            vectors.entry(*text).or_insert_with(|| {
                let known = self.model.default_rules.get(*text).map(|vector| Vector::from(vector.as_slice()));
                let vector = known.or_else(|| self.cache().get(&key(text)).cloned());
                missing.extend(vector.is_none().then_some(*text));
                vector
            });
        }
        // Cached turn by turn, so that a call which misses its deadline still shortens the next.
        for turn in missing.chunks(TEXTS_PER_TURN) {
            for (text, vector) in turn.iter().zip(self.screen(turn).await?.into_iter().map(Vector::from)) {
                self.cache().put(key(text), vector.clone());
                vectors.insert(text, Some(vector));
            }
        }
        Ok(texts.iter().map(|text| vectors[text].clone().expect("every text is encoded")).collect())
    }

    /// The reader's logit for each pair of texts.
    pub async fn read(&self, pairs: &[(String, String)], answer: Answer) -> Result<Vec<f32>> {
        let tokenize = |(first, second): &(String, String)| self.model.tokenize(Stage::Reader, (&**first, &**second));
        Ok(self.run(Stage::Reader, pairs, tokenize).await?.iter().map(|logits| logits[answer as usize]).collect())
    }

    async fn run<T>(
        &self,
        stage: Stage,
        texts: &[T],
        tokenize: impl Fn(&T) -> Result<Tokens>,
    ) -> Result<Vec<Vec<f32>>> {
        let stopped = || Error::model("its thread has stopped");
        let mut rows = Vec::with_capacity(texts.len());
        for turn in texts.chunks(TEXTS_PER_TURN) {
            let (mut jobs, mut replies) = (Vec::new(), Vec::new());
            for text in turn {
                let (reply, awaited) = oneshot::channel();
                jobs.push(Job { stage, tokens: tokenize(text)?, reply });
                replies.push(awaited);
            }
            self.jobs.send(jobs).map_err(|_| stopped())?;
            for reply in replies {
                rows.push(reply.await.map_err(|_| stopped())??);
            }
        }
        Ok(rows)
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.statements.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// There is no batching timer: a lone call starts at once, and batches grow only under load.
fn work(mut networks: Networks, arrivals: &mpsc::Receiver<Vec<Job>>) {
    let mut waiting = VecDeque::new();
    loop {
        waiting.extend(arrivals.try_iter().flatten());
        let batch = queue::next_batch(&mut waiting);
        let Some(stage) = batch.first().map(|job| job.stage) else {
            let Ok(jobs) = arrivals.recv() else { return };
            waiting.extend(jobs);
            continue;
        };
        let rows = networks.run(stage, &batch.iter().map(|job| &job.tokens).collect::<Vec<_>>());
        for (index, job) in batch.into_iter().enumerate() {
            // The caller may have gone while the batch ran.
            job.reply.send(rows.as_ref().map(|rows| rows[index].clone()).map_err(Error::clone)).ok();
        }
    }
}
