//! The command line.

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

use self::arguments::{Command, Start};
use crate::Builder;

pub fn run(builder: &Builder) -> ExitCode {
    let outcome = match Command::parse() {
        Command::Start(Start { nodes: count @ 2.., overrides, .. }) => local::run(count, &overrides),
        Command::Start(arguments) => start::run(&arguments, builder),
        Command::Format(arguments) => format::run(arguments, builder),
        Command::Repair(arguments) => repair::run(&arguments),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            logging::report(&failure);
            failure.exit_code()
        }
    }
}
