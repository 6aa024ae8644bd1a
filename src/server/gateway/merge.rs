//! Puts pieces of JSON together.

use serde_json::{Value, json};

/// Adds a streamed piece to what came before: text and lists grow, and anything else is replaced.
pub(super) fn append(whole: &mut Value, piece: &Value) {
    match (whole, piece) {
        (_, Value::Null) => {}
        (Value::String(whole), Value::String(piece)) => whole.push_str(piece),
        (Value::Array(whole), Value::Array(piece)) => whole.extend_from_slice(piece),
        (Value::Object(whole), Value::Object(piece)) => {
            piece.iter().for_each(|(key, piece)| append(whole.entry(key).or_insert(Value::Null), piece));
        }
        (whole, piece) => *whole = piece.clone(),
    }
}

/// Takes each field of `newer` that has a value.
pub(super) fn update(whole: &mut Value, newer: &Value) {
    if !whole.is_object() {
        *whole = json!({});
    }
    for (key, value) in newer.as_object().into_iter().flatten() {
        if !value.is_null() || whole.get(key).is_none() {
            whole[key] = value.clone();
        }
    }
}

/// Adds one round's usage to the total.
pub(super) fn sum(total: &mut Value, round: &Value) {
    match (total, round) {
        (_, Value::Null) => {}
        (Value::Object(total), Value::Object(round)) => {
            round.iter().for_each(|(key, count)| sum(total.entry(key).or_insert(Value::Null), count));
        }
        (Value::Array(total), Value::Array(round)) => total.extend_from_slice(round),
        (total @ Value::Number(_), Value::Number(count)) => {
            *total = match total.as_u64().zip(count.as_u64()) {
                Some((total, count)) => total.saturating_add(count).into(),
                None => total.as_f64().zip(count.as_f64()).map(|(total, count)| total + count).into(),
            }
        }
        (total, other) => *total = other.clone(),
    }
}

/// An object of those of these fields that are present, in the order of `keys`.
pub(super) fn pick(object: &Value, keys: &[&str]) -> Value {
    keys.iter().filter_map(|&key| Some((key, object.get(key)?.clone()))).collect()
}

/// Takes a field out of an object, and keeps the order of the rest.
pub(super) fn remove(object: &mut Value, key: &str) -> Value {
    object.as_object_mut().and_then(|fields| fields.shift_remove(key)).unwrap_or_default()
}
