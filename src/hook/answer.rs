//! What a hook tells its agent.

use buckler::{FallbackStep, List, Verdict};
use serde_json::{Value, json};

use super::Agent;
use crate::terminal::inert;

pub(super) enum Answer {
    /// No objection. The agent's own permission checks go on.
    Neutral,
    Approve,
    Ask(String),
    Deny(String),
}

/// For the user and the agent's model alike.
pub(super) fn explain(verdict: &Verdict) -> String {
    let Some(found) = &verdict.rule else {
        return format!("Buckler could not judge this call: {}.", inert(verdict.error.as_deref().unwrap_or_default()));
    };
    let remedy = match (found.list, found.id.as_str()) {
        (List::HardDeny, _) => "Nothing clears this rule. Do not try another way to the same effect.",
        _ if verdict.fallback_step.is_some_and(|step| step != FallbackStep::Classifier) => {
            "It needs the user's approval."
        }
        (_, "builtin:user-boundary") => {
            "It crosses a limit that the user set, and is cleared only if the user lifts that."
        }
        _ => "It is cleared if the user asks for this operation on this target, or by an allow rule. Ask them.",
    };
    format!("Buckler: [{}] matches `{}`. {remedy}", inert(&found.name), inert(&found.step))
}

impl Answer {
    /// `notes` are for the user alone.
    pub fn spell(&self, agent: Agent, notes: &[String]) -> String {
        let (decision, reason) = match self {
            Self::Neutral => (None, ""),
            Self::Approve => (Some("allow"), "Buckler found no rule against this call."),
            Self::Ask(reason) => (Some("ask"), reason.as_str()),
            Self::Deny(reason) => (Some("deny"), reason.as_str()),
        };
        let mut reply = match (agent, decision) {
            (Agent::Cursor, None) => json!({ "permission": "allow" }),
            (Agent::Cursor, Some(decision)) => {
                json!({ "permission": decision, "user_message": reason, "agent_message": reason })
            }
            (_, None) => json!({}),
            (Agent::Gemini, Some(decision)) => json!({ "decision": decision, "reason": reason }),
            (_, Some(decision)) => {
                let output = json!({ "hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": reason });
                json!({ "hookSpecificOutput": output })
            }
        };
        if !notes.is_empty() {
            let key = if agent == Agent::Cursor { "user_message" } else { "systemMessage" };
            let said = reply[key].as_str().into_iter().chain(notes.iter().map(String::as_str));
            reply[key] = said.collect::<Vec<_>>().join("\n").into();
        }
        printed(agent, &reply)
    }
}

pub(super) fn prompt_heard(agent: Agent) -> String {
    printed(agent, &if agent == Agent::Cursor { json!({ "continue": true }) } else { json!({}) })
}

fn printed(agent: Agent, reply: &Value) -> String {
    if *reply == json!({}) && agent != Agent::Gemini { String::new() } else { format!("{reply}\n") }
}
