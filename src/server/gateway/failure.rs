//! Why a request ends without an answer, and how the client is told.

use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use serde_json::{Value, json};

use super::api::Api;
use crate::server::refusal::{Refusal, respond};

pub(super) enum Failure {
    Ours(Refusal),
    /// The upstream's own error response.
    Status(Box<(StatusCode, HeaderMap, Bytes)>),
    /// An error that the upstream put in a stream, or in a body with a good status.
    Reported(Value),
}

impl<T: Into<Refusal>> From<T> for Failure {
    fn from(refusal: T) -> Self {
        Self::Ours(refusal.into())
    }
}

impl Failure {
    /// Completes the sentence "the upstream …".
    pub fn upstream(fault: impl std::fmt::Display) -> Self {
        Self::Ours(Refusal::new(StatusCode::BAD_GATEWAY, format!("the upstream {fault}")))
    }

    /// For a body or event that lacks what its API promises.
    pub fn misshapen(found: &Value, lacking: &str) -> Self {
        match &found["error"] {
            Value::Null => Self::upstream(format!("sent no valid `{lacking}`")),
            error => Self::Reported(error.clone()),
        }
    }

    pub fn into_response(self, api: Api) -> Response {
        match self {
            Self::Status(relayed) => relayed.into_response(),
            Self::Ours(Refusal { status, message }) => respond(status, api.error_body(status, &message)),
            Self::Reported(_) => respond(StatusCode::BAD_GATEWAY, self.into_body(api)),
        }
    }

    /// For a stream, whose status has been sent.
    pub fn into_event(self, api: Api) -> Value {
        let mut event = self.into_body(api);
        if api == Api::Responses {
            // The API puts these at the top, but its SDK raises only for `error`.
            let error = event["error"].take();
            let code = [&error["code"], &error["type"]].into_iter().find(|code| code.is_string());
            event =
                json!({ "type": "error", "code": code, "message": error["message"], "param": null, "error": error });
        }
        event
    }

    fn into_body(self, api: Api) -> Value {
        let (status, error) = match self {
            Self::Ours(Refusal { status, message }) => return api.error_body(status, &message),
            Self::Reported(error) => (StatusCode::BAD_GATEWAY, error),
            Self::Status(relayed) => {
                (relayed.0, serde_json::from_slice::<Value>(&relayed.2).unwrap_or_default()["error"].clone())
            }
        };
        let mut body = api.error_body(status, error.as_str().unwrap_or(&format!("the upstream failed with {status}")));
        for (key, value) in error.as_object().into_iter().flatten() {
            body["error"][key] = value.clone();
        }
        body
    }
}
