//! Each line ends with the hash of its own text, which holds the hash of the line before.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Entry;

const VERSION: u32 = 1;
/// How every line starts.
pub(super) const OPENING: &[u8] = b"{\"v\":";
const SEAL: &str = ",\"hash\":\"";

/// An entry's place in the chain. The default is the place before the first.
#[derive(Default, Deserialize)]
pub(super) struct Link {
    v: u32,
    pub seq: u64,
    pub prev: String,
    pub hash: String,
}

impl Link {
    pub fn read(line: &[u8]) -> Result<Self> {
        let link: Self = serde_json::from_slice(line).ok().context("it is not an audit entry")?;
        ensure!(link.v == VERSION, "this release reads audit format {VERSION}, not {}", link.v);
        Ok(link)
    }

    /// Whether the line is as it was when it was written.
    pub fn seals(&self, line: &[u8]) -> bool {
        let body = line.trim_ascii_end().strip_suffix(format!("{SEAL}{}\"}}", self.hash).as_bytes());
        body.is_some_and(|body| hex::encode(Sha256::digest(body)) == self.hash)
    }

    /// The line that follows this one.
    pub fn line_after(&self, entry: &Entry) -> Result<String> {
        #[derive(Serialize)]
        struct Unsealed<'a> {
            v: u32,
            seq: u64,
            #[serde(flatten)]
            entry: &'a Entry,
            prev: &'a str,
        }
        let seq = self.seq.checked_add(1).context("the entries' numbers have run out")?;
        let mut body = serde_json::to_string(&Unsealed { v: VERSION, seq, entry, prev: &self.hash })?;
        body.pop();
        Ok(format!("{body}{SEAL}{}\"}}\n", hex::encode(Sha256::digest(&body))))
    }
}
