//! Sends the requests, and times each.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde::Serialize;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::target::{Reply, Target};
use super::workload::Request;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Load {
    /// This many callers, each of which waits for one verdict before it asks for the next.
    Concurrency(usize),
    /// This many calls a second, however slow the answers.
    Rate(f64),
}

pub struct Sample {
    pub group: Option<String>,
    pub milliseconds: f64,
    pub reply: Reply,
}

async fn timed(target: &Target, request: &Request, start: Instant) -> Sample {
    let reply = target.check(&request.body).await;
    Sample { group: request.group.clone(), milliseconds: start.elapsed().as_secs_f64() * 1e3, reply }
}

/// Sends `count` requests, going round again if there are fewer.
pub async fn drive(target: &Target, requests: &Arc<[Request]>, count: usize, load: Load) -> Vec<Sample> {
    let mut tasks = JoinSet::new();
    match load {
        Load::Concurrency(callers) => {
            let next = Arc::new(AtomicUsize::new(0));
            for _ in 0..callers {
                let (target, requests, next) = (target.clone(), requests.clone(), next.clone());
                tasks.spawn(async move {
                    let mut samples = Vec::new();
                    while let place = next.fetch_add(1, Ordering::Relaxed)
                        && place < count
                    {
                        samples.push(timed(&target, &requests[place % requests.len()], Instant::now()).await);
                    }
                    samples
                });
            }
        }
        Load::Rate(per_second) => {
            let start = Instant::now();
            for place in 0..count {
                // Timed from when it was due, so that a stall counts against every call that it delayed.
                let due = start + Duration::from_secs_f64(place as f64 / per_second);
                sleep_until(due).await;
                let (target, requests) = (target.clone(), requests.clone());
                tasks.spawn(async move { vec![timed(&target, &requests[place % requests.len()], due).await] });
            }
        }
    }
    tasks.join_all().await.into_iter().flatten().collect()
}
