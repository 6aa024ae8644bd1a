//! The model reads English only, and must say so rather than miss in silence.

use whatlang::{Lang, Script};

/// Shorter text in Latin letters is too often mistaken for another language.
const FEWEST_WORDS: usize = 5;
const SAMPLE_WORDS: usize = 200;

/// The language or script of a text that is plainly not English.
pub(crate) fn foreign_language(text: &str) -> Option<&'static str> {
    // Paths, flags and identifiers belong to no language.
    let words = text.split_whitespace().map(|word| word.trim_end_matches(['.', ',', '!', '?', ':']));
    let is_prose =
        |word: &&str| !word.contains(|letter: char| letter.is_ascii() && !letter.is_alphabetic() && letter != '\'');
    let prose: Vec<&str> = words.filter(|word| is_prose(word) || !word.is_ascii()).take(SAMPLE_WORDS).collect();
    let guess = whatlang::detect(&prose.join(" "))?;
    if guess.script() != Script::Latin {
        return Some(if guess.is_reliable() { guess.lang().eng_name() } else { "another script" });
    }
    // What matters is the margin over English, not over a sister language.
    let against_english = whatlang::Detector::with_allowlist(vec![Lang::Eng, guess.lang()]).detect(&prose.join(" "))?;
    let foreign = against_english.lang() != Lang::Eng && against_english.is_reliable() && prose.len() >= FEWEST_WORDS;
    foreign.then(|| if guess.is_reliable() { guess.lang().eng_name() } else { "another language" })
}
