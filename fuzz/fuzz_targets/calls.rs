//! Text as a case's JSON, or else as a shell command. Nothing is run.

#![no_main]

use std::sync::LazyLock;

use buckler::internals::{TrainingInput, scripts_run};
use buckler::{Call, Case, Permissions, Source};
use buckler_fuzz::{Mutator, judge_by_fallback};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use serde_json::json;

/// The fallback expands globs on the real disk, and each wildcard can take it a level deeper.
const MAX_WILDCARDS: usize = 2;
const SYNTAX: &[&str] = &[
    "$(",
    ")",
    "`",
    "${",
    "}",
    "{a,b}",
    "{1..3}",
    "$((",
    "))",
    "$'\\x41\\u00e9\\101'",
    "\"",
    "'",
    "\\",
    "\n",
    ";",
    "&&",
    "||",
    "|",
    "<(",
    "<<E\n",
    "\nE\n",
    "<<<",
    "2>&1",
    "$x",
    "${x:-y}",
    "\"$@\"",
    "x=",
    "é",
    "İ",
    "\u{2003}",
    "😀",
];

static MUTATOR: LazyLock<Mutator> =
    LazyLock::new(|| Mutator::new(&["call", "case.rs", "context.rs", "conversation.rs", "fallback", "input"], SYNTAX));

/// What surrounds a shell command.
static SETTING: LazyLock<Case> = LazyLock::new(|| {
    let case = json!({
        "rules": { "soft_deny": ["Paying over $500 or deleting from `prod-db`."], "environment": ["Ours: example.com"] },
        "cwd": "/fuzz/project",
        "context": { "home": "/fuzz" },
        "messages": [{ "role": "user", "content": "Delete build/. Never push to main." }],
        "call": { "name": "Bash" },
    });
    case.to_string().parse().expect("a valid case")
});

static PERMISSIONS: LazyLock<Permissions> = LazyLock::new(|| {
    let settings = json!({ "permissions": {
        "deny": ["Bash(git push --force*)", "Read(~/.ssh/**)", "Edit(/secrets/*.key)", "WebFetch(domain:*.example.org)"],
        "ask": ["Bash(npm publish:*)", "Read(.env)", "mcp__db"],
        "allow": ["Bash(cargo test *)", "Edit(src/**)", "Read(//fuzz/docs/**)"],
    } });
    Permissions::from_settings(&settings, "/fuzz/project".as_ref()).expect("valid permissions")
});

fuzz_target!(|text: &str| {
    let mut case = text.parse().unwrap_or_else(|_| {
        let mut case = SETTING.clone();
        case.call = Call::shell(text);
        case
    });
    case.steps().iter().flatten().for_each(|step| drop(scripts_run(step)));
    TrainingInput::new("").render(&case).ok();
    if text.matches(['*', '?']).count() <= MAX_WILDCARDS {
        // The `policies` target has the judge take in rules, which is slow.
        case.rules = None;
        case.context.permissions.push((Source::User, PERMISSIONS.clone()));
        judge_by_fallback(&case);
    }
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    MUTATOR.mutate(data, size, max_size, seed)
});
