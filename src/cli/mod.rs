//! The command line. It turns arguments and files into cases, and holds no judgment.

mod audit;
mod bench;
mod check;
mod doctor;
mod eval;
mod explain;
mod fallback;
#[cfg(unix)]
mod hook;
mod init;
#[cfg(unix)]
mod install;
mod lines;
mod manual;
mod model_input;
mod replay;
mod report;
mod rules;
mod rules_test;
mod serve;
mod setup;

use std::process::ExitCode;

use buckler::Outcome;
use clap::{CommandFactory, Parser};

use crate::terminal;

/// Judges an AI agent's tool calls against rules in plain English, on this machine.
#[derive(Parser)]
#[command(version)]
enum Command {
    Check(check::Check),
    Explain(explain::Explain),
    Init(init::Init),
    Rules(rules::Rules),
    Eval(eval::Eval),
    Replay(replay::Replay),
    #[cfg(unix)]
    Install(install::Install),
    #[cfg(unix)]
    Uninstall(install::Uninstall),
    #[cfg(unix)]
    Hook(hook::Hook),
    #[cfg(unix)]
    #[command(hide = true)]
    Engine(hook::Engine),
    Serve(serve::Serve),
    #[command(subcommand)]
    Audit(audit::Audit),
    Report(report::Report),
    Bench(bench::Bench),
    Doctor(doctor::Doctor),
    Completions(manual::Completions),
    Man(manual::Man),
    #[command(hide = true)]
    ModelInput(model_input::ModelInput),
}

/// The exit status. A run ends with the worst that it met.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Clean = 0,
    Flagged = 1,
    Failed = 2,
}

impl From<Outcome> for Status {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::NotFlagged => Self::Clean,
            Outcome::Flagged => Self::Flagged,
            Outcome::Unavailable => Self::Failed,
        }
    }
}

pub fn run() -> ExitCode {
    let result = match Command::parse() {
        Command::Check(command) => command.run(),
        Command::Eval(command) => command.run(),
        Command::Rules(command) => command.run(),
        #[cfg(unix)]
        Command::Install(command) => command.run(),
        #[cfg(unix)]
        Command::Uninstall(command) => command.run(),
        #[cfg(unix)]
        Command::Hook(command) => command.run(),
        #[cfg(unix)]
        Command::Engine(command) => command.run(),
        Command::Serve(command) => command.run(),
        Command::Explain(command) => command.run(),
        Command::Init(command) => command.run(),
        Command::Replay(command) => command.run(),
        Command::Audit(command) => command.run(),
        Command::Report(command) => command.run(),
        Command::Doctor(command) => command.run(),
        Command::Completions(command) => command.run(Command::command()),
        Command::Man(command) => command.run(Command::command()),
        Command::Bench(command) => command.run(),
        Command::ModelInput(command) => command.run(),
    };
    let status = result.unwrap_or_else(|error| {
        // A closed pipe ends quietly, but still as a failure: calls were left unjudged.
        if error.downcast_ref::<std::io::Error>().is_none_or(|cause| cause.kind() != std::io::ErrorKind::BrokenPipe) {
            terminal::complain(&format!("{error:#}"));
        }
        Status::Failed
    });
    ExitCode::from(status as u8)
}
