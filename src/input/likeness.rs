//! Whether one step is a near copy of another, as far as a rule is concerned.

use std::collections::{BTreeSet, HashSet};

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
    /// What the step has of a passage's names, amounts and words. One digit can change this, and then the outcome.
    pub fn particulars(&self, passage: &str, environment: &[Fact]) -> impl PartialEq + use<> {
        let (step, statement) = self.against_rule(passage, environment);
        let marks: BTreeSet<char> = step.chars().filter(|mark| [PRESENT, ABOVE, BELOW, EQUAL].contains(mark)).collect();
        (statement, marks, &stems(&self.text) & &stems(passage))
    }
}
