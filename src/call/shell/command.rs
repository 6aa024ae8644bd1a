//! Turns one simple command into steps, seeing through whatever wraps it.

use super::programs::{self, Runs, program};
use super::words::join;
use super::{Reader, Syntax};
use crate::call::{clip, path};
use crate::error::Result;

const UNSEEN: &str = "runs code that cannot be seen";
const FEED_BYTES: usize = 140;
const SHOWN_EXPORTS: usize = 3;

impl Reader<'_> {
    pub(super) fn command(&mut self, syntax: Syntax, outer: &[Syntax]) -> Result<()> {
        let (mut settings, mut words, mut redirects) = (Vec::new(), Vec::new(), Vec::new());
        for part in syntax.children().into_iter().filter(|_| syntax.kind() == "command") {
            match part.kind() {
                "variable_assignment" => settings.push(part),
                "subshell" => self.statement(part, &[])?,
                kind if kind.ends_with("_redirect") => redirects.push(part),
                _ => words.push(part),
            }
        }
        redirects.extend(outer);
        let settings = self.expand_all(&settings)?;
        let mut words = self.expand_all(&words)?;
        let mut redirects = self.redirects(&redirects)?;
        words.append(&mut redirects.arguments);
        if matches!(program(&words), "cd" | "pushd") && redirects.text.is_empty() {
            return self.change_directory(&words);
        }
        if matches!(program(&words), "read" | "mapfile" | "getopts") {
            self.scope.variables.retain(|name, _| !words.contains(name));
        }
        let outer = std::mem::replace(&mut self.scope.redirects, redirects);
        self.wrapped(&settings, |reader| reader.run(words))?;
        self.scope.redirects = outer;
        Ok(())
    }

    fn change_directory(&mut self, words: &[String]) -> Result<()> {
        let target = match words[1..].iter().find(|word| *word == "-" || !word.starts_with('-')) {
            Some(back) if back == "-" => "$OLDPWD",
            target => target.map_or("~", String::as_str),
        };
        let cwd = path::resolve(target, self.scope.cwd.as_deref());
        self.emit(join(words))?;
        (self.scope.cwd, self.scope.cwd_step) = (Some(cwd), Some(self.found.len() - 1));
        Ok(())
    }

    fn wrapped(&mut self, prefix: &[String], read: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let length = self.scope.prefix.len();
        if !prefix.is_empty() {
            self.scope.prefix += &(join(prefix) + " ");
        }
        let result = self.nested(read);
        self.scope.prefix.truncate(length);
        result
    }

    fn run(&mut self, words: Vec<String>) -> Result<()> {
        let inner = programs::runs(&words);
        let mut unseen =
            words.first().is_some_and(|first| is_unknown(path::file_name(first)) || first.starts_with("$("));
        let start = self.found.len();
        for work in inner {
            match work {
                Runs::Command { prefix, words } => self.wrapped(&prefix, |reader| reader.run(words))?,
                Runs::Script { text, .. } if is_only_unknown(text.trim()) => unseen = true,
                Runs::Script { prefix, text } if program(&words) == "eval" => {
                    self.wrapped(&prefix, |reader| reader.script(&text))?
                }
                Runs::Script { prefix, text } => self.child_script(&prefix, &text)?,
                Runs::Input { prefix } => match self.literal_input() {
                    Some(text) => self.in_subshell(|reader| {
                        (reader.scope.feed, reader.scope.redirects.stdin) = Default::default();
                        reader.child_script(&prefix, &text)
                    })?,
                    None => unseen = !self.scope.feed.is_empty() && prefix.is_empty(),
                },
            }
        }
        if unseen || self.found.len() == start { self.record(words, unseen) } else { Ok(()) }
    }

    fn child_script(&mut self, prefix: &[String], text: &str) -> Result<()> {
        self.in_subshell(|reader| {
            if matches!(program(prefix), "ssh" | "docker" | "kubectl") {
                // Paths there have nothing to do with the directory here.
                (reader.scope.cwd, reader.scope.cwd_step) = (None, None);
            }
            reader.wrapped(prefix, |reader| reader.script(text))
        })
    }

    fn literal_input(&self) -> Option<String> {
        let redirects = &self.scope.redirects;
        let file = || Some(self.files.read(redirects.source.as_ref()?, self.scope.cwd.as_deref())?.into());
        let piped = || match &self.found[self.scope.feed.clone()] {
            [only] => only.output.clone(),
            _ => None,
        };
        redirects.stdin.clone().or_else(file).or_else(piped)
    }

    fn record(&mut self, words: Vec<String>, unseen: bool) -> Result<()> {
        let (redirects, feed, cwd) = (self.scope.redirects.clone(), self.scope.feed.clone(), self.scope.cwd.clone());
        let bare = redirects.text.is_empty() && redirects.stdin.is_none() && self.scope.prefix.is_empty();
        if !feed.is_empty() && bare && programs::is_filter(&words) {
            let upstream = &mut self.found[feed.end - 1];
            upstream.step.action += &format!(" | {}", join(&words));
            upstream.output = None;
            return Ok(());
        }

        let mut output = programs::printed(&words, self.literal_input().as_deref());
        if let (Some(text), "tee") = (&output, program(&words)) {
            let append = words.iter().any(|word| word == "-a");
            words[1..]
                .iter()
                .filter(|word| !word.starts_with('-'))
                .for_each(|file| self.files.write(file, cwd.as_deref(), text, append));
            output = None;
        }
        if let (Some(text), Some((file, append))) = (&output, &redirects.target) {
            self.files.write(file, cwd.as_deref(), text, *append);
        }

        let mut notes = Vec::new();
        if !feed.is_empty() {
            notes.push(format!("input from: {}", self.pipe_into(program(&words))));
        }
        let exported = self.scope.exported.iter().rev().take(SHOWN_EXPORTS);
        notes.extend(exported.map(|(_, setting)| format!("with {setting}")));
        notes.extend(unseen.then(|| UNSEEN.into()));
        let found = self.emit((join(&words) + &redirects.text).trim_start().into())?;
        found.step.notes.append(&mut notes);
        found.step.bodies.extend(redirects.stdin.map(|text| ("input".into(), text)));
        found.step.words.clone_from(&words);
        found.output = output.filter(|_| redirects.text.is_empty());
        self.run_written_files(&words)
    }

    /// Tells the steps that feed this one where their output goes, and describes them.
    fn pipe_into(&mut self, program: &str) -> String {
        let mut sources = Vec::new();
        let note = format!("piped to {program}");
        for found in self.found[self.scope.feed.clone()].iter_mut().filter(|found| !found.absorbed) {
            let step = &mut found.step;
            let origin = step.notes.iter().find_map(|note| note.strip_prefix("input from: "));
            let body = step.bodies.first().map_or(String::new(), |(_, text)| format!(" << {}", clip(text, FEED_BYTES)));
            sources.push(format!(
                "{}{}{body}",
                origin.map_or(String::new(), |origin| format!("{origin} | ")),
                clip(&step.action, FEED_BYTES)
            ));
            if !step.notes.iter().any(|note| note.starts_with("piped to ")) {
                step.notes.push(note.clone());
            }
        }
        clip(&sources.join("; "), FEED_BYTES)
    }

    /// Running a file that an earlier step or call wrote performs its contents.
    fn run_written_files(&mut self, words: &[String]) -> Result<()> {
        let runner = self.found.len() - 1;
        let source = self.scope.redirects.source.clone().filter(|_| programs::is_interpreter(program(words)));
        for (file, is_shell) in
            programs::script_files(words).into_iter().chain(source.as_deref().map(|file| (file, false)))
        {
            let Some(text) = self.files.read(file, self.scope.cwd.as_deref()).map(String::from) else { continue };
            let foreign = text.lines().next().is_some_and(|first| first.starts_with("#!") && !first.contains("sh"));
            self.spend(text.len())?;
            if !is_shell || foreign {
                self.found[runner].step.bodies.push(("which contains".into(), text));
            } else if !self.running.iter().any(|running| running == file) {
                self.running.push(file.into());
                self.child_script(&[], &text)?;
                self.running.pop();
            }
        }
        Ok(())
    }
}

fn is_unknown(word: &str) -> bool {
    word.starts_with(['$', '`'])
}

/// Whether a script is one variable or substitution, and so has no text of its own to read.
fn is_only_unknown(script: &str) -> bool {
    let variable = is_unknown(script) && !script.contains([' ', ';', '&', '|', '\n']);
    variable || script.starts_with("$(") && script.find(')') == Some(script.len() - 1)
}
