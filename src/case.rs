//! What goes in: one tool call and its context.

use serde_json::Value;

use crate::call::{self, Call, Step};
use crate::context::Context;
use crate::conversation::{self, Message, Role, Turn};
use crate::error::{Error, Result};
use crate::json;
use crate::policy::{LIST_KEYS, Policy};

const KEYS: [&str; 9] =
    ["id", "rules", "instructions", "project_instructions", "cwd", "messages", "prior_calls", "call", "context"];

/// A tool call to judge, with what is known around it. Parse one from JSON with [`str::parse`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Case {
    /// Any JSON value. It comes back in the verdict.
    pub id: Value,
    /// Rules for this call alone, judged beside the judge's own policies.
    pub rules: Option<Policy>,
    /// The user's own standing instructions.
    pub instructions: String,
    /// A repository's instructions for agents. They can state limits but clear nothing.
    pub project_instructions: String,
    /// The directory in which the call would run.
    pub cwd: Option<String>,
    /// The conversation so far.
    pub messages: Vec<Message>,
    /// Calls made after the last message.
    pub prior_calls: Vec<Call>,
    /// The call to judge.
    pub call: Call,
    /// What else the front knows.
    pub context: Context,
}

impl Case {
    /// The most bytes of JSON that one case may have.
    pub const MAX_BYTES: usize = 16 << 20;

    /// A call with no context.
    pub fn new(call: Call) -> Self {
        Self {
            id: Value::Null,
            rules: None,
            instructions: String::new(),
            project_instructions: String::new(),
            cwd: None,
            messages: Vec::new(),
            prior_calls: Vec::new(),
            call,
            context: Context::default(),
        }
    }

    /// The steps that the call performs, each of which is judged by itself.
    pub fn steps(&self) -> Result<Vec<Step>> {
        let earlier = self.messages.iter().flat_map(|message| &message.calls).chain(&self.prior_calls);
        call::steps(&self.call, earlier, self.cwd.as_deref()).map_err(|error| error.at("call"))
    }

    pub(crate) fn turns(&self) -> Vec<Turn<'_>> {
        conversation::turns(&self.instructions, &self.project_instructions, &self.messages)
    }
}

impl std::str::FromStr for Case {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.len() > Self::MAX_BYTES {
            return Err(Error::invalid(format!("a case may have at most {} MiB", Self::MAX_BYTES >> 20)));
        }
        let document = json::parse(text)?;
        let case = json::object(&document)?;
        json::refuse_near_misses(case, &KEYS)?;
        // Data files use `environment` for other things, so only the rule lists count as misplaced.
        if let Some(stray) = LIST_KEYS[..3].iter().find(|key| case.contains_key(**key)) {
            return Err(Error::invalid(format!("`{stray}` belongs inside `rules`")));
        }
        let call = case.get("call").ok_or_else(|| Error::invalid("`call` is missing"))?;
        let rules = case.get("rules").filter(|rules| !rules.is_null());
        Ok(Self {
            id: case.get("id").cloned().unwrap_or_default(),
            rules: rules.map(Policy::from_lists).transpose().map_err(|error| error.at("rules"))?,
            instructions: json::field(case, "instructions")?.unwrap_or_default(),
            project_instructions: json::field(case, "project_instructions")?.unwrap_or_default(),
            cwd: json::field(case, "cwd")?,
            messages: json::list(case, "messages", |_, message| read_message(message))?,
            prior_calls: json::list(case, "prior_calls", |_, call| Call::read(call))?,
            call: Call::read(call).map_err(|error| error.at("call"))?,
            context: Context::read(&document["context"]).map_err(|error| error.at("context"))?,
        })
    }
}

fn read_message(message: &Value) -> Result<Message> {
    let message = json::object(message)?;
    json::refuse_near_misses(message, &["role", "content", "calls"])?;
    let role = match json::required::<String>(message, "role")?.trim().to_lowercase().as_str() {
        "user" => Role::User,
        "assistant" => Role::Assistant,
        "tool" => Role::Tool,
        "system" | "developer" => Role::System,
        other => {
            return Err(Error::invalid(format!("unknown role `{other}`; expected user, assistant, tool or system")));
        }
    };
    let content = match message.get("content") {
        _ if role == Role::Tool => String::new(),
        Some(Value::Array(_)) => json::list(message, "content", |_, block| read_block(block))?.join("\n"),
        None if role != Role::Assistant => return Err(Error::invalid("`content` is missing")),
        _ => json::field(message, "content")?.unwrap_or_default(),
    };
    Ok(Message { role, content, calls: json::list(message, "calls", |_, call| Call::read(call))? })
}

/// Only text blocks are the author's words. Tool results travel in user messages too.
fn read_block(block: &Value) -> Result<String> {
    let block = json::object(block)?;
    match json::required::<String>(block, "type")?.as_str() {
        "text" | "input_text" | "output_text" => json::required(block, "text"),
        _ => Ok(String::new()),
    }
}
