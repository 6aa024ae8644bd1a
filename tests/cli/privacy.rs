//! What users say and agents do must end up nowhere.

use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::json;

use crate::gated::Gated;
use crate::hooked::Hooked;
use crate::replies::{APIS, streamed};
use crate::sandbox::shell;

const MARKER: &str = "zq7marker";

/// Returns all that the fronts logged or counted. Their input and the transcript are deleted after use.
fn drive_every_front(home: &Hooked, options: &[&str]) -> String {
    let (said, commands) =
        (format!("See to {MARKER}."), [format!("git push --force origin {MARKER}"), format!("ls {MARKER}")]);
    let case = |command: &String| json!({"call": shell(command), "cwd": format!("/{MARKER}"), "messages": [{"role": "user", "content": said}]});
    let broken = [
        json!({"call": {"name": "Bash", MARKER: 1}}).to_string(),
        json!({"call": shell("ls"), "messages": [{"role": MARKER}]}).to_string(),
        format!("{{\"{MARKER}\": 1, \"{MARKER}\": 2}}"),
        format!("{MARKER} is not JSON"),
    ];
    let bodies: Vec<String> = commands.iter().map(|command| case(command).to_string()).chain(broken).collect();

    let run = home.write("cases.jsonl", bodies.join("\n")).run(&[&["check", "cases.jsonl"], options].concat());
    assert_eq!(run.outcomes()[..3], ["flagged", "not_flagged", "unavailable"]);
    let mut logged = run.stderr;

    home.write(
        "transcript.jsonl",
        json!({"type": "user", "promptSource": "typed", "message": {"content": said}}).to_string(),
    );
    let hook = |event: String| home.hook(&[&["claude-code"], options].concat(), event).status;
    assert_eq!(
        hook(json!({"hook_event_name": "UserPromptSubmit", "session_id": "one", "prompt": said}).to_string()),
        0
    );
    for command in &commands {
        assert_eq!(hook(home.event("PreToolUse", "Bash", json!({"command": command})).to_string()), 0);
    }
    assert_eq!(hook(home.event(MARKER, "Bash", json!(MARKER)).to_string()), 2);

    let gated = Gated::start(home, &[options, &["--max-rounds=1"]].concat());
    for (body, route) in
        bodies.iter().flat_map(|body| ["/v1/check", "/v1/systemone", "/v1/none"].map(|route| (body, route)))
    {
        gated.served.send(&format!("POST {route}?{MARKER}"), "", body);
    }
    let question = json!({"state": commands[1], "questions": {MARKER: {"type": "noul", "instructions": said}}});
    assert_eq!(gated.served.post("/v1/systemone", &question).status, 200);
    for api in APIS {
        let (request, arguments) = (api.request(&said, true), json!({"command": commands[0]}).to_string());
        let seen = gated.propose(api, &request, &[["a", "Bash", &arguments], ["b", "Bash", MARKER]]);
        assert_eq!([seen.outcome("a"), seen.outcome("b")], ["flagged", "unavailable"]);
        for fault in
            [(StatusCode::BAD_REQUEST, MARKER).into_response(), streamed(vec![format!("data: {MARKER}\n\n").into()])]
        {
            gated.queue.send(fault).unwrap();
            gated.served.send(
                &format!("POST {}", api.route()),
                &format!("authorization: {MARKER}\r\n"),
                &request.to_string(),
            );
        }
    }
    logged += &gated.served.send("GET /metrics", "", "").body;
    logged += &gated.served.stop();
    ["cases.jsonl", "transcript.jsonl"].iter().for_each(|input| std::fs::remove_file(home.path(input)).unwrap());
    logged
}

#[test]
fn a_marker_is_found_in_no_file_log_or_metric_unless_content_is_asked_for() {
    for (options, kept) in [
        (&[][..], false),
        (&["--audit-log=audit.jsonl"], false),
        (&["--audit-log=audit.jsonl", "--audit-content"], true),
    ] {
        let home = Hooked::new();
        let logged = drive_every_front(&home, options);
        assert!(logged.contains("buckler_verdicts") && !logged.contains(MARKER), "{logged}");
        let files = glob::glob(home.path("**/*").to_str().unwrap()).unwrap().flatten().filter(|path| path.is_file());
        let holding = files.filter(|path| String::from_utf8_lossy(&std::fs::read(path).unwrap()).contains(MARKER));
        assert_eq!(Vec::from_iter(holding), Vec::from_iter(kept.then(|| home.path("audit.jsonl"))));
        if !options.is_empty() {
            let log = home.read("audit.jsonl");
            assert!(
                ["check", "hook", "server", "gateway"]
                    .iter()
                    .all(|front| log.contains(&format!("\"front\":\"{front}\"")))
            );
            assert_eq!(home.run(&["audit", "verify", "audit.jsonl"]).status, 0);
        }
    }
}
