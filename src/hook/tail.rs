//! Follows a transcript's file as it grows.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::transcript::{self, Transcript};

#[derive(Default)]
pub(super) struct Tail {
    pub transcript: Transcript,
    inode: u64,
    read: u64,
}

impl Tail {
    pub fn catch_up(&mut self, path: &Path) -> io::Result<()> {
        let file = path.metadata()?;
        if !file.is_file() {
            return Err(io::Error::other("it is not a file"));
        }
        if file.ino() != self.inode || file.len() < self.read {
            *self = Self { inode: file.ino(), ..Self::default() };
        }
        let (mut lines, mut line) = (BufReader::new(File::open(path)?), Vec::new());
        lines.seek(SeekFrom::Start(self.read))?;
        while lines.read_until(b'\n', &mut line)? > 0 {
            let text = String::from_utf8_lossy(&line);
            let text = text.trim_start_matches('\u{feff}').trim();
            match transcript::parse(text) {
                Ok(entry) => self.transcript.add(&entry),
                // The rest of it is still to be written.
                Err(_) if !line.ends_with(b"\n") => break,
                Err(_) => self.transcript.incomplete |= !text.is_empty() && !text.contains(r#""tool_result""#),
            }
            self.read += line.len() as u64;
            line.clear();
        }
        Ok(())
    }
}
