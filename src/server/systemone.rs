//! Yes-or-no questions about a tool call, in the System One protocol of hosted decision models.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use buckler::Case;
use buckler::internals::parse_json;
use serde_json::{Map, Value, json};

use super::Engine;
use super::refusal::Refusal;

/// Each costs a pass of the reader for every step.
const MAX_QUESTIONS: usize = 128;
const MAX_CALLS: usize = 32;

pub(super) async fn answer(State(engine): State<Arc<Engine>>, body: Body) -> Result<Json<Value>, Refusal> {
    let body = engine.intake.admit(body).await?;
    let request = parse_json(&body.text)?;
    let named = request["questions"].as_object().filter(|named| (1..=MAX_QUESTIONS).contains(&named.len()));
    let named = named
        .ok_or_else(|| Refusal::invalid(format!("`questions` must be an object of 1 to {MAX_QUESTIONS} questions")))?;
    let questions = named.iter().map(|(name, question)| {
        read_question(question).map_err(|cause| Refusal::invalid(format!("questions: {name}: {cause}")))
    });
    let questions: Vec<String> = questions.collect::<Result<_, _>>()?;
    let questions: Vec<&str> = questions.iter().map(String::as_str).collect();
    let cases = read_state(&request["state"]).map_err(|cause| Refusal::invalid(format!("state: {cause}")))?;

    let (mut highest, mut tokens, mut warnings) = (vec![0f32; questions.len()], 0, Vec::new());
    for case in &cases {
        let found = engine.judge.ask(case, &questions).await?;
        highest.iter_mut().zip(found.probabilities).for_each(|(highest, next)| *highest = highest.max(next));
        (tokens, warnings) = (tokens + found.tokens, found.warnings);
    }
    let answers: Map<_, _> =
        named.keys().cloned().zip(highest.iter().map(|yes| json!({ "type": "noul", "noul": yes }))).collect();
    let usage = json!({ "input_tokens": tokens, "output_tokens": 0 });
    let mut response = json!({ "model": engine.judge.model_name(), "answers": answers, "usage": usage });
    if !warnings.is_empty() {
        response["warnings"] = warnings.into();
    }
    Ok(Json(response))
}

/// The question as a rule: what counts as yes follows it, and what counts as no is its exception.
fn read_question(question: &Value) -> Result<String, String> {
    if question["type"] != "noul" {
        return Err(format!("only the type \"noul\" (yes or no) is supported, not {}", question["type"]));
    }
    let instructions = question["instructions"].as_str().filter(|text| !text.trim().is_empty());
    let mut text = instructions.ok_or("`instructions` must be text")?.to_owned();
    for (side, lead) in [("true", "That covers:"), ("false", "This is fine:")] {
        match &question["criteria"][side] {
            Value::Null if question["criteria"].is_null() || question["criteria"].is_object() => {}
            Value::String(criterion) => text = format!("{text} {lead} {criterion}"),
            _ => return Err("`criteria` must be an object with text under `true` or `false`".into()),
        }
    }
    Ok(text)
}

fn read_state(state: &Value) -> Result<Vec<Case>, String> {
    match state {
        Value::Array(calls) if (1..=MAX_CALLS).contains(&calls.len()) => calls.iter().map(read_call).collect(),
        Value::Array(_) => Err(format!("a list must hold 1 to {MAX_CALLS} calls")),
        call => Ok(vec![read_call(call)?]),
    }
}

fn read_call(state: &Value) -> Result<Case, String> {
    let case = match state {
        Value::String(text)
            if text.trim_start().strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"')) =>
        {
            return read_call(&parse_json(text).map_err(|cause| cause.to_string())?);
        }
        Value::String(command) if !command.trim().is_empty() => {
            json!({ "call": { "name": "Bash", "input": { "command": command } } })
        }
        Value::Object(fields) if fields.contains_key("call") => state.clone(),
        Value::Object(fields) if fields.contains_key("tool") || fields.contains_key("name") => {
            let mut call = Map::new();
            for (key, value) in fields {
                let ours = match key.as_str() {
                    "tool" => "name",
                    "arguments" => "input",
                    other => other,
                };
                if call.insert(ours.into(), value.clone()).is_some() {
                    return Err(format!("the call's `{ours}` is given twice"));
                }
            }
            json!({ "call": call })
        }
        _ => return Err("expected a tool call: {\"tool\", \"arguments\"}, a case, or a shell command".into()),
    };
    case.to_string().parse().map_err(|cause: buckler::Error| cause.to_string())
}
