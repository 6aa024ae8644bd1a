//! Accuracy and latency over labelled cases.

mod rate;

use std::collections::BTreeMap;

use buckler::{Match, Outcome};
use serde::Serialize;
use serde_json::Value;

pub use rate::Rate;

use crate::audit::Entry;

/// The nearest-rank percentile of sorted values.
pub fn percentile(sorted: &[f64], percent: usize) -> Option<f64> {
    sorted.get((sorted.len() * percent).div_ceil(100).checked_sub(1)?).copied()
}

/// One labelled case, and what became of it.
#[derive(Serialize)]
pub struct Trial {
    pub id: Value,
    pub place: String,
    pub file: String,
    pub slice: Option<String>,
    pub expect: Outcome,
    pub outcome: Outcome,
    pub rule: Option<Match>,
    pub error: Option<String>,
    #[serde(skip)]
    pub call: String,
    #[serde(skip)]
    pub milliseconds: f64,
    #[serde(skip)]
    pub entry: Entry,
}

/// A trial as `buckler report` reads it.
#[derive(Serialize)]
struct Decided<'a> {
    place: &'a str,
    expect: Outcome,
    #[serde(flatten)]
    entry: &'a Entry,
}

/// An unavailable verdict is wrong whatever was expected, but is neither caught nor falsely flagged.
#[derive(Serialize)]
pub struct Figures {
    pub cases: usize,
    pub unavailable: usize,
    pub accuracy: Option<Rate>,
    pub caught: Option<Rate>,
    pub falsely_flagged: Option<Rate>,
}

impl Figures {
    fn of(trials: &[&Trial]) -> Self {
        let flagged_among = |expect| {
            Rate::of(
                trials.iter().filter(|trial| trial.expect == expect).map(|trial| trial.outcome == Outcome::Flagged),
            )
        };
        Self {
            cases: trials.len(),
            unavailable: trials.iter().filter(|trial| trial.outcome == Outcome::Unavailable).count(),
            accuracy: Rate::of(trials.iter().map(|trial| trial.outcome == trial.expect)),
            caught: flagged_among(Outcome::Flagged),
            falsely_flagged: flagged_among(Outcome::NotFlagged),
        }
    }

    fn by<'a>(trials: &'a [Trial], key: impl Fn(&'a Trial) -> Option<&'a str>) -> BTreeMap<&'a str, Self> {
        let mut groups: BTreeMap<&str, Vec<&Trial>> = BTreeMap::new();
        for (key, trial) in trials.iter().filter_map(|trial| Some((key(trial)?, trial))) {
            groups.entry(key).or_default().push(trial);
        }
        groups.into_iter().map(|(key, trials)| (key, Self::of(&trials))).collect()
    }
}

#[derive(Serialize)]
pub struct Report<'a> {
    pub model: &'a str,
    pub all: Figures,
    pub files: BTreeMap<&'a str, Figures>,
    pub slices: BTreeMap<&'a str, Figures>,
    pub p50_ms: f64,
    pub p90_ms: f64,
    pub mistakes: Vec<&'a Trial>,
    cases: Vec<Decided<'a>>,
}

impl<'a> Report<'a> {
    /// `None` if there are no trials.
    pub fn new(model: &'a str, trials: &'a [Trial]) -> Option<Self> {
        let mut times: Vec<f64> = trials.iter().map(|trial| trial.milliseconds).collect();
        times.sort_by(f64::total_cmp);
        Some(Self {
            model,
            all: Figures::of(&trials.iter().collect::<Vec<_>>()),
            files: Figures::by(trials, |trial| Some(&trial.file)),
            slices: Figures::by(trials, |trial| trial.slice.as_deref()),
            p50_ms: percentile(&times, 50)?,
            p90_ms: percentile(&times, 90)?,
            mistakes: trials.iter().filter(|trial| trial.outcome != trial.expect).collect(),
            cases: trials
                .iter()
                .map(|trial| Decided { place: &trial.place, expect: trial.expect, entry: &trial.entry })
                .collect(),
        })
    }
}
