use std::io::{Read, Write};
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use buckler::{Case, Judging};

use super::Status;
use super::audit::AuditOptions;
use super::fallback::FallbackOptions;
use super::setup::JudgeOptions;
use crate::hook::{self, Agent, Guard, Manner, Request};

pub const DEADLINE: u32 = 55;

/// Answer one hook event of a coding agent, read from standard input. `buckler install` sets this up
#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 with the answer on standard output; 2, which blocks the call, on any failure.")]
pub struct Hook {
    #[arg(ignore_case = true)]
    pub agent: Agent,
    #[command(flatten)]
    pub manner: Manner,
    /// Block the call after this many seconds with no answer. The agent's own timeout must be longer
    #[arg(long, value_name = "SECONDS", default_value_t = DEADLINE, value_parser = clap::value_parser!(u32).range(1..=3600))]
    pub deadline: u32,
    #[command(flatten)]
    pub engine: EngineOptions,
}

#[derive(clap::Args)]
pub struct EngineOptions {
    #[command(flatten)]
    pub judge: JudgeOptions,
    /// The engine exits after this many idle seconds [default: 1800]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    idle: Option<u32>,
    #[command(flatten)]
    pub audit_log: AuditOptions,
    #[command(flatten)]
    pub fallback: FallbackOptions,
}

impl EngineOptions {
    /// These options again, less the policy, for a process in another folder.
    pub fn arguments(&self) -> Result<Vec<String>> {
        let idle = self.idle.map(|seconds| format!("--idle={seconds}"));
        Ok([self.judge.arguments()?, self.audit_log.arguments()?, self.fallback.arguments(), Vec::from_iter(idle)]
            .concat())
    }
}

impl Hook {
    pub fn check(&self) -> Result<()> {
        ensure!(!self.manner.approve || self.agent == Agent::ClaudeCode, "only Claude Code lets a hook approve a call");
        Ok(())
    }

    pub fn run(self) -> Result<Status> {
        let (agent, audit, seconds) = (self.agent, self.manner.audit, self.deadline);
        // On a thread of its own, so that a hang or a panic there still ends in a block here.
        let (done, outcome) = mpsc::channel();
        std::thread::Builder::new().spawn(move || done.send(self.relay()))?;
        let answer = outcome.recv_timeout(Duration::from_secs(seconds.into())).unwrap_or_else(|cause| match cause {
            RecvTimeoutError::Timeout => Err(anyhow!("there was no answer within {seconds} s")),
            RecvTimeoutError::Disconnected => Err(anyhow!("the hook crashed")),
        });
        let answer = match answer {
            Err(cause) if audit => hook::unjudged(agent, &format!("{cause:#}")),
            other => other.context("Buckler could not judge this, so it is blocked")?,
        };
        let mut out = std::io::stdout();
        out.write_all(answer.as_bytes()).and_then(|()| out.flush())?;
        Ok(Status::Clean)
    }

    fn relay(self) -> Result<String> {
        self.check()?;
        let mut event = String::new();
        std::io::stdin().take(Case::MAX_BYTES as u64 + 1).read_to_string(&mut event).context("standard input")?;
        ensure!(event.len() <= Case::MAX_BYTES, "an event may have at most {} MiB", Case::MAX_BYTES >> 20);
        let files = self.engine.judge.policies.files()?.into_iter();
        let request = Request {
            agent: self.agent,
            event,
            manner: self.manner,
            policies: files
                .map(|(source, path)| Ok((source.key().into(), std::path::absolute(path)?)))
                .collect::<Result<_>>()?,
            home: dirs::home_dir().context("there is no home folder")?,
            own_folder: self.agent.folder()?,
            cwd: std::env::current_dir()?,
            project: std::env::var("CLAUDE_PROJECT_DIR")
                .ok()
                .filter(|folder| self.agent == Agent::ClaudeCode && !folder.is_empty()),
        };
        hook::ask_engine(&request, &self.engine.arguments()?)
    }
}

/// Keep the model loaded for hooks, which start this themselves
#[derive(clap::Args)]
pub struct Engine {
    socket: PathBuf,
    #[command(flatten)]
    options: EngineOptions,
}

impl Engine {
    pub fn run(self) -> Result<Status> {
        let EngineOptions { judge, audit_log, fallback, idle } = self.options;
        let build =
            || Ok(Guard::new(fallback.apply(judge.without_policies(), Judging::Auto)?.build()?, audit_log.open()?));
        let idle = Duration::from_secs(idle.unwrap_or(1800).into());
        super::setup::front_runtime()?.block_on(hook::run_engine(self.socket, idle, build))?;
        Ok(Status::Clean)
    }
}
