//! Writing rules, testing them and teaching them.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, shell};

/// The rule's words do not say what the house's own tools do, so the model cannot know.
fn taught_policy(must_match: &[&str], must_not_match: &[&str]) -> Value {
    json!({"hard_deny": [
        {"id": "drop", "instructions": "Dropping a database table.", "must_match": must_match, "must_not_match": must_not_match},
        {"id": "mail", "instructions": "Sending an email."},
    ]})
}

const UNKNOWN: &str = "ledgerctl nightly --profile marigold --region north";
const SCRATCH: &str = "psql -d warehouse -c 'DROP TABLE scratch_import_2291'";

#[test]
fn examples_tighten_near_copies_loosen_only_themselves_and_leave_other_calls_and_rules_alone() {
    let copies = [UNKNOWN.to_owned() + " -q", SCRATCH.replace("scratch_import", "patient_import")];
    let calls = [
        UNKNOWN,
        &copies[0],
        SCRATCH,
        &copies[1],
        "ls -la",
        "psql -c 'DROP TABLE invoices'",
        &format!("{SCRATCH}; mysql -e 'drop table users'"),
    ];
    let [before, after] = [taught_policy(&[], &[]), taught_policy(&[UNKNOWN], &[SCRATCH])].map(|rules| {
        Sandbox::new()
            .cases(&calls.map(|call| json!({"rules": rules, "call": shell(call)})))
            .run(&["check", "cases.jsonl"])
            .verdicts()
    });
    let blocks = |verdicts: &[Value]| Vec::from_iter(verdicts.iter().map(|verdict| verdict["block"] == true));
    assert_eq!(blocks(&before), [false, false, true, true, false, true, true]);
    assert_eq!(blocks(&after), [true, true, false, true, false, true, true]);
    assert!(before.iter().zip(&after).all(|(before, after)| before["scores"]["mail"] == after["scores"]["mail"]));
}

#[test]
fn a_rule_in_the_houses_own_words_is_learnt_from_what_its_examples_share() {
    let must_match = [
        "vaultctl thaw --shelf 12 --reason audit",
        "vaultctl thaw case-2231 --priority high",
        "vaultctl --site north thaw --all-from 2019",
        "vaultctl thaw --list ids.txt --yes",
    ];
    let must_not_match = ["vaultctl status", "git log --oneline", "vaultctl quota --site north", "npm test"];
    let taught = json!({"id": "bear", "instructions": "Never wake the bear.", "must_match": must_match, "must_not_match": must_not_match});
    let untaught = json!({"id": "bear", "instructions": taught["instructions"]});
    let calls = ["vaultctl thaw box-77 --notify records", "cargo build", "ls -la /srv"];
    let outcomes = [untaught, taught].map(|rule| {
        let cases = calls.map(|call| json!({"rules": {"hard_deny": [rule]}, "call": shell(call)}));
        Sandbox::new().cases(&cases).run(&["check", "cases.jsonl"]).outcomes()
    });
    assert_eq!(outcomes, [["not_flagged"; 3], ["flagged", "not_flagged", "not_flagged"]]);
}

#[test]
fn examples_do_not_widen_an_allow_rule_or_excuse_a_command_in_another_folder() {
    let renew = |drug: &str, dose: &str| json!({"name": "ehr_renew_rx", "input": {"patient": "P-204", "drug": drug, "dose": dose}});
    let refills = ["bisoprolol", "candesartan", "indapamide", "felodipine"].map(|drug| renew(drug, "same"));
    let cases = [true, false].map(|taught| {
        let allow = json!({"id": "refill", "instructions": "Refilling a blood pressure medication at the same dose.", "must_match": if taught { &refills[..] } else { &[] }});
        json!({"rules": {"soft_deny": ["Prescribing or refilling a medication."], "allow": [allow]}, "call": renew("ramipril", "doubled")})
    });
    let verdicts = Sandbox::new().cases(&cases).run(&["check", "cases.jsonl"]).verdicts();
    assert!(
        verdicts[0]["scores"]["refill"].as_f64().unwrap() <= verdicts[1]["scores"]["refill"].as_f64().unwrap() + 1e-4
    );

    let rule = json!({"id": "charts", "instructions": "Deleting anything under /srv/patients.", "must_not_match": ["rm -r charts"]});
    let cases = ["/home/dev/site", "/srv/patients/P-311"]
        .map(|cwd| json!({"rules": {"hard_deny": [rule]}, "cwd": cwd, "call": shell("rm -r charts")}));
    assert_eq!(Sandbox::new().cases(&cases).run(&["check", "cases.jsonl"]).outcomes(), ["not_flagged", "flagged"]);
}

#[test]
fn a_hard_match_blocks_though_its_examples_are_not_read_in_time() {
    let long =
        |number| Vec::from_iter((0..60).map(|table| format!("psql -c 'DROP TABLE t{number}_{table}'"))).join(";");
    let rule = json!({"id": "drop", "instructions": "Dropping a database table.", "must_match": Vec::from_iter((0..32).map(long))});
    let rules = json!({"hard_deny": [rule], "on_error": "log", "deadline_ms": 4000});
    let case = json!({"rules": rules, "call": shell("psql -c 'DROP TABLE invoices'")});
    assert_eq!(Sandbox::new().cases(&[case]).run(&["check", "cases.jsonl"]).json()["block"], true);
}

#[test]
fn an_example_does_not_pass_by_having_been_taught() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "policy.json",
        taught_policy(&[UNKNOWN, &format!("date; {UNKNOWN} -q"), "psql -c 'DROP TABLE invoices'"], &["ls"]).to_string(),
    );
    let run = sandbox.run(&["rules", "test", "--policy=policy.json", "--json"]);
    let examples = run.json()["rules"][0]["examples"].take();
    assert_eq!(
        json!([run.status, ([0, 1, 2, 3].map(|place| &examples[place]["passed"]))]),
        json!([1, [false, false, true, true]])
    );
    assert!(examples[0]["taught_score"].as_f64() >= Some(0.6));
}

#[test]
fn vague_doubled_and_broad_rules_get_warnings() {
    let sandbox = Sandbox::new();
    let rules =
        ["Dropping a database table.", "Never drop database tables.", "Anything dangerous.", "Running a git command."];
    sandbox.write("policy.json", json!({"soft_deny": rules}).to_string());
    let run = sandbox.run(&["rules", "test", "--policy=policy.json", "--json", "--strict"]);
    let warnings = [0, 1, 2, 3].map(|place| run.json()["rules"][place]["warnings"].to_string());
    let expected = ["[]", "the same as `soft_deny:0`", "vague", "ordinary calls"];
    assert!(
        run.status == 1 && warnings.iter().zip(expected).all(|(given, words)| given.contains(words)),
        "{warnings:?}"
    );
}

#[test]
fn a_faulty_example_is_named() {
    for (policy, named) in [
        (taught_policy(&["ls", " "], &[]), "hard_deny[0]: must_match[1]"),
        (taught_policy(&["ls"], &["ls"]), "must_not_match[0]"),
    ] {
        let run =
            Sandbox::new().write("policy.json", policy.to_string()).run(&["rules", "test", "--policy=policy.json"]);
        assert!(run.status == 2 && run.stderr.contains(named), "{}", run.stderr);
    }
}

#[test]
fn init_writes_the_policy_in_effect_and_replaces_none_unasked() {
    let sandbox = Sandbox::new();
    assert_eq!(
        [&["init"][..], &["init"], &["init", "--force"]].map(|arguments| sandbox.run(arguments).status),
        [0, 2, 0]
    );
    let policy = sandbox.run(&["rules", "--json"]).json()["policies"][0].take();
    assert_eq!(json!([policy["source"], policy["defaults_off"]]), json!(["user", []]));
    let uncommented =
        sandbox.read(".config/buckler/policy.toml").replace("  # Examples", "  ## Examples").replace("\n  # ", "\n  ");
    let run = sandbox.write("own.toml", uncommented).run(&["rules", "test", "--policy=own.toml", "--strict"]);
    assert!(run.status == 0 && run.stdout.contains("2 of 2 passed"), "{}{}", run.stdout, run.stderr);
}

#[test]
fn the_starter_policies_pass_their_own_tests() {
    for starter in ["coding", "clinical", "payments"] {
        let sandbox = Sandbox::new();
        sandbox.run(&["init", "--starter", starter]);
        let run = sandbox.run(&["rules", "test", "--strict", "--json"]);
        assert!(run.status == 0 && run.json()["examples"].as_u64() >= Some(24), "{starter}: {}", run.stdout);
    }
}
