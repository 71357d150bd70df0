//! Carries out what appends have queued.

use std::io::IoSlice;
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use klamm_protocol::Offset;
use klamm_protocol::batch::ValidBatch;
use smallvec::SmallVec;

use super::Log;
use super::bookmarks::Draft;
use crate::StorageError;
use crate::folder::{Folder, LogFile};
use crate::segment::{Segment, SegmentFile};

/// Up to this many batches are gathered for one `pwritev` without an allocation.
const INLINE_BATCHES: usize = 8;

/// A queue with room for more batches than this is not kept for the next write.
const MAX_REUSED_BATCHES: usize = 64;

/// All that a log had queued. It changes files in order, and normally syncs none.
#[derive(Debug)]
#[must_use = "the log writes nothing more until this is completed"]
pub struct Write {
    folder: Arc<Folder>,
    queue: Queue,
    steps_done: usize,
    end: Offset,
}

#[derive(Debug, Default)]
pub(super) struct Queue {
    steps: Vec<Step>,
    batches: Vec<ValidBatch>,
    /// When the first of them came.
    since_ms: Option<i64>,
}

/// Each step may be repeated, so that a write can resume at the one that failed.
#[derive(Debug)]
pub(super) enum Step {
    /// Some of the queue's batches, for these bytes of a segment.
    Append {
        segment: Arc<SegmentFile>,
        bytes: Range<u64>,
        batches: Range<usize>,
    },
    Put {
        file: LogFile,
        position: u64,
        bytes: Vec<u8>,
    },
    Replace {
        file: LogFile,
        bytes: Vec<u8>,
        sync: bool,
    },
    Sync(LogFile),
    SyncNames,
    CreateSegment(Offset),
    Bookmark(Box<Draft>),
}

impl Log {
    /// `None` if nothing is queued, or while another write is outstanding.
    pub fn take_write(&mut self) -> Option<Write> {
        if self.write_outstanding || self.queue.is_empty() {
            return None;
        }
        self.write_outstanding = true;
        Some(Write {
            folder: self.folder.clone(),
            queue: mem::take(&mut self.queue),
            steps_done: 0,
            end: self.end_offset(),
        })
    }

    /// Takes back a write that has succeeded, and makes its batches readable.
    pub fn complete(&mut self, write: Write) {
        let Write { mut queue, steps_done, end, .. } = write;
        assert!(self.write_outstanding && steps_done == queue.steps.len(), "the write has not succeeded");
        for step in queue.steps.drain(..) {
            match step {
                Step::Append { segment, bytes, .. } => {
                    self.segment_at(segment.base()).expect("a write's segment is in its log").written_bytes =
                        bytes.end
                }
                Step::Put { file, bytes, .. } | Step::Replace { file, bytes, .. } => {
                    // Retention may have dropped a segment whose rebuilt index waited for space.
                    if let Some(segment) = file.segment().and_then(|base| self.segment_at(base)) {
                        segment.note_stored(file, bytes.len());
                    }
                    self.durability.note_changed(file);
                }
                Step::Sync(_) | Step::SyncNames => {}
                Step::CreateSegment(base) => {
                    self.created_base = base;
                    self.durability.ask_for_flush();
                }
                Step::Bookmark(draft) => self.complete_bookmark(*draft),
            }
        }
        (self.written_end, self.write_outstanding) = (end, false);
        self.folder.note_written(end);
        self.durability.awaits_repairs = false;
        self.durability.unsynced_since_ms = self.durability.unsynced_since_ms.or(queue.since_ms.take());
        if self.queue.is_empty() && queue.batches.capacity() <= MAX_REUSED_BATCHES {
            queue.batches.clear();
            self.queue = queue;
        }
    }

    /// As [`Write::detach`], for the batches that wait behind a write.
    pub fn detach_queued(&mut self) {
        self.queue.batches.iter_mut().for_each(ValidBatch::detach);
    }

    /// Writes on this thread. After a failure, everything is still queued.
    pub(super) fn write_now(&mut self) -> Result<(), StorageError> {
        let Some(mut write) = self.take_write() else { return Ok(()) };
        let outcome = write.run();
        match outcome {
            Ok(()) => self.complete(write),
            Err(_) => (self.queue, self.write_outstanding) = (write.queue, false),
        }
        outcome
    }

    fn segment_at(&mut self, base: Offset) -> Option<&mut Segment> {
        self.segments.iter_mut().rfind(|segment| segment.base() == base)
    }
}

impl Write {
    /// Blocks. It may be run again after a failure, though after a failed sync it only fails again.
    pub fn run(&mut self) -> Result<(), StorageError> {
        self.folder.check_no_sync_failed()?;
        self.resume().inspect_err(|error| self.folder.note_failure(error))
    }

    /// Copies the batches out of their requests' buffers, so that a write that has to wait holds none of those.
    pub fn detach(&mut self) {
        self.queue.batches.iter_mut().for_each(ValidBatch::detach);
    }

    /// The size of its batches.
    pub fn size_bytes(&self) -> usize {
        self.queue.batches.iter().map(|batch| batch.size_bytes()).sum()
    }

    /// Whether it creates, renames and syncs nothing, and so is as quick as the page cache.
    pub fn only_appends(&self) -> bool {
        self.queue.steps.iter().all(|step| matches!(step, Step::Append { .. } | Step::Put { .. }))
    }

    fn resume(&mut self) -> Result<(), StorageError> {
        while let Some(step) = self.queue.steps.get_mut(self.steps_done) {
            match step {
                Step::Append { segment, bytes, batches } => {
                    append(segment, bytes.start, &self.queue.batches[batches.clone()])?
                }
                Step::Put { file, position, bytes } => self.folder.write(*file, *position, bytes)?,
                Step::Replace { file, bytes, sync } => self.folder.replace(*file, bytes, *sync)?,
                Step::Sync(file) => match self.folder.sync(*file) {
                    // A missing index is rebuilt, by Kafka too. Only a partial one would mislead.
                    Err(error) if error.is_not_found() => {}
                    synced => synced?,
                },
                Step::SyncNames => self.folder.sync_names()?,
                Step::CreateSegment(base) => create_segment(&self.folder, *base)?,
                Step::Bookmark(draft) => draft.write(),
            }
            self.steps_done += 1;
        }
        Ok(())
    }
}

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    pub fn push(&mut self, step: Step) {
        self.steps.push(step);
    }

    pub fn push_batch(&mut self, segment: &Arc<SegmentFile>, position: u64, batch: ValidBatch, now_ms: i64) {
        self.since_ms.get_or_insert(now_ms);
        let (end_position, index) = (position + batch.size_bytes() as u64, self.batches.len());
        self.batches.push(batch);
        // A new segment begins with a step of its own, so an append at the end of the queue is for this one.
        if let Some(Step::Append { bytes, batches, .. }) = self.steps.last_mut() {
            (bytes.end, batches.end) = (end_position, index + 1);
        } else {
            self.push(Step::Append {
                segment: segment.clone(),
                bytes: position..end_position,
                batches: index..index + 1,
            });
        }
    }

    pub fn shrink(&mut self) {
        self.steps.shrink_to_fit();
        self.batches.shrink_to_fit();
    }
}

pub(super) fn create_segment(folder: &Folder, base: Offset) -> Result<(), StorageError> {
    let files = [LogFile::Records(base), LogFile::TimeIndex(base), LogFile::OffsetIndex(base)];
    files.into_iter().try_for_each(|file| folder.write(file, 0, &[]))
}

fn append(segment: &SegmentFile, position: u64, batches: &[ValidBatch]) -> Result<(), StorageError> {
    let mut parts = SmallVec::<[IoSlice<'_>; 2 * INLINE_BATCHES]>::with_capacity(2 * batches.len());
    for batch in batches {
        parts.push(IoSlice::new(batch.header().as_bytes()));
        parts.push(IoSlice::new(batch.body()));
    }
    segment
        .open()?
        .write_all_at(&mut parts, position)
        .map_err(|error| StorageError::io(&segment.path(), "write", error))
}
