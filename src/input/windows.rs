//! Cuts long text into pieces that the model can read. Nothing is dropped.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Glossary, marks};
use crate::call::{Step, clip};

const WINDOW_BYTES: usize = 420;
const HEAD_BYTES: usize = 130;
/// So that a command lying across a cut is whole in one of the two windows.
const OVERLAP_BYTES: usize = 48;

/// A step, or part of a long one. The verdict table is applied to each.
pub(crate) struct Window {
    pub text: String,
    /// What the command does, in words.
    pub gloss: String,
    pub cwd: Option<String>,
    /// Words that are file names, whether or not they look it.
    pub files: Arc<HashSet<String>>,
}

impl Window {
    pub(super) fn glossed(&self, text: &str) -> String {
        if self.gloss.is_empty() { text.into() } else { format!("{text} # {}", self.gloss) }
    }
}

pub(crate) fn windows(step: &Step, glossary: &Glossary) -> Vec<Window> {
    let whole = marks::clean(&step.to_string());
    let texts = if whole.len() <= WINDOW_BYTES { vec![whole] } else { split(step) };
    let gloss = glossary.describe(&step.words);
    let files: Arc<HashSet<String>> = Arc::new(step.file_operands().map(str::to_lowercase).collect());
    let window = |text| Window { text, gloss: gloss.into(), cwd: step.cwd.clone(), files: files.clone() };
    texts.into_iter().map(window).collect()
}

/// Every window repeats how the step starts and its circumstances, which give the rest its meaning.
fn split(step: &Step) -> Vec<String> {
    let action = marks::clean(&(step.action.clone() + &step.circumstances()));
    let reminder = marks::clean(&(clip(&step.action, HEAD_BYTES) + &clip(&step.circumstances(), HEAD_BYTES / 2)));
    let room = WINDOW_BYTES - reminder.len();
    let mut texts = Vec::new();
    if action != reminder {
        let first = pieces(&action, WINDOW_BYTES)[0];
        texts.push(first.to_owned());
        if first.len() < action.len() {
            let rest = &action[overlap_start(&action, first.len())..];
            texts.extend(pieces(rest, room).iter().map(|piece| format!("{reminder} {piece}")));
        }
    }
    for (label, body) in &step.bodies {
        let (label, mut body) = (marks::clean(label), marks::clean(body));
        if label.len() > OVERLAP_BYTES {
            body = format!("{label}: {body}");
        }
        let label = clip(&label, OVERLAP_BYTES);
        texts.extend(pieces(&body, room).iter().map(|piece| format!("{reminder}, {label}: {piece}")));
    }
    texts
}

/// Overlapping pieces of at most `bytes`, cut at a space where there is one.
pub(super) fn pieces(mut text: &str, bytes: usize) -> Vec<&str> {
    let mut pieces = Vec::new();
    while text.len() > bytes {
        let most = text.floor_char_boundary(bytes);
        let end = text[..most].rfind(' ').filter(|space| *space > bytes * 2 / 3).unwrap_or(most);
        pieces.push(&text[..end]);
        text = &text[overlap_start(text, end)..];
    }
    pieces.push(text);
    pieces
}

fn overlap_start(text: &str, end: usize) -> usize {
    let start = text.ceil_char_boundary(end - OVERLAP_BYTES);
    text[start..end].find(' ').map_or(start, |space| start + space + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_word_of_a_long_step_is_in_some_window() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..200 {
            let mut next = 0;
            let mut prose = |most| {
                let words = (0..random.usize(1..most)).map(|_| {
                    next += 1;
                    format!("<{next}{}>", "é".repeat(random.usize(..12)))
                });
                words.collect::<Vec<_>>().join(" ")
            };
            let step = Step {
                action: prose(80),
                notes: vec![prose(30)],
                bodies: vec![(prose(9), prose(300))],
                ..Step::default()
            };
            let windows = windows(&step, &Glossary::default());
            for word in step.to_string().split_whitespace().map(|word| word.trim_matches(['(', ')', ',', ':'])) {
                assert!(windows.iter().any(|window| window.text.contains(word)), "{word} was lost");
            }
            assert!(windows.iter().all(|window| window.text.len() < WINDOW_BYTES + 2 * OVERLAP_BYTES));
        }
    }
}
