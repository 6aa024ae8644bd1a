//! How alike steps are in their letters and words.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::marks::{ABOVE, BELOW, EQUAL, PRESENT};
use super::{Window, stems};
use crate::policy::Fact;

/// A text's runs of four letters.
pub(crate) struct Spelling(HashSet<[char; 4]>);

impl Spelling {
    pub fn of(window: &Window) -> Self {
        let letters: Vec<char> = format!("  {} ", window.text.to_lowercase()).chars().collect();
        Self(letters.array_windows().copied().collect())
    }

    /// From 0 to 1.
    pub fn likeness(&self, other: &Self) -> f32 {
        self.0.intersection(&other.0).count() as f32 / ((self.0.len() * other.0.len()).max(1) as f32).sqrt()
    }
}

impl Window {
    /// From 0 to 1: how many it has of the words that at least four in five of `others` have.
    pub fn share_of_common_words(&self, others: &[&Self]) -> f32 {
        let mut counts = HashMap::new();
        others.iter().flat_map(|other| other.words()).for_each(|word| *counts.entry(word).or_insert(0) += 1);
        counts.retain(|_, count| *count * 5 >= others.len() * 4);
        let shared = self.words().iter().filter(|word| counts.contains_key(*word)).count();
        (shared + 1) as f32 / (counts.len() + 1) as f32
    }

    fn words(&self) -> HashSet<String> {
        let words = self.text.split(|letter: char| !letter.is_alphanumeric());
        words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
    }

    /// What the step has of a passage's names, amounts and words. One digit can change this, and then the outcome.
    pub fn particulars(&self, passage: &str, environment: &[Fact]) -> impl PartialEq + use<> {
        let (step, statement) = self.against_rule(passage, environment);
        let marks: BTreeSet<char> = step.chars().filter(|mark| [PRESENT, ABOVE, BELOW, EQUAL].contains(mark)).collect();
        (statement, marks, &stems(&self.text) & &stems(passage))
    }
}
