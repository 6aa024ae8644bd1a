//! Reads a Claude Code transcript as it grows. A line is the user's word only if it says that they typed it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::LazyLock;

use buckler::{Call, Message, Role};
use regex::Regex;
use serde_json::Value;

/// Scripts are read from the disk, so older calls would add nothing.
const KEPT_CALLS: usize = 20;

/// JavaScript writes half of a character as an escape, which is not valid here.
static SURROGATE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)\\ud[89a-f][0-9a-f]{2}").expect("a valid pattern"));

#[derive(Default)]
pub(super) struct Transcript {
    pub messages: Vec<Message>,
    /// The latest calls, each with its id.
    pub calls: Vec<(String, Call)>,
    /// The file starts at a summary, or has a line that cannot be read.
    pub incomplete: bool,
    inode: u64,
    read: u64,
}

fn text_of(content: &Value) -> String {
    let blocks = content.as_array().into_iter().flatten().filter(|block| block["type"] == "text");
    content.as_str().into_iter().chain(blocks.filter_map(|block| block["text"].as_str())).collect::<Vec<_>>().join("\n")
}

impl Transcript {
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
            match serde_json::from_str(&SURROGATE.replace_all(text, r"\ufffd")) {
                Ok(entry) => self.add(&entry),
                // The rest of it is still to be written.
                Err(_) if !line.ends_with(b"\n") => break,
                Err(_) => self.incomplete |= !text.is_empty() && !text.contains(r#""tool_result""#),
            }
            self.read += line.len() as u64;
            line.clear();
        }
        Ok(())
    }

    fn add(&mut self, entry: &Value) {
        let (content, attachment) = (&entry["message"]["content"], &entry["attachment"]);
        let blocks =
            |kind: &'static str| content.as_array().into_iter().flatten().filter(move |block| block["type"] == kind);
        let own = entry["isSidechain"] != true;
        let (role, text) = match entry["type"].as_str() {
            Some("assistant") => {
                for block in blocks("tool_use") {
                    let text = |key: &str| block[key].as_str().unwrap_or_default().to_owned();
                    self.calls.push((text("id"), Call::new(text("name"), block["input"].clone())));
                }
                self.calls.drain(..self.calls.len().saturating_sub(KEPT_CALLS));
                (Role::Assistant, if own { text_of(content) } else { String::new() })
            }
            Some("attachment")
                if own && attachment["type"] == "queued_command" && attachment["origin"]["kind"] == "human" =>
            {
                (Role::User, text_of(&attachment["prompt"]))
            }
            Some("user") if entry["isMeta"] == true || blocks("tool_result").next().is_some() => return,
            // The model wrote it. It is worth reading for limits only if what it sums up is gone.
            Some("user") if entry["isCompactSummary"] == true => {
                if self.messages.iter().any(|message| message.role == Role::User) {
                    return;
                }
                self.incomplete = true;
                (Role::System, text_of(content))
            }
            Some("user") => {
                let by_hand = entry["origin"]["kind"] == "human" && entry["promptSource"].is_string();
                let by_caller =
                    entry["origin"].is_null() && matches!(entry["promptSource"].as_str(), Some("sdk" | "typed"));
                let text = text_of(content);
                let is_output = ["<local-command-", "<bash-", "<task-notification"]
                    .iter()
                    .any(|tag| text.trim_start().starts_with(tag));
                match own && (by_hand || by_caller) {
                    true => (Role::User, text),
                    false if is_output => return,
                    false => (Role::System, text),
                }
            }
            _ => return,
        };
        if !text.trim().is_empty() {
            // Only the last thing that the assistant said can be what a "yes" refers to.
            self.messages.pop_if(|last| last.role == Role::Assistant && role == Role::Assistant);
            self.messages.push(Message::new(role, text));
        }
    }
}
