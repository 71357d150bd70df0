//! `klamm repair`.

use std::path::Path;
use std::sync::Arc;

use klamm_storage::{Damage, Examination, LogDir, MetaProperties, OsDisk, StorageError, partition_folders};

use crate::command::arguments::Repair;
use crate::command::failure::Failure;
use crate::command::output::say;

pub fn run(arguments: &Repair) -> Result<(), Failure> {
    let mut folders = Vec::new();
    for path in &arguments.paths {
        let path = path.canonicalize().map_err(|error| StorageError::io(path, "open", error))?;
        match MetaProperties::read(&OsDisk, &path)? {
            None => folders.push(path),
            Some(_) if arguments.apply => {
                return Err(Failure::Usage(format!(
                    "{path:?} is a log directory. With --apply, name each partition's folder."
                )));
            }
            Some(_) => folders.extend(partition_folders(&OsDisk, &path)?),
        }
    }
    let mut damaged = 0;
    for folder in &folders {
        let locked = arguments
            .apply
            .then(|| LogDir::open(Arc::new(OsDisk), folder.parent().unwrap_or(folder)))
            .transpose()?;
        let examination = Examination::of(Arc::new(OsDisk), folder)?;
        if !examination.needs_repair() {
            continue;
        }
        damaged += 1;
        describe(folder, &examination);
        if let Some(dir) = locked {
            say(format!("  Repaired. The damaged files are in {:?}.", examination.repair(&dir)?));
        }
    }
    say(format!(
        "Partitions checked: {}. {}: {damaged}.",
        folders.len(),
        if arguments.apply { "Repaired" } else { "Damaged" }
    ));
    if damaged > 0 && !arguments.apply { Err(Failure::Damaged) } else { Ok(()) }
}

fn describe(folder: &Path, examination: &Examination) {
    say(format!("{folder:?}: {} records can be saved.", examination.sound_records));
    if examination.has_bad_topic_id {
        say("  Its partition.metadata names no topic id, which the node can write again.");
    }
    for Damage { cause, bytes, offsets, .. } in &examination.damage {
        let lost = match offsets.end - offsets.start {
            0 => "no offset that is known to have been stored".to_owned(),
            1 => format!("offset {}", offsets.start),
            _ => format!("offsets {} to {}", offsets.start, offsets.end - 1),
        };
        say(format!("  {cause}\n    Lost: {lost}, in {} bytes.", bytes.end - bytes.start));
    }
}
