//! The 61 bytes that open every batch.

use std::fmt;

use super::{Codec, CorruptBatch};
use crate::{LeaderEpoch, Offset, ProducerEpoch, ProducerId};

pub const HEADER_BYTES: usize = 61;

/// Whose clock a batch's timestamps come from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimestampType {
    CreateTime,
    LogAppendTime,
}

/// A batch's header, as it lies on the wire and on disk.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct BatchHeader([u8; HEADER_BYTES]);

/// Where each field begins.
pub(super) mod at {
    pub const BASE_OFFSET: usize = 0;
    pub const LENGTH: usize = 8;
    pub const LEADER_EPOCH: usize = 12;
    pub const MAGIC: usize = 16;
    pub const CRC: usize = 17;
    /// The checksum covers everything from here on.
    pub const ATTRIBUTES: usize = 21;
    pub const LAST_OFFSET_DELTA: usize = 23;
    pub const BASE_TIMESTAMP: usize = 27;
    pub const MAX_TIMESTAMP: usize = 35;
    pub const PRODUCER_ID: usize = 43;
    pub const PRODUCER_EPOCH: usize = 51;
    pub const BASE_SEQUENCE: usize = 53;
    pub const RECORD_COUNT: usize = 57;
}

/// The base offset and the length field, which the length does not count.
pub(super) const PREFIX_BYTES: usize = 12;
pub(super) const MAGIC: u8 = 2;
pub(super) const NO_TIMESTAMP: i64 = -1;

pub(super) const CODEC_BITS: u8 = 0x07;
pub(super) const LOG_APPEND_TIME_BIT: u8 = 0x08;
pub(super) const TRANSACTIONAL_BIT: u8 = 0x10;
pub(super) const CONTROL_BIT: u8 = 0x20;
pub(super) const DELETE_HORIZON_BIT: u8 = 0x40;

/// The least that a message of format 0 or 1 takes.
pub const OLD_HEADER_BYTES: usize = 26;

/// The format of the message that begins so, if that is one from before batches. Padding is none.
pub fn old_format(start: &[u8; OLD_HEADER_BYTES]) -> Option<u8> {
    let length = i32::from_be_bytes(*start[at::LENGTH..].first_chunk()?);
    (start[at::MAGIC] < MAGIC && length >= (OLD_HEADER_BYTES - PREFIX_BYTES) as i32)
        .then_some(start[at::MAGIC])
}

impl BatchHeader {
    /// Reads the header at the start of `bytes`, and checks its format and that its length is possible.
    pub fn parse(bytes: &[u8]) -> Result<Self, CorruptBatch> {
        let header = Self(*bytes.first_chunk().ok_or(CorruptBatch::Truncated)?);
        let length = i32::from_be_bytes(header.field(at::LENGTH));
        if header.0[at::MAGIC] != MAGIC {
            Err(CorruptBatch::Format(header.0[at::MAGIC]))
        } else if length < (HEADER_BYTES - PREFIX_BYTES) as i32 {
            Err(CorruptBatch::Length(length))
        } else {
            Ok(header)
        }
    }

    pub fn as_bytes(&self) -> &[u8; HEADER_BYTES] {
        &self.0
    }

    /// The size of the whole batch, this header included.
    pub fn size_bytes(&self) -> usize {
        u32::from_be_bytes(self.field(at::LENGTH)) as usize + PREFIX_BYTES
    }

    pub fn base_offset(&self) -> Offset {
        Offset(i64::from_be_bytes(self.field(at::BASE_OFFSET)))
    }

    pub fn last_offset_delta(&self) -> i32 {
        i32::from_be_bytes(self.field(at::LAST_OFFSET_DELTA))
    }

    /// The last offset that the batch took up, though compaction may have removed that record.
    pub fn last_offset(&self) -> Offset {
        Offset(self.base_offset().0.saturating_add(self.last_offset_delta().into()))
    }

    pub fn next_offset(&self) -> Offset {
        Offset(self.last_offset().0.saturating_add(1))
    }

    pub fn leader_epoch(&self) -> LeaderEpoch {
        LeaderEpoch(i32::from_be_bytes(self.field(at::LEADER_EPOCH)))
    }

    pub fn codec(&self) -> Result<Codec, CorruptBatch> {
        let id = self.flags() & CODEC_BITS;
        Codec::from_id(id).ok_or(CorruptBatch::UnknownCodec(id))
    }

    pub fn timestamp_type(&self) -> TimestampType {
        match self.flags() & LOG_APPEND_TIME_BIT {
            0 => TimestampType::CreateTime,
            _ => TimestampType::LogAppendTime,
        }
    }

    pub fn is_transactional(&self) -> bool {
        self.flags() & TRANSACTIONAL_BIT != 0
    }

    pub fn is_control(&self) -> bool {
        self.flags() & CONTROL_BIT != 0
    }

    pub fn base_timestamp_ms(&self) -> i64 {
        i64::from_be_bytes(self.field(at::BASE_TIMESTAMP))
    }

    /// When compaction may remove the batch's tombstones, or its marker. It stands in the base timestamp.
    pub fn delete_horizon_ms(&self) -> Option<i64> {
        (self.flags() & DELETE_HORIZON_BIT != 0).then(|| self.base_timestamp_ms())
    }

    pub fn max_timestamp_ms(&self) -> i64 {
        i64::from_be_bytes(self.field(at::MAX_TIMESTAMP))
    }

    /// `None` unless the producer is idempotent.
    pub fn producer_id(&self) -> Option<ProducerId> {
        ProducerId::known(i64::from_be_bytes(self.field(at::PRODUCER_ID)))
    }

    pub fn producer_epoch(&self) -> ProducerEpoch {
        ProducerEpoch(i16::from_be_bytes(self.field(at::PRODUCER_EPOCH)))
    }

    pub fn base_sequence(&self) -> i32 {
        i32::from_be_bytes(self.field(at::BASE_SEQUENCE))
    }

    /// Sequences wrap from `i32::MAX` to 0. A batch without them gives -1.
    pub fn last_sequence(&self) -> i32 {
        match self.base_sequence() {
            ..0 => -1,
            base => base.wrapping_add(self.last_offset_delta()) & i32::MAX,
        }
    }

    pub fn record_count(&self) -> i32 {
        i32::from_be_bytes(self.field(at::RECORD_COUNT))
    }

    /// The checksum that the header claims.
    pub fn checksum(&self) -> u32 {
        u32::from_be_bytes(self.field(at::CRC))
    }

    /// The CRC-32C of the header's own share. Continued over the body, it gives the batch's checksum.
    pub fn checksum_before_body(&self) -> u32 {
        crc32c::crc32c(&self.0[at::ATTRIBUTES..])
    }

    /// A header for no records, of no producer and in no epoch.
    pub(super) fn blank() -> Self {
        let mut header = Self([0; HEADER_BYTES]);
        header.0[at::MAGIC] = MAGIC;
        header.0[at::LEADER_EPOCH..at::MAGIC].fill(0xff);
        header.0[at::PRODUCER_ID..at::RECORD_COUNT].fill(0xff);
        header
    }

    pub(super) fn set<const N: usize>(&mut self, at: usize, value: [u8; N]) {
        self.0[at..at + N].copy_from_slice(&value);
    }

    /// Replaces the attribute bits under `mask`.
    pub(super) fn set_flags(&mut self, mask: u8, bits: u8) {
        self.0[at::ATTRIBUTES + 1] = self.flags() & !mask | bits;
    }

    /// Makes the length and the checksum true for `body`.
    pub(super) fn seal(&mut self, body: &[u8]) {
        let length = i32::try_from(HEADER_BYTES - PREFIX_BYTES + body.len()).expect("a batch is below 2 GiB");
        self.set(at::LENGTH, length.to_be_bytes());
        self.set(at::CRC, crc32c::crc32c_append(self.checksum_before_body(), body).to_be_bytes());
    }

    fn flags(&self) -> u8 {
        self.0[at::ATTRIBUTES + 1]
    }

    #[inline]
    fn field<const N: usize>(&self, at: usize) -> [u8; N] {
        *self.0[at..].first_chunk().expect("every field lies inside the header")
    }
}

impl fmt::Debug for BatchHeader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BatchHeader")
            .field("offsets", &(self.base_offset().0..=self.last_offset().0))
            .field("leader_epoch", &self.leader_epoch().0)
            .field("size_bytes", &self.size_bytes())
            .finish_non_exhaustive()
    }
}
