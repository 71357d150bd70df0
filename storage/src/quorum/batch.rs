//! The batches of the metadata log and of its snapshots, decoded.

use klamm_config::limits::quorum::MAX_BATCH_BYTES;
use klamm_protocol::batch::{Batch, BatchBuilder, CorruptBatch};
use klamm_protocol::records::control::ControlRecord;
use klamm_protocol::records::metadata::VersionedRecord;
use klamm_protocol::wire::DecodeError;
use klamm_protocol::{LeaderEpoch, Offset};

/// Holds either the controller's records or Raft's own. Record `i` is at `first_offset + i`.
#[derive(Debug, Clone, PartialEq)]
pub struct MetadataBatch {
    pub first_offset: Offset,
    pub end_offset: Offset,
    pub epoch: LeaderEpoch,
    pub timestamp_ms: i64,
    pub size_bytes: usize,
    pub records: Vec<VersionedRecord>,
    pub control: Vec<ControlRecord>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum UnreadableBatch {
    #[error(transparent)]
    Corrupt(#[from] CorruptBatch),
    #[error("at offset {0}: {1}")]
    Record(Offset, DecodeError),
}

impl MetadataBatch {
    pub fn decode(batch: &Batch) -> Result<Self, UnreadableBatch> {
        let mut decoded = Self {
            first_offset: batch.base_offset(),
            end_offset: batch.next_offset(),
            epoch: batch.leader_epoch(),
            timestamp_ms: batch.max_timestamp_ms(),
            size_bytes: batch.size_bytes(),
            records: Vec::new(),
            control: Vec::new(),
        };
        for record in batch.records(MAX_BATCH_BYTES)? {
            let unreadable = |error| UnreadableBatch::Record(record.offset, error);
            let value = record.value.unwrap_or_default();
            if batch.is_control() {
                let key = record.key.unwrap_or_default();
                decoded.control.push(ControlRecord::decode(&key, value).map_err(unreadable)?);
            } else {
                decoded.records.push(VersionedRecord::decode(value).map_err(unreadable)?);
            }
        }
        Ok(decoded)
    }

    /// Its control records, each with its offset.
    pub fn located_control(&self) -> impl Iterator<Item = (Offset, ControlRecord)> {
        (self.first_offset.0..).map(Offset).zip(self.control.iter().cloned())
    }
}

pub fn control_batch(records: &[ControlRecord], now_ms: i64) -> BatchBuilder {
    let mut batch = BatchBuilder::control(now_ms);
    for record in records {
        batch.push(Some(&record.key()), Some(&record.value()));
    }
    batch
}

/// Takes records until there are no more, or until the batch has grown past `full_bytes`.
pub fn record_batch<'a>(
    records: impl IntoIterator<Item = &'a VersionedRecord>,
    full_bytes: usize,
    now_ms: i64,
) -> BatchBuilder {
    let mut batch = BatchBuilder::new(now_ms);
    for record in records {
        batch.push(None, Some(&record.encode()));
        if batch.size_bytes() > full_bytes {
            break;
        }
    }
    batch
}
