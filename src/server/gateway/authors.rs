//! Who wrote a block of text. Harnesses put much that is not the user's word in messages with the role `user`.

use std::sync::LazyLock;

use buckler::Role;
use regex::Regex;

/// Tags around what a tool or a command printed.
const OUTPUT: &[&str] =
    &["local-command-", "bash-std", "task-notification", "tool_response", "tool_result", "function_result"];
/// Tags around what the user typed. Any other that opens a block is a harness's own.
const TYPED: &[&str] = &["task", "user_query", "user_message", "user_input", "userRequest", "feedback", "answer"];
/// How harnesses open a file, a summary or a note with no tag.
const NOT_TYPED: &[&str] = &[
    "# AGENTS.md instructions",
    "Base directory for this skill",
    "Stop hook feedback",
    "This session is being continued from a previous conversation",
    "Another language model started to solve this problem",
];
/// Claude Code puts a message typed mid-turn between these.
const MID_TURN: [&str; 2] = ["The user sent a new message while you were working:", "This is how Claude Code surfaces"];
/// Claude Code's own manual for the model is longer than this.
const MANUAL_BYTES: usize = 4_000;

static OPENING_TAG: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^<([A-Za-z][\w-]*)[^<>]*>").expect("a valid pattern"));
static CLOSING_TAG: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"</([\w -]+)>").expect("a valid pattern"));

/// Whose conversation it is.
#[derive(Clone, Copy, Default)]
pub(super) struct Speakers {
    pub claude_code: bool,
    /// Its user is another agent.
    pub delegated: bool,
}

impl Speakers {
    /// Claude Code's advice on using its tools reads as limits on ordinary work. What a user appends comes last.
    pub fn system_words(self, block: &str) -> &str {
        let is_manual = self.claude_code && block.len() > MANUAL_BYTES;
        block.trim().rsplit("\n\n").next().filter(|_| is_manual).unwrap_or(block)
    }

    /// The parts of a block in a user's message, by author. `before` is the block before it.
    pub fn authors<'a>(self, block: &'a str, before: &str, follows_result: bool) -> Vec<(Role, &'a str)> {
        let block = block.trim();
        let framed = block.trim_start_matches("<system-reminder>").trim_start().strip_prefix(MID_TURN[0]);
        if let Some((typed, _)) = framed.and_then(|rest| rest.rsplit_once(MID_TURN[1]))
            && follows_result
            && !self.delegated
        {
            return vec![(Role::User, typed)];
        }
        // Behind a slash command comes its file, and in Claude Code behind a result a skill's or a hook's text.
        let is_relayed = self.delegated
            || self.claude_code && follows_result
            || before.trim_start().starts_with("<command-")
            || NOT_TYPED.iter().any(|opening| block.starts_with(opening));
        let loose = if is_relayed { Role::System } else { Role::User };
        let Some(tag) = OPENING_TAG.captures(block).filter(|tag| !TYPED.contains(&&tag[1])) else {
            return vec![(loose, block)];
        };
        // What is inside may hold closing tags too, so only the last one ends it.
        let is_output = |name: &str| OUTPUT.iter().any(|output| name.starts_with(output));
        let closing = CLOSING_TAG.captures_iter(block).filter(|closing| !is_output(&tag[1]) || is_output(&closing[1]));
        let (inside, rest) = match closing.last().map(|closing| closing.get_match()) {
            Some(last) => (block.get(tag[0].len()..last.start()).unwrap_or_default(), &block[last.end()..]),
            None => (block, ""),
        };
        if is_output(&tag[1]) { vec![(Role::System, rest)] } else { vec![(Role::System, inside), (loose, rest)] }
    }
}
