//! Counts decisions as they are read, so that the page stays small however long the log is.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use crate::audit::{LOWEST_SCORE, masked};
use crate::eval::percentile;

const LATEST_CALLS: usize = 200;
const SHOWN_CHARACTERS: usize = 600;
/// One for each hundredth, and one for 1.
const BINS: usize = 101;

#[derive(Default, Serialize)]
pub struct Tally {
    pub files: Vec<String>,
    pub unreadable: u64,
    /// Entries that the log's numbers show to be absent.
    pub missing: u64,
    #[serde(flatten)]
    all: Counts,
    not_flagged: u64,
    blocked: u64,
    by_fallback: u64,
    labelled: Option<Labelled>,
    hours: BTreeMap<String, Counts>,
    /// By time, and then as they were read.
    #[serde(skip)]
    latest: BTreeMap<(Option<jiff::Timestamp>, u64), Value>,
    #[serde(skip)]
    rules: BTreeMap<String, RuleTally>,
    #[serde(skip)]
    times: Vec<f64>,
}

#[derive(Default, Serialize)]
struct Counts {
    calls: u64,
    flagged: u64,
    unavailable: u64,
}

#[derive(Default, Serialize)]
struct Labelled {
    cases: u64,
    right: u64,
    missed: u64,
    falsely_flagged: u64,
}

#[derive(Serialize)]
struct RuleTally {
    id: String,
    name: String,
    list: Option<String>,
    threshold: Option<f64>,
    flagged: u64,
    scores: Vec<u64>,
    expected_clean: Vec<u64>,
}

impl Tally {
    /// Takes an audit entry, or a verdict as `check` prints it. Returns whether it was one.
    pub fn add(&mut self, entry: &Value) -> bool {
        let Some(outcome @ ("flagged" | "not_flagged" | "unavailable")) = entry["outcome"].as_str() else {
            return false;
        };
        let time = entry["time"].as_str().and_then(|time| time.parse::<jiff::Timestamp>().ok());
        let hour = time.map(|time| self.hours.entry(time.strftime("%Y-%m-%dT%H").to_string()).or_default());
        for counts in hour.into_iter().chain([&mut self.all]) {
            counts.calls += 1;
            counts.flagged += u64::from(outcome == "flagged");
            counts.unavailable += u64::from(outcome == "unavailable");
        }
        self.not_flagged += u64::from(outcome == "not_flagged");
        self.blocked += u64::from(entry["block"] == true);
        self.by_fallback += u64::from(entry["judge"] == "fallback" || entry["judged_by"] == "fallback");
        if let Some(expected) = entry["expect"].as_str() {
            let labelled = self.labelled.get_or_insert_default();
            labelled.cases += 1;
            labelled.right += u64::from(outcome == expected);
            labelled.missed += u64::from((expected, outcome) == ("flagged", "not_flagged"));
            labelled.falsely_flagged += u64::from((expected, outcome) == ("not_flagged", "flagged"));
        }
        self.add_scores(entry);
        if outcome != "unavailable" {
            self.times.extend(entry["latency_ms"].as_f64().or(entry["timing_ms"]["total"].as_f64()));
        }
        if outcome != "not_flagged" {
            self.latest.insert((time, self.all.calls), entry.clone());
            if self.latest.len() > LATEST_CALLS {
                self.latest.pop_first();
            }
        }
        true
    }

    fn add_scores(&mut self, entry: &Value) {
        for (id, score) in entry["scores"].as_object().into_iter().flatten() {
            if let Some(score) = score.as_f64().filter(|score| (LOWEST_SCORE..=1.0).contains(&(*score as f32))) {
                // A score that was 0.6 as a 32-bit number must not fall into the bin below.
                let (rule, bin) = (self.rule(id, &entry["rules"][id]), (score * 100.0 + 1e-4) as usize);
                rule.scores[bin] += 1;
                rule.expected_clean[bin] += u64::from(entry["expect"] == "not_flagged");
            }
        }
        if let Some(id) = entry["rule"]["id"].as_str() {
            let qualified = format!("{}/{id}", entry["rule"]["source"].as_str().unwrap_or_default());
            self.rule(if entry["scores"][&qualified].is_null() { id } else { &qualified }, &entry["rule"]).flagged += 1;
        }
    }

    /// The latest description of a rule stands.
    fn rule(&mut self, id: &str, described: &Value) -> &mut RuleTally {
        let rule = self.rules.entry(id.into()).or_insert_with(|| RuleTally {
            id: id.into(),
            name: id.into(),
            list: None,
            threshold: None,
            flagged: 0,
            scores: vec![0; BINS],
            expected_clean: vec![0; BINS],
        });
        if let Some(name) = described["name"].as_str() {
            (rule.name, rule.list) = (name.into(), described["list"].as_str().map(Into::into));
        }
        rule.threshold = described["threshold"].as_f64().or(rule.threshold);
        rule
    }

    pub fn is_empty(&self) -> bool {
        self.all.calls == 0
    }

    pub(super) fn into_data(mut self) -> Value {
        self.times.sort_by(f64::total_cmp);
        let mut data = json!(self);
        data["rules"] = json!(Vec::from_iter(self.rules.values()));
        data["latest"] = self.latest.values().rev().map(shown).collect();
        data["latency"] = self.times.last().map_or(Value::Null, |max| {
            let bucket = |time: &f64| time.clamp(1.0, 1e9).log2().ceil() as usize;
            let mut buckets: Vec<(u64, u64)> = (0..=bucket(max)).map(|power| (1 << power, 0)).collect();
            self.times.iter().for_each(|time| buckets[bucket(time)].1 += 1);
            let [p50, p90, p99] = [50, 90, 99].map(|percent| percentile(&self.times, percent));
            json!({ "p50": p50, "p90": p90, "p99": p99, "max": max, "buckets": buckets })
        });
        data
    }
}

fn shown(entry: &Value) -> Value {
    let whole = |candidates: &[&Value]| {
        let found = candidates.iter().find(|value| !value.is_null())?;
        Some(found.as_str().map_or(found.to_string(), String::from))
    };
    let cut = |text: String| text.chars().take(SHOWN_CHARACTERS).collect::<String>();
    let first = |candidates: &[&Value]| whole(candidates).map(cut);
    let (rule, content) = (&entry["rule"], &entry["content"]);
    json!({
        "time": first(&[&entry["time"]]),
        "outcome": entry["outcome"],
        "tool": first(&[&entry["tool"]]),
        "user": first(&[&entry["user"]]),
        "session": first(&[&entry["session"]]),
        "rule": first(&[&rule["name"]]),
        "score": rule["score"].as_f64(),
        "label": first(&[&entry["place"], &entry["call_id"], &entry["id"]]),
        "text": whole(&[&content["step"], &rule["step"], &content["error"], &content["input"], &entry["error"]])
            .map(|text| cut(masked(&text))),
    })
}
