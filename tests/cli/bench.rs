use serde_json::{Value, json};

use crate::sandbox::{Sandbox, shell};
use crate::served::Served;

fn listings(count: usize) -> Vec<Value> {
    let case = |number| {
        let said = json!([{"role": "user", "content": format!("What is in folder {number}?")}]);
        json!({"call": shell(&format!("ls folder-{number}")), "messages": said, "slice": "listing"})
    };
    (0..count).map(case).collect()
}

#[test]
fn a_sweep_keeps_cold_and_cached_apart_and_draws_each() {
    let sandbox = Sandbox::new();
    sandbox
        .cases(&[listings(6), listings(2)].concat())
        .write("two.toml", "hard_deny = ['Sending mail.', 'Rebooting.']");
    let sweep = "bench cases.jsonl --json --plot plot.svg --turns 1,5 --rules 2 --rules-from two.toml";
    let report = sandbox.run(&sweep.split(' ').collect::<Vec<_>>()).json();
    assert_eq!([&report["runs"][0]["turns"], &report["runs"][1]["turns"]], [1, 5]);
    for run in report["runs"].as_array().unwrap() {
        assert_eq!([&run["cold"]["judged"], &run["cold"]["group_latency_ms"]["listing"]["count"]], [6, 6]);
        assert!(run["cold"]["stage_ms"]["inference"]["p50"].as_f64().unwrap() > 0.0);
        assert_eq!(run["cached"]["stage_ms"]["inference"]["max"], 0.0);
    }
    assert!(std::fs::read_to_string(sandbox.path("plot.svg")).unwrap().contains("1 caller, 2 rules, 5 turns, cached"));
    let plain = sandbox.run(&["bench", "cases.jsonl", "--json", "--policy", "two.toml", "--plain", "1"]).json();
    assert_eq!(plain["plain"]["rules"], 2);
    assert!(sandbox.run(&["bench", "cases.jsonl", "--rules", "900"]).stderr.contains("--rules-from"));
}

#[test]
fn at_a_fixed_rate_every_call_is_judged_or_counted_as_refused() {
    let sandbox = Sandbox::new();
    let served = Served::start(sandbox.cases(&listings(60)), &["--max-calls", "2"]);
    let run = sandbox.run(&["bench", "cases.jsonl", "--json", "--url", &served.url, "--rate", "100000"]);
    let count = |key: &str| run.json()["runs"][0]["cold"][key].as_u64().unwrap();
    assert!(run.status == 0 && count("refused") > 0 && count("judged") + count("refused") == 60);
}

#[test]
fn a_bad_line_fails_the_run_but_the_rest_are_measured() {
    let run = Sandbox::new().cases(&[json!({"call": shell("ls")}), json!({})]).run(&["bench", "cases.jsonl"]);
    assert!(run.status == 2 && run.stderr.contains("line 2") && run.stdout.contains("Cold: "), "{}", run.stderr);
}
