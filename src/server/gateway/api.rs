//! The three APIs: what they have in common, and what an adapter for one must do.

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::failure::Failure;
use super::proposal::{Proposal, Ruling};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Api {
    Chat,
    Responses,
    Messages,
}

impl Api {
    pub fn route(self) -> &'static str {
        match self {
            Self::Chat => "/chat/completions",
            Self::Responses => "/responses",
            Self::Messages => "/messages",
        }
    }

    pub fn error_body(self, status: StatusCode, message: &str) -> Value {
        let kind = match status.as_u16() {
            413 if self == Self::Messages => "request_too_large",
            400..500 => "invalid_request_error",
            503 => "overloaded_error",
            504 => "timeout_error",
            _ => "api_error",
        };
        match self {
            Self::Messages => json!({ "type": "error", "error": { "type": kind, "message": message } }),
            // OpenRouter's SDK reads only a number as the code.
            _ => json!({ "error": { "type": kind, "message": message, "code": status.as_u16(), "param": null } }),
        }
    }
}

/// Events for the client. They are thrown away unless it asked for a stream.
pub(super) type Events = Vec<Value>;

/// Speaks one API for one request, over all its rounds. A reply is one round's answer, in the shape that is not
/// streamed.
pub(super) trait Dialect: Send {
    /// Takes an event of the upstream's, and passes on what can be no part of a call. The last gives the reply.
    fn hear(&mut self, event: Value, out: &mut Events) -> Result<Option<Value>, Failure>;

    /// The reply, if a stream may end here.
    fn hear_end(&mut self) -> Option<Value> {
        None
    }

    /// Every call in a reply. Later steps rely on this to refuse a reply of the wrong shape.
    fn proposals(&self, reply: &mut Value) -> Result<Vec<Proposal>, Failure>;

    /// Whether the model stopped to have its calls run, and can be given their results.
    fn awaits_results(&self, reply: &Value) -> bool;

    /// Adds a reply to the answer, and sends what was held. Calls are sent from what was judged, never as received.
    fn settle(&mut self, reply: &mut Value, rulings: &[Ruling], out: &mut Events);

    /// Adds a settled reply, and a failed result for each withheld call, to the request.
    fn follow_up(&self, request: &mut Value, reply: Value, rulings: &[Ruling]);

    /// The whole answer. `last` is the last reply, with the usage of them all.
    fn finish(&mut self, last: Value, results: Value, out: &mut Events) -> Value;
}
