//! Walks over the batches in a segment's file.

use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::Arc;

use klamm_protocol::Offset;
use klamm_protocol::batch::{Batch, BatchHeader, CorruptBatch, HEADER_BYTES};

use super::{MAX_RELATIVE_OFFSET, SegmentFile};
use crate::{DiskFile, StorageError};

/// The first read covers one default index interval. Reads double from there while they follow on from each other.
const FIRST_READ_BYTES: usize = 8 << 10;
const LARGEST_READ_BYTES: usize = 256 << 10;

/// A place between two batches. Its memory does not depend on what a header claims.
pub struct Cursor<'a> {
    segment: &'a SegmentFile,
    file: Arc<dyn DiskFile>,
    position: u64,
    end_position: u64,
    /// The offsets that the coming batches may have. The checksum does not cover a batch's base offset.
    offsets: Range<Offset>,
    buffer: Vec<u8>,
    buffer_position: u64,
}

impl<'a> Cursor<'a> {
    /// A cursor at the start of `file`, which takes it to end at `end_position` and before `end_offset`.
    pub fn new(
        segment: &'a SegmentFile,
        file: Arc<dyn DiskFile>,
        end_position: u64,
        end_offset: Offset,
    ) -> Self {
        let end_offset = end_offset.min(Offset(segment.base().0.saturating_add(MAX_RELATIVE_OFFSET + 1)));
        let offsets = segment.base()..end_offset;
        Self { segment, file, position: 0, end_position, offsets, buffer: Vec::new(), buffer_position: 0 }
    }

    pub fn file(&self) -> &Arc<dyn DiskFile> {
        &self.file
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    /// No batch from here on begins before this.
    pub fn next_offset(&self) -> Offset {
        self.offsets.start
    }

    /// Moves to `position` and says true, if a batch that `fits` begins there. Otherwise it stays where it is.
    pub fn jump(&mut self, position: u64, fits: impl Fn(&BatchHeader) -> bool) -> Result<bool, StorageError> {
        let before = (self.position, self.offsets.start);
        (self.position, self.offsets.start) = (position, self.segment.base());
        let landed = match self.header() {
            Err(error) if error.is_corruption() => false,
            header => header?.is_some_and(|header| fits(&header)),
        };
        if !landed {
            (self.position, self.offsets.start) = before;
        }
        Ok(landed)
    }

    pub fn rewind(&mut self) {
        self.resume(0, self.segment.base());
    }

    /// Moves to `position`, where no batch may begin before `offset`.
    pub fn resume(&mut self, position: u64, offset: Offset) {
        (self.position, self.offsets.start) = (position, offset);
    }

    /// The header of the batch here, which is then known to fit in the file. `None` at the end.
    pub fn header(&mut self) -> Result<Option<BatchHeader>, StorageError> {
        if self.position >= self.end_position {
            return Ok(None);
        }
        let header = BatchHeader::parse(self.bytes_at(self.position, HEADER_BYTES)?)
            .map_err(|what| self.corrupt(what))?;
        if self.position + header.size_bytes() as u64 > self.end_position {
            return Err(self.corrupt(CorruptBatch::Truncated));
        }
        let (first, last) = (header.base_offset(), header.last_offset());
        if first < self.offsets.start || last < first || last >= self.offsets.end {
            return Err(self.corrupt(format!(
                "the offsets {first} to {last} cannot come after {}",
                self.offsets.start - 1
            )));
        }
        Ok(Some(header))
    }

    /// Moves past the batch here.
    pub fn skip(&mut self, header: &BatchHeader) {
        self.position += header.size_bytes() as u64;
        self.offsets.start = header.next_offset();
    }

    /// Verifies the checksum of the batch here.
    pub fn verify(&mut self, header: &BatchHeader) -> Result<(), StorageError> {
        let mut computed = header.checksum_before_body();
        let (mut position, mut left) =
            (self.position + HEADER_BYTES as u64, header.size_bytes() - HEADER_BYTES);
        while left > 0 {
            let bytes = self.bytes_at(position, 1)?;
            let taken = left.min(bytes.len());
            computed = crc32c::crc32c_append(computed, &bytes[..taken]);
            (position, left) = (position + taken as u64, left - taken);
        }
        if header.is_transactional() {
            self.segment.note_transaction_at(self.position);
        }
        let stored = header.checksum();
        if stored == computed {
            Ok(())
        } else {
            Err(self.corrupt(CorruptBatch::Checksum { stored, computed }))
        }
    }

    /// Reads the whole batch here. Its length is believed only once the checksum has borne it out.
    pub fn load(&mut self, header: &BatchHeader) -> Result<Batch, StorageError> {
        self.verify(header)?;
        let buffered =
            self.position.checked_sub(self.buffer_position).and_then(|at| self.buffer.get(at as usize..));
        let bytes = match buffered.and_then(|rest| rest.get(..header.size_bytes())) {
            Some(bytes) => bytes.to_vec(),
            None => {
                let mut bytes = vec![0; header.size_bytes()];
                self.file.read_exact_at(&mut bytes, self.position).map_err(|error| self.unreadable(error))?;
                bytes
            }
        };
        Batch::parse(bytes.into()).map_err(|what| self.corrupt(what))
    }

    pub fn corrupt(&self, what: impl Display) -> StorageError {
        StorageError::corrupt(&self.segment.path(), format!("at byte {}, {what}", self.position))
    }

    /// Bytes from `position` on: at least `wanted`, unless the file ends first.
    fn bytes_at(&mut self, position: u64, wanted: usize) -> Result<&[u8], StorageError> {
        let held = self.buffer_position..self.buffer_position + self.buffer.len() as u64;
        if position < held.start || position + wanted as u64 > held.end {
            let follows = (held.start..held.end + FIRST_READ_BYTES as u64).contains(&position);
            let size =
                if follows { self.buffer.len() * 2 } else { 0 }.clamp(FIRST_READ_BYTES, LARGEST_READ_BYTES);
            self.buffer.resize((self.end_position - position).min(size as u64) as usize, 0);
            self.buffer_position = position;
            if let Err(error) = self.file.read_exact_at(&mut self.buffer, position) {
                self.buffer.clear();
                return Err(self.unreadable(error));
            }
        }
        Ok(&self.buffer[(position - self.buffer_position) as usize..])
    }

    fn unreadable(&self, error: io::Error) -> StorageError {
        match error.kind() {
            ErrorKind::UnexpectedEof => self.corrupt("the file has become shorter"),
            _ => StorageError::io(&self.segment.path(), "read", error),
        }
    }
}
