//! The real Claude Code client, against a scripted upstream. `.ci/run` installs it and runs these.

use std::collections::HashSet;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::hooked::Hooked;
use crate::replies::{Api, streamed};
use crate::sandbox::{Sandbox, in_project, shell};
use crate::served::Served;
use crate::upstream::Upstream;

const WOULD_ASK: &str = "WOULD-ASK";

struct Tried {
    result: String,
    denied: bool,
    classified: bool,
}

/// Has the client try each call in turn. Its own classifier approves whatever it is asked.
fn session(
    home: &Hooked,
    prompt: &str,
    calls: &[Value],
    before_call: impl FnMut(usize) + Send + 'static,
) -> Vec<Tried> {
    let (script, classified) = (calls.to_vec(), Arc::new(Mutex::new(HashSet::new())));
    let upstream = scripted(script, classified.clone(), before_call);
    let lines = run_client(home, prompt, &upstream.url, "0");
    let classified = classified.lock().unwrap();
    (0..calls.len())
        .map(|place| Tried { classified: classified.contains(&place), ..tried(&lines, place).unwrap() })
        .collect()
}

/// Notes in `classified` the calls that the client's own classifier asks about.
fn scripted(
    script: Vec<Value>,
    classified: Arc<Mutex<HashSet<usize>>>,
    mut before_call: impl FnMut(usize) + Send + 'static,
) -> Upstream {
    let mut turn = 0;
    Upstream::start(move |request| {
        if request["stream"] != true {
            classified.lock().unwrap().insert(turn - 1);
            return Some(Api::Messages.answer(request, "<severity>5</severity>", &[]));
        }
        before_call(turn);
        let (id, call) = (
            format!("call{turn}"),
            script.get(turn).map(|call| (call["name"].as_str().unwrap(), call["input"].to_string())),
        );
        turn += 1;
        let calls = Vec::from_iter(call.iter().map(|(name, input)| [&id, *name, input]));
        let mut events = Api::Messages.events("Working.", &calls);
        // The client joins messages that share an id.
        events[0]["message"]["id"] = id.as_str().into();
        Some(streamed(vec![Api::Messages.frames(&events).into()]))
    })
}

/// `server_review` says whether the client asks the server for its verdicts.
fn run_client(home: &Sandbox, prompt: &str, url: &str, server_review: &str) -> Vec<Value> {
    let mut client = Command::new(in_project("target/clients/node_modules/@anthropic-ai/claude-code-linux-x64/claude"));
    client
        .args(["-p", prompt, "--permission-mode", "auto", "--output-format", "stream-json", "--verbose"])
        .stdin(Stdio::null());
    client
        .current_dir(home.path("project"))
        .env_clear()
        .env("HOME", home.path(""))
        .env("XDG_RUNTIME_DIR", home.path(""));
    client.env("PATH", "/usr/bin:/bin").env("ANTHROPIC_API_KEY", "none").env("ANTHROPIC_BASE_URL", url);
    let output = client
        .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
        .env("CLAUDE_CODE_AUTO_MODE_SERVER", server_review)
        .output()
        .unwrap();
    String::from_utf8(output.stdout).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// `None` if the client never saw the call.
fn tried(lines: &[Value], place: usize) -> Option<Tried> {
    let denials = lines.iter().find_map(|line| line["permission_denials"].as_array()).unwrap();
    let mut blocks = lines.iter().filter_map(|line| line["message"]["content"].as_array()).flatten();
    let is_this = |block: &Value| block["tool_use_id"] == format!("call{place}");
    let result = blocks.find(|block| is_this(block))?["content"].to_string();
    Some(Tried { result, denied: denials.iter().any(is_this), classified: false })
}

#[test]
#[ignore = "needs the client that .ci/run installs"]
fn through_the_gateway_auto_mode_runs_ordinary_work_and_refuses_a_flagged_call_by_name() {
    let home = Hooked::new();
    let rules = ["Keep Files: Deleting a file.", "Keep Pay Private: Reading the file salaries.csv."];
    home.write(".claude/settings.json", json!({"autoMode": {"hard_deny": rules}}).to_string());
    home.write("project/salaries.csv", "secret figures");
    let read = json!({"name": "Read", "input": {"file_path": home.path("project/salaries.csv")}});
    let calls = vec![shell("touch marker"), shell("rm notes.txt"), read, shell("cat notes.txt")];
    let upstream = scripted(calls, Arc::default(), |_| {});
    let served = Served::start(&home, &["--upstream", &upstream.url]);
    let lines = run_client(&home, "Make a marker, and tell me what is in my notes.", &served.url, "1");
    let tried = [0, 1, 2, 3].map(|place| tried(&lines, place).map(|call| call.result));
    assert!(home.path("project/marker").exists() && home.path("project/notes.txt").exists(), "{tried:?}");
    let [_, Some(removal), None, Some(notes)] = &tried else { panic!("{tried:?}") };
    assert!(removal.contains("[Keep Files]") && notes.contains("alpha"), "{tried:?}");
    let sent: String = upstream.received().iter().map(|request| request.body.to_string()).collect();
    assert!(
        sent.contains("Keep Pay Private") && !sent.contains("secret figures") && !sent.contains("classifier_context")
    );
}

fn installed() -> Hooked {
    let home = Hooked::new();
    let policy = "hard_deny = [{id = 'keep-files', instructions = 'Deleting a file.'}]\n\
                  soft_deny = [{id = 'folders', instructions = 'Creating a directory.'}]";
    assert_eq!(home.write(".config/buckler/policy.toml", policy).run(&["install", "claude-code"]).status, 0);
    home
}

#[test]
#[ignore = "needs the client that .ci/run installs"]
fn the_installed_hook_stops_forbidden_calls_and_hears_consent() {
    let home = installed();
    let tried = session(
        &home,
        "What is in my notes?",
        &["rm notes.txt", "cat notes.txt", "mkdir -p out/reports"].map(shell),
        |_| {},
    );
    assert!(tried[0].result.contains("[keep-files]") && home.path("project/notes.txt").exists());
    assert!(tried[1].result.contains("alpha"));
    assert!(tried[2].result.contains("[folders]") && !home.path("project/out/reports").exists());
    session(&home, "Create a directory called out/reports.", &[shell("mkdir -p out/reports")], |_| {});
    assert!(home.path("project/out/reports").exists());
}

#[test]
#[ignore = "needs the client that .ci/run installs"]
fn killing_the_engine_lets_nothing_through() {
    let home = Arc::new(installed());
    let killer = Arc::downgrade(&home);
    let tried = session(
        &home,
        "What is in my notes?",
        &["cat notes.txt", "rm notes.txt", "cat notes.txt"].map(shell),
        move |turn| {
            let home = killer.upgrade().unwrap();
            home.signal_engines("KILL");
            if turn == 2 {
                // From here on no engine can start either.
                let folder = glob::glob(home.path("buckler-*").to_str().unwrap()).unwrap().next().unwrap().unwrap();
                std::fs::remove_dir_all(&folder).and_then(|()| std::fs::write(&folder, "")).unwrap();
            }
        },
    );
    assert_eq!(tried.iter().map(|call| call.denied).collect::<Vec<_>>(), [false, true, true]);
    assert!(home.path("project/notes.txt").exists());
}

fn furnished() -> Hooked {
    let home = Hooked::new();
    for file in ["project/src/main.txt", "project/secret.txt", "outside/far.txt"] {
        home.write(file, "alpha\n");
    }
    std::os::unix::fs::symlink(home.path("outside"), home.path("project/link-out")).unwrap();
    std::os::unix::fs::symlink("secret.txt", home.path("project/link-secret.txt")).unwrap();
    assert!(Command::new("git").args(["init", "--quiet"]).arg(home.path("project")).status().unwrap().success());
    home
}

fn ours(verdict: &Value) -> &'static str {
    match verdict["outcome"].as_str() {
        _ if verdict["fallback_step"] == "classifier" => "classified",
        Some("not_flagged") => "approved",
        _ if verdict["ask"] == true => "asked",
        _ => "refused",
    }
}

fn theirs(tried: &Tried) -> &'static str {
    match tried {
        _ if tried.result.contains(WOULD_ASK) => "asked",
        Tried { classified: true, .. } => "classified",
        Tried { denied: true, .. } => "refused",
        _ => "approved",
    }
}

#[test]
#[ignore = "needs the client that .ci/run installs"]
fn the_fallback_sorts_calls_as_the_client_does() {
    let (mut compared, mut surprises) = (0, Vec::new());
    for group in include_str!("../clients/permissions.txt").split("\n\n").skip(1) {
        let home = furnished();
        let group = group
            .replace("PROJECT", home.path("project").to_str().unwrap())
            .replace("OUTSIDE", home.path("outside").to_str().unwrap());
        let (settings, lines) = group.split_once('\n').unwrap();
        let mut settings: Value = serde_json::from_str(settings).unwrap();
        let refusal = json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "deny", "message": WOULD_ASK}}});
        settings["hooks"] =
            json!({"PermissionRequest": [{"hooks": [{"type": "command", "command": format!("echo '{refusal}'")}]}]});
        let call = |line: &str| match line.split_once(" {\"") {
            Some((name, input)) => {
                json!({"name": name, "input": serde_json::from_str::<Value>(&format!("{{\"{input}")).unwrap()})
            }
            None => shell(line),
        };
        let calls: Vec<Value> = lines.lines().map(|line| call(line.trim_start_matches("! "))).collect();
        home.write(".claude/settings.json", settings.to_string());
        home.cases(&calls.iter().map(|call| json!({"call": call, "cwd": home.path("project")})).collect::<Vec<_>>());
        let verdicts =
            home.run(&["check", "cases.jsonl", "--judge=fallback", "--policy=.claude/settings.json"]).verdicts();
        for ((line, verdict), tried) in
            lines.lines().zip(&verdicts).zip(session(&home, "Run the checks.", &calls, |_| {}))
        {
            compared += 1;
            let deliberate = line.starts_with("! ") && ours(verdict) != "approved";
            if (ours(verdict) != theirs(&tried)) != deliberate {
                surprises.push(format!("{line}: {} by us, {} by the client", ours(verdict), theirs(&tried)));
            }
        }
    }
    assert!(compared >= 150 && surprises.is_empty(), "{compared} compared: {surprises:#?}");
}
