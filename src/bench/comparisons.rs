//! Sets a judge beside the plain design, and a device beside the CPU.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use buckler::{Case, Judge, Outcome, Policy};
use serde::Serialize;

use super::figures::Spread;

/// A step this short is read in one pass.
const SHORT_STEP_BYTES: usize = 400;
const LEAST_AGREEMENT: f64 = 0.99;

/// The reader once for each rule, with no screen. It is timed on calls of one short step, its best case.
#[derive(Serialize)]
pub struct Plain {
    pub rules: usize,
    pub latency_ms: Spread,
    /// Its mean over the first run's cold mean.
    pub times_slower: f64,
}

impl Plain {
    pub async fn measure(
        judge: &Judge,
        cases: &[Case],
        count: usize,
        policies: &[Policy],
        ours: &Spread,
    ) -> Result<Self> {
        let rules: Vec<&str> =
            policies.iter().flat_map(|policy| &policy.rules).map(|rule| rule.instructions.as_str()).collect();
        let is_short =
            |case: &&Case| matches!(case.steps().as_deref(), Ok([step]) if step.to_string().len() <= SHORT_STEP_BYTES);
        let short: Vec<&Case> = cases.iter().filter(is_short).collect();
        let mut times = Vec::new();
        for case in short.iter().step_by((short.len() / count).max(1)).take(count) {
            let start = Instant::now();
            judge.ask(case, &rules).await?;
            times.push(start.elapsed().as_secs_f64() * 1e3);
        }
        let latency_ms = Spread::of(times.into_iter()).context("--plain needs a call of one short step")?;
        Ok(Self { rules: rules.len(), times_slower: latency_ms.mean / ours.mean, latency_ms })
    }
}

#[derive(Serialize)]
pub struct Parity {
    pub cases: usize,
    pub same_outcome: usize,
    pub largest_score_difference: f32,
}

impl Parity {
    pub async fn measure(device: &Judge, cpu: &Judge, cases: &[Case]) -> Result<Self> {
        let mut parity = Self { cases: cases.len(), same_outcome: 0, largest_score_difference: 0.0 };
        for case in cases {
            let (ours, reference) = (device.judge(case).await, cpu.judge(case).await);
            ensure!(reference.outcome != Outcome::Unavailable, "on the CPU: {}", reference.error.unwrap_or_default());
            parity.same_outcome += usize::from(ours.outcome == reference.outcome);
            let differences =
                ours.scores.values().zip(reference.scores.values()).map(|(one, other)| (one - other).abs());
            parity.largest_score_difference = differences.fold(parity.largest_score_difference, f32::max);
        }
        Ok(parity)
    }

    pub fn holds(&self) -> bool {
        self.same_outcome as f64 >= LEAST_AGREEMENT * self.cases as f64
    }
}
