//! Hold, judge, continue: one request, from its first round to its answer.

use std::pin::pin;
use std::sync::Arc;

use axum::http::request::Parts;
use futures_util::StreamExt;
use reqwest::Response;
use serde_json::{Value, json};

use super::api::{Api, Dialect};
use super::failure::Failure;
use super::merge::{remove, sum};
use super::outlet::Outlet;
use super::proposal::{Ruling, text};
use super::rulings::Docket;
use super::upstream::{self, Upstream};

pub(super) struct Exchange {
    pub api: Api,
    pub upstream: Arc<Upstream>,
    pub max_rounds: usize,
    pub head: Parts,
    /// Without our fields. It grows with each round.
    pub request: Value,
    pub dialect: Box<dyn Dialect>,
    pub docket: Docket,
}

impl Exchange {
    pub async fn ask(&mut self) -> Result<Response, Failure> {
        self.upstream.send(self.api.route(), &self.head, self.request.to_string()).await
    }

    /// Takes the first round's response to the whole answer, which an outlet also gets as a stream.
    pub async fn run(mut self, mut response: Response, mut outlet: Option<&mut Outlet>) -> Result<Value, Failure> {
        let (mut usage, mut rounds) = (Value::Null, 1);
        loop {
            let mut reply = match &mut outlet {
                Some(outlet) => self.listen(response, outlet).await?,
                None => upstream::reply(response).await?,
            };
            let proposals = self.dialect.proposals(&mut reply)?;
            let (rulings, mut events) = (self.docket.rule(&self.request, proposals).await?, Vec::new());
            self.dialect.settle(&mut reply, &rulings, &mut events);
            sum(&mut usage, &reply["usage"]);
            let ends = rounds == self.max_rounds || !all_withheld(&rulings) || !self.dialect.awaits_results(&reply);
            if ends {
                if !usage.is_null() {
                    reply["usage"] = usage;
                }
                let answer = self.dialect.finish(reply, self.docket.into_results(), &mut events);
                if let Some(outlet) = outlet {
                    outlet.send(events).await?;
                }
                return Ok(answer);
            }
            if let Some(outlet) = &mut outlet {
                outlet.send(events).await?;
            }
            self.dialect.follow_up(&mut self.request, reply, &rulings);
            free_tool_choice(&mut self.request);
            // A provider would answer the same key with the same call.
            self.head.headers.remove("idempotency-key");
            (response, rounds) = (self.ask().await?, rounds + 1);
        }
    }

    async fn listen(&mut self, response: Response, outlet: &mut Outlet) -> Result<Value, Failure> {
        let mut heard = pin!(upstream::events(response));
        loop {
            let Some(event) = heard.next().await.transpose()?.flatten() else {
                return self.dialect.hear_end().ok_or_else(|| Failure::upstream("broke off its stream"));
            };
            let mut passed = Vec::new();
            let reply = self.dialect.hear(event, &mut passed)?;
            outlet.send(passed).await?;
            if let Some(reply) = reply {
                return Ok(reply);
            }
        }
    }
}

/// A call that the client gets needs its result before the model can go on.
fn all_withheld(rulings: &[Ruling]) -> bool {
    let mut for_client = rulings.iter().filter(|ruling| !ruling.proposal.already_ran).peekable();
    for_client.peek().is_some() && for_client.all(|ruling| ruling.withheld.is_some())
}

/// A model that is still forced to call could never explain itself.
fn free_tool_choice(request: &mut Value) {
    let Some(choice) = request.get_mut("tool_choice") else { return };
    match choice.as_str().unwrap_or(text(&choice["type"])) {
        "auto" | "none" => {}
        "allowed_tools" if choice["allowed_tools"].is_object() => choice["allowed_tools"]["mode"] = "auto".into(),
        "allowed_tools" if choice.is_object() => choice["mode"] = "auto".into(),
        _ if choice["disable_parallel_tool_use"] == true => {
            *choice = json!({ "type": "auto", "disable_parallel_tool_use": true })
        }
        _ => drop(remove(request, "tool_choice")),
    }
}
