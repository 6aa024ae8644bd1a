//! The `buckler` command.

mod audit;
mod bench;
mod cli;
mod eval;
#[cfg(unix)]
mod hook;
mod lint;
mod machine;
mod replay;
mod report;
mod server;
#[cfg(unix)]
mod socket;
mod terminal;
mod transcript;

fn main() -> std::process::ExitCode {
    // SAFETY: no other thread has started yet.
    unsafe { buckler::disable_telemetry() };
    machine::keep_freed_tensors();
    cli::run()
}
