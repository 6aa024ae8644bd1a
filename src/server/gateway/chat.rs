//! Chat Completions.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::api::{Dialect, Events};
use super::failure::Failure;
use super::merge::{append, pick, remove, update};
use super::proposal::{Place, Proposal, Ruling, list, marker, text};

/// The most that the API gives.
const MAX_CHOICES: u64 = 128;
const MAX_CALLS: usize = 4096;

#[derive(Default)]
pub(super) struct Chat {
    /// What every chunk repeats, as the first one gave it.
    head: Value,
    /// This round's choices by their index, and the chunk that gave its usage.
    arriving: BTreeMap<u64, Value>,
    closing: Value,
    /// How many choices the client has been given a role for. Its SDK needs them in order, and each role once.
    opened: u64,
    /// Each choice's message over all rounds.
    messages: Vec<Value>,
}

pub(super) fn proposal(place: Place, call: &Value) -> Proposal {
    match (&call["function"], &call["custom"]) {
        (function, Value::Null) => Proposal::new(place, &call["id"], text(&function["name"]), &function["arguments"]),
        (Value::Null, custom) => {
            Proposal { free_form: true, ..Proposal::new(place, &call["id"], text(&custom["name"]), &custom["input"]) }
        }
        _ => Proposal::new(place, &call["id"], "", call),
    }
}

/// A legacy `function_call` counts as one more tool call.
fn take_calls(message: &mut Value) -> Result<Vec<Value>, Failure> {
    let legacy = Some(remove(message, "function_call")).filter(|function| !function.is_null());
    let legacy = legacy.map(|function| json!({ "index": -1, "type": "function", "function": function }));
    match remove(message, "tool_calls") {
        Value::Null => Ok(Vec::from_iter(legacy)),
        Value::Array(calls) if calls.iter().all(Value::is_object) => Ok(calls.into_iter().chain(legacy).collect()),
        _ => Err(Failure::upstream("sent no valid `tool_calls`")),
    }
}

/// Some servers give every call the same index, or none, and some repeat the id and name in each piece.
fn gather_call(calls: &mut Vec<Value>, mut piece: Value) {
    let same_id = |call: &Value| ["", text(&call["id"])].contains(&text(&piece["id"])) || call["id"].is_null();
    let at_index = calls.iter_mut().rfind(|call| piece["index"].is_null() || call["index"] == piece["index"]);
    let Some(call) = at_index.filter(|call| same_id(call)) else { return calls.push(piece) };
    for kind in ["function", "custom"] {
        if piece[kind]["name"].is_string() && piece[kind]["name"] == call[kind]["name"] {
            remove(&mut piece[kind], "name");
        }
    }
    for repeated in ["id", "type"].into_iter().filter(|key| call[key].is_string()) {
        remove(&mut piece, repeated);
    }
    append(call, &piece);
}

fn index_of(place: usize, choice: &Value) -> Value {
    choice.get("index").filter(|index| index.is_u64()).cloned().unwrap_or(place.into())
}

impl Chat {
    fn open(&mut self, index: &Value, out: &mut Events) {
        while self.opened <= index.as_u64().unwrap_or(0).min(MAX_CHOICES) {
            out.push(
                self.chunk(json!([{ "index": self.opened, "delta": { "role": "assistant" }, "finish_reason": null }])),
            );
            self.opened += 1;
        }
    }

    fn chunk(&self, choices: Value) -> Value {
        let mut chunk = json!({ "object": "chat.completion.chunk" });
        update(&mut chunk, &self.head);
        chunk["choices"] = choices;
        chunk
    }

    fn send(&mut self, index: &Value, delta: Value, out: &mut Events) {
        self.open(index, out);
        out.push(self.chunk(json!([{ "index": index, "delta": delta, "finish_reason": null }])));
    }

    fn note_head(&mut self, chunk: &Value) {
        if text(&self.head["id"]).is_empty() {
            self.head = pick(chunk, &["id", "created", "model", "provider", "system_fingerprint", "service_tier"]);
        }
    }

    /// Leaves in the choice what may be passed on, and says whether that is anything.
    fn hear_choice(&mut self, choice: &mut Value) -> Result<bool, Failure> {
        let index = choice["index"].as_u64().unwrap_or(0);
        if !choice.is_object() || index >= MAX_CHOICES {
            return Err(Failure::upstream("sent no valid `choices`"));
        }
        let whole = self.arriving.entry(index).or_insert_with(|| json!({ "message": { "role": "assistant" } }));
        let mut delta = Some(remove(choice, "delta")).filter(Value::is_object).unwrap_or(json!({}));
        remove(choice, "message");
        remove(&mut delta, "role");
        let mut calls = if let Value::Array(calls) = whole["message"]["tool_calls"].take() { calls } else { vec![] };
        for piece in take_calls(&mut delta)? {
            gather_call(&mut calls, piece);
            if calls.len() > MAX_CALLS {
                return Err(Failure::upstream("sent too many calls"));
            }
        }
        whole["message"]["tool_calls"] = calls.into();
        append(&mut whole["message"], &delta);
        choice["index"] = index.into();
        update(whole, choice);
        remove(whole, "logprobs");
        choice["finish_reason"] = Value::Null;
        remove(choice, "native_finish_reason");
        let says_something = delta.as_object().is_some_and(|fields| fields.values().any(|value| !value.is_null()));
        choice["delta"] = delta;
        Ok(says_something)
    }
}

impl Dialect for Chat {
    fn hear(&mut self, mut event: Value, out: &mut Events) -> Result<Option<Value>, Failure> {
        if !event["error"].is_null() {
            return Err(Failure::misshapen(&event, "choices"));
        }
        self.note_head(&event);
        remove(&mut event, "safeguard_results");
        let usage = remove(&mut event, "usage");
        let mut passed = Vec::new();
        for choice in event["choices"].take().as_array_mut().into_iter().flatten() {
            if self.hear_choice(choice)? {
                self.open(&choice["index"], out);
                passed.push(choice.take());
            }
        }
        if !usage.is_null() {
            self.closing = event.clone();
            self.closing["usage"] = usage;
        }
        if !passed.is_empty() {
            update(&mut event, &self.head);
            event["choices"] = passed.into();
            out.push(event);
        }
        Ok(None)
    }

    fn hear_end(&mut self) -> Option<Value> {
        let choices: Vec<Value> = std::mem::take(&mut self.arriving).into_values().collect();
        let finished = choices.iter().all(|choice| !text(&choice["finish_reason"]).is_empty());
        (finished && !choices.is_empty())
            .then(|| json!({ "choices": choices, "usage": remove(&mut self.closing, "usage") }))
    }

    fn proposals(&self, reply: &mut Value) -> Result<Vec<Proposal>, Failure> {
        let choices = list(&reply["choices"]);
        if choices.is_empty() || !choices.iter().all(|choice| choice["message"].is_object()) {
            return Err(Failure::misshapen(reply, "choices"));
        }
        let mut proposals = Vec::new();
        for (place, choice) in reply["choices"].as_array_mut().into_iter().flatten().enumerate() {
            remove(choice, "delta");
            let calls = take_calls(&mut choice["message"])?;
            proposals.extend(calls.iter().enumerate().map(|(index, call)| Proposal {
                cut_off: choice["finish_reason"] == "length" && index + 1 == calls.len(),
                ..proposal((place, index), call)
            }));
            choice["message"]["tool_calls"] = calls.into();
        }
        Ok(proposals)
    }

    fn awaits_results(&self, reply: &Value) -> bool {
        matches!(list(&reply["choices"]), [only] if !["length", "content_filter"].contains(&text(&only["finish_reason"])))
    }

    fn settle(&mut self, reply: &mut Value, rulings: &[Ruling], out: &mut Events) {
        self.note_head(reply);
        for (place, choice) in reply["choices"].as_array_mut().into_iter().flatten().enumerate() {
            let (index, mut markers, mut released) = (index_of(place, choice), Vec::new(), Vec::new());
            for Ruling { proposal, withheld } in rulings.iter().filter(|ruling| ruling.proposal.place.0 == place) {
                let call = &mut choice["message"]["tool_calls"][proposal.place.1];
                remove(call, "index");
                call["id"] = proposal.id.as_str().into();
                call["type"] = if proposal.free_form { "custom" } else { "function" }.into();
                match withheld {
                    Some(notice) => markers.push(marker(proposal, notice)),
                    None => released.push(call.clone()),
                }
            }
            let mut message = choice["message"].clone();
            remove(&mut message, "tool_calls");
            for mut marker in markers {
                if text(&message["content"]).chars().last().is_some_and(|last| last != '\n') {
                    marker.insert(0, '\n');
                }
                let parts = json!([{ "type": "text", "text": marker }]);
                let piece = if message["content"].is_array() { parts } else { marker.as_str().into() };
                append(&mut message["content"], &piece);
                self.send(&index, json!({ "content": marker }), out);
            }
            for (position, call) in released.iter().enumerate() {
                let mut piece = json!({ "index": position });
                update(&mut piece, call);
                self.send(&index, json!({ "tool_calls": [piece] }), out);
            }
            if !released.is_empty() {
                message["tool_calls"] = released.into();
            }
            match self.messages.get_mut(place) {
                Some(earlier) => {
                    remove(&mut message, "role");
                    append(earlier, &message);
                }
                None => self.messages.push(message),
            }
        }
    }

    fn follow_up(&self, request: &mut Value, mut reply: Value, rulings: &[Ruling]) {
        let mut said = reply["choices"][0]["message"].take();
        if let Some(fields) = said.as_object_mut() {
            fields.retain(|_, value| !value.is_null() && *value != json!([]));
        }
        let mut results = Vec::new();
        for (call, notice) in Ruling::all_withheld(rulings) {
            // Servers parse the history's arguments, and refuse broken ones.
            if call.call().is_err() {
                let function = json!({ "name": call.name, "arguments": "{}" });
                said["tool_calls"][call.place.1] = json!({ "id": call.id, "type": "function", "function": function });
            }
            results.push(json!({ "role": "tool", "tool_call_id": call.id, "content": notice.reason }));
        }
        append(&mut request["messages"], &[said].into_iter().chain(results).collect());
    }

    fn finish(&mut self, mut last: Value, results: Value, out: &mut Events) -> Value {
        let (mut endings, messages) = (Vec::new(), std::mem::take(&mut self.messages));
        for (place, (choice, message)) in last["choices"].as_array_mut().into_iter().flatten().zip(messages).enumerate()
        {
            if ["", "tool_calls", "function_call"].contains(&text(&choice["finish_reason"])) {
                choice["finish_reason"] = if message["tool_calls"].is_null() { "stop" } else { "tool_calls" }.into();
            }
            remove(choice, "message");
            let mut ending = choice.clone();
            update(&mut ending, &json!({ "index": index_of(place, choice), "delta": {} }));
            self.open(&index_of(place, choice), out);
            endings.push(ending);
            choice["message"] = message;
        }
        out.push(self.chunk(endings.into()));
        // A client that asked for no usage may read the first choice of every chunk.
        let mut closing = self.closing.take();
        update(&mut closing, &self.chunk(json!([{ "index": 0, "delta": {}, "finish_reason": null }])));
        if !last["usage"].is_null() {
            closing["usage"] = last["usage"].clone();
        }
        closing["safeguard_results"] = results.clone();
        out.push(closing);
        update(&mut last, &self.head);
        last["safeguard_results"] = results;
        last
    }
}
