//! Prometheus metrics. No label holds anything from a request.

use axum::http::StatusCode;
use buckler::{Outcome, Timing, Verdict};
use prometheus_client::encoding::text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

use crate::machine;

type By<Label, Kind> = Family<[(&'static str, Label); 1], Kind>;

pub(super) struct Metrics {
    registry: Registry,
    responses: By<u16, Counter>,
    verdicts: By<&'static str, Counter>,
    seconds: By<&'static str, Histogram>,
    under_way: Gauge,
    memory: Gauge,
    pub reloads: Counter,
    pub stale_policies: Gauge,
}

fn register<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::default();
        let all = &mut registry;
        let times = By::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 2.0, 16)));
        Self {
            responses: register(all, "buckler_responses", "Responses by HTTP status", By::default()),
            verdicts: register(all, "buckler_verdicts", "Verdicts by outcome", By::default()),
            seconds: register(all, "buckler_verdict_seconds", "Time of judged calls by stage", times),
            under_way: register(all, "buckler_calls_under_way", "Calls being judged", Gauge::default()),
            memory: register(all, "process_resident_memory_bytes", "Resident memory", Gauge::default()),
            reloads: register(all, "buckler_policy_reloads", "Policy edits that took effect", Counter::default()),
            stale_policies: register(all, "buckler_stale_policies", "Policy files not in effect", Gauge::default()),
            registry,
        }
    }

    pub fn count_response(&self, status: StatusCode) {
        self.responses.get_or_create(&[("status", status.as_u16())]).inc();
    }

    pub fn count_verdict(&self, verdict: &Verdict) {
        let outcome = match verdict.outcome {
            Outcome::NotFlagged => "not_flagged",
            Outcome::Flagged => "flagged",
            Outcome::Unavailable => "unavailable",
        };
        self.verdicts.get_or_create(&[("outcome", outcome)]).inc();
        if verdict.outcome != Outcome::Unavailable {
            let Timing { total, screen, reader, inference, .. } = verdict.timing_ms;
            for (stage, milliseconds) in
                [("total", total), ("screen", screen), ("reader", reader), ("inference", inference)]
            {
                self.seconds.get_or_create(&[("stage", stage)]).observe(milliseconds / 1e3);
            }
        }
    }

    pub fn render(&self, calls_under_way: usize) -> String {
        self.under_way.set(calls_under_way as i64);
        self.memory.set(machine::resident_bytes().unwrap_or(0) as i64);
        let mut page = String::new();
        text::encode(&mut page, &self.registry).expect("writing to a string does not fail");
        page
    }
}
