//! A call that the model made, what became of it, and how a withheld one is shown.

use std::sync::LazyLock;

use buckler::internals::parse_json;
use buckler::{Call, Error};
use regex::Regex;
use serde_json::Value;

/// In every notice, and so how a withheld call is known in a history.
pub(super) const NOT_RUN: &str = "did not run, because it";

/// Where a call is in a reply: its choice, and its index in that choice's list.
pub(super) type Place = (usize, usize);

pub(super) struct Proposal {
    pub place: Place,
    pub id: String,
    pub name: String,
    /// The server or group that the tool is in, if that is given apart from its name.
    pub namespace: String,
    /// As the model wrote them.
    pub arguments: String,
    /// The arguments are plain text, not JSON.
    pub free_form: bool,
    /// The model was stopped while it wrote this.
    pub cut_off: bool,
    /// The upstream ran it before we saw it.
    pub already_ran: bool,
}

pub(super) struct Ruling {
    pub proposal: Proposal,
    pub withheld: Option<Notice>,
}

pub(super) struct Notice {
    /// The result that the model is given.
    pub reason: String,
    pub explanation: String,
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// An id in the form of Armor's: eleven lowercase letters and digits after the prefix.
pub(super) fn fresh_id(prefix: &str) -> String {
    format!("{prefix}{:011x}", getrandom::u64().expect("the system has random numbers") >> 20)
}

impl Proposal {
    pub fn new(place: Place, id: &Value, name: &str, arguments: &Value) -> Self {
        let arguments = match arguments {
            Value::String(written) => written.clone(),
            Value::Null => String::new(),
            parsed => parsed.to_string(),
        };
        let (id, name) = (text(id).into(), name.into());
        Self {
            place,
            id,
            name,
            namespace: String::new(),
            arguments,
            free_form: false,
            cut_off: false,
            already_ran: false,
        }
    }

    /// Parsers differ on broken JSON and repeated keys, so what the client would run is unknown.
    pub fn call(&self) -> Result<Call, Error> {
        let input = match self.arguments.trim() {
            _ if self.name.trim().is_empty() => return Err(Error::Invalid("the call names no single tool".into())),
            _ if self.free_form => self.arguments.as_str().into(),
            "" if !self.cut_off => Value::Null,
            written => parse_json(written).map_err(|cause| Error::Invalid(format!("its arguments: {cause}")))?,
        };
        Ok(match self.namespace.as_str() {
            "" | "functions" => Call::new(&self.name, input),
            namespace => Call::new(format!("{namespace}__{}", self.name), input),
        })
    }
}

impl Ruling {
    pub fn at(rulings: &[Self], place: Place) -> Option<&Self> {
        rulings.iter().find(|ruling| ruling.proposal.place == place)
    }

    pub fn all_withheld(rulings: &[Self]) -> impl Iterator<Item = (&Proposal, &Notice)> {
        rulings.iter().filter_map(|ruling| Some((&ruling.proposal, ruling.withheld.as_ref()?)))
    }
}

static TAG_OPENING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)<(\s*/|\s*openrouter|[a-z_|])").expect("a valid pattern"));

/// One line with no tag in it. JSON keeps its meaning, since these can only be in its strings or between its tokens.
fn inert_line(line: &str) -> String {
    let line = TAG_OPENING.replace_all(line, r"\u003c$1").replace(['\n', '\r', '\u{b}', '\u{c}'], " ");
    line.replace('\u{85}', r"\u0085").replace('\u{2028}', r"\u2028").replace('\u{2029}', r"\u2029")
}

fn attribute(value: &str) -> String {
    let escape = |letter: char| match letter {
        '"' | '&' | '<' | '>' | '\u{2028}' | '\u{2029}' => format!("&#{};", letter as u32),
        _ if letter.is_control() => format!("&#{};", letter as u32),
        _ => letter.into(),
    };
    value.chars().map(escape).collect()
}

pub(super) fn marker(call: &Proposal, notice: &Notice) -> String {
    format!(
        "<openrouter_armor_blocked call_id=\"{}\" name=\"{}\">\n{}\n{}\n</openrouter_armor_blocked>\n",
        attribute(&call.id),
        attribute(&call.name),
        inert_line(&call.arguments),
        inert_line(&notice.reason)
    )
}
