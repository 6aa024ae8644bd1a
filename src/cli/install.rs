use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use buckler::Judging;

use super::Status;
use super::hook::{DEADLINE, Hook};
use crate::hook::Agent;
use crate::hook::install::{self, Entry};
use crate::terminal;

/// Guard a coding agent, by adding `buckler hook` with these options to its settings
#[derive(clap::Args)]
#[command(after_help = "")]
pub struct Install {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    hook: Hook,
}

/// Take Buckler's hooks out of a coding agent's settings
#[derive(clap::Args)]
pub struct Uninstall {
    #[arg(ignore_case = true)]
    agent: Agent,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
struct Target {
    /// Print the settings as they would be, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Edit the administrator's settings, which apply to every user
    #[arg(long, conflicts_with = "settings")]
    managed: bool,
    /// Edit this file in place of your own settings
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
}

impl Target {
    /// Returns whether the file was changed.
    fn edit(self, agent: Agent, entry: Option<&Entry>) -> Result<bool> {
        let path = self
            .settings
            .map_or_else(|| if self.managed { Ok(agent.managed_file()) } else { agent.settings_file() }, Ok)?;
        let Some(settings) = install::edited(&path, agent, entry)? else {
            terminal::note(&format!("{} needs no change", path.display()));
            return Ok(false);
        };
        let text = serde_json::to_string_pretty(&settings)? + "\n";
        if self.dry_run {
            terminal::note(&format!("{} would become:", path.display()));
            std::io::stdout().write_all(text.as_bytes())?;
        } else {
            install::save(&path, &text)?;
            terminal::note(&format!(
                "{} the hook in {}",
                if entry.is_some() { "installed" } else { "removed" },
                path.display()
            ));
        }
        Ok(!self.dry_run)
    }
}

impl Install {
    pub fn run(self) -> Result<Status> {
        let Hook { agent, manner, deadline, engine } = &self.hook;
        // A slip found now is one that does not block every call later.
        self.hook.check()?;
        drop(engine.fallback.apply(engine.judge.builder()?, Judging::Auto)?);
        ensure!(
            !self.target.managed || engine.audit_log.is_per_account(),
            "accounts cannot share a log, so with --managed it must be in each one's home: --audit-log '~/FILE', in quotes"
        );
        if !self.target.dry_run && !self.target.managed {
            engine.audit_log.open()?;
        }
        let binary =
            std::env::current_exe()?.into_os_string().into_string().ok().context("this program's path is not UTF-8")?;
        let flags = [
            (manner.audit, "--audit".into()),
            (manner.approve, "--approve".into()),
            (*deadline != DEADLINE, format!("--deadline={deadline}")),
        ];
        let mut words = vec![binary, "hook".into(), agent.name().into()];
        words.extend(flags.into_iter().filter_map(|(given, flag)| given.then_some(flag)));
        words.extend(engine.judge.policies.argument()?.into_iter().chain(engine.arguments()?));
        let managed = self.target.managed;
        if self.target.edit(*agent, Some(&Entry { words, deadline: *deadline, audit: manner.audit }))? {
            terminal::note(match agent {
                Agent::Codex if !managed => "Codex skips a new hook until you trust it: run /hooks there",
                _ => "it applies from the agent's next start",
            });
        }
        Ok(Status::Clean)
    }
}

impl Uninstall {
    pub fn run(self) -> Result<Status> {
        self.target.edit(self.agent, None).map(|_| Status::Clean)
    }
}
