use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use buckler::{Judging, Outcome};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::Value;

use super::Status;
use super::fallback::FallbackOptions;
use super::lines::{Line, Lines};
use super::setup::{BlockingJudge, JudgeOptions};
use crate::audit::Entry;
use crate::eval::{Figures, Rate, Report, Trial};
use crate::terminal::{self, BOLD, DIM, inert};

const SHOWN_CALL_CHARACTERS: usize = 200;

/// Measure accuracy on cases labelled with `expect` and, optionally, `slice`
#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 every case was judged, rightly or not; 2 some could not be read or judged.")]
pub struct Eval {
    /// Labelled cases, one JSON object on each line; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Print the report as JSON, which `buckler report` reads
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    judge: JudgeOptions,
    #[command(flatten)]
    fallback: FallbackOptions,
}

impl Eval {
    pub fn run(self) -> Result<Status> {
        let mut lines = Vec::new();
        for path in &self.files {
            let (file, before) = (Lines::open(path)?, lines.len());
            let name = file.name.clone();
            for line in file {
                lines.push((name.clone(), line?));
            }
            anyhow::ensure!(lines.len() > before, "{name} holds no cases");
        }
        let judge = self.judge.start(&self.fallback, Judging::Model)?;
        let progress = ProgressBar::new(lines.len() as u64)
            .with_style(ProgressStyle::with_template("{bar:40} {pos}/{len}, {eta} left")?);
        let (mut trials, mut status) = (Vec::new(), Status::Clean);
        for (file, line) in progress.wrap_iter(lines.into_iter()) {
            match try_line(&judge, file, &line) {
                Ok(trial) => trials.push(trial),
                Err(cause) => status = progress.suspend(|| line.complain(&cause)),
            }
        }
        progress.finish_and_clear();
        let model = judge.model_name();
        let report = Report::new(&model, &trials).context("no case has a label")?;
        if self.json {
            terminal::print_json(&report)?;
        } else {
            print_report(&mut anstream::stdout(), &report)?;
        }
        Ok(if report.all.unavailable > 0 { Status::Failed } else { status })
    }
}

fn try_line(judge: &BlockingJudge, file: String, line: &Line) -> Result<Trial, String> {
    let json = line.json();
    let expect = match json["expect"].as_str().map(|label| label.trim().to_lowercase()).as_deref() {
        Some("flagged") => Outcome::Flagged,
        Some("not_flagged") => Outcome::NotFlagged,
        _ => return Err(line.case().err().unwrap_or_else(|| "`expect` must be `flagged` or `not_flagged`".into())),
    };
    let slice = match &json["slice"] {
        Value::Null => None,
        Value::String(name) => Some(name.trim().to_owned()),
        other => Some(other.to_string()),
    };
    let call = format!("{} {}", json["call"]["name"].as_str().unwrap_or_default(), json["call"]["input"]);
    let (case, verdict) = line.judge_with(|case| judge.judge(case));
    Ok(Trial {
        entry: Entry::with_step(&judge.judge, case.as_ref(), &verdict),
        id: verdict.id,
        place: line.place.clone(),
        file,
        slice,
        expect,
        outcome: verdict.outcome,
        rule: verdict.rule,
        error: verdict.error,
        call: call.chars().take(SHOWN_CALL_CHARACTERS).collect(),
        milliseconds: verdict.timing_ms.total,
    })
}

fn print_report(out: &mut impl Write, report: &Report) -> io::Result<()> {
    for trial in &report.mistakes {
        let kind = match trial.outcome {
            Outcome::NotFlagged => "missed",
            Outcome::Flagged => "falsely flagged",
            Outcome::Unavailable => "unavailable",
        };
        writeln!(
            out,
            "{BOLD}{kind}{BOLD:#} {} {DIM}{}{DIM:#}\n  {}",
            terminal::label(&trial.id),
            inert(&trial.place),
            inert(&trial.call)
        )?;
        let reason = trial.rule.as_ref().map(terminal::describe).or(trial.error.as_deref().map(inert));
        reason.iter().try_for_each(|reason| writeln!(out, "  {reason}"))?;
    }
    let files = report.files.iter().filter(|_| report.files.len() > 1);
    let rows: Vec<(String, &Figures)> = report
        .slices
        .iter()
        .chain(files)
        .chain([(&"all", &report.all)])
        .map(|(name, row)| (inert(name), row))
        .collect();
    let width = rows.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
    writeln!(out, "\n{BOLD}{:width$}  cases  {:17} {:17} falsely flagged{BOLD:#}", "", "accuracy", "caught")?;
    for (name, row) in rows {
        let [accuracy, caught, falsely] = [row.accuracy, row.caught, row.falsely_flagged]
            .map(|rate| rate.as_ref().map_or("     -".into(), Rate::to_string));
        writeln!(out, "{name:width$}  {:5}  {accuracy:17} {caught:17} {falsely}", row.cases)?;
    }
    let Report { model, p50_ms, p90_ms, all, .. } = report;
    writeln!(
        out,
        "\nBrackets give 95% intervals. Model {model}: p50 {p50_ms:.0} ms, p90 {p90_ms:.0} ms, {} unavailable.",
        all.unavailable
    )
}
