//! Claude Code's permission rules, as its settings give them. Only the fallback applies them.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Source;
use crate::error::{Error, Result};
use crate::json::{self, Object};

/// What a permission rule does, strictest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Deny,
    Ask,
    Allow,
}

/// `Tool` or `Tool(specifier)`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Permission {
    pub effect: Effect,
    pub text: String,
    pub tool: String,
    pub specifier: Option<String>,
}

/// The `permissions` of one Claude Code settings file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Permissions {
    pub(crate) rules: Vec<Permission>,
    pub(crate) directories: Vec<String>,
    pub(crate) classify_all_shell: bool,
    /// Where a pattern such as `/src` starts. With none, at the working directory.
    pub(crate) root: Option<PathBuf>,
}

impl Permissions {
    /// Reads them from a whole settings file. A pattern such as `/src` starts at `root`.
    pub fn from_settings(settings: &Value, root: &Path) -> Result<Self> {
        Ok(Self { root: Some(root.into()), ..Self::read(json::object(settings)?)? })
    }

    /// Without what would loosen a policy, for a file that a repository controls.
    #[must_use]
    pub fn restrictions(mut self) -> Self {
        self.rules.retain(|rule| rule.effect != Effect::Allow);
        Self { directories: Vec::new(), ..self }
    }

    pub(super) fn read(settings: &Object) -> Result<Self> {
        let auto_mode: Object = json::field(settings, "autoMode")?.unwrap_or_default();
        let classify_all_shell = json::field(&auto_mode, "classifyAllShell")?.unwrap_or_default();
        let lists: Object = json::field(settings, "permissions")?.unwrap_or_default();
        let read = || {
            json::refuse_near_misses(&lists, &["deny", "ask", "allow", "additionalDirectories"])?;
            let mut rules = Vec::new();
            for (key, effect) in [("deny", Effect::Deny), ("ask", Effect::Ask), ("allow", Effect::Allow)] {
                rules.extend(json::list(&lists, key, |_, rule| read_rule(effect, rule))?);
            }
            let directories = json::field(&lists, "additionalDirectories")?.unwrap_or_default();
            Ok(Self { rules, directories, classify_all_shell, root: None })
        };
        read().map_err(|error: Error| error.at("permissions"))
    }
}

fn read_rule(effect: Effect, rule: &Value) -> Result<Permission> {
    let text = rule.as_str().ok_or_else(|| Error::invalid("expected a string"))?.trim();
    let (tool, specifier) = match text.split_once('(').map(|(tool, rest)| (tool, rest.strip_suffix(')'))) {
        // Dropping an allow rule is safe. Dropping another would let through what it was meant to stop.
        Some((_, None)) if effect != Effect::Allow => return Err(Error::invalid(format!("`{text}` lacks its `)`"))),
        Some((tool, Some(inside))) => (tool, Some(inside.replace(r"\(", "(").replace(r"\)", ")"))),
        _ => (text, None),
    };
    let specifier = specifier.filter(|inside| !matches!(inside.as_str(), "" | "*"));
    Ok(Permission { effect, text: text.into(), tool: tool.trim().into(), specifier })
}

/// Permissions with whose they are.
pub(crate) type Granted<'a> = (Source, &'a Permissions);
