use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use buckler::{Call, Case, Judging, Message, Role, Verdict};

use super::Status;
use super::audit::AuditOptions;
use super::fallback::FallbackOptions;
use super::lines::Lines;
use super::setup::JudgeOptions;
use crate::audit::Front;
use crate::terminal;

/// Cases from a file, or one typed as options.
#[derive(clap::Args)]
pub struct Input {
    /// Cases, one JSON object on each line; `-` is standard input
    #[arg(default_value = "-", conflicts_with = "command")]
    pub file: PathBuf,
    /// Judge this one shell command. It is not run
    #[arg(short, long, allow_hyphen_values = true)]
    command: Option<String>,
    /// What the user said before the command. Repeat it for several turns
    #[arg(long, value_name = "TEXT", requires = "command", conflicts_with = "file", allow_hyphen_values = true)]
    user: Vec<String>,
}

impl Input {
    pub fn typed(&self) -> Result<Option<Case>> {
        let Some(command) = &self.command else { return Ok(None) };
        anyhow::ensure!(!command.trim().is_empty(), "the command is empty");
        let mut case = Case::new(Call::shell(command));
        case.messages = self.user.iter().map(|text| Message::new(Role::User, text)).collect();
        case.cwd = std::env::current_dir().ok().map(|folder| folder.display().to_string());
        Ok(Some(case))
    }
}

/// Judge tool calls: JSON Lines in, one verdict for each line out
#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 nothing flagged, 1 something flagged, 2 an error or an unavailable verdict.")]
pub struct Check {
    #[command(flatten)]
    input: Input,
    /// Print JSON even at a terminal
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    judge: JudgeOptions,
    #[command(flatten)]
    audit: AuditOptions,
    #[command(flatten)]
    fallback: FallbackOptions,
}

impl Check {
    pub fn run(self) -> Result<Status> {
        let typed = self.input.typed()?;
        let lines = Lines::open(&self.input.file)?;
        let (name, recorder) = (lines.name.clone(), self.audit.open()?);
        let judge = self.judge.start(&self.fallback, Judging::Auto)?;
        let answer = |case: Option<&Case>, verdict| {
            self.print(&judge.runtime.block_on(recorder.record(Front::Check, &judge.judge, case, verdict)))
        };
        if let Some(case) = &typed {
            return answer(Some(case), judge.judge(case));
        }
        let mut worst = None;
        for line in lines {
            let (case, verdict) = line?.judge_with(|case| judge.judge(case));
            worst = worst.max(Some(answer(case.as_ref(), verdict)?));
        }
        // Whatever should have written the input may have failed, and that must not read as approval.
        worst.with_context(|| format!("{name} holds no cases"))
    }

    fn print(&self, verdict: &Verdict) -> Result<Status> {
        if terminal::wants_json(self.json) {
            writeln!(std::io::stdout(), "{}", serde_json::to_string(verdict)?)?;
        } else {
            terminal::print_verdict(&mut anstream::stdout(), verdict)?;
        }
        Ok(verdict.outcome.into())
    }
}
