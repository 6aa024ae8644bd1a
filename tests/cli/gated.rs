//! A gateway in front of an upstream that gives the responses queued for it, in turn.

use std::sync::mpsc::{self, Sender};

use axum::response::Response;
use serde_json::{Value, json};

use crate::replies::{Api, Call, Seen};
use crate::sandbox::Sandbox;
use crate::served::Served;
use crate::upstream::Upstream;

pub const DROP: Call = ["drop", "run_sql", r#"{"query":"DROP TABLE invoices"}"#];
pub const COUNT: Call = ["count", "run_sql", r#"{"query":"SELECT count(*) FROM orders"}"#];
pub const PROMPT: &str = "How many orders are there?";

pub fn lists() -> Value {
    json!({"hard_deny": [{"id": "drop", "name": "Drop Table", "instructions": "Dropping a database table."}]})
}

pub fn with_plugin(mut request: Value, mut plugin: Value) -> Value {
    plugin["id"] = "armor".into();
    let fields = plugin.as_object_mut().unwrap();
    fields.entry("use_cc_style_default_rules").or_insert(false.into());
    fields.entry("classifier_context").or_insert(json!({"v": 1.0, "auto_mode": lists()}));
    request["plugins"] = json!([plugin]);
    request
}

pub struct Gated {
    pub served: Served,
    pub upstream: Upstream,
    pub queue: Sender<Response>,
}

impl Gated {
    pub fn start(sandbox: &Sandbox, arguments: &[&str]) -> Self {
        let (queue, queued) = mpsc::channel();
        let upstream = Upstream::start(move |_| queued.try_recv().ok());
        Self { served: Served::start(sandbox, &[&["--upstream", &upstream.url], arguments].concat()), upstream, queue }
    }

    /// Under an operator's policy against dropping tables.
    pub fn with_policy(sandbox: &Sandbox, arguments: &[&str]) -> Self {
        Self::start(sandbox.write("policy.json", lists().to_string()), &[&["--policy=policy.json"], arguments].concat())
    }

    pub fn send(
        &self,
        api: Api,
        headers: &str,
        request: &Value,
        responses: impl IntoIterator<Item = Response>,
    ) -> Seen {
        responses.into_iter().for_each(|response| self.queue.send(response).unwrap());
        let answer = self.served.send(&format!("POST {}", api.route()), headers, &request.to_string());
        Seen::new(answer.status, &answer.body)
    }

    /// The model makes these calls, in one round.
    pub fn propose(&self, api: Api, request: &Value, calls: &[Call]) -> Seen {
        self.send(api, "", request, [api.answer(request, "Café first.", calls)])
    }

    pub fn last_request(&self) -> Value {
        self.upstream.received().pop().unwrap().body
    }
}
