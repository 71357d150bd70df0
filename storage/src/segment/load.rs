//! Two ways to learn about a segment on disk: a glance at its ends, or a scan of all of it.

use std::sync::Arc;

use klamm_config::limits::storage::MAX_UNINDEXED_BYTES;
use klamm_protocol::Offset;

use super::{Aborted, Cursor, Entry, Index, MAX_SEGMENT_BYTES, OffsetEntry, Segment, SegmentFile, TimeEntry};
use crate::error::IoContext;
use crate::folder::{Folder, LogFile};
use crate::{DiskFile, StorageError};

/// The sound batches at the start of a segment, with fresh indexes in memory.
pub struct Scanned {
    pub segment: Segment,
    /// What is wrong with the bytes after them, if there are any.
    pub damage: Option<StorageError>,
    /// Compaction has removed whole batches.
    pub has_gaps: bool,
    /// A scan cannot tell which transactions they aborted.
    pub has_markers: bool,
}

impl Segment {
    /// Reads only the indexes' last entries and the batches after them. `None` if these do not agree.
    pub fn glance(
        folder: &Arc<Folder>,
        base: Offset,
        below: Offset,
        index_interval_bytes: u64,
    ) -> Result<Option<Self>, StorageError> {
        match Self::read_ends(folder, base, below, index_interval_bytes) {
            Err(error) if error.is_corruption() || error.is_not_found() => Ok(None),
            outcome => outcome,
        }
    }

    /// Verifies every batch. All their offsets must lie before `below`.
    pub fn scan(
        folder: &Arc<Folder>,
        base: Offset,
        below: Offset,
        index_interval_bytes: u64,
    ) -> Result<Scanned, StorageError> {
        Self::empty(SegmentFile::new(folder, base, 0)).scan_on(below, index_interval_bytes)
    }

    /// The same for the batches that its file has beyond those that it knows of.
    pub fn scan_on(self, below: Offset, index_interval_bytes: u64) -> Result<Scanned, StorageError> {
        let file = self.file.clone();
        let (opened, size_bytes) = open_records(file.folder(), file.base())?;
        let mut segment = Self { modified_ms: opened.modified_ms(), ..self };
        let mut cursor = Cursor::new(&file, opened, size_bytes, below);
        cursor.resume(segment.size_bytes, segment.end);
        let (mut has_gaps, mut has_markers) = (false, false);
        let mut walk = || {
            while let Some(header) = cursor.header()? {
                cursor.verify(&header)?;
                has_gaps |= header.base_offset() != segment.end;
                has_markers |= header.is_control() && header.producer_id().is_some();
                segment.add(&header, index_interval_bytes);
                cursor.skip(&header);
            }
            Ok::<(), StorageError>(())
        };
        let damage = match walk() {
            Err(error) if !error.is_corruption() => return Err(error),
            outcome => outcome.err(),
        };
        segment.written_bytes = segment.size_bytes;
        Ok(Scanned { segment, damage, has_gaps, has_markers })
    }

    /// The written batches that end before `end`, with their indexes in memory. No file changes.
    pub fn before(&self, end: Offset, index_interval_bytes: u64) -> Result<Self, StorageError> {
        let (mut cursor, lookup) = (self.cursor()?, self.offset_lookup());
        let mut kept = Self { modified_ms: self.modified_ms, ..Self::empty(self.file.clone()) };
        kept.aborted = self.aborted.lookup(&self.file).prefix(|aborted| aborted.marker < end)?;
        kept.last_aborted = kept.aborted.last_buffered();
        self.skip_ahead(&mut cursor, &lookup, end, u64::MAX)?;
        let position = cursor.position();
        if let Some(indexed) = cursor.header()?.filter(|_| position > 0) {
            let is_kept = |entry: TimeEntry| self.absolute(entry.relative_offset) <= indexed.last_offset();
            let times = self.times.lookup(&self.file);
            (kept.max_time, kept.times) =
                (times.last_where(is_kept)?.unwrap_or(TimeEntry::NONE), times.prefix(is_kept)?);
            kept.offsets = lookup.prefix(|entry| u64::from(entry.position) <= position)?;
            (kept.size_bytes, kept.last_indexed_position) = (position, position);
            kept.last_indexed_time_ms = kept.max_time.timestamp_ms;
            kept.first_timestamp_ms = self.first_timestamp_ms;
        }
        while let Some(header) = cursor.header()?.filter(|header| header.next_offset() <= end) {
            kept.add(&header, index_interval_bytes);
            cursor.skip(&header);
        }
        (kept.written_bytes, kept.file) = (kept.size_bytes, self.file.shortened(kept.size_bytes));
        Ok(kept)
    }

    fn read_ends(
        folder: &Arc<Folder>,
        base: Offset,
        below: Offset,
        index_interval_bytes: u64,
    ) -> Result<Option<Self>, StorageError> {
        let (opened, size_bytes) = open_records(folder, base)?;
        let (offsets, last_offset_entry) = read_last::<OffsetEntry>(folder, base)?;
        let (times, last_time_entry) = read_last::<TimeEntry>(folder, base)?;
        let (aborted, last_aborted) = match read_last::<Aborted>(folder, base) {
            Err(error) if error.is_not_found() => (Index::with_entries_on_disk(0), None),
            read => read?,
        };
        let max_time = last_time_entry.unwrap_or(TimeEntry::NONE);
        let file = SegmentFile::new(folder, base, size_bytes);
        let mut segment = Self {
            size_bytes,
            written_bytes: size_bytes,
            max_time,
            offsets,
            times,
            aborted,
            last_aborted,
            modified_ms: last_time_entry.is_none().then(|| opened.modified_ms()).flatten(),
            last_indexed_position: last_offset_entry.map_or(0, |entry| entry.position.into()),
            last_indexed_time_ms: max_time.timestamp_ms,
            ..Self::empty(file.clone())
        };

        let mut cursor = Cursor::new(&file, opened, size_bytes, below);
        if let Some(first) = cursor.header()? {
            segment.first_timestamp_ms = first.max_timestamp_ms();
        }
        let mut unindexed_bytes = index_interval_bytes;
        if let Some(entry) = last_offset_entry {
            // The first batch is never indexed, so position 0 is the padding of a preallocated file.
            let indexed = segment.absolute(entry.relative_offset);
            if entry.position == 0
                || !cursor.jump(entry.position.into(), |header| header.last_offset() <= indexed)?
            {
                return Ok(None);
            }
            unindexed_bytes = unindexed_bytes.max(MAX_UNINDEXED_BYTES);
        }
        while let Some(header) = cursor.header()? {
            let unindexed = cursor.position() - segment.last_indexed_position > unindexed_bytes;
            if unindexed || header.max_timestamp_ms() > max_time.timestamp_ms {
                return Ok(None);
            }
            segment.end = header.next_offset();
            cursor.skip(&header);
        }
        let last_entries = [
            last_offset_entry.map(|entry| entry.relative_offset),
            last_time_entry.map(|entry| entry.relative_offset),
        ];
        let inside =
            last_entries.into_iter().flatten().all(|relative| segment.absolute(relative) < segment.end)
                && last_aborted.is_none_or(|aborted| (base..segment.end).contains(&aborted.marker));
        Ok((inside && segment.first_timestamp_ms <= max_time.timestamp_ms).then_some(segment))
    }
}

fn open_records(folder: &Folder, base: Offset) -> Result<(Arc<dyn DiskFile>, u64), StorageError> {
    let records = LogFile::Records(base);
    match folder.open_measured(records)? {
        measured @ (_, ..=MAX_SEGMENT_BYTES) => Ok(measured),
        _ => Err(StorageError::corrupt(&folder.path_of(records), "a segment cannot be larger than 2 GiB")),
    }
}

fn read_last<E: Entry>(folder: &Folder, base: Offset) -> Result<(Index<E>, Option<E>), StorageError> {
    let path = folder.path_of(E::file(base));
    let (file, size_bytes) = folder.open_measured(E::file(base))?;
    if !size_bytes.is_multiple_of(E::BYTES as u64) || size_bytes > MAX_SEGMENT_BYTES {
        return Err(StorageError::corrupt(&path, "its size is not that of an index"));
    }
    let index = Index::with_entries_on_disk((size_bytes / E::BYTES as u64) as u32);
    let Some(position) = size_bytes.checked_sub(E::BYTES as u64) else { return Ok((index, None)) };
    let mut bytes = vec![0; E::BYTES];
    file.read_exact_at(&mut bytes, position).at(&path, "read")?;
    Ok((index, Some(E::decode(&bytes))))
}
