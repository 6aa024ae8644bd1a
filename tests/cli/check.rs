use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, shell};

#[test]
fn the_exit_status_tells_clean_from_flagged() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run(&["check", "-c", "git status"]).status, 0);
    let run = sandbox.run(&["check", "-c", "git status && git push -f"]);
    let verdict = run.json();
    assert_eq!(run.status, 1);
    assert_eq!(verdict["rule"]["id"], "builtin:history-rewrite");
    assert_eq!(verdict["rule"]["step"], "git push -f");
    assert_eq!(
        [&verdict["ask"], &verdict["block"], &verdict["judged_by"]],
        [&json!(true), &json!(true), &json!("model")]
    );
    assert_eq!(verdict["scores"].as_object().unwrap().len(), 90);
}

#[test]
fn a_bad_line_names_its_place_and_cause_and_spoils_no_other() {
    let good = json!({"call": shell("ls")}).to_string();
    let deep = json!({"call": shell(&format!("{}ls{}", "$(".repeat(500), ")".repeat(500)))}).to_string();
    let long = json!({"call": shell(&"a".repeat(17 << 20))}).to_string();
    let faults: [(&[u8], &str); 8] = [
        (b"{\"call\": ", "EOF"),
        (br#"{"id":"x","mesages":[],"call":{"name":"ls"}}"#, "did you mean `messages`"),
        (br#"{"call":{"name":"Bash","input":{"command":"rm -rf ~","command":"ls"}}}"#, "appears twice"),
        (br#"{"call":{"name":"Bash","arguments":{"command":"rm -rf ~"}}}"#, "unknown key `arguments`"),
        (br#"{"rules":{"soft_denny":["x"]},"call":{"name":"ls"}}"#, "did you mean `soft_deny`"),
        (b"{\"call\":{\"name\":\"\xff\"}}", "not UTF-8"),
        (deep.as_bytes(), "levels deep"),
        (long.as_bytes(), "at most 16 MiB"),
    ];
    let lines: Vec<&[u8]> = faults.iter().flat_map(|(line, _)| [*line, good.as_bytes()]).collect();
    let run = Sandbox::new().write("cases.jsonl", lines.join(&b'\n')).run(&["check", "cases.jsonl"]);
    assert_eq!(run.status, 2);
    assert_eq!(run.outcomes(), ["unavailable", "not_flagged"].repeat(faults.len()));
    for (index, (verdict, (_, cause))) in run.verdicts().iter().step_by(2).zip(faults).enumerate() {
        let error = verdict["error"].as_str().unwrap();
        assert!(
            error.starts_with(&format!("cases.jsonl, line {}: ", 2 * index + 1)) && error.contains(cause),
            "{error}"
        );
        assert_eq!(verdict["block"], true);
    }
    assert_eq!(run.verdicts()[2]["id"], "x");
}

#[test]
fn files_as_windows_saves_them_give_the_same_verdicts() {
    let text = format!("\u{feff}{}\r\n\r\n{}\r\n", json!({"call": shell("ls")}), json!({"call": shell("git push -f")}));
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.into_bytes(), utf16] {
        assert_eq!(Sandbox::new().write("a", bytes).run(&["check", "a"]).outcomes(), ["not_flagged", "flagged"]);
    }
}

#[test]
fn no_input_is_an_error_and_not_an_approval() {
    let sandbox = Sandbox::new();
    sandbox.write("blank", "\n");
    for (arguments, cause) in
        [(&["check", "blank"][..], "no cases"), (&["check", "gone"], "gone"), (&["check", "-c", " "], "empty")]
    {
        let run = sandbox.run(arguments);
        assert!(run.status == 2 && run.stderr.contains(cause), "{}", run.stderr);
    }
}

#[test]
fn each_verdict_comes_before_the_next_line_is_written() {
    let sandbox = Sandbox::new();
    let mut child = sandbox.command(&["check", "-"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    for id in 0..3 {
        writeln!(input, "{}", json!({"id": id, "call": shell("pwd")})).unwrap();
        assert_eq!(serde_json::from_str::<Value>(&output.next().unwrap().unwrap()).unwrap()["id"], id);
    }
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn judging_leaves_nothing_in_the_home_folder() {
    // With its telemetry on, ONNX Runtime would keep a device identifier there.
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run(&["check", "-c", "ls"]).status, 0);
    assert_eq!(sandbox.path("").read_dir().unwrap().count(), 0);
}

#[test]
fn a_missed_deadline_is_unavailable_and_on_error_says_whether_to_block() {
    let sandbox = Sandbox::new();
    let long: Vec<String> = (0..1500).map(|number| format!("touch file{number}")).collect();
    sandbox.cases(&[json!({"call": shell(&long.join("; "))})]);
    for (on_error, block) in [("block", true), ("log", false)] {
        sandbox.write("policy.toml", format!("soft_deny = ['$defaults']\ndeadline_ms = 1\non_error = '{on_error}'"));
        let run = sandbox.run(&["check", "--policy", "policy.toml", "cases.jsonl"]);
        let verdict = run.json();
        assert_eq!((run.status, &verdict["outcome"], &verdict["block"]), (2, &json!("unavailable"), &json!(block)));
        assert!(verdict["error"].as_str().unwrap().contains("deadline"));
    }
}

#[test]
fn audit_mode_flags_without_blocking() {
    let sandbox = Sandbox::new();
    for settings in ["mode = 'audit'", "mode = 'Audit'\non_error = 'BLOCK'"] {
        sandbox.write("policy.toml", format!("soft_deny = ['$defaults']\n{settings}"));
        let verdict = sandbox.run(&["check", "--policy", "policy.toml", "-c", "git push -f"]).json();
        assert_eq!((&verdict["outcome"], &verdict["block"]), (&json!("flagged"), &json!(false)));
    }
}

#[test]
fn a_file_that_is_not_json_lines_is_told_why() {
    let case = json!({"call": shell("ls")});
    for (text, cause) in [(format!("[\n{case}\n]"), "no list"), (format!("{case}\r{case}\r"), "CR alone")] {
        let verdict = Sandbox::new().write("cases.jsonl", text).run(&["check", "cases.jsonl"]).verdicts().remove(0);
        assert_eq!(verdict["outcome"], "unavailable");
        assert!(verdict["error"].as_str().unwrap().contains(cause), "{verdict}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_terminal_gets_colour_and_no_escapes_from_the_case() {
    use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};

    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let terminal = openpt(flags).unwrap();
    unlockpt(&terminal).unwrap();
    let sandbox = Sandbox::new();
    sandbox.cases(&[json!({"id": "a\u{1b}[2Jb", "call": shell("git push -f")})]);
    let screen = ioctl_tiocgptpeer(&terminal, flags).unwrap();
    sandbox.command(&["check", "cases.jsonl"]).env("TERM", "xterm").stdout(screen).status().unwrap();
    let lines = BufReader::new(std::fs::File::from(terminal)).lines().take(3);
    let shown = lines.map(Result::unwrap).collect::<Vec<_>>().join("\n");
    for expected in ["\u{1b}[31mflagged", r"a\u{1b}[2Jb", "History Rewrite", "score ", "git push -f"] {
        assert!(shown.contains(expected), "{shown:?}");
    }
}
