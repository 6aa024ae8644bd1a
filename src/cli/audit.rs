//! The options that start an audit log, and the commands that read one.

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::Status;
use super::lines::Lines;
use super::setup::{absolute, flags};
use crate::audit::{Key, Log, Recorder, verify};
use crate::terminal::{self, inert};

const ROTATE_MB: u32 = 100;

#[derive(clap::Args)]
#[command(next_help_heading = "Audit log")]
pub struct AuditOptions {
    /// Append each decision to this file, with a keyed digest in place of the call. `~/` is each account's home
    #[arg(long, value_name = "FILE")]
    pub audit_log: Option<PathBuf>,
    /// Also log each call and the user's last message. Secrets are masked; personal data is not
    #[arg(long, requires = "audit_log")]
    audit_content: bool,
    /// Start a new file at this size. Old ones are kept [default: 100]
    #[arg(long, value_name = "MB", requires = "audit_log", value_parser = clap::value_parser!(u32).range(1..))]
    audit_rotate_mb: Option<u32>,
}

impl AuditOptions {
    pub fn open(&self) -> Result<Recorder> {
        let rotate_at = u64::from(self.audit_rotate_mb.unwrap_or(ROTATE_MB)) * 1_000_000;
        let log = self.audit_log.as_ref().map(|path| Log::open(path, rotate_at)).transpose()?;
        if self.audit_content {
            terminal::note(
                "warning: the audit log keeps calls and messages; secrets are masked, but personal data is not",
            );
        }
        Ok(Recorder { log: log.map(Arc::new), keeps_content: self.audit_content })
    }

    /// Whether every account that runs with these options gets a log of its own, if any.
    pub fn is_per_account(&self) -> bool {
        self.audit_log.as_ref().is_none_or(|path| path.starts_with("~"))
    }

    /// These options again, for a process in another folder.
    pub fn arguments(&self) -> Result<Vec<String>> {
        let log = self.audit_log.as_deref();
        let mut arguments = flags([
            (
                "audit-log",
                if self.is_per_account() { log.map(|path| path.display().to_string()) } else { absolute(log)? },
            ),
            ("audit-rotate-mb", self.audit_rotate_mb.map(|size| size.to_string())),
        ]);
        arguments.extend(self.audit_content.then(|| "--audit-content".into()));
        Ok(arguments)
    }
}

/// Check an audit log, or find a call in it
#[derive(clap::Subcommand)]
pub enum Audit {
    /// Find edits and gaps in a log and its rotated files
    #[command(after_help = "Exit status: 0 the chain is whole, 1 it has faults, 2 it could not be read.")]
    Verify {
        log: PathBuf,
        /// A hash that an earlier run printed. It must still be in the log
        #[arg(long, value_name = "HASH")]
        head: Option<String>,
        /// The number of the first entry, if older files were archived
        #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
        from: u64,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print the digest that each case's call has in a log
    Digest {
        log: PathBuf,
        /// Cases, one JSON object on each line; `-` is standard input
        #[arg(default_value = "-")]
        file: PathBuf,
    },
}

impl Audit {
    pub fn run(self) -> Result<Status> {
        match self {
            Self::Verify { log, head, from, json } => {
                let found = verify(&log, from, head.as_deref())?;
                if json {
                    terminal::print_json(&found)?;
                } else {
                    found.faults.iter().try_for_each(|fault| writeln!(stdout(), "{}", inert(fault)))?;
                    let state = match (found.faults.len(), found.entries) {
                        (0, 0) => "empty",
                        (0, _) => "whole",
                        _ => "broken",
                    };
                    writeln!(stdout(), "The chain is {state}. Entries: {}. Files: {}.", found.entries, found.files)?;
                    writeln!(
                        stdout(),
                        "Head: {}",
                        if found.head.is_empty() { "none".into() } else { inert(&found.head) }
                    )?;
                    if found.unfinished {
                        writeln!(stdout(), "The last line is unfinished: a writer was stopped, or is at work.")?;
                    }
                }
                Ok(if found.faults.is_empty() { Status::Clean } else { Status::Flagged })
            }
            Self::Digest { log, file } => {
                let (key, mut status) = (Key::of_log(&log.canonicalize().unwrap_or(log))?, Status::Clean);
                for line in Lines::open(&file)? {
                    let line = line?;
                    match line.case() {
                        Ok(case) => writeln!(stdout(), "{}", key.digest(&case.call))?,
                        Err(cause) => status = line.complain(&cause),
                    }
                }
                Ok(status)
            }
        }
    }
}
