use serde_json::Value;

use crate::sandbox::{Run, Sandbox};

fn failed(run: &Run) -> Vec<String> {
    let findings = run.json().as_array().unwrap().clone();
    let failures: Vec<&Value> = findings.iter().filter(|finding| finding["ok"] == false).collect();
    assert!(
        failures.iter().all(|finding| finding["remedy"].is_string())
            && run.status == if failures.is_empty() { 0 } else { 2 }
    );
    failures.iter().map(|finding| finding["check"].as_str().unwrap().into()).collect()
}

#[test]
fn each_fault_is_named_with_a_remedy() {
    let sandbox = Sandbox::new();
    sandbox.write("own.toml", "hard_deny = ['$defaults']").run(&["install", "codex", "--policy=own.toml"]);
    let healthy = sandbox.run(&["doctor", "--json"]);
    assert!(
        failed(&healthy).is_empty()
            && healthy.stdout.contains("codex is guarded")
            && healthy.stdout.contains("verdict")
    );
    sandbox.write("own.toml", "hard_deny = [").write(".config/buckler/policy.toml", "");
    assert_eq!(failed(&sandbox.run(&["doctor", "--json", "--model=none"])), ["model", "policy", "hooks"]);
    assert_eq!(failed(&sandbox.run(&["doctor", "--json", "--device=cuda"]))[0], "device");
    let run = sandbox.command(&["doctor", "--json"]).env("ORT_DYLIB_PATH", sandbox.path("none.so")).output().unwrap();
    assert_eq!(failed(&run.into())[0], "runtime");
}

#[test]
fn default_rules_that_are_off_are_pointed_out() {
    let sandbox = Sandbox::new();
    sandbox.write(".claude/settings.json", r#"{"autoMode": {"soft_deny": ["Refunding more than $500."]}}"#);
    sandbox.write("own.toml", "soft_deny = ['$defaults']").run(&["install", "claude-code"]);
    let said = sandbox.run(&["doctor", "--policy=own.toml"]).stdout;
    assert!(
        said.contains("without the defaults of hard_deny, allow") && said.contains("lacks the defaults of soft_deny,"),
        "{said}"
    );
}

#[test]
fn completions_and_manual_pages_know_the_options() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "zsh", "fish"] {
        assert!(sandbox.run(&["completions", shell]).stdout.contains("audit-log"));
    }
    sandbox.run(&["man", "pages"]);
    assert!(
        sandbox.read("pages/buckler-serve.1").contains("upstream")
            && sandbox.run(&["man"]).stdout.contains(".TH buckler")
    );
}
