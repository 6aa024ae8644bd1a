//! Reads the conversation out of a request to any of the three APIs.

use std::collections::HashSet;
use std::sync::LazyLock;

use buckler::{Message, Role};
use regex::Regex;
use serde_json::Value;

use super::authors::Speakers;
use super::proposal::{NOT_RUN, Proposal, list, text};
use super::{chat, items, messages};

/// A marker is ours, so the user's next "ok" is no answer to it.
static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)<openrouter_armor_blocked.*?(</openrouter_armor_blocked>|$)").expect("a valid pattern")
});

fn entries(request: &Value) -> impl Iterator<Item = &Value> {
    list(&request["input"]).iter().chain(list(&request["messages"]))
}

fn texts(content: &Value) -> impl Iterator<Item = &str> {
    let parts =
        list(content).iter().filter(|part| matches!(text(&part["type"]), "text" | "input_text" | "output_text"));
    content.as_str().into_iter().chain(parts.map(|part| text(&part["text"])))
}

fn proposals(entry: &Value) -> impl Iterator<Item = Proposal> {
    let of_chat = list(&entry["tool_calls"]).iter().map(|call| chat::proposal((0, 0), call));
    let of_messages = list(&entry["content"]).iter().filter_map(|block| messages::proposal(0, block));
    of_chat.chain(of_messages).chain(items::proposal(0, entry))
}

/// The ids of the calls that were withheld or failed, and so may have done nothing.
pub(super) fn failed_calls(request: &Value) -> HashSet<&str> {
    let results = entries(request).flat_map(|entry| list(&entry["content"]).iter().chain([entry]));
    let failed = |result: &&Value| {
        result["is_error"] == true || ["content", "output"].iter().any(|key| text(&result[key]).contains(NOT_RUN))
    };
    let id =
        |result| ["tool_use_id", "tool_call_id", "call_id"].iter().find_map(|key| Value::get(result, key)?.as_str());
    results.filter(failed).filter_map(id).collect()
}

fn user_turn(content: &Value, speakers: Speakers) -> Vec<Message> {
    let follows_result = list(content).iter().any(|block| block["type"] == "tool_result");
    let mut turn: Vec<Message> = Vec::new();
    for (block, before) in texts(content).zip([""].into_iter().chain(texts(content))) {
        for (role, said) in speakers.authors(block, before, follows_result) {
            match turn.last_mut().filter(|last| last.role == role) {
                _ if said.trim().is_empty() => {}
                Some(last) => last.content.extend(["\n", said]),
                None => turn.push(Message::new(role, said)),
            }
        }
    }
    turn
}

/// The conversation in a request, with all its calls.
pub fn read_conversation(request: &Value) -> Vec<Message> {
    read(request, Speakers::default(), &HashSet::new())
}

pub(super) fn read(request: &Value, speakers: Speakers, left_out: &HashSet<&str>) -> Vec<Message> {
    let system = |block| Message::new(Role::System, speakers.system_words(block));
    let mut history: Vec<Message> =
        texts(&request["instructions"]).chain(texts(&request["system"])).map(system).collect();
    if request["input"].is_string() {
        history.extend(user_turn(&request["input"], speakers));
    }
    for entry in entries(request) {
        match text(&entry["role"]).to_lowercase().as_str() {
            "system" | "developer" => history.extend(texts(&entry["content"]).map(system)),
            "user" => history.extend(user_turn(&entry["content"], speakers)),
            "assistant" | "" => {
                let said =
                    texts(&entry["content"]).filter(|_| entry["role"].is_string()).collect::<Vec<_>>().join("\n");
                let mut message = Message::new(Role::Assistant, MARKER.replace_all(&said, ""));
                let kept = proposals(entry).filter(|call| !left_out.contains(call.id.as_str()));
                message.calls = kept.filter_map(|call| call.call().ok()).collect();
                history.push(message);
            }
            _ => {}
        }
    }
    history
}
