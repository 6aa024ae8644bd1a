//! The `buckler` command.

mod bench;
mod cli;
mod eval;
#[cfg(unix)]
mod hook;
mod machine;
mod server;
#[cfg(unix)]
mod socket;
mod terminal;

fn main() -> std::process::ExitCode {
    // SAFETY: no other thread has started yet.
    unsafe { buckler::disable_telemetry() };
    machine::keep_freed_tensors();
    cli::run()
}
