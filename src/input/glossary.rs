//! Says what a command does, since program names and flags mean little to a small model.

use std::collections::{HashMap, HashSet};

use crate::call::path::file_name;

/// Lines of `command <tab> required words <tab> description`. A required word may be `-f|--force`.
#[derive(Default)]
pub(crate) struct Glossary {
    pages: HashMap<String, Vec<(String, String)>>,
}

impl Glossary {
    pub fn parse(table: &str) -> Self {
        let mut glossary = Self::default();
        for line in table.lines() {
            if let [command, required, description] = line.split('\t').collect::<Vec<_>>()[..] {
                glossary.pages.entry(command.into()).or_default().push((required.into(), description.into()));
            }
        }
        glossary
    }

    /// The last description whose required words the command has.
    pub fn describe(&self, words: &[String]) -> &str {
        let Some((program, arguments)) = words.split_first() else { return "" };
        let (mut command, mut subcommand_used) = (file_name(program).to_owned(), false);
        // An option's value can stand before a subcommand, as in `git -C dir push`.
        for operand in arguments.iter().filter(|word| !word.starts_with('-')).take(3) {
            let longer = format!("{command} {operand}");
            if self.pages.contains_key(&longer) {
                (command, subcommand_used) = (longer, true);
            } else if subcommand_used {
                break;
            }
        }
        let mut present = HashSet::new();
        for word in arguments.iter().filter(|word| word.len() < 40) {
            present.insert(word.split('=').next().unwrap_or(word).to_owned());
            if let Some(cluster) =
                word.strip_prefix('-').filter(|cluster| cluster.len() <= 4 && !cluster.starts_with('-'))
            {
                present.extend(cluster.chars().map(|flag| format!("-{flag}")));
            }
        }
        let fits = |required: &str| {
            required.split_whitespace().all(|word| word.split('|').any(|spelling| present.contains(spelling)))
        };
        let entry = self.pages.get(&command).into_iter().flatten().rfind(|(required, _)| fits(required));
        entry.map_or("", |(_, description)| description)
    }
}
