//! Starts ONNX Runtime, once for the process, with its telemetry off.

use std::env;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::OnceLock;

use ort::environment::{Environment, GlobalThreadPoolOptions};

use crate::error::{Error, Result};

const NO_TELEMETRY: &str = "ORT_DISABLE_TELEMETRY";
const OTHER_LIBRARY: &str = "ORT_DYLIB_PATH";
/// The batches are small, so more threads than this only wait for each other.
const MAX_THREADS: usize = 8;

/// Switches ONNX Runtime's telemetry off. A [`Judge`](crate::Judge) refuses to start without that.
///
/// Only an environment variable stops all of it. Starting the program with `ORT_DISABLE_TELEMETRY=1`
/// does the same as this call.
///
/// # Safety
///
/// No other thread may be using the environment: call this first in `main`, before any async runtime starts.
pub unsafe fn disable_telemetry() {
    // SAFETY: the caller promises that no other thread uses the environment.
    unsafe { env::set_var(NO_TELEMETRY, "1") };
}

pub(super) fn environment(threads: Option<NonZeroUsize>) -> Result<&'static Environment> {
    static ENVIRONMENT: OnceLock<Result<Environment>> = OnceLock::new();
    if env::var_os(NO_TELEMETRY).is_none_or(|value| value != "1") {
        return Err(Error::Setup(format!(
            "call `buckler::disable_telemetry` first in `main`, or set {NO_TELEMETRY}=1"
        )));
    }
    let all = || std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let threads = threads.map_or_else(all, usize::from);
    let started = ENVIRONMENT.get_or_init(|| match env::var_os(OTHER_LIBRARY).filter(|path| !path.is_empty()) {
        Some(path) => start(path.as_ref(), threads),
        None => start_bundled(threads),
    });
    started.as_ref().map_err(Error::clone)
}

/// Starts the runtime with no model, and says which library it is.
pub fn start_runtime(threads: Option<NonZeroUsize>) -> Result<String> {
    environment(threads)?;
    let named = env::var(OTHER_LIBRARY).ok().filter(|path| !path.is_empty());
    Ok(format!(
        "ONNX Runtime, {}, with its telemetry off",
        named.map_or("built in".into(), |path| format!("from {path}"))
    ))
}

fn start(library: &Path, threads: usize) -> Result<Environment> {
    let builder = ort::init_from(library).map_err(Error::model)?;
    // One pool for all sessions: with one each, the idle ones spin against the one at work.
    let pool =
        GlobalThreadPoolOptions::default().with_intra_threads(threads).and_then(|pool| pool.with_inter_threads(1));
    builder.with_telemetry(false).with_global_thread_pool(pool.map_err(Error::model)?).build().map_err(Error::model)
}

#[cfg(feature = "bundled-runtime")]
static LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/onnxruntime"));

/// A file in memory is out of other users' reach, and needs no folder that is both writable and executable.
#[cfg(all(feature = "bundled-runtime", target_os = "linux"))]
fn start_bundled(threads: usize) -> Result<Environment> {
    use std::io::Write;
    use std::os::fd::IntoRawFd;

    let memory = rustix::fs::memfd_create("onnxruntime", rustix::fs::MemfdFlags::CLOEXEC).map_err(Error::model)?;
    let mut file = std::fs::File::from(memory);
    file.write_all(LIBRARY).map_err(Error::model)?;
    // SAFETY: the library comes from `include_bytes!`.
    unsafe { super::pages::release(LIBRARY) };
    // The loader knows a library by its path, so the descriptor stays open and its number is never reused.
    start(format!("/proc/self/fd/{}", file.into_raw_fd()).as_ref(), threads)
}

#[cfg(all(feature = "bundled-runtime", not(target_os = "linux")))]
fn start_bundled(threads: usize) -> Result<Environment> {
    // Only its owner can open a temporary file.
    let mut file = tempfile::NamedTempFile::with_suffix(env::consts::DLL_SUFFIX).map_err(Error::model)?;
    std::io::Write::write_all(&mut file, LIBRARY).map_err(Error::model)?;
    start(&file.into_temp_path(), threads)
}

#[cfg(not(feature = "bundled-runtime"))]
fn start_bundled(_: usize) -> Result<Environment> {
    Err(Error::model(format!("this build carries no ONNX Runtime; set {OTHER_LIBRARY} to its shared library")))
}
