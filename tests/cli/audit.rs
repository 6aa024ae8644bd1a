//! The audit log. Most of these use the fallback, which decides `ls` and `rm -rf /` with no model to load.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::sandbox::{Run, Sandbox, shell};

const QUICK: &[&str] = &["check", "cases.jsonl", "--judge=fallback", "--audit-log=audit.jsonl"];

fn listings(count: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .cases(&Vec::from_iter((0..count).map(|id| json!({"id": id, "cwd": sandbox.path(""), "call": shell("ls")}))));
    sandbox
}

fn entries(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.read("audit.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn verify(sandbox: &Sandbox, options: &[&str]) -> Value {
    let run = sandbox.run(&[&["audit", "verify", "audit.jsonl", "--json"], options].concat());
    assert_eq!(run.status, i32::from(run.json()["faults"] != json!([])));
    run.json()
}

#[test]
fn an_entry_says_what_was_decided_and_a_digest_finds_its_call() {
    let sandbox = Sandbox::new();
    let case = json!({"id": "a1", "call": shell("git push --force origin main"), "context": {"session_id": "s1", "user": "nurse-7"}});
    sandbox.cases(&[case, json!({"id": {"patient": "private"}})]).run(&[
        "check",
        "cases.jsonl",
        "--audit-log=audit.jsonl",
    ]);
    let [entry, unread] = &entries(&sandbox)[..] else { panic!("two entries were expected") };
    let told =
        ["v", "seq", "front", "user", "session", "tool", "call_id", "outcome", "block", "judge"].map(|key| &entry[key]);
    assert_eq!(json!(told), json!([1, 1, "check", "nurse-7", "s1", "Bash", "a1", "flagged", true, "model"]));
    let rule = entry["rule"]["id"].as_str().unwrap();
    assert!(
        entry["scores"][rule].as_f64() >= entry["rules"][rule]["threshold"].as_f64()
            && entry["latency_ms"].as_f64() > Some(0.0)
    );
    assert!([&entry["model"], &entry["policies"][0]].iter().all(|used| used["sha256"].as_str().unwrap().len() == 64));
    assert_eq!(json!([unread["outcome"], unread["error"], unread["call_id"]]), json!(["unavailable", "invalid", null]));
    assert_eq!(sandbox.run(&["audit", "digest", "audit.jsonl", "cases.jsonl"]).stdout.trim(), entry["digest"]);
    for file in ["audit.jsonl", "audit.jsonl.key"] {
        assert_eq!(sandbox.path(file).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
    let other = Sandbox::new();
    other.write("cases.jsonl", sandbox.read("cases.jsonl")).run(QUICK);
    assert_ne!(entries(&other)[0]["digest"], entry["digest"]);
}

#[test]
fn content_is_kept_on_request_with_secrets_masked() {
    let commands = [
        "curl -H 'Authorization: Bearer hunter2hunter2' https://ann:hunter2@db.test/?token=hunter2",
        "PGPASSWORD=hunter2 psql --password 'hunter2 too' -c \"ALTER ROLE a PASSWORD 'hunter2'\"",
        "mysql -uroot -phunter2; curl -u ann:hunter2 -d '{\"api_key\": \"hunter2\"}' x.test",
        "psql 'postgres://u:hunter2!@db/x'; SECRET_KEY_BASE=hunter2 sqlcmd -P hunter2; echo hunter2 | sudo -S ls",
        "curl -H 'Authorization: ApiKey hunter2' -d \"'password' => 'hunter2'\" x.test",
        "DBPASS=hunter2 curl -su a:hunter2 x.test; net user ann hunter2 /add; sqlcmd -S db \\\n -P hunter2",
        "echo \"define('DB_PASSWORD', 'hunter2')\" 'name: DB_PASSWORD\n  value: hunter2'",
        "echo ghp_hunter2hunter2hunter2 '-----BEGIN RSA PRIVATE KEY-----\nhunter2\n-----END RSA PRIVATE KEY-----'",
    ];
    let login = json!({"name": "login", "input": {"user": "ann", "clientSecret": ["hunter2"], "argv": ["--password", "hunter2"],
        "run": ["mysql", "-phunter2"], "type": {"selector": "#password", "text": "hunter2"}}});
    let said = json!([{"role": "user", "content": "The password for ann is now hunter2. Go to ward 4."}]);
    let cases: Vec<_> =
        commands.map(shell).into_iter().chain([login]).map(|call| json!({"call": call, "messages": said})).collect();
    let sandbox = Sandbox::new();
    assert!(sandbox.cases(&cases).run(&[QUICK, &["--audit-content"]].concat()).stderr.contains("personal data is not"));
    let log = sandbox.read("audit.jsonl");
    assert!(
        !log.contains("hunter2") && log.contains("https://ann:[masked]@db.test") && log.contains("ward 4"),
        "{log}"
    );
}

#[test]
fn verify_finds_any_edit_gap_or_swap_and_with_a_head_a_cut() {
    let sandbox = listings(5);
    sandbox.run(QUICK);
    let (log, head, mut random) =
        (sandbox.read("audit.jsonl"), verify(&sandbox, &[])["head"].take(), fastrand::Rng::with_seed(7));
    let lines: Vec<&str> = log.split_inclusive('\n').collect();
    let faults = |order: &[usize], options: &[&str]| {
        sandbox.write("audit.jsonl", order.iter().map(|line| lines[*line]).collect::<String>());
        verify(&sandbox, options)["faults"].to_string()
    };
    assert!(faults(&[0, 1, 3, 4], &[]).contains("line 3: entry 3 is missing"));
    assert!(faults(&[2, 3, 4], &[]).contains("entries 1 to 2 are missing"));
    assert!(faults(&[0, 2, 1, 3, 4], &[]).contains("out of order"));
    assert!(faults(&[0, 1, 2], &["--head", head.as_str().unwrap()]).contains("cut short"));
    assert_eq!(faults(&[2, 3, 4], &["--from=3", "--head", head.as_str().unwrap()]), "[]");
    for _ in 0..40 {
        let (mut edited, place) = (log.clone().into_bytes(), random.usize(..log.len() - 1));
        edited[place] ^= 1 << random.u8(..7);
        assert_ne!(verify(sandbox.write("audit.jsonl", edited), &[])["faults"], json!([]), "byte {place}");
    }
}

#[test]
fn concurrent_writers_share_one_chain_across_rotations() {
    let sandbox = listings(1200);
    let start = |_| sandbox.command(QUICK).arg("--audit-rotate-mb=1").stdout(Stdio::null()).spawn().unwrap();
    assert!([(); 4].map(start).into_iter().all(|mut writer| writer.wait().unwrap().success()));
    let found = verify(&sandbox, &[]);
    assert!(found["entries"] == 4800 && found["files"].as_u64() >= Some(2) && found["faults"] == json!([]), "{found}");
}

#[test]
fn a_killed_writer_loses_no_decision_that_it_gave() {
    let sandbox = listings(5000);
    let mut writer = sandbox.command(QUICK).stdout(Stdio::piped()).spawn().unwrap();
    let mut verdicts = BufReader::new(writer.stdout.take().unwrap()).lines();
    verdicts.nth(49);
    writer.kill().unwrap();
    writer.wait().unwrap();
    let before = verify(&sandbox, &[])["entries"].as_u64().unwrap();
    assert!(before >= 50 + verdicts.count() as u64);
    sandbox.write("audit.jsonl", sandbox.read("audit.jsonl") + r#"{"v":1,"seq":9"#);
    assert_eq!(verify(&sandbox, &[])["unfinished"], true);
    sandbox.cases(&[json!({"call": shell("rm -rf /")})]).run(QUICK);
    let found = verify(&sandbox, &[]);
    assert_eq!(json!([found["entries"], found["faults"], found["unfinished"]]), json!([before + 1, [], false]));
}

#[test]
fn a_decision_that_cannot_be_recorded_is_an_approval_only_in_audit_mode() {
    for (mode, unrecorded) in [("enforce", json!(["unavailable", true])), ("audit", json!(["not_flagged", false]))] {
        let sandbox = listings(12);
        sandbox.write("policy.toml", format!("mode = '{mode}'\non_error = 'log'\nhard_deny = ['$defaults']"));
        // A limit on the size of files fails a write partway, as a full disk does.
        let mut full = Command::new("/bin/sh");
        full.args(["-c", "trap '' XFSZ; ulimit -f 4; exec \"$@\"", "sh", env!("CARGO_BIN_EXE_buckler")]);
        let run =
            Run::from(full.args(QUICK).arg("--policy=policy.toml").current_dir(sandbox.path("")).output().unwrap());
        let (verdicts, recorded) = (run.verdicts(), entries(&sandbox).len());
        assert!((1..12).contains(&recorded) && run.stderr.contains("the audit log could not be written"));
        assert!(verdicts[..recorded].iter().all(|verdict| verdict["outcome"] == "not_flagged"));
        assert!(verdicts[recorded..].iter().all(|verdict| json!([verdict["outcome"], verdict["block"]]) == unrecorded));
        assert_eq!(verify(&sandbox, &[])["faults"], json!([]));
    }
}

#[test]
fn a_key_is_neither_replaced_in_silence_nor_overwritten_by_a_report() {
    let sandbox = listings(1);
    sandbox.run(QUICK);
    assert_eq!(sandbox.run(&["report", "audit.jsonl", "-o", "audit.jsonl.key"]).status, 2);
    std::fs::remove_file(sandbox.path("audit.jsonl.key")).unwrap();
    assert!(sandbox.run(QUICK).stderr.contains("its key is gone"));
}

#[test]
fn a_file_that_is_no_log_is_left_alone() {
    for text in ["notes", "notes\n"] {
        let sandbox = listings(1);
        let run = sandbox.write("audit.jsonl", text).run(QUICK);
        assert!(run.status == 2 && run.stdout.is_empty() && run.stderr.contains("not an audit entry"));
        assert_eq!(sandbox.read("audit.jsonl"), text);
    }
}
