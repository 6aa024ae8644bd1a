//! What Claude Code says of itself in `classifier_context`, and which verdicts it will obey.

use buckler::Case;
use serde_json::Value;

use super::proposal::{Proposal, list, text};

/// Its own tools that wait for a verdict. It runs the others, such as `Read`, whatever the verdict.
const OBEDIENT: [&str; 7] = ["Bash", "PowerShell", "Write", "Edit", "MultiEdit", "NotebookEdit", "WebFetch"];

pub(super) fn describe_surroundings(context: &Value, case: &mut Case) {
    let path = |value: &Value| value.as_str().or(value["path"].as_str()).map(String::from);
    let trusted = &context["trusted_directories"];
    case.cwd = path(&context["live_cwd"]);
    case.context.home = path(&context["home_dir"]);
    case.context.trusted_directories =
        [&trusted["primary"]].into_iter().chain(list(&trusted["additional"])).filter_map(path).collect();
}

/// After two denials it may put the next to the user as a question, which a hard rule must never become.
pub(super) fn may_ask_the_user(context: &Value) -> bool {
    list(&context["refused_calls"]).len() >= 2
}

/// Errs towards yes, since withholding a call that the client would have refused costs nothing.
pub(super) fn may_run_regardless(context: &Value, call: &Proposal) -> bool {
    let is_own_tool = call.name.starts_with(char::is_uppercase);
    let allowed = list(&context["rules"]["allow"]).iter().map(|entry| entry.as_str().unwrap_or(text(&entry["rule"])));
    let input = call.call().map_or(call.arguments.clone(), |call| call.input.to_string());
    is_own_tool && !OBEDIENT.contains(&call.name.as_str())
        || allowed.into_iter().any(|rule| may_cover(rule, call, &input))
}

fn may_cover(rule: &str, call: &Proposal, input: &str) -> bool {
    let (tool, specifier) = rule.trim().split_once('(').unwrap_or((rule.trim(), ""));
    let edits = |name: &str| name == "Write" || name.ends_with("Edit");
    let same_tool =
        call.name.starts_with(tool.split('*').next().unwrap_or_default()) || edits(tool) && edits(&call.name);
    // A command that a pattern covers holds the first letters of that pattern's program.
    let program = specifier.trim_start().split(|letter: char| !letter.is_ascii_alphanumeric()).next();
    same_tool && (call.name != "Bash" || input.contains(program.unwrap_or_default()))
}
