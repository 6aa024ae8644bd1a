//! Text as a policy file, a `classifier_context` and Claude Code's settings. What is read is then applied.

#![no_main]

use std::sync::LazyLock;

use buckler::internals::parse_json;
use buckler::{Call, Case, Permissions, Policy, Source};
use buckler_fuzz::{Mutator, judge_by_fallback};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use serde_json::json;

const SYNTAX: &[&str] =
    &["nan", "inf", "1979-05-27T07:32:00Z", "'''", "[[allow]]\n", "Read(", "Edit(", "Bash(", ")", "**", "é", "İ", "😀"];

static MUTATOR: LazyLock<Mutator> =
    LazyLock::new(|| Mutator::new(&["policy", "fallback/patterns.rs", "input/rule.rs"], SYNTAX));

fn case(call: Call) -> Case {
    let mut case = Case::new(call);
    (case.cwd, case.context.home) = (Some("/fuzz/project".into()), Some("/fuzz".into()));
    case
}

fuzz_target!(|text: &str| {
    if let Ok(policy) = text.parse::<Policy>() {
        let mut case = case(Call::new("Read", json!({ "file_path": "src/main.rs" })));
        case.rules = Some(policy);
        judge_by_fallback(&case);
    }
    let Ok(document) = parse_json(text) else { return };
    for with_defaults in [false, true] {
        Policy::from_classifier_context(&document, with_defaults).ok();
    }
    let Ok(permissions) = Permissions::from_settings(&document, "/fuzz/project".as_ref()) else { return };
    let calls = [
        Call::shell("git push origin main && cat ~/.ssh/config > src/é.txt"),
        Call::new("WebFetch", json!({ "url": "https://docs.example.com/a" })),
        Call::new("mcp__db__query", json!({ "sql": "select 1" })),
    ];
    for mut case in calls.map(case) {
        case.context.permissions.push((Source::User, permissions.clone()));
        judge_by_fallback(&case);
    }
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    MUTATOR.mutate(data, size, max_size, seed)
});
