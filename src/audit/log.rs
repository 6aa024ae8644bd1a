//! The log's files. Any number of threads and processes may append, one at a time.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use buckler::Call;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::json;
use sha2::Sha256;

use super::Entry;
use super::chain::{Link, OPENING};

const KEY_BYTES: usize = 32;

/// Without it, a digest of a short call could be undone by guessing.
pub struct Key(Hmac<Sha256>);

impl Key {
    pub fn of_log(log: &Path) -> Result<Self> {
        let path = key_file(log);
        let read = || Self::read(&File::open(&path)?);
        read().with_context(|| path.display().to_string())
    }

    fn read(mut file: &File) -> Result<Self> {
        file.rewind()?;
        let key = hex::decode(io::read_to_string(file)?.trim())?;
        ensure!(key.len() == KEY_BYTES, "it does not hold a key of {KEY_BYTES} bytes");
        Ok(Self(Hmac::new_from_slice(&key)?))
    }

    pub fn digest(&self, call: &Call) -> String {
        let mut call = json!({ "name": call.name, "input": call.input });
        call.sort_all_objects();
        hex::encode(self.0.clone().chain_update(call.to_string()).finalize().into_bytes())
    }
}

pub struct Log {
    path: PathBuf,
    rotate_at: u64,
}

pub(super) fn key_file(log: &Path) -> PathBuf {
    log.with_added_extension("key")
}

fn open_private(path: &Path) -> io::Result<File> {
    if path.metadata().is_ok_and(|file| !file.is_file()) {
        return Err(io::Error::other("it is not a plain file"));
    }
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).read(true).append(true).open(path)
}

/// A file's name is not safe on the disk until its folder is.
fn sync_folder(file: &Path) -> io::Result<()> {
    file.parent().filter(|_| cfg!(unix)).map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}

/// The key's file, which rotation leaves in place, is also the lock. It is released on drop, or death.
fn lock(log: &Path) -> io::Result<File> {
    let file = open_private(&key_file(log))?;
    file.lock().map(|()| file)
}

/// The files that were rotated out, oldest first. Each is named after its last entry.
pub fn rotated(log: &Path) -> io::Result<Vec<PathBuf>> {
    let log = std::path::absolute(log)?;
    let is_part = |path: &PathBuf| {
        let number = path.extension().map(|ending| ending.as_encoded_bytes()).unwrap_or_default();
        path.with_extension("") == log && number.len() == 12 && number.iter().all(u8::is_ascii_digit)
    };
    let files =
        log.parent().unwrap_or(&log).read_dir()?.map(|file| Ok(file?.path())).collect::<io::Result<Vec<_>>>()?;
    let mut parts: Vec<_> = files.into_iter().filter(is_part).collect();
    parts.sort();
    Ok(parts)
}

/// The last whole line, and whatever follows it.
fn tail(mut file: &File) -> io::Result<(Vec<u8>, Vec<u8>)> {
    let (length, mut reach) = (file.metadata()?.len(), 8 << 10);
    loop {
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(length.saturating_sub(reach)))?;
        file.read_to_end(&mut bytes)?;
        let rest = bytes.split_off(bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1));
        let mut lines = bytes.trim_ascii_end().rsplit(|byte| *byte == b'\n');
        let last = lines.next().unwrap_or_default();
        if lines.next().is_some() || reach >= length {
            return Ok((last.into(), rest));
        }
        reach *= 4;
    }
}

impl Log {
    /// Makes the files if need be, and fails now if an entry could not follow what they hold.
    pub fn open(path: &Path, rotate_at: u64) -> Result<Self> {
        let open = || -> Result<Self> {
            let path = &match path.strip_prefix("~") {
                Ok(rest) => dirs::home_dir().context("there is no home folder")?.join(rest),
                Err(_) => path.into(),
            };
            // Writers that come by different links must share one lock.
            drop(open_private(path)?);
            let path = path.canonicalize()?;
            let key_file = lock(&path)?;
            let (file, last) = Self::current(&path)?;
            #[cfg(unix)]
            for file in [&file, &key_file] {
                use std::os::unix::fs::PermissionsExt;
                if file.metadata()?.permissions().mode() & 0o077 != 0 {
                    file.set_permissions(fs::Permissions::from_mode(0o600))?;
                }
            }
            Self::key(&path, &key_file, &last)?;
            Ok(Self { path, rotate_at })
        };
        open().with_context(|| format!("the audit log {}", path.display()))
    }

    /// Fails if an entry could not be written now, as on a full disk. It adds none.
    pub fn try_writing(&self) -> Result<()> {
        let mut scratch = tempfile::tempfile_in(self.path.parent().context("it has no folder")?)?;
        scratch
            .write_all(&[b'\n'; 8 << 10])
            .and_then(|()| scratch.sync_data())
            .with_context(|| self.path.display().to_string())
    }

    /// Makes a key for a new log. A second key would leave the older digests matching nothing, without a sign.
    fn key(path: &Path, mut locked: &File, last: &Link) -> Result<Key> {
        if locked.metadata()?.len() == 0 {
            ensure!(last.seq == 0, "its key is gone; restore {}, or move the log away", key_file(path).display());
            let mut key = [0; KEY_BYTES];
            getrandom::fill(&mut key)?;
            locked.write_all(format!("{}\n", hex::encode(key)).as_bytes())?;
            locked.sync_all().and_then(|()| sync_folder(path))?;
        }
        Key::read(locked).with_context(|| key_file(path).display().to_string())
    }

    /// The file to append to, and the last entry anywhere. The caller holds the lock.
    fn current(path: &Path) -> Result<(File, Link)> {
        let mut file = open_private(path)?;
        let (mut last, rest) = tail(&file)?;
        if Link::read(&rest).is_ok() {
            file.write_all(b"\n")?;
            return Self::current(path);
        }
        if last.is_empty()
            && let Some(newest) = rotated(path)?.pop()
        {
            last = tail(&File::open(newest)?)?.0;
        }
        let link = if last.is_empty() { Link::default() } else { Link::read(&last).context("its last line")? };
        if !rest.is_empty() {
            // A writer died here, so this decision was never given. After a power cut it may read as zeros.
            let is_torn = rest.starts_with(OPENING) || OPENING.starts_with(&rest) || rest[0] == 0;
            ensure!(is_torn, "its last line: it is not an audit entry");
            file.set_len(file.metadata()?.len() - rest.len() as u64)?;
        }
        Ok((file, link))
    }

    pub(super) fn append(&self, mut entry: Entry, call: Option<&Call>) -> Result<()> {
        let locked = lock(&self.path)?;
        let (mut file, last) = Self::current(&self.path)?;
        let key = Self::key(&self.path, &locked, &last)?;
        entry.digest = call.map(|call| key.digest(call));
        if file.metadata()?.len() >= self.rotate_at {
            let part = self.path.with_added_extension(format!("{:012}", last.seq));
            ensure!(!part.try_exists()?, "rotating would overwrite {}", part.display());
            fs::rename(&self.path, part)?;
            file = open_private(&self.path)?;
        }
        let before = file.metadata()?.len();
        if before == 0 {
            sync_folder(&self.path)?;
        }
        let written = file.write_all(last.line_after(&entry)?.as_bytes()).and_then(|()| file.sync_data());
        Ok(written.inspect_err(|_| drop(file.set_len(before)))?)
    }
}
