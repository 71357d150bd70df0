//! `klamm check`.

use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use klamm_actors::takeover::{self, Direction, Finding, Kind, some_of};
use klamm_config::{Settings, Sources, read_bytes};
use klamm_storage::{Disk, OsDisk};
use serde_json::json;

use crate::Builder;
use crate::command::failure::Failure;
use crate::command::output::say;
use crate::command::{arguments, process};

pub fn run(arguments: &arguments::Check, builder: &Builder) -> Result<(), Failure> {
    let direction = if arguments.back { Direction::Back } else { Direction::ToKlamm };
    let sources = builder.complete(Sources::file(&arguments.file)?).with_environment(process::variables());
    let variables = of_variables(&sources);
    let (errors, settings) = sources.with_overrides(&arguments.overrides)?.load_past_errors();
    let mut findings: Vec<_> = errors.iter().map(Finding::setting).chain(variables).collect();
    if let Some(settings) = &settings {
        let warnings = settings.warnings().iter().filter(|_| !arguments.back);
        findings.extend(warnings.map(|it| Finding::warning(Kind::Settings, it, "")));
        process::choose_kerberos_settings(settings);
        let files: Arc<dyn Disk> = Arc::new(OsDisk);
        findings.extend(takeover::check(&files, settings, &builder.extensions, direction));
        findings.extend(of_owner(settings));
    }
    let file = read_bytes(&arguments.file).unwrap_or_default();
    findings.extend(of_mark(&file, direction).into_iter().chain(of_letters(&file)));
    findings.sort_by_key(|finding| !finding.is_obstacle);

    let obstacles = findings.iter().filter(|finding| finding.is_obstacle).count();
    let report = match arguments.json {
        true => {
            json!({"can_swap": obstacles == 0, "findings": findings.iter().map(as_json).collect::<Vec<_>>()})
                .to_string()
        }
        false => {
            let lines: String = findings.iter().map(|finding| format!("{finding}\n")).collect();
            lines + &verdict(direction, obstacles, findings.len() - obstacles)
        }
    };
    say(report);
    if obstacles == 0 { Ok(()) } else { Err(Failure::Obstacles) }
}

/// Java takes any file for Latin-1, so a byte order mark becomes a part of its first key.
fn of_mark(file: &[u8], direction: Direction) -> Option<Finding> {
    let spoils = match file {
        [0xef, 0xbb, 0xbf, rest @ ..] => !matches!(rest.first(), Some(b'#' | b'\r' | b'\n')),
        _ => file.starts_with(&[0xff, 0xfe]) || file.starts_with(&[0xfe, 0xff]),
    };
    let what = "The file begins with a byte order mark, with which Kafka misreads it and Klamm does not.";
    let finding = Finding::warning(Kind::Settings, what, "Save it as ASCII, or as UTF-8 without that mark.");
    spoils.then_some(Finding { is_obstacle: direction == Direction::Back, ..finding })
}

/// The lines are not quoted, since they may hold secrets.
fn of_letters(file: &[u8]) -> Option<Finding> {
    let text = str::from_utf8(file).ok()?.trim_start_matches('\u{feff}');
    let differs = |line: &str| !line.is_ascii() && !line.trim_start().starts_with(['#', '!']);
    let lines =
        some_of(text.lines().zip(1..).filter(|(line, _)| differs(line)).map(|(_, at)| format!("line {at}")))?;
    let what = format!("Kafka reads the file as Latin-1 and Klamm as UTF-8, so they differ on {lines}.");
    Some(Finding::warning(Kind::Settings, what, r"Write each letter outside ASCII as \uXXXX."))
}

fn of_variables(sources: &Sources) -> Option<Finding> {
    let names = some_of(sources.variables_in_use())?;
    let what = format!("Klamm takes settings from {names}, which Kafka does only in its container image.");
    Some(Finding::warning(Kind::Settings, what, "Anywhere else, write them in the file or unset them."))
}

fn of_owner(settings: &Settings) -> Option<Finding> {
    let user = rustix::process::geteuid().as_raw();
    let dirs = settings.log_dirs().iter().filter(|dir| dir.metadata().is_ok_and(|it| it.uid() != user));
    let dirs = some_of(dirs.map(|dir| dir.to_string_lossy()))?;
    let what =
        format!("Another user owns {dirs}. What one of you writes there, the other may be unable to change.");
    Some(Finding::warning(Kind::Directories, what, "Run Klamm, and this check, as the user that runs Kafka."))
}

fn as_json(finding: &Finding) -> serde_json::Value {
    let severity = if finding.is_obstacle { "obstacle" } else { "warning" };
    let remedy = Some(&finding.remedy).filter(|it| !it.is_empty());
    json!({"severity": severity, "kind": finding.kind.name(), "what": finding.what, "remedy": remedy})
}

fn verdict(direction: Direction, obstacles: usize, warnings: usize) -> String {
    let can = if obstacles == 0 { "can" } else { "cannot" };
    let claim = match direction {
        Direction::ToKlamm => format!("Klamm {can} take this node over."),
        Direction::Back => format!("Apache Kafka {can} take this node back."),
    };
    format!("{claim} Obstacles: {obstacles}. Warnings: {warnings}.")
}
