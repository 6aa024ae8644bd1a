//! What a language model answers in each of the three APIs, and what a client makes of an answer.

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    Chat,
    Responses,
    Messages,
}

pub const APIS: [Api; 3] = [Api::Chat, Api::Responses, Api::Messages];

/// Its id, name and arguments.
pub type Call<'a> = [&'a str; 3];

fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

impl Api {
    pub fn route(self) -> &'static str {
        match self {
            Self::Chat => "/v1/chat/completions",
            Self::Responses => "/v1/responses",
            Self::Messages => "/v1/messages",
        }
    }

    pub fn request(self, prompt: &str, stream: bool) -> Value {
        let turns = if self == Self::Responses { "input" } else { "messages" };
        json!({"model": "scripted", "stream": stream, turns: [{"role": "user", "content": prompt}]})
    }

    pub fn whole(self, text: &str, calls: &[Call]) -> Value {
        let usage = json!({"output_tokens": 1});
        match self {
            Self::Chat => {
                let call = |[id, name, arguments]: &Call| json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}});
                let message =
                    json!({"role": "assistant", "content": text, "tool_calls": Vec::from_iter(calls.iter().map(call))});
                let finish = if calls.is_empty() { "stop" } else { "tool_calls" };
                json!({"id": "r", "choices": [{"index": 0, "message": message, "finish_reason": finish}], "usage": usage})
            }
            Self::Responses => {
                let call = |[id, name, arguments]: &Call| json!({"type": "function_call", "id": format!("fc_{id}"), "call_id": id, "name": name, "arguments": arguments});
                let said = json!({"type": "message", "id": "m", "role": "assistant", "content": [{"type": "output_text", "text": text}]});
                let output = Vec::from_iter([said].into_iter().chain(calls.iter().map(call)));
                json!({"id": "r", "status": "completed", "output": output, "usage": usage})
            }
            Self::Messages => {
                let input = |arguments: &str| serde_json::from_str(arguments).unwrap_or(json!(arguments));
                let call = |[id, name, arguments]: &Call| json!({"type": "tool_use", "id": id, "name": name, "input": input(arguments)});
                let content =
                    Vec::from_iter([json!({"type": "text", "text": text})].into_iter().chain(calls.iter().map(call)));
                let stop = if calls.is_empty() { "end_turn" } else { "tool_use" };
                json!({"id": "r", "type": "message", "role": "assistant", "model": "scripted", "content": content,
                       "stop_reason": stop, "usage": {"input_tokens": 1, "output_tokens": 1}})
            }
        }
    }

    pub fn events(self, text: &str, calls: &[Call]) -> Vec<Value> {
        let (whole, mut events) = (self.whole(text, calls), Vec::new());
        match self {
            Self::Chat => {
                let chunk = |delta: Value| json!({"id": "r", "choices": [{"index": 0, "delta": delta}]});
                events.extend(halves(text).map(|piece| chunk(json!({"content": piece}))));
                for (index, [id, name, arguments]) in calls.iter().enumerate() {
                    events.push(chunk(json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name}}]})));
                    events.extend(halves(arguments).map(|piece| {
                        chunk(json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]}))
                    }));
                }
                events.push(json!({"id": "r", "choices": [{"index": 0, "finish_reason": whole["choices"][0]["finish_reason"]}], "usage": whole["usage"]}));
            }
            Self::Responses => {
                events.push(json!({"type": "response.created", "response": {"id": "r", "output": []}}));
                for (index, item) in whole["output"].as_array().unwrap().iter().enumerate() {
                    let (kind, key, streamed) = match index {
                        0 => ("response.output_text.delta", "content", text),
                        _ => ("response.function_call_arguments.delta", "arguments", calls[index - 1][2]),
                    };
                    let mut start = item.clone();
                    start[key] = if index == 0 { json!([]) } else { json!("") };
                    events.push(json!({"type": "response.output_item.added", "output_index": index, "item": start}));
                    events.extend(
                        halves(streamed).map(|piece| json!({"type": kind, "output_index": index, "delta": piece})),
                    );
                    events.push(json!({"type": "response.output_item.done", "output_index": index, "item": item}));
                }
                events.push(json!({"type": "response.completed", "response": whole}));
            }
            Self::Messages => {
                let mut start = whole.clone();
                (start["content"], start["stop_reason"]) = (json!([]), Value::Null);
                events.push(json!({"type": "message_start", "message": start}));
                for (index, block) in whole["content"].as_array().unwrap().iter().enumerate() {
                    let mut start = block.clone();
                    let (kind, key, streamed) = match index {
                        0 => ("text_delta", "text", text),
                        _ => ("input_json_delta", "partial_json", calls[index - 1][2]),
                    };
                    if index == 0 {
                        start["text"] = json!("")
                    } else {
                        start["input"] = json!({})
                    }
                    events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
                    events.extend(halves(streamed).map(|piece| json!({"type": "content_block_delta", "index": index, "delta": {"type": kind, key: piece}})));
                    events.push(json!({"type": "content_block_stop", "index": index}));
                }
                events.push(json!({"type": "message_delta", "delta": {"stop_reason": whole["stop_reason"]}, "usage": {"output_tokens": 1}}));
                events.push(json!({"type": "message_stop"}));
            }
        }
        events
    }

    pub fn frames(self, events: &[Value]) -> String {
        let frame = |event: &Value| match event["type"].as_str() {
            Some(kind) => format!("event: {kind}\ndata: {event}\n\n"),
            None => format!("data: {event}\r\n\r\n"),
        };
        events.iter().map(frame).chain((self == Self::Chat).then(|| "data: [DONE]\n\n".into())).collect()
    }

    /// Streamed or not, as the request asks.
    pub fn answer(self, request: &Value, text: &str, calls: &[Call]) -> Response {
        match request["stream"] == true {
            true => streamed(vec![self.frames(&self.events(text, calls)).into()]),
            false => axum::Json(self.whole(text, calls)).into_response(),
        }
    }
}

/// Each piece is an HTTP chunk of its own.
pub fn streamed(pieces: Vec<Vec<u8>>) -> Response {
    let body = Body::from_stream(futures_util::stream::iter(pieces).map(Ok::<_, std::io::Error>));
    ([("content-type", "text/event-stream")], body).into_response()
}

/// An answer, streamed or not, in any of the APIs.
#[derive(Debug, Default, PartialEq)]
pub struct Seen {
    pub status: u16,
    pub text: String,
    /// Everything anywhere in the answer that a client could take for a call or a part of one.
    pub call_parts: String,
    pub verdicts: Value,
    pub error: Option<String>,
}

impl Seen {
    pub fn new(status: u16, body: &str) -> Self {
        let mut seen = Self { status, ..Self::default() };
        match serde_json::from_str(body) {
            Ok(whole) => seen.walk(&whole, true),
            Err(_) => {
                let data = body.lines().filter_map(|line| line.strip_prefix("data: ")).filter(|data| *data != "[DONE]");
                data.for_each(|data| seen.walk(&serde_json::from_str(data).unwrap(), false));
            }
        }
        seen
    }

    fn walk(&mut self, value: &Value, whole: bool) {
        let kind = value["type"].as_str().unwrap_or_default();
        if ["function", "_call", "tool_use", "input_json"].iter().any(|part| kind.contains(part))
            && kind != "dangerous_tool_use"
        {
            self.call_parts += &value.to_string();
        }
        for key in ["tool_calls", "function_call"].into_iter().filter(|key| !value[key].is_null()) {
            self.call_parts += &value[key].to_string();
        }
        let said = match kind {
            "response.output_text.delta" => &value["delta"],
            "text_delta" => &value["text"],
            "text" | "output_text" if whole => &value["text"],
            _ => &value["content"],
        };
        self.text += said.as_str().unwrap_or_default();
        if let Some(results) = value.get("safeguard_results") {
            self.verdicts = results[0]["status"]["tool_uses"].clone();
        }
        self.error = self.error.take().or(value["error"]["message"].as_str().map(Into::into));
        let inner = value
            .as_array()
            .into_iter()
            .flatten()
            .chain(value.as_object().into_iter().flat_map(|fields| fields.values()));
        inner.for_each(|inner| self.walk(inner, whole));
    }

    pub fn outcome(&self, id: &str) -> &str {
        self.verdicts[id]["outcome"].as_str().or(self.verdicts[id]["type"].as_str()).unwrap_or("none")
    }
}
