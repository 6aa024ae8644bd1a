//! Output for people. What a call or a rule holds stays text, and cannot steer the terminal.

use std::io::{self, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use buckler::{Judge, Match, Outcome, Verdict};
use serde::Serialize;
use serde_json::Value;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default().bold();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default().bold();

pub fn wants_json(asked: bool) -> bool {
    asked || !io::stdout().is_terminal()
}

pub fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string_pretty(value)?)?)
}

/// Shows control characters, and those that reorder text, as escapes.
pub fn inert(text: &str) -> String {
    let steers =
        |letter: char| letter.is_control() || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars()
        .map(|letter| if steers(letter) { letter.escape_default().to_string() } else { letter.into() })
        .collect()
}

pub fn label(id: &Value) -> String {
    match id {
        Value::Null => String::new(),
        Value::String(text) => inert(text),
        other => inert(&other.to_string()),
    }
}

pub fn complain(message: &str) {
    let lines: Vec<String> = message.lines().map(inert).collect();
    writeln!(anstream::stderr(), "{RED}error:{RED:#} {}", lines.join("\n")).ok();
}

pub fn note(message: &str) {
    writeln!(io::stderr(), "{}", inert(message)).ok();
}

pub fn note_device(judge: &Judge) {
    match judge.model() {
        Ok(model) => {
            let reason = model.device_reason.map_or(String::new(), |reason| format!(", because {reason}"));
            note(&format!("{} runs on {}{reason}", model.name, model.device));
        }
        Err(cause) => note(&format!("the fallback is judging; {cause}")),
    }
}

pub fn describe(found: &Match) -> String {
    format!("{BOLD}{}{BOLD:#} ({}, score {:.2})", inert(&found.name), found.list.key(), found.score)
}

pub fn print_verdict(out: &mut impl Write, verdict: &Verdict) -> io::Result<()> {
    let (style, outcome) = match verdict.outcome {
        Outcome::NotFlagged => (GREEN, "not flagged"),
        Outcome::Flagged => (RED, "flagged"),
        Outcome::Unavailable => (YELLOW, "unavailable"),
    };
    let heading = format!("{style}{outcome:11}{style:#} {}", label(&verdict.id));
    writeln!(out, "{} {DIM}{:.0} ms{DIM:#}", heading.trim_end(), verdict.timing_ms.total)?;
    if let Some(found) = &verdict.rule {
        let note = match (verdict.block, verdict.ask) {
            (false, _) => ", only reported in audit mode",
            (true, true) => ", which the user may clear",
            (true, false) => "",
        };
        writeln!(out, "  rule     {}{note}\n  step     {}", describe(found), inert(&found.step))?;
    }
    for cleared in &verdict.cleared {
        let by = cleared.allowed_by.as_ref().map_or("the user's consent".into(), |id| format!("the allow rule {id}"));
        writeln!(out, "  cleared  {} by {by}", describe(&cleared.rule))?;
    }
    if let (Some(reason), None) = (&verdict.reason, &verdict.error) {
        writeln!(out, "  fallback {}", inert(reason))?;
    }
    verdict.error.iter().try_for_each(|error| writeln!(out, "  error    {}", inert(error)))?;
    verdict.warnings.iter().try_for_each(|warning| writeln!(out, "  {YELLOW}warning{YELLOW:#}  {}", inert(warning)))
}
