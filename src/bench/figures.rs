//! What one pass over the requests came to.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use super::load::Sample;
use super::target::{Reply, Stages};

#[derive(Serialize)]
pub struct Spread {
    pub count: usize,
    pub mean: f64,
    pub p50: f64,
    pub p90: f64,
    pub p99: f64,
    pub max: f64,
    #[serde(skip)]
    pub sorted: Vec<f64>,
}

impl Spread {
    pub fn of(values: impl Iterator<Item = f64>) -> Option<Self> {
        let mut sorted: Vec<f64> = values.collect();
        sorted.sort_by(f64::total_cmp);
        let (count, max) = (sorted.len(), *sorted.last()?);
        let [p50, p90, p99] = [50, 90, 99].map(|percent| crate::eval::percentile(&sorted, percent).unwrap_or(max));
        Some(Self { count, mean: sorted.iter().sum::<f64>() / count as f64, p50, p90, p99, max, sorted })
    }
}

#[derive(Serialize)]
pub struct Figures {
    pub judged: usize,
    pub flagged: usize,
    /// Judged wholly from the caches.
    pub without_inference: usize,
    pub refused: usize,
    pub failed: usize,
    pub first_failure: Option<String>,
    /// Of the calls that were judged. Quick refusals would flatter it.
    pub latency_ms: Option<Spread>,
    pub refusal_ms: Option<Spread>,
    pub judged_per_second: f64,
    /// `outside` is all but the call's own inference: parsing, the network, and waiting behind other calls.
    pub stage_ms: BTreeMap<&'static str, Spread>,
    pub group_latency_ms: BTreeMap<String, Spread>,
    /// Resident memory in MB: before, every two seconds, and after.
    pub memory_mb: Vec<u64>,
}

impl Figures {
    pub fn new(samples: &[Sample], time: Duration, memory_mb: Vec<u64>) -> Self {
        let (mut judged, mut refusals, mut failures) = (Vec::new(), Vec::new(), Vec::new());
        let mut groups: BTreeMap<String, Vec<f64>> = BTreeMap::new();
        for Sample { group, milliseconds, reply } in samples {
            match reply {
                Reply::Judged(verdict) => {
                    judged.push((*milliseconds, verdict));
                    group.iter().for_each(|group| groups.entry(group.clone()).or_default().push(*milliseconds));
                }
                Reply::Refused => refusals.push(*milliseconds),
                Reply::Failed(cause) => failures.push(cause),
            }
        }
        let spread =
            |part: fn(f64, Stages) -> f64| Spread::of(judged.iter().map(|(total, one)| part(*total, one.timing_ms)));
        let stages = [
            ("screen", spread(|_, stages| stages.screen)),
            ("reader", spread(|_, stages| stages.reader)),
            ("inference", spread(|_, stages| stages.inference)),
            ("outside", spread(|total, stages| total - stages.inference)),
        ];
        Self {
            judged: judged.len(),
            flagged: judged.iter().filter(|(_, verdict)| verdict.outcome == "flagged").count(),
            without_inference: judged.iter().filter(|(_, verdict)| verdict.timing_ms.inference == 0.0).count(),
            refused: refusals.len(),
            failed: failures.len(),
            first_failure: failures.first().map(ToString::to_string),
            latency_ms: spread(|total, _| total),
            refusal_ms: Spread::of(refusals.into_iter()),
            judged_per_second: judged.len() as f64 / time.as_secs_f64(),
            stage_ms: stages.into_iter().filter_map(|(name, spread)| Some((name, spread?))).collect(),
            group_latency_ms: groups
                .into_iter()
                .filter_map(|(name, all)| Some((name, Spread::of(all.into_iter())?)))
                .collect(),
            memory_mb,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_the_least_value_that_covers_its_share() {
        let spread = Spread::of((1..=200).rev().map(f64::from)).unwrap();
        assert_eq!([spread.p50, spread.p90, spread.p99, spread.max, spread.mean], [100.0, 180.0, 198.0, 200.0, 100.5]);
        assert!(Spread::of(std::iter::empty()).is_none());
    }
}
