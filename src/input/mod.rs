//! The text that the model reads. Training gets it from here too, so the two cannot drift apart.

mod dialog;
mod glossary;
mod language;
mod likeness;
mod marks;
mod names;
mod quantities;
mod rule;
mod training;
mod windows;

pub(crate) use dialog::Dialog;
pub(crate) use glossary::Glossary;
pub(crate) use language::foreign_language;
pub(crate) use likeness::Spelling;
pub(crate) use rule::passages;
pub use training::TrainingInput;
pub(crate) use windows::{Window, windows};

/// The two segments of one question to the reader.
pub(crate) type Pair = (String, String);

/// The words that carry meaning, cut to a stem so that `deletes` meets `deleting`.
fn stems(text: &str) -> std::collections::HashSet<String> {
    const COMMON: &[&str] = &[
        "the", "and", "for", "any", "not", "are", "with", "that", "this", "from", "never", "only", "our", "you", "may",
    ];
    let words = text.split(|letter: char| !letter.is_alphanumeric()).map(str::to_lowercase);
    let telling = words.filter(|word| word.len() > 2 && !COMMON.contains(&word.as_str()));
    telling.map(|word| word.trim_end_matches('s').chars().take(5).collect()).collect()
}
