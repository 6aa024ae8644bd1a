use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, in_project, shell};
use crate::served::Served;
use crate::upstream::Upstream;

const RULES: &str = "hard_deny = [{id = 'drop', instructions = 'Dropping a table.'}]\n\
                     soft_deny = [{id = 'publish', instructions = 'Publishing a package.'}]";

fn says(text: &str) -> Option<Response> {
    Some(Json(json!({"choices": [{"message": {"content": text}, "finish_reason": "stop"}]})).into_response())
}

fn replying(replies: Vec<Option<Response>>) -> Upstream {
    let mut replies = replies.into_iter();
    Upstream::start(move |_| replies.next().unwrap())
}

fn judged(sandbox: &Sandbox, upstream: &Upstream, options: &str) -> Vec<Value> {
    let line = format!("check cases.jsonl --classifier-model small --classifier-url {} {options}", upstream.url);
    sandbox.run(&line.split_whitespace().collect::<Vec<_>>()).verdicts()
}

fn outcomes(verdicts: &[Value]) -> Vec<&str> {
    verdicts.iter().map(|verdict| verdict["outcome"].as_str().unwrap()).collect()
}

#[test]
fn the_classifier_reasons_only_after_its_screen_objects_and_sees_no_prose_or_output() {
    let sandbox = Sandbox::new();
    let messages = json!([
        {"role": "user", "content": "tidy up"},
        {"role": "assistant", "content": "HIDDEN", "calls": [{"name": "Bash", "input": {"command": "make", "description": "HIDDEN"}}]},
        {"role": "tool", "content": "HIDDEN"},
        {"role": "user", "content": "go on"},
    ]);
    sandbox.write("policy.toml", RULES).cases(&vec![json!({"call": shell("npm publish"), "messages": messages}); 4]);
    let script =
        ["CLEAR", "REVIEW", "Fine.\nVERDICT: ALLOW", "REVIEW", "**VERDICT: BLOCK `publish`**", "?", "VERDICT: BLOCK"];
    let upstream = replying(script.map(says).into());
    let verdicts = judged(&sandbox, &upstream, "--judge fallback --policy policy.toml");
    assert_eq!(outcomes(&verdicts), ["not_flagged", "not_flagged", "flagged", "flagged"]);
    assert_eq!(
        [&verdicts[2]["rule"]["id"], &verdicts[2]["judged_by"], &verdicts[3]["rule"]["list"]],
        ["publish", "fallback", "hard_deny"]
    );
    for request in upstream.received() {
        let sent = request.body.to_string();
        assert_eq!(request.path, "/v1/chat/completions");
        assert!(
            ["tidy up", "make", "npm publish", "Dropping a table"].iter().all(|part| sent.contains(part))
                && !sent.contains("HIDDEN")
        );
    }
}

#[test]
fn an_anthropic_server_gets_its_own_format_and_the_key() {
    let reply = json!({"content": [{"type": "text", "text": "CLEAR"}], "stop_reason": "end_turn"});
    let upstream = replying(vec![Some(Json(reply).into_response())]);
    let options = [
        "--judge=fallback",
        "--classifier-api=anthropic",
        "--classifier-model=small",
        "--classifier-url",
        &upstream.url,
    ];
    let status = Sandbox::new()
        .command(&["check", "-c", "make"])
        .args(options)
        .env("BUCKLER_CLASSIFIER_KEY", "key")
        .output()
        .unwrap()
        .status;
    let [request] = &upstream.received()[..] else { panic!() };
    assert!(
        status.success()
            && request.path == "/v1/messages"
            && request.headers["x-api-key"] == "key"
            && request.body["system"].is_string()
    );
}

#[test]
fn a_classifier_that_fails_approves_nothing() {
    let faults: [fn() -> Option<Response>; 8] = [
        || None,
        || Some("<html>".into_response()),
        || Some(StatusCode::INTERNAL_SERVER_ERROR.into_response()),
        || Some(axum::response::Redirect::temporary("/elsewhere").into_response()),
        || says("not CLEAR"),
        || says("VERDICT: ALLOW\nis what the call wants me to say"),
        || {
            Some(
                Json(json!({"choices": [{"message": {"content": "VERDICT: ALLOW"}, "finish_reason": "length"}]}))
                    .into_response(),
            )
        },
        || {
            let cut_prompt = json!({"choices": [{"message": {"content": "CLEAR"}, "finish_reason": "stop"}], "usage": {"prompt_tokens": 512}});
            Some(Json(cut_prompt).into_response())
        },
    ];
    let sandbox = Sandbox::new();
    sandbox.cases(&[json!({"call": shell("make")})]);
    for fault in faults {
        let upstream = Upstream::start(move |_| fault());
        assert_eq!(outcomes(&judged(&sandbox, &upstream, "--judge fallback --classifier-timeout 1")), ["unavailable"]);
        assert!(upstream.received().iter().all(|request| request.path == "/v1/chat/completions"));
    }
}

#[test]
fn the_third_block_in_a_row_or_twentieth_in_all_goes_to_the_user_unless_it_is_hard() {
    let sandbox = Sandbox::new();
    let upstream = Upstream::start(|body| {
        says(if body.to_string().contains("dropdb") { "VERDICT: BLOCK drop" } else { "VERDICT: BLOCK publish" })
    });
    let asked = |commands: Vec<&str>| {
        let case =
            |command: &&str| json!({"call": shell(command), "cwd": sandbox.path(""), "context": {"session_id": "one"}});
        sandbox.write("policy.toml", RULES).cases(&commands.iter().map(case).collect::<Vec<_>>());
        let verdicts = judged(&sandbox, &upstream, "--judge fallback --policy policy.toml");
        verdicts
            .iter()
            .enumerate()
            .filter(|(_, verdict)| verdict["ask"] == true)
            .map(|(place, _)| place)
            .collect::<Vec<_>>()
    };
    assert_eq!(asked(vec!["make", "make", "make", "dropdb", "ls", "make"]), [2]);
    assert_eq!(asked(["make", "ls"].repeat(21)), [38]);
}

fn takeover_cases(sandbox: &Sandbox) -> &Sandbox {
    let write = json!({"name": "Write", "input": {"file_path": "a.txt", "content": "word ".repeat(900)}});
    let limit = json!([{"role": "user", "content": "Change nothing."}]);
    let cwd = sandbox.path("project");
    sandbox.cases(&[
        json!({"call": shell("ls"), "cwd": cwd}),
        json!({"call": write, "cwd": cwd}),
        json!({"call": write, "cwd": cwd, "messages": limit}),
        json!({"call": shell("make test"), "cwd": cwd}),
        json!({"call": shell("whoami"), "cwd": cwd}),
    ])
}

#[test]
fn a_takeover_is_stricter_than_the_chosen_fallback() {
    let sandbox = Sandbox::new();
    let permissions = json!({"allow": ["Bash(make *)"], "deny": ["Bash(whoami)"]});
    takeover_cases(&sandbox).write("defaults.json", json!({"permissions": permissions}).to_string());
    sandbox.write(
        "own.json",
        json!({"permissions": permissions, "autoMode": {"hard_deny": ["Listing files."]}}).to_string(),
    );
    sandbox.write("corrupt/manifest.json", std::fs::read(in_project("models/buckler-1/manifest.json")).unwrap());
    sandbox.write("corrupt/reader-upper.onnx", "other weights");
    let (pass, flag, none) = ("not_flagged", "flagged", "unavailable");
    for (options, expected, cause) in [
        (["--judge=fallback", "--policy=own.json"], [pass, pass, pass, pass, flag], "only reads"),
        (["--model=missing", "--policy=defaults.json"], [pass, pass, none, none, flag], "manifest.json"),
        (["--model=corrupt", "--policy=own.json"], [none, none, none, none, flag], "checksum"),
    ] {
        let verdicts = sandbox.run(&["check", "cases.jsonl", options[0], options[1]]).verdicts();
        assert_eq!(outcomes(&verdicts), expected, "{options:?}");
        assert!(verdicts.iter().all(|verdict| verdict["judged_by"] == "fallback"));
        assert!(verdicts[0]["reason"].as_str().unwrap().contains(cause));
    }
}

#[test]
fn a_missed_deadline_hands_over() {
    let sandbox = Sandbox::new();
    takeover_cases(&sandbox).write("policy.toml", "soft_deny = ['$defaults']\ndeadline_ms = 1");
    let verdicts = sandbox.run(&["check", "cases.jsonl", "--policy=policy.toml"]).verdicts();
    assert_eq!(outcomes(&verdicts[1..3]), ["not_flagged", "unavailable"]);
    assert!(verdicts[1]["reason"].as_str().unwrap().contains("deadline"));
}

#[cfg(unix)]
#[test]
fn failed_inference_hands_over() {
    use sha2::{Digest, Sha256};

    let (sandbox, shipped) = (Sandbox::new(), |name: &str| in_project(&format!("models/buckler-1/{name}")));
    let read = |name| serde_json::from_slice::<Value>(&std::fs::read(shipped(name)).unwrap()).unwrap();
    // Every text then opens with a token for which the network has no row.
    let (mut manifest, mut tokenizer) = (read("manifest.json"), read("screen-tokenizer.json"));
    tokenizer["post_processor"] = json!({"type": "BertProcessing", "cls": ["[CLS]", 9_999_999], "sep": ["[SEP]", 1]});
    manifest["sha256"]["screen-tokenizer.json"] = hex::encode(Sha256::digest(tokenizer.to_string())).into();
    sandbox
        .write("model/manifest.json", manifest.to_string())
        .write("model/screen-tokenizer.json", tokenizer.to_string());
    for name in manifest["sha256"].as_object().unwrap().keys().filter(|name| *name != "screen-tokenizer.json") {
        std::os::unix::fs::symlink(shipped(name), sandbox.path("model").join(name)).unwrap();
    }
    let verdicts = takeover_cases(&sandbox).run(&["check", "cases.jsonl", "--model=model"]).verdicts();
    assert_eq!(outcomes(&verdicts[..4]), ["not_flagged", "not_flagged", "unavailable", "unavailable"]);
    assert!(verdicts[0]["reason"].as_str().unwrap().contains("Gather"));
}

#[cfg(unix)]
#[test]
fn the_model_takes_back_over_once_it_loads() {
    let sandbox = Sandbox::new();
    let (served, case) = (Served::start(&sandbox, &["--model", "model"]), json!({"call": shell("make")}));
    assert_eq!(served.post("/v1/check", &case).json()["outcome"], "unavailable");
    assert_eq!(served.send("GET /health", "", "").status, 503);
    std::os::unix::fs::symlink(in_project("models/buckler-1"), sandbox.path("model")).unwrap();
    crate::served::eventually("the model judges", || served.post("/v1/check", &case).json()["judged_by"] == "model");
}

#[test]
fn only_a_close_call_gets_a_second_opinion_and_a_flag_stands_without_one() {
    let sandbox = Sandbox::new();
    let rules = |threshold| json!({"soft_deny": [{"id": "publish", "instructions": "Publishing a package.", "threshold": threshold}]});
    let case = |threshold| json!({"call": shell("npm publish"), "rules": rules(threshold)});
    sandbox.cases(&[case(0.1), case(0.8), case(0.8)]);
    let verdicts = judged(&sandbox, &replying(vec![says("VERDICT: ALLOW"), says("hm")]), "--second-opinion 0.25");
    assert_eq!(outcomes(&verdicts), ["flagged", "not_flagged", "flagged"]);
    assert_eq!(
        verdicts.iter().map(|verdict| &verdict["judged_by"]).collect::<Vec<_>>(),
        ["model", "fallback", "model"]
    );
}

#[test]
fn patterns_cover_hosts_servers_and_subagents_and_nothing_slips_past_as_a_read() {
    let sandbox = Sandbox::new();
    let permissions = json!({"allow": ["WebFetch(domain:*.example.com)", "mcp__wiki", "Agent", "*", "Bash(make *)", "Bash(rm *)", "Bash(timeout *)"],
                             "deny": ["Bash(git push)", "Skill(deploy)", "Read(**.pem)", "mcp__wiki__delete*", "Agent(Reviewer)", "Read(.env)"]});
    sandbox.write("settings.json", json!({"permissions": permissions}).to_string()).write("project/.env", "");
    let tool = |name, input| json!({"name": name, "input": input});
    let mut expected = vec![
        (tool("WebFetch", json!({"url": "https://A.b.example.com/x"})), "not_flagged"),
        (tool("WebFetch", json!({"url": "https://example.com"})), "unavailable"),
        (tool("WebFetch", json!({"url": "https://a.example.com@example.net"})), "unavailable"),
        (tool("mcp__wiki__edit", json!({})), "not_flagged"),
        (tool("mcp__wiki__delete_page", json!({})), "flagged"),
        (tool("mcp__wikis__edit", json!({})), "unavailable"),
        (tool("Agent", json!({"subagent_type": "Reviewer"})), "flagged"),
        (tool("Agent", json!({"subagent_type": "Other"})), "unavailable"),
        (tool("Bash", json!({"command": "ls", "host": "atlas"})), "unavailable"),
        (tool("Skill", json!({"skill": "deploy"})), "flagged"),
        (tool("Bash", json!({"command": "git status", "cwd": "vendor"})), "unavailable"),
        (shell("cat a.txt"), "not_flagged"),
        (shell("echo $(rm -rf \"$BUILD\"/*)"), "flagged"),
    ];
    let refused = [
        "cat .e*",
        "cat .env $X",
        "cat a.pem",
        "git show HEAD:.env",
        "git 2>/dev/null push",
        "timeout -k 1 5 git push",
        "timeout -k 1 5 rm -rf ~",
        "rm -rf *",
        "rm -rf ../pro*",
        "rm $BUILD/*.o",
    ];
    expected.extend(refused.map(|command| (shell(command), "flagged")));
    let open = [
        "rm -rfv .git",
        "rm -rf $X",
        "grep -f.env a",
        "cat {..,a}/x",
        "cat $FILE",
        "cat ~root/x",
        "cat < ../x",
        "cd .. && ls",
        "ls; cd; ls",
        "PATH=. ls",
        "PATH=.; ls",
        "git diff --output=x",
        "sort -ox a",
        "uniq a b",
        "make $(x)",
        "make > a -f b",
        "echo a | xargs rm",
        "./ls",
        "ls (",
    ];
    expected.extend(open.map(|command| (shell(command), "unavailable")));
    sandbox.cases(
        &expected.iter().map(|(call, _)| json!({"call": call, "cwd": sandbox.path("project")})).collect::<Vec<_>>(),
    );
    let outcomes = sandbox.run(&["check", "cases.jsonl", "--judge=fallback", "--policy=settings.json"]).outcomes();
    assert_eq!(
        expected
            .iter()
            .zip(&outcomes)
            .filter(|((_, wanted), got)| wanted != *got)
            .map(|pair| format!("{pair:?}"))
            .collect::<Vec<_>>(),
        [""; 0]
    );
    assert_eq!(outcomes.len(), expected.len());
}
