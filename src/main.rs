//! The `klamm` command.

mod arguments;
mod failure;
mod format;
mod local;
mod logging;
mod process;
mod repair;
mod start;

use std::process::ExitCode;

use clap::Parser;

use crate::arguments::{Command, Start};

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Start(Start { nodes: count @ 2.., overrides, .. }) => local::run(count, &overrides),
        Command::Start(arguments) => start::run(&arguments),
        Command::Repair(arguments) => repair::run(&arguments),
        Command::Format(arguments) => format::run(arguments),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            logging::report(&failure);
            failure.exit_code()
        }
    }
}
