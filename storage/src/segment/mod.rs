//! One segment of a log: a file of batches, and its indexes.

mod aborted;
mod bookmark;
mod cursor;
mod file;
mod index;
mod load;

use std::sync::Arc;

use klamm_protocol::Offset;
use klamm_protocol::batch::BatchHeader;

pub use self::aborted::Aborted;
pub use self::bookmark::Bookmark;
pub use self::cursor::Cursor;
pub use self::file::SegmentFile;
pub use self::index::{Entry, Index, Lookup, OffsetEntry, TimeEntry};
pub use self::load::Scanned;
use crate::StorageError;
use crate::folder::LogFile;

/// Indexes hold offsets, less the segment's base, and positions as Java's `int`.
pub const MAX_RELATIVE_OFFSET: i64 = i32::MAX as i64;
pub const MAX_SEGMENT_BYTES: u64 = i32::MAX as u64;

/// What a log knows of a segment without IO. A job works on a clone.
#[derive(Debug, Clone)]
pub struct Segment {
    pub file: Arc<SegmentFile>,
    /// The offset after its last batch, written or not.
    pub end: Offset,
    /// Its size once all that is queued has been written.
    pub size_bytes: u64,
    pub written_bytes: u64,
    /// Its size at its latest [`Bookmark`].
    pub bookmarked_bytes: u64,
    /// This process has made or checked that one.
    pub is_bookmark_sound: bool,
    /// The largest timestamp so far, and the first batch to have it.
    pub max_time: TimeEntry,
    /// The largest timestamp in its first batch, from which `segment.ms` counts.
    pub first_timestamp_ms: i64,
    pub offsets: Index<OffsetEntry>,
    pub times: Index<TimeEntry>,
    pub aborted: Index<Aborted>,
    pub last_aborted: Option<Aborted>,
    /// When it was last written. Retention goes by this if no record has a timestamp.
    pub modified_ms: Option<i64>,
    last_indexed_position: u64,
    last_indexed_time_ms: i64,
}

/// What a job on these segments reports. A real fault is remembered against their log.
///
/// If the log has moved on, the job may have opened a file that has since taken a segment's name.
pub fn vouch<T>(segments: &[Segment], outcome: Result<T, StorageError>) -> Result<T, StorageError> {
    if let Some(segment) = segments.iter().find(|segment| segment.file.is_superseded()) {
        return Err(StorageError::superseded(&segment.file.path()));
    }
    outcome.inspect_err(|error| segments[0].file.folder().note_failure(error))
}

impl Segment {
    pub fn empty(file: Arc<SegmentFile>) -> Self {
        Self {
            end: file.base(),
            file,
            size_bytes: 0,
            written_bytes: 0,
            bookmarked_bytes: 0,
            is_bookmark_sound: false,
            max_time: TimeEntry::NONE,
            first_timestamp_ms: TimeEntry::NONE.timestamp_ms,
            offsets: Index::with_entries_on_disk(0),
            times: Index::with_entries_on_disk(0),
            aborted: Index::with_entries_on_disk(0),
            last_aborted: None,
            modified_ms: None,
            last_indexed_position: 0,
            last_indexed_time_ms: TimeEntry::NONE.timestamp_ms,
        }
    }

    pub fn base(&self) -> Offset {
        self.file.base()
    }

    pub fn absolute(&self, relative_offset: u32) -> Offset {
        Offset(self.base().0.saturating_add(relative_offset.into()))
    }

    /// Takes note of a batch at the end, and indexes it if more than the interval has passed.
    pub fn add(&mut self, header: &BatchHeader, index_interval_bytes: u64) {
        let relative_offset = (header.last_offset() - self.base()) as u32;
        let timestamp_ms = header.max_timestamp_ms();
        if self.size_bytes == 0 {
            self.first_timestamp_ms = timestamp_ms;
        }
        if timestamp_ms > self.max_time.timestamp_ms {
            self.max_time = TimeEntry { timestamp_ms, relative_offset };
        }
        if self.size_bytes - self.last_indexed_position > index_interval_bytes {
            self.offsets.push(OffsetEntry { relative_offset, position: self.size_bytes as u32 });
            self.last_indexed_position = self.size_bytes;
            self.index_max_time();
        }
        self.size_bytes += header.size_bytes() as u64;
        self.end = header.next_offset();
    }

    pub fn add_aborted(&mut self, aborted: Aborted) {
        self.aborted.push(aborted);
        self.last_aborted = Some(aborted);
    }

    /// Each index's waiting entries, with their position in its file. Kafka rebuilds all three if the offset index
    /// is missing, so that one comes last. Only a segment with aborts has a file for them.
    pub fn hand_over_indexes(&mut self) -> impl Iterator<Item = (LogFile, (u64, Vec<u8>))> + use<> {
        let base = self.base();
        let aborted =
            (self.aborted.len() > 0).then(|| (LogFile::TransactionIndex(base), self.aborted.hand_over()));
        let sparse = [
            (LogFile::TimeIndex(base), self.times.hand_over()),
            (LogFile::OffsetIndex(base), self.offsets.hand_over()),
        ];
        aborted.into_iter().chain(sparse)
    }

    /// Takes note that so many bytes of an index's entries are in its file.
    pub fn note_stored(&mut self, file: LogFile, bytes: usize) {
        match file {
            LogFile::OffsetIndex(_) => self.offsets.stored(bytes),
            LogFile::TimeIndex(_) => self.times.stored(bytes),
            LogFile::TransactionIndex(_) => self.aborted.stored(bytes),
            _ => {}
        }
    }

    /// The time by which retention and the lags of compaction judge it.
    pub fn newest_ms(&self) -> Option<i64> {
        Some(self.max_time.timestamp_ms).filter(|&timestamp_ms| timestamp_ms >= 0).or(self.modified_ms)
    }

    /// The same. One that has no time at all begins to age now.
    pub fn newest_ms_or(&mut self, now_ms: i64) -> i64 {
        self.newest_ms().unwrap_or_else(|| *self.modified_ms.insert(now_ms))
    }

    /// Makes the time index end with the largest timestamp, where Kafka reads it when it opens a segment.
    pub fn index_max_time(&mut self) {
        if self.max_time.timestamp_ms > self.last_indexed_time_ms {
            self.times.push(self.max_time);
            self.last_indexed_time_ms = self.max_time.timestamp_ms;
        }
    }

    /// The time index keeps its last slot for [`Self::index_max_time`].
    pub fn has_full_index(&self, index_bytes: usize) -> bool {
        self.offsets.len() >= index_bytes / OffsetEntry::BYTES
            || self.times.len() + 1 >= index_bytes / TimeEntry::BYTES
    }

    /// A cursor at the start of what is written.
    pub fn cursor(&self) -> Result<Cursor<'_>, StorageError> {
        Ok(Cursor::new(&self.file, self.file.open()?, self.written_bytes, self.end))
    }

    pub fn offset_lookup(&self) -> Lookup<'_, OffsetEntry> {
        self.offsets.lookup(&self.file)
    }

    /// Moves `cursor` on to the last indexed batch that ends before `below` and begins by `max_position`.
    pub fn skip_ahead(
        &self,
        cursor: &mut Cursor<'_>,
        lookup: &Lookup<'_, OffsetEntry>,
        below: Offset,
        max_position: u64,
    ) -> Result<(), StorageError> {
        let max_position = max_position.min(self.written_bytes.saturating_sub(1));
        let fits = |entry: OffsetEntry| {
            self.absolute(entry.relative_offset) < below && u64::from(entry.position) <= max_position
        };
        if let Some(entry) = lookup.last_where(fits)?
            && u64::from(entry.position) > cursor.position()
        {
            // Older Kafka versions index a run of batches under the last offset of the run.
            let indexed = self.absolute(entry.relative_offset);
            cursor.jump(entry.position.into(), |header| header.last_offset() <= indexed)?;
        }
        Ok(())
    }

    /// Moves `cursor` on to the first batch that ends at `offset` or later, and gives its header.
    pub fn seek(
        &self,
        cursor: &mut Cursor<'_>,
        lookup: &Lookup<'_, OffsetEntry>,
        offset: Offset,
    ) -> Result<Option<BatchHeader>, StorageError> {
        if offset > self.base() {
            self.skip_ahead(cursor, lookup, offset.next(), u64::MAX)?;
        }
        while let Some(header) = cursor.header()? {
            if header.last_offset() >= offset {
                return Ok(Some(header));
            }
            cursor.skip(&header);
        }
        Ok(None)
    }
}
