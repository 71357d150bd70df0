//! A stretch of a segment's file, to be sent without being copied.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use klamm_protocol::Offset;

use super::recent::Run;
use crate::disk::page_cache;
use crate::segment::SegmentFile;
use crate::{DiskFile, StorageError};

/// How much [`Region::warm`] reads at a time.
const WARMING_BYTES: usize = 256 << 10;

/// Whole batches in one file, which it holds open.
#[derive(Debug, Clone)]
pub struct Region {
    segment: Arc<SegmentFile>,
    file: Arc<dyn DiskFile>,
    position: u64,
    len: usize,
    first_batch_bytes: usize,
    next_offset: Offset,
    truncations: u64,
}

impl Region {
    pub(super) fn new(
        segment: &Arc<SegmentFile>,
        file: Arc<dyn DiskFile>,
        run: Run,
        truncations: u64,
    ) -> Self {
        let Run { position, len, first_batch_bytes, next_offset } = run;
        Self { segment: segment.clone(), file, position, len, first_batch_bytes, next_offset, truncations }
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

    pub fn position(&self) -> u64 {
        self.position
    }

    /// False once the log has been truncated: what was read from the region may then belong to other batches.
    pub fn is_intact(&self) -> bool {
        self.segment.folder().truncations() == self.truncations
    }

    /// Whether it can be read without waiting for the disk.
    pub fn is_cached(&self) -> bool {
        self.file.as_fd().is_none_or(|fd| page_cache::holds(fd, self.position, self.len as u64))
    }

    /// Fills `buffer` from the region's start and says true, or says false if that would block.
    pub fn read_cached(&self, buffer: &mut [u8]) -> io::Result<bool> {
        assert!(buffer.len() <= self.len, "the buffer is larger than the region");
        match self.file.as_fd() {
            Some(fd) => page_cache::read(fd, buffer, self.position),
            None => self.file.read_exact_at(buffer, self.position).map(|()| true),
        }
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
            return Err(StorageError::superseded(&self.segment.path()));
        }
        Ok(bytes.into())
    }

    fn read(&self, buffer: &mut [u8], skipped: usize) -> Result<(), StorageError> {
        let read = self.file.read_exact_at(buffer, self.position + skipped as u64);
        read.map_err(|error| match self.is_intact() {
            true => StorageError::io(&self.segment.path(), "read", error),
            false => StorageError::superseded(&self.segment.path()),
        })
    }
}
