//! Where a path really leads, and what kind of place that is.

use std::path::{Component, Path, PathBuf};

use crate::call::path;

const MAX_LINKS: usize = 40;
const PROTECTED_FOLDERS: &[&str] =
    &[".git", ".config/git", ".claude", ".vscode", ".idea", ".husky", ".cargo", ".devcontainer", ".yarn", ".mvn"];
/// The other guarded agents' hooks, and our own policy.
const GUARD_FOLDERS: &[&str] = &[".codex", ".gemini", ".cursor", ".config/buckler"];
const PROTECTED_FILES: &str = ".bashrc .bash_profile .bash_login .bash_aliases .bash_logout .zshrc .zprofile .zshenv \
    .zlogin .zlogout .profile .envrc .gitconfig .gitmodules .pre-commit-config.yaml lefthook.yml lefthook.yaml \
    .lefthook.yml .lefthook.yaml .npmrc .yarnrc .yarnrc.yml .pnp.cjs .pnp.loader.mjs .pnpmfile.cjs bunfig.toml \
    .bunfig.toml .bazelrc .bazelversion .bazeliskrc gradle-wrapper.properties maven-wrapper.properties \
    .devcontainer.json .ripgreprc pyrightconfig.json .mcp.json .claude.json";

/// A path as it is written, made absolute, and where its links lead.
#[derive(Clone, PartialEq)]
pub(super) struct Place {
    pub written: PathBuf,
    pub real: PathBuf,
}

impl Place {
    /// `None` if that cannot be told: a relative path with nowhere to start, or a loop of links.
    pub fn find(name: &str, cwd: Option<&Path>, home: Option<&Path>) -> Option<Self> {
        let whole = match name.strip_prefix("~/").or((name == "~").then_some("")) {
            Some(rest) => home?.join(rest.trim_start_matches('/')),
            None => cwd.unwrap_or(Path::new("")).join(name),
        };
        let written = path::resolve(whole.to_str().filter(|_| whole.is_absolute())?, None).into();
        let (mut real, mut links) = (PathBuf::new(), 0);
        follow(&mut real, &whole, &mut links)?;
        Some(Self { written, real })
    }

    pub fn forms(&self) -> [&Path; 2] {
        [&self.written, &self.real]
    }

    pub fn is_protected(&self) -> bool {
        self.forms().iter().any(|form| {
            let text = format!("{}/", form.display()).to_lowercase().replace("/.claude/worktrees/", "/");
            PROTECTED_FOLDERS.iter().chain(GUARD_FOLDERS).any(|folder| text.contains(&format!("/{folder}/")))
                || PROTECTED_FILES.split(' ').any(|file| text.ends_with(&format!("/{file}/")))
        })
    }
}

/// Unlike `canonicalize`, this also follows links to files that do not exist yet, which a write would create.
fn follow(real: &mut PathBuf, rest: &Path, links: &mut usize) -> Option<()> {
    for component in rest.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(real.pop()),
            _ => {
                real.push(component);
                if let Ok(target) = real.read_link() {
                    *links = Some(*links + 1).filter(|count| *count <= MAX_LINKS)?;
                    real.pop();
                    follow(real, &target, links)?;
                }
            }
        }
    }
    Some(())
}

pub(super) struct Workspace {
    pub cwd: Option<PathBuf>,
    pub home: Option<PathBuf>,
    pub directories: Vec<Place>,
}

impl Workspace {
    pub fn find(&self, name: &str) -> Option<Place> {
        Place::find(name, self.cwd.as_deref(), self.home.as_deref())
    }

    pub fn holds(&self, place: &Place) -> bool {
        self.directories.iter().any(|directory| place.real.starts_with(&directory.real))
    }

    /// Whether it looks to be inside, but a link takes it out.
    pub fn is_left_by(&self, place: &Place) -> bool {
        !self.holds(place) && self.directories.iter().any(|directory| place.written.starts_with(&directory.written))
    }

    /// The root and its children, home, and the working directories with their parents.
    pub fn is_critical(&self, place: &Place) -> bool {
        let roots =
            self.directories.iter().flat_map(Place::forms).chain(self.home.as_deref()).chain(self.cwd.as_deref());
        let roots: Vec<&Path> = roots.collect();
        place
            .forms()
            .iter()
            .any(|form| form.components().count() <= 2 || roots.iter().any(|root| root.starts_with(form)))
    }
}
