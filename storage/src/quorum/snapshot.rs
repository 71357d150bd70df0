//! A snapshot: the fewest records that rebuild the metadata as of one offset.
//!
//! Its file is a run of batches. The first opens with a header record, and the last is a footer.

use std::fmt;

use bytes::Bytes;
use klamm_config::limits::quorum::SNAPSHOT_BATCH_BYTES;
use klamm_protocol::batch::{BatchBuilder, batches};
use klamm_protocol::records::control::{ControlRecord, SnapshotFooterRecord, SnapshotHeaderRecord};
use klamm_protocol::records::metadata::VersionedRecord;
use klamm_protocol::{LeaderEpoch, Offset};

use super::batch::{MetadataBatch, UnreadableBatch, control_batch, record_batch};

#[derive(Debug, Clone, PartialEq)]
pub struct Snapshot {
    /// The first offset that it does not cover.
    pub end_offset: Offset,
    /// Of the last batch that it covers, as is the timestamp.
    pub epoch: LeaderEpoch,
    pub timestamp_ms: i64,
    /// Raft's records, without the header and the footer.
    pub control: Vec<ControlRecord>,
    pub records: Vec<VersionedRecord>,
}

/// What a snapshot's file is named for. It prints as that name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SnapshotId {
    pub end_offset: Offset,
    pub epoch: LeaderEpoch,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(super) enum UnreadableSnapshot {
    #[error(transparent)]
    Batch(#[from] UnreadableBatch),
    #[error("the snapshot does not begin with a header record")]
    NoHeader,
    #[error("the snapshot is cut short: it does not end with a footer record")]
    NoFooter,
}

impl Snapshot {
    pub fn id(&self) -> SnapshotId {
        SnapshotId { end_offset: self.end_offset, epoch: self.epoch }
    }

    pub(super) fn decode(id: SnapshotId, bytes: Bytes) -> Result<Self, UnreadableSnapshot> {
        let (mut control, mut records) = (Vec::new(), Vec::new());
        for batch in batches(bytes) {
            let batch = MetadataBatch::decode(&batch.map_err(UnreadableBatch::from)?)?;
            control.extend(batch.control);
            records.extend(batch.records);
        }
        let Some(ControlRecord::SnapshotHeader(header)) = control.first() else {
            return Err(UnreadableSnapshot::NoHeader);
        };
        let timestamp_ms = header.last_contained_log_timestamp;
        let Some(ControlRecord::SnapshotFooter(_)) = control.pop() else {
            return Err(UnreadableSnapshot::NoFooter);
        };
        control.remove(0);
        Ok(Self { end_offset: id.end_offset, epoch: id.epoch, timestamp_ms, control, records })
    }

    /// The file's batches, made one at a time. Their offsets count from 0, whatever the snapshot covers.
    pub(super) fn encode(&self, now_ms: i64) -> impl Iterator<Item = Bytes> {
        let header = SnapshotHeaderRecord { version: 0, last_contained_log_timestamp: self.timestamp_ms };
        let opening = [&[ControlRecord::SnapshotHeader(header)], &self.control[..]].concat();
        let closing = [ControlRecord::SnapshotFooter(SnapshotFooterRecord { version: 0 })];

        let mut records = self.records.iter();
        let body = std::iter::repeat_with(move || record_batch(&mut records, SNAPSHOT_BATCH_BYTES, now_ms))
            .take_while(|batch| !batch.is_empty());

        let mut offset = Offset::ZERO;
        let seal = move |batch: BatchBuilder| {
            let mut batch = batch.build();
            batch.stamp(offset, self.epoch);
            offset = batch.next_offset();
            batch.to_bytes()
        };
        let (opening, closing) = (control_batch(&opening, now_ms), control_batch(&closing, now_ms));
        [opening].into_iter().chain(body).chain([closing]).map(seal)
    }
}

impl SnapshotId {
    /// Not a snapshot of the log, but what `format` leaves for the first leader to write into it.
    pub const BOOTSTRAP: Self = Self { end_offset: Offset::ZERO, epoch: LeaderEpoch::ZERO };

    pub(super) fn from_file_name(name: &str) -> Option<Self> {
        let (offset, epoch) = name.strip_suffix(".checkpoint")?.split_once('-')?;
        let id = Self { end_offset: Offset(offset.parse().ok()?), epoch: LeaderEpoch(epoch.parse().ok()?) };
        (id.to_string() == name).then_some(id)
    }
}

impl fmt::Display for SnapshotId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:020}-{:010}.checkpoint", self.end_offset.0, self.epoch.0)
    }
}
