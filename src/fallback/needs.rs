//! What has to be approved for a call to pass, and how a shell command comes to that.

use std::path::PathBuf;

use super::folders::Folders;
use super::places::{Place, Workspace};
use super::programs::{self, Touch};
use super::script::{Kind, Part, Script, Word};
use crate::call::path::file_name;

/// One thing that needs approving: a simple command, a redirection, or a whole call of another tool.
#[derive(Default)]
pub(super) struct Need {
    pub part: Option<Part>,
    pub reads: Vec<Place>,
    pub edits: Vec<Place>,
    /// Whether those files are all that it touches.
    pub known: bool,
}

pub(super) struct Needs {
    pub all: Vec<Need>,
    /// Whether they are all that the call does.
    pub plain: bool,
    pub removes_critical: bool,
}

impl Needs {
    pub fn only(need: Need) -> Self {
        Self { all: vec![need], plain: true, removes_critical: false }
    }

    /// `start` has the folders that the call asks to run in, if any.
    pub fn of_command(command: &str, start: Vec<PathBuf>, workspace: &Workspace) -> Self {
        let script = Script::parse(command);
        let moved = !start.iter().all(|folder| workspace.find(".").is_some_and(|cwd| cwd.real == *folder));
        let all = if start.is_empty() { workspace.cwd.iter().cloned().collect() } else { start };
        let mut shell = Shell { folders: Folders { all, workspace }, moved, plain: script.plain };
        let (mut all, mut removes_critical) = (Vec::new(), false);
        for part in script.parts {
            removes_critical |= part.readings().iter().any(|reading| shell.removes_critical(reading));
            let inner = part.unwrapped();
            let need = shell.run(&inner);
            let takes_more_words = part.words.iter().any(|word| word.text == "xargs");
            shell.plain &= !takes_more_words || matches!(programs::at_least(&inner), Touch::Reads(_));
            let known = need.known && programs::has_harmless_settings(&part) && !takes_more_words;
            all.push(Need { part: Some(part), known, ..need });
        }
        if !script.read_from.is_empty() || !script.written_to.is_empty() {
            all.push(shell.need(&script.read_from, &script.written_to));
        }
        Self { all, plain: shell.plain, removes_critical }
    }
}

struct Shell<'a> {
    folders: Folders<'a>,
    /// Whether it may have left the working directory.
    moved: bool,
    plain: bool,
}

impl Shell<'_> {
    fn need(&self, reads: &[Word], edits: &[Word]) -> Need {
        let ((reads, all_reads), (edits, all_edits)) = (self.folders.locate(reads), self.folders.locate(edits));
        Need { part: None, reads, edits, known: all_reads && all_edits }
    }

    fn removes_critical(&self, part: &Part) -> bool {
        matches!(file_name(part.program()), "rm" | "rmdir")
            && programs::operands(part).iter().any(|word| self.folders.is_critical(word))
    }

    fn run(&mut self, part: &Part) -> Need {
        match (part.program(), programs::touch(part)) {
            ("cd" | "pushd" | "popd", _) => self.change_folder(part),
            // Another folder's repository can name programs for git to run.
            ("git", _) if self.moved => Need::default(),
            (_, Some(Touch::Reads(files))) if files.is_empty() => self.need(&[Word::read(".")], &[]),
            (_, Some(Touch::Reads(files))) => self.need(&files, &[]),
            ("cp", Some(Touch::Edits(files))) => {
                let need = self.need(&files, &files);
                // A copy into a folder lands on a path that the command does not name.
                Need { known: need.known && !need.edits.iter().any(|place| place.real.is_dir()), ..need }
            }
            (_, Some(Touch::Edits(files))) => self.edit(&files),
            (_, None) => match programs::at_least(part) {
                Touch::Reads(files) => Need { known: false, ..self.need(&files, &[]) },
                Touch::Edits(files) => Need { known: false, ..self.edit(&files) },
            },
        }
    }

    /// No allow rule covers a protected path, so none covers what may be or hold one.
    fn edit(&mut self, files: &[Word]) -> Need {
        let need = self.need(&[], files);
        self.plain &= need.known && !need.edits.iter().any(|place| place.real.join(".git").exists());
        need
    }

    fn change_folder(&mut self, part: &Part) -> Need {
        let named =
            matches!(part.arguments(), [target] if target.kind == Kind::Literal && !target.text.starts_with('-'));
        let need = if named && part.program() == "cd" { self.need(part.arguments(), &[]) } else { Need::default() };
        self.moved |= need.reads.iter().any(|place| !self.folders.all.contains(&place.real));
        self.plain &= need.known && self.folders.enter(&need.reads);
        need
    }
}
