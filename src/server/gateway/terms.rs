//! What a request asks of the guard: Armor's plugin entry, and `safeguards`.

use buckler::{Mode, OnError, Policy};
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::Api;
use super::merge::remove;
use crate::server::refusal::Refusal;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum OutputMode {
    Text,
    CustomItem,
    ClaudeCodeCompatibility,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Plugin {
    id: String,
    enabled: Option<bool>,
    mode: Option<Mode>,
    on_error: Option<OnError>,
    output_mode: Option<OutputMode>,
    use_cc_style_default_rules: Option<bool>,
    evaluate_native_tools: Option<bool>,
    classifier_context: Option<Value>,
}

pub(super) struct Terms {
    pub output_mode: OutputMode,
    pub evaluate_native_tools: bool,
    /// Judged apart from each other, and from the server's.
    pub policies: Vec<Policy>,
    /// The `classifier_context` that says most about the client.
    pub context: Value,
}

/// Takes our entry out of a list of the request's, and the list too if nothing else is in it.
fn take_entry(request: &mut Value, list: &str, key: &str, ours: &str) -> Result<Option<Value>, Refusal> {
    let entries = match request.get_mut(list) {
        None | Some(Value::Null) => return Ok(None),
        Some(Value::Array(entries)) => entries,
        Some(_) => return Err(Refusal::invalid(format!("{list}: expected a list"))),
    };
    // A slip in the name must not pass for another plugin's.
    let is_ours = |entry: &mut Value| entry[key].as_str().is_some_and(|name| name.trim().eq_ignore_ascii_case(ours));
    let mut taken: Vec<Value> = entries.extract_if(.., is_ours).collect();
    if entries.is_empty() {
        remove(request, list);
    }
    match taken.len() {
        0 | 1 => Ok(taken.pop()),
        _ => Err(Refusal::invalid(format!("{list}: `{ours}` appears more than once"))),
    }
}

fn take_plugin(request: &mut Value) -> Result<Option<Plugin>, Refusal> {
    let entry = take_entry(request, "plugins", "id", "armor")?.map(serde_path_to_error::deserialize::<_, Plugin>);
    match entry.transpose().map_err(|cause| Refusal::invalid(format!("plugins: armor: {cause}")))? {
        Some(Plugin { id, .. }) if id != "armor" => Err(Refusal::invalid(format!("plugins: write `{id}` as `armor`"))),
        plugin => Ok(plugin.filter(|plugin| plugin.enabled != Some(false))),
    }
}

/// With these a call, or a limit that the user stated, would go unseen.
fn refuse_blind_spots(api: Api, request: &Value) -> Result<(), Refusal> {
    const LEGACY: &str = "legacy function calls are not judged; use `tools`";
    const STORED: &str = "a history stored upstream would hide the user's limits; send all of it in `input`";
    let unseen: &[(&str, &str)] = match api {
        Api::Chat => &[("functions", LEGACY), ("function_call", LEGACY)],
        Api::Messages => &[],
        Api::Responses => &[
            ("previous_response_id", STORED),
            ("conversation", STORED),
            ("prompt", STORED),
            ("background", "a response that is fetched later cannot be judged"),
        ],
    };
    if let Some((key, why)) = unseen.iter().find(|(key, _)| !matches!(request[key], Value::Null | Value::Bool(false))) {
        return Err(Refusal::invalid(format!("{key}: {why}")));
    }
    let is_reference = |item: &Value| {
        item["type"] == "item_reference"
            || item["type"] == "compaction"
            || item["type"].is_null() && item["role"].is_null()
    };
    match request["input"]
        .as_array()
        .filter(|_| api == Api::Responses)
        .and_then(|input| input.iter().position(is_reference))
    {
        Some(place) => Err(Refusal::invalid(format!("input[{place}]: {STORED}"))),
        None => Ok(()),
    }
}

impl Terms {
    /// Takes our fields out of the request.
    pub fn take(api: Api, request: &mut Value) -> Result<Self, Refusal> {
        refuse_blind_spots(api, request)?;
        let safeguard = match api {
            Api::Messages => take_entry(request, "safeguards", "type", "dangerous_tool_use")?,
            _ => {
                remove(request, "safeguards");
                None
            }
        };
        let entry = take_plugin(request)?;
        let has_entry = entry.is_some();
        let plugin = entry.unwrap_or_default();
        let (mode, on_error) = (plugin.mode.unwrap_or_default(), plugin.on_error.unwrap_or_default());
        let usual = if safeguard.is_some() { OutputMode::ClaudeCodeCompatibility } else { OutputMode::Text };
        let output_mode = plugin.output_mode.unwrap_or(usual);
        let impossible = match output_mode {
            OutputMode::CustomItem if api != Api::Responses => Some("custom_item is only for Responses"),
            OutputMode::ClaudeCodeCompatibility if api != Api::Messages => {
                Some("claude_code_compatibility is only for Messages")
            }
            OutputMode::ClaudeCodeCompatibility if mode == Mode::Audit => {
                Some("with claude_code_compatibility the client refuses a flagged call, so `audit` needs `text`")
            }
            _ => None,
        };
        if let Some(cause) = impossible {
            return Err(Refusal::invalid(format!("output_mode: {cause}")));
        }

        // An entry that only sets options must not bring defaults that the client's own allow rules cannot clear.
        let has_rules = plugin.classifier_context.is_some() || plugin.use_cc_style_default_rules == Some(true);
        let of_plugin = (has_entry && (has_rules || safeguard.is_none())).then_some(plugin.classifier_context);
        let of_safeguard = safeguard.map(|mut entry| Some(remove(&mut entry, "classifier_context")));
        let with_defaults = plugin.use_cc_style_default_rules.unwrap_or(api == Api::Messages);
        let (mut policies, mut context) = (Vec::new(), Value::Null);
        for (place, given) in [("plugins: armor", of_plugin), ("safeguards", of_safeguard)] {
            let Some(given) = given else { continue };
            context = given.filter(|given| !given.is_null()).unwrap_or(json!({ "v": 1 }));
            let mut policy = Policy::from_classifier_context(&context, with_defaults)
                .map_err(|cause| Refusal::invalid(format!("{place}: classifier_context: {cause}")))?;
            (policy.mode, policy.on_error) = (mode, on_error);
            policies.push(policy);
        }
        Ok(Self { output_mode, evaluate_native_tools: plugin.evaluate_native_tools == Some(true), policies, context })
    }
}
