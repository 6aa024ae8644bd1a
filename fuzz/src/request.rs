//! Reads a client's request as `routes.rs` and `rulings.rs` do.

use serde_json::Value;

use super::api::Api;
use super::authors::Speakers;
use super::terms::Terms;
use super::{history, items};

/// As a request to each API, and from each kind of client. It must be an object.
pub fn read_request(request: &Value) {
    for api in [Api::Chat, Api::Responses, Api::Messages] {
        let mut request = request.clone();
        if Terms::take(api, &mut request).is_err() {
            continue;
        }
        if let Some(Value::Array(input)) = request.get_mut("input").filter(|_| api == Api::Responses) {
            *input = items::replayed(input.drain(..));
        }
        let speakers = Speakers { claude_code: api == Api::Messages, delegated: api == Api::Responses };
        history::read(&request, speakers, &history::failed_calls(&request));
    }
}
