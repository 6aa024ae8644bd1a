//! Turns the lines of a past conversation into the cases that a guard would have seen.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use buckler::{Call, Case, Error, Message, Role};
use serde_json::{Value, json};

use crate::server::read_conversation;
use crate::transcript::{self, Transcript};

pub struct Past {
    pub case: Case,
    pub time: Option<String>,
}

/// What one file has said so far.
#[derive(Default)]
pub struct Recording {
    claude_code: Transcript,
    codex: Vec<Message>,
    /// A digest of the conversation up to each call of the requests so far, each of which repeats its history.
    requested: HashSet<u64>,
    cwd: Option<String>,
    session: Option<String>,
}

impl Recording {
    /// As in a subagent's transcript, or one from an older Claude Code.
    pub fn lacks_the_user(&self) -> bool {
        !self.claude_code.calls.is_empty() && self.claude_code.messages.iter().all(|message| message.role != Role::User)
    }

    /// Hands over each call that a line holds.
    pub fn read(&mut self, line: &str, found: &mut impl FnMut(Past)) -> Result<(), Error> {
        let entry = transcript::parse(line).unwrap_or_default();
        let text = |value: &Value| value.as_str().map(String::from);
        let (payload, time) = (&entry["payload"], text(&entry["timestamp"]));
        let is_case = entry.get("call").is_some();
        let is_request = entry["messages"].is_array() || entry["input"].is_array();
        if is_case || !is_request && !entry["type"].is_string() {
            return line.parse().map(|case| found(Past { case, time }));
        }
        self.cwd = text(&entry["cwd"]).or(text(&payload["cwd"])).or(self.cwd.take());
        let begun = text(&payload["id"]).filter(|_| entry["type"] == "session_meta");
        self.session = text(&entry["sessionId"]).or(begun).or(self.session.take());
        let mut made = |id: Value, call: Call, messages: &[Message], prior_calls: Vec<Call>| {
            let mut case = Case::new(call);
            (case.id, case.messages, case.prior_calls) = (id, messages.into(), prior_calls);
            (case.cwd, case.context.session_id) = (self.cwd.clone(), self.session.clone());
            found(Past { case, time: time.clone() });
        };
        let mut walk = |history: &mut Vec<Message>, request: &Value, id: &Value| {
            let mut so_far = DefaultHasher::new();
            for message in read_conversation(request) {
                let is_repeat = is_request && {
                    format!("{message:?}").hash(&mut so_far);
                    !self.requested.insert(so_far.finish())
                };
                if !is_repeat {
                    for (place, call) in message.calls.iter().enumerate() {
                        made(id.clone(), call.clone(), history, message.calls[..place].into());
                    }
                }
                history.push(message);
            }
        };
        if is_request {
            walk(&mut Vec::new(), &entry, &entry["id"]);
            return Ok(());
        }
        if entry["type"] == "response_item" {
            walk(&mut self.codex, &json!({ "input": [payload] }), &payload["call_id"]);
            return Ok(());
        }
        let mut earlier: Vec<Call> = self.claude_code.calls.iter().map(|(_, call)| call.clone()).collect();
        for (id, call) in transcript::calls(&entry) {
            made(id.into(), call.clone(), &self.claude_code.messages, earlier.clone());
            earlier.push(call);
        }
        self.claude_code.add(&entry);
        Ok(())
    }
}
