//! Reads a segment that nobody else may be reading, to find rot while another replica is still whole.

use std::collections::VecDeque;

use klamm_protocol::Offset;
use klamm_protocol::batch::BatchHeader;

use super::Log;
use super::abort_check::AbortCheck;
use super::listing::remove_indexes;
use crate::StorageError;
use crate::disk::page_cache;
use crate::segment::{Entry, Index, OffsetEntry, Segment, TimeEntry, vouch};

/// The check of one segment and its indexes, a step at a time.
#[derive(Debug)]
pub struct Scrub {
    segment: Box<Segment>,
    rewrites: u64,
    position: u64,
    next_offset: Offset,
    /// `None` before the first step.
    indexes: Option<Indexes>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scrubbed {
    Partly,
    Sound,
    /// Its batches are sound, and an index does not agree with them.
    Misindexed,
}

/// The entries that no batch has accounted for yet.
#[derive(Debug, Default)]
struct Indexes {
    offsets: VecDeque<OffsetEntry>,
    times: VecDeque<TimeEntry>,
    aborts: AbortCheck,
    max_time_ms: Option<i64>,
    are_wrong: bool,
}

impl Log {
    /// For the first segment that ends after `from`, if all of it is synced.
    pub fn plan_scrub(&self, from: Offset) -> Option<Scrub> {
        let segment = self.segments_from(from).next().filter(|it| it.end <= self.synced_end_offset())?;
        Some(Scrub {
            segment: segment.clone().into(),
            rewrites: self.folder.rewrites(),
            position: 0,
            next_offset: segment.base(),
            indexes: None,
        })
    }

    /// Closes the log and removes a segment's indexes, which the next opening rebuilds. It blocks.
    pub fn close_unindexed(self, base: Offset) -> Result<(), StorageError> {
        let folder = self.folder.clone();
        self.close()?;
        remove_indexes(&folder, base)
    }
}

impl Scrub {
    pub fn base(&self) -> Offset {
        self.segment.base()
    }

    pub fn end(&self) -> Offset {
        self.segment.end
    }

    /// The bytes that it has checked.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Blocks, while it checks whole batches of at least so many bytes.
    pub fn step(&mut self, bytes: u64) -> Result<Scrubbed, StorageError> {
        let outcome = self.advance(bytes);
        // The log may have been opened again since, and its new segments would not supersede this one.
        if self.segment.file.folder().rewrites() != self.rewrites {
            return Err(StorageError::superseded(&self.segment.file.path()));
        }
        vouch(std::slice::from_ref(&self.segment), outcome)
    }

    fn advance(&mut self, bytes: u64) -> Result<Scrubbed, StorageError> {
        let (segment, start) = (&*self.segment, self.position);
        let indexes = match &mut self.indexes {
            Some(indexes) => indexes,
            none => none.insert(Indexes::of(segment)?),
        };
        let mut cursor = segment.cursor()?;
        let file = cursor.file().clone();
        let len = bytes.min(segment.written_bytes - start);
        let cold = file.as_fd().filter(|&fd| !page_cache::holds(fd, start, len));
        cursor.resume(start, self.next_offset);
        while cursor.position() < start.saturating_add(bytes)
            && let Some(header) = cursor.header()?
        {
            cursor.verify(&header)?;
            indexes.aborts.pass(&mut cursor, &header)?;
            indexes.pass(segment, cursor.position(), &header);
            cursor.skip(&header);
            (self.position, self.next_offset) = (cursor.position(), header.next_offset());
        }
        cold.into_iter().for_each(|fd| page_cache::forget(fd, start, self.position - start));
        Ok(match indexes {
            _ if self.position < segment.written_bytes => Scrubbed::Partly,
            Indexes { are_wrong: false, offsets, times, aborts, .. }
                if offsets.is_empty() && times.is_empty() && aborts.is_sound() =>
            {
                Scrubbed::Sound
            }
            _ => Scrubbed::Misindexed,
        })
    }
}

impl Indexes {
    fn of(segment: &Segment) -> Result<Self, StorageError> {
        fn all<E: Entry>(index: &Index<E>, segment: &Segment) -> Result<Option<VecDeque<E>>, StorageError> {
            match index.lookup(&segment.file).after(|_| false) {
                Err(error) if error.is_corruption() => Ok(None),
                entries => Ok(Some(entries?.collect::<VecDeque<_>>()).filter(|it| it.len() == index.len())),
            }
        }
        let mut aborts = AbortCheck::default();
        aborts.begin(segment)?;
        Ok(match all(&segment.offsets, segment)?.zip(all(&segment.times, segment)?) {
            Some((offsets, times)) => Self { offsets, times, aborts, ..Self::default() },
            None => Self { are_wrong: true, ..Self::default() },
        })
    }

    fn pass(&mut self, segment: &Segment, position: u64, header: &BatchHeader) {
        if let Some(entry) = self.offsets.pop_front_if(|it| u64::from(it.position) == position) {
            // Older Kafka versions index a run of batches under the last offset of the run.
            let next = self.offsets.front().map_or(segment.end, |it| segment.absolute(it.relative_offset));
            self.are_wrong |=
                !(header.last_offset()..next).contains(&segment.absolute(entry.relative_offset));
        }
        self.max_time_ms = self.max_time_ms.max(Some(header.max_timestamp_ms()));
        let is_passed = |it: &mut TimeEntry| segment.absolute(it.relative_offset) <= header.last_offset();
        while let Some(entry) = self.times.pop_front_if(is_passed) {
            self.are_wrong |= Some(entry.timestamp_ms) != self.max_time_ms;
        }
    }
}
