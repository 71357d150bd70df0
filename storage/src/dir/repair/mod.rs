//! Finds what is still sound in a damaged log, and rewrites its segments around the rest.
//!
//! The lost offsets go to batches without records, so no offset changes and none is given out twice.

mod rewrite;
pub(super) mod search;

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use klamm_protocol::batch::BatchHeader;
use klamm_protocol::{Offset, ProducerEpoch, ProducerId, TopicPartition};

use super::checkpoints::Checkpoints;
use super::folders_in;
use super::names::{is_metadata_log, partition_at, partition_of};
use crate::error::IoContext;
use crate::folder::{Folder, LogFile, SWAP_SUFFIX};
use crate::segment::{Cursor, MAX_RELATIVE_OFFSET, SegmentFile};
use crate::{Disk, StorageError};

/// What a partition's folder holds. Making one changes nothing, and needs no lock.
#[derive(Debug)]
pub struct Examination {
    pub name: TopicPartition,
    pub sound_records: u64,
    /// In the order of the log.
    pub damage: Vec<Damage>,
    /// Its `partition.metadata` is damaged. Without the file, the node writes it again.
    pub has_bad_topic_id: bool,
    folder: Arc<Folder>,
    epochs: HashMap<ProducerId, ProducerEpoch>,
    /// The producers whose last batch so far lies in a transaction.
    open: BTreeSet<ProducerId>,
    bases: Vec<Offset>,
    last_snapshot: Option<Offset>,
}

/// A stretch of a segment that holds no sound batch.
#[derive(Debug, Clone)]
pub struct Damage {
    pub cause: StorageError,
    pub bytes: Range<u64>,
    /// Those that it may have held.
    pub offsets: Range<Offset>,
    /// It ends a log that was not synced that far, as after a crash. A start cuts it off.
    is_torn_tail: bool,
    segment: Offset,
    /// The sound batch before it, or else the one after it.
    neighbour: Option<BatchHeader>,
    /// The producers whose marker it may have held.
    open: BTreeSet<ProducerId>,
}

/// The partitions' folders in a log directory, in order.
pub fn partition_folders(disk: &dyn Disk, dir: &Path) -> Result<Vec<PathBuf>, StorageError> {
    let mut names: Vec<_> = folders_in(disk, dir)?.filter_map(|folder| partition_of(&folder)).collect();
    names.retain(|name| !is_metadata_log(name));
    names.sort_unstable();
    Ok(names.iter().map(|name| dir.join(name.to_string())).collect())
}

impl Examination {
    /// Verifies every batch. It blocks.
    pub fn of(disk: Arc<dyn Disk>, path: &Path) -> Result<Self, StorageError> {
        let Some((name, dir)) = partition_at(path).zip(path.parent()) else {
            return Err(StorageError::unusable(path, "it is not named as a partition's folder is, TOPIC-N"));
        };
        if is_metadata_log(&name) {
            return Err(StorageError::unusable(
                path,
                "the metadata log must be copied from another controller",
            ));
        }
        let [recovery_point, ..] = Checkpoints::read(&*disk, dir)?.get(&name);
        let entries = disk.list(path).at(path, "list")?;
        if entries.iter().any(|entry| entry.name.ends_with(SWAP_SUFFIX)) {
            return Err(StorageError::unusable(
                path,
                "a segment is being replaced, which a start of the node finishes",
            ));
        }
        let (folder, bases) = (Folder::alone(disk, path), LogFile::bases_among(&entries));
        let has_bad_topic_id = match folder.read_topic_id() {
            Err(error) if error.is_corruption() => true,
            read => read.map(|_| false)?,
        };
        let mut examination = Self {
            name,
            sound_records: 0,
            damage: Vec::new(),
            has_bad_topic_id,
            folder,
            epochs: HashMap::new(),
            open: BTreeSet::new(),
            bases: bases.clone(),
            last_snapshot: (entries.iter())
                .filter_map(|entry| match LogFile::parse(&entry.name)? {
                    LogFile::Snapshot(offset) => Some(offset),
                    _ => None,
                })
                .max(),
        };
        for (nth, &base) in bases.iter().enumerate() {
            examination.walk(base, bases.get(nth + 1).copied(), recovery_point)?;
        }
        Ok(examination)
    }

    /// Whether the node would refuse the log, or drop sound records from it.
    pub fn needs_repair(&self) -> bool {
        self.has_bad_topic_id || self.damage.iter().any(|damage| !damage.is_torn_tail)
    }

    fn walk(
        &mut self,
        base: Offset,
        next_base: Option<Offset>,
        recovery_point: Offset,
    ) -> Result<(), StorageError> {
        let segment = SegmentFile::new(&self.folder, base, 0);
        let (file, size_bytes) = self.folder.open_measured(LogFile::Records(base))?;
        let below =
            next_base.unwrap_or(Offset(i64::MAX)).min(Offset(base.0.saturating_add(MAX_RELATIVE_OFFSET)));
        let mut cursor = Cursor::new(&segment, file, size_bytes, below);
        let mut last: Option<BatchHeader> = None;
        loop {
            let (position, expected) = (cursor.position(), last.map_or(base, |it| it.next_offset()));
            let known_end = next_base.unwrap_or(recovery_point).min(below).max(expected);
            let was_raised = |header: &BatchHeader| {
                let count = header.next_offset() - header.base_offset();
                next_base.is_none() && header.base_offset() > expected && expected + count == recovery_point
            };
            let cause = match search::pass_sound(&mut cursor, expected) {
                Ok(Some(header)) if was_raised(&header) && cursor.position() == size_bytes => {
                    cursor.resume(position, expected);
                    cursor.corrupt("the last batch's offsets lie beyond the end of the log")
                }
                Ok(Some(header)) => {
                    self.sound_records +=
                        if header.is_control() { 0 } else { header.record_count().max(0) as u64 };
                    self.epochs.extend(header.producer_id().map(|id| (id, header.producer_epoch())));
                    match header.producer_id().filter(|_| header.is_transactional()) {
                        Some(id) if header.is_control() => _ = self.open.remove(&id),
                        id => self.open.extend(id),
                    }
                    last = Some(header);
                    continue;
                }
                Ok(None) if next_base.is_some() || known_end == expected => return Ok(()),
                Ok(None) => cursor
                    .corrupt(format!("it ends, though the log was synced up to offset {recovery_point}")),
                Err(error) if error.is_corruption() || error.is_unreadable() => error,
                Err(error) => return Err(error),
            };
            let next = search::next_sound(&mut cursor, position..size_bytes, expected..below)?;
            let (end_position, end) = next.map_or((size_bytes, known_end), |(at, it)| (at, it.base_offset()));
            self.damage.push(Damage {
                cause,
                bytes: position..end_position,
                offsets: expected..end,
                is_torn_tail: next.is_none() && next_base.is_none() && end == expected,
                segment: base,
                open: self.open.clone(),
                neighbour: last.or(next.map(|(_, header)| header)),
            });
            if next.is_none() {
                return Ok(());
            }
            cursor.resume(end_position, expected);
        }
    }
}
