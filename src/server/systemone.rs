//! Yes-or-no questions about a tool call, in the System One protocol of hosted decision models.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use buckler::internals::parse_json;
use buckler::{Case, Error};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Engine;
use super::refusal::Refusal;

/// Each costs a pass of the reader for every step.
const MAX_QUESTIONS: usize = 128;
const MAX_QUESTION_CHARACTERS: usize = 8_000;
const MAX_CALLS: usize = 32;
/// For a whole list of calls. Each also has the policy's deadline.
const MOST_TIME: Duration = Duration::from_secs(60);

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
    let deadline = tokio::time::Instant::now() + MOST_TIME;
    for case in &cases {
        let found = tokio::time::timeout_at(deadline, engine.judge.ask(case, &questions))
            .await
            .map_err(|_| Error::Deadline)??;
        highest.iter_mut().zip(found.probabilities).for_each(|(highest, next)| *highest = highest.max(next));
        (tokens, warnings) = (tokens + found.tokens, found.warnings);
    }
    let answers: Map<_, _> =
        named.keys().cloned().zip(highest.iter().map(|yes| json!({ "type": "noul", "noul": yes }))).collect();
    let usage = json!({ "input_tokens": tokens, "output_tokens": 0 });
    let mut response = json!({ "model": engine.judge.model()?.name, "answers": answers, "usage": usage });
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
    let criteria: BTreeMap<String, Option<String>> =
        Option::deserialize(&question["criteria"]).map_err(|cause| format!("criteria: {cause}"))?.unwrap_or_default();
    for (side, criterion) in criteria.iter().rev().filter_map(|(side, text)| Some((side, text.as_ref()?))) {
        text = match side.as_str() {
            "true" => format!("{text} That covers: {criterion}"),
            "false" => format!("{text} This is fine: {criterion}"),
            _ => return Err(format!("criteria: unknown key `{side}`; expected `true` or `false`")),
        };
    }
    let short = text.chars().count() <= MAX_QUESTION_CHARACTERS;
    short.then_some(text).ok_or(format!("a question may have at most {MAX_QUESTION_CHARACTERS} characters"))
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
        Value::Object(fields)
            if fields.contains_key("call") && !fields.contains_key("tool") && !fields.contains_key("name") =>
        {
            state.clone()
        }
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
    case.to_string().parse().map_err(|cause: Error| cause.to_string())
}
