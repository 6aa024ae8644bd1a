//! Strict reading of JSON that people write: a slip must be an error, never a missing rule.

use serde::de::{self, DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use crate::error::{Error, Result};

/// Each takes over 70 bytes once parsed, however short its text.
const MAX_VALUES: usize = 500_000;

pub(crate) type Object = Map<String, Value>;

/// Parses JSON, refusing repeated keys: a tool might act on the copy that we did not judge.
pub fn parse(text: &str) -> Result<Value> {
    parse_within(text, MAX_VALUES)
}

/// The same, with another limit on the number of values.
pub fn parse_within(text: &str, most: usize) -> Result<Value> {
    if serde_json::from_str::<UniqueKeys>(text).map_err(Error::invalid)?.values > most {
        return Err(Error::invalid(format!("JSON may hold at most {most} values")));
    }
    serde_json::from_str(text).map_err(Error::invalid)
}

pub(crate) fn object(value: &Value) -> Result<&Object> {
    value.as_object().ok_or_else(|| Error::invalid("expected an object"))
}

/// Reads an optional field. `null` counts as absent.
pub(crate) fn field<T: DeserializeOwned>(object: &Object, key: &str) -> Result<Option<T>> {
    let value = object.get(key).unwrap_or(&Value::Null);
    Option::deserialize(value).map_err(|cause| Error::invalid(cause).at(key))
}

/// Reads an optional field that holds one of a few words, in any letter case.
pub(crate) fn keyword<T: DeserializeOwned>(object: &Object, key: &str) -> Result<Option<T>> {
    let word = field::<String>(object, key)?.map(|word| Value::from(word.to_lowercase()));
    word.map(T::deserialize).transpose().map_err(|cause| Error::invalid(cause).at(key))
}

pub(crate) fn required<T: DeserializeOwned>(object: &Object, key: &str) -> Result<T> {
    field(object, key)?.ok_or_else(|| Error::invalid(format!("`{key}` is missing")))
}

/// Reads each item of an optional list, naming the item that fails.
pub(crate) fn list<T>(object: &Object, key: &str, mut read: impl FnMut(usize, &Value) -> Result<T>) -> Result<Vec<T>> {
    match object.get(key) {
        None | Some(Value::Null) => Ok(Vec::new()),
        Some(Value::Array(items)) => items
            .iter()
            .enumerate()
            .map(|(index, item)| read(index, item).map_err(|error| error.at(format_args!("{key}[{index}]"))))
            .collect(),
        Some(_) => Err(Error::invalid("expected a list").at(key)),
    }
}

/// Refuses unknown keys that look like slips for known ones, and lets other keys be.
pub(crate) fn refuse_near_misses(object: &Object, known: &[&str]) -> Result<()> {
    for key in unknown_keys(object, known) {
        if let Some(meant) = known.iter().find(|known| is_near_miss(key, known)) {
            return Err(Error::invalid(format!("unknown key `{key}`; did you mean `{meant}`?")));
        }
    }
    Ok(())
}

pub(crate) fn refuse_unknown(object: &Object, known: &[&str]) -> Result<()> {
    refuse_near_misses(object, known)?;
    match unknown_keys(object, known).next() {
        Some(key) => Err(Error::invalid(format!("unknown key `{key}`; expected one of `{}`", known.join("`, `")))),
        None => Ok(()),
    }
}

fn unknown_keys<'a>(object: &'a Object, known: &[&str]) -> impl Iterator<Item = &'a String> {
    object.keys().filter(|key| !known.contains(&key.as_str()))
}

fn is_near_miss(key: &str, known: &str) -> bool {
    let letters = |word: &str| word.to_lowercase().replace(['_', '-', ' '], "");
    let (key, known) = (letters(key), letters(known));
    let slips = match known.len() {
        0..=3 => 0,
        4..=7 => 1,
        _ => 2,
    };
    key.len().abs_diff(known.len()) <= slips && strsim::osa_distance(&key, &known) <= slips
}

struct UniqueKeys {
    values: usize,
}

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_any(Self { values: 1 })
    }
}

macro_rules! accept {
    ($($method:ident($($kind:ty)?)),*) => {$(
        fn $method<E>(self $(, _: $kind)?) -> std::result::Result<Self, E> {
            Ok(self)
        }
    )*};
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("JSON")
    }

    accept!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> std::result::Result<Self, A::Error> {
        while let Some(Self { values }) = items.next_element()? {
            self.values += values;
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> std::result::Result<Self, A::Error> {
        let mut seen = std::collections::HashSet::new();
        while let Some((key, Self { values })) = entries.next_entry::<String, Self>()? {
            self.values += values;
            if let Some(key) = seen.replace(key) {
                return Err(de::Error::custom(format!("the key `{key}` appears twice")));
            }
        }
        Ok(self)
    }
}
