//! `klamm check`.

use std::sync::Arc;

use klamm_actors::takeover::{self, Direction, Finding, Kind};
use klamm_config::{Sources, read_bytes};
use klamm_storage::{Disk, OsDisk};
use serde_json::json;

use crate::Builder;
use crate::command::failure::Failure;
use crate::command::output::say;
use crate::command::{arguments, process};

pub fn run(arguments: &arguments::Check, builder: &Builder) -> Result<(), Failure> {
    let direction = if arguments.back { Direction::Back } else { Direction::ToKlamm };
    let sources = builder.complete(Sources::file(&arguments.file)?).with_environment(process::variables());
    let (errors, settings) = sources.with_overrides(&arguments.overrides)?.load_past_errors();
    let mut findings: Vec<_> = errors.iter().map(Finding::setting).collect();
    if let Some(settings) = &settings {
        let warnings = settings.warnings().iter().filter(|_| !arguments.back);
        findings.extend(warnings.map(|it| Finding::warning(Kind::Settings, it, "")));
        process::choose_kerberos_settings(settings);
        let files: Arc<dyn Disk> = Arc::new(OsDisk);
        findings.extend(takeover::check(&files, settings, &builder.extensions, direction));
    }
    if arguments.back {
        findings.extend(of_encoding(&read_bytes(&arguments.file).unwrap_or_default()));
    }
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
fn of_encoding(file: &[u8]) -> Option<Finding> {
    let spoils = match file {
        [0xef, 0xbb, 0xbf, rest @ ..] => {
            !rest.starts_with(b"#") && !rest.starts_with(b"\r") && !rest.starts_with(b"\n")
        }
        _ => file.starts_with(&[0xff, 0xfe]) || file.starts_with(&[0xfe, 0xff]),
    };
    let what = "The file begins with a byte order mark, with which Kafka would misread it.";
    spoils
        .then(|| Finding::obstacle(Kind::Settings, what, "Save it as ASCII, or as UTF-8 without that mark."))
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
