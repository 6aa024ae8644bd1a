//! The gateway's routes: those whose calls are judged, and those that are only passed on.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use buckler::internals::parse_json;
use serde_json::Value;

use super::api::{Api, Dialect};
use super::chat::Chat;
use super::exchange::Exchange;
use super::failure::Failure;
use super::items;
use super::messages::Messages;
use super::outlet::Outlet;
use super::responses::Responses;
use super::rulings::Docket;
use super::terms::{OutputMode, Terms};
use super::upstream::{self, Upstream, relayed};
use crate::server::Engine;
use crate::server::intake::Intake;
use crate::server::refusal::Refusal;

/// Each holds two connections.
const MAX_REQUESTS: usize = 400;
/// Images travel in the body.
const MAX_BODY_BYTES: usize = 64 << 20;

pub struct Gateway {
    upstream: Arc<Upstream>,
    max_rounds: usize,
    intake: Intake,
}

impl Gateway {
    pub fn new(upstream: Upstream, max_rounds: usize) -> Self {
        Self { upstream: Arc::new(upstream), max_rounds, intake: Intake::new(MAX_REQUESTS, MAX_BODY_BYTES) }
    }

    pub(in crate::server) fn routes(self) -> Router<Arc<Engine>> {
        let gateway = Arc::new(self);
        let judged = |api: Api| {
            let gateway = gateway.clone();
            post(async move |State(engine): State<Arc<Engine>>, request: Request| {
                gateway.judge(engine, api, request).await.unwrap_or_else(|failure| failure.into_response(api))
            })
        };
        let passed = |api: Api| {
            let gateway = gateway.clone();
            async move |request: Request| {
                gateway.pass(api, request).await.unwrap_or_else(|failure| failure.into_response(api))
            }
        };
        let apis = [Api::Chat, Api::Responses, Api::Messages].into_iter();
        let routes = apis
            .fold(Router::new(), |routes, api| routes.route(api.route(), judged(api)))
            .route("/models", get(passed(Api::Chat)))
            .route("/models/{*model}", get(passed(Api::Chat)))
            .route("/messages/count_tokens", post(passed(Api::Messages)))
            .route("/responses/input_tokens", post(passed(Api::Responses)));
        Router::new().nest("/v1", routes.clone()).nest("/api/v1", routes)
    }

    async fn judge(&self, engine: Arc<Engine>, api: Api, request: Request) -> Result<Response, Failure> {
        let (mut head, body) = request.into_parts();
        let mut admitted = self.intake.admit(body).await?;
        let (request, terms) = read(api, &std::mem::take(&mut admitted.text))?;
        let streams = match request["stream"] {
            Value::Null => false,
            Value::Bool(streams) => streams,
            _ => return Err(Refusal::invalid("stream: expected true or false").into()),
        };
        let dialect: Box<dyn Dialect> = match api {
            Api::Chat => Box::new(Chat::default()),
            Api::Responses => Box::new(Responses::new(terms.output_mode == OutputMode::CustomItem)),
            Api::Messages => Box::new(Messages::default()),
        };
        head.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let (docket, upstream) = (Docket::new(engine, terms, &head.headers), self.upstream.clone());
        let mut exchange = Exchange { api, upstream, max_rounds: self.max_rounds, head, request, dialect, docket };
        let response = exchange.ask().await?;
        let mut headers = relayed(response.headers());
        let sent_json =
            headers.remove(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
        if !streams {
            return Ok((headers, Json(exchange.run(response, None).await?)).into_response());
        }
        if sent_json {
            return Err(Failure::misshapen(&upstream::reply(response).await?, "text/event-stream"));
        }
        let (mut outlet, body) = Outlet::open(api, self.upstream.patience);
        tokio::spawn(async move {
            let hung_up = outlet.hung_up();
            tokio::select! {
                answer = exchange.run(response, Some(&mut outlet)) => outlet.close(answer.map(drop)).await,
                () = hung_up => {}
            }
            drop(admitted);
        });
        Ok((headers, [(header::CONTENT_TYPE, "text/event-stream")], body).into_response())
    }

    /// For the routes that cannot give a call.
    async fn pass(&self, api: Api, request: Request) -> Result<Response, Failure> {
        let (head, body) = request.into_parts();
        let route = head.uri.path().to_owned();
        // A model's name could otherwise lead to any route, such as a stored response.
        let plain = route.to_lowercase().replace("%2f", "/").replace("%3a", ":");
        if plain.contains("..") || plain.contains(['%', '\\']) {
            return Err(Refusal::new(StatusCode::NOT_FOUND, "no such model").into());
        }
        let admitted = self.intake.admit(body).await?;
        let body = if api == Api::Chat { String::new() } else { read(api, &admitted.text)?.0.to_string() };
        let response = self.upstream.send(&route, &head, body).await?;
        Ok((relayed(response.headers()), upstream::whole(response).await?).into_response())
    }
}

/// The request as the upstream is to get it, and what it asked of us.
fn read(api: Api, body: &str) -> Result<(Value, Terms), Refusal> {
    let mut request = parse_json(body)?;
    if !request.is_object() {
        return Err(Refusal::invalid("the body must be a JSON object"));
    }
    let terms = Terms::take(api, &mut request)?;
    if let Some(Value::Array(input)) = request.get_mut("input").filter(|_| api == Api::Responses) {
        *input = items::replayed(input.drain(..));
    }
    Ok((request, terms))
}
