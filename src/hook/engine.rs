//! The process that keeps the model loaded for hooks. Each connection is one line of JSON each way.

use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::time::timeout;

use super::Reply;
use super::guard::Guard;
use crate::socket::OwnerSocket;

/// Quoting can make an event of the largest size several times longer.
const MAX_REQUEST_BYTES: u64 = 4 * buckler::Case::MAX_BYTES as u64;
/// How many idle times it stays while leaving would lose a user's limits.
const STAY_WITH_HISTORY: u32 = 24;

/// Returns at once if another engine has the socket.
pub async fn run_engine(socket: PathBuf, idle: Duration, guard: impl FnOnce() -> Result<Guard>) -> Result<()> {
    let lock = File::options().create(true).append(true).open(socket.with_extension("lock"));
    let lock = lock.with_context(|| socket.display().to_string())?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => return Ok(()),
        locked => locked?,
    }
    lock.set_len(0)?;
    std::io::Write::write_all(&mut &lock, std::process::id().to_string().as_bytes())?;
    let guard = Arc::new(guard()?);
    let socket = OwnerSocket::bind(socket)?;
    let mut idled = 0;
    // With its socket deleted, nobody can reach it, and its lock would keep out the next.
    while socket.is_in_place() {
        let look_every = idle.min(Duration::from_secs(1));
        match timeout(look_every, socket.accept()).await {
            Ok(stream) => {
                idled = 0;
                tokio::spawn(converse(guard.clone(), stream?));
            }
            Err(_) if Arc::strong_count(&guard) > 1 => idled = 0,
            Err(_) if look_every * idled >= idle * if guard.holds_history() { STAY_WITH_HISTORY } else { 1 } => break,
            Err(_) => idled += 1,
        }
    }
    Ok(())
}

async fn converse(guard: Arc<Guard>, mut stream: UnixStream) -> Result<()> {
    let (reading, mut writing) = stream.split();
    let (mut reading, mut line) = (BufReader::new(reading.take(MAX_REQUEST_BYTES)), String::new());
    reading.read_line(&mut line).await?;
    let request = serde_json::from_str(&line)?;
    let reply: Reply = tokio::select! {
        answer = guard.answer(&request) => answer.map_err(|cause| format!("{cause:#}")),
        // The hook has given up.
        _ = reading.read_u8() => return Ok(()),
    };
    Ok(writing.write_all(format!("{}\n", serde_json::to_string(&reply)?).as_bytes()).await?)
}
