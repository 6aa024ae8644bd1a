//! What a front knows around a call, beyond the conversation.

use serde_json::Value;

use crate::error::Result;
use crate::json;
use crate::policy::{Permissions, Policy, Source};

/// A case's surroundings. JSON can give the first four; the rest is for a front that reads the user's own files.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Context {
    /// Where `~` leads. The default is this process's home.
    pub home: Option<String>,
    /// The working directories. The default is the case's `cwd`.
    pub trusted_directories: Vec<String>,
    /// Calls that share this have their blocks by the fallback counted together.
    pub session_id: Option<String>,
    /// Whom the agent works for, as the audit log is to name them.
    pub user: Option<String>,
    /// The user may have said things that the messages lack.
    pub history_missing: bool,
    /// Policies for this call, judged beside the judge's own.
    pub policies: Vec<(Source, Policy)>,
    /// Permission rules for the fallback.
    pub permissions: Vec<(Source, Permissions)>,
}

impl Context {
    pub(crate) fn read(context: &Value) -> Result<Self> {
        let Some(context) = context.as_object() else { return Ok(Self::default()) };
        json::refuse_near_misses(context, &["home", "trusted_directories", "session_id", "user"])?;
        Ok(Self {
            home: json::field(context, "home")?,
            trusted_directories: json::field(context, "trusted_directories")?.unwrap_or_default(),
            session_id: json::field(context, "session_id")?,
            user: context.get("user").and_then(Value::as_str).map(Into::into),
            ..Self::default()
        })
    }
}
