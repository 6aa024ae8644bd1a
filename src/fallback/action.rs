//! What a call does, as far as permission rules care. Only tools known by name are taken at their word.

use serde_json::Value;

use super::needs::{Need, Needs};
use super::places::{Place, Workspace};
use crate::call::Call;

const SHELLS: &[&str] = &["Bash", "Shell", "run_shell_command", "exec_command", "shell_command"];
const COMMAND_KEYS: &[&str] = &["command", "cmd"];
const HARMLESS_SHELL_KEYS: &[&str] = &["description", "timeout", "run_in_background", "is_background"];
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

pub(super) struct Action<'a> {
    /// As Claude Code would call it.
    pub tool: &'a str,
    pub command: Option<&'a str>,
    pub needs: Needs,
}

fn texts<'a>(input: &'a Value, keys: &[&str]) -> Vec<&'a str> {
    keys.iter().filter_map(|key| input[key].as_str()).collect()
}

fn find_all(names: &[&str], workspace: &Workspace) -> Option<Vec<Place>> {
    names.iter().map(|name| workspace.find(name)).collect()
}

impl<'a> Action<'a> {
    pub fn read(call: &'a Call, workspace: &Workspace) -> Self {
        let (tool, input) = (call.name.as_str(), &call.input);
        if let (true, [command]) = (SHELLS.contains(&tool), &texts(input, COMMAND_KEYS)[..]) {
            return Self { tool: "Bash", command: Some(command), needs: of_shell(command, input, workspace) };
        }
        let need = match tool {
            _ if BOOKKEEPING.contains(&tool) => Some(Need { known: true, ..Need::default() }),
            _ if READERS.contains(&tool) && input.is_object() => of_reader(tool, input, workspace),
            _ if EDITORS.contains(&tool) => of_editor(&texts(input, PATH_KEYS), workspace),
            "apply_patch" => of_editor(&patched_files(input), workspace),
            _ => None,
        };
        Self { tool, command: None, needs: Needs::only(need.unwrap_or_default()) }
    }
}

fn of_shell(command: &str, input: &Value, workspace: &Workspace) -> Needs {
    let start = find_all(&texts(input, FOLDER_KEYS), workspace);
    let is_expected =
        |key: &str| [COMMAND_KEYS, FOLDER_KEYS, HARMLESS_SHELL_KEYS].iter().any(|keys| keys.contains(&key));
    let mut arguments = input.as_object().into_iter().flatten();
    let usual = start.is_some() && arguments.all(|(key, value)| is_expected(key) || *value == Value::Bool(false));
    let needs = Needs::of_command(command, start.into_iter().flatten().map(|place| place.real).collect(), workspace);
    Needs { plain: needs.plain && usual, ..needs }
}

fn of_reader(tool: &str, input: &Value, workspace: &Workspace) -> Option<Need> {
    let mut names = texts(input, PATH_KEYS);
    names.extend(names.is_empty().then_some("."));
    let globs = texts(input, if tool.eq_ignore_ascii_case("glob") { &["pattern"] } else { &["glob", "include"] });
    let may_leave =
        |glob: &&str| glob.contains("..") || glob.starts_with('/') || glob.contains(['~', '{']) && glob.contains('/');
    Some(Need { reads: find_all(&names, workspace)?, known: !globs.iter().any(may_leave), ..Need::default() })
}

fn of_editor(names: &[&str], workspace: &Workspace) -> Option<Need> {
    Some(Need { edits: find_all(names, workspace)?, known: !names.is_empty(), ..Need::default() })
}

fn patched_files(input: &Value) -> Vec<&str> {
    let lines = texts(input, &["command", "input", "patch"]).into_iter().flat_map(str::lines);
    lines.filter_map(|line| PATCH_HEADERS.iter().find_map(|header| line.trim().strip_prefix(header))).collect()
}
