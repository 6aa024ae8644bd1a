//! The `buckler` command.

mod cli;
mod eval;

fn main() -> std::process::ExitCode {
    // SAFETY: no other thread has started yet.
    unsafe { buckler::disable_telemetry() };
    cli::run()
}
