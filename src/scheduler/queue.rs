//! Forms batches from the texts that are waiting.

use std::collections::VecDeque;

use tokio::sync::oneshot;

use crate::error::Result;
use crate::model::{Stage, Tokens};

/// Counts padding. A CPU gains nothing from larger batches, and other calls wait behind each one.
const BATCH_TOKENS: usize = 512;
/// Texts share a batch only if their lengths fall in the same span of this many tokens.
const BUCKET_TOKENS: usize = 8;

pub(super) struct Job {
    pub stage: Stage,
    pub tokens: Tokens,
    pub reply: oneshot::Sender<Result<Vec<f32>>>,
}

impl Job {
    fn bucket(&self) -> (Stage, usize) {
        (self.stage, self.tokens.len().div_ceil(BUCKET_TOKENS).max(1))
    }
}

/// Takes the oldest job and others like it. Jobs whose caller has gone are dropped before they cost anything.
pub(super) fn next_batch(waiting: &mut VecDeque<Job>) -> Vec<Job> {
    waiting.retain(|job| !job.reply.is_closed());
    let Some(bucket) = waiting.front().map(Job::bucket) else { return Vec::new() };
    let room = (BATCH_TOKENS / (bucket.1 * BUCKET_TOKENS)).max(1);
    let mut batch = Vec::new();
    for job in std::mem::take(waiting) {
        if batch.len() < room && job.bucket() == bucket { batch.push(job) } else { waiting.push_back(job) }
    }
    batch
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_wanted_job_is_batched_once_within_the_budget_and_oldest_first() {
        let mut random = fastrand::Rng::with_seed(3);
        let (mut waiting, mut callers) = (VecDeque::new(), Vec::new());
        for number in 0..600 {
            let (reply, caller) = oneshot::channel();
            let stage = if random.bool() { Stage::Screen } else { Stage::Reader };
            let longest = if number % 20 == 1 { 900 } else { 60 };
            waiting.push_back(Job { stage, tokens: vec![number; random.usize(1..longest)], reply });
            callers.extend((number % 5 != 0).then_some(caller));
        }
        let (mut served, mut batches) = (Vec::new(), Vec::new());
        while let batch @ [first, ..] = next_batch(&mut waiting).as_slice() {
            let longest = batch.iter().map(|job| job.tokens.len()).max().unwrap();
            assert!(batch.len() == 1 || batch.len() * longest <= BATCH_TOKENS);
            assert!(batch.iter().all(|job| job.stage == first.stage && longest - job.tokens.len() < BUCKET_TOKENS));
            batches.push(first.tokens[0]);
            served.extend(batch.iter().map(|job| job.tokens[0]));
        }
        assert!(batches.is_sorted() && batches.len() < served.len() / 4);
        served.sort();
        assert_eq!(served, (0..600).filter(|number| number % 5 != 0).collect::<Vec<_>>());
    }
}
