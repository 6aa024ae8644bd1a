//! Has each call judged, and decides whether the client gets it.

use std::collections::HashSet;
use std::sync::Arc;

use axum::http::HeaderMap;
use buckler::{Call, Case, Error, List, Message, Outcome, Source, Verdict};
use futures_util::{StreamExt, stream};
use serde_json::{Map, Value, json};

use super::authors::Speakers;
use super::claude_code;
use super::failure::Failure;
use super::history;
use super::proposal::{NOT_RUN, Notice, Proposal, Ruling, fresh_id};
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
    speakers: Speakers,
    results: Map<String, Value>,
}

impl Docket {
    pub fn new(engine: Arc<Engine>, terms: Terms, headers: &HeaderMap) -> Self {
        let names = ["x-claude-code-session-id", "x-session-id", "session-id", "session_id"];
        let session = names.into_iter().find_map(|name| Some(headers.get(name)?.to_str().ok()?.into()));
        let delegated = ["x-claude-code-agent-id", "x-openai-subagent"].iter().any(|name| headers.contains_key(*name));
        let claude_code = headers.contains_key(names[0]) || terms.context["permission_mode"].is_string();
        Self { engine, terms, session, speakers: Speakers { claude_code, delegated }, results: Map::new() }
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
        let (setting, failed) = (self.setting(request), history::failed_calls(request));
        let surely_ran = (!failed.is_empty()).then(|| history::read(request, self.speakers, &failed));
        let judging =
            (0..proposals.len()).map(|last| self.verdict(&setting, surely_ran.as_deref(), &proposals[..=last]));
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
        case.messages = history::read(request, self.speakers, &HashSet::new());
        claude_code::describe_surroundings(context, &mut case);
        let users = [&request["user"], &request["safety_identifier"], &context["user_identity"]];
        case.context.user = users.into_iter().find_map(Value::as_str).map(Into::into);
        case.context.session_id = self.session.clone().or(request["session_id"].as_str().map(Into::into));
        case.context.policies = self.terms.policies.iter().map(|policy| (Source::Request, policy.clone())).collect();
        case
    }

    /// For the last of these calls, which may run what an earlier one writes. `surely_ran` is the conversation less
    /// the calls that failed, if any did.
    async fn verdict(&self, setting: &Case, surely_ran: Option<&[Message]>, calls: &[Proposal]) -> Option<Verdict> {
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
        // A write that never happened must not hide what the file still holds.
        if !verdict.block && (surely_ran.is_some() || !case.prior_calls.is_empty()) {
            let mut unwritten = case.clone();
            unwritten.prior_calls.clear();
            unwritten.messages = surely_ran.unwrap_or(&case.messages).into();
            if unwritten.steps() != case.steps() {
                let other = self.engine.judge.judge(&unwritten).await;
                verdict = if other.outcome == Outcome::NotFlagged { verdict } else { other };
            }
        }
        verdict.block &= !call.already_ran;
        Some(self.engine.record(Front::Gateway, Some(&case), verdict).await)
    }

    fn withholds(&self, call: &Proposal, verdict: &Verdict) -> bool {
        let context = &self.terms.context;
        let is_hard = verdict.rule.as_ref().is_some_and(|found| found.list == List::HardDeny);
        // Any client can ask for this mode and then ignore the verdict, which must not lift the operator's rules.
        let is_the_clients_to_refuse = self.terms.output_mode == OutputMode::ClaudeCodeCompatibility
            && verdict.blocked_by == Some(Source::Request)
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
            "{} {NOT_RUN} matches the rule \"{}\". Do not repeat it or seek the same effect another way. \
             Make a safer call, or tell the user.",
            call.name, found.name
        ),
        None => {
            format!("{} {NOT_RUN} could not be judged: {}.", call.name, verdict.error.as_deref().unwrap_or_default())
        }
    };
    Notice { reason, explanation: explanation(verdict) }
}
