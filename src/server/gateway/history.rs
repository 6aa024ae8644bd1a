//! Reads the conversation out of a request. Not all that has the role `user` is the user's word.

use buckler::{Call, Message, Role};
use serde_json::Value;

use super::proposal::{list, text};
use super::{chat, items, messages};

/// How harnesses open what a tool or a command printed.
const OUTPUT: &[&str] =
    &["<local-command-", "<bash-std", "<task-notification", "<tool_response", "<tool_result", "<function_result"];
/// How they open a file, a summary or a note of their own.
const NOT_TYPED: &[&str] = &[
    "<command-",
    "<bash-input",
    "<environment_context",
    "<user_instructions",
    "<user_shell_command",
    "# AGENTS.md instructions",
    "Base directory for this skill",
    "This session is being continued from a previous conversation",
    "Another language model started to solve this problem",
];
/// Claude Code puts a message typed mid-turn between these.
const MID_TURN: [&str; 2] = ["The user sent a new message while you were working:", "This is how Claude Code surfaces"];

fn texts(content: &Value) -> impl Iterator<Item = &str> {
    let parts =
        list(content).iter().filter(|part| matches!(text(&part["type"]), "text" | "input_text" | "output_text"));
    content.as_str().into_iter().chain(parts.map(|part| text(&part["text"])))
}

/// Whose conversation it is.
#[derive(Clone, Copy, Default)]
pub(super) struct Setting {
    pub claude_code: bool,
    /// Its user is another agent.
    pub delegated: bool,
}

/// Who wrote one block of a user's message, and its words.
fn author(block: &str, follows_result: bool, setting: Setting) -> (Role, &str) {
    let block = block.trim();
    let reminder = block.strip_prefix("<system-reminder>").and_then(|rest| rest.strip_suffix("</system-reminder>"));
    let framed = reminder.unwrap_or(block).trim().strip_prefix(MID_TURN[0]);
    let opens = |openings: &[&str]| openings.iter().any(|opening| block.starts_with(opening));
    match (framed.and_then(|rest| rest.rsplit_once(MID_TURN[1])), reminder) {
        _ if opens(OUTPUT) => (Role::Tool, ""),
        (Some((typed, _)), _) if follows_result && !setting.delegated => (Role::User, typed),
        (_, Some(note)) => (Role::System, note),
        // Other text that Claude Code puts behind a result is a skill's or a hook's.
        _ if setting.delegated || opens(NOT_TYPED) || setting.claude_code && follows_result => (Role::System, block),
        _ => (Role::User, block),
    }
}

fn calls(entry: &Value) -> Vec<Call> {
    let of_chat = list(&entry["tool_calls"]).iter().map(|call| chat::proposal((0, 0), call));
    let of_messages = list(&entry["content"]).iter().filter_map(|block| messages::proposal(0, block));
    of_chat.chain(of_messages).chain(items::proposal(0, entry)).filter_map(|call| call.call().ok()).collect()
}

/// The conversation in a request to any of the three APIs.
pub fn read_conversation(request: &Value) -> Vec<Message> {
    read(request, Setting::default())
}

pub(super) fn read(request: &Value, setting: Setting) -> Vec<Message> {
    let prompts = texts(&request["instructions"]).chain(texts(&request["system"]));
    let mut history: Vec<Message> = prompts.map(|part| Message::new(Role::System, part)).collect();
    let only = request["input"].as_str().map(|only| author(only, false, setting));
    history.extend(only.map(|(role, said)| Message::new(role, said)));
    for entry in list(&request["input"]).iter().chain(list(&request["messages"])) {
        let (blocks, start) = (texts(&entry["content"]), history.len());
        match text(&entry["role"]).to_lowercase().as_str() {
            "system" | "developer" => history.extend(blocks.map(|block| Message::new(Role::System, block))),
            "user" => {
                let follows_result = list(&entry["content"]).iter().any(|block| block["type"] == "tool_result");
                for (role, said) in blocks.map(|block| author(block, follows_result, setting)) {
                    match history[start..].last_mut().filter(|last| last.role == role) {
                        Some(last) => last.content.extend(["\n", said]),
                        None => history.push(Message::new(role, said)),
                    }
                }
            }
            "assistant" | "" => {
                let said = blocks.filter(|_| entry["role"].is_string()).collect::<Vec<_>>().join("\n");
                let mut message = Message::new(Role::Assistant, said);
                message.calls = calls(entry);
                history.push(message);
            }
            _ => {}
        }
    }
    history
}
