//! The items of the Responses API: which are calls, and how a withheld one is shown and replayed.

use serde_json::{Value, json};

use super::merge::{remove, update};
use super::proposal::{Notice, Proposal, fresh_id, list, marker, text};

const BLOCKED: &str = "openrouter:armor_blocked";
/// The provider runs these itself.
const NATIVE: [&str; 5] =
    ["web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call"];

/// An item of a kind that is not known here is a call if it looks at all like one.
pub(super) fn proposal(index: usize, item: &Value) -> Option<Proposal> {
    let kind = text(&item["type"]);
    let looks_like_call = kind.ends_with("_call")
        || kind == "mcp_approval_request"
        || ["call_id", "arguments"].iter().any(|key| !item[key].is_null());
    if !looks_like_call || kind.ends_with("_output") {
        return None;
    }
    let name = match (kind, text(&item["name"])) {
        ("function_call" | "custom_tool_call", name) => name,
        (_, "") => kind.trim_end_matches("_call"),
        (_, name) => name,
    };
    let arguments = match kind {
        "function_call" | "mcp_call" | "mcp_approval_request" => item["arguments"].clone(),
        "custom_tool_call" => item["input"].clone(),
        "shell_call" | "local_shell_call" => shell_arguments(&item["action"]),
        _ => {
            let bookkeeping = ["type", "id", "call_id", "status", "result", "results", "outputs"];
            let fields = item.as_object()?.iter().filter(|(key, _)| !bookkeeping.contains(&key.as_str()));
            fields.map(|(key, value)| (key, value.clone())).collect()
        }
    };
    Some(Proposal {
        free_form: kind == "custom_tool_call",
        already_ran: NATIVE.contains(&kind) || kind == "tool_search_call" && item["execution"] == "server",
        namespace: item["namespace"].as_str().unwrap_or(text(&item["server_label"])).into(),
        cut_off: item["status"] == "incomplete",
        ..Proposal::new((0, index), &item[id_key(item)], name, &arguments)
    })
}

/// In the shape of other shell tools, so that the commands are parsed.
fn shell_arguments(action: &Value) -> Value {
    let (mut arguments, commands) = (action.clone(), list(&action["commands"]));
    if let Some(fields) = arguments.as_object_mut() {
        fields.retain(|key, value| {
            key != "type" && key != "max_output_length" && *value != json!({}) && !value.is_null()
        });
        if !commands.is_empty() && commands.iter().all(Value::is_string) && !fields.contains_key("command") {
            fields.remove("commands");
            fields.insert("command".into(), commands.iter().map(text).collect::<Vec<_>>().join("\n").into());
        }
    }
    arguments
}

/// The key under which a client's answer finds the call.
pub(super) fn id_key(item: &Value) -> &'static str {
    if item["call_id"].is_null() && item["type"] != "function_call" { "id" } else { "call_id" }
}

pub(super) fn blocked(item: &Value, call: &Proposal, notice: &Notice) -> Value {
    let mut blocked = json!({
        "type": BLOCKED, "id": fresh_id("st_tmp_"), "status": "completed", "call_id": call.id, "name": call.name,
        "arguments": call.arguments, "reason": notice.reason, "explanation": notice.explanation,
    });
    if item["namespace"].is_string() {
        blocked["namespace"] = item["namespace"].clone();
    }
    blocked
}

pub(super) fn marked(call: &Proposal, notice: &Notice) -> Value {
    let part = json!({ "type": "output_text", "text": marker(call, notice), "annotations": [], "logprobs": [] });
    json!({ "type": "message", "id": fresh_id("msg_tmp_"), "status": "completed", "role": "assistant", "content": [part] })
}

fn is_ours(item: &Value) -> bool {
    item["type"] == BLOCKED || text(&item["id"]).starts_with("msg_tmp_")
}

/// The history that the model really had, for items among which are ours.
pub(super) fn replayed(items: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let (mut history, mut orphaned) = (Vec::<Value>::new(), false);
    for mut item in items {
        orphaned &= item["type"] != "reasoning" && item["role"] != "user";
        // OpenAI ties a reasoning item to those behind it by their ids, and ours are not among them.
        while is_ours(&item) && history.pop_if(|last| last["type"] == "reasoning").is_some() {
            orphaned = true;
        }
        match text(&item["type"]) {
            BLOCKED => history.extend(failed_call(&item)),
            "message" if is_ours(&item) || orphaned && item["role"] == "assistant" && item["content"].is_array() => {
                let said: String = list(&item["content"]).iter().map(|part| text(&part["text"])).collect();
                history.push(json!({ "type": "message", "role": "assistant", "content": said }));
            }
            "function_call" | "custom_tool_call" if orphaned => {
                remove(&mut item, "id");
                history.push(item);
            }
            _ => history.push(item),
        }
    }
    history
}

fn failed_call(item: &Value) -> [Value; 2] {
    // Servers parse the history's arguments, and refuse broken ones.
    let is_json = serde_json::from_str::<Value>(text(&item["arguments"])).is_ok();
    let arguments =
        if is_json { text(&item["arguments"]).into() } else { json!({ "input": item["arguments"] }).to_string() };
    let mut call =
        json!({ "type": "function_call", "call_id": item["call_id"], "name": item["name"], "arguments": arguments });
    if item["namespace"].is_string() {
        call["namespace"] = item["namespace"].clone();
    }
    [call, json!({ "type": "function_call_output", "call_id": item["call_id"], "output": item["reason"] })]
}

/// The events that give a client one whole item.
pub(super) fn events(index: usize, item: &Value) -> Vec<Value> {
    let (mut start, mut inner) = (item.clone(), Vec::new());
    match text(&item["type"]) {
        "function_call" => {
            start["arguments"] = "".into();
            inner.push(("function_call_arguments.delta", json!({ "delta": item["arguments"] })));
            inner.push((
                "function_call_arguments.done",
                json!({ "name": item["name"], "arguments": item["arguments"] }),
            ));
        }
        "custom_tool_call" => {
            start["input"] = "".into();
            inner.push(("custom_tool_call_input.delta", json!({ "delta": item["input"] })));
            inner.push(("custom_tool_call_input.done", json!({ "input": item["input"] })));
        }
        "message" => {
            start["content"] = json!([]);
            for (place, part) in list(&item["content"]).iter().enumerate() {
                let (mut empty, words) = (part.clone(), &part["text"]);
                if words.is_string() {
                    empty["text"] = "".into();
                }
                inner.push(("content_part.added", json!({ "content_index": place, "part": empty })));
                if words.is_string() {
                    inner
                        .push(("output_text.delta", json!({ "content_index": place, "delta": words, "logprobs": [] })));
                    inner.push(("output_text.done", json!({ "content_index": place, "text": words, "logprobs": [] })));
                }
                inner.push(("content_part.done", json!({ "content_index": place, "part": part })));
            }
        }
        _ => {}
    }
    if !inner.is_empty() {
        start["status"] = "in_progress".into();
    }
    inner.iter_mut().for_each(|(_, fields)| fields["item_id"] = item["id"].clone());
    let all = [("output_item.added", json!({ "item": start }))].into_iter().chain(inner);
    let event = |(kind, fields): (&str, Value)| {
        let mut event = json!({ "type": format!("response.{kind}"), "output_index": index });
        update(&mut event, &fields);
        event
    };
    all.chain([("output_item.done", json!({ "item": item }))]).map(event).collect()
}
