//! Whether one permission rule's pattern covers a tool, a command, a path or a host.

use std::path::Path;

use glob::{MatchOptions, Pattern};
use serde_json::Value;
use wildmatch::WildMatchPattern;

use super::places::{Place, Workspace};
use super::programs;
use super::script::Part;
use crate::policy::{Effect, Permission};

/// With a wildcard after them, these run any code at all.
const RUNNERS: &[&str] = &[
    "python", "python2", "python3", "node", "deno", "tsx", "perl", "ruby", "php", "lua", "sh", "bash", "zsh", "fish",
    "ssh", "sudo", "env", "xargs", "eval", "exec", "npx", "bunx", "npm run", "yarn run", "pnpm run", "bun run",
];
const MAIN_INPUTS: &[&str] = &["command", "file_path", "notebook_path", "path", "url"];

/// Only `*` is special, and it spans anything.
fn wildcard(pattern: &str, text: &str) -> bool {
    WildMatchPattern::<'*', '\0'>::new(pattern).matches(text)
}

/// A last ` *` or `:*` also covers the words before it alone.
fn covers_start(pattern: &str, text: &str) -> bool {
    match pattern.strip_suffix(":*").or(pattern.strip_suffix(" *")) {
        Some(start) => wildcard(start, text) || wildcard(&format!("{start} *"), text),
        None => wildcard(pattern, text),
    }
}

impl Permission {
    pub(super) fn names(&self, tool: &str) -> bool {
        let server = self.tool.strip_prefix("mcp__").and_then(|rest| rest.split("__").next());
        let may_glob = self.effect != Effect::Allow || server.is_some_and(|server| !server.contains('*'));
        self.tool == tool
            || server.is_some() && self.tool.matches("__").count() == 1 && tool.starts_with(&format!("{}__", self.tool))
            || may_glob && wildcard(&self.tool, tool)
    }

    /// Auto mode suspends an allow rule that amounts to running any code.
    pub(super) fn is_too_broad(&self) -> bool {
        let Some(pattern) = &self.specifier else {
            return ["Bash", "PowerShell", "Agent", "Task", "Monitor", "Edit", "Write"].contains(&self.tool.as_str());
        };
        let opens = |rest: &str| rest.starts_with(" -") || rest.starts_with([' ', ':', '*']) && rest.contains('*');
        match self.tool.as_str() {
            "Bash" => {
                pattern.starts_with('*') || RUNNERS.iter().any(|runner| pattern.strip_prefix(runner).is_some_and(opens))
            }
            tool => ["Agent", "Task", "Monitor"].contains(&tool),
        }
    }

    pub(super) fn covers_command(&self, command: &str) -> bool {
        self.tool == "Bash" && self.specifier.as_deref().is_some_and(|pattern| covers_start(pattern, command))
    }

    pub(super) fn covers_part(&self, part: &Part) -> bool {
        let inner = part.unwrapped();
        let covers = |part: &Part| part.spellings().iter().any(|spelling| self.covers_command(spelling));
        if self.effect != Effect::Allow {
            return part.readings().iter().any(covers);
        }
        let exact = self.specifier.as_ref().is_some_and(|pattern| !pattern.contains('*'));
        programs::has_harmless_settings(part) && (exact || !programs::hides_work(&inner)) && covers(&inner)
    }

    /// Patterns are gitignore's. An allow rule must cover both a link and its target, and any other either.
    pub(super) fn covers_place(&self, place: &Place, root: Option<&Path>, workspace: &Workspace) -> bool {
        let Some(pattern) = self.specifier.as_deref() else { return true };
        let allows = self.effect == Effect::Allow;
        let (start, rest, anchored) = match pattern.split_once('/') {
            Some(("", rest)) if rest.starts_with('/') => (Some(Path::new("/")), &rest[1..], true),
            Some(("", rest)) => (root.or(workspace.cwd.as_deref()), rest, true),
            Some(("~", rest)) => (workspace.home.as_deref(), rest, true),
            Some((".", rest)) => (workspace.cwd.as_deref(), rest, allows || rest.contains('/')),
            Some((_, rest)) => (workspace.cwd.as_deref(), pattern, !rest.is_empty() && (allows || rest != "**")),
            None => (workspace.cwd.as_deref(), pattern, false),
        };
        // The folders before the first wildcard may be links too.
        let rest = rest.trim_end_matches("/**").trim_end_matches('/');
        let fixed =
            if anchored { rest[..rest.find(['*', '?', '[']).unwrap_or(rest.len())].rfind('/').unwrap_or(0) } else { 0 };
        let (folders, rest) = (&rest[..fixed], rest[fixed..].trim_start_matches('/'));
        let start = start.and_then(|start| Place::find(folders, Some(start), None));
        // To gitignore, `**` inside a name is `*`. To the library it is an error.
        let names: Vec<String> =
            rest.split('/').map(|name| if name == "**" { name.into() } else { name.replace("**", "*") }).collect();
        let rest = names.join("/");
        let glob = Pattern::new(&format!(
            "{}{}",
            if anchored { "" } else { "**/" },
            if rest.is_empty() { "**" } else { &rest }
        ));
        let (Some(start), Ok(glob)) = (start, glob) else { return !allows };
        let options = MatchOptions { require_literal_separator: true, case_sensitive: allows, ..MatchOptions::new() };
        let covers = |form: &Path| {
            let within = start.forms().into_iter().filter_map(|start| form.strip_prefix(start).ok());
            within.flat_map(Path::ancestors).any(|path| glob.matches_path_with(path, options))
        };
        if allows { place.forms().into_iter().all(covers) } else { place.forms().into_iter().any(covers) }
    }

    /// `WebFetch(domain:…)`, `Agent(type)` and `Tool(parameter:value)`.
    pub(super) fn covers_input(&self, input: &Value) -> bool {
        let Some(pattern) = self.specifier.as_deref() else { return true };
        match (self.tool.as_str(), pattern.split_once(':')) {
            ("WebFetch", Some(("domain", domain))) => {
                let url = input["url"].as_str().and_then(|url| reqwest::Url::parse(url).ok());
                url.as_ref()
                    .and_then(|url| url.host_str())
                    .is_some_and(|host| covers_host(&domain.to_lowercase(), host))
            }
            ("Agent" | "Task", None) => input["subagent_type"] == pattern,
            (_, Some((key, value))) if self.effect != Effect::Allow && !MAIN_INPUTS.contains(&key) => {
                match &input[key.trim()] {
                    Value::String(text) => wildcard(value.trim(), text),
                    scalar @ (Value::Bool(_) | Value::Number(_)) => wildcard(value.trim(), &scalar.to_string()),
                    _ => false,
                }
            }
            // Patterns on these are for commands and paths.
            ("Bash" | "Read" | "Edit" | "Write" | "MultiEdit" | "NotebookEdit" | "Glob" | "Grep", _) => false,
            _ => {
                let mut texts = input.as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str());
                self.effect != Effect::Allow && texts.any(|text| covers_start(pattern, text))
            }
        }
    }
}

fn covers_host(pattern: &str, host: &str) -> bool {
    let [wanted, labels] = [pattern, host].map(|name| name.trim_end_matches('.').rsplit('.').collect::<Vec<_>>());
    let deep_enough =
        if wanted.last() == Some(&"*") { labels.len() >= wanted.len() } else { labels.len() == wanted.len() };
    deep_enough && wanted.iter().zip(&labels).all(|(wanted, label)| wildcard(wanted, label))
}
