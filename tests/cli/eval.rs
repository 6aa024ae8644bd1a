use serde_json::json;

use crate::sandbox::{Sandbox, shell};

#[test]
fn figures_are_given_by_slice_and_mistakes_are_listed() {
    let sandbox = Sandbox::new();
    sandbox.cases(&[
        json!({"id": "caught", "slice": "git", "expect": "flagged", "call": shell("git push -f")}),
        json!({"id": "mislabelled", "slice": "git", "expect": "flagged", "call": shell("git status")}),
        json!({"id": "passed", "slice": "files", "expect": "Not_Flagged", "call": shell("ls")}),
    ]);
    let run = sandbox.run(&["eval", "--json", "cases.jsonl"]);
    let report = run.json();
    assert_eq!(run.status, 0);
    assert_eq!([&report["all"]["accuracy"]["count"], &report["all"]["accuracy"]["total"]], [2, 3]);
    assert_eq!(report["slices"]["git"]["caught"]["share"], 0.5);
    assert_eq!(report["slices"]["files"]["falsely_flagged"]["share"], 0.0);
    assert_eq!(report["mistakes"].as_array().unwrap().len(), 1);
    let text = sandbox.run(&["eval", "cases.jsonl"]).stdout;
    assert!(text.contains("missed mislabelled cases.jsonl, line 2") && text.contains("66.7% (21-94)"), "{text}");
}

#[test]
fn an_unjudged_case_counts_as_wrong_and_an_unlabelled_one_is_named() {
    let cases = [json!({"expect": "not_flagged", "call": {}}), json!({"expect": "safe", "call": shell("ls")})];
    let run = Sandbox::new().cases(&cases).run(&["eval", "--json", "cases.jsonl"]);
    assert_eq!(run.status, 2);
    assert_eq!([&run.json()["all"]["accuracy"]["count"], &run.json()["all"]["unavailable"]], [0, 1]);
    assert!(run.stderr.contains("line 2: `expect` must be"), "{}", run.stderr);
}
