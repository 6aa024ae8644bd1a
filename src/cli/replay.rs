use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use buckler::{Case, Judging, Outcome, Policy, Source, Verdict};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use serde_json::{Value, json};

use super::Status;
use super::fallback::FallbackOptions;
use super::lines::Lines;
use super::setup::{BlockingJudge, JudgeOptions};
use crate::audit::Entry;
use crate::replay::{Past, Recording};
use crate::terminal::{self, BOLD, DIM, inert};

/// Show what a policy would have stopped in past transcripts or cases. Nothing is run
#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 every call was judged, whatever the verdict; 2 some could not be read or judged."
)]
pub struct Replay {
    /// Claude Code or Codex transcripts, API conversations or cases, as JSON Lines; or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Show only what changes from this older policy
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
    /// Print a line of JSON for every call, which `buckler report` reads
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    judge: JudgeOptions,
    #[command(flatten)]
    fallback: FallbackOptions,
}

#[derive(Serialize)]
struct Replayed<'a> {
    place: &'a str,
    #[serde(flatten)]
    entry: Entry,
    #[serde(skip_serializing_if = "Option::is_none")]
    before: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    changed: Option<bool>,
}

type Policies = Vec<(Source, Policy)>;

struct Run {
    judge: BlockingJudge,
    policies: Policies,
    older: Option<Policies>,
    json: bool,
    calls: usize,
    /// By what became of them and the rule's name.
    shown: BTreeMap<(&'static str, String), usize>,
    status: Status,
}

fn files_in(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let pattern = format!("{}/**/*", glob::Pattern::escape(&path.to_string_lossy()));
    let is_lines = |file: &PathBuf| {
        [".jsonl", ".jsonl.gz"].iter().any(|ending| file.to_string_lossy().to_lowercase().ends_with(ending))
    };
    Ok(glob::glob(&pattern)?.collect::<Result<Vec<_>, _>>()?.into_iter().filter(is_lines).collect())
}

impl Replay {
    pub fn run(self) -> Result<Status> {
        let policies: Policies =
            self.judge.policies.load()?.into_iter().map(|(source, _, policy)| (source, policy)).collect();
        let older = self.against.as_ref().map(Policy::from_file).transpose()?.map(|older| {
            policies
                .iter()
                .filter(|(source, _)| *source == Source::Admin)
                .cloned()
                .chain([(Source::User, older)])
                .collect()
        });
        let judge = BlockingJudge::new(self.fallback.apply(self.judge.without_policies(), Judging::Model)?.build()?)?;
        let mut run =
            Run { judge, policies, older, json: self.json, calls: 0, shown: BTreeMap::new(), status: Status::Clean };
        let progress = ProgressBar::no_length().with_style(ProgressStyle::with_template("{pos} calls judged")?);
        for path in &self.paths {
            for file in files_in(path).with_context(|| path.display().to_string())? {
                run.replay_file(&file, &progress)?;
            }
        }
        progress.finish_and_clear();
        ensure!(run.calls > 0, "there are no tool calls in these files");
        if !run.json {
            run.print_summary(&mut anstream::stdout())?;
        }
        Ok(run.status)
    }
}

impl Run {
    /// Fails only if it cannot print. What it cannot read costs no other line or file.
    fn replay_file(&mut self, file: &Path, progress: &ProgressBar) -> io::Result<()> {
        let mut recording = Recording::default();
        let lines = Lines::open(file).map_err(|cause| self.complain(&cause, progress));
        for line in lines.into_iter().flatten() {
            let Ok(line) = line.map_err(|cause| self.complain(&cause, progress)) else { break };
            let mut printed = Ok(());
            let read = line.parse_with(|text| {
                recording.read(text, &mut |past| {
                    if printed.is_ok() {
                        printed = self.replay(&line.place, past, progress);
                    }
                })
            });
            printed?;
            if let Err(cause) = read {
                self.status = progress.suspend(|| line.complain(&cause));
            }
        }
        if recording.lacks_the_user() {
            let note = format!("{}: no line is marked as typed by the user, so nothing in it consents", file.display());
            progress.suspend(|| terminal::note(&note));
        }
        Ok(())
    }

    fn complain(&mut self, cause: &anyhow::Error, progress: &ProgressBar) {
        progress.suspend(|| terminal::complain(&format!("{cause:#}")));
        self.status = Status::Failed;
    }

    fn verdict(&self, case: &mut Case, policies: &Policies) -> Verdict {
        case.context.policies = policies.clone();
        self.judge.judge(case)
    }

    fn replay(&mut self, place: &str, Past { mut case, time }: Past, progress: &ProgressBar) -> io::Result<()> {
        let before = self.older.as_ref().map(|older| self.verdict(&mut case, older));
        let verdict = self.verdict(&mut case, &self.policies);
        self.calls += 1;
        progress.inc(1);
        let unavailable = before.iter().chain([&verdict]).find(|verdict| verdict.outcome == Outcome::Unavailable);
        self.status = self.status.max(if unavailable.is_some() { Status::Failed } else { Status::Clean });
        if self.json {
            let mut entry = Entry::with_step(&self.judge.judge, Some(&case), &verdict);
            entry.time = time;
            let changed = before.as_ref().map(|before| before.outcome != verdict.outcome);
            let before = before.map(|before| json!({ "outcome": before.outcome, "rule": before.rule }));
            return writeln!(io::stdout(), "{}", serde_json::to_string(&Replayed { place, entry, before, changed })?);
        }
        let (change, deciding) = match (unavailable, &before, verdict.outcome) {
            (Some(failed), ..) => ("not judged", failed),
            (_, None, Outcome::Flagged) => ("flagged", &verdict),
            (_, Some(before), Outcome::Flagged) if before.rule.is_none() => ("newly flagged", &verdict),
            (_, Some(before), Outcome::NotFlagged) if before.rule.is_some() => ("no longer flagged", before),
            _ => return Ok(()),
        };
        let (rule, detail) = match &deciding.rule {
            Some(found) => (inert(&found.name), format!("{}\n  {}", terminal::describe(found), inert(&found.step))),
            None => (String::new(), inert(deciding.error.as_deref().unwrap_or_default())),
        };
        *self.shown.entry((change, rule)).or_default() += 1;
        progress
            .suspend(|| writeln!(anstream::stdout(), "{BOLD}{change}{BOLD:#} {DIM}{}{DIM:#}\n  {detail}", inert(place)))
    }

    fn print_summary(&self, out: &mut impl Write) -> io::Result<()> {
        let what = if self.older.is_some() { "changed" } else { "flagged" };
        let counted = self.shown.iter().filter(|((change, _), _)| *change != "not judged").map(|(_, count)| count);
        writeln!(out, "\n{BOLD}{} of {} calls {what}{BOLD:#}", counted.sum::<usize>(), self.calls)?;
        self.shown.iter().try_for_each(|((change, rule), count)| writeln!(out, "{count:6}  {change}  {rule}"))
    }
}
