//! Takes batches off the end of a log.

use std::sync::Arc;

use klamm_protocol::Offset;

use super::Log;
use super::listing::{Listing, mark_start, remove_indexes, remove_segment};
use super::write::{Step, create_segment};
use crate::StorageError;
use crate::folder::{Folder, LogFile};
use crate::remote::Seed;
use crate::segment::{Segment, SegmentFile};

impl Log {
    /// Whether no write and no flush is outstanding, as [`Self::truncate`] and [`Self::restart_at`] need.
    pub fn is_at_rest(&self) -> bool {
        !self.write_outstanding && !self.durability.is_flushing()
    }

    /// Durably drops every batch that reaches `end` or beyond. It blocks. After a failure, open the log again.
    ///
    /// # Panics
    /// Unless the log is at rest.
    pub fn truncate(mut self, end: Offset) -> Result<Self, StorageError> {
        assert!(self.is_at_rest(), "a job is outstanding");
        if end >= self.end_offset() {
            return Ok(self);
        }
        if end < self.segments[0].base() {
            // A log that began at `end` would disown the remote part, and delete it if it came to lead.
            let start = self.start.min(end);
            return self.restart_at(start);
        }
        self.write_now()?;
        let last = self.segments.partition_point(|segment| segment.base() <= end) - 1;
        let kept = self.segments[last].before(end, self.config.index_interval_bytes)?;
        self.replace_from(last, kept, |folder, kept, dropped| cut_files(folder, kept, &dropped[1..]))
    }

    /// Durably drops every batch, and goes on at `start`. Otherwise it is as [`Self::truncate`].
    pub fn restart_at(mut self, start: Offset) -> Result<Self, StorageError> {
        assert!(self.is_at_rest(), "a job is outstanding");
        self.queue = Default::default();
        self.forget_from(self.segments[0].base().min(start))?;
        let fresh = Segment::empty(SegmentFile::new(&self.folder, start, 0));
        let mark = (self.config.tier.is_some() && start > Offset::ZERO).then_some(start);
        let mut log = self.replace_from(0, fresh, |folder, _, dropped| {
            // What a crash leaves must be the beginning of the old log, or the new one.
            for &base in dropped.iter().rev() {
                remove_segment(folder, base)?;
                folder.sync_names()?;
            }
            Listing::of(folder)?.snapshots.iter().try_for_each(|&at| folder.remove(LogFile::Snapshot(at)))?;
            folder.remove(LogFile::Epochs)?;
            folder.sync_names()?;
            mark_start(folder, mark)?;
            create_segment(folder, start)?;
            folder.sync_names()
        })?;
        (log.start, log.durability.synced_end) = (start, start);
        log.folder.note_synced(start);
        Ok(log)
    }

    /// Durably drops every batch, and goes on after a remote segment. Otherwise it is as [`Self::truncate`].
    pub fn restart_after(self, seed: Seed) -> Result<Self, StorageError> {
        let Seed { start, end, epochs, producers } = seed;
        let mut log = self.restart_at(start)?;
        // Until the new segment exists, recovery sees an empty log at `start`, and discards both of these.
        log.folder.replace(LogFile::Snapshot(end), &producers, true)?;
        log.folder.replace(LogFile::Epochs, &epochs.encode(), true)?;
        remove_segment(&log.folder, start)?;
        log.folder.sync_names()?;
        create_segment(&log.folder, end)?;
        log.folder.sync_names()?;
        log.active().file.supersede();
        log.segments = vec![Segment::empty(SegmentFile::new(&log.folder, end, 0))];
        (log.written_end, log.created_base, log.durability.synced_end) = (end, end, end);
        log.folder.note_synced(end);
        log.folder.note_written(end);
        log.replay(&[end], false)?;
        Ok(log)
    }

    /// Puts `last` in the place of the segments from the `nth` on, whose bases `change_files` is given.
    fn replace_from(
        mut self,
        nth: usize,
        mut last: Segment,
        change_files: impl FnOnce(&Arc<Folder>, &Segment, &[Offset]) -> Result<(), StorageError>,
    ) -> Result<Self, StorageError> {
        let (base, end) = (last.base(), last.end);
        self.forget_from(end)?;
        let dropped = self.segments.drain(nth..).inspect(|segment| segment.file.supersede());
        let dropped: Vec<_> = dropped.map(|segment| segment.base()).collect();
        change_files(&self.folder, &last, &dropped)?;

        // A reader may have the indexes mapped, so the shorter ones are new files.
        remove_indexes(&self.folder, base)?;
        for (file, (position, bytes)) in last.hand_over_indexes() {
            self.queue.push(Step::Put { file, position, bytes });
        }
        // A copy of the files that began while they were being cut must notice too.
        self.folder.note_shortened(self.durability.synced_end);
        self.segments.push(last);
        (self.start, self.written_end, self.created_base) = (self.start.min(end), end, base);
        (self.snapshot, self.active_since_ms, self.recent) = (None, None, Default::default());
        self.replay(&Listing::of(&self.folder)?.snapshots, false)?;
        self.queue_epochs();
        self.write_now()?;
        Ok(self)
    }

    /// Takes back every claim that the log reaches beyond `end`, or recovery would find it cut short.
    fn forget_from(&mut self, end: Offset) -> Result<(), StorageError> {
        self.forget_copies();
        self.durability.synced_end = self.durability.synced_end.min(end);
        self.folder.note_shortened(self.durability.synced_end);
        self.folder.note_written(self.folder.written_end().min(end));
        self.dir.lower_checkpoints(&self.name, end)
    }
}

/// Ends the log with `segment`, durably: what is cut must not come back among the batches that replace it.
pub(super) fn cut_files(folder: &Folder, segment: &Segment, later: &[Offset]) -> Result<(), StorageError> {
    if !later.is_empty() {
        later.iter().rev().try_for_each(|&base| remove_segment(folder, base))?;
        folder.sync_names()?;
    }
    folder.truncate(LogFile::Records(segment.base()), segment.size_bytes)
}
