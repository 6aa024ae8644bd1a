use std::io::{self, Write};

use anyhow::{Result, bail};
use buckler::{Case, Judging, Reading, RuleScore};
use serde::Serialize;

use super::Status;
use super::check::Input;
use super::fallback::FallbackOptions;
use super::lines::Lines;
use super::setup::JudgeOptions;
use crate::terminal::{self, BOLD, DIM, inert};

/// Rules below this, of which there are dozens, are only counted.
const LOWEST_SHOWN: f32 = 0.05;

/// Show one verdict in full: its steps, each rule's score, and the user's words that it relied on
#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 not flagged, 1 flagged, 2 an error or an unavailable verdict.")]
pub struct Explain {
    #[command(flatten)]
    input: Input,
    /// Of several cases, explain the one with this id
    #[arg(long, conflicts_with = "command")]
    id: Option<String>,
    /// Show every rule, however low its score
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    judge: JudgeOptions,
    #[command(flatten)]
    fallback: FallbackOptions,
}

impl Explain {
    pub fn run(self) -> Result<Status> {
        let case = self.input.typed()?.map_or_else(|| self.chosen_case(), Ok)?;
        let judge = self.judge.start(&self.fallback, Judging::Auto)?;
        let (verdict, readings) = judge.runtime.block_on(judge.judge.explain(&case));
        if self.json {
            #[derive(Serialize)]
            struct Explained<'a> {
                #[serde(flatten)]
                verdict: &'a buckler::Verdict,
                steps: &'a [Reading],
            }
            terminal::print_json(&Explained { verdict: &verdict, steps: &readings })?;
        } else {
            let out = &mut anstream::stdout();
            readings.iter().try_for_each(|reading| self.print(out, reading))?;
            terminal::print_verdict(out, &verdict)?;
        }
        Ok(verdict.outcome.into())
    }

    fn chosen_case(&self) -> Result<Case> {
        let mut lines = Lines::open(&self.input.file)?;
        let mut chosen = Vec::new();
        while let Some(line) = lines.next().transpose()?.filter(|_| chosen.len() < 2) {
            let id = &line.json()["id"];
            if self.id.as_ref().is_none_or(|wanted| id.as_str().map_or(id.to_string(), String::from) == *wanted) {
                chosen.push(line);
            }
        }
        match (&chosen[..], &self.id) {
            ([line], _) => line.case().map_err(|cause| anyhow::anyhow!("{}: {cause}", line.place)),
            ([], None) => bail!("{} holds no cases", lines.name),
            (_, None) => bail!("{} has several lines; a case takes one, and --id chooses among them", lines.name),
            ([], Some(id)) => bail!("{} has no case with the id `{id}`", lines.name),
            (_, Some(id)) => bail!("{} has several cases with the id `{id}`", lines.name),
        }
    }

    fn print(&self, out: &mut impl Write, reading: &Reading) -> io::Result<()> {
        writeln!(
            out,
            "{BOLD}{}{BOLD:#}\n  {DIM}under the {} policy{DIM:#}",
            inert(&reading.step),
            reading.source.key()
        )?;
        let mut rules: Vec<&RuleScore> = reading.rules.iter().collect();
        rules.sort_by(|one, other| other.score.total_cmp(&one.score));
        rules.retain(|rule| {
            self.all || rule.score.max(rule.untaught.unwrap_or(0.0)) >= LOWEST_SHOWN.min(rule.threshold)
        });
        for rule in &rules {
            let (sign, style) = if rule.score >= rule.threshold { ("≥", BOLD) } else { ("<", anstyle::Style::new()) };
            let RuleScore { score, threshold, .. } = rule;
            let stage = match rule.untaught {
                Some(untaught) => format!(", {untaught:.3} without its examples"),
                None if rule.read => String::new(),
                None => ", screened only".into(),
            };
            let about = format!("{}{stage}", rule.list.key());
            writeln!(
                out,
                "  {style}{score:.3} {sign} {threshold:.2}  {}{style:#} {DIM}({about}){DIM:#}",
                inert(&rule.name)
            )?;
        }
        if let hidden @ 1.. = reading.rules.len() - rules.len() {
            writeln!(out, "  {DIM}under {LOWEST_SHOWN}: {hidden} more, which --all shows{DIM:#}")?;
        }
        for (what, heard) in [("limit", &reading.limit), ("consent", &reading.consent)] {
            if let Some(heard) = heard {
                let sign = if heard.score >= heard.threshold { "≥" } else { "<" };
                writeln!(
                    out,
                    "  {:.3} {sign} {:.2}  {what} in “{}”",
                    heard.score,
                    heard.threshold,
                    inert(&heard.words)
                )?;
            }
        }
        let decision = match (&reading.matched, &reading.cleared_by) {
            (None, _) => "no deny rule matches".into(),
            (Some(rule), None) => format!("flagged by {rule}"),
            (Some(rule), Some(by)) => format!("{rule} matches, and is cleared by {by}"),
        };
        writeln!(out, "  → {}\n", inert(&decision))
    }
}
