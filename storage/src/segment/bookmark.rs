//! What a scan would learn about the beginning of a segment, so that recovery can go on from there.
//!
//! Nobody has to keep a bookmark up to date, which Kafka would not. Its checksums show whether it still holds.

use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, BufMut};
use klamm_protocol::Offset;

use super::{Aborted, Cursor, Entry, Index, OffsetEntry, Segment, SegmentFile, TimeEntry};
use crate::error::IoContext;
use crate::folder::{Folder, LogFile};
use crate::{StorageError, framing, read_file};

const VERSION: u16 = 0;
const BOOKMARK_BYTES: usize = 72;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Bookmark {
    pub base: Offset,
    pub end: Offset,
    pub size_bytes: u64,
    first_timestamp_ms: i64,
    max_time: TimeEntry,
    offsets: IndexPrefix,
    times: IndexPrefix,
    aborted: IndexPrefix,
    /// Of the last batches' headers. Two logs that have one offset from one leader epoch agree on all before it.
    tail_checksum: u32,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
struct IndexPrefix {
    entries: u32,
    checksum: u32,
}

impl Bookmark {
    /// Those of a log, the oldest first. A missing or damaged file has none.
    pub fn read_all(folder: &Folder) -> Vec<Self> {
        let bytes = read_file(folder.disk(), &folder.path_of(LogFile::Bookmarks));
        bytes.ok().flatten().and_then(|bytes| decode_all(&bytes)).unwrap_or_default()
    }

    pub fn write_all(folder: &Folder, bookmarks: &[Self]) -> Result<(), StorageError> {
        let bytes = framing::frame(VERSION, bookmarks.len() * BOOKMARK_BYTES, |out| {
            bookmarks.iter().for_each(|bookmark| bookmark.encode(out))
        });
        folder.replace(LogFile::Bookmarks, &bytes, false)
    }

    /// At the end of a segment whose batches and index entries are all in their files. The entries that an
    /// `earlier` bookmark of it covers are not read again.
    pub fn at_end_of(segment: &Segment, earlier: Option<&Self>) -> Result<Self, StorageError> {
        let [offsets, times, aborted] =
            earlier.map(|it| [it.offsets, it.times, it.aborted]).unwrap_or_default();
        Ok(Self {
            base: segment.base(),
            end: segment.end,
            size_bytes: segment.size_bytes,
            first_timestamp_ms: segment.first_timestamp_ms,
            max_time: segment.max_time,
            offsets: offsets.extended(&segment.file, &segment.offsets)?,
            times: times.extended(&segment.file, &segment.times)?,
            aborted: aborted.extended(&segment.file, &segment.aborted)?,
            tail_checksum: tail_checksum(segment)?,
        })
    }

    /// The segment up to here, with its indexes in memory. `None` if the files are no longer as they were.
    pub fn restore(&self, folder: &Arc<Folder>) -> Result<Option<Segment>, StorageError> {
        match self.compare(SegmentFile::new(folder, self.base, self.size_bytes)) {
            Err(error) if error.is_corruption() || error.is_not_found() => Ok(None),
            outcome => outcome,
        }
    }

    fn compare(&self, file: Arc<SegmentFile>) -> Result<Option<Segment>, StorageError> {
        let offsets = self.offsets.load::<OffsetEntry>(&file)?;
        let times = self.times.load::<TimeEntry>(&file)?;
        let aborted = self.aborted.load::<Aborted>(&file)?;
        let segment = Segment {
            end: self.end,
            size_bytes: self.size_bytes,
            written_bytes: self.size_bytes,
            bookmarked_bytes: self.size_bytes,
            is_bookmark_sound: true,
            max_time: self.max_time,
            first_timestamp_ms: self.first_timestamp_ms,
            last_aborted: aborted.last_buffered(),
            last_indexed_position: offsets.last_buffered().map_or(0, |entry| entry.position.into()),
            last_indexed_time_ms: times.last_buffered().unwrap_or(TimeEntry::NONE).timestamp_ms,
            offsets,
            times,
            aborted,
            ..Segment::empty(file)
        };
        Ok((tail_checksum(&segment)? == self.tail_checksum).then_some(segment))
    }

    fn encode(&self, out: &mut Vec<u8>) {
        [self.base.0, self.end.0, self.size_bytes as i64, self.first_timestamp_ms]
            .into_iter()
            .for_each(|number| out.put_i64(number));
        self.max_time.encode(out);
        for prefix in [self.offsets, self.times, self.aborted] {
            out.put_u32(prefix.entries);
            out.put_u32(prefix.checksum);
        }
        out.put_u32(self.tail_checksum);
    }

    fn decode(mut bytes: &[u8]) -> Self {
        let [base, end] = [(); 2].map(|()| Offset(bytes.get_i64()));
        let (size_bytes, first_timestamp_ms) = (bytes.get_u64(), bytes.get_i64());
        let max_time = TimeEntry::decode(bytes);
        bytes.advance(TimeEntry::BYTES);
        let [offsets, times, aborted] =
            [(); 3].map(|()| IndexPrefix { entries: bytes.get_u32(), checksum: bytes.get_u32() });
        let tail_checksum = bytes.get_u32();
        Self { base, end, size_bytes, first_timestamp_ms, max_time, offsets, times, aborted, tail_checksum }
    }
}

impl IndexPrefix {
    fn extended<E: Entry>(self, file: &SegmentFile, index: &Index<E>) -> Result<Self, StorageError> {
        let entries = index.len() as u32;
        let known = if self.entries <= entries { self } else { Self::default() };
        let added = read_entries::<E>(file, known.entries..entries)?;
        Ok(Self { entries, checksum: crc32c::crc32c_append(known.checksum, &added) })
    }

    fn load<E: Entry>(self, file: &SegmentFile) -> Result<Index<E>, StorageError> {
        let bytes = read_entries::<E>(file, 0..self.entries)?;
        if crc32c::crc32c(&bytes) != self.checksum {
            return Err(StorageError::corrupt(&file.path(), "an index has changed"));
        }
        Ok(Index::in_memory(bytes.chunks_exact(E::BYTES).map(E::decode).collect()))
    }
}

fn decode_all(bytes: &[u8]) -> Option<Vec<Bookmark>> {
    Some(framing::contents(VERSION, bytes)?.chunks_exact(BOOKMARK_BYTES).map(Bookmark::decode).collect())
}

fn read_entries<E: Entry>(segment: &SegmentFile, entries: Range<u32>) -> Result<Vec<u8>, StorageError> {
    if entries.is_empty() {
        return Ok(Vec::new());
    }
    let (folder, name) = (segment.folder(), E::file(segment.base()));
    let [start, end] = [entries.start, entries.end].map(|count| u64::from(count) * E::BYTES as u64);
    let (file, size_bytes) = folder.open_measured(name)?;
    if size_bytes < end {
        return Err(StorageError::corrupt(&folder.path_of(name), "it has lost entries"));
    }
    let mut bytes = vec![0; (end - start) as usize];
    file.read_exact_at(&mut bytes, start).at(&folder.path_of(name), "read").map(|()| bytes)
}

/// From the last indexed batch on.
fn tail_checksum(segment: &Segment) -> Result<u32, StorageError> {
    let (file, size_bytes) = segment.file.folder().open_measured(LogFile::Records(segment.base()))?;
    let mut cursor = Cursor::new(&segment.file, file, segment.size_bytes.min(size_bytes), segment.end);
    cursor.resume(segment.last_indexed_position, segment.base());
    let mut checksum = 0;
    while let Some(header) = cursor.header()? {
        checksum = crc32c::crc32c_append(checksum, header.as_bytes());
        cursor.skip(&header);
    }
    match (cursor.position(), cursor.next_offset()) == (segment.size_bytes, segment.end) {
        true => Ok(checksum),
        false => Err(cursor.corrupt("the segment ends too early")),
    }
}
