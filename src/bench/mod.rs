//! Measures latency, throughput and memory by replaying cases.

mod comparisons;
mod figures;
mod load;
mod plot;
mod table;
mod target;
pub mod workload;

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde::Serialize;
use serde_json::{Value, json};

use crate::machine::Hardware;
pub use comparisons::{Parity, Plain};
use figures::Figures;
pub use load::Load;
pub use plot::plot;
pub use table::print;
use target::Reply;
pub use target::{Remote, Target};
use workload::Request;

/// Few enough that the caches still hold them all.
const REPLAYED: usize = 200;

#[derive(Serialize)]
pub struct Report {
    pub model: String,
    pub device: String,
    /// With none, the judge ran in this process.
    pub url: Option<String>,
    /// Of the machine that ran the benchmark.
    pub hardware: Hardware,
    pub runs: Vec<Run>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plain: Option<Plain>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parity: Option<Parity>,
}

/// One point of a sweep.
#[derive(Clone, Serialize)]
pub struct Setting {
    #[serde(flatten)]
    pub load: Load,
    pub rules: Option<usize>,
    pub turns: Option<usize>,
    /// Keys that replace each case's own.
    #[serde(skip)]
    pub overrides: Vec<(&'static str, Value)>,
}

#[derive(Serialize)]
pub struct Run {
    #[serde(flatten)]
    pub setting: Setting,
    /// How many of the cold calls had been sent before, because more were asked for than there are.
    pub repeated: usize,
    /// Calls that the judge has not seen.
    pub cold: Figures,
    /// The last of them again.
    pub cached: Figures,
}

impl Setting {
    pub async fn run(self, target: &Target, cases: &[Value], count: usize) -> Result<Run> {
        let request = |case: &Value| {
            let mut case = case.clone();
            self.overrides.iter().for_each(|(key, value)| case[key] = value.clone());
            Request::new(&case)
        };
        // What is measured is the next call, so the swept rules and turns are encoded beforehand.
        if let Reply::Failed(cause) = target.check(&request(&json!({ "call": { "name": "warm_up" } })).body).await {
            bail!("the first call failed: {cause}");
        }
        let cold = measure(target, cases.iter().map(request).collect(), count, self.load).await;
        let last: Arc<[Request]> =
            (count.saturating_sub(REPLAYED)..count).map(|place| request(&cases[place % cases.len()])).collect();
        let cached = measure(target, last, count.min(REPLAYED), self.load).await;
        Ok(Run { setting: self, repeated: count.saturating_sub(cases.len()), cold, cached })
    }
}

async fn measure(target: &Target, requests: Arc<[Request]>, count: usize, load: Load) -> Figures {
    let mut memory = Vec::from_iter(target.resident_bytes().await);
    let watching = async {
        loop {
            tokio::time::sleep(Duration::from_secs(2)).await;
            memory.extend(target.resident_bytes().await);
        }
    };
    let start = Instant::now();
    let samples =
        tokio::select! { samples = load::drive(target, &requests, count, load) => samples, never = watching => never };
    let time = start.elapsed();
    memory.extend(target.resident_bytes().await);
    Figures::new(&samples, time, memory.into_iter().map(|bytes| bytes / 1_000_000).collect())
}

impl fmt::Display for Setting {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.load {
            Load::Concurrency(1) => write!(formatter, "1 caller")?,
            Load::Concurrency(callers) => write!(formatter, "{callers} callers")?,
            Load::Rate(rate) => write!(formatter, "{rate} a second")?,
        }
        self.rules.iter().try_for_each(|rules| write!(formatter, ", {rules} rules"))?;
        self.turns.iter().try_for_each(|turns| write!(formatter, ", {turns} turns"))
    }
}
