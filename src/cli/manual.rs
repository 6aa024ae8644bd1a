//! Help for shells and for `man`, made from the same definitions as `--help`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap_complete::Shell;

use super::Status;

/// Print a shell's completion script
#[derive(clap::Args)]
pub struct Completions {
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Completions {
    pub fn run(self, mut command: clap::Command) -> Result<Status> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "buckler", &mut script);
        std::io::stdout().write_all(&script)?;
        Ok(Status::Clean)
    }
}

/// Print the manual page, or write one for every command
#[derive(clap::Args)]
pub struct Man {
    /// Write the pages into this folder
    folder: Option<PathBuf>,
}

impl Man {
    pub fn run(self, command: clap::Command) -> Result<Status> {
        match self.folder {
            None => clap_mangen::Man::new(command).render(&mut std::io::stdout())?,
            Some(folder) => std::fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(command, &folder))
                .with_context(|| folder.display().to_string())?,
        }
        Ok(Status::Clean)
    }
}
