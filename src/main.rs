//! The `klamm` command.

mod arguments;
mod failure;
mod format;
mod logging;
mod process;
mod start;

use std::process::ExitCode;

use clap::Parser;

use crate::arguments::Command;

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Start(arguments) => start::run(&arguments),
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
