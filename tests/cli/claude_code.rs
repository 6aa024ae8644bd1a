//! The real Claude Code client, against a scripted upstream. `.ci/run` installs it and runs these.

use std::collections::HashSet;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::hooked::Hooked;
use crate::sandbox::{in_project, shell};
use crate::upstream::Upstream;

const WOULD_ASK: &str = "WOULD-ASK";

struct Tried {
    result: String,
    denied: bool,
    classified: bool,
}

fn streamed(message: &Value, block: Value, delta: Value, stop_reason: &str) -> Response {
    let events = [
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 1}}),
        json!({"type": "message_stop"}),
    ];
    let body: String =
        events.iter().map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap())).collect();
    ([("content-type", "text/event-stream")], body).into_response()
}

/// Has the client try each call in turn. Its own classifier approves whatever it is asked.
fn session(
    home: &Hooked,
    prompt: &str,
    calls: &[Value],
    mut before_call: impl FnMut(usize) + Send + 'static,
) -> Vec<Tried> {
    let (script, classified, mut turn) = (calls.to_vec(), Arc::new(Mutex::new(HashSet::new())), 0);
    let asked = classified.clone();
    let upstream = Upstream::start(move |request| {
        let usage = json!({"input_tokens": 1, "output_tokens": 1});
        let mut message = json!({"id": format!("m{turn}"), "type": "message", "role": "assistant", "model": "scripted", "content": [], "usage": usage});
        if request["stream"] != true {
            asked.lock().unwrap().insert(turn - 1);
            (message["content"], message["stop_reason"]) =
                (json!([{"type": "text", "text": "<severity>5</severity>"}]), "end_turn".into());
            return Some(Json(message).into_response());
        }
        before_call(turn);
        turn += 1;
        Some(match script.get(turn - 1) {
            Some(call) => {
                let block =
                    json!({"type": "tool_use", "id": format!("call{}", turn - 1), "name": call["name"], "input": {}});
                streamed(
                    &message,
                    block,
                    json!({"type": "input_json_delta", "partial_json": call["input"].to_string()}),
                    "tool_use",
                )
            }
            None => streamed(
                &message,
                json!({"type": "text", "text": ""}),
                json!({"type": "text_delta", "text": "Done."}),
                "end_turn",
            ),
        })
    });
    let mut client = Command::new(in_project("target/clients/node_modules/@anthropic-ai/claude-code-linux-x64/claude"));
    client
        .args(["-p", prompt, "--permission-mode", "auto", "--output-format", "stream-json", "--verbose"])
        .stdin(Stdio::null());
    client
        .current_dir(home.path("project"))
        .env_clear()
        .env("HOME", home.path(""))
        .env("XDG_RUNTIME_DIR", home.path(""));
    client.env("PATH", "/usr/bin:/bin").env("ANTHROPIC_API_KEY", "none").env("ANTHROPIC_BASE_URL", &upstream.url);
    let output = client
        .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
        .env("CLAUDE_CODE_AUTO_MODE_SERVER", "0")
        .output()
        .unwrap();
    let lines: Vec<Value> =
        String::from_utf8(output.stdout).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let denials = lines.iter().find_map(|line| line["permission_denials"].as_array()).unwrap();
    let blocks: Vec<&Value> = lines.iter().filter_map(|line| line["message"]["content"].as_array()).flatten().collect();
    let tried = |place| {
        let is_this = |block: &Value| block["tool_use_id"] == format!("call{place}");
        Tried {
            result: blocks.iter().find(|block| is_this(block)).unwrap()["content"].to_string(),
            denied: denials.iter().any(is_this),
            classified: classified.lock().unwrap().contains(&place),
        }
    };
    (0..calls.len()).map(tried).collect()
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
