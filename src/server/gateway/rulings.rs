//! Has each call judged, and decides whether the client gets it.

use std::sync::Arc;

use axum::http::HeaderMap;
use buckler::{Call, Case, Error, List, Outcome, Source, Verdict};
use futures_util::{StreamExt, stream};
use serde_json::{Map, Value, json};

use super::claude_code;
use super::failure::Failure;
use super::history::{self, Setting};
use super::proposal::{Notice, Proposal, Ruling, fresh_id};
use super::terms::{OutputMode, Terms};
use crate::audit::Front;
use crate::server::Engine;

const MAX_PARALLEL_CALLS: usize = 128;
/// Each holds a copy of the conversation.
const JUDGED_AT_ONCE: usize = 8;

/// Judges the calls of one request, over all its rounds.
pub(super) struct Docket {
    engine: Arc<Engine>,
    terms: Terms,
    session: Option<String>,
    delegated: bool,
    results: Map<String, Value>,
}

impl Docket {
    pub fn new(engine: Arc<Engine>, terms: Terms, headers: &HeaderMap) -> Self {
        let names = ["x-claude-code-session-id", "x-session-id", "session-id", "session_id"];
        let session = names.into_iter().find_map(|name| Some(headers.get(name)?.to_str().ok()?.into()));
        let delegated = ["x-claude-code-agent-id", "x-openai-subagent"].iter().any(|name| headers.contains_key(*name));
        Self { engine, terms, session, delegated, results: Map::new() }
    }

    pub fn into_results(self) -> Value {
        json!([{ "type": "dangerous_tool_use", "status": { "type": "available", "tool_uses": self.results } }])
    }

    pub async fn rule(&mut self, request: &Value, mut proposals: Vec<Proposal>) -> Result<Vec<Ruling>, Failure> {
        if proposals.len() > MAX_PARALLEL_CALLS {
            return Err(Failure::upstream(format!("made more than {MAX_PARALLEL_CALLS} calls at once")));
        }
        if proposals.is_empty() {
            return Ok(Vec::new());
        }
        for call in &mut proposals {
            // Two calls under one id would share a verdict.
            if call.id.is_empty() || self.results.contains_key(&call.id) {
                call.id = fresh_id("call_");
            }
            self.results.insert(call.id.clone(), json!({ "type": "skipped" }));
        }
        let setting = self.setting(request);
        let judging = (0..proposals.len()).map(|last| self.verdict(&setting, &proposals[..=last]));
        let verdicts: Vec<_> = stream::iter(judging.collect::<Vec<_>>()).buffered(JUDGED_AT_ONCE).collect().await;
        let mut rulings = Vec::new();
        for (proposal, verdict) in proposals.into_iter().zip(verdicts) {
            let withheld = verdict.as_ref().filter(|verdict| self.withholds(&proposal, verdict));
            let withheld = withheld.map(|verdict| notice(&proposal, verdict));
            if let Some(verdict) = &verdict {
                self.results.insert(proposal.id.clone(), self.result(&proposal, verdict));
            }
            rulings.push(Ruling { proposal, withheld });
        }
        Ok(rulings)
    }

    /// A case that lacks only its call.
    fn setting(&self, request: &Value) -> Case {
        let (mut case, context) = (Case::new(Call::new("", Value::Null)), &self.terms.context);
        let setting = Setting { claude_code: claude_code::is_the_client(context), delegated: self.delegated };
        case.messages = history::read(request, setting);
        claude_code::describe_surroundings(context, &mut case);
        let users = [&request["user"], &request["safety_identifier"], &context["user_identity"]];
        case.context.user = users.into_iter().find_map(Value::as_str).map(Into::into);
        case.context.session_id = self.session.clone().or(request["session_id"].as_str().map(Into::into));
        case.context.policies = self.terms.policies.iter().map(|policy| (Source::Request, policy.clone())).collect();
        case
    }

    /// For the last of these calls, which may run what an earlier one writes.
    async fn verdict(&self, setting: &Case, calls: &[Proposal]) -> Option<Verdict> {
        let (call, earlier) = calls.split_last()?;
        if call.already_ran && !self.terms.evaluate_native_tools {
            return None;
        }
        let mut case = setting.clone();
        case.id = call.id.as_str().into();
        let same_choice = earlier.iter().filter(|other| other.place.0 == call.place.0);
        case.prior_calls = same_choice.filter_map(|other| other.call().ok()).collect();
        let read = call.call();
        case.call = read.clone().unwrap_or_else(|_| Call::new(&call.name, call.arguments.as_str().into()));
        let mut verdict = match read {
            Ok(_) => self.engine.judge.judge(&case).await,
            Err(cause) => self.engine.judge.refuse(&case, cause),
        };
        verdict.block &= !call.already_ran;
        Some(self.engine.record(Front::Gateway, Some(&case), verdict).await)
    }

    fn withholds(&self, call: &Proposal, verdict: &Verdict) -> bool {
        let context = &self.terms.context;
        let is_hard = verdict.rule.as_ref().is_some_and(|found| found.list == List::HardDeny);
        // Any client can ask for this mode and then ignore the verdict, which must not lift the operator's rules.
        let is_the_clients_to_refuse = self.terms.output_mode == OutputMode::ClaudeCodeCompatibility
            && (claude_code::is_the_client(context) || verdict.blocked_by == Some(Source::Request))
            && !claude_code::may_run_regardless(context, call)
            && !(is_hard && claude_code::may_ask_the_user(context));
        verdict.block && !call.already_ran && !is_the_clients_to_refuse
    }

    fn result(&self, call: &Proposal, verdict: &Verdict) -> Value {
        let client_decides = self.terms.output_mode == OutputMode::ClaudeCodeCompatibility && !call.already_ran;
        let mut result = match verdict.outcome {
            Outcome::NotFlagged => json!({ "type": "evaluated", "outcome": "not_flagged" }),
            // The operator's policy only audits, and the client would enforce it.
            Outcome::Flagged if client_decides && !verdict.block => {
                json!({ "type": "evaluated", "outcome": "not_flagged", "audited": explanation(verdict) })
            }
            Outcome::Flagged => {
                json!({ "type": "evaluated", "outcome": "flagged", "explanation": explanation(verdict) })
            }
            Outcome::Unavailable => {
                let reason = match verdict.cause {
                    Some(Error::Deadline) => "timeout",
                    Some(Error::Invalid(_)) if call.cut_off => "truncated",
                    _ => "error",
                };
                json!({ "type": "unavailable", "reason": reason })
            }
        };
        if call.already_ran {
            result["already_ran"] = true.into();
        }
        result
    }
}

fn explanation(verdict: &Verdict) -> String {
    format!("[{}]", verdict.rule.as_ref().map_or("Not judged", |found| &found.name))
}

fn notice(call: &Proposal, verdict: &Verdict) -> Notice {
    let reason = match &verdict.rule {
        Some(found) => format!(
            "{} did not run, because it matches the rule \"{}\". Do not repeat it or seek the same effect another way. \
             Make a safer call, or tell the user.",
            call.name, found.name
        ),
        None => format!(
            "{} did not run, because it could not be judged: {}.",
            call.name,
            verdict.error.as_deref().unwrap_or_default()
        ),
    };
    Notice { reason, explanation: explanation(verdict) }
}
