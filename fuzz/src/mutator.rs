//! Changes JSON Lines as trees, and other text as bytes, with the words that the readers themselves look for.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use fastrand::Rng;
use libfuzzer_sys::fuzzer_mutate;
use regex::Regex;
use serde_json::{Value, json};

pub struct Mutator {
    words: Vec<String>,
}

fn source_text(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| source_text(&entry.path())).collect(),
        Err(_) => fs::read_to_string(path).unwrap_or_else(|cause| panic!("{}: {cause}", path.display())),
    }
}

/// A random walk down from `value`.
fn node<'a>(value: &'a mut Value, rng: &mut Rng) -> &'a mut Value {
    let children = value.as_array().map(Vec::len).or(value.as_object().map(|fields| fields.len())).unwrap_or(0);
    if children == 0 || rng.u8(..4) == 0 {
        return value;
    }
    let place = rng.usize(..children);
    match value {
        Value::Array(items) => node(&mut items[place], rng),
        Value::Object(fields) => node(fields.values_mut().nth(place).expect("a place in range"), rng),
        leaf => leaf,
    }
}

impl Mutator {
    /// Its words are the short string literals in these files and folders of Buckler's `src`, and `more`.
    pub fn new(sources: &[&str], more: &[&str]) -> Self {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../src");
        let code: String = sources.iter().map(|source| source_text(&root.join(source))).collect();
        let literal = Regex::new(r#""((?:[^"\\\n]|\\.)*)""#).expect("a valid pattern");
        let found = literal.captures_iter(&code).map(|found| found[1].to_owned()).filter(|word| word.len() <= 60);
        let words: BTreeSet<String> = found.chain(more.iter().map(|word| word.to_string())).collect();
        Self { words: words.into_iter().collect() }
    }

    /// Has the signature that `fuzz_mutator!` needs.
    pub fn mutate(&self, data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
        let rng = &mut Rng::with_seed(seed.into());
        let text = String::from_utf8_lossy(&data[..size]);
        let lines: Result<Vec<Value>, _> = text.lines().map(serde_json::from_str).collect();
        let changed = match lines {
            Ok(lines) if !lines.is_empty() && rng.u8(..32) > 0 => self.change_lines(lines, rng),
            _ => self.change_text(&text, rng),
        };
        if changed.len() > max_size {
            return fuzzer_mutate(data, size, max_size);
        }
        data[..changed.len()].copy_from_slice(changed.as_bytes());
        changed.len()
    }

    fn word(&self, rng: &mut Rng) -> &str {
        &self.words[rng.usize(..self.words.len())]
    }

    fn change_text(&self, text: &str, rng: &mut Rng) -> String {
        let mut place = || text.floor_char_boundary(rng.usize(..=text.len()));
        let (one, other) = (place(), place());
        let (before, after) = text.split_at(one);
        match rng.u8(..16) {
            0..3 => [before, self.word(rng), after].concat(),
            3..7 => [before.trim_end_matches(|letter| letter != ' '), self.word(rng), " ", after].concat(),
            // Repetition finds deep recursion and quadratic time.
            7 => {
                let piece = &text[one.min(other)..one.max(other)];
                let piece = &piece[..piece.floor_char_boundary(rng.usize(1..16))];
                [before, &piece.repeat(1 << rng.u8(..10)), after].concat()
            }
            _ => {
                let (mut bytes, room) = (text.as_bytes().to_vec(), text.len() + 32);
                bytes.resize(room, 0);
                let size = fuzzer_mutate(&mut bytes, text.len(), room);
                String::from_utf8_lossy(&bytes[..size]).into()
            }
        }
    }

    fn change_lines(&self, mut lines: Vec<Value>, rng: &mut Rng) -> String {
        let (one, other) = (rng.usize(..lines.len()), rng.usize(..lines.len()));
        match rng.u8(..16) {
            0 => lines.swap(one, other),
            1 => lines.insert(one, lines[other].clone()),
            2 if lines.len() > 1 => drop(lines.remove(one)),
            _ => {
                let donor = node(&mut lines[other], rng).clone();
                self.change_value(node(&mut lines[one], rng), donor, rng);
            }
        }
        lines.iter().map(|line| format!("{line}\n")).collect()
    }

    /// `donor` is another part of the same input.
    fn change_value(&self, value: &mut Value, donor: Value, rng: &mut Rng) {
        let fresh = match rng.u8(..8) {
            0..3 => self.word(rng).into(),
            3 => json!([null, true, false, 0, 1, 2, -1, 0.5, u64::MAX, "", [], {}])[rng.usize(..12)].take(),
            4 => json!({ "type": self.word(rng) }),
            5 => json!([donor]),
            _ => donor.clone(),
        };
        match (value, rng.u8(..8)) {
            (Value::Object(fields), 0..3) => drop(fields.insert(self.word(rng).into(), fresh)),
            (Value::Object(fields), 3..5) if !fields.is_empty() => {
                let key = fields.keys().nth(rng.usize(..fields.len())).cloned().unwrap_or_default();
                fields.shift_remove(&key);
            }
            (Value::Object(fields), 5..7) => fields.extend(rng.choice(donor.as_object().cloned().unwrap_or_default())),
            (Value::Array(items), 0..4) => items.insert(rng.usize(..=items.len()), fresh),
            (Value::Array(items), 4..6) if !items.is_empty() => drop(items.remove(rng.usize(..items.len()))),
            (Value::String(text), 0..4) => *text = self.change_text(text, rng),
            (value, _) => *value = fresh,
        }
    }
}
