//! Code compares what is exact, and hands the results to the model as one-token marks.

use super::{Window, names, quantities};

/// The statement and the step both name this.
pub(super) const PRESENT: char = '✓';
/// Only one side names this.
pub(super) const ABSENT: char = '✗';
pub(super) const ABOVE: char = '▲';
pub(super) const BELOW: char = '▼';
pub(super) const EQUAL: char = '≡';

/// More than this in one text would crowd out its words.
const MAX_MARKS: usize = 24;

/// Text to insert at a byte offset.
pub(super) type Mark = (usize, String);

/// Collapses white space, and removes what could forge a mark or split a word unseen.
pub(super) fn clean(text: &str) -> String {
    let invisible = |letter| matches!(letter, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}');
    let kept: String = text.chars().filter(|letter| !invisible(*letter)).collect();
    let separates = |letter: char| {
        letter.is_whitespace() || letter.is_control() || [PRESENT, ABSENT, ABOVE, BELOW, EQUAL].contains(&letter)
    };
    kept.split(separates).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// Marks a statement and a window against each other. From `facts_start` on, any word may be a name.
pub(super) fn compare(statement: &str, facts_start: usize, window: &Window) -> (String, String) {
    let (in_statement, mut in_step) = names::compare(statement, facts_start, window);
    in_step.extend(quantities::compare(statement, &window.text));
    (insert(statement, in_statement), window.glossed(&insert(&window.text, in_step)))
}

fn insert(text: &str, mut marks: Vec<Mark>) -> String {
    marks.sort();
    marks.truncate(MAX_MARKS);
    let mut marked = text.to_owned();
    for (offset, mark) in marks.into_iter().rev() {
        marked.insert_str(offset, &format!(" {mark}"));
    }
    marked
}
