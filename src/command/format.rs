//! `klamm format`.

use klamm_actors::format::{self, FormatOptions, InitialVoters};
use klamm_config::Sources;
use klamm_protocol::ClusterId;
use klamm_security::sasl::scram::parse_argument;

use crate::Builder;
use crate::command::failure::Failure;
use crate::command::output::{remark, say};
use crate::command::{arguments, process};

pub fn run(arguments: arguments::Format, builder: &Builder) -> Result<(), Failure> {
    let credentials = (1..).zip(&arguments.add_scram).map(|(number, text)| {
        parse_argument(text).map_err(|fault| Failure::Usage(format!("--add-scram number {number}: {fault}.")))
    });
    let credentials = credentials.collect::<Result<_, _>>()?;
    let settings =
        builder.complete(Sources::file(&arguments.config)?).with_environment(process::variables()).load()?;
    let initial_voters = match arguments.initial_controllers {
        Some(voters) => InitialVoters::Listed(voters),
        None if arguments.standalone => InitialVoters::Standalone,
        None if arguments.no_initial_controllers => InitialVoters::Nobody,
        None => InitialVoters::Unstated,
    };
    let options = FormatOptions {
        cluster_id: ClusterId::new(&arguments.cluster_id),
        release_version: arguments.release_version,
        features: arguments.features,
        initial_voters,
        credentials,
        ignore_formatted: arguments.ignore_formatted,
    };
    // The rest wait for the start, but a misspelt `log.dirs` must be heard of before it is acted on.
    for warning in settings.warnings().iter().filter(|warning| warning.message.contains("Did you mean")) {
        remark(warning);
    }
    let mut lines: Vec<_> = format::format(&settings, &options)?.iter().map(ToString::to_string).collect();
    if lines.is_empty() {
        lines.push("Every directory is already formatted.".to_owned());
    }
    say(lines.join("\n"));
    Ok(())
}
