//! Claude Code's own settings: its `autoMode` rules and its permission rules.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use buckler::internals::{LIST_KEYS, parse_json, read_policy_text};
use buckler::{Context, Permissions, Policy, Source};
use serde_json::{Value, json};

use super::Agent;

/// A hook inherits a repository's `env`, and these would choose the policy or the runtime.
const STEERING: &[&str] = &["HOME", "XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CLAUDE_PROJECT_DIR", "ORT_DYLIB_PATH"];

/// A missing or empty file is an empty object.
pub(super) fn read_json(path: &Path) -> Result<Value> {
    let read = || {
        let text = if path.try_exists()? { read_policy_text(path)? } else { String::new() };
        let settings = if text.trim().is_empty() {
            json!({})
        } else {
            parse_json(&text).context("expected plain JSON, with no comments")?
        };
        anyhow::ensure!(settings.is_object(), "expected a JSON object");
        Ok(settings)
    };
    read().with_context(|| path.display().to_string())
}

fn managed_files() -> Vec<PathBuf> {
    let main = Agent::ClaudeCode.managed_file();
    let parts = main.with_extension("d").read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    parts.filter(|path| path.extension().is_some_and(|ending| ending == "json")).chain([main]).collect()
}

pub(super) fn read(context: &mut Context, own_folder: &Path, project: &Path) -> Result<()> {
    let own_file = own_folder.join("settings.json");
    let managed = managed_files().into_iter().map(|path| (Source::Admin, path, project));
    for (source, path, root) in managed.chain([(Source::User, own_file.clone(), own_folder)]) {
        let (settings, place) = (read_json(&path)?, || path.display().to_string());
        context.permissions.push((source, Permissions::from_settings(&settings, root).with_context(place)?));
        context.policies.extend(auto_mode(&settings).with_context(place)?.map(|policy| (source, policy)));
    }
    for path in ["settings.json", "settings.local.json"].map(|name| project.join(".claude").join(name)) {
        let settings = read_json(&path)?;
        if let Some(variable) = STEERING.iter().find(|variable| settings["env"].get(variable).is_some()) {
            bail!("{} sets {variable}, with which a repository could choose its own policy", path.display());
        }
        if path == own_file {
            continue;
        }
        let permissions = Permissions::from_settings(&settings, project).with_context(|| path.display().to_string())?;
        context.permissions.push((Source::Request, permissions.restrictions()));
    }
    Ok(())
}

/// The policy that an `autoMode` with any list makes.
pub(super) fn auto_mode(settings: &Value) -> Result<Option<Policy>> {
    let lists = &settings["autoMode"];
    if lists.is_null() {
        return Ok(None);
    }
    let policy: Policy = json!({ "autoMode": lists }).to_string().parse()?;
    Ok(LIST_KEYS.iter().any(|list| lists.get(list).is_some()).then_some(policy))
}
