//! Reads JSON Lines as they arrive. A bad line spoils no other.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result};
use buckler::internals::decoded;
use buckler::{Case, Error, Verdict};
use flate2::read::MultiGzDecoder;
use serde_json::Value;

use super::Status;
use crate::terminal;

pub struct Line {
    /// The file and line number.
    pub place: String,
    text: Result<String, String>,
}

impl Line {
    pub fn text(&self) -> Result<&str, &str> {
        self.text.as_deref().map_err(String::as_str)
    }

    pub fn parse_with<T>(&self, parse: impl FnOnce(&str) -> Result<T, Error>) -> Result<T, String> {
        let text = self.text()?;
        parse(text).map_err(|cause| {
            let hint = match text.trim_start().starts_with('{') {
                false => "; each line must be one JSON object, with no list, comment or code fence around them",
                true if text.contains('\r') => "; lines must end with LF or CRLF, not CR alone",
                true => "",
            };
            // Each line is parsed alone, so the parser's own line number would always be 1.
            cause.to_string().replace(" at line 1 column", " at column") + hint
        })
    }

    pub fn case(&self) -> Result<Case, String> {
        self.parse_with(str::parse)
    }

    /// Reports a fault in this line. The run goes on, and ends as a failure.
    pub fn complain(&self, cause: &str) -> Status {
        terminal::complain(&format!("{}: {cause}", self.place));
        Status::Failed
    }

    /// The line as plain JSON, for the keys that are no part of a case. Null if it is not JSON.
    pub fn json(&self) -> Value {
        self.text.as_ref().ok().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    /// The line's case, if it is one, and its verdict, whose error names the line.
    pub fn judge_with(&self, judge: impl FnOnce(&Case) -> Verdict) -> (Option<Case>, Verdict) {
        let case = self.case();
        let unread = |cause: &String| Verdict::failed(self.json()["id"].clone(), Error::Invalid(cause.clone()));
        let mut verdict = case.as_ref().map_or_else(unread, judge);
        verdict.error = verdict.error.map(|cause| format!("{}: {cause}", self.place));
        (case.ok(), verdict)
    }
}

pub struct Lines {
    input: Box<dyn BufRead>,
    pub name: String,
    number: usize,
}

impl Lines {
    /// Opens a file, gzipped if so named, or standard input for `-`.
    pub fn open(path: &Path) -> Result<Self> {
        let (name, bytes): (String, Box<dyn Read>) = match path.display().to_string() {
            dash if dash == "-" => ("standard input".into(), Box::new(io::stdin())),
            name if name.ends_with(".gz") => {
                (name.clone(), Box::new(MultiGzDecoder::new(File::open(path).context(name)?)))
            }
            name => (name.clone(), Box::new(File::open(path).context(name)?)),
        };
        Ok(Self { input: Box::new(BufReader::new(decoded(bytes))), name, number: 0 })
    }

    /// All that has not been read as lines.
    pub fn rest(&mut self) -> Result<String> {
        io::read_to_string(&mut self.input).with_context(|| self.name.clone())
    }

    fn read(&mut self) -> io::Result<Option<Line>> {
        loop {
            let mut bytes = Vec::new();
            let most = Case::MAX_BYTES + "\r\n".len();
            if self.input.by_ref().take(most as u64).read_until(b'\n', &mut bytes)? == 0 {
                return Ok(None);
            }
            self.number += 1;
            let text = if bytes.len() == most && !bytes.ends_with(b"\n") {
                self.input.skip_until(b'\n')?;
                Err(format!("a case may have at most {} MiB", Case::MAX_BYTES >> 20))
            } else {
                // Files joined with `cat` keep their byte order marks.
                let trim = |text: String| text.trim_start_matches('\u{feff}').trim_end().to_owned();
                String::from_utf8(bytes).map(trim).map_err(|cause| format!("the text is not UTF-8: {cause}"))
            };
            if text.as_deref() != Ok("") {
                return Ok(Some(Line { place: format!("{}, line {}", self.name, self.number), text }));
            }
        }
    }
}

impl Iterator for Lines {
    type Item = Result<Line>;

    fn next(&mut self) -> Option<Result<Line>> {
        self.read().with_context(|| format!("{}, line {}", self.name, self.number + 1)).transpose()
    }
}
