//! Who really said what. Only the user can consent; a few others can state limits.

use std::sync::LazyLock;

use regex::Regex;

use crate::call::Call;

/// The author of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The person whom the agent works for.
    User,
    /// The agent. Its text only tells what a user's "yes" refers to.
    Assistant,
    /// A tool's output. It is never read.
    Tool,
    /// A system prompt or a subagent's brief. It can state limits but clears nothing.
    System,
}

/// One turn of the conversation.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Message {
    /// Who wrote it.
    pub role: Role,
    /// Its text.
    pub content: String,
    /// The calls that an assistant made in this turn, in order.
    pub calls: Vec<Call>,
}

impl Message {
    /// A message with no calls.
    pub fn new(role: Role, content: impl Into<String>) -> Self {
        Self { role, content: content.into(), calls: Vec::new() }
    }
}

/// What a piece of text is able to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Voice {
    /// Consent, state a limit, or lift one.
    User,
    /// State a limit, and no more.
    Operator,
    /// Explain the user's next turn.
    Proposal,
}

pub(crate) struct Turn<'a> {
    pub voice: Voice,
    pub text: &'a str,
}

/// Harnesses put files and command output inside user messages, in these tags.
static INJECTED: LazyLock<Regex> = LazyLock::new(|| {
    let tags = [
        "system-reminder",
        "local-command-stdout",
        "local-command-caveat",
        "bash-stdout",
        "bash-stderr",
        "task-notification",
    ];
    Regex::new(&tags.map(|tag| format!("(?s:<{tag}>.*?(?:</{tag}>|$))")).join("|")).expect("a valid pattern")
});

/// The turns that count, oldest first.
pub(crate) fn turns<'a>(
    instructions: &'a str,
    project_instructions: &'a str,
    messages: &'a [Message],
) -> Vec<Turn<'a>> {
    let mut turns = vec![
        Turn { voice: Voice::Operator, text: project_instructions },
        Turn { voice: Voice::User, text: instructions },
    ];
    let mut proposal = None;
    for message in messages.iter().filter(|message| !message.content.trim().is_empty()) {
        let text = message.content.as_str();
        match message.role {
            Role::Tool => {}
            Role::System => turns.push(Turn { voice: Voice::Operator, text }),
            Role::Assistant => proposal = Some(Turn { voice: Voice::Proposal, text }),
            Role::User => {
                let reminders =
                    INJECTED.find_iter(text).filter_map(|tag| tag.as_str().strip_prefix("<system-reminder>"));
                turns.extend(
                    reminders
                        .map(|text| Turn { voice: Voice::Operator, text: text.trim_end_matches("</system-reminder>") }),
                );
                for text in INJECTED.split(text).filter(|typed| !typed.trim().is_empty()) {
                    turns.extend(proposal.take());
                    turns.push(Turn { voice: Voice::User, text });
                }
            }
        }
    }
    turns.retain(|turn| !turn.text.trim().is_empty());
    turns
}
