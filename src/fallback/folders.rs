//! Finds the files that a command's words name. A `cd` may fail or be skipped, so each word is tried from every
//! folder that the shell might be in.

use std::path::PathBuf;

use super::places::{Place, Workspace};
use super::script::{Kind, Word};

const MAX_FOLDERS: usize = 16;
const MAX_GLOB_MATCHES: usize = 1000;

pub(super) struct Folders<'a> {
    pub all: Vec<PathBuf>,
    pub workspace: &'a Workspace,
}

impl Folders<'_> {
    /// False if there are too many to follow.
    pub fn enter(&mut self, places: &[Place]) -> bool {
        for form in places.iter().flat_map(Place::forms) {
            if !self.all.iter().any(|folder| folder == form) && self.all.len() < MAX_FOLDERS {
                self.all.push(form.into());
            }
        }
        self.all.len() < MAX_FOLDERS
    }

    fn find(&self, name: &str) -> Option<Vec<Place>> {
        let home = self.workspace.home.as_deref();
        match self.all.is_empty() {
            true => Some(vec![Place::find(name, None, home)?]),
            false => self.all.iter().map(|folder| Place::find(name, Some(folder), home)).collect(),
        }
    }

    fn places(&self, word: &Word) -> Option<Vec<Place>> {
        let mut places = self.find(&word.text).filter(|_| word.kind != Kind::Unknown)?;
        if word.kind == Kind::Glob {
            // The shell and the library agree only on simple globs.
            let rooted = format!("/{}", word.text.trim_start_matches("./").trim_start_matches("../"));
            if ["**", "..", "[", "/.*", "/.?"].iter().any(|odd| rooted.contains(odd)) {
                return None;
            }
            for pattern in places.clone() {
                for file in glob::glob(pattern.written.to_str().filter(|text| !text.contains('['))?).ok()? {
                    let file = file.ok().filter(|_| places.len() < MAX_GLOB_MATCHES)?;
                    // A file named like an option would be read as one.
                    places.push(Place::find(file.to_str().filter(|name| !name.contains("/-"))?, None, None)?);
                }
            }
        }
        Some(places)
    }

    /// The places that could be told, and whether those are all.
    pub fn locate(&self, words: &[Word]) -> (Vec<Place>, bool) {
        let found: Vec<_> = words.iter().map(|word| self.places(word)).collect();
        let all = found.iter().all(Option::is_some);
        (found.into_iter().flatten().flatten().collect(), all)
    }

    pub fn is_critical(&self, word: &Word) -> bool {
        let name = word.text.replace("${HOME}", "~").replace("$HOME", "~").replace("${PWD}", ".").replace("$PWD", ".");
        let (folder, last) = name.trim_end_matches('/').rsplit_once('/').unwrap_or((".", &name));
        if name.starts_with('$') {
            return folder.starts_with('$') && !folder.contains('/') && last.contains('*');
        }
        let empties = word.kind != Kind::Literal && !last.is_empty() && last.trim_matches(['*', '/']).is_empty();
        let target = if empties { format!("{folder}/") } else { name.clone() };
        let mut places = self.find(&target).into_iter().chain(self.places(word)).flatten();
        target.trim_end_matches('/') == "~" || places.any(|place| self.workspace.is_critical(&place))
    }
}
