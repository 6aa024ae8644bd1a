//! What an agent tells its hook.

use anyhow::{Context, Result, bail};
use buckler::Call;
use buckler::internals::parse_json;
use serde_json::{Value, json};

use super::Agent;

pub(super) enum Happening {
    Prompt(String),
    Call(Call),
}

pub(super) struct Event {
    pub happening: Happening,
    fields: Value,
}

impl Event {
    pub fn parse(text: &str) -> Result<Self> {
        let fields = parse_json(text.trim_start_matches('\u{feff}')).context("the agent's event")?;
        let text = |key: &str| fields[key].as_str().with_context(|| format!("the agent's event has no `{key}`"));
        let happening = match text("hook_event_name")? {
            "UserPromptSubmit" | "BeforeAgent" | "beforeSubmitPrompt" => Happening::Prompt(text("prompt")?.into()),
            "beforeShellExecution" => Happening::Call(Call::new("Shell", json!({ "command": text("command")? }))),
            name @ ("PreToolUse" | "BeforeTool" | "preToolUse" | "beforeMCPExecution") => {
                let input = fields
                    .get("tool_input")
                    .filter(|input| !input.is_null())
                    .context("the agent's event has no `tool_input`")?;
                let tool = match (name, text("tool_name")?) {
                    (_, tool) if tool.trim().is_empty() => bail!("the agent's event names no tool"),
                    ("beforeMCPExecution", tool) => {
                        format!("mcp__{}__{tool}", text("mcp_server_name").unwrap_or("server"))
                    }
                    (_, tool) => tool.into(),
                };
                Happening::Call(Call::new(tool, input.clone()))
            }
            other => bail!("this hook does not handle the event `{other}`"),
        };
        Ok(Self { happening, fields })
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.fields[key].as_str().filter(|text| !text.is_empty())
    }

    pub fn name(&self) -> &str {
        self.text("hook_event_name").unwrap_or_default()
    }

    pub fn session(&self) -> Option<&str> {
        self.text("session_id").or(self.text("conversation_id"))
    }

    pub fn workspace_roots(&self) -> Vec<String> {
        self.fields["workspace_roots"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .map(Into::into)
            .collect()
    }

    /// Whether an answer of `ask` puts the call to the user. Elsewhere it would let the call run.
    pub fn can_ask(&self, agent: Agent) -> bool {
        match agent {
            Agent::ClaudeCode => !matches!(self.text("permission_mode"), Some("bypassPermissions" | "dontAsk")),
            Agent::Cursor => matches!(self.name(), "beforeShellExecution" | "beforeMCPExecution"),
            Agent::Codex | Agent::Gemini => false,
        }
    }
}
