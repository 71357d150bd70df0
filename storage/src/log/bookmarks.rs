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
    is_written: bool,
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
        let draft = Draft { segment: self.active().clone(), producers, is_written: false };
        self.queue.push(Step::Bookmark(draft.into()));
        let segment = self.active_mut();
        (segment.bookmarked_bytes, segment.is_bookmark_sound) = (segment.size_bytes, false);
    }

    /// One that has failed is wanted again.
    pub(super) fn complete_bookmark(&mut self, Draft { segment: then, is_written, .. }: Draft) {
        if is_written {
            self.snapshot = self.snapshot.max(Some(then.end));
            self.durability.note_changed(LogFile::Snapshot(then.end));
            self.durability.note_changed(LogFile::Bookmarks);
            self.durability.ask_for_flush();
        }
        let now = self.active_mut();
        if (now.base(), now.bookmarked_bytes) == (then.base(), then.size_bytes) {
            now.is_bookmark_sound = is_written;
            now.bookmarked_bytes = if is_written { then.size_bytes } else { then.bookmarked_bytes };
        }
    }
}

impl Draft {
    /// A bookmark only saves time, so a failure holds up no write.
    pub fn write(&mut self) {
        match self.try_write(self.segment.file.folder()) {
            Ok(()) => self.is_written = true,
            Err(error) => tracing::warn!(%error, "cannot bookmark a log, and will try again"),
        }
    }

    fn try_write(&self, folder: &Folder) -> Result<(), StorageError> {
        let (segment, stored) = (&self.segment, Bookmark::read_all(folder));
        let earlier =
            stored.iter().rfind(|it| (it.base, it.size_bytes) == (segment.base(), segment.bookmarked_bytes));
        let latest = Bookmark::at_end_of(segment, earlier.filter(|_| segment.is_bookmark_sound))?;
        let kept: Vec<_> = earlier.copied().into_iter().chain([latest]).collect();
        Bookmark::write_all(folder, &kept)?;
        if let Some(producers) = &self.producers {
            folder.replace(LogFile::Snapshot(latest.end), producers, false)?;
        }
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
