//! Follows the chain through a log and its rotated files.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;

use super::chain::{Link, OPENING};
use super::log::{key_file, rotated};

#[derive(Default, Serialize)]
pub struct Verified {
    pub entries: u64,
    pub files: usize,
    /// The last entry's hash. Kept elsewhere, it shows later that nothing up to here was cut off or rewritten.
    pub head: String,
    pub faults: Vec<String>,
    /// The log ends in part of an entry, whose decision was never given.
    pub unfinished: bool,
}

/// `from` is the first entry's number, and `head` a hash that must be among the entries.
pub fn verify(log: &Path, from: u64, mut head: Option<&str>) -> Result<Verified> {
    let place = || log.display().to_string();
    let log = &log.canonicalize().unwrap_or(log.into());
    // So that no rotation falls between listing and opening. A copy may come without its key.
    let lock = File::open(key_file(log)).and_then(|file| file.lock_shared().map(|()| file));
    let (parts, current) = (rotated(log).with_context(place)?, File::open(log).with_context(place)?);
    drop(lock);
    let mut found = Verified { files: parts.len() + 1, ..Verified::default() };
    // After a line that cannot be read, what should follow is unknown.
    let mut expected = Some((from, (from == 1).then(String::new)));
    for (path, file) in parts.iter().map(|part| (part, File::open(part))).chain([(log, Ok(current))]) {
        let place = || path.display().to_string();
        let (mut lines, mut line) = (BufReader::new(file.with_context(place)?), Vec::new());
        for number in 1.. {
            line.clear();
            if lines.read_until(b'\n', &mut line).with_context(place)? == 0 {
                break;
            }
            let mut fault = |what: String| found.faults.push(format!("{}, line {number}: {what}", place()));
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
            let link = match Link::read(line) {
                Ok(link) => link,
                Err(_) if line.trim_ascii().is_empty() => continue,
                Err(_)
                    if path == log
                        && !line.ends_with(b"\n")
                        && (line.starts_with(OPENING) || OPENING.starts_with(line)) =>
                {
                    found.unfinished = true;
                    break;
                }
                Err(cause) => {
                    fault(cause.to_string());
                    expected = None;
                    continue;
                }
            };
            if !link.seals(line) {
                fault(format!("entry {} was changed", link.seq));
            }
            match &expected {
                Some((seq, _)) if link.seq.checked_sub(*seq) == Some(1) => fault(format!("entry {seq} is missing")),
                Some((seq, _)) if link.seq > *seq => fault(format!("entries {seq} to {} are missing", link.seq - 1)),
                Some((seq, _)) if link.seq < *seq => fault(format!("entry {} is out of order", link.seq)),
                Some((_, Some(prev))) if link.prev != *prev => {
                    fault(format!("entry {} does not follow the one before", link.seq))
                }
                _ => {}
            }
            head.take_if(|head| head.trim().eq_ignore_ascii_case(&link.hash));
            expected = Some((link.seq.saturating_add(1), Some(link.hash.clone())));
            (found.entries, found.head) = (found.entries + 1, link.hash);
        }
    }
    found.faults.extend(head.map(|head| format!("no entry has the hash {head}: the log was cut short or rewritten")));
    Ok(found)
}
