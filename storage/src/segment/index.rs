//! A segment's indexes, and the entries of the two sparse ones: offset to position, and time to offset.

use std::cell::OnceCell;
use std::ops::Deref;

use bytes::{Buf, BufMut};
use klamm_protocol::Offset;
use memmap2::{Mmap, MmapOptions};

use super::SegmentFile;
use crate::error::IoContext;
use crate::folder::LogFile;
use crate::{OpenMode, StorageError};

pub trait Entry: Copy {
    const BYTES: usize;
    /// Without a sparse index a segment is slower to search, and no less correct.
    const IS_NEEDED: bool = false;
    fn file(base: Offset) -> LogFile;
    fn decode(bytes: &[u8]) -> Self;
    fn encode(self, out: &mut Vec<u8>);
}

/// The batch at `position` ends at the segment's base offset plus `relative_offset`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct OffsetEntry {
    pub relative_offset: u32,
    pub position: u32,
}

/// The batch that ends at `relative_offset` is the first to reach `timestamp_ms`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TimeEntry {
    pub timestamp_ms: i64,
    pub relative_offset: u32,
}

/// An index: some entries in its file, and later ones in memory.
#[derive(Debug, Clone)]
pub struct Index<E> {
    on_disk: u32,
    /// How many of the buffered entries a write has been asked to store.
    handed_over: u32,
    buffered: Vec<E>,
}

/// Searches an index. Its file is mapped when first needed, and until this is dropped.
pub struct Lookup<'a, E> {
    index: &'a Index<E>,
    segment: &'a SegmentFile,
    contents: OnceCell<Contents>,
}

enum Contents {
    Mapped(Mmap),
    Copied(Vec<u8>),
}

impl<E: Entry> Index<E> {
    pub fn with_entries_on_disk(on_disk: u32) -> Self {
        Self { on_disk, handed_over: 0, buffered: Vec::new() }
    }

    /// No file has them.
    pub fn in_memory(entries: Vec<E>) -> Self {
        Self { on_disk: 0, handed_over: 0, buffered: entries }
    }

    pub fn len(&self) -> usize {
        self.on_disk as usize + self.buffered.len()
    }

    pub fn push(&mut self, entry: E) {
        self.buffered.push(entry);
    }

    /// How many entries no write knows of.
    pub fn waiting(&self) -> usize {
        self.buffered.len() - self.handed_over as usize
    }

    /// The waiting entries, and their position in the file. They stay searchable until [`Self::stored`].
    pub fn hand_over(&mut self) -> (u64, Vec<u8>) {
        let position = u64::from(self.on_disk + self.handed_over) * E::BYTES as u64;
        let mut bytes = Vec::with_capacity(self.waiting() * E::BYTES);
        self.buffered[self.handed_over as usize..].iter().for_each(|entry| entry.encode(&mut bytes));
        self.handed_over = self.buffered.len() as u32;
        (position, bytes)
    }

    pub fn stored(&mut self, bytes: usize) {
        let count = bytes / E::BYTES;
        self.buffered.drain(..count);
        self.shrink();
        self.handed_over -= count as u32;
        self.on_disk += count as u32;
    }

    pub fn last_buffered(&self) -> Option<E> {
        self.buffered.last().copied()
    }

    pub fn shrink(&mut self) {
        self.buffered.shrink_to_fit();
    }

    pub fn lookup<'a>(&'a self, segment: &'a SegmentFile) -> Lookup<'a, E> {
        Lookup { index: self, segment, contents: OnceCell::new() }
    }
}

impl<E: Entry> Lookup<'_, E> {
    /// The last entry of which `holds` is true, given that it is true of a prefix.
    ///
    /// An index has no checksum, so callers check the entry against the batch that it points to.
    pub fn last_where(&self, holds: impl Fn(E) -> bool) -> Result<Option<E>, StorageError> {
        let buffered = &self.index.buffered;
        let found = buffered[..buffered.partition_point(|&entry| holds(entry))].last().copied();
        if found.is_some() || self.index.on_disk == 0 {
            return Ok(found.filter(|&entry| holds(entry)));
        }
        let (held, _) = self.split_stored(holds)?;
        Ok(held.rchunks_exact(E::BYTES).next().map(E::decode))
    }

    /// The entries after that prefix.
    pub fn after(&self, holds: impl Fn(E) -> bool) -> Result<impl Iterator<Item = E>, StorageError> {
        let stored = if self.index.on_disk == 0 { &[][..] } else { self.split_stored(&holds)?.1 };
        let buffered = self.index.buffered.iter().copied().skip_while(move |&entry| holds(entry));
        Ok(stored.chunks_exact(E::BYTES).map(E::decode).chain(buffered))
    }

    fn split_stored(&self, holds: impl Fn(E) -> bool) -> Result<(&[u8], &[u8]), StorageError> {
        let contents = match self.contents.get() {
            Some(contents) => contents,
            None => self.load().map(|loaded| self.contents.get_or_init(|| loaded))?,
        };
        let (mut low, mut high) = (0, contents.len() / E::BYTES);
        while low < high {
            let middle = low.midpoint(high);
            if holds(E::decode(&contents[middle * E::BYTES..])) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        Ok(contents.split_at(low * E::BYTES))
    }

    /// An index of the entries of which `holds` is true, given that it is true of a prefix.
    pub fn prefix(&self, holds: impl Fn(E) -> bool) -> Result<Index<E>, StorageError> {
        let stored = self.load()?;
        let entries = stored.chunks_exact(E::BYTES).map(E::decode).chain(self.index.buffered.iter().copied());
        Ok(Index::in_memory(entries.take_while(|&entry| holds(entry)).collect()))
    }

    fn load(&self) -> Result<Contents, StorageError> {
        let (folder, name) = (self.segment.folder(), E::file(self.segment.base()));
        let file = match folder.open(name, OpenMode::Read) {
            Err(error) if error.is_not_found() => None,
            opened => Some(opened?),
        };
        let (path, expected) = (folder.path_of(name), self.index.on_disk as usize * E::BYTES);
        let len =
            file.as_ref().map_or(Ok(0), |file| file.size_bytes()).at(&path, "measure")?.min(expected as u64)
                as usize;
        if E::IS_NEEDED && len < expected {
            return Err(StorageError::corrupt(&path, "it has lost entries"));
        }
        let Some(file) = file else { return Ok(Contents::Copied(Vec::new())) };
        match file.as_fd() {
            Some(fd) if len > 0 => {
                // SAFETY: the mapping covers only entries that are already written. While the directory is locked,
                // those are never changed or cut off: a rebuilt index is a new file.
                unsafe { MmapOptions::new().len(len).map(&fd) }.map(Contents::Mapped).at(&path, "map")
            }
            _ => {
                let mut bytes = vec![0; len];
                file.read_exact_at(&mut bytes, 0).at(&path, "read").map(|()| Contents::Copied(bytes))
            }
        }
    }
}

impl Deref for Contents {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Mapped(mapping) => mapping,
            Self::Copied(bytes) => bytes,
        }
    }
}

impl Entry for OffsetEntry {
    const BYTES: usize = 8;

    fn file(base: Offset) -> LogFile {
        LogFile::OffsetIndex(base)
    }

    fn decode(mut bytes: &[u8]) -> Self {
        Self { relative_offset: bytes.get_u32(), position: bytes.get_u32() }
    }

    fn encode(self, out: &mut Vec<u8>) {
        out.put_u32(self.relative_offset);
        out.put_u32(self.position);
    }
}

impl TimeEntry {
    pub const NONE: Self = Self { timestamp_ms: -1, relative_offset: 0 };
}

impl Entry for TimeEntry {
    const BYTES: usize = 12;

    fn file(base: Offset) -> LogFile {
        LogFile::TimeIndex(base)
    }

    fn decode(mut bytes: &[u8]) -> Self {
        Self { timestamp_ms: bytes.get_i64(), relative_offset: bytes.get_u32() }
    }

    fn encode(self, out: &mut Vec<u8>) {
        out.put_i64(self.timestamp_ms);
        out.put_u32(self.relative_offset);
    }
}
