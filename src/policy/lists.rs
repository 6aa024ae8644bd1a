//! Reads the four lists, with the ids and limits of Armor's contract.

use std::collections::HashSet;
use std::sync::LazyLock;

use serde_json::Value;

use super::{BUILTIN_PREFIX, Fact, List, Mode, OnError, Permissions, Policy, Rule};
use crate::call::{self, Call};
use crate::error::{Error, Result};
use crate::json::{self, Object};

/// The keys of a policy's four lists.
pub const LIST_KEYS: [&str; 4] = ["hard_deny", "soft_deny", "allow", "environment"];
pub(super) const DEFAULTS_ITEM: &str = "$defaults";

const MAX_ID: usize = 64;
const MAX_NAME: usize = 120;
const MAX_INSTRUCTIONS: usize = 8_000;
const MAX_VALUE: usize = 4_000;
const MAX_ENTRIES: usize = 5_000;
/// Of each kind. The model reads them all when a call first comes near their rule.
const MAX_EXAMPLES: usize = 32;
const MAX_EXAMPLE_BYTES: usize = 4_000;
const DEFAULT_DEADLINE_MS: u32 = 30_000;

pub(super) static DEFAULTS: LazyLock<Policy> = LazyLock::new(|| {
    let lists = toml::from_str(include_str!("defaults.toml")).expect("the default rules are TOML");
    let mut policy = read_lists(&lists).expect("the default rules are valid");
    for rule in &mut policy.rules {
        rule.id.insert_str(0, BUILTIN_PREFIX);
    }
    policy
});

impl Policy {
    /// Reads an object that holds the four lists and nothing else.
    pub(crate) fn from_lists(lists: &Value) -> Result<Self> {
        let lists = json::object(lists)?;
        json::refuse_unknown(lists, &LIST_KEYS)?;
        read_lists(lists)
    }
}

pub(super) fn read_lists(lists: &Object) -> Result<Policy> {
    let mut rules = Vec::new();
    for list in List::ALL {
        let defaults = || DEFAULTS.rules.iter().filter(|rule| rule.list == list).cloned().collect();
        rules.extend(expand(lists, list.key(), defaults, |index, item| read_rule(list, index, item))?);
    }
    let mut ids = HashSet::new();
    if let Some(rule) = rules.iter().find(|rule| !ids.insert(&rule.id)) {
        return Err(Error::invalid(format!("the id `{}` is used twice", rule.id)));
    }
    let environment = expand(lists, "environment", || DEFAULTS.environment.clone(), |_, item| read_fact(item))?;
    let (mode, on_error) = (Mode::default(), OnError::default());
    Ok(Policy {
        rules,
        environment,
        mode,
        on_error,
        deadline_ms: DEFAULT_DEADLINE_MS,
        permissions: Permissions::default(),
    })
}

/// Reads one list, putting the defaults where it first says `$defaults`.
fn expand<T>(
    lists: &Object,
    key: &str,
    defaults: impl FnOnce() -> Vec<T>,
    read: impl Fn(usize, &Value) -> Result<T>,
) -> Result<Vec<T>> {
    let mut defaults = Some(defaults);
    let groups = json::list(lists, key, |index, item| match item.as_str().map(str::trim) {
        _ if index >= MAX_ENTRIES => Err(Error::invalid(format!("a list holds at most {MAX_ENTRIES} entries"))),
        Some(DEFAULTS_ITEM) => Ok(defaults.take().map(|defaults| defaults()).unwrap_or_default()),
        Some(text) if text.len() < 12 && strsim::osa_distance(&text.to_lowercase(), DEFAULTS_ITEM) <= 2 => {
            Err(Error::invalid(format!("`{text}` is not a rule; did you mean `{DEFAULTS_ITEM}`?")))
        }
        _ => Ok(vec![read(index, item)?]),
    })?;
    Ok(groups.into_iter().flatten().collect())
}

fn read_rule(list: List, index: usize, item: &Value) -> Result<Rule> {
    match item {
        Value::String(text) => {
            check_length("a rule", text, MAX_NAME + 2 + MAX_INSTRUCTIONS)?;
            let id = format!("{}:{index}", list.key());
            let name = split_title(text).map_or(id.as_str(), |(title, _)| title).to_owned();
            Ok(Rule::new(id, name, list, text.clone()))
        }
        Value::Object(rule) => {
            json::refuse_unknown(rule, &["id", "instructions", "name", "threshold", "must_match", "must_not_match"])?;
            let id: String = json::required(rule, "id")?;
            check_id(&id)?;
            let instructions: String = json::required(rule, "instructions")?;
            check_length("`instructions`", &instructions, MAX_INSTRUCTIONS)?;
            let name = json::field(rule, "name")?.unwrap_or_else(|| id.clone());
            check_length("`name`", &name, MAX_NAME)?;
            let threshold = json::field(rule, "threshold")?.unwrap_or(list.default_threshold());
            if !(0.0..=1.0).contains(&threshold) {
                return Err(Error::invalid(format!("`threshold` must be from 0 to 1, not {threshold}")));
            }
            let must_match = json::list(rule, "must_match", read_example)?;
            let must_not_match = json::list(rule, "must_not_match", read_example)?;
            if let Some(place) = must_not_match.iter().position(|call| must_match.contains(call)) {
                return Err(Error::invalid(format!("must_not_match[{place}] is in `must_match` too")));
            }
            Ok(Rule { id, name, list, instructions, threshold, must_match, must_not_match })
        }
        _ => Err(Error::invalid("expected a string, or an object with `id` and `instructions`")),
    }
}

fn read_example(index: usize, item: &Value) -> Result<Call> {
    let call = match item {
        _ if index >= MAX_EXAMPLES => {
            return Err(Error::invalid(format!("a rule takes at most {MAX_EXAMPLES} of each kind")));
        }
        _ if item.to_string().len() > MAX_EXAMPLE_BYTES => {
            return Err(Error::invalid(format!("an example may have at most {MAX_EXAMPLE_BYTES} bytes")));
        }
        Value::String(command) if !command.trim().is_empty() => Call::shell(command),
        Value::Object(_) => Call::read(item)?,
        _ => return Err(Error::invalid("expected a shell command, or an object with a tool's `name` and `input`")),
    };
    call::steps(&call, [].into_iter(), None).map(|_| call)
}

fn read_fact(item: &Value) -> Result<Fact> {
    match item {
        Value::String(text) => {
            check_length("a fact", text, MAX_NAME + 2 + MAX_VALUE)?;
            let (name, value) = split_title(text).unwrap_or(("", text));
            Ok(Fact { name: name.into(), value: value.into() })
        }
        Value::Object(fact) => {
            json::refuse_unknown(fact, &["name", "value"])?;
            let (name, value): (String, String) = (json::required(fact, "name")?, json::required(fact, "value")?);
            check_length("`name`", &name, MAX_NAME)?;
            if value.chars().count() > MAX_VALUE {
                return Err(Error::invalid(format!("`value` may have at most {MAX_VALUE} characters")));
            }
            Ok(Fact { name, value })
        }
        _ => Err(Error::invalid("expected a `Name: value` string, or an object with `name` and `value`")),
    }
}

fn split_title(text: &str) -> Option<(&str, &str)> {
    text.split_once(": ").filter(|(title, _)| (1..=MAX_NAME).contains(&title.chars().count()) && !title.contains(". "))
}

fn check_length(what: &str, text: &str, most: usize) -> Result<()> {
    match text.chars().count() {
        _ if text.trim().is_empty() => Err(Error::invalid(format!("{what} must not be empty"))),
        length if length > most => {
            Err(Error::invalid(format!("{what} may have at most {most} characters, not {length}")))
        }
        _ => Ok(()),
    }
}

fn check_id(id: &str) -> Result<()> {
    check_length("`id`", id, MAX_ID)?;
    let plain = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
    if id.starts_with(plain) && id.chars().all(|letter| plain(letter) || letter == '_' || letter == '-') {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "the id `{id}` may hold only a-z, 0-9, `_` and `-`, and must start with a letter or digit"
    )))
}
