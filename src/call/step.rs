use std::fmt;

use super::path::file_name;

const FILE_PROGRAMS: &[&str] = &[
    "cat", "cp", "gzip", "head", "less", "ln", "ls", "mkdir", "mv", "rm", "rmdir", "shred", "tail", "tee", "touch",
    "truncate", "unlink", "zip",
];

/// One thing that a call does. It displays as the text that is judged.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Step {
    /// The command, or the tool with its short arguments.
    pub(crate) action: String,
    /// Circumstances: where it runs, what feeds it, where its output goes.
    pub(crate) notes: Vec<String>,
    /// Labelled text that may be long, such as a file's contents.
    pub(crate) bodies: Vec<(String, String)>,
    /// For a shell step, the innermost program and its arguments.
    pub(crate) words: Vec<String>,
    /// The directory that relative paths start from.
    pub(crate) cwd: Option<String>,
}

impl Step {
    pub(super) fn new(action: impl Into<String>, cwd: Option<&str>) -> Self {
        Self { action: action.into(), cwd: cwd.map(Into::into), ..Self::default() }
    }

    /// The operands of a program that takes nothing but files.
    pub(crate) fn file_operands(&self) -> impl Iterator<Item = &str> {
        let takes_files = |program: &String| FILE_PROGRAMS.contains(&file_name(program));
        let operands = self.words.split_first().filter(|(program, _)| takes_files(program)).map(|(_, rest)| rest);
        // Leaves out options, their numbers, and variables.
        operands
            .into_iter()
            .flatten()
            .map(String::as_str)
            .filter(|word| word.starts_with(|first: char| first.is_alphabetic() || first == '.'))
    }

    pub(crate) fn circumstances(&self) -> String {
        if self.notes.is_empty() { String::new() } else { format!(" ({})", self.notes.join("; ")) }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}{}", self.action, self.circumstances())?;
        self.bodies.iter().try_for_each(|(label, text)| write!(formatter, ", {label}: {text}"))
    }
}

/// Shortens text that is only a reminder of something read in full elsewhere.
pub(crate) fn clip(text: &str, bytes: usize) -> String {
    if text.len() <= bytes { text.into() } else { format!("{}...", &text[..text.floor_char_boundary(bytes)]) }
}
