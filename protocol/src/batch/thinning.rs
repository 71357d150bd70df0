//! Takes records out of a stored batch. It keeps its offsets, its producer and its sequence numbers.

use super::header::{CODEC_BITS, DELETE_HORIZON_BIT, NO_TIMESTAMP, at};
use super::record::{self, RawRecord, Step};
use super::{Batch, BatchHeader, Codec, Records, TimestampType, ValidBatch, codec};
use crate::{LeaderEpoch, Offset};

/// What compaction needs to know of a record.
#[derive(Debug, Clone, Copy)]
pub struct Glimpse<'a> {
    pub offset: Offset,
    pub key: Option<&'a [u8]>,
    pub is_tombstone: bool,
}

impl Records {
    pub fn glimpses(&self) -> impl Iterator<Item = Glimpse<'_>> {
        self.raw().map(|raw| Glimpse {
            offset: Offset(self.header.base_offset().0.saturating_add(raw.offset_delta.into())),
            key: raw.key,
            is_tombstone: raw.value.is_none(),
        })
    }

    /// A batch of the records for which `kept` says so, in the same codec. Without a horizon it keeps its own.
    pub fn thinned(&self, kept: &[bool], delete_horizon_ms: Option<i64>) -> Batch {
        let (mut header, old_base_ms) = (self.header, self.header.base_timestamp_ms());
        let base_ms = delete_horizon_ms.unwrap_or(old_base_ms);
        let (mut plain, mut count, mut max_ms) = (Vec::new(), 0_i32, NO_TIMESTAMP);
        for (raw, _) in self.raw().zip(kept).filter(|(_, kept)| **kept) {
            let timestamp_ms = old_base_ms.wrapping_add(raw.timestamp_delta_ms);
            record::write_prefix(
                &mut plain,
                timestamp_ms.wrapping_sub(base_ms),
                raw.offset_delta,
                raw.payload.len(),
            );
            plain.extend_from_slice(raw.payload);
            (count, max_ms) = (count + 1, max_ms.max(timestamp_ms));
        }
        if delete_horizon_ms.is_some() {
            header.set_flags(DELETE_HORIZON_BIT, DELETE_HORIZON_BIT);
        }
        if header.timestamp_type() == TimestampType::CreateTime {
            header.set(at::MAX_TIMESTAMP, max_ms.to_be_bytes());
        }
        header.set(at::BASE_TIMESTAMP, base_ms.to_be_bytes());
        header.set(at::RECORD_COUNT, count.to_be_bytes());
        let body = codec::compress(header.codec().unwrap_or(Codec::None).into(), plain.into());
        header.seal(&body);
        ValidBatch { header, body }.to_batch()
    }

    fn raw(&self) -> impl Iterator<Item = RawRecord<'_>> {
        let mut rest = &self.rest[..];
        std::iter::from_fn(move || match record::take(&mut rest) {
            Step::Record(raw) => Some(raw),
            _ => None,
        })
    }
}

impl BatchHeader {
    /// A batch without records that takes up `count` offsets, as compaction leaves them.
    pub fn placeholder(first: Offset, count: i32, epoch: LeaderEpoch, timestamp_ms: i64) -> Batch {
        let mut header = Self::blank();
        header.set(at::BASE_OFFSET, first.0.to_be_bytes());
        header.set(at::LEADER_EPOCH, epoch.0.to_be_bytes());
        header.set(at::LAST_OFFSET_DELTA, (count - 1).to_be_bytes());
        header.set(at::MAX_TIMESTAMP, timestamp_ms.to_be_bytes());
        header.emptied()
    }

    /// The batch without any record.
    pub fn emptied(mut self) -> Batch {
        self.set_flags(CODEC_BITS | DELETE_HORIZON_BIT, 0);
        self.set(at::BASE_TIMESTAMP, NO_TIMESTAMP.to_be_bytes());
        self.set(at::RECORD_COUNT, 0_i32.to_be_bytes());
        self.seal(&[]);
        ValidBatch { header: self, body: Default::default() }.to_batch()
    }
}
