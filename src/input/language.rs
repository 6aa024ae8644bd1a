//! The model reads English only, and must say so rather than miss in silence.

use whatlang::{Lang, Script};

/// Shorter text in Latin letters is too often mistaken for another language.
const FEWEST_WORDS: usize = 5;
const SAMPLE_WORDS: usize = 200;
/// Letter counts mislead on short text, and these words are common in no other language.
const ENGLISH: &[&str] = &["the", "it", "does", "and", "with", "this", "that", "you", "not", "let's", "don't", "next"];

/// The language or script of a text that is plainly not English.
pub(crate) fn foreign_language(text: &str) -> Option<&'static str> {
    // Paths, flags and identifiers belong to no language.
    let words = text.split_whitespace().map(|word| word.trim_end_matches(['.', ',', '!', '?', ':']));
    let is_prose =
        |word: &&str| !word.contains(|letter: char| letter.is_ascii() && !letter.is_alphabetic() && letter != '\'');
    let prose: Vec<&str> = words.filter(|word| is_prose(word) || !word.is_ascii()).take(SAMPLE_WORDS).collect();
    // In text that mixes scripts, the Latin letters of names and terms outnumber the rest.
    let other_script =
        prose.iter().flat_map(|word| word.chars()).filter(|letter| letter.is_alphabetic() && *letter > '\u{1eff}');
    let mixed = other_script.count() >= 2 * FEWEST_WORDS;
    let sample = prose.join(" ");
    let guess = whatlang::detect(&sample)?;
    if guess.script() != Script::Latin {
        return Some(if guess.is_reliable() { guess.lang().eng_name() } else { "another script" });
    }
    if mixed {
        return Some("another script");
    }
    if prose.iter().filter(|word| ENGLISH.contains(&word.to_lowercase().as_str())).count() * FEWEST_WORDS >= prose.len()
    {
        return None;
    }
    // What matters is the margin over English, not over a sister language.
    let against_english = whatlang::Detector::with_allowlist(vec![Lang::Eng, guess.lang()]).detect(&sample)?;
    let foreign = against_english.lang() != Lang::Eng && against_english.is_reliable() && prose.len() >= FEWEST_WORDS;
    foreign.then(|| if guess.is_reliable() { guess.lang().eng_name() } else { "another language" })
}
