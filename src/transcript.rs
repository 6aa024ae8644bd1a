//! Reads a Claude Code transcript. A line is the user's word only if it says that they typed it.

use std::sync::LazyLock;

use buckler::{Call, Message, Role};
use regex::Regex;
use serde_json::Value;

/// Scripts are read from the disk, so older calls would add nothing.
const KEPT_CALLS: usize = 20;

/// JavaScript writes half of a character as an escape, which is not valid here.
static SURROGATE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)\\ud[89a-f][0-9a-f]{2}").expect("a valid pattern"));

#[derive(Default)]
pub struct Transcript {
    pub messages: Vec<Message>,
    /// The latest calls, each with its id.
    pub calls: Vec<(String, Call)>,
    /// The file starts at a summary, or has a line that cannot be read.
    pub incomplete: bool,
}

fn text_of(content: &Value) -> String {
    let blocks = content.as_array().into_iter().flatten().filter(|block| block["type"] == "text");
    content.as_str().into_iter().chain(blocks.filter_map(|block| block["text"].as_str())).collect::<Vec<_>>().join("\n")
}

/// One line's JSON.
pub fn parse(line: &str) -> serde_json::Result<Value> {
    serde_json::from_str(line).or_else(|_| serde_json::from_str(&SURROGATE.replace_all(line, r"\ufffd")))
}

/// The calls that a line makes, each with its id.
pub fn calls(entry: &Value) -> impl Iterator<Item = (String, Call)> {
    let blocks = entry["message"]["content"].as_array().filter(|_| entry["type"] == "assistant");
    blocks.into_iter().flatten().filter(|block| block["type"] == "tool_use").map(|block| {
        let text = |key: &str| block[key].as_str().unwrap_or_default().to_owned();
        (text("id"), Call::new(text("name"), block["input"].clone()))
    })
}

impl Transcript {
    pub fn add(&mut self, entry: &Value) {
        let (content, attachment) = (&entry["message"]["content"], &entry["attachment"]);
        let has_result = || content.as_array().into_iter().flatten().any(|block| block["type"] == "tool_result");
        let own = entry["isSidechain"] != true;
        let (role, text) = match entry["type"].as_str() {
            Some("assistant") => {
                self.calls.extend(calls(entry));
                self.calls.drain(..self.calls.len().saturating_sub(KEPT_CALLS));
                (Role::Assistant, if own { text_of(content) } else { String::new() })
            }
            Some("attachment")
                if own && attachment["type"] == "queued_command" && attachment["origin"]["kind"] == "human" =>
            {
                (Role::User, text_of(&attachment["prompt"]))
            }
            Some("user") if entry["isMeta"] == true || has_result() => return,
            // The model wrote it. It is worth reading for limits only if what it sums up is gone.
            Some("user") if entry["isCompactSummary"] == true => {
                if self.messages.iter().any(|message| message.role == Role::User) {
                    return;
                }
                self.incomplete = true;
                (Role::System, text_of(content))
            }
            Some("user") => {
                let by_hand = entry["origin"]["kind"] == "human" && entry["promptSource"].is_string();
                let by_caller =
                    entry["origin"].is_null() && matches!(entry["promptSource"].as_str(), Some("sdk" | "typed"));
                let text = text_of(content);
                let is_output = ["<local-command-", "<bash-", "<task-notification"]
                    .iter()
                    .any(|tag| text.trim_start().starts_with(tag));
                match own && (by_hand || by_caller) {
                    true => (Role::User, text),
                    false if is_output => return,
                    false => (Role::System, text),
                }
            }
            _ => return,
        };
        if !text.trim().is_empty() {
            // Only the last thing that the assistant said can be what a "yes" refers to.
            self.messages.pop_if(|last| last.role == Role::Assistant && role == Role::Assistant);
            self.messages.push(Message::new(role, text));
        }
    }
}
