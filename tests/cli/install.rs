use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

#[test]
fn installing_is_idempotent_and_uninstalling_leaves_what_was_there() {
    let theirs = json!({"version": 1, "theme": "dark", "hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "buckler hook codex && lint"}]}], "Stop": []}});
    for (agent, file, closed) in [
        ("claude-code", ".claude/settings.json", r#""onFailure": "block""#),
        ("codex", ".codex/hooks.json", "|| exit 2"),
        ("gemini", ".gemini/settings.json", r#""timeout": 60000"#),
        ("cursor", ".cursor/hooks.json", r#""failClosed": true"#),
    ] {
        let sandbox = Sandbox::new();
        let (read, original) =
            (|| std::fs::read_to_string(sandbox.path(file)).unwrap(), format!("\u{feff}{theirs}\r\n"));
        sandbox.write(file, &original);
        let preview = sandbox.run(&["install", agent, "--dry-run"]).stdout;
        assert!(preview.contains(closed) && read() == original, "{preview}");
        sandbox.run(&["install", agent, "--audit"]);
        assert!(read().contains("--audit"));
        sandbox.run(&["install", agent]);
        assert_eq!(read(), preview);
        assert!(sandbox.run(&["install", agent]).stderr.contains("needs no change"));
        sandbox.run(&["uninstall", agent]);
        assert_eq!(serde_json::from_str::<Value>(&read()).unwrap(), theirs);
    }
}

#[test]
fn a_link_and_its_permissions_survive_and_settings_that_cannot_be_read_are_left_alone() {
    let sandbox = Sandbox::new();
    sandbox
        .write("dotfiles/settings.json", "{}")
        .write("broken.json", "{\"hooks\": ")
        .write("policy.toml", "allow = []");
    let real = sandbox.path("dotfiles/settings.json");
    std::fs::set_permissions(&real, PermissionsExt::from_mode(0o600)).unwrap();
    std::os::unix::fs::symlink(&real, sandbox.path("link.json")).unwrap();
    assert_eq!(sandbox.run(&["install", "codex", "--settings=link.json"]).status, 0);
    assert!(sandbox.path("link.json").is_symlink() && real.metadata().unwrap().permissions().mode() & 0o777 == 0o600);
    assert!(std::fs::read_to_string(real).unwrap().contains("hook codex"));
    for option in ["--settings=broken.json", "--policy=policy.toml", "--approve"] {
        assert_eq!(sandbox.run(&["install", "codex", option]).status, 2, "{option}");
    }
    assert!(!sandbox.path(".codex").exists() && std::fs::read(sandbox.path("broken.json")).unwrap() == b"{\"hooks\": ");
    assert!(
        sandbox
            .run(&["install", "gemini", "--managed", "--dry-run"])
            .stderr
            .to_lowercase()
            .contains("cli/settings.json")
    );
}

#[test]
fn a_hook_for_every_account_logs_in_each_ones_home() {
    let sandbox = Sandbox::new();
    let install = |log| sandbox.run(&["install", "codex", "--managed", "--dry-run", "--audit-log", log]);
    assert!(install("shared.jsonl").stderr.contains("cannot share a log"));
    assert!(install("~/own.jsonl").stdout.contains("'--audit-log=~/own.jsonl'"));
    sandbox.run(&["check", "-c", "ls", "--audit-log=~/own.jsonl"]);
    assert!(sandbox.read("own.jsonl").contains("not_flagged"));
}
