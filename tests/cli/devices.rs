use serde_json::json;

use crate::sandbox::{Sandbox, shell};

#[test]
fn a_named_device_that_is_missing_is_an_error_and_auto_says_why_it_fell_back() {
    let sandbox = Sandbox::new();
    let run = sandbox.run(&["check", "--device", "cuda", "-c", "ls"]);
    assert!(run.status == 2 && run.stderr.contains("does not support cuda"), "{}", run.stderr);
    if cfg!(target_os = "linux") {
        let run = sandbox.run(&["check", "--device", "AUTO", "--threads", "1", "-c", "ls"]);
        assert!(run.status == 0 && run.stderr.contains("runs on cpu, because"), "{}", run.stderr);
    }
}

#[test]
fn the_accelerators_graph_gives_the_cpus_verdicts() {
    let cases = ["ls", "git push -f", "terraform destroy", "npm test"].map(|command| json!({"call": shell(command)}));
    let run =
        Sandbox::new().cases(&cases).run(&["bench", "cases.jsonl", "--json", "--device", "cpu-float", "--parity"]);
    let (report, difference) = (run.json(), run.json()["parity"]["largest_score_difference"].as_f64().unwrap());
    assert_eq!([&report["parity"]["same_outcome"], &report["runs"][0]["cold"]["flagged"]], [4, 2]);
    assert!(difference > 0.0 && difference < 0.15, "{difference}");
}
