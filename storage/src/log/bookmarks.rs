//! Keeps short the part of the last segment that a start after a crash has to verify.
//!
//! A bookmark counts once the recovery point has passed it, so the one before it is kept too.

use klamm_config::limits::storage::{BOOKMARK_DISTANCE_BYTES, BOOKMARK_DISTANCE_BYTES_PER_PRODUCER};
use klamm_protocol::Offset;

use super::Log;
use super::write::Step;
use crate::folder::{Folder, LogFile};
use crate::segment::{Bookmark, Segment};
use crate::{OpenMode, StorageError};

/// A bookmark that waits for the batches and index entries that were queued before it.
#[derive(Debug)]
pub(super) struct Draft {
    segment: Segment,
    /// `None` if the log has a snapshot at this offset already.
    producers: Option<Vec<u8>>,
}

impl Log {
    /// Whether enough has been appended since the last one.
    pub fn wants_bookmark(&self) -> bool {
        let Segment { size_bytes, bookmarked_bytes, .. } = self.active();
        let for_snapshot = self.producers.count() as u64 * BOOKMARK_DISTANCE_BYTES_PER_PRODUCER;
        size_bytes - bookmarked_bytes >= BOOKMARK_DISTANCE_BYTES.max(for_snapshot)
    }

    /// Queues one if it is wanted, after which a flush is due. A segment that came into use after `cutoff_ms`
    /// goes without, so that a log which rolls that often is synced no more than it is anyway.
    pub fn bookmark(&mut self, cutoff_ms: i64) {
        if self.wants_bookmark() && self.active_since_ms.is_none_or(|since_ms| since_ms <= cutoff_ms) {
            self.queue_bookmark();
        }
    }

    pub(crate) fn queue_bookmark(&mut self) {
        self.queue_index_entries();
        let producers = (self.snapshot != Some(self.end_offset())).then(|| self.producers.encode());
        self.queue.push(Step::Bookmark(Draft { segment: self.active().clone(), producers }.into()));
        let segment = self.active_mut();
        segment.bookmarked_bytes = segment.size_bytes;
    }
}

impl Draft {
    /// A bookmark only saves time, so a failure holds up no write.
    pub fn write(&self) {
        if let Err(error) = self.try_write(self.segment.file.folder()) {
            tracing::warn!(%error, "cannot bookmark a log, so a start after a crash would verify more of it");
        }
    }

    pub fn files(&self) -> [LogFile; 2] {
        [LogFile::Snapshot(self.segment.end), LogFile::Bookmarks]
    }

    fn try_write(&self, folder: &Folder) -> Result<(), StorageError> {
        let (segment, stored) = (&self.segment, Bookmark::read_all(folder));
        let earlier =
            stored.iter().rfind(|it| (it.base, it.size_bytes) == (segment.base(), segment.bookmarked_bytes));
        let latest = Bookmark::at_end_of(segment, earlier)?;
        if let Some(producers) = &self.producers {
            folder.replace(LogFile::Snapshot(latest.end), producers, false)?;
        }
        let kept: Vec<_> = earlier.copied().into_iter().chain([latest]).collect();
        Bookmark::write_all(folder, &kept)?;
        let mut dropped = stored.iter().filter(|old| kept.iter().all(|it| it.end != old.end));
        dropped.try_for_each(|old| remove_snapshot(folder, old.end))
    }
}

/// Unless a segment has since begun at its offset.
fn remove_snapshot(folder: &Folder, offset: Offset) -> Result<(), StorageError> {
    match folder.open(LogFile::Records(offset), OpenMode::Read) {
        Err(error) if error.is_not_found() => folder.remove(LogFile::Snapshot(offset)),
        opened => opened.map(drop),
    }
}
