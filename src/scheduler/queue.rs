//! Forms batches from the texts that are waiting.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::cache::{Cache, Key, Vector};
use crate::error::Result;
use crate::model::{Stage, Tokens};

pub(super) struct Job {
    pub stage: Stage,
    pub tokens: Tokens,
    pub due: Instant,
    /// Takes the output, and this text's share of its batch's time.
    pub reply: oneshot::Sender<Result<(Vector, Duration)>>,
    /// Where the output is kept, even if the caller has gone by then.
    pub cache: Cache,
    pub key: Key,
}

#[cfg(test)]
impl Job {
    pub fn of(stage: Stage, tokens: Tokens, due: Instant) -> (Self, oneshot::Receiver<Result<(Vector, Duration)>>) {
        let ((reply, awaited), key) = (oneshot::channel(), super::cache::key(&format!("{tokens:?}"), None));
        (Self { stage, tokens, due, reply, cache: Cache::new(1), key }, awaited)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Batching {
    /// Every text is padded to a multiple of this, alone or not, so its score does not depend on its batch.
    span: usize,
    screen_tokens: usize,
    reader_tokens: usize,
}

impl Batching {
    /// A CPU gains nothing from larger batches, and other calls wait behind each one.
    pub const CPU: Self = Self { span: 4, screen_tokens: 384, reader_tokens: 160 };
    pub const ACCELERATOR: Self = Self { span: 32, screen_tokens: 8192, reader_tokens: 4096 };

    pub fn padded(self, job: &Job) -> usize {
        job.tokens.len().max(1).next_multiple_of(self.span)
    }

    /// Takes the job that is due first and others like it. Jobs whose caller has gone are dropped unread.
    pub fn next(self, waiting: &mut Vec<Job>) -> Vec<Job> {
        waiting.retain(|job| !job.reply.is_closed());
        // Calls of one conversation ask for the same sentences, and only the first need wait for the model.
        for job in std::mem::take(waiting) {
            match job.cache.get(&job.key) {
                Some(vector) => drop(job.reply.send(Ok((vector, Duration::ZERO)))),
                None => waiting.push(job),
            }
        }
        waiting.sort_by_key(|job| job.due);
        let Some((stage, length)) = waiting.first().map(|job| (job.stage, self.padded(job))) else { return Vec::new() };
        let tokens = if stage == Stage::Screen { self.screen_tokens } else { self.reader_tokens };
        let mut keys = HashSet::new();
        let alike =
            waiting.extract_if(.., |job| job.stage == stage && self.padded(job) == length && keys.insert(job.key));
        alike.take((tokens / length).max(1)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_wanted_job_is_batched_once_within_the_budget_and_in_order_of_due_time() {
        let (mut random, start, batching) = (fastrand::Rng::with_seed(3), Instant::now(), Batching::CPU);
        let (mut waiting, mut callers) = (Vec::new(), Vec::new());
        for number in 0..600 {
            let stage = if random.bool() { Stage::Screen } else { Stage::Reader };
            let tokens = vec![number; random.usize(1..if number % 20 == 1 { 900 } else { 60 })];
            let (job, caller) = Job::of(stage, tokens, start + Duration::from_millis(random.u64(..9000)));
            waiting.push(job);
            callers.extend((number % 5 != 0).then_some(caller));
        }
        let (mut served, mut due) = (Vec::new(), Vec::new());
        while let batch @ [first, ..] = batching.next(&mut waiting).as_slice() {
            let length = batching.padded(first);
            assert!(batch.len() == 1 || batch.len() * length <= batching.screen_tokens);
            assert!(batch.iter().all(|job| job.stage == first.stage && batching.padded(job) == length));
            due.push(first.due);
            served.extend(batch.iter().map(|job| job.tokens[0]));
        }
        assert!(due.is_sorted() && due.len() < served.len() / 3);
        served.sort();
        assert_eq!(served, (0..600).filter(|number| number % 5 != 0).collect::<Vec<_>>());
    }

    #[test]
    fn a_text_that_two_calls_wait_for_is_read_once() {
        let [(first, _awaited), (mut second, mut reply)] =
            [(); 2].map(|()| Job::of(Stage::Screen, vec![7], Instant::now()));
        second.cache = first.cache.clone();
        let mut waiting = vec![first, second];
        let [read] = &Batching::CPU.next(&mut waiting)[..] else { panic!("one text was expected") };
        read.cache.put(read.key, [0.5].into());
        assert!(Batching::CPU.next(&mut waiting).is_empty());
        assert_eq!(*reply.try_recv().unwrap().unwrap().0, [0.5]);
    }
}
