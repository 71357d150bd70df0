//! A directory's checkpoint files: recovery points, log start offsets, high watermarks and how far logs are compacted.

use std::collections::BTreeMap;
use std::path::Path;

use klamm_protocol::{FullName, Offset, TopicPartition};

use crate::disk::{swap_in, sync_dir};
use crate::{Disk, StorageError, checkpoint};

/// What the checkpoint files say of one log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CheckpointEntry {
    pub name: TopicPartition,
    pub recovery_point: Offset,
    pub log_start: Offset,
    pub high_watermark: Offset,
}

/// The offsets of one log, in the order of `FILE_NAMES`.
pub type Marks = [Offset; 4];

/// Those of a log that no file speaks of.
pub const NO_MARKS: Marks = [Offset::ZERO; 4];

const FILE_NAMES: [&str; 4] = [
    "recovery-point-offset-checkpoint",
    "log-start-offset-checkpoint",
    "replication-offset-checkpoint",
    "cleaner-offset-checkpoint",
];
const LOG_START_FILE: usize = 1;
pub const CLEANED_END: usize = 3;

/// What the files hold.
#[derive(Debug, Default)]
pub struct Checkpoints {
    marks: BTreeMap<TopicPartition, Marks>,
    /// This process has written all the files, and no attempt has failed since.
    in_step: bool,
}

impl Checkpoints {
    pub fn read(disk: &dyn Disk, dir: &Path) -> Result<Self, StorageError> {
        let mut marks = BTreeMap::new();
        for (column, file) in FILE_NAMES.iter().enumerate() {
            for (name, offset) in checkpoint::read(disk, &dir.join(file), parse_line)? {
                marks.entry(name).or_insert(NO_MARKS)[column] = offset;
            }
        }
        Ok(Self { marks, in_step: false })
    }

    pub fn get(&self, name: &TopicPartition) -> Marks {
        self.marks.get(name).copied().unwrap_or(NO_MARKS)
    }

    /// Whether a file may hold an offset of this log that lies beyond `end`.
    pub fn may_exceed(&self, name: &TopicPartition, end: Offset) -> bool {
        self.marks.get(name).is_some_and(|marks| !self.in_step || marks.iter().any(|&mark| mark > end))
    }

    /// Makes the files say `marks`, and leaves alone those that do already.
    pub fn write(
        &mut self,
        disk: &dyn Disk,
        dir: &Path,
        marks: BTreeMap<TopicPartition, Marks>,
    ) -> Result<(), StorageError> {
        let was_in_step = std::mem::take(&mut self.in_step);
        let changed =
            |&column: &usize| !was_in_step || !entries(&marks, column).eq(entries(&self.marks, column));
        let columns: Vec<usize> = (0..FILE_NAMES.len()).filter(changed).collect();
        // Until the write is known to be whole, a log of either version may be in the files.
        self.marks.extend(marks.clone());
        for &column in &columns {
            let lines = entries(&marks, column)
                .map(|(name, offset)| format!("{} {} {offset}", name.topic, name.index));
            swap_in(disk, &dir.join(FILE_NAMES[column]), &checkpoint::encode(lines), true)?;
        }
        if !columns.is_empty() {
            sync_dir(disk, dir)?;
        }
        *self = Self { marks, in_step: true };
        Ok(())
    }
}

fn entries(
    marks: &BTreeMap<TopicPartition, Marks>,
    column: usize,
) -> impl Iterator<Item = (&TopicPartition, Offset)> {
    let all = marks.iter().map(move |(name, marks)| (name, marks[column]));
    all.filter(move |&(_, offset)| ![LOG_START_FILE, CLEANED_END].contains(&column) || offset > Offset::ZERO)
}

fn parse_line(words: &[&str]) -> Option<(TopicPartition, Offset)> {
    let [topic, index, offset] = words else { return None };
    let name = TopicPartition { topic: FullName::new(topic), index: index.parse().ok()? };
    Some((name, Offset(offset.parse::<i64>().ok()?.max(0))))
}
