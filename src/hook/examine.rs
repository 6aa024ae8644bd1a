//! Checks that an installed hook could still run.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use buckler::Policy;
use serde_json::Value;

use super::install::{Entry, is_ours};
use super::settings::{auto_mode, read_json};
use super::{Agent, client};
use crate::audit::Log;
use crate::lint::defaults_off;

/// `None` if this settings file has no hook of ours.
pub fn examine(agent: Agent, path: &Path) -> Result<Option<String>> {
    let (settings, place) = (read_json(path)?, path.display());
    let command = |event: &str| {
        let entries = settings["hooks"][event].as_array().into_iter().flatten();
        let mut handlers = entries
            .flat_map(|entry| entry["hooks"].as_array().map_or(std::slice::from_ref::<Value>(entry), Vec::as_slice));
        handlers.find(|handler| is_ours(handler, agent))?["command"].as_str().and_then(shlex::split)
    };
    let events = Entry { words: Vec::new(), deadline: 0, audit: false }.handlers(agent)?;
    let Some(words) = events.iter().find_map(|(event, _)| command(event)) else { return Ok(None) };
    for (event, _) in events {
        ensure!(command(event).is_some(), "{place}: the hook for {event} is missing");
    }
    ensure!(settings["disableAllHooks"] != true, "{place}: `disableAllHooks` is set, so the hook never runs");
    let program = Path::new(&words[0]);
    let runs = program.is_relative() || program.metadata().is_ok_and(|file| file.permissions().mode() & 0o111 != 0);
    ensure!(runs, "{place}: the hook's program {} is gone or cannot be run", program.display());
    for (flag, value) in words.iter().filter_map(|word| word.split_once('=')) {
        match flag {
            "--policy" => drop(Policy::from_file(value).with_context(|| format!("{place}: the hook's policy"))?),
            "--model" => ensure!(Path::new(value).is_dir(), "{place}: the hook's model folder {value} is gone"),
            "--audit-log" => {
                Log::open(value.as_ref(), u64::MAX).and_then(|log| log.try_writing()).context(place.to_string())?
            }
            _ => {}
        }
    }
    client::private_folder().context("the engine's socket")?;
    let mode = if words.iter().any(|word| word == "--audit") { ", and only reports" } else { "" };
    let off = auto_mode(&settings).with_context(|| place.to_string())?.as_ref().map(defaults_off).unwrap_or_default();
    let mut report = format!("{} is guarded through {place}{mode}", agent.name());
    let lists = off.join(", ");
    if !lists.is_empty() {
        report +=
            &format!("; its `autoMode` lacks the defaults of {lists}, which then apply only if a policy file has them");
    }
    Ok(Some(report))
}
