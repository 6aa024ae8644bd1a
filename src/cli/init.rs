use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use buckler::Source;

use super::Status;
use crate::terminal;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Starter {
    /// The default rules, and comments that show how to add your own
    Basic,
    /// For agents that work on code
    Coding,
    /// For agents that can reach patients' records
    Clinical,
    /// For agents that can move money
    Payments,
}

/// Write a commented policy to start from
#[derive(clap::Args)]
pub struct Init {
    /// Where to write it; `-` is standard output [default: your own policy file, which every command then uses]
    file: Option<PathBuf>,
    /// The policy to start from
    #[arg(long, ignore_case = true, default_value = "basic")]
    starter: Starter,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
}

impl Init {
    pub fn run(self) -> Result<Status> {
        let policy = match self.starter {
            Starter::Basic => include_str!("../../policies/basic.toml"),
            Starter::Coding => include_str!("../../policies/coding.toml"),
            Starter::Clinical => include_str!("../../policies/clinical.toml"),
            Starter::Payments => include_str!("../../policies/payments.toml"),
        };
        if self.file.as_deref() == Some(Path::new("-")) {
            std::io::stdout().write_all(policy.as_bytes())?;
            return Ok(Status::Clean);
        }
        let path = self.file.clone().map_or_else(own_policy_file, Ok)?;
        let place = path.display().to_string();
        ensure!(self.force || path.symlink_metadata().is_err(), "{place} exists; --force replaces it");
        path.parent()
            .map_or(Ok(()), std::fs::create_dir_all)
            .and_then(|()| std::fs::write(&path, policy))
            .context(place.clone())?;
        let option =
            if self.file.is_some() { format!(" --policy {}", shlex::try_quote(&place)?) } else { String::new() };
        terminal::note(&format!("wrote {place}; edit it, then run `buckler rules test{option}`"));
        Ok(Status::Clean)
    }
}

fn own_policy_file() -> Result<PathBuf> {
    let path = dirs::config_dir().context("there is no home folder; name a file")?.join("buckler/policy.toml");
    // With two policy files, neither would apply.
    match Source::User.find_file()? {
        Some(other) if other != path => {
            anyhow::bail!("your policy is {}; move it away, or name a file", other.display())
        }
        _ => Ok(path),
    }
}
