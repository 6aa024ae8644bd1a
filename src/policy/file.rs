//! Finds policy files and tells their formats apart.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::lists::{DEFAULTS_ITEM, LIST_KEYS, read_lists};
use super::{List, Permissions, Policy, Source};
use crate::error::{Error, Result};
use crate::json::{self, Object};

const MAX_BYTES: u64 = 8 << 20;
const SETTING_KEYS: [&str; 4] = ["version", "mode", "on_error", "deadline_ms"];
/// Any of these marks a Claude Code settings file, which need not have an `autoMode`.
const CLAUDE_KEYS: [&str; 6] = ["autoMode", "permissions", "hooks", "env", "model", "$schema"];

impl Policy {
    /// Reads a policy file: JSON if it starts with `{`, otherwise TOML.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let mut policy: Self =
            read_text(path).and_then(|text| text.parse()).map_err(|error| error.at(path.display()))?;
        policy.permissions.root = std::path::absolute(path).ok().and_then(|path| Some(path.parent()?.into()));
        Ok(policy)
    }

    /// Reads the `classifier_context` of Armor's plugin entry or of `safeguards`. It may have no rules.
    ///
    /// `with_defaults` adds all the default rules, as `"$defaults"` in any list does. Claude Code's own context, which
    /// has a `permission_mode`, keeps the meaning that its lists have in its settings.
    pub fn from_classifier_context(context: &Value, with_defaults: bool) -> Result<Self> {
        let context = json::object(context)?;
        if json::required::<f64>(context, "v")? != 1.0 {
            return Err(Error::invalid("`v` must be 1"));
        }
        let (mut lists, claude_meaning) =
            (nested_lists(context, "auto_mode")?, context.contains_key("permission_mode"));
        let asked = lists.values().filter_map(Value::as_array).flatten().any(|item| item == DEFAULTS_ITEM);
        for key in LIST_KEYS.into_iter().filter(|_| !claude_meaning && (with_defaults || asked)) {
            // At the end, so that the ids of the caller's rules stay what they were.
            match lists.entry(key).or_insert(Value::Null) {
                Value::Array(list) => list.push(DEFAULTS_ITEM.into()),
                list @ Value::Null => *list = json!([DEFAULTS_ITEM]),
                _ => {}
            }
        }
        read_nested(lists, claude_meaning).map_err(|error| error.at("auto_mode"))
    }
}

impl std::str::FromStr for Policy {
    type Err = Error;

    /// Reads the text of a policy file.
    fn from_str(text: &str) -> Result<Self> {
        let document: Value = match text.trim_start().starts_with('{') {
            true => json::parse(text)?,
            false if text.trim_start().starts_with('/') => {
                return Err(Error::invalid("JSON has no comments, and TOML's start with `#`"));
            }
            false => toml::from_str(text).map_err(|cause| Error::invalid(cause.to_string().trim_end()))?,
        };
        let policy = read_document(json::object(&document)?)?;
        if policy.rules.iter().all(|rule| rule.list == List::Allow) {
            return Err(Error::invalid(
                "the policy has no deny rule; add one, or `\"$defaults\"`, to `hard_deny` or `soft_deny`",
            ));
        }
        Ok(policy)
    }
}

impl Source {
    /// This source's policy file on this machine, if there is one.
    pub fn find_file(self) -> Result<Option<PathBuf>> {
        let folder = match self {
            Self::Admin if cfg!(windows) => Some(PathBuf::from(r"C:\ProgramData")),
            Self::Admin => Some(PathBuf::from("/etc")),
            Self::User => dirs::config_dir(),
            Self::Request | Self::Default => None,
        };
        let Some(folder) = folder.map(|folder| folder.join("buckler")) else { return Ok(None) };
        let mut found = None;
        for path in ["policy.toml", "policy.json"].map(|name| folder.join(name)) {
            // A file that cannot be reached must not pass for one that is not there.
            match path.symlink_metadata() {
                Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
                Err(cause) => return Err(Error::invalid(cause).at(path.display())),
                Ok(_) if found.is_some() => {
                    return Err(Error::invalid("holds both policy.toml and policy.json; keep one").at(folder.display()));
                }
                Ok(_) => found = Some(path),
            }
        }
        Ok(found)
    }
}

/// A policy file's text, decoded.
pub fn read_text(path: &Path) -> Result<String> {
    let file = File::open(path).map_err(Error::invalid)?;
    let mut decoded = crate::text::decoded(file).take(MAX_BYTES + 1);
    let mut text = String::new();
    decoded.read_to_string(&mut text).map_err(Error::invalid)?;
    match decoded.limit() {
        0 => Err(Error::invalid(format!("a policy file may have at most {} MiB", MAX_BYTES >> 20))),
        _ => Ok(text),
    }
}

fn read_document(document: &Object) -> Result<Policy> {
    let has = |key: &&str| document.contains_key(*key);
    let (key, claude_meaning) = if has(&"auto_mode") || has(&"v") {
        if json::field::<f64>(document, "v")?.is_some_and(|version| version != 1.0) {
            return Err(Error::invalid("`v` must be 1"));
        }
        // Only Claude Code's own context has a permission mode.
        ("auto_mode", has(&"permission_mode"))
    } else if CLAUDE_KEYS.iter().any(has) || document.keys().any(|key| key.eq_ignore_ascii_case("autoMode")) {
        ("autoMode", true)
    } else {
        json::refuse_unknown(document, &[&LIST_KEYS[..], &SETTING_KEYS, &["auto_mode"]].concat())?;
        return with_settings(read_lists(document)?, document);
    };
    let policy = read_nested(nested_lists(document, key)?, claude_meaning).map_err(|error| error.at(key))?;
    with_settings(Policy { permissions: Permissions::read(document)?, ..policy }, document)
}

fn nested_lists(document: &Object, key: &str) -> Result<Object> {
    json::refuse_near_misses(document, &[&LIST_KEYS[..], &[key]].concat())?;
    match LIST_KEYS.into_iter().find(|list| document.contains_key(*list)) {
        Some(stray) => Err(Error::invalid(format!("`{stray}` belongs inside `{key}`"))),
        None => Ok(json::field(document, key)?.unwrap_or_default()),
    }
}

fn read_nested(mut lists: Object, claude_meaning: bool) -> Result<Policy> {
    if claude_meaning {
        lists.remove("classifyAllShell");
        // To Claude Code an unset or empty list means its defaults.
        for key in LIST_KEYS {
            if lists.get(key).is_none_or(|list| list.is_null() || *list == json!([])) {
                lists.insert(key.into(), json!([DEFAULTS_ITEM]));
            }
        }
    }
    Policy::from_lists(&Value::Object(lists))
}

fn with_settings(mut policy: Policy, document: &Object) -> Result<Policy> {
    if let Some(version) = json::field::<u32>(document, "version")?.filter(|version| *version != 1) {
        return Err(Error::invalid(format!("this release reads policy version 1, not {version}")));
    }
    policy.mode = json::keyword(document, "mode")?.unwrap_or_default();
    policy.on_error = json::keyword(document, "on_error")?.unwrap_or_default();
    if let Some(deadline) = json::field::<std::num::NonZeroU32>(document, "deadline_ms")? {
        policy.deadline_ms = deadline.get();
    }
    Ok(policy)
}
