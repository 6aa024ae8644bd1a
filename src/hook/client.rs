//! The hook's side of the socket: finds the engine, and starts one if there is none.

use std::ffi::OsString;
use std::fs::DirBuilder;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use sha2::{Digest, Sha256};

use super::{Reply, Request};

/// Besides its arguments, an engine is shaped by these.
const ENGINE_VARIABLES: [&str; 2] = ["ORT_DYLIB_PATH", "BUCKLER_CLASSIFIER_KEY"];

pub(super) fn private_folder() -> Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let folder = dirs::runtime_dir()
        .filter(|folder| folder.is_dir())
        .unwrap_or_else(std::env::temp_dir)
        .join(format!("buckler-{user}"));
    let made = DirBuilder::new().recursive(true).mode(0o700).create(&folder).and_then(|()| folder.symlink_metadata());
    let made = made.with_context(|| folder.display().to_string())?;
    ensure!(
        made.is_dir() && made.uid() == user && made.mode() & 0o077 == 0,
        "{} must be a folder for you alone",
        folder.display()
    );
    Ok(folder)
}

/// Another binary, or the same with other options, gets another engine.
fn socket_path(binary: &Path, arguments: &[String]) -> Result<PathBuf> {
    let file = binary.metadata()?;
    let variables: [Option<OsString>; 2] = ENGINE_VARIABLES.map(std::env::var_os);
    let identity = format!("{:?}", (binary, file.ino(), file.len(), file.modified()?, arguments, variables));
    Ok(private_folder()?.join(format!("{}.sock", hex::encode(&Sha256::digest(identity)[..10]))))
}

/// Waits as long as it takes. The hook's deadline ends the process.
fn connect(arguments: &[String]) -> Result<UnixStream> {
    let binary = std::env::current_exe()?;
    let socket = socket_path(&binary, arguments)?;
    loop {
        if let Ok(stream) = UnixStream::connect(&socket) {
            return Ok(stream);
        }
        let mut command = Command::new(&binary);
        command.arg("engine").arg(&socket).args(arguments).current_dir("/").process_group(0);
        let mut engine = command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .context("starting the engine")?;
        while engine.try_wait()?.is_none() {
            std::thread::sleep(Duration::from_millis(5));
            if let Ok(stream) = UnixStream::connect(&socket) {
                return Ok(stream);
            }
        }
        let ended = engine.wait_with_output()?;
        ensure!(
            ended.status.success(),
            "the engine did not start ({}): {}",
            ended.status,
            String::from_utf8_lossy(&ended.stderr).trim()
        );
        // Another engine holds the lock, and is starting or stopping.
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// `arguments` are those that shape the engine's judge.
pub fn ask_engine(request: &Request, arguments: &[String]) -> Result<String> {
    let line = serde_json::to_string(request)? + "\n";
    let exchange = |mut stream: UnixStream| {
        let mut reply = String::new();
        stream.write_all(line.as_bytes()).and_then(|()| BufReader::new(&stream).read_line(&mut reply)).ok()?;
        serde_json::from_str::<Reply>(&reply).ok()
    };
    // The first engine may have been on its way out.
    let reply = match exchange(connect(arguments)?) {
        Some(reply) => reply,
        None => exchange(connect(arguments)?).context("the engine stopped before it answered")?,
    };
    reply.map_err(|cause| anyhow!(cause))
}
