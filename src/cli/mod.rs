//! The command line: the only place that prints, asks, or reads the environment.

mod commands;
mod context;
mod filters;
mod output;
mod review;
mod sample_server;
mod versions;
mod watching;

use std::process::ExitCode;

use clap::Parser;
use clap::error::ErrorKind;

use crate::error::{Error, Result};
use crate::view::{json, listings, plan};
use commands::Command;
use context::{Context, Globals};
use output::Output;

const AFTER_HELP: &str = "\
A Version is named by number, tag, latest, latest~2, @2h, @2026-12-24T18:00, or the path of a snapshot file.

Exit codes: 0 done; 1 differences or faults found; 2 bad usage; 3 refused, nothing changed;
4 error, nothing changed; 5 a live world changed in part.";

/// Version control for the objects in a game server's world
#[derive(Parser)]
#[command(name = "mapledger", version, after_help = AFTER_HELP, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    globals: Globals,
}

/// How a command ended, short of an error.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Exit {
    Done = 0,
    /// Differences, or faults.
    Found = 1,
    /// It printed what it could, but not all.
    Incomplete = 4,
}

type Ended = Result<Exit>;

/// Runs the command in this process's arguments.
pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return bad_usage(&error),
    };
    tune_memory(&cli.command);
    let context = Context::new(cli.globals);
    let ended = cli.command.run(&context).and_then(|exit| context.out.outcome().map(|()| exit));
    ExitCode::from(ended.map_or_else(|error| report(&context.out, &error), |exit| exit as u8))
}

/// Huge pages make reading history a fifth quicker. For a world they gain little, and add half to the peak memory.
fn tune_memory(command: &Command) {
    let reads_history = matches!(command, Command::Diff(_) | Command::Export(_) | Command::History(_));
    #[cfg(target_os = "linux")]
    rustix::thread::disable_transparent_huge_pages(!reads_history).unwrap_or_default();
    #[cfg(not(target_os = "linux"))]
    let _ = reads_history;
}

fn bad_usage(error: &clap::Error) -> ExitCode {
    let wants_json = std::env::args_os().any(|argument| argument == "--json");
    if !wants_json || matches!(error.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayVersion) {
        error.exit();
    }
    let text = error.to_string();
    let message = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    ExitCode::from(report(
        &Output::new(true, false),
        &Error::usage(message, "`mapledger help COMMAND` shows the usage."),
    ))
}

/// Prints an error, and gives its exit code.
fn report(out: &Output, error: &Error) -> u8 {
    out.result(&json::error(error), |text| {
        if let Error::Incomplete { report, .. } = error {
            plan::failure(text, report);
        }
    });
    if !out.is_json {
        out.remark(|text| listings::error(text, error));
    }
    match (error, error.first_failure()) {
        (Error::Incomplete { report, .. }, _) if report.safety.is_some() => 5,
        (_, Error::Usage { .. } | Error::Store(crate::error::StoreError::BadTag(_))) => 2,
        (_, Error::Refused(_)) => 3,
        _ => 4,
    }
}
