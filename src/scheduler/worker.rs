//! The one thread that runs the model.

use std::sync::mpsc::Receiver;
use std::thread::JoinHandle;
use std::time::Instant;

use super::Vector;
use super::queue::{Batching, Job};
use crate::error::{Error, Result};
use crate::model::{Networks, Stage, Tokens};

/// Waits for the thread when dropped, so that the process cannot exit while the runtime is at work.
pub(super) struct Worker(Option<JoinHandle<()>>);

impl Worker {
    pub fn start(networks: Networks, arrivals: Receiver<Vec<Job>>) -> Result<Self> {
        let thread = std::thread::Builder::new().name("buckler-model".into()).spawn(move || work(networks, &arrivals));
        Ok(Self(Some(thread.map_err(Error::model)?)))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.0.take().map(JoinHandle::join);
    }
}

/// There is no batching timer: a lone call starts at once, and batches grow only under load.
fn work(mut networks: Networks, arrivals: &Receiver<Vec<Job>>) {
    let batching = if networks.device.is_accelerator() { Batching::ACCELERATOR } else { Batching::CPU };
    let mut waiting = Vec::new();
    loop {
        waiting.extend(arrivals.try_iter().flatten());
        let batch = batching.next(&mut waiting);
        if batch.is_empty() {
            let Ok(jobs) = arrivals.recv() else { return };
            waiting.extend(jobs);
            continue;
        }
        let length = batching.padded(&batch[0]);
        answer(batch, &mut |stage, texts| networks.run(stage, texts, length));
    }
}

fn answer(batch: Vec<Job>, run: &mut impl FnMut(Stage, &[&Tokens]) -> Result<Vec<Vec<f32>>>) {
    let start = Instant::now();
    let rows = run(batch[0].stage, &batch.iter().map(|job| &job.tokens).collect::<Vec<_>>());
    let share = start.elapsed() / batch.len() as u32;
    if rows.is_err() && batch.len() > 1 {
        // One text's fault must not fail its neighbours.
        return batch.into_iter().for_each(|job| answer(vec![job], run));
    }
    for (index, job) in batch.into_iter().enumerate() {
        let output = rows.as_ref().map(|rows| Vector::from(rows[index].as_slice())).map_err(Error::clone);
        output.iter().for_each(|vector| job.cache.put(job.key, vector.clone()));
        // The caller may have gone while the batch ran.
        job.reply.send(output.map(|vector| (vector, share))).ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Model, ModelOptions};

    #[test]
    fn a_text_that_the_runtime_rejects_fails_alone() {
        let (_, mut networks) = Model::load(&ModelOptions::default()).unwrap();
        let (batch, replies): (Vec<_>, Vec<_>) =
            [5, 9_999_999, 7].into_iter().map(|token| Job::of(Stage::Screen, vec![token; 4], Instant::now())).unzip();
        answer(batch, &mut |stage, texts| networks.run(stage, texts, 4));
        let answered: Vec<bool> = replies.into_iter().map(|reply| reply.blocking_recv().unwrap().is_ok()).collect();
        assert_eq!(answered, [true, false, true]);
    }
}
