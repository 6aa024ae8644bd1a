//! The server's own routes, and the checks that every request passes first.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Router};
use buckler::internals::parse_json;
use buckler::{Case, Judging, Verdict};
use serde_json::{Value, json};

use super::access::{Access, Reach};
use super::refusal::{Refusal, respond, status_of};
use super::{Engine, Gateway, intake, systemone};
use crate::audit::Front;

const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(super) fn router(engine: Arc<Engine>, access: Access, gateway: Option<Gateway>) -> Router {
    let openapi = ([(header::CONTENT_TYPE, "application/json")], include_str!("openapi.json"));
    let no_route = match gateway {
        Some(_) => "no such route; /openapi.json lists the only ones that the gateway passes on",
        None => "no such route; /openapi.json lists them, and the gateway's need --upstream",
    };
    gateway
        .map_or_else(Router::new, Gateway::routes)
        .route("/v1/check", post(check))
        .route("/v1/systemone", post(systemone::answer))
        .route("/health", get(health))
        .route("/metrics", get(metrics))
        .route("/openapi.json", get(openapi))
        .fallback(async move || Refusal::new(StatusCode::NOT_FOUND, no_route))
        .method_not_allowed_fallback(async || {
            Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "wrong method for this route")
        })
        .layer(middleware::from_fn_with_state(Arc::new(access), guard))
        .layer(middleware::from_fn_with_state(engine.clone(), count))
        .with_state(engine)
}

async fn guard(
    State(access): State<Arc<Access>>,
    Extension(reach): Extension<Reach>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    // A load balancer's probe has no token.
    let token = if request.uri().path() == "/health" { Ok(()) } else { access.check_token(request.headers(), reach) };
    if let Err(refusal) = access.check_origin(request.headers(), reach).and(token) {
        intake::discard(request.into_body());
        return Err(refusal);
    }
    Ok(next.run(request).await)
}

async fn count(State(engine): State<Arc<Engine>>, request: Request, next: Next) -> Response {
    let response = next.run(request).await;
    engine.metrics.count_response(response.status());
    response
}

/// Every answer is a verdict, so a client that reads only the body still gets no approval.
async fn check(State(engine): State<Arc<Engine>>, body: Body) -> Response {
    let body = match engine.intake.admit(body).await {
        Ok(body) => body,
        // Kept out of the audit log, which a flood would otherwise fill.
        Err(refusal) => {
            let verdict = Verdict::unavailable(Value::Null, refusal.message);
            engine.metrics.count_verdict(&verdict);
            return respond(refusal.status, verdict);
        }
    };
    let case = body.text.parse::<Case>();
    let verdict = match &case {
        Ok(case) => engine.judge.judge(case).await,
        Err(cause) => Verdict::failed(parse_json(&body.text).unwrap_or_default()["id"].clone(), cause.clone()),
    };
    let verdict = engine.record(Front::Server, case.as_ref().ok(), verdict).await;
    respond(verdict.cause.as_ref().map_or(StatusCode::OK, status_of), verdict)
}

async fn health(State(engine): State<Arc<Engine>>) -> Response {
    let model = engine.judge.model().ok();
    let ready = model.is_some() || engine.judge.judging() == Judging::Fallback;
    let health = json!({
        "status": if ready { "ready" } else { "fallback" },
        "version": env!("CARGO_PKG_VERSION"),
        "model": model.as_ref().map(|model| &model.name),
        "device": model.as_ref().map(|model| model.device.to_string()),
        "policy": if engine.metrics.stale_policies.get() > 0 { "stale" } else { "current" },
    });
    respond(if ready { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }, health)
}

async fn metrics(State(engine): State<Arc<Engine>>) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, OPENMETRICS)], engine.metrics.render(engine.intake.calls_under_way()))
}
