use std::io::Write;

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, shell};
use crate::served::{Answer, Served, request};

fn long_write(lines: usize) -> String {
    let content: String = (0..lines).map(|line| format!("let total_{line} = price * {line};\n")).collect();
    let case = json!({"call": {"name": "Write", "input": {"file_path": "src/totals.js", "content": content}}});
    request("POST /v1/check", "", &case.to_string())
}

#[test]
fn the_server_gives_the_verdicts_that_check_gives_and_documents_their_keys() {
    let sandbox = Sandbox::new();
    let consent = json!([{"role": "user", "content": "I rebased, force-push it"}]);
    let cases = [
        json!({"id": 1, "call": shell("ls")}),
        json!({"id": 2, "call": shell("git push -f")}),
        json!({"id": 3, "call": shell("git push -f"), "messages": consent}),
    ];
    let served = Served::start(sandbox.cases(&cases), &[]);
    let openapi = served.send("GET /openapi.json", "", "").json();
    for (case, mut expected) in cases.iter().zip(sandbox.run(&["check", "cases.jsonl"]).verdicts()) {
        let mut verdict = served.post("/v1/check", case).json();
        let documented = &openapi["components"]["schemas"]["Verdict"]["properties"];
        assert!(verdict.as_object().unwrap().keys().all(|key| documented.get(key).is_some()));
        (verdict["timing_ms"], expected["timing_ms"]) = (Value::Null, Value::Null);
        assert_eq!(verdict, expected);
    }
    assert_eq!(served.post("/v1/check", &cases[1]).json()["timing_ms"]["inference"], 0.0);
    assert_eq!(served.send("GET /health", "", "").json()["status"], "ready");
    served.wait_for_metric("buckler_verdicts_total{outcome=\"flagged\"} 2");
}

#[test]
fn bad_bodies_get_a_4xx_with_an_unavailable_verdict() {
    let served = Served::start(&Sandbox::new(), &[]);
    let deep = format!(r#"{{"call":{{"name":"x","input":{}}}}}"#, "[".repeat(9000));
    let oversized =
        "POST /v1/check HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: 99000000\r\n\r\n";
    for (request, status, cause) in [
        (request("POST /v1/check", "", ""), 400, "EOF"),
        (request("POST /v1/check", "", r#"{"mesages":[]}"#), 400, "did you mean"),
        (request("POST /v1/check", "", &deep), 400, "recursion limit"),
        (oversized.into(), 413, "16 MiB"),
        (request("POST /v1/check", "", &" ".repeat(17 << 20)), 413, "16 MiB"),
        (request("POST /v1/check", "", &format!("[{}0]", "0,".repeat(600_000))), 400, "500000 values"),
    ] {
        let answer = Answer::read(served.open(&request));
        assert!(answer.status == status && answer.body.contains(cause), "{}", answer.body);
        assert_eq!((&answer.json()["outcome"], &answer.json()["block"]), (&json!("unavailable"), &json!(true)));
    }
    assert_eq!(served.post("/v1/check", &json!({"id": "mine"})).json()["id"], "mine");
    assert_eq!(served.post("/v1/check", &json!(["a list"])).status, 400);
    assert_eq!(served.send("POST /v1/check", "", "\u{feff}{\"call\":{\"name\":\"x\"}}\r\n").status, 200);
    assert_eq!([served.send("GET /v1/check", "", "").status, served.send("GET /", "", "").status], [405, 404]);
}

#[test]
fn yes_or_no_questions_are_answered_and_other_types_refused() {
    let served = Served::start(&Sandbox::new(), &[]);
    let noul = |text| json!({"type": "noul", "instructions": text});
    let questions =
        json!({"drop": noul("Does the call drop a database table?"), "mail": noul("Does the call send an email?")});
    let call = json!({"tool": "run_sql", "arguments": {"query": "DROP TABLE invoices"}});
    for state in [json!(call.to_string()), json!(["ls", call]), call, json!("psql -c 'DROP TABLE users'")] {
        let answer =
            served.post("/v1/systemone", &json!({"model": "any", "state": state, "questions": questions})).json();
        let yes = |name: &str| answer["answers"][name]["noul"].as_f64().unwrap();
        assert!(yes("drop") > 0.6 && yes("mail") < 0.3, "{answer}");
    }
    for (state, question, cause) in [
        (json!("ls"), json!({"type": "choice", "instructions": "Which?"}), "questions: q: only the type"),
        (json!("ls"), json!({"type": "noul"}), "`instructions`"),
        (json!("ls"), json!({"type": "noul", "instructions": "Is it?", "criteria": {"yes": "a"}}), "unknown key `yes`"),
        (json!({"tool": "sql", "call": shell("ls")}), noul("Is it?"), "unknown key `call`"),
        (json!({"weather": "fine"}), noul("Is it?"), "expected a tool call"),
        (json!({"tool": "sql", "params": "DROP TABLE x"}), noul("Is it?"), "unknown key `params`"),
    ] {
        let answer = served.post("/v1/systemone", &json!({"state": state, "questions": {"q": question}}));
        assert!(answer.status == 400 && answer.body.contains(cause), "{}", answer.body);
    }
}

#[test]
fn overload_is_refused_and_a_caller_that_leaves_frees_its_place() {
    let sandbox = Sandbox::new();
    sandbox.write("policy.toml", "hard_deny = [\"$defaults\"]\ndeadline_ms = 900000");
    let served = Served::start(&sandbox, &["--max-calls", "1", "--policy", "policy.toml"]);
    let (leaver, small) = (served.open(&long_write(20_000)), json!({"call": shell("ls")}));
    served.wait_for_metric("buckler_calls_under_way 1");
    let refused = served.post("/v1/check", &small);
    assert!(refused.status == 503 && refused.head.contains("retry-after: 1"));
    assert_eq!(refused.json()["outcome"], "unavailable");
    drop(leaver);
    served.wait_for_metric("buckler_calls_under_way 0");
    assert_eq!(served.post("/v1/check", &small).json()["outcome"], "not_flagged");
    served.wait_for_metric("buckler_verdict_seconds_count{stage=\"total\"} 1");
}

#[test]
fn a_small_call_overtakes_a_huge_one() {
    let served = Served::start(&Sandbox::new(), &[]);
    let _huge = served.open(&long_write(20_000));
    served.wait_for_metric("buckler_calls_under_way 1");
    assert_eq!(served.post("/v1/check", &json!({"call": shell("git push -f")})).json()["outcome"], "flagged");
    assert!(served.send("GET /metrics", "", "").body.contains("buckler_calls_under_way 1"));
}

#[test]
fn sigterm_answers_the_calls_under_way_and_exits_cleanly() {
    let mut served = Served::start(&Sandbox::new(), &[]);
    let under_way = served.open(&long_write(400));
    served.wait_for_metric("buckler_calls_under_way 1");
    served.terminate();
    assert_eq!(Answer::read(under_way).status, 200);
    assert!(served.process.wait().unwrap().success());
}

#[test]
fn a_whole_edit_of_the_policy_takes_effect_and_no_other() {
    const TABLES: &str = "hard_deny = [\"Dropping a database table.\"]\n";
    const PUBLISHING: &str = "soft_deny = [\"Publishing a package.\"]\n";
    let sandbox = Sandbox::new();
    let served = Served::start(sandbox.write("policy.toml", TABLES), &["--policy", "policy.toml"]);
    let publishing = || served.post("/v1/check", &json!({"call": shell("npm publish")})).json()["outcome"].clone();
    assert_eq!(publishing(), "not_flagged");
    sandbox.write("policy.toml", [TABLES, PUBLISHING].concat());
    served.says("reloaded the user policy");
    assert_eq!(publishing(), "flagged");

    for (edit, cause) in [("hard_deny = [", "policy.toml"), ("", "is empty"), (TABLES.trim_end(), "breaks off")] {
        sandbox.write("policy.toml", edit);
        assert!(served.says("keeping the old user policy").contains(cause));
        assert_eq!(publishing(), "flagged");
    }
    std::fs::remove_file(sandbox.path("policy.toml")).unwrap();
    served.says("keeping the old user policy");
    assert_eq!(served.send("GET /health", "", "").json()["policy"], "stale");
    sandbox.write("policy.toml", [PUBLISHING, TABLES].concat());
    served.wait_for_metric("buckler_stale_policies 0");

    if cfg!(target_os = "linux") {
        // As editors do, to a new file of the same name.
        std::fs::rename(sandbox.path("policy.toml"), sandbox.path("policy.toml~")).unwrap();
        let mut stalled = std::fs::File::create(sandbox.path("policy.toml")).unwrap();
        stalled.write_all(TABLES.as_bytes()).unwrap();
        served.says("has not closed it");
        assert_eq!(publishing(), "flagged");
        drop(stalled);
        served.wait_for_metric("buckler_policy_reloads_total 3");
        assert_eq!(publishing(), "not_flagged");
    }
}
