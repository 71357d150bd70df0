//! Turning committed batches into an image, and deciding when that deserves a snapshot.

use klamm_machines::image::{Image, ReplayError};
use klamm_machines::raft::Membership;
use klamm_protocol::features::KRAFT_VERSION;
use klamm_protocol::{LeaderEpoch, Offset};
use klamm_storage::quorum::{MetadataBatch, Snapshot};

use super::support::{self, Unsupported};

/// Everything that a snapshot holds, as of the last batch.
#[derive(Clone)]
pub(crate) struct Replay {
    pub image: Image,
    pub membership: Membership,
    pub end_offset: Offset,
    epoch: LeaderEpoch,
    timestamp_ms: i64,
    backlog: Option<Backlog>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot replay the metadata at offset {0}: {1}")]
pub(crate) struct Unreplayable(Offset, pub ReplayError);

#[derive(Debug, Clone, Copy)]
pub(super) struct SnapshotPolicy {
    pub max_bytes: u64,
    /// 0 turns snapshots by age off.
    pub max_age_ms: i64,
}

/// The batches that no snapshot covers.
#[derive(Clone, Copy)]
struct Backlog {
    bytes: u64,
    since_ms: i64,
}

impl Replay {
    pub fn new() -> Self {
        Self {
            image: Image::default(),
            membership: Membership::default(),
            end_offset: Offset::ZERO,
            epoch: LeaderEpoch::ZERO,
            timestamp_ms: 0,
            backlog: None,
        }
    }

    pub fn from_snapshot(snapshot: &Snapshot) -> Result<Self, Unreplayable> {
        let Snapshot { end_offset, epoch, timestamp_ms, .. } = *snapshot;
        let mut replay = Self { end_offset, epoch, timestamp_ms, ..Self::new() };
        snapshot.control.iter().for_each(|record| replay.membership.apply(record));
        let last = end_offset - 1;
        for record in &snapshot.records {
            replay.image.apply(last, &record.record).map_err(|error| Unreplayable(last, error))?;
        }
        Ok(replay)
    }

    pub fn apply(&mut self, batch: &MetadataBatch) -> Result<(), Unreplayable> {
        batch.control.iter().for_each(|record| self.membership.apply(record));
        for (index, record) in (0..).zip(&batch.records) {
            let offset = batch.first_offset + index;
            self.image.apply(offset, &record.record).map_err(|error| Unreplayable(offset, error))?;
        }
        self.image.advance_to(batch.end_offset - 1);
        (self.end_offset, self.epoch, self.timestamp_ms) =
            (batch.end_offset, batch.epoch, batch.timestamp_ms);
        let backlog = self.backlog.get_or_insert(Backlog { bytes: 0, since_ms: batch.timestamp_ms });
        backlog.bytes = backlog.bytes.saturating_add(batch.size_bytes as u64);
        Ok(())
    }

    pub fn check_features(&self) -> Result<(), Unsupported> {
        support::check(self.image.features().levels().chain([(KRAFT_VERSION, self.membership.kraft_version)]))
    }

    /// How long until a snapshot is due, if no more is replayed. Age goes by the batches' own
    /// timestamps, so that a node that often restarts still takes one.
    pub(super) fn snapshot_due_in_ms(&self, policy: SnapshotPolicy, now_ms: i64) -> Option<i64> {
        let backlog = self.backlog?;
        if self.image.in_transaction() || self.image.features().metadata_version().is_none() {
            None
        } else if backlog.bytes >= policy.max_bytes {
            Some(0)
        } else {
            let age_ms = now_ms.saturating_sub(backlog.since_ms).clamp(0, policy.max_age_ms);
            (policy.max_age_ms > 0).then_some(policy.max_age_ms - age_ms)
        }
    }

    /// Makes a snapshot due whatever the policy says, because the last one never reached the disk.
    pub fn demand_snapshot(&mut self) {
        self.backlog = Some(Backlog { bytes: u64::MAX, since_ms: self.timestamp_ms });
    }

    /// Begins a new backlog. The returned work grows with the cluster, so it is for another thread.
    pub fn begin_snapshot(&mut self) -> impl FnOnce() -> Snapshot + use<> {
        self.backlog = None;
        let Self { image, membership, end_offset, epoch, timestamp_ms, .. } = self.clone();
        move || {
            let (control, records) = (membership.records(), image.snapshot_records().collect());
            Snapshot { end_offset, epoch, timestamp_ms, control, records }
        }
    }
}

#[cfg(test)]
mod tests {
    use klamm_protocol::records::metadata::*;
    use klamm_protocol::wire::StrBytes;

    use super::*;

    const POLICY: SnapshotPolicy = SnapshotPolicy { max_bytes: 250, max_age_ms: 1000 };

    /// Replays a batch of 100 bytes that was written at time 5000.
    fn feed(replay: &mut Replay, record: MetadataRecord) {
        let batch = MetadataBatch {
            first_offset: replay.end_offset,
            end_offset: replay.end_offset + 1,
            epoch: LeaderEpoch(3),
            timestamp_ms: 5000,
            size_bytes: 100,
            records: vec![VersionedRecord { record, version: 0 }],
            control: Vec::new(),
        };
        replay.apply(&batch).unwrap();
    }

    fn bootstrapped() -> Replay {
        let mut replay = Replay::new();
        let name = StrBytes::from_static_str("metadata.version");
        feed(&mut replay, MetadataRecord::FeatureLevel(FeatureLevelRecord { name, feature_level: 33 }));
        replay
    }

    #[test]
    fn a_snapshot_falls_due_by_the_age_of_the_oldest_batch_that_none_covers() {
        let mut replay = bootstrapped();
        assert_eq!(replay.snapshot_due_in_ms(POLICY, 5400), Some(600));
        assert_eq!(replay.snapshot_due_in_ms(POLICY, 9000), Some(0));
        assert_eq!(replay.snapshot_due_in_ms(SnapshotPolicy { max_age_ms: 0, ..POLICY }, 9000), None);
        drop(replay.begin_snapshot());
        assert_eq!(replay.snapshot_due_in_ms(POLICY, 9000), None);
    }

    #[test]
    fn a_snapshot_falls_due_by_size_but_never_inside_a_transaction() {
        let mut replay = bootstrapped();
        feed(&mut replay, MetadataRecord::BeginTransaction(Default::default()));
        feed(&mut replay, MetadataRecord::NoOp(Default::default()));
        assert_eq!(replay.snapshot_due_in_ms(POLICY, 5000), None);
        feed(&mut replay, MetadataRecord::EndTransaction(Default::default()));
        assert_eq!(replay.snapshot_due_in_ms(POLICY, 5000), Some(0));

        let snapshot = replay.begin_snapshot()();
        assert_eq!(
            (snapshot.end_offset, snapshot.epoch, snapshot.timestamp_ms),
            (Offset(4), LeaderEpoch(3), 5000)
        );
        assert_eq!(Replay::from_snapshot(&snapshot).unwrap().image, replay.image);
    }
}
