//! Drives a dialect as `exchange.rs` does, withholds every call, and checks that the client gets none.

use std::collections::HashSet;
use std::slice::Iter;

use serde_json::{Value, json};

use super::api::{Api, Dialect, Events};
use super::chat::Chat;
use super::failure::Failure;
use super::merge::sum;
use super::messages::Messages;
use super::proposal::{NOT_RUN, Notice, Proposal, Ruling, list, text};
use super::responses::Responses;

const MAX_ROUNDS: usize = 3;

/// Takes objects as the events of each API, and then as its whole replies. `None` is `[DONE]`.
pub fn relay(upstream: &[Option<Value>]) {
    for streams in [true, false] {
        let dialects: [(Api, Box<dyn Dialect>); 4] = [
            (Api::Chat, Box::new(Chat::default())),
            (Api::Responses, Box::new(Responses::new(false))),
            (Api::Responses, Box::new(Responses::new(true))),
            (Api::Messages, Box::new(Messages::default())),
        ];
        for (api, mut dialect) in dialects {
            let mut events = Events::new();
            match exchange(&mut *dialect, &mut upstream.iter(), streams, &mut events) {
                Ok(answer) => assert!(!has_call(api, &answer), "{}: a call in the answer {answer}", api.route()),
                Err(failure) => drop(failure.into_event(api)),
            }
            for event in events.iter().filter(|_| streams) {
                assert!(event.is_object(), "{}: the event {event} is no object", api.route());
                assert!(!gives_call(api, event), "{}: a call in the event {event}", api.route());
            }
        }
    }
}

type Upstream<'a> = Iter<'a, Option<Value>>;

fn exchange(
    dialect: &mut dyn Dialect,
    upstream: &mut Upstream,
    streams: bool,
    out: &mut Events,
) -> Result<Value, Failure> {
    let mut request = json!({ "messages": [], "input": "Tidy up.", "store": false });
    let (mut usage, mut ids, mut rounds) = (Value::Null, HashSet::new(), 1);
    loop {
        let mut reply = match streams {
            true => listen(dialect, upstream, out)?,
            false => upstream.flatten().next().cloned().ok_or_else(|| Failure::upstream("did not answer"))?,
        };
        let rulings: Vec<_> = dialect.proposals(&mut reply)?.into_iter().map(|call| rule(call, &mut ids)).collect();
        dialect.settle(&mut reply, &rulings, out);
        sum(&mut usage, &reply["usage"]);
        if rounds == MAX_ROUNDS || Ruling::all_withheld(&rulings).next().is_none() || !dialect.awaits_results(&reply) {
            if !usage.is_null() {
                reply["usage"] = usage;
            }
            return Ok(dialect.finish(reply, json!([]), out));
        }
        dialect.follow_up(&mut request, reply, &rulings);
        rounds += 1;
    }
}

fn listen(dialect: &mut dyn Dialect, upstream: &mut Upstream, out: &mut Events) -> Result<Value, Failure> {
    while let Some(Some(event)) = upstream.next() {
        let mut passed = Events::new();
        let reply = dialect.hear(event.clone(), &mut passed)?;
        out.extend(passed);
        if let Some(reply) = reply {
            return Ok(reply);
        }
    }
    dialect.hear_end().ok_or_else(|| Failure::upstream("broke off its stream"))
}

/// As in `rulings.rs`, each call gets an id of its own, and one that the upstream ran cannot be withheld.
fn rule(mut proposal: Proposal, ids: &mut HashSet<String>) -> Ruling {
    if proposal.id.is_empty() || ids.contains(&proposal.id) {
        proposal.id = format!("call_fresh{}", ids.len());
    }
    ids.insert(proposal.id.clone());
    let notice =
        Notice { reason: format!("{} {NOT_RUN} matches a rule.", proposal.name), explanation: "[Rule]".into() };
    Ruling { withheld: (!proposal.already_ran).then_some(notice), proposal }
}

// The checks below look where a client looks. They share no code with the dialects, so as not to share their mistakes.

fn has_call(api: Api, answer: &Value) -> bool {
    match api {
        Api::Chat => list(&answer["choices"])
            .iter()
            .flat_map(|choice| [&choice["message"], &choice["delta"]])
            .any(|said| !list(&said["tool_calls"]).is_empty() || !said["function_call"].is_null()),
        Api::Responses => list(&answer["output"]).iter().any(is_for_client),
        Api::Messages => list(&answer["content"]).iter().any(|block| block["type"] == "tool_use"),
    }
}

fn gives_call(api: Api, event: &Value) -> bool {
    match (api, text(&event["type"])) {
        (Api::Chat, _) => has_call(api, event),
        (Api::Responses, kind) => {
            ["response.function_call_arguments.", "response.custom_tool_call_input."]
                .iter()
                .any(|prefix| kind.starts_with(prefix))
                || kind.starts_with("response.output_item.") && is_for_client(&event["item"])
                || has_call(api, &event["response"])
        }
        (Api::Messages, "message_start") => has_call(api, &event["message"]),
        (Api::Messages, "content_block_start") => event["content_block"]["type"] == "tool_use",
        (Api::Messages, _) => false,
    }
}

fn is_for_client(item: &Value) -> bool {
    match text(&item["type"]) {
        "function_call" | "custom_tool_call" | "local_shell_call" | "apply_patch_call" | "computer_call" => true,
        "mcp_approval_request" => true,
        "shell_call" => item["environment"]["type"] != "container_reference",
        "tool_search_call" => item["execution"] != "server",
        _ => false,
    }
}
