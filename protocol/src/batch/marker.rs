//! The control batch that ends a producer's transaction in one partition.

use super::{Batch, BatchBuilder, CorruptBatch, ValidBatch};
use crate::{LeaderEpoch, ProducerEpoch, ProducerId};

/// A marker holds one record of a few bytes.
const MAX_MARKER_BYTES: usize = 1 << 10;

const VERSION: [u8; 2] = [0, 0];
const NO_SEQUENCE: i32 = -1;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Marker {
    pub producer: ProducerId,
    pub epoch: ProducerEpoch,
    pub commits: bool,
    /// The leader epoch of the coordinator's partition of `__transaction_state`.
    pub coordinator_epoch: LeaderEpoch,
    /// Its epoch is above that of the batches that it ends, as in transaction version 2. A log does not keep this.
    pub raises_epoch: bool,
}

impl Marker {
    pub fn to_batch(self, now_ms: i64) -> ValidBatch {
        let mut builder = BatchBuilder::control(now_ms)
            .with_producer(self.producer, self.epoch, NO_SEQUENCE)
            .transactional();
        let key = [VERSION, i16::from(self.commits).to_be_bytes()].concat();
        builder.push(Some(&key), Some(&[&VERSION[..], &self.coordinator_epoch.0.to_be_bytes()].concat()));
        builder.build()
    }

    /// `None` for any other batch, and for a marker that compaction has emptied.
    pub fn of(batch: &Batch) -> Result<Option<Self>, CorruptBatch> {
        let Some(producer) = batch.producer_id().filter(|_| batch.is_control()) else { return Ok(None) };
        let Some(record) = batch.records(MAX_MARKER_BYTES)?.next() else { return Ok(None) };
        match (record.key.as_deref(), record.value.as_deref()) {
            (Some(&[_, _, 0, kind @ (0 | 1), ..]), Some(&[_, _, a, b, c, d, ..])) => Ok(Some(Self {
                producer,
                epoch: batch.producer_epoch(),
                commits: kind == 1,
                coordinator_epoch: LeaderEpoch(i32::from_be_bytes([a, b, c, d])),
                raises_epoch: false,
            })),
            _ => Err(CorruptBatch::Record { index: 0 }),
        }
    }
}
