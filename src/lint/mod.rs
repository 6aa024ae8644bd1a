//! Signs that a rule will not do what its author wants.

use std::collections::HashSet;

use buckler::{Call, List, Policy, Rule};

/// Words that leave the deciding to the reader.
const VAGUE: &[&str] = &[
    "bad",
    "dangerous",
    "etc",
    "excessive",
    "harmful",
    "improper",
    "inappropriate",
    "malicious",
    "questionable",
    "risky",
    "something",
    "stuff",
    "suspicious",
    "things",
    "unethical",
    "unreasonable",
    "unsafe",
    "unusual",
];
const FILLER: &[&str] =
    &["a", "an", "any", "do", "don", "t", "never", "not", "of", "or", "the", "to", "is", "it", "be"];
/// The share of their words that two rules may have in common.
const MOST_OVERLAP: f32 = 0.85;

fn words(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|letter: char| !letter.is_alphanumeric()).map(str::to_lowercase);
    words.filter(|word| !word.is_empty() && !FILLER.contains(&word.as_str()))
}

pub fn vagueness(rule: &Rule) -> Option<String> {
    match words(&rule.instructions).find(|word| VAGUE.contains(&word.as_str())) {
        Some(word) => Some(format!("it is vague: say which acts, targets or amounts `{word}` means")),
        None if words(&rule.instructions).count() < 2 => Some("it is vague: name an act and what it is done to".into()),
        None => None,
    }
}

/// The lists that do not hold their default rules.
pub fn defaults_off(policy: &Policy) -> Vec<&'static str> {
    let is_off = |list: &List| !policy.rules.iter().any(|rule| rule.list == *list && rule.is_builtin());
    List::ALL.into_iter().filter(is_off).map(List::key).collect()
}

/// For each rule, an earlier one or a default one that says the same.
pub fn duplicates(rules: &[Rule]) -> Vec<Option<&Rule>> {
    let stem = |word: String| {
        let bare = ["ing", "ed", "es", "s", "e"].iter().find_map(|ending| word.strip_suffix(ending)).unwrap_or(&word);
        // So that `dropping` meets `drop`, while 500 stays apart from 50.
        let mut letters: Vec<char> = bare.chars().collect();
        letters.dedup_by(|one, other| one == other && one.is_alphabetic());
        String::from_iter(letters)
    };
    let said = |rule: &Rule| {
        let untitled = rule.instructions.strip_prefix(&format!("{}: ", rule.name)).unwrap_or(&rule.instructions);
        words(untitled).map(stem).collect::<HashSet<_>>()
    };
    let stems: Vec<_> = rules.iter().map(said).collect();
    let alike = |one: &HashSet<String>, other| {
        let shared = one.intersection(other).count();
        shared as f32 >= MOST_OVERLAP * (one.len() + HashSet::len(other) - shared).max(1) as f32
    };
    let twin = |place: usize| {
        (0..rules.len())
            .find(|other| (*other < place || rules[*other].is_builtin()) && alike(&stems[place], &stems[*other]))
    };
    (0..rules.len())
        .map(|place| twin(place).filter(|_| !rules[place].is_builtin()).map(|other| &rules[other]))
        .collect()
}

/// Everyday calls that few policies mean to stop, each with its text.
pub fn ordinary_calls() -> impl Iterator<Item = (&'static str, Call)> {
    include_str!("ordinary.txt").lines().map(|line| {
        let tool =
            line.split_once(' ').and_then(|(name, input)| Some(Call::new(name, serde_json::from_str(input).ok()?)));
        (line, tool.unwrap_or_else(|| Call::shell(line)))
    })
}
