//! One call's way to the model. It asks only for what no cache holds, and counts what it has cost.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::Scheduler;
use super::cache::{Cache, Key, Vector, key};
use super::queue::Job;
use crate::error::{Error, Result};
use crate::model::{Answer, Stage};

/// A call queues this many texts at a time, which bounds the queue.
pub(crate) const TEXTS_PER_TURN: usize = 32;

type Text<'a> = (&'a str, Option<&'a str>);

#[derive(Clone, Copy, Default)]
pub(crate) struct Spent {
    pub screen: Duration,
    pub reader: Duration,
    /// This call's share of the batches that it was in.
    pub inference: Duration,
    pub tokens: usize,
}

pub(crate) struct Caller<'a> {
    pub scheduler: &'a Scheduler,
    pub spent: Spent,
    /// Its place in the queue: when it came, put back for every token that it asks for. Small calls thus
    /// overtake a huge one, which still comes first once it has waited long enough.
    due: Instant,
}

/// Some forty times what a token takes on a small CPU. Much more, and under load long calls miss their deadline.
fn delay_per_token(stage: Stage) -> Duration {
    Duration::from_millis(if stage == Stage::Screen { 8 } else { 36 })
}

impl<'a> Caller<'a> {
    pub fn new(scheduler: &'a Scheduler) -> Self {
        Self { scheduler, spent: Spent::default(), due: Instant::now() }
    }

    pub async fn screen_windows(&mut self, texts: &[String]) -> Result<Vec<Vector>> {
        let texts: Vec<Text> = texts.iter().map(|text| (text.as_str(), None)).collect();
        self.outputs(Stage::Screen, &self.scheduler.windows, &texts).await
    }

    /// The vectors of rules and users' sentences. Those of the default rules come with the model.
    pub async fn screen_statements(&mut self, statements: &[(usize, String)]) -> Result<Vec<Vector>> {
        let learnt = &self.scheduler.model.default_rules;
        let others = statements.iter().filter(|(_, text)| !learnt.contains_key(text));
        let texts: Vec<Text> = others.map(|(_, text)| (text.as_str(), None)).collect();
        let mut encoded = self.outputs(Stage::Screen, &self.scheduler.statements, &texts).await?.into_iter();
        Ok(statements.iter().filter_map(|(_, text)| learnt.get(text).cloned().or_else(|| encoded.next())).collect())
    }

    /// The reader's logit for each pair of texts.
    pub async fn read(&mut self, pairs: &[(String, String)], answer: Answer) -> Result<Vec<f32>> {
        let texts: Vec<Text> = pairs.iter().map(|(first, second)| (first.as_str(), Some(second.as_str()))).collect();
        let outputs = self.outputs(Stage::Reader, &self.scheduler.readings, &texts).await?;
        Ok(outputs.iter().map(|logits| logits[answer as usize]).collect())
    }

    async fn outputs(&mut self, stage: Stage, cache: &Cache, texts: &[Text<'_>]) -> Result<Vec<Vector>> {
        let start = Instant::now();
        let keys: Vec<Key> = texts.iter().map(|(first, second)| key(first, *second)).collect();
        let mut known: HashMap<Key, Vector> = keys.iter().filter_map(|key| Some((*key, cache.get(key)?))).collect();
        let mut asked = HashSet::new();
        let missing: Vec<_> =
            keys.iter().zip(texts).filter(|(key, _)| !known.contains_key(*key) && asked.insert(*key)).collect();
        let stopped = || Error::model("its thread has stopped");
        for turn in missing.chunks(TEXTS_PER_TURN) {
            let (mut jobs, mut replies) = (Vec::new(), Vec::new());
            for (key, (first, second)) in turn {
                let tokens = self.scheduler.model.tokenize(stage, first, *second)?;
                self.spent.tokens += tokens.len();
                self.due += delay_per_token(stage) * tokens.len() as u32;
                let (reply, awaited) = oneshot::channel();
                jobs.push(Job { stage, tokens, due: self.due, reply, cache: cache.clone(), key: **key });
                replies.push((**key, awaited));
            }
            self.scheduler.jobs.send(jobs).map_err(|_| stopped())?;
            for (key, reply) in replies {
                let (vector, time) = reply.await.map_err(|_| stopped())??;
                self.spent.inference += time;
                known.insert(key, vector);
            }
        }
        *if stage == Stage::Screen { &mut self.spent.screen } else { &mut self.spent.reader } += start.elapsed();
        Ok(keys.iter().map(|key| known[key].clone()).collect())
    }
}
