//! A stretch of a segment's file, to be sent without being copied.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use klamm_protocol::Offset;
use klamm_protocol::batch::{BatchHeader, HEADER_BYTES};

use super::recent::Run;
use crate::disk::{Held, page_cache};
use crate::segment::SegmentFile;
use crate::{DiskFile, StorageError};

/// How much [`Region::warm`] reads at a time.
const WARMING_BYTES: usize = 256 << 10;

/// How much a walk over headers reads at a time. Small batches then share a read, and a large one wastes little.
const WALKING_BYTES: usize = 8 << 10;

/// Whole batches in one file, which it holds open, or in memory if they come from the remote tier.
#[derive(Debug, Clone)]
pub struct Region {
    source: Source,
    file: Arc<dyn DiskFile>,
    position: u64,
    len: usize,
    first_batch_bytes: usize,
    next_offset: Offset,
    truncations: u64,
    is_recent: bool,
}

#[derive(Debug, Clone)]
enum Source {
    Segment(Arc<SegmentFile>),
    Memory(Arc<Held>),
}

impl Region {
    pub(super) fn new(
        segment: &Arc<SegmentFile>,
        file: Arc<dyn DiskFile>,
        run: Run,
        truncations: u64,
    ) -> Self {
        let Run { position, len, first_batch_bytes, next_offset } = run;
        Self {
            source: Source::Segment(segment.clone()),
            file,
            position,
            len,
            first_batch_bytes,
            next_offset,
            truncations,
            is_recent: false,
        }
    }

    #[must_use]
    pub(super) fn recent(self) -> Self {
        Self { is_recent: true, ..self }
    }

    /// Joined, the parts are whole batches, from `first` to `last`.
    pub fn in_memory(parts: Vec<Bytes>, first: &BatchHeader, last: &BatchHeader) -> Self {
        let (len, first_batch_bytes, next_offset) =
            (parts.iter().map(Bytes::len).sum(), first.size_bytes(), last.next_offset());
        let held = Arc::new(Held(parts));
        Self {
            source: Source::Memory(held.clone()),
            file: held,
            position: 0,
            len,
            first_batch_bytes,
            next_offset,
            truncations: 0,
            is_recent: false,
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Only [`Self::truncate`] can make it so.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn first_batch_bytes(&self) -> usize {
        self.first_batch_bytes
    }

    /// The offset after its last batch, whatever [`Self::truncate`] has cut off.
    pub fn next_offset(&self) -> Offset {
        self.next_offset
    }

    /// Keeps at most `len` bytes. It may then end in a partial batch, which a consumer ignores.
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    pub fn file(&self) -> &Arc<dyn DiskFile> {
        &self.file
    }

    /// Its bytes, if they are in memory.
    pub fn slices(&self) -> Option<impl Iterator<Item = &[u8]>> {
        let Source::Memory(held) = &self.source else { return None };
        Some(held.slices(self.position as usize..self.position as usize + self.len))
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    /// False once the log has been truncated: what was read from the region may then belong to other batches.
    pub fn is_intact(&self) -> bool {
        match &self.source {
            Source::Segment(segment) => segment.folder().truncations() == self.truncations,
            Source::Memory(_) => true,
        }
    }

    /// Whether its batches are among the last that this process has written to the log.
    pub fn is_recent(&self) -> bool {
        self.is_recent
    }

    /// Whether it can be read without waiting for the disk.
    pub fn is_cached(&self) -> bool {
        self.file.as_fd().is_none_or(|fd| page_cache::holds(fd, self.position, self.len as u64))
    }

    /// Fills `buffer` from the region's start and says true, or says false if that would block.
    pub fn read_cached(&self, buffer: &mut [u8]) -> io::Result<bool> {
        assert!(buffer.len() <= self.len, "the buffer is larger than the region");
        self.read_cached_at(buffer, 0)
    }

    /// Brings it into the page cache. It blocks.
    pub fn warm(&self) -> Result<(), StorageError> {
        let mut buffer = vec![0; self.len.min(WARMING_BYTES)];
        (0..self.len)
            .step_by(WARMING_BYTES)
            .try_for_each(|done| self.read(&mut buffer[..WARMING_BYTES.min(self.len - done)], done))
    }

    /// It blocks.
    pub fn read_all(&self) -> Result<Bytes, StorageError> {
        let mut bytes = vec![0; self.len];
        self.read(&mut bytes, 0)?;
        if !self.is_intact() {
            return Err(StorageError::superseded(&self.path()));
        }
        Ok(bytes.into())
    }

    /// The headers of as many of its first batches as hold `offsets` offsets from `from` on. It blocks.
    pub fn headers(&self, from: Offset, offsets: i64) -> Result<Vec<BatchHeader>, StorageError> {
        let mut failure = None;
        let headers = self
            .walk(from, offsets, |buffer, at| self.read(buffer, at).map_err(|it| failure = Some(it)).is_ok());
        // Its checksums have been verified, so a header that makes no sense has changed since.
        headers.ok_or_else(|| failure.unwrap_or_else(|| StorageError::superseded(&self.path())))
    }

    /// The same, unless that would block or fail.
    pub fn cached_headers(&self, from: Offset, offsets: i64) -> Option<Vec<BatchHeader>> {
        self.walk(from, offsets, |buffer, at| self.read_cached_at(buffer, at).unwrap_or(false))
    }

    /// Only the batches `kept`, which follow its first ones, `skipped`.
    #[must_use]
    pub fn narrowed(&self, skipped: &[BatchHeader], kept: &[BatchHeader]) -> Self {
        let bytes = |headers: &[BatchHeader]| headers.iter().map(BatchHeader::size_bytes).sum::<usize>();
        Self {
            position: self.position + bytes(skipped) as u64,
            len: bytes(kept),
            first_batch_bytes: kept.first().map_or(0, BatchHeader::size_bytes),
            next_offset: kept.last().map_or(self.next_offset, BatchHeader::next_offset),
            ..self.clone()
        }
    }

    fn path(&self) -> PathBuf {
        match &self.source {
            Source::Segment(segment) => segment.path(),
            Source::Memory(_) => "the remote tier".into(),
        }
    }

    fn walk(
        &self,
        from: Offset,
        mut offsets: i64,
        mut read: impl FnMut(&mut [u8], usize) -> bool,
    ) -> Option<Vec<BatchHeader>> {
        let (mut headers, mut buffer, mut buffered, mut at) = (Vec::new(), [0; WALKING_BYTES], 0..0, 0);
        while offsets > 0 && at + HEADER_BYTES <= self.len {
            if at + HEADER_BYTES > buffered.end {
                buffered = at..self.len.min(at + WALKING_BYTES);
                read(&mut buffer[..buffered.len()], at).then_some(())?;
            }
            let header = BatchHeader::parse(&buffer[at - buffered.start..buffered.len()]).ok()?;
            at += header.size_bytes();
            offsets -= header.next_offset() - header.base_offset().max(from);
            headers.extend((at <= self.len).then_some(header));
        }
        self.is_intact().then_some(headers)
    }

    fn read_cached_at(&self, buffer: &mut [u8], skipped: usize) -> io::Result<bool> {
        let position = self.position + skipped as u64;
        match self.file.as_fd() {
            Some(fd) => page_cache::read(fd, buffer, position),
            None => self.file.read_exact_at(buffer, position).map(|()| true),
        }
    }

    fn read(&self, buffer: &mut [u8], skipped: usize) -> Result<(), StorageError> {
        let read = self.file.read_exact_at(buffer, self.position + skipped as u64);
        read.map_err(|error| match self.is_intact() {
            true => StorageError::io(&self.path(), "read", error),
            false => StorageError::superseded(&self.path()),
        })
    }
}
