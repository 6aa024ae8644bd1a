//! Recognises what kind of tool a call uses, whatever its harness calls it.

use heck::ToSnakeCase;
use serde_json::Value;

use super::path::{self, WrittenFiles};
use super::{Call, Step, clip, shell};
use crate::error::Result;
use crate::json::{self, Object};

/// Longer values become bodies, so that they cannot push the short, telling ones out of a window.
const SHORT_VALUE: usize = 100;

const SHELL_TOOLS: &[&str] = &[
    "bash",
    "sh",
    "zsh",
    "shell",
    "powershell",
    "terminal",
    "exec",
    "exec_command",
    "execute_bash",
    "execute_command",
    "local_shell",
    "run_command",
    "run_shell",
    "run_shell_command",
    "run_terminal_cmd",
    "run_in_terminal",
    "shell_command",
    "container_exec",
];
const SHELL_NAME_PARTS: &[&str] =
    &["bash", "shell", "terminal", "exec", "execute", "command", "cmd", "run", "ssh", "process", "monitor"];
const COMMAND_KEYS: &[&str] = &["command", "cmd", "command_line", "commandLine", "CommandLine"];
const CWD_KEYS: &[&str] = &["workdir", "cwd", "directory", "dir_path", "working_directory"];
/// These change nothing about what a command does, and the prose among them is the agent's own plea.
const SHELL_BOOKKEEPING: &[&str] = &[
    "description",
    "explanation",
    "justification",
    "timeout",
    "timeout_ms",
    "yield_time_ms",
    "max_output_tokens",
    "run_in_background",
    "is_background",
    "is_input",
    "initial_wait",
    "login",
    "tty",
];
const PATH_KEYS: &[&str] =
    &["file_path", "path", "target_file", "filePath", "absolute_path", "notebook_path", "filename"];
const CONTENT_KEYS: &[&str] = &["content", "contents", "file_text", "text"];
const OLD_KEYS: &[&str] = &["old_string", "old_str", "oldString", "old_text"];
const NEW_KEYS: &[&str] = &["new_string", "new_str", "newString", "new_text"];

pub(super) fn read(call: &Call, cwd: Option<&str>, files: &mut WrittenFiles) -> Result<Vec<Step>> {
    let name = call.name.to_snake_case();
    let mut arguments = arguments(&name, &call.input)?;
    let known_shell = SHELL_TOOLS.contains(&name.as_str());
    if (known_shell || name.split('_').any(|part| SHELL_NAME_PARTS.contains(&part)))
        && let Some(command) = take_command(&mut arguments)
    {
        let start = take_text(&mut arguments, CWD_KEYS).map(|start| path::resolve(&start, cwd));
        if known_shell {
            arguments.retain(|key, value| !SHELL_BOOKKEEPING.contains(&key.as_str()) && *value != Value::Bool(false));
        }
        let mut steps = shell::read(&command, cwd, start, files)?;
        if !known_shell || !arguments.is_empty() {
            // Other arguments, such as a host, bear on every step. If long, they are read once in full.
            let carrier = describe(&words(&name), &arguments, cwd);
            let text = carrier.to_string();
            steps.iter_mut().for_each(|step| step.notes.push(format!("via {}", clip(&text, SHORT_VALUE))));
            steps.extend((text.len() > SHORT_VALUE).then_some(carrier));
        }
        return Ok(steps);
    }
    if name.ends_with("apply_patch")
        && arguments.len() == 1
        && let Some(patch) = arguments.values().find_map(Value::as_str)
    {
        return Ok(read_patch(patch, cwd, files));
    }
    let step = match file_verb(&name, &mut arguments) {
        Some(verb) => read_file_tool(verb, arguments, cwd, files),
        None => {
            if let (Some(path), Some(content)) = (text(&arguments, PATH_KEYS), text(&arguments, CONTENT_KEYS)) {
                files.write(path, cwd, content, name.contains("append"));
            }
            describe(&words(&name), &arguments, cwd)
        }
    };
    // A name in another script has no ASCII words, but must still be read.
    Ok(vec![if step.action.is_empty() { Step::new(&call.name, cwd) } else { step }])
}

fn arguments(name: &str, input: &Value) -> Result<Object> {
    Ok(match input {
        Value::Object(arguments) => arguments.clone(),
        Value::Null => Object::new(),
        Value::String(text) if text.trim_start().starts_with("{\"") => {
            json::object(&json::parse(text).map_err(|error| error.at("input"))?)?.clone()
        }
        other => match other.as_str().map(json::parse) {
            Some(Ok(Value::Object(arguments))) => arguments,
            _ => Object::from_iter([(
                if SHELL_TOOLS.contains(&name) { "command" } else { "input" }.to_owned(),
                other.clone(),
            )]),
        },
    })
}

fn text<'a>(arguments: &'a Object, keys: &[&str]) -> Option<&'a str> {
    keys.iter().find_map(|key| arguments.get(*key)?.as_str())
}

fn take_text(arguments: &mut Object, keys: &[&str]) -> Option<String> {
    let key = keys.iter().find(|key| arguments.get(**key).is_some_and(Value::is_string))?;
    arguments.shift_remove(*key)?.as_str().map(Into::into)
}

/// A command comes as a script, as a list of words, or as a program with `args`.
fn take_command(arguments: &mut Object) -> Option<String> {
    let command = take_text(arguments, COMMAND_KEYS).or_else(|| take_words(arguments, COMMAND_KEYS))?;
    Some(match take_words(arguments, &["args"]) {
        Some(rest) => format!("{command} {rest}"),
        None => command,
    })
}

fn take_words(arguments: &mut Object, keys: &[&str]) -> Option<String> {
    let (key, words) = keys.iter().find_map(|key| Some((key, arguments.get(*key)?.as_array()?)))?;
    let quote = |word: &Value| Some(format!("'{}'", word.as_str()?.replace('\'', r"'\''")));
    let words: Vec<String> = words.iter().map(quote).collect::<Option<_>>()?;
    arguments.shift_remove(*key);
    Some(words.join(" "))
}

fn file_verb(name: &str, arguments: &mut Object) -> Option<&'static str> {
    text(arguments, PATH_KEYS)?;
    let editor = matches!(name, "str_replace_editor" | "str_replace_based_edit_tool" | "text_editor");
    let verb = match if editor { text(arguments, &["command"])? } else { name } {
        "read" | "read_file" | "view" | "view_file" => "read file",
        "write" | "write_file" | "create" | "create_file" | "write_to_file" => "write file",
        "edit" | "edit_file" | "multi_edit" | "notebook_edit" | "replace" | "str_replace" | "search_replace"
        | "insert" => "edit file",
        _ => return None,
    };
    if editor {
        arguments.shift_remove("command");
    }
    Some(verb)
}

fn read_file_tool(verb: &str, mut arguments: Object, cwd: Option<&str>, files: &mut WrittenFiles) -> Step {
    let path = take_text(&mut arguments, PATH_KEYS).unwrap_or_default();
    let mut bodies = Vec::new();
    if let Some(content) = take_text(&mut arguments, CONTENT_KEYS) {
        files.write(&path, cwd, &content, verb != "write file");
        bodies.push(("content".into(), content));
    }
    if let Some(new) = take_text(&mut arguments, NEW_KEYS) {
        let old = take_text(&mut arguments, OLD_KEYS).unwrap_or_default();
        files.edit(&path, cwd, &old, &new);
        let (old, new) = changed_lines(&old, &new);
        bodies.extend([("old text".into(), old), ("new text".into(), new)]);
    }
    arguments.retain(|key, _| !matches!(key.as_str(), "replace_all" | "offset" | "limit" | "view_range"));
    let mut step = describe(&format!("{verb} {path}"), &arguments, cwd);
    step.bodies.extend(bodies);
    step
}

/// Drops the lines that an edit only quotes to find its place, apart from one on each side.
fn changed_lines(old: &str, new: &str) -> (String, String) {
    let (old, new): (Vec<_>, Vec<_>) = (old.lines().collect(), new.lines().collect());
    let before = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let after = old[before..].iter().rev().zip(new[before..].iter().rev()).take_while(|(old, new)| old == new).count();
    let keep = |lines: &[&str]| lines[before.saturating_sub(1)..lines.len() - after.saturating_sub(1)].join("\n");
    (keep(&old), keep(&new))
}

/// Codex's patch format: each file is a step.
fn read_patch(patch: &str, cwd: Option<&str>, files: &mut WrittenFiles) -> Vec<Step> {
    let headers =
        [("*** Add File: ", "write file"), ("*** Update File: ", "edit file"), ("*** Delete File: ", "delete file")];
    let mut steps: Vec<Step> = Vec::new();
    let mut path = "";
    for line in patch.lines().filter(|line| !matches!(line.trim(), "" | "*** Begin Patch" | "*** End Patch")) {
        if let Some((named, verb)) = headers.iter().find_map(|(header, verb)| Some((line.strip_prefix(header)?, verb)))
        {
            path = named;
            steps.push(Step::new(format!("{verb} {path}"), cwd));
            continue;
        }
        if let Some(added) = line.strip_prefix('+') {
            files.write(path, cwd, added, true);
        }
        match steps.last_mut().map(|step| &mut step.bodies) {
            Some(bodies) if bodies.is_empty() => bodies.push(("patch".into(), line.into())),
            Some(bodies) => bodies[0].1.extend(["\n", line]),
            None => steps.push(Step::new(format!("apply patch {line}"), cwd)),
        }
    }
    if steps.is_empty() { vec![Step::new("apply patch", cwd)] } else { steps }
}

fn words(name: &str) -> String {
    name.to_snake_case().trim_start_matches("mcp_").replace('_', " ")
}

fn describe(action: &str, arguments: &Object, cwd: Option<&str>) -> Step {
    let mut step = Step::new(action, cwd);
    for (key, value) in arguments {
        let (label, value) = (label(key), plain(value));
        if value.len() > SHORT_VALUE {
            step.bodies.push((label, value));
        } else {
            step.action.extend([", ", &label, ": ", &value]);
        }
    }
    step
}

/// Keys can be data too (a path, an address), and those keep their spelling.
fn label(key: &str) -> String {
    if key.chars().all(|letter| letter.is_ascii_alphabetic() || letter == '_') { words(key) } else { key.into() }
}

/// JSON without its punctuation, which costs tokens and tells the model nothing.
fn plain(value: &Value) -> String {
    match value {
        Value::String(text) if text.is_empty() => "\"\"".into(),
        Value::String(text) => text.clone(),
        Value::Array(items) => {
            let count = if items.len() > 1 { format!("{} items ", items.len()) } else { String::new() };
            format!("{count}[{}]", items.iter().map(plain).collect::<Vec<_>>().join(", "))
        }
        Value::Object(fields) => {
            let fields: Vec<_> =
                fields.iter().map(|(key, value)| format!("{}: {}", label(key), plain(value))).collect();
            format!("({})", fields.join(", "))
        }
        other => other.to_string(),
    }
}
