//! What a call does, as far as permission rules care. Only tools known by name are taken at their word.

use std::path::PathBuf;

use serde_json::Value;

use super::folders::Folders;
use super::places::{Place, Workspace};
use super::programs::{self, Touch};
use super::script::{Kind, Part, Script, Word};
use crate::call::Call;

const SHELLS: &[&str] = &["Bash", "Shell", "run_shell_command", "exec_command", "shell_command"];
const SHELL_KEYS: &[&str] = &["command", "cmd", "description", "timeout", "run_in_background", "is_background"];
const FOLDER_KEYS: &[&str] = &["cwd", "workdir", "dir_path", "directory", "working_directory"];
const READERS: &[&str] =
    &["Read", "Glob", "Grep", "LS", "read_file", "list_directory", "glob", "grep_search", "search_file_content"];
const EDITORS: &[&str] = &["Edit", "Write", "MultiEdit", "NotebookEdit", "write_file", "replace"];
const PATH_KEYS: &[&str] = &["file_path", "notebook_path", "absolute_path", "path", "dir_path"];
const PATCH_HEADERS: &[&str] = &["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];
/// These act only on the agent's own lists, or turn to the user.
const BOOKKEEPING: &[&str] = &[
    "TodoWrite",
    "TaskCreate",
    "TaskUpdate",
    "TaskList",
    "TaskGet",
    "ToolSearch",
    "AskUserQuestion",
    "EnterPlanMode",
    "ExitPlanMode",
    "update_plan",
    "write_todos",
];

/// One thing that needs approving: a simple command, a redirection, or a whole call of another tool.
#[derive(Default)]
pub(super) struct Need {
    pub part: Option<Part>,
    pub reads: Vec<Place>,
    pub edits: Vec<Place>,
    /// Whether those files are all that it touches.
    pub known: bool,
}

impl Need {
    fn of(folders: &Folders, reads: &[Word], edits: &[Word]) -> Self {
        let ((reads, all_reads), (edits, all_edits)) = (folders.locate(reads), folders.locate(edits));
        Self { part: None, reads, edits, known: all_reads && all_edits }
    }
}

pub(super) struct Action<'a> {
    /// As Claude Code would call it.
    pub tool: &'a str,
    pub command: Option<&'a str>,
    pub needs: Vec<Need>,
    /// Whether the needs are all that it does.
    pub plain: bool,
    pub removes_critical: bool,
}

impl<'a> Action<'a> {
    pub fn read(call: &'a Call, workspace: &Workspace) -> Self {
        let (name, input) = (call.name.as_str(), &call.input);
        let texts = |keys: &[&str]| keys.iter().filter_map(|key| input[key].as_str()).collect::<Vec<_>>();
        if let (true, [command]) = (SHELLS.contains(&name), &texts(&SHELL_KEYS[..2])[..]) {
            let start =
                texts(FOLDER_KEYS).iter().filter_map(|folder| workspace.find(folder)).map(|place| place.real).collect();
            let action = Self::shell(command, start, workspace);
            let expected = |key: &str| SHELL_KEYS.contains(&key) || FOLDER_KEYS.contains(&key);
            let usual = input
                .as_object()
                .into_iter()
                .flatten()
                .all(|(key, value)| expected(key) || *value == Value::Bool(false));
            return Self { plain: action.plain && usual, ..action };
        }
        let find = |names: Vec<&str>| names.iter().map(|name| workspace.find(name)).collect::<Option<Vec<_>>>();
        let edits = |names: Vec<&str>| {
            find(names).filter(|all| !all.is_empty()).map(|edits| Need { edits, known: true, ..Need::default() })
        };
        let need = match name {
            _ if BOOKKEEPING.contains(&name) => Some(Need { known: true, ..Need::default() }),
            _ if READERS.contains(&name) && input.is_object() => {
                let mut names = texts(PATH_KEYS);
                names.extend(names.is_empty().then_some("."));
                let leaves = |pattern: &&str| {
                    pattern.contains("..")
                        || pattern.contains(['~', '{']) && pattern.contains('/')
                        || pattern.starts_with('/')
                };
                let known = !texts(if name.eq_ignore_ascii_case("glob") { &["pattern"] } else { &["glob", "include"] })
                    .iter()
                    .any(leaves);
                find(names).map(|reads| Need { reads, known, ..Need::default() })
            }
            _ if EDITORS.contains(&name) => edits(texts(PATH_KEYS)),
            "apply_patch" => {
                let lines = texts(&["command", "input", "patch"]).into_iter().flat_map(str::lines);
                edits(
                    lines
                        .filter_map(|line| PATCH_HEADERS.iter().find_map(|header| line.trim().strip_prefix(header)))
                        .collect(),
                )
            }
            _ => None,
        };
        Self { tool: name, command: None, needs: vec![need.unwrap_or_default()], plain: true, removes_critical: false }
    }

    fn shell(command: &'a str, start: Vec<PathBuf>, workspace: &Workspace) -> Self {
        let script = Script::parse(command);
        let is_cwd = |folder: &PathBuf| workspace.find(".").is_some_and(|cwd| cwd.real == *folder);
        let mut moved = !start.iter().all(is_cwd);
        let mut folders =
            Folders { all: if start.is_empty() { workspace.cwd.iter().cloned().collect() } else { start }, workspace };
        let mut action = Self {
            tool: "Bash",
            command: Some(command),
            needs: Vec::new(),
            plain: script.plain,
            removes_critical: false,
        };
        for part in script.parts {
            let inner = part.unwrapped();
            for removal in
                part.readings().iter().filter(|one| matches!(one.program().rsplit('/').next(), Some("rm" | "rmdir")))
            {
                action.removes_critical |= programs::operands(removal).iter().any(|word| folders.is_critical(word));
            }
            let mut need = match (inner.program(), inner.arguments(), programs::touch(&inner)) {
                ("cd", [target], _) if target.kind == Kind::Literal && !target.text.starts_with('-') => {
                    let need = Need::of(&folders, std::slice::from_ref(target), &[]);
                    moved |= need.reads.iter().any(|place| !folders.all.contains(&place.real));
                    action.plain &= need.known && folders.enter(&need.reads);
                    need
                }
                ("cd" | "pushd" | "popd", ..) => {
                    action.plain = false;
                    Need::default()
                }
                // Another folder's repository can name programs for git to run.
                ("git", ..) if moved => Need::default(),
                (.., Some(Touch::Reads(files))) if files.is_empty() => Need::of(&folders, &[Word::read(".")], &[]),
                (.., Some(Touch::Reads(files))) => Need::of(&folders, &files, &[]),
                ("cp", _, Some(Touch::Edits(files))) => {
                    let need = Need::of(&folders, &files, &files);
                    // A copy into a folder lands on a path that the command does not name.
                    Need { known: need.known && !need.edits.iter().any(|place| place.real.is_dir()), ..need }
                }
                (.., Some(Touch::Edits(files))) => {
                    let need = Need::of(&folders, &[], &files);
                    action.plain &= !need.edits.iter().any(|place| place.real.join(".git").exists());
                    need
                }
                (.., None) => match programs::at_least(&inner) {
                    Touch::Reads(files) => Need { known: false, ..Need::of(&folders, &files, &[]) },
                    Touch::Edits(files) => {
                        let need = Need::of(&folders, &[], &files);
                        // A file that cannot be told may be a protected one, which no allow rule covers.
                        action.plain &= need.known;
                        Need { known: false, ..need }
                    }
                },
            };
            need.known &= programs::has_harmless_settings(&part) && !part.words.iter().any(|word| word.text == "xargs");
            action.needs.push(Need { part: Some(part), ..need });
        }
        if !script.read_from.is_empty() || !script.written_to.is_empty() {
            action.needs.push(Need::of(&folders, &script.read_from, &script.written_to));
        }
        action
    }
}
