//! Reading and writing Raft's files. Every call blocks.

use std::io::{ErrorKind, IoSlice};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use klamm_protocol::{FullName, METADATA_TOPIC, TopicPartition};

use super::{QuorumState, Snapshot, SnapshotId};
use crate::disk::remove_if_present;
use crate::error::IoContext;
use crate::folder::OURS_FILE;
use crate::{Disk, OpenMode, StorageError, read_file, replace_file, sync_dir};

const STATE_FILE: &str = "quorum-state";
/// It is there while a voter that began on a blank disk has yet to catch up. Kafka passes over it.
const NEWCOMER_FILE: &str = "klamm-newcomer";
/// Where Kafka before 4.4 left the bootstrap records, in the directory's root.
const OLD_BOOTSTRAP_FILE: &str = "bootstrap.checkpoint";
const PARTIAL_SUFFIX: &str = ".checkpoint.part";
const DELETED_SUFFIX: &str = ".checkpoint.deleted";

/// A snapshot that is whole and synced, but does not bear its name yet.
#[derive(Debug)]
#[must_use = "its file stays until the next start"]
pub struct StagedSnapshot {
    pub id: SnapshotId,
    path: PathBuf,
}

#[derive(Debug, Clone)]
pub struct QuorumFiles {
    pub(super) disk: Arc<dyn Disk>,
    dir: PathBuf,
    folder: PathBuf,
}

impl QuorumFiles {
    /// `dir` is the log directory that holds the metadata log's folder.
    pub fn new(disk: Arc<dyn Disk>, dir: &Path) -> Self {
        Self { disk, dir: dir.into(), folder: dir.join(Self::partition().to_string()) }
    }

    pub fn partition() -> TopicPartition {
        TopicPartition { topic: FullName::new(METADATA_TOPIC), index: 0 }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn exist(&self) -> Result<bool, StorageError> {
        Ok(!self.names()?.is_empty())
    }

    pub fn read_state(&self) -> Result<Option<QuorumState>, StorageError> {
        let path = self.folder.join(STATE_FILE);
        let state = read_file(&*self.disk, &path)?.map(|bytes| QuorumState::decode(&bytes));
        state.transpose().map_err(|what| StorageError::corrupt(&path, what))
    }

    /// Returns once the state would survive a loss of power.
    pub(super) fn write_state(&self, state: &QuorumState) -> Result<(), StorageError> {
        replace_file(&*self.disk, &self.folder.join(STATE_FILE), &state.encode())
    }

    pub fn is_ours(&self) -> Result<bool, StorageError> {
        Ok(read_file(&*self.disk, &self.folder.join(OURS_FILE))?.is_some())
    }

    /// The mark is durable with the next state. Without it, the next start only looks at more.
    pub fn mark_as_ours(&self) {
        let _full_disk = self.disk.open(&self.folder.join(OURS_FILE), OpenMode::Create);
    }

    pub fn is_newcomer(&self) -> Result<bool, StorageError> {
        Ok(read_file(&*self.disk, &self.folder.join(NEWCOMER_FILE))?.is_some())
    }

    /// Writes the state, and the mark of a newcomer. A crash in between leaves the mark.
    pub fn write_election(&self, state: &QuorumState, is_newcomer: bool) -> Result<(), StorageError> {
        let (mark, was_newcomer) = (self.folder.join(NEWCOMER_FILE), self.is_newcomer()?);
        if is_newcomer && !was_newcomer {
            replace_file(&*self.disk, &mark, &[])?;
        }
        self.write_state(state)?;
        if was_newcomer && !is_newcomer {
            remove_if_present(&*self.disk, &mark)?;
            sync_dir(&*self.disk, &self.folder)?;
        }
        Ok(())
    }

    /// What `format` wrote. Kafka before 4.4 kept the voters in one file, and the records in another.
    pub fn read_bootstrap(&self) -> Result<Option<Snapshot>, StorageError> {
        let read = |path: PathBuf| match self.read_snapshot(SnapshotId::BOOTSTRAP, &path) {
            Err(error) if error.is_not_found() => Ok(None),
            read => read.map(Some),
        };
        let zero = read(self.path_of(SnapshotId::BOOTSTRAP))?;
        if zero.as_ref().is_some_and(|zero| !zero.records.is_empty()) {
            return Ok(zero);
        }
        Ok(match (zero, read(self.dir.join(OLD_BOOTSTRAP_FILE))?) {
            (Some(zero), Some(old)) => Some(Snapshot { records: old.records, ..zero }),
            (zero, old) => zero.or(old),
        })
    }

    /// The newest snapshot of the log. The bootstrap checkpoint is not one.
    pub fn read_latest_snapshot(&self) -> Result<Option<Snapshot>, StorageError> {
        self.snapshots()?.pop().map(|id| self.read_snapshot(id, &self.path_of(id))).transpose()
    }

    /// The file appears whole and durable, or not at all.
    pub fn write_snapshot(&self, snapshot: &Snapshot, now_ms: i64) -> Result<(), StorageError> {
        self.disk.create_dir(&self.folder).at(&self.folder, "create")?;
        self.adopt(self.stage(snapshot.id(), snapshot.encode(now_ms), now_ms)?)
    }

    pub fn adopt(&self, staged: StagedSnapshot) -> Result<(), StorageError> {
        let path = self.path_of(staged.id);
        self.disk.rename(&staged.path, &path).at(&path, "replace")?;
        sync_dir(&*self.disk, &self.folder)
    }

    pub fn discard(&self, staged: StagedSnapshot) -> Result<(), StorageError> {
        remove_if_present(&*self.disk, &staged.path)
    }

    pub(super) fn stage(
        &self,
        id: SnapshotId,
        parts: impl Iterator<Item = Bytes>,
        now_ms: i64,
    ) -> Result<StagedSnapshot, StorageError> {
        // The time keeps a restarted writer out of the file that its predecessor may still be writing.
        let mut path = self.path_of(id).with_extension("");
        path.as_mut_os_string().push(format!("{now_ms}{PARTIAL_SUFFIX}"));
        if let Err(error) = self.write_parts(parts, &path) {
            remove_if_present(&*self.disk, &path)?;
            return Err(error);
        }
        Ok(StagedSnapshot { id, path })
    }

    /// Removes the snapshots that a crash left half written or half deleted.
    pub fn remove_leftovers(&self) -> Result<(), StorageError> {
        let names = self.names()?;
        let mut left =
            names.iter().filter(|name| name.ends_with(PARTIAL_SUFFIX) || name.ends_with(DELETED_SUFFIX));
        left.try_for_each(|name| remove_if_present(&*self.disk, &self.folder.join(name)))
    }

    fn read_snapshot(&self, id: SnapshotId, path: &Path) -> Result<Snapshot, StorageError> {
        let file = self.disk.open(path, OpenMode::Read).at(path, "open")?;
        let mut bytes = vec![0; file.size_bytes().at(path, "measure")? as usize];
        file.read_exact_at(&mut bytes, 0).at(path, "read")?;
        Snapshot::decode(id, bytes.into()).map_err(|what| StorageError::corrupt(path, what))
    }

    fn write_parts(&self, parts: impl Iterator<Item = Bytes>, path: &Path) -> Result<(), StorageError> {
        let file = self.disk.open(path, OpenMode::Truncate).at(path, "create")?;
        let mut position = 0;
        for part in parts {
            file.write_all_at(&mut [IoSlice::new(&part)], position).at(path, "write")?;
            position += part.len() as u64;
        }
        file.sync().map_err(|error| StorageError::failed_sync(path, error))
    }

    /// Oldest first.
    pub(super) fn snapshots(&self) -> Result<Vec<SnapshotId>, StorageError> {
        let mut ids: Vec<_> =
            self.names()?.iter().filter_map(|name| SnapshotId::from_file_name(name)).collect();
        ids.retain(|id| *id != SnapshotId::BOOTSTRAP);
        ids.sort_unstable();
        Ok(ids)
    }

    fn names(&self) -> Result<Vec<String>, StorageError> {
        match self.disk.list(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            listed => Ok(listed.at(&self.folder, "list")?.into_iter().map(|entry| entry.name).collect()),
        }
    }

    pub(super) fn path_of(&self, id: SnapshotId) -> PathBuf {
        self.folder.join(id.to_string())
    }
}
