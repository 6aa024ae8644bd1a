//! What is remembered of an agent's session. It is held in memory and never written down.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use buckler::{Case, Message, Role};

use super::Agent;
use super::event::Event;
use super::tail::Tail;

#[derive(Default)]
pub(super) struct Session {
    pub prompts: Vec<String>,
    transcripts: HashMap<PathBuf, Tail>,
    told: HashSet<String>,
}

impl Session {
    /// Gives the case its conversation. Returns whether the transcript still lacks the latest prompt.
    pub fn recall(&mut self, agent: Agent, event: &Event, case: &mut Case) -> bool {
        if agent != Agent::ClaudeCode {
            case.messages = self.prompts.iter().map(|prompt| Message::new(Role::User, prompt)).collect();
            case.context.history_missing = self.prompts.is_empty();
            return false;
        }
        let main = Path::new(event.text("transcript_path").unwrap_or_default());
        let subagent =
            event.text("agent_id").map(|id| main.with_extension("").join(format!("subagents/agent-{id}.jsonl")));
        for path in [main.to_owned()].into_iter().chain(subagent) {
            let tail = self.transcripts.entry(path.clone()).or_default();
            case.context.history_missing |= tail.catch_up(&path).is_err() || tail.transcript.incomplete;
            let transcript = &tail.transcript;
            let is_main = path == main;
            let role = |role| if is_main || role == Role::Assistant { role } else { Role::System };
            case.messages
                .extend(transcript.messages.iter().map(|message| Message::new(role(message.role), &message.content)));
            let earlier = transcript.calls.iter().filter(|(id, _)| event.text("tool_use_id") != Some(id));
            case.prior_calls = earlier.map(|(_, call)| call.clone()).collect();
        }
        case.context.history_missing |= case.messages.is_empty();
        // The file is written late. A prompt event does not say who wrote it, so it can only limit.
        let recorded = |prompt: &&String| {
            let written = case
                .messages
                .iter()
                .filter(|message| message.role != Role::Assistant && message.content.contains(prompt.trim()));
            written.count() >= self.prompts.iter().filter(|earlier| earlier == prompt).count()
        };
        let lagging = self.prompts.last().filter(|prompt| !recorded(prompt));
        case.messages.extend(lagging.map(|prompt| Message::new(Role::System, prompt)));
        lagging.is_some()
    }

    /// Whether this is the first time in the session that the user would read the note.
    pub fn is_news(&mut self, note: &str) -> bool {
        self.told.insert(note.into())
    }
}
