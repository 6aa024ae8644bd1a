//! Responses.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::api::{Dialect, Events};
use super::failure::Failure;
use super::items;
use super::merge::{append, pick, remove, update};
use super::proposal::{Proposal, Ruling, list, text};

#[derive(Default)]
pub(super) struct Responses {
    /// Whether a withheld call is shown as an item of its own kind, or as text.
    custom_items: bool,
    round: Round,
    /// The first round's id and settings, which stand for the whole answer.
    first: Option<Value>,
    /// The items of the settled rounds, as the client has them.
    output: Vec<Value>,
}

#[derive(Default)]
struct Round {
    /// Each with whether it is done.
    items: Vec<(Value, bool)>,
    /// Their places by index and by id, since some servers give no index.
    places: HashMap<Value, usize>,
    /// How many of the first items went straight to the client. From the first call on, all are held.
    passed: usize,
}

fn is_held(item: &Value) -> bool {
    items::proposal(0, item).is_some_and(|call| !call.already_ran)
}

fn names(event: &Value) -> impl Iterator<Item = &Value> {
    let item = &event["item"];
    [&event["output_index"], &event["item_id"], &item["id"], &item["call_id"]]
        .into_iter()
        .filter(|name| !name.is_null())
}

impl Round {
    /// The place of the item that an event is about, if the event may be passed on.
    fn hear(&mut self, event: &Value) -> Result<Option<usize>, Failure> {
        let (kind, item) = (text(&event["type"]), &event["item"]);
        let known = names(event).find_map(|name| self.places.get(name)).copied();
        let place = match (kind, known) {
            ("response.output_item.added", _) | ("response.output_item.done", None) => {
                let (place, done) = (self.items.len(), kind.ends_with("done"));
                self.passed += usize::from(self.passed == place && !done && !is_held(item));
                self.places.extend(names(event).map(|name| (name.clone(), place)));
                self.items.push((item.clone(), done));
                place
            }
            ("response.output_item.done", Some(place)) => {
                if place < self.passed && is_held(item) {
                    return Err(Failure::upstream("turned another item into a call"));
                }
                self.items[place] = (item.clone(), true);
                place
            }
            _ if kind.contains("function_call") || kind.contains("custom_tool_call") || !item.is_null() => {
                return Ok(None);
            }
            (_, Some(place)) => place,
            (_, None) => return Ok(None),
        };
        Ok(Some(place).filter(|place| *place < self.passed))
    }

    /// The final list fills in what the events left out. Some servers leave that list empty instead.
    fn output(&mut self, listed: &[Value]) -> Vec<Value> {
        let mut heard = std::mem::take(&mut self.items);
        let same_count = listed.len() == heard.len();
        for (position, item) in listed.iter().enumerate() {
            let by_id = [&item["id"], &item["call_id"]]
                .into_iter()
                .filter(|id| id.is_string())
                .find_map(|id| self.places.get(id));
            match by_id.copied().or(same_count.then_some(position)).and_then(|place| heard.get_mut(place)) {
                Some(known) if !known.1 && is_held(&known.0) == is_held(item) => *known = (item.clone(), true),
                Some(_) => {}
                None => heard.push((item.clone(), true)),
            }
        }
        heard
            .iter_mut()
            .filter(|(_, done)| !done)
            .for_each(|(item, _)| update(item, &json!({ "status": "incomplete" })));
        heard.into_iter().map(|(item, _)| item).collect()
    }
}

impl Responses {
    pub fn new(custom_items: bool) -> Self {
        Self { custom_items, ..Self::default() }
    }

    fn note_first(&mut self, response: &Value) {
        self.first.get_or_insert_with(|| pick(response, &["id", "created_at", "tool_choice"]));
    }
}

impl Dialect for Responses {
    fn hear(&mut self, mut event: Value, out: &mut Events) -> Result<Option<Value>, Failure> {
        match text(&event["type"]) {
            "error" | "" if !event["error"].is_null() => return Err(Failure::misshapen(&event, "error")),
            "error" => return Err(Failure::Reported(json!({ "code": event["code"], "message": event["message"] }))),
            "response.completed" | "response.incomplete" | "response.failed" if event["response"].is_object() => {
                let mut reply = event["response"].take();
                reply["output"] = self.round.output(list(&reply["output"])).into();
                reply["status"] = text(&event["type"]).trim_start_matches("response.").into();
                return Ok(Some(reply));
            }
            "response.created" | "response.queued" | "response.in_progress" if event["response"].is_object() => {
                self.note_first(&event["response"]);
                remove(&mut event["response"], "safeguard_results");
                event["response"]["output"] = json!([]);
                out.extend(self.output.is_empty().then_some(event));
            }
            _ => {
                remove(&mut event, "response");
                if let Some(place) = self.round.hear(&event)? {
                    event["output_index"] = (self.output.len() + place).into();
                    out.push(event);
                }
            }
        }
        Ok(None)
    }

    fn proposals(&self, reply: &mut Value) -> Result<Vec<Proposal>, Failure> {
        let output = reply["output"].as_array().filter(|output| output.iter().all(Value::is_object));
        let output = output.ok_or_else(|| Failure::misshapen(reply, "output"))?;
        // A shell in the provider's own container comes with its output.
        let answered: HashSet<_> =
            output.iter().filter(|item| item["type"] == "shell_call_output").map(|item| &item["call_id"]).collect();
        let ran = |item: &Value| {
            item["type"] == "shell_call"
                && item["environment"]["type"] == "container_reference"
                && answered.contains(&item["call_id"])
        };
        let found = output.iter().enumerate().filter_map(|(index, item)| {
            items::proposal(index, item).map(|call| Proposal { already_ran: call.already_ran || ran(item), ..call })
        });
        Ok(found.collect())
    }

    fn awaits_results(&self, reply: &Value) -> bool {
        !matches!(text(&reply["status"]), "incomplete" | "failed")
    }

    fn settle(&mut self, reply: &mut Value, rulings: &[Ruling], out: &mut Events) {
        self.note_first(reply);
        let passed = std::mem::take(&mut self.round).passed;
        for (index, item) in reply["output"].as_array_mut().into_iter().flatten().enumerate() {
            let (ruling, key) = (Ruling::at(rulings, (0, index)), items::id_key(item));
            let shown = match ruling.inspect(|ruling| item[key] = ruling.proposal.id.clone().into()) {
                Some(Ruling { proposal, withheld: Some(notice) }) if self.custom_items => {
                    items::blocked(item, proposal, notice)
                }
                Some(Ruling { proposal, withheld: Some(notice) }) => items::marked(proposal, notice),
                _ => item.clone(),
            };
            if index >= passed {
                out.extend(items::events(self.output.len(), &shown));
            }
            self.output.push(shown);
        }
    }

    fn follow_up(&self, request: &mut Value, reply: Value, rulings: &[Ruling]) {
        if request["input"].is_string() {
            request["input"] = json!([{ "type": "message", "role": "user", "content": request["input"].take() }]);
        }
        let (mut said, mut results) = (Vec::new(), Vec::new());
        for (index, item) in list(&reply["output"]).iter().enumerate() {
            match Ruling::at(rulings, (0, index)) {
                // A reasoning item is tied to the call behind it, so that is kept as it was where it can be.
                Some(Ruling { proposal, withheld: Some(notice) })
                    if ["function_call", "custom_tool_call"].contains(&text(&item["type"]))
                        && proposal.call().is_ok() =>
                {
                    let kind = format!("{}_output", text(&item["type"]));
                    said.push(item.clone());
                    results.push(json!({ "type": kind, "call_id": proposal.id, "output": notice.reason }));
                }
                Some(Ruling { proposal, withheld: Some(notice) }) => {
                    said.push(items::blocked(item, proposal, notice));
                }
                // With nothing stored, the upstream could not look this up.
                _ if item["type"] == "reasoning"
                    && request["store"] == false
                    && item["encrypted_content"].is_null()
                    && list(&item["content"]).is_empty() => {}
                _ => said.push(item.clone()),
            }
        }
        append(&mut request["input"], &items::replayed(said).into_iter().chain(results).collect());
    }

    fn finish(&mut self, mut last: Value, results: Value, out: &mut Events) -> Value {
        update(&mut last, &self.first.take().unwrap_or_default());
        update(&mut last, &json!({ "output": std::mem::take(&mut self.output), "safeguard_results": results }));
        if last["output_text"].is_string() {
            let parts = list(&last["output"]).iter().filter(|item| item["type"] == "message");
            let parts = parts.flat_map(|item| list(&item["content"])).map(|part| text(&part["text"]));
            last["output_text"] = parts.collect::<String>().into();
        }
        out.push(json!({ "type": format!("response.{}", text(&last["status"])), "response": last }));
        last
    }
}
