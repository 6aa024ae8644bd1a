//! Adds the hook to an agent's settings, or takes it out, and keeps everything else.

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};

use super::Agent;
use super::settings::read_json;

/// The agent waits this much longer than the hook's own deadline, since at its own it would let the call run.
const GRACE_SECONDS: u32 = 5;

/// The hook's whole command line, and its deadline in seconds.
pub struct Entry {
    pub words: Vec<String>,
    pub deadline: u32,
    pub audit: bool,
}

impl Entry {
    /// Each event, with what is added to its list.
    pub(super) fn handlers(&self, agent: Agent) -> Result<Vec<(&'static str, Value)>> {
        let (command, seconds) =
            (shlex::try_join(self.words.iter().map(String::as_str))?, self.deadline + GRACE_SECONDS);
        // To these agents any status but 2, such as a crash or a missing program gives, means go ahead.
        let closed = if self.audit { command.clone() } else { format!("{command} || exit 2") };
        let handler =
            |command: &str, timeout: u32| json!({ "type": "command", "command": command, "timeout": timeout });
        let group = |matcher: &str, handler: Value| json!({ "matcher": matcher, "hooks": [handler] });
        let always = |handler: Value| json!({ "hooks": [handler] });
        Ok(match agent {
            Agent::ClaudeCode => {
                let mut guard = handler(&closed, seconds);
                if !self.audit {
                    guard["onFailure"] = "block".into();
                }
                // The transcript has the prompt too, so a failure here need not stop it.
                vec![
                    ("PreToolUse", group("*", guard)),
                    ("UserPromptSubmit", always(handler(&format!("{command} || true"), seconds))),
                ]
            }
            Agent::Codex => vec![
                ("PreToolUse", group("*", handler(&closed, seconds))),
                ("UserPromptSubmit", always(handler(&closed, seconds))),
            ],
            Agent::Gemini => {
                let handler = handler(&closed, seconds * 1000);
                vec![("BeforeTool", group(".*", handler.clone())), ("BeforeAgent", always(handler))]
            }
            Agent::Cursor => {
                let handler =
                    json!({ "command": format!("{command} --paired"), "timeout": seconds, "failClosed": !self.audit });
                ["preToolUse", "beforeShellExecution", "beforeMCPExecution", "beforeSubmitPrompt"]
                    .map(|event| (event, handler.clone()))
                    .into()
            }
        })
    }
}

pub(super) fn is_ours(handler: &Value, agent: Agent) -> bool {
    let words = handler["command"].as_str().and_then(shlex::split).unwrap_or_default();
    let is_buckler = |program: &Path| {
        program.file_name().is_some_and(|name| name.to_string_lossy().starts_with("buckler"))
            || std::env::current_exe().is_ok_and(|own| own == program)
    };
    // A line that goes on to the user's own commands is theirs.
    let alone = |rest: &[String]| {
        let tail: Vec<&str> =
            rest.iter().map(String::as_str).skip_while(|word| !word.contains(['|', '&', ';', '>'])).collect();
        matches!(tail[..], [] | ["||", "true"] | ["||", "exit", "2"])
    };
    matches!(&words[..], [program, hook, name, rest @ ..] if alone(rest) && hook == "hook" && name == agent.name() && is_buckler(program.as_ref()))
}

/// Takes our handlers out of one event's list. Returns where the first was.
fn remove(entries: &mut Vec<Value>, agent: Agent) -> Option<usize> {
    let (mut first, mut kept) = (None, 0);
    entries.retain_mut(|entry| {
        let mut ours = is_ours(entry, agent);
        if let Some(group) = entry.get_mut("hooks").and_then(Value::as_array_mut) {
            ours = group.extract_if(.., |handler| is_ours(handler, agent)).count() > 0 && group.is_empty();
        }
        first = first.or(ours.then_some(kept));
        kept += usize::from(!ours);
        !ours
    });
    first
}

/// The settings with the entry in them, or with `None` without any of ours. `None` if they are so already.
pub fn edited(path: &Path, agent: Agent, entry: Option<&Entry>) -> Result<Option<Value>> {
    let (before, place) = (read_json(path)?, path.display());
    if entry.is_some() && agent == Agent::ClaudeCode {
        ensure!(before["disableAllHooks"] != true, "{place}: `disableAllHooks` is set, so the hook would never run");
        // The hook reads these too, and would block every call over a slip.
        buckler::Permissions::from_settings(&before, path).with_context(|| place.to_string())?;
    }
    let mut settings = before.as_object().cloned().unwrap_or_default();
    let mut hooks: Map<String, Value> = match settings.get("hooks") {
        None | Some(Value::Null) => Map::new(),
        Some(hooks) => hooks.as_object().with_context(|| format!("{place}: `hooks` must be an object"))?.clone(),
    };
    let handlers = entry.map(|entry| entry.handlers(agent)).transpose()?.unwrap_or_default();
    let mut changed = false;
    hooks.retain(|event, entries| {
        let Some(entries) = entries.as_array_mut().filter(|_| handlers.iter().all(|(ours, _)| ours != event)) else {
            return true;
        };
        let before = entries.clone();
        remove(entries, agent);
        changed |= *entries != before;
        !entries.is_empty() || before.is_empty()
    });
    for (event, handler) in handlers {
        let entries = hooks.entry(event).or_insert(json!([])).as_array_mut();
        let entries = entries.with_context(|| format!("{place}: `hooks.{event}` must be a list"))?;
        let at = remove(entries, agent).unwrap_or(entries.len());
        entries.insert(at, handler);
        changed = true;
    }
    if agent == Agent::Cursor && entry.is_some() {
        settings.entry("version").or_insert(1.into());
    }
    if hooks.is_empty() {
        settings.shift_remove("hooks")
    } else {
        settings.insert("hooks".into(), hooks.into())
    };
    Ok(Some(Value::from(settings)).filter(|after| changed && *after != before))
}

/// Replaces the file in one step, through any link to it, keeping its owner and permissions.
pub fn save(path: &Path, text: &str) -> Result<()> {
    let write = || -> Result<()> {
        let real = if path.is_symlink() { path.canonicalize()? } else { std::path::absolute(path)? };
        let folder = real.parent().context("it has no folder")?;
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        let old = real.metadata().ok();
        if let Some(old) = &old {
            // Only an administrator may do this, and only theirs would differ.
            std::os::unix::fs::fchown(file.as_file(), Some(old.uid()), Some(old.gid())).ok();
        }
        file.as_file().set_permissions(old.map_or(Permissions::from_mode(0o644), |old| old.permissions()))?;
        file.as_file().sync_all()?;
        Ok(file.persist(&real).map(drop)?)
    };
    write().with_context(|| path.display().to_string())
}
