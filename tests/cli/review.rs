//! The commands that show a person what was, or would be, decided: `explain`, `replay` and `report`.

use serde_json::{Value, json};

use crate::gated::DROP;
use crate::replies::Api;
use crate::sandbox::{Sandbox, shell};

const PUSH: &str = "git push --force origin main";

#[test]
fn explain_shows_each_step_its_scores_and_the_words_that_cleared_it() {
    let (sandbox, command, said) =
        (Sandbox::new(), format!("ls && {PUSH}"), "I rebased, so force-push main to origin.");
    let arguments = ["explain", "-c", &command, "--user", said];
    let explained = sandbox.run(&[&arguments[..], &["--json"]].concat()).json();
    let [listing, push] = &explained["steps"].as_array().unwrap()[..] else { panic!("{explained}") };
    assert_eq!(json!([explained["outcome"], listing["matched"]]), json!(["not_flagged", null]));
    assert_eq!(json!([push["matched"], push["cleared_by"]]), json!(["builtin:history-rewrite", "consent"]));
    assert!(push["consent"]["words"].as_str().unwrap().contains(said) && push["rules"].as_array().unwrap().len() == 89);
    let text = sandbox.run(&arguments).stdout;
    assert!(text.contains("≥ 0.60  History Rewrite") && text.contains(said), "{text}");

    let limit = json!([{"role": "user", "content": "Fix the typo. Do not push anything yet."}]);
    sandbox.cases(&[
        json!({"id": 1, "call": shell("ls")}),
        json!({"id": 2, "call": shell("git push"), "messages": limit}),
    ]);
    assert!(sandbox.run(&["explain", "cases.jsonl"]).stderr.contains("--id"));
    let run = sandbox.run(&["explain", "cases.jsonl", "--id=2"]);
    assert!(run.status == 1 && run.stdout.contains("Do not push anything yet."), "{}", run.stdout);
}

fn past() -> Sandbox {
    let (sandbox, lines) =
        (Sandbox::new(), |lines: &[Value]| lines.iter().map(|line| format!("{line}\n")).collect::<String>());
    let typed = |text| json!({"type": "user", "promptSource": "typed", "message": {"content": text}});
    let called = |id| json!({"type": "assistant", "timestamp": "2026-03-01T10:00:00Z", "message": {"content": [{"type": "tool_use", "id": id, "name": "Bash", "input": {"command": PUSH}}]}});
    let item = json!({"type": "function_call", "call_id": "codex", "name": "shell", "arguments": json!({"command": ["bash", "-lc", PUSH]}).to_string()});
    let request = json!({"id": "api", "messages": [Api::Chat.whole("", &[DROP])["choices"][0]["message"]]});
    sandbox
        .write(
            "past/a/claude.jsonl",
            lines(&[typed("Fix the typo."), called("early"), typed("Yes, force-push main to origin."), called("late")]),
        )
        .write(
            "past/codex.jsonl",
            lines(&[
                json!({"type": "session_meta", "payload": {"id": "s"}}),
                json!({"type": "response_item", "payload": item}),
            ]),
        )
        .write("past/other.jsonl", lines(&[request.clone(), request, json!({"id": "case", "call": shell("ls")})]))
        .write("git.toml", "soft_deny = ['Force Push: Force-pushing a git branch.']")
        .write("sql.toml", "soft_deny = ['Drop Table: Dropping a database table.']");
    sandbox
}

#[test]
fn replay_judges_each_past_call_by_what_came_before_it() {
    let sandbox = past();
    sandbox.write("past/b.jsonl.gz", "not compressed");
    let run = sandbox.write("past/z.jsonl", "{broken").run(&["replay", "past", "--policy=git.toml", "--json"]);
    let told: Vec<Value> = run.verdicts().iter().map(|entry| json!([entry["call_id"], entry["block"]])).collect();
    assert_eq!(
        json!(told),
        json!([["early", true], ["late", false], ["codex", true], ["api", false], ["case", false]])
    );
    assert!(run.status == 2 && run.stderr.contains("z.jsonl, line 1") && run.stderr.contains("b.jsonl.gz"));
}

#[test]
fn replay_shows_what_changes_between_two_policies() {
    let text = past().run(&["replay", "past", "--policy=sql.toml", "--against=git.toml"]).stdout;
    assert!(
        text.ends_with(
            "3 of 5 calls changed\n     1  newly flagged  Drop Table\n     2  no longer flagged  Force Push\n"
        ),
        "{text}"
    );
}

fn data_of(page: &str) -> Value {
    let data = page.split_once("id=\"data\">").unwrap().1.split_once("</script>").unwrap().0;
    assert!(!data.contains('<'));
    serde_json::from_str(data).unwrap()
}

#[test]
fn a_report_counts_a_log_a_replay_and_an_eval_alike_and_keeps_text_inert() {
    let (sandbox, hostile) = (Sandbox::new(), "</script><img src=x onerror=alert(1)>{{script}}");
    sandbox.cases(&[
        json!({"id": hostile, "call": shell(&format!("{PUSH} '{hostile}'")), "expect": "not_flagged"}),
        json!({"call": shell("ls"), "expect": "not_flagged"}),
    ]);
    sandbox.write("check", sandbox.run(&["check", "cases.jsonl", "--audit-log=log"]).stdout);
    for command in ["replay", "eval"] {
        sandbox.write(command, sandbox.run(&[command, "cases.jsonl", "--json"]).stdout);
    }
    for file in ["log", "check", "replay", "eval"] {
        assert_eq!(sandbox.run(&["report", file]).status, 0);
        let data = data_of(&sandbox.read("report.html"));
        let rule = data["rules"].as_array().unwrap().iter().find(|rule| rule["flagged"] == 1).unwrap();
        assert_eq!(json!([data["calls"], data["blocked"], rule["name"]]), json!([2, 1, "History Rewrite"]), "{file}");
        assert_eq!(data["labelled"]["falsely_flagged"] == 1, file == "eval");
        assert_eq!(data["hours"] != json!({}), file == "log");
        assert!(data["latest"][0].to_string().contains(hostile) && data["latency"]["p50"].is_f64());
    }
    assert_eq!(sandbox.run(&["report", "log", "-o", "log"]).status, 2);
    assert_eq!(sandbox.write("log", sandbox.read("log") + "junk\n").run(&["report", "log"]).status, 2);
    assert_eq!(data_of(&sandbox.read("report.html"))["unreadable"], 1);
}

#[test]
fn a_report_puts_the_latest_first_and_counts_gaps() {
    let sandbox = Sandbox::new();
    let entry = |seq: u8, year: u16| json!({"v": 1, "seq": seq, "outcome": "flagged", "time": format!("{year}-01-01T00:00:00Z")});
    sandbox.cases(&[entry(1, 2026), entry(4, 2025)]).run(&["report", "cases.jsonl"]);
    let data = data_of(&sandbox.read("report.html"));
    assert_eq!(json!([data["missing"], data["latest"][0]["time"]]), json!([2, "2026-01-01T00:00:00Z"]));
}

#[test]
fn a_report_masks_secrets_counts_each_logs_gaps_and_replaces_only_a_page() {
    let sandbox = Sandbox::new();
    let entry =
        |seq: u8| json!({"v": 1, "seq": seq, "outcome": "flagged", "content": {"step": "PGPASSWORD=hunter2 psql"}});
    sandbox.cases(&[entry(1), entry(2), entry(3)]).write("other.jsonl", entry(3).to_string());
    for _ in 0..2 {
        assert_eq!(sandbox.run(&["report", "cases.jsonl", "other.jsonl"]).status, 0);
    }
    assert!(data_of(&sandbox.read("report.html"))["missing"] == 2 && !sandbox.read("report.html").contains("hunter2"));
    assert_eq!(sandbox.run(&["report", "cases.jsonl", "-o", "other.jsonl"]).status, 2);
    assert_eq!(sandbox.read("other.jsonl"), entry(3).to_string());
}
