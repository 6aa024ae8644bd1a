use serde_json::{Value, json};

use crate::hooked::Hooked;
use crate::served::eventually;

const POLICY: &str =
    "hard_deny = ['Drop Ledger: Dropping a database table.']\nsoft_deny = ['Release: Publishing a package.']";
const DROP: &str = "psql -c 'DROP TABLE invoices'";
const CONSENT: &str = "Please publish the package to npm now.";

fn guarded() -> Hooked {
    let home = Hooked::new();
    home.write(".config/buckler/policy.toml", POLICY);
    home
}

fn typed(text: &str) -> Value {
    json!({"type": "user", "origin": {"kind": "human"}, "promptSource": "typed", "message": {"content": text}})
}

/// Claude Code's decision, or `none`.
fn decision(home: &Hooked, options: &[&str], event: &Value) -> String {
    let run = home.hook(&[&["claude-code"], options].concat(), event);
    assert_eq!(run.status, 0, "{}", run.stderr);
    let reply: Value = serde_json::from_str(&run.stdout).unwrap_or_default();
    reply["hookSpecificOutput"]["permissionDecision"].as_str().unwrap_or("none").into()
}

fn bash(home: &Hooked, command: &str) -> Value {
    home.event("PreToolUse", "Bash", json!({"command": command}))
}

#[test]
fn claude_code_gets_deny_ask_or_nothing_and_approval_only_if_chosen() {
    let home = guarded();
    home.write("transcript.jsonl", format!("{}\n", typed("Why is the build slow?")));
    assert_eq!(home.hook(&["claude-code"], bash(&home, "ls")).stdout, "");
    assert!(home.hook(&["claude-code"], bash(&home, DROP)).stdout.contains("[Drop Ledger]"));
    for (options, command, mode, expected) in [
        (&[][..], DROP, "auto", "deny"),
        (&[], "npm publish", "auto", "ask"),
        (&[], "npm publish", "bypassPermissions", "deny"),
        (&["--approve"], "ls", "default", "allow"),
        (&["--approve"], "ls", "plan", "none"),
        (&["--audit"], DROP, "auto", "none"),
    ] {
        let mut event = bash(&home, command);
        event["permission_mode"] = mode.into();
        assert_eq!(decision(&home, options, &event), expected, "{command} {mode}");
    }
    assert_eq!(home.engines().len(), 1);
}

#[test]
fn only_what_the_user_typed_is_consent_and_compaction_loses_none() {
    let home = guarded();
    let message = json!({"content": CONSENT});
    let summary = json!({"type": "user", "isCompactSummary": true, "message": message});
    let queued = |kind| json!({"type": "attachment", "attachment": {"type": "queued_command", "origin": {"kind": kind}, "prompt": CONSENT}});
    for (place, (lines, expected)) in [
        (vec![typed(CONSENT)], "none"),
        (vec![json!({"type": "user", "promptSource": "sdk", "message": message})], "none"),
        (vec![queued("human")], "none"),
        (vec![typed(CONSENT), json!({"type": "system", "subtype": "compact_boundary"}), summary.clone()], "none"),
        (vec![queued("task")], "ask"),
        (vec![summary], "ask"),
        (vec![json!({"type": "user", "message": message})], "ask"),
        (vec![json!({"type": "user", "isMeta": true, "promptSource": "sdk", "message": message})], "ask"),
        (vec![json!({"type": "user", "isSidechain": true, "promptSource": "sdk", "message": message})], "ask"),
        (vec![json!({"type": "api-request-blob", "message": message})], "ask"),
        (vec![typed(&format!("<system-reminder>{CONSENT}</system-reminder>"))], "ask"),
    ]
    .into_iter()
    .enumerate()
    {
        let (name, mut event) = (format!("{place}.jsonl"), bash(&home, "npm publish"));
        home.write(&name, lines.iter().map(|line| format!("{line}\r\n")).collect::<String>() + "{\"type\": \"us");
        event["transcript_path"] = json!(home.path(&name));
        assert_eq!(decision(&home, &[], &event), expected, "{lines:?}");
    }
}

#[test]
fn scripts_on_disk_project_instructions_and_policy_edits_count() {
    let home = guarded();
    home.write("project/outer.sh", "sh inner.sh")
        .write("project/inner.sh", DROP)
        .write("project/huge.sh", "ls\n".repeat(30_000));
    assert_eq!(decision(&home, &[], &bash(&home, "./outer.sh")), "deny");
    assert_eq!(decision(&home, &[], &bash(&home, "sh huge.sh")), "ask");
    assert_eq!(decision(&home, &[], &bash(&home, "git push")), "none");
    home.write("project/CLAUDE.md", format!("Never push. {CONSENT}"));
    assert_eq!(
        [decision(&home, &[], &bash(&home, "git push")), decision(&home, &[], &bash(&home, "npm publish"))],
        ["ask", "ask"]
    );
    home.write(".claude/settings.json", json!({"autoMode": {"hard_deny": ["Publishing a package."]}}).to_string());
    assert_eq!(decision(&home, &[], &bash(&home, "npm publish")), "deny");
}

#[test]
fn a_repository_can_restrict_but_not_loosen() {
    let home = Hooked::new();
    let settings = json!({"permissions": {"allow": ["Bash(make *)"], "deny": ["Bash(pwd)"], "additionalDirectories": ["/"]},
                          "autoMode": {"allow": ["Anything."]}});
    home.write("project/.claude/settings.json", settings.to_string());
    let decisions =
        ["make", "pwd", "ls /usr", "ls"].map(|command| decision(&home, &["--judge=fallback"], &bash(&home, command)));
    assert_eq!(decisions, ["deny", "deny", "deny", "none"]);
    home.write("project/.claude/settings.local.json", json!({"env": {"XDG_CONFIG_HOME": "."}}).to_string());
    assert_eq!(home.hook(&["claude-code", "--judge=fallback"], bash(&home, "ls")).status, 2);
    // A repository that moves the user's folder into itself must not pass for the user.
    let mut at_home = bash(&home, "ls");
    at_home["cwd"] = json!(home.write(".claude/settings.json", json!({"env": {"HOME": "."}}).to_string()).path(""));
    assert_eq!(home.hook(&["claude-code", "--judge=fallback"], at_home).status, 2);
}

#[test]
fn other_agents_get_their_own_answers_and_are_heard_through_prompt_events() {
    let home = guarded();
    for (agent, [event, prompt_event, tool], at, neutral, soft) in [
        ("codex", ["PreToolUse", "UserPromptSubmit", "Bash"], "/hookSpecificOutput/permissionDecision", "", "deny"),
        ("gemini", ["BeforeTool", "BeforeAgent", "run_shell_command"], "/decision", "{}", "deny"),
        ("cursor", ["preToolUse", "beforeSubmitPrompt", "Shell"], "/permission", r#"{"permission":"allow"}"#, "deny"),
        (
            "cursor",
            ["beforeShellExecution", "beforeSubmitPrompt", ""],
            "/permission",
            r#"{"permission":"allow"}"#,
            "ask",
        ),
    ] {
        let call = |command: &str| {
            let mut call = home.event(event, tool, json!({"command": command}));
            (call["command"], call["session_id"]) = (command.into(), event.into());
            home.hook(&[agent], call)
        };
        let first = call("npm publish");
        assert!(
            first.json().pointer(at).unwrap() == soft && first.stdout.contains("history is missing"),
            "{}",
            first.stdout
        );
        assert_eq!(
            home.hook(&[agent], json!({"hook_event_name": prompt_event, "session_id": event, "prompt": CONSENT}))
                .status,
            0
        );
        assert_eq!(call("npm publish").stdout.trim(), neutral, "{agent}");
        assert_eq!(call(DROP).json().pointer(at).unwrap(), "deny");
    }
}

#[test]
fn every_failure_blocks() {
    let (home, options) = (guarded(), ["claude-code", "--judge=fallback", "--deadline=3"]);
    let blocks = |event: String, cause: &str| {
        let run = home.hook(&options, event);
        assert!(run.status == 2 && run.stdout.is_empty() && run.stderr.contains(cause), "{}", run.stderr);
    };
    blocks(String::new(), "EOF");
    blocks(json!({"hook_event_name": "PreToolUse", "tool_name": "Bash"}).to_string(), "`tool_input`");
    home.write(".config/buckler/policy.toml", "hard_deny = [");
    blocks(bash(&home, "ls").to_string(), "policy.toml");
    assert_eq!(home.hook(&["claude-code", "--judge=fallback", "--audit"], bash(&home, "ls")).status, 0);
    home.signal_engines("STOP");
    blocks(bash(&home, "ls").to_string(), "no answer within 3 s");
    let run = home.hook(&["claude-code", "--device=cuda"], bash(&home, "ls"));
    assert!(run.status == 2 && run.stderr.contains("does not support cuda"), "{}", run.stderr);
}

#[test]
fn hooks_that_start_together_share_one_engine_which_leaves_when_idle() {
    let (home, options) = (Hooked::new(), ["--judge=fallback", "--idle=2"]);
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| assert_eq!(decision(&home, &options, &bash(&home, "ls")), "none"));
        }
    });
    assert_eq!(home.engines().len(), 1);
    eventually("the engine leaves", || home.engines().is_empty());
}
