use serde_json::{Value, json};

use crate::sandbox::{Run, Sandbox, in_project};

fn rules_of(policy: &str) -> Run {
    Sandbox::new().write("policy", policy).run(&["rules", "--json", "--policy", "policy"])
}

fn counts(run: &Run) -> [usize; 3] {
    let rules = run.json()["policies"][0]["rules"].as_array().unwrap().clone();
    ["hard_deny", "soft_deny", "allow"].map(|list| rules.iter().filter(|rule| rule["list"] == list).count())
}

#[test]
fn with_no_file_the_defaults_apply() {
    assert_eq!(counts(&Sandbox::new().run(&["rules", "--json"])), [1, 72, 16]);
}

#[test]
#[cfg(target_os = "linux")]
fn the_users_file_is_found_and_said_to_switch_the_defaults_off() {
    let shown = Sandbox::new()
        .write(".config/buckler/policy.toml", "soft_deny = ['Sending \u{202e}mail.']")
        .run(&["rules"])
        .stdout;
    assert!(
        shown.contains(r"Sending \u{202e}mail.")
            && shown.contains("default rules are off in hard_deny, soft_deny, allow"),
        "{shown}"
    );
}

#[test]
fn rules_get_their_ids_names_and_thresholds() {
    let policy = "\u{feff}soft_deny = ['Mail: Sending mail.', {id = 'pay', instructions = 'Paying.', threshold = 0.5}]\r\nallow = ['Drafts.']";
    let rules = rules_of(policy).json()["policies"][0]["rules"].clone();
    let brief = |rule: &Value| json!([rule["id"], rule["name"], rule["threshold"]]);
    let expected =
        [json!(["soft_deny:0", "Mail", 0.6]), json!(["pay", "pay", 0.5]), json!(["allow:0", "allow:0", 0.7])];
    assert_eq!(rules.as_array().unwrap().iter().map(brief).collect::<Vec<_>>(), expected);
}

#[test]
fn each_format_keeps_its_own_meaning() {
    for (policy, expected) in [
        (r#"{"soft_deny": ["x"]}"#, [0, 1, 0]),
        (r#"{"v": 1.0, "auto_mode": {"soft_deny": ["x", "$defaults"]}}"#, [0, 73, 0]),
        (r#"{"model": "m", "autoMode": {"soft_deny": ["x"]}}"#, [1, 1, 16]),
        (r#"{"permissions": {}}"#, [1, 72, 16]),
        (&std::fs::read_to_string(in_project("examples/policy.toml")).unwrap(), [2, 74, 17]),
    ] {
        assert_eq!(counts(&rules_of(policy)), expected, "{policy}");
    }
}

#[test]
fn a_slip_is_an_error_and_never_an_empty_policy() {
    for (policy, cause) in [
        ("soft_denny = ['x']", "did you mean `soft_deny`"),
        (r#"{"autoMode": {"hardDeny": ["x"]}}"#, "did you mean `hard_deny`"),
        ("soft_deny = ['$default']", "did you mean `$defaults`"),
        ("allow = ['x']", "no deny rule"),
        ("", "no deny rule"),
        ("soft_deny = 'x'", "soft_deny: expected a list"),
        ("soft_deny = [{id = 'A B', instructions = 'x'}]", "soft_deny[0]: the id"),
        ("soft_deny = [{id = 'a', instructions = 'x', threshold = 60}]", "from 0 to 1"),
        ("soft_deny = [{id = 'a', instructions = 'x'}]\nallow = [{id = 'a', instructions = 'y'}]", "used twice"),
        ("soft_deny = ['x']\nversion = 2", "version 1, not 2"),
        (&format!("soft_deny = [{{id = 'a', instructions = '{}'}}]", "é".repeat(8001)), "at most 8000"),
    ] {
        let run = rules_of(policy);
        assert!(run.status == 2 && run.stderr.contains("policy: ") && run.stderr.contains(cause), "{}", run.stderr);
    }
}
