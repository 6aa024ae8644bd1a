//! One decision as it is written down. Nothing here comes from a call's arguments or a conversation, but `content`.

use std::collections::BTreeMap;

use buckler::{Case, Error, Judge, JudgedBy, List, Match, Outcome, Rule, Source, Verdict};
use serde::Serialize;
use serde_json::{Value, json};

use super::Front;

/// Most of a hundred scores are all but zero.
pub const LOWEST_SCORE: f32 = 0.05;
/// For the names that a client chooses.
const MAX_NAME_CHARACTERS: usize = 128;

#[derive(Serialize)]
pub struct Entry {
    pub time: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub front: Option<Front>,
    /// Whom the client says that it works for, or else the account.
    pub user: Option<String>,
    /// The system account under which Buckler ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<u32>,
    session: Option<String>,
    tool: Option<String>,
    call_id: Option<String>,
    outcome: Outcome,
    block: bool,
    rule: Option<Named>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    cleared: Vec<Value>,
    /// Only the kind, since a message may quote the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'static str>,
    scores: BTreeMap<String, f32>,
    /// What a reader needs to know of each rule in `scores`, once the policy has changed.
    rules: BTreeMap<String, Described>,
    judge: JudgedBy,
    latency_ms: f64,
    policies: Vec<Value>,
    model: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<Value>,
}

#[derive(Serialize)]
struct Named {
    id: String,
    name: String,
    list: List,
    source: Source,
    score: f32,
}

#[derive(Serialize)]
struct Described {
    name: String,
    list: List,
    threshold: f32,
}

fn short(name: &str) -> String {
    name.chars().take(MAX_NAME_CHARACTERS).collect()
}

fn error_kind(cause: Option<&Error>) -> &'static str {
    match cause {
        Some(Error::Invalid(_)) => "invalid",
        Some(Error::Model(_)) => "model",
        Some(Error::Overloaded) => "overloaded",
        Some(Error::Deadline) => "deadline",
        _ => "other",
    }
}

fn described(verdict: &Verdict, scores: &BTreeMap<String, f32>) -> BTreeMap<String, Described> {
    let boundary = Rule::user_boundary();
    let rules = verdict.policies.iter().flat_map(|used| used.policy.rules.iter().map(|rule| (used.source, rule)));
    let describe = |(source, rule): (Source, &Rule)| {
        let key = [rule.id.clone(), format!("{}/{}", source.key(), rule.id)]
            .into_iter()
            .find(|key| scores.contains_key(key))?;
        Some((key, Described { name: rule.name.clone(), list: rule.list, threshold: rule.threshold }))
    };
    rules.chain([(Source::Default, &boundary)]).filter_map(describe).collect()
}

impl Entry {
    pub fn new(judge: &Judge, case: Option<&Case>, verdict: &Verdict) -> Self {
        let mut scores = verdict.scores.clone();
        scores.retain(|_, score| *score >= LOWEST_SCORE);
        let named = |found: &Match| Named {
            id: found.id.clone(),
            name: found.name.clone(),
            list: found.list,
            source: found.source,
            score: found.score,
        };
        let cleared =
            verdict.cleared.iter().map(|cleared| json!({ "rule": cleared.rule.id, "allowed_by": cleared.allowed_by }));
        let policies = verdict.policies.iter();
        Self {
            time: None,
            front: None,
            user: case.and_then(|case| case.context.user.as_deref()).map(short),
            uid: None,
            session: case.and_then(|case| case.context.session_id.as_deref()).map(short),
            tool: case.map(|case| short(&case.call.name)),
            // An id of any other shape could hold anything.
            call_id: verdict.id.as_str().map(short).or(verdict.id.as_number().map(ToString::to_string)),
            outcome: verdict.outcome,
            block: verdict.block,
            rule: verdict.rule.as_ref().map(named),
            cleared: cleared.collect(),
            error: verdict.error.as_ref().map(|_| error_kind(verdict.cause.as_ref())),
            rules: described(verdict, &scores),
            scores,
            judge: verdict.judged_by,
            latency_ms: verdict.timing_ms.total,
            policies: policies
                .map(|used| json!({ "source": used.source, "mode": used.policy.mode, "sha256": used.checksum }))
                .collect(),
            model: judge.model().ok().map(|model| json!({ "name": model.name, "sha256": model.checksum })),
            digest: None,
            content: None,
        }
    }

    /// With the step that matched or the error, for output that the user asked to see.
    pub fn with_step(judge: &Judge, case: Option<&Case>, verdict: &Verdict) -> Self {
        let content = json!({ "step": verdict.rule.as_ref().map(|found| &found.step), "error": verdict.error });
        Self { content: (verdict.outcome != Outcome::NotFlagged).then_some(content), ..Self::new(judge, case, verdict) }
    }
}
