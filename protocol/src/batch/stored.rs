//! Batches that come from a log or from a peer.

use std::ops::Deref;

use bytes::{Buf, Bytes};

use super::header::at;
use super::record::{self, Step};
use super::{BatchHeader, Codec, HEADER_BYTES, TimestampType, ValidBatch, codec};
use crate::Offset;

/// Why bytes are not a readable batch.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum CorruptBatch {
    #[error("the batch is cut short")]
    Truncated,
    #[error("the batch claims the impossible length {0}")]
    Length(i32),
    #[error("the batch has format {0}, and only format 2 is supported")]
    Format(u8),
    #[error("the batch claims the checksum {stored:#010x}, but its bytes give {computed:#010x}")]
    Checksum { stored: u32, computed: u32 },
    #[error("the batch names the unknown codec {0}")]
    UnknownCodec(u8),
    #[error("the batch's {codec} data cannot be decompressed: {reason}")]
    Compressed { codec: Codec, reason: String },
    #[error("the batch decompresses to more than {limit_bytes} bytes (klamm.max.decompressed.batch.bytes)")]
    TooLarge { limit_bytes: usize },
    #[error("record {index} of the batch is malformed")]
    Record { index: i32 },
    #[error("record {index} decompresses to more than {limit_bytes} bytes (max.decompressed.message.bytes)")]
    RecordTooLarge { index: i32, limit_bytes: usize },
    #[error("the batch claims {claimed} records, but holds {found}")]
    Count { claimed: i32, found: i32 },
}

/// One whole batch. It dereferences to its header.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Batch {
    header: BatchHeader,
    bytes: Bytes,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record {
    pub offset: Offset,
    pub timestamp_ms: i64,
    pub key: Option<Bytes>,
    pub value: Option<Bytes>,
    pub headers: Headers,
}

/// A record's headers, as pairs of key and value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Headers(Bytes);

/// The records of a batch that has been checked from end to end.
#[derive(Debug, Clone)]
pub struct Records {
    pub(super) header: BatchHeader,
    pub(super) rest: Bytes,
}

#[derive(Debug, Clone)]
pub struct Batches(Bytes);

/// Splits `bytes` into batches. A partial batch at the end is left out, as a fetch may end in one.
pub fn batches(bytes: Bytes) -> Batches {
    Batches(bytes)
}

impl Batch {
    /// Takes the batch at the start of `bytes`, without verifying its checksum.
    pub fn parse(mut bytes: Bytes) -> Result<Self, CorruptBatch> {
        let header = BatchHeader::parse(&bytes)?;
        if bytes.len() < header.size_bytes() {
            return Err(CorruptBatch::Truncated);
        }
        bytes.truncate(header.size_bytes());
        Ok(Self { header, bytes })
    }

    pub fn header(&self) -> &BatchHeader {
        &self.header
    }

    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    pub fn verify_checksum(&self) -> Result<(), CorruptBatch> {
        verify_checksum(&self.header, &self.bytes)
    }

    /// Takes a leader's batch on the word of its checksum, since the leader has validated the records.
    pub fn verified(self) -> Result<ValidBatch, CorruptBatch> {
        self.verify_checksum()?;
        Ok(ValidBatch { header: self.header, body: self.bytes.slice(HEADER_BYTES..) })
    }

    /// Verifies the checksum, decompresses at most `limit_bytes`, and checks every record.
    pub fn records(&self, limit_bytes: usize) -> Result<Records, CorruptBatch> {
        self.verify_checksum()?;
        let body = match self.codec()? {
            Codec::None => self.bytes.slice(HEADER_BYTES..),
            codec => codec::decompress(codec, &self.bytes[HEADER_BYTES..], limit_bytes)?.into(),
        };
        let (mut rest, mut found) = (&body[..], 0);
        while !rest.is_empty() {
            let Step::Record(_) = record::take(&mut rest) else {
                return Err(CorruptBatch::Record { index: found });
            };
            found += 1;
        }
        if found != self.record_count() {
            return Err(CorruptBatch::Count { claimed: self.record_count(), found });
        }
        Ok(Records { header: self.header, rest: body })
    }
}

impl Deref for Batch {
    type Target = BatchHeader;

    fn deref(&self) -> &BatchHeader {
        &self.header
    }
}

impl Iterator for Batches {
    type Item = Result<Batch, CorruptBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let parsed = Batch::parse(self.0.clone());
        self.0.advance(parsed.as_ref().map_or(self.0.len(), |batch| batch.size_bytes()));
        match parsed {
            Err(CorruptBatch::Truncated) => None,
            other => Some(other),
        }
    }
}

impl Iterator for Records {
    type Item = Record;

    fn next(&mut self) -> Option<Record> {
        let mut after = &self.rest[..];
        let Step::Record(raw) = record::take(&mut after) else { return None };
        let record = Record {
            offset: Offset(self.header.base_offset().0.saturating_add(raw.offset_delta.into())),
            timestamp_ms: match self.header.timestamp_type() {
                TimestampType::CreateTime => {
                    self.header.base_timestamp_ms().wrapping_add(raw.timestamp_delta_ms)
                }
                TimestampType::LogAppendTime => self.header.max_timestamp_ms(),
            },
            key: raw.key.map(|key| self.rest.slice_ref(key)),
            value: raw.value.map(|value| self.rest.slice_ref(value)),
            headers: Headers(self.rest.slice_ref(raw.headers)),
        };
        self.rest.advance(self.rest.len() - after.len());
        Some(record)
    }
}

impl Iterator for Headers {
    type Item = (Bytes, Option<Bytes>);

    fn next(&mut self) -> Option<Self::Item> {
        let mut after = &self.0[..];
        let (key, value) = record::take_header(&mut after)?;
        let header = (self.0.slice_ref(key), value.map(|value| self.0.slice_ref(value)));
        self.0.advance(self.0.len() - after.len());
        Some(header)
    }
}

pub(super) fn verify_checksum(header: &BatchHeader, whole: &[u8]) -> Result<(), CorruptBatch> {
    let (stored, computed) = (header.checksum(), crc32c::crc32c(&whole[at::ATTRIBUTES..]));
    if stored == computed { Ok(()) } else { Err(CorruptBatch::Checksum { stored, computed }) }
}
