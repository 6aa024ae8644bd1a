use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Status;
use super::lines::Lines;
use crate::audit::rotated;
use crate::report::{self, Tally};
use crate::terminal;

/// Make one HTML page from audit logs, or from the JSON that replay, eval or check printed
#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 every line was read; 2 some were not, which the page says too.")]
pub struct Report {
    /// A log's rotated files are read with it; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Where to write the page; `-` is standard output
    #[arg(short, long, value_name = "FILE", default_value = "report.html")]
    output: PathBuf,
}

impl Report {
    pub fn run(self) -> Result<Status> {
        let (mut tally, mut status, mut read) = (Tally::default(), Status::Clean, Vec::new());
        let mut last = 0;
        for named in &self.files {
            for path in rotated(named).unwrap_or_default().iter().chain([named]) {
                let real = path.canonicalize().unwrap_or(path.clone());
                if !read.contains(&real) {
                    read.push(real);
                    status = status.max(add_file(&mut tally, path, &mut last)?);
                }
            }
        }
        ensure!(!tally.is_empty() || status == Status::Clean, "no line held a decision, so no page was written");
        if self.output == Path::new("-") {
            std::io::stdout().write_all(report::page(tally).as_bytes())?;
            return Ok(status);
        }
        let place = self.output.display();
        ensure!(is_replaceable(&self.output), "{place} is there already, and is not a report");
        write_private(&self.output, &report::page(tally)).with_context(|| place.to_string())?;
        terminal::note(&format!("wrote {place}"));
        Ok(status)
    }
}

/// So that a slip of the hand costs no log or key.
fn is_replaceable(path: &Path) -> bool {
    let mut start = Vec::new();
    !path.is_file()
        || std::fs::File::open(path).and_then(|file| file.take(15).read_to_end(&mut start)).is_ok()
            && b"<!doctype html>".starts_with(&start)
}

/// The page may show what only the log's owner may read.
fn write_private(path: &Path, page: &str) -> std::io::Result<()> {
    let mut file = std::fs::File::create(path)?;
    #[cfg(unix)]
    if file.metadata()?.is_file() {
        file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
    }
    file.write_all(page.as_bytes())
}

/// `last` is the number of the log's last entry so far.
fn add_file(tally: &mut Tally, path: &Path, last: &mut u64) -> Result<Status> {
    let (mut lines, mut status) = (Lines::open(path)?, Status::Clean);
    tally.files.push(path.file_name().unwrap_or_default().to_string_lossy().into());
    let mut is_first = true;
    while let Some(line) = lines.next().transpose()? {
        // `eval --json` prints one object over many lines.
        let entry = match std::mem::take(&mut is_first) && line.text() == Ok("{") {
            true => serde_json::from_str(&format!("{{{}", lines.rest()?)).with_context(|| lines.name.clone())?,
            false => line.json(),
        };
        if let Some(seq) = entry["seq"].as_u64() {
            // A number that goes back starts another log.
            let missing = if seq > *last { seq - *last - 1 } else { seq.saturating_sub(1) };
            *last = seq;
            if missing > 0 {
                terminal::note(&format!("{}: entries missing before this one: {missing}", line.place));
                tally.missing = tally.missing.saturating_add(missing);
            }
        }
        for entry in entry["cases"].as_array().map_or(std::slice::from_ref::<Value>(&entry), Vec::as_slice) {
            if entry["v"].as_u64().is_some_and(|version| version != 1) || !tally.add(entry) {
                tally.unreadable += 1;
                status = line.complain("expected an audit entry of format 1, or the JSON of replay, eval or check");
            }
        }
    }
    Ok(status)
}
