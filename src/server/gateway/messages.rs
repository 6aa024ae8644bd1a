//! Messages.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::api::{Dialect, Events};
use super::failure::Failure;
use super::merge::{append, pick, remove, update};
use super::proposal::{Proposal, Ruling, list, marker, text};

/// The provider runs these itself.
const NATIVE: [&str; 2] = ["server_tool_use", "mcp_tool_use"];

#[derive(Default)]
pub(super) struct Messages {
    round: Round,
    started: bool,
    /// The blocks of the settled rounds, as the client has them.
    content: Vec<Value>,
    /// The upstream's last `message_delta`.
    closing: Value,
}

#[derive(Default)]
struct Round {
    message: Value,
    blocks: Vec<Value>,
    /// Each block's place by the upstream's index, until it stops.
    open: HashMap<u64, usize>,
    /// How many of the first blocks went straight to the client. From the first call on, all are held.
    passed: usize,
}

fn is_call(block: &Value) -> bool {
    text(&block["type"]).ends_with("tool_use")
}

pub(super) fn proposal(index: usize, block: &Value) -> Option<Proposal> {
    is_call(block).then(|| Proposal {
        already_ran: NATIVE.contains(&text(&block["type"])),
        ..Proposal::new((0, index), &block["id"], text(&block["name"]), &block["input"])
    })
}

/// Streamed arguments stay the string that the model wrote.
fn apply(block: &mut Value, delta: &Value) {
    let piece = match text(&delta["type"]) {
        "input_json_delta" if text(&delta["partial_json"]).is_empty() => return,
        "input_json_delta" => json!({ "input": delta["partial_json"] }),
        "citations_delta" => json!({ "citations": [delta["citation"]] }),
        _ if is_call(block) => return,
        _ => pick(delta, &["text", "thinking", "signature", "content"]),
    };
    append(block, &piece);
}

fn stream_block(index: usize, block: &Value, out: &mut Events) {
    let (mut start, mut deltas) = (block.clone(), Vec::new());
    for key in ["text", "thinking", "signature"].into_iter().filter(|key| block[key].is_string()) {
        deltas.push(json!({ "type": format!("{key}_delta"), key: std::mem::replace(&mut start[key], "".into()) }));
    }
    if let Some(call) = proposal(index, block) {
        start["input"] = json!({});
        deltas = vec![json!({ "type": "input_json_delta", "partial_json": call.arguments })];
    }
    out.push(json!({ "type": "content_block_start", "index": index, "content_block": start }));
    out.extend(deltas.iter().map(|delta| json!({ "type": "content_block_delta", "index": index, "delta": delta })));
    out.push(json!({ "type": "content_block_stop", "index": index }));
}

impl Dialect for Messages {
    fn hear(&mut self, mut event: Value, out: &mut Events) -> Result<Option<Value>, Failure> {
        let (round, index) = (&mut self.round, event["index"].as_u64().unwrap_or(0));
        let place = match text(&event["type"]).to_owned().as_str() {
            "error" => return Err(Failure::misshapen(&event, "error")),
            "message_start" if event["message"].is_object() && round.message.is_null() => {
                remove(&mut event["message"], "safeguard_results");
                round.blocks = list(&std::mem::replace(&mut event["message"]["content"], json!([]))).to_vec();
                round.open = (0..).zip(0..round.blocks.len()).collect();
                round.message = event["message"].clone();
                out.extend((!std::mem::replace(&mut self.started, true)).then_some(event));
                return Ok(None);
            }
            "ping" => None,
            _ if round.message.is_null() => return Err(Failure::misshapen(&event, "message_start")),
            "content_block_start" => {
                let (block, place) = (event["content_block"].clone(), round.blocks.len());
                let held = proposal(place, &block).is_some_and(|call| !call.already_ran);
                round.passed += usize::from(round.passed == place && !held);
                round.open.insert(index, place);
                round.blocks.push(block);
                Some(place)
            }
            "content_block_delta" => {
                round.open.get(&index).copied().inspect(|place| apply(&mut round.blocks[*place], &event["delta"]))
            }
            "content_block_stop" => round.open.remove(&index),
            "message_delta" => {
                remove(&mut event, "safeguard_results");
                update(&mut round.message["usage"], &event["usage"]);
                update(&mut self.closing, &event);
                update(&mut round.message, &event["delta"]);
                None
            }
            "message_stop" => {
                round.message["content"] = std::mem::take(&mut round.blocks).into();
                return Ok(Some(round.message.take()));
            }
            _ => None,
        };
        if let Some(place) = place.filter(|place| *place < round.passed) {
            event["index"] = (self.content.len() + place).into();
            out.push(event);
        }
        Ok(None)
    }

    fn proposals(&self, reply: &mut Value) -> Result<Vec<Proposal>, Failure> {
        let blocks = reply["content"].as_array().filter(|blocks| blocks.iter().all(Value::is_object));
        let blocks = blocks.ok_or_else(|| Failure::misshapen(reply, "content"))?;
        let found = blocks.iter().enumerate().filter_map(|(index, block)| proposal(index, block));
        let cut_off = |call: &Proposal| reply["stop_reason"] == "max_tokens" && call.place.1 + 1 == blocks.len();
        Ok(found.map(|call| Proposal { cut_off: cut_off(&call), ..call }).collect())
    }

    fn awaits_results(&self, reply: &Value) -> bool {
        matches!(text(&reply["stop_reason"]), "tool_use" | "end_turn")
    }

    fn settle(&mut self, reply: &mut Value, rulings: &[Ruling], out: &mut Events) {
        let (passed, mut held) = (std::mem::take(&mut self.round).passed, Vec::new());
        for (index, block) in reply["content"].as_array_mut().into_iter().flatten().enumerate() {
            let ruling =
                Ruling::at(rulings, (0, index)).inspect(|ruling| block["id"] = ruling.proposal.id.clone().into());
            let shown = match ruling {
                Some(Ruling { proposal, withheld: Some(notice) }) => {
                    json!({ "type": "text", "text": marker(proposal, notice) })
                }
                _ => block.clone(),
            };
            if index < passed { self.content.push(shown) } else { held.push(shown) }
        }
        // The API has refused a turn that comes back with text behind a call.
        if Ruling::all_withheld(rulings).next().is_some() {
            held.sort_by_key(|block| block["type"] == "tool_use");
        }
        for block in held {
            stream_block(self.content.len(), &block, out);
            self.content.push(block);
        }
    }

    fn follow_up(&self, request: &mut Value, mut reply: Value, rulings: &[Ruling]) {
        for Ruling { proposal, .. } in rulings {
            let input = proposal.call().ok().map(|call| call.input).filter(Value::is_object);
            reply["content"][proposal.place.1]["input"] = input.unwrap_or(json!({}));
        }
        // The API refuses a blank text block.
        let said = list(&reply["content"])
            .iter()
            .filter(|block| block["type"] != "text" || !text(&block["text"]).trim().is_empty());
        let results = Ruling::all_withheld(rulings).map(|(call, notice)| {
            json!({ "type": "tool_result", "tool_use_id": call.id, "is_error": true, "content": notice.reason })
        });
        let turns = json!([
            { "role": "assistant", "content": said.collect::<Vec<_>>() },
            { "role": "user", "content": results.collect::<Vec<_>>() },
        ]);
        append(&mut request["messages"], &turns);
        if request["container"].is_null() && reply["container"]["id"].is_string() {
            request["container"] = reply["container"]["id"].take();
        }
    }

    fn finish(&mut self, mut last: Value, results: Value, out: &mut Events) -> Value {
        if last["stop_reason"] == "tool_use" && self.content.iter().all(|block| block["type"] != "tool_use") {
            last["stop_reason"] = "end_turn".into();
        }
        let mut closing = self.closing.take();
        update(&mut closing, &json!({ "type": "message_delta", "usage": last["usage"] }));
        update(&mut closing["delta"], &json!({ "stop_reason": last["stop_reason"], "safeguard_results": results }));
        out.extend([closing, json!({ "type": "message_stop" })]);
        update(&mut last, &json!({ "content": std::mem::take(&mut self.content), "safeguard_results": results }));
        last
    }
}
