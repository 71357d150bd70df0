//! Takes batches off the start of a log: those that have expired, and those that it is told to drop.

use std::sync::Arc;

use klamm_config::Extent;
use klamm_protocol::Offset;

use super::Log;
use super::listing::{mark_start, remove_segment};
use crate::StorageError;
use crate::disk::remove_if_present;
use crate::error::IoContext;
use crate::folder::{DELETED_SUFFIX, Folder, LogFile};

/// Removes the files of segments that the log has dropped. A region that holds one open can still be read.
#[derive(Debug)]
#[must_use = "the files stay until this has run"]
pub struct TrimJob {
    folder: Arc<Folder>,
    bases: Vec<Offset>,
    size_bytes: u64,
    /// Some of them may have no copy. A log that went back to its last checkpoint would look for them in vain.
    start: Option<Offset>,
    spares: bool,
}

/// Removes the `.deleted` files that a [`TrimJob`] has left. Opening the log does that too.
#[derive(Debug)]
pub struct Spared {
    folder: Arc<Folder>,
    bases: Vec<Offset>,
}

/// Judges a log's segments against a retention, from the oldest on.
pub(super) struct Expiry {
    limit_ms: Option<i64>,
    /// How much more the log holds than it may.
    excess_bytes: Option<u64>,
    now_ms: i64,
}

impl Log {
    /// Moves the start past the oldest segments, for as long as they are committed and too old or too many.
    pub fn expire_segments(&mut self, high_watermark: Offset, now_ms: i64) {
        if self.config.tier.is_some() {
            return self.expire_local_segments(high_watermark, now_ms);
        }
        let mut expiry = Expiry::new(self.config.retention(), self.size_bytes(), now_ms);
        let (mut start, end) = (self.start, self.end_offset());
        for nth in 0..self.segments.len() {
            let next = self.segments.get(nth + 1).map_or(end, |next| next.base());
            let segment = &mut self.segments[nth];
            let is_expired = expiry.takes(segment.size_bytes, segment.newest_ms_or(now_ms));
            if next > high_watermark || !(is_expired || next <= self.start) {
                break;
            }
            start = next;
        }
        if start == end && (self.config.retention_ms.is_some() || self.config.retention_bytes.is_some()) {
            self.close_segment();
        }
        self.hide_before(start);
    }

    /// Moves the start. [`Self::take_trim`] then frees the segments that hold nothing else.
    pub fn hide_before(&mut self, start: Offset) {
        if start.min(self.written_end) > self.start {
            self.start = start.min(self.written_end);
            self.epochs_unsaved |= self.epochs.trim(self.start);
        }
    }

    /// A segment goes only once the next one's file exists.
    pub fn take_trim(&mut self) -> Option<TrimJob> {
        let bound = self.start.max(self.local_floor).min(self.created_base);
        let passed = self.segments[1..].iter().take_while(|next| next.base() <= bound).count();
        if passed == 0 {
            return None;
        }
        let size_bytes = self.segments[..passed].iter().map(|segment| segment.size_bytes).sum();
        let start = self.start.min(self.segments[passed].base());
        let start = (self.config.tier.is_some() && start > self.segments[0].base()).then_some(start);
        let dropped = self.segments.drain(..passed).inspect(|segment| segment.file.supersede());
        Some(TrimJob {
            bases: dropped.map(|segment| segment.base()).collect(),
            folder: self.folder.clone(),
            size_bytes,
            start,
            spares: false,
        })
    }

    /// Both at once, for a log that must still know the epochs before its start.
    pub fn advance_start(&mut self, start: Offset) -> Option<TrimJob> {
        self.start = self.start.max(start.min(self.written_end));
        self.take_trim()
    }
}

impl Expiry {
    pub fn new(limit: Extent, total_bytes: u64, now_ms: i64) -> Self {
        let excess_bytes = limit.bytes.and_then(|limit| total_bytes.checked_sub(limit));
        Self { limit_ms: limit.ms, excess_bytes, now_ms }
    }

    /// Whether the next segment is too old or too much.
    pub fn takes(&mut self, size_bytes: u64, newest_ms: i64) -> bool {
        self.excess_bytes = self.excess_bytes.and_then(|excess| excess.checked_sub(size_bytes));
        let age_ms = self.now_ms.saturating_sub(newest_ms);
        self.limit_ms.is_some_and(|limit_ms| age_ms > limit_ms) || self.excess_bytes.is_some()
    }
}

impl TrimJob {
    pub fn size_bytes(&self) -> u64 {
        self.size_bytes
    }

    /// Has the segments' batches renamed, and not removed.
    pub fn spare(&mut self) -> Spared {
        self.spares = true;
        Spared { folder: self.folder.clone(), bases: self.bases.clone() }
    }

    /// Blocks. The oldest goes first and for good, so that a crash leaves no hole.
    pub fn run(self) -> Result<(), StorageError> {
        let mark = || self.start.map_or(Ok(()), |start| mark_start(&self.folder, Some(start)));
        match mark() {
            Err(error) if error.is_disk_full() => self.remove().and_then(|()| mark()),
            marked => marked.and_then(|()| self.remove()),
        }
    }

    fn remove(&self) -> Result<(), StorageError> {
        self.bases.iter().try_for_each(|&base| {
            if self.spares {
                let records = LogFile::Records(base);
                let path = self.folder.path_of(records);
                let spared = self.folder.path_aside(records, DELETED_SUFFIX);
                self.folder.disk().rename(&path, &spared).at(&path, "rename")?;
            }
            remove_segment(&self.folder, base)?;
            self.folder.remove(LogFile::Snapshot(base))?;
            self.folder.sync_names()
        })
    }
}

impl Spared {
    /// Blocks.
    pub fn remove(self) -> Result<(), StorageError> {
        let mut paths =
            self.bases.iter().map(|&base| self.folder.path_aside(LogFile::Records(base), DELETED_SUFFIX));
        paths.try_for_each(|path| remove_if_present(self.folder.disk(), &path))
    }
}
