//! The command line.

mod arguments;
mod check;
mod failure;
mod format;
mod local;
mod logging;
mod output;
mod process;
mod repair;
mod start;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::arguments::{Command, Start};
use self::failure::Failure;
use crate::Builder;

pub fn run(builder: &Builder) -> ExitCode {
    let outcome = match Command::parse() {
        Command::Start(Start { nodes: count @ 2.., overrides, .. }) => local::run(count, &overrides),
        Command::Start(arguments) => start::run(&arguments, builder),
        Command::Check(arguments) => check::run(&arguments, builder),
        Command::Format(arguments) => format::run(arguments, builder),
        Command::Repair(arguments) => repair::run(&arguments),
        Command::Tool(tool) => tool.run().or_else(|it| if it.is_unheard() { Ok(()) } else { Err(it.into()) }),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "klamm", &mut script);
            io::stdout().write_all(&script).map_err(|error| Failure::System("write the script", error))
        }
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure @ Failure::Obstacles) => failure.exit_code(),
        Err(failure) => {
            logging::report(&failure);
            failure.exit_code()
        }
    }
}
