//! Makes written batches durable, and moves the recovery point.

use std::mem;
use std::sync::Arc;

use klamm_protocol::Offset;

use super::Log;
use crate::StorageError;
use crate::folder::{Folder, LogFile};
use crate::segment::SegmentFile;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FlushDue {
    No,
    /// With `blocks_acks`, `flush.messages` has been reached, and no write may be acknowledged until it is synced.
    Now {
        blocks_acks: bool,
    },
    At(i64),
}

/// Syncs all that was written when it was taken. It changes no file, so writes may go on beside it.
#[derive(Debug)]
#[must_use = "the log starts no other flush until this one is done"]
pub struct Flush {
    folder: Arc<Folder>,
    segments: Vec<Arc<SegmentFile>>,
    changes: Changes,
    end: Offset,
    truncations: u64,
}

/// Proof that a [`Flush`] succeeded.
#[derive(Debug)]
pub struct Flushed {
    end: Offset,
}

/// What is durable, and what is not yet.
#[derive(Debug)]
pub(super) struct Durability {
    pub synced_end: Offset,
    /// When the oldest written batch came that no flush covers.
    pub unsynced_since_ms: Option<i64>,
    /// Recovery could not yet write the indexes or epochs that it rebuilt.
    pub awaits_repairs: bool,
    /// A finished segment or a bookmark has not been synced.
    is_asked_for: bool,
    changes: Changes,
    /// The outstanding flush: how far it reaches, and what it covers.
    flushing: Option<(Offset, Changes)>,
}

/// What must be synced besides batches.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
struct Changes {
    files: Vec<LogFile>,
    /// The names in the log's folder.
    names: bool,
    /// The folder's own name.
    folder: bool,
}

impl Log {
    /// Whether the topic's settings, a finished segment or a bookmark call for a flush of what is written.
    pub fn flush_due(&self, now_ms: i64) -> FlushDue {
        let unsynced = self.written_end - self.durability.synced_end;
        if unsynced >= self.config.flush_messages.max(1) {
            return FlushDue::Now { blocks_acks: true };
        }
        let deadline_ms = self
            .durability
            .unsynced_since_ms
            .map_or(i64::MAX, |since| since.saturating_add(self.config.flush_ms));
        if self.durability.is_asked_for || unsynced > 0 && deadline_ms <= now_ms {
            FlushDue::Now { blocks_acks: false }
        } else if unsynced > 0 && self.config.flush_ms < i64::MAX && deadline_ms < i64::MAX {
            FlushDue::At(deadline_ms)
        } else {
            FlushDue::No
        }
    }

    /// `None` if all is synced or a flush is outstanding. Also `None` while the next write has indexes to finish
    /// that the recovery point must not pass: ask again after [`Log::complete`].
    pub fn take_flush(&mut self) -> Option<Flush> {
        let end = self.written_end;
        let rolls_at_end = end > self.created_base
            && self.segments.binary_search_by_key(&end, |segment| segment.base()).is_ok();
        let state = &self.durability;
        let all_synced = end == state.synced_end && state.changes == Changes::default();
        if all_synced || state.flushing.is_some() || state.awaits_repairs || rolls_at_end {
            return None;
        }
        let segments = self.segments_from(state.synced_end).map(|segment| segment.file.clone()).collect();

        let state = &mut self.durability;
        let changes = mem::take(&mut state.changes);
        (state.flushing, state.is_asked_for) = (Some((end, changes.clone())), false);
        state.unsynced_since_ms = None;
        Some(Flush {
            folder: self.folder.clone(),
            segments,
            changes,
            end,
            truncations: self.folder.truncations(),
        })
    }

    pub fn flushed(&mut self, flushed: Flushed) {
        (self.durability.synced_end, self.durability.flushing) = (flushed.end, None);
    }

    /// Syncs on this thread, without counting on an outstanding flush.
    pub(super) fn flush_now(&mut self) -> Result<(), StorageError> {
        if let Some((_, unproven)) = self.durability.flushing.take() {
            unproven.files.into_iter().for_each(|file| self.durability.note_changed(file));
            self.durability.changes.names |= unproven.names;
            self.durability.changes.folder |= unproven.folder;
        }
        if let Some(flush) = self.take_flush() {
            self.flushed(flush.run()?);
        }
        Ok(())
    }
}

impl Flush {
    /// Blocks. After a failure the log's recovery point never moves again.
    pub fn run(self) -> Result<Flushed, StorageError> {
        self.folder.check_no_sync_failed()?;
        self.sync().inspect_err(|error| self.folder.note_failure(error))?;
        self.folder.note_flushed(self.end, self.truncations);
        Ok(Flushed { end: self.end })
    }

    fn sync(&self) -> Result<(), StorageError> {
        for segment in &self.segments {
            match segment.open() {
                Err(_) if segment.is_superseded() => {}
                file => file?.sync().map_err(|error| StorageError::failed_sync(&segment.path(), error))?,
            }
        }
        for &file in &self.changes.files {
            match self.folder.sync(file) {
                // Recovery rebuilds any of these that is missing.
                Err(error) if error.is_not_found() => {}
                synced => synced?,
            }
        }
        if self.changes.names {
            self.folder.sync_names()?;
        }
        if self.changes.folder {
            self.folder.sync_parent()?;
        }
        Ok(())
    }
}

impl Durability {
    pub fn new(synced_end: Offset) -> Self {
        let changes = Changes::default();
        Self {
            synced_end,
            unsynced_since_ms: None,
            awaits_repairs: false,
            is_asked_for: false,
            changes,
            flushing: None,
        }
    }

    pub fn is_flushing(&self) -> bool {
        self.flushing.is_some()
    }

    /// Whether the recovery point is at `offset`, or is on its way there.
    pub fn reaches(&self, offset: Offset) -> bool {
        self.flushing.as_ref().map_or(self.synced_end, |(end, _)| *end) >= offset
    }

    pub fn note_changed(&mut self, file: LogFile) {
        self.changes.names = true;
        if !self.changes.files.contains(&file) {
            self.changes.files.push(file);
        }
    }

    pub fn ask_for_flush(&mut self) {
        (self.is_asked_for, self.changes.names) = (true, true);
    }

    /// The folder may never have been synced.
    pub fn note_new_folder(&mut self) {
        self.note_changed(LogFile::PartitionMetadata);
        self.changes.folder = true;
    }
}
