//! The metadata log together with the snapshots that stand for its past.

use klamm_config::{Settings, broker};
use klamm_machines::raft::{Epochs, LogEnd};
use klamm_protocol::{LeaderEpoch, Offset};
use klamm_storage::quorum::{QuorumFiles, SnapshotId, StagedSnapshot, StoredSnapshot};
use klamm_storage::{Log, StorageError};

pub(super) struct Store {
    pub log: Log,
    pub files: QuorumFiles,
    start: LogEnd,
    latest_snapshot: Option<LogEnd>,
}

/// A change to the log's end that must be on disk before Raft does anything else.
pub(super) enum Reshape {
    TruncateTo(Offset),
    ReplaceWith(StagedSnapshot),
}

impl Store {
    /// `log` starts where `snapshot` ends.
    pub fn new(log: Log, files: QuorumFiles, snapshot: Option<LogEnd>) -> Self {
        Self { log, files, start: snapshot.unwrap_or(LogEnd::EMPTY), latest_snapshot: snapshot }
    }

    /// Blocks. The log must be at rest.
    pub fn reshape(self, reshape: Reshape) -> Result<Self, StorageError> {
        match reshape {
            Reshape::TruncateTo(end) => Ok(Self { log: self.log.truncate(end)?, ..self }),
            // If a crash comes in between, recovery finds that the log does not lead on from the snapshot.
            Reshape::ReplaceWith(staged) => {
                let id = staged.id;
                self.files.adopt(staged)?;
                let log = self.log.restart_at(id.end_offset)?;
                self.files.remove_snapshots_before(id)?;
                Ok(Self::new(log, self.files, Some(end_of(id))))
            }
        }
    }

    /// Takes note of the snapshots on disk, and gives the blocking job that removes what retention does not keep.
    pub fn retain(
        &mut self,
        stored: &[StoredSnapshot],
        settings: &Settings,
        now_ms: i64,
    ) -> Option<impl FnOnce() -> Result<(), StorageError> + use<>> {
        let latest = end_of(stored.last()?.id);
        if self.latest_snapshot.is_some_and(|known| known.offset > latest.offset) {
            return None;
        }
        self.latest_snapshot = Some(latest);
        let retention = Retention {
            max_bytes: u64::try_from(settings.get(&broker::METADATA_MAX_RETENTION_BYTES)).ok(),
            max_age_ms: Some(settings.get(&broker::METADATA_MAX_RETENTION_MS)).filter(|age_ms| *age_ms >= 0),
        };
        let kept = retention.oldest_kept(stored, self.log.size_bytes(), now_ms)?;
        if kept.end_offset > self.start.offset {
            self.start = end_of(kept);
        }
        let (trim, files) = (self.log.advance_start(self.start.offset), self.files.clone());
        Some(move || {
            trim.map_or(Ok(()), |trim| trim.run())?;
            files.remove_snapshots_before(kept)
        })
    }
}

impl Epochs for Store {
    fn start(&self) -> LogEnd {
        self.start
    }

    fn latest_snapshot(&self) -> Option<LogEnd> {
        self.latest_snapshot
    }

    fn end_of(&self, epoch: LeaderEpoch) -> LogEnd {
        self.cut_at(self.log.end_offset_for_epoch(epoch).map_or(self.log.end_offset(), |(_, end)| end))
    }

    fn cut_at(&self, offset: Offset) -> LogEnd {
        if offset <= self.start.offset {
            return self.start;
        }
        LogEnd { epoch: self.log.epoch_for_offset(offset - 1).unwrap_or(self.start.epoch), offset }
    }
}

pub(super) fn end_of(snapshot: SnapshotId) -> LogEnd {
    LogEnd { epoch: snapshot.epoch, offset: snapshot.end_offset }
}

pub(crate) fn snapshot_at(end: LogEnd) -> SnapshotId {
    SnapshotId { end_offset: end.offset, epoch: end.epoch }
}

struct Retention {
    max_bytes: Option<u64>,
    max_age_ms: Option<i64>,
}

impl Retention {
    /// The snapshot at which the metadata should begin, if any before it must go. The latest always stays.
    fn oldest_kept(&self, stored: &[StoredSnapshot], log_bytes: u64, now_ms: i64) -> Option<SnapshotId> {
        let mut total_bytes = log_bytes + stored.iter().map(|snapshot| snapshot.size_bytes).sum::<u64>();
        let dropped = stored.windows(2).take_while(|pair| {
            let is_too_much = self.max_bytes.is_some_and(|max_bytes| total_bytes > max_bytes);
            total_bytes -= pair[0].size_bytes;
            let age_ms = now_ms.saturating_sub(pair[0].timestamp_ms);
            is_too_much || self.max_age_ms.is_some_and(|max_age_ms| age_ms > max_age_ms)
        });
        dropped.last().map(|pair| pair[1].id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn snapshots_go_oldest_first_by_size_or_by_age_and_the_latest_never() {
        let stored = [1, 2, 3].map(|nth| StoredSnapshot {
            id: SnapshotId { end_offset: Offset(nth), epoch: LeaderEpoch(1) },
            size_bytes: 10,
            timestamp_ms: nth * 100,
        });
        let kept = |max_bytes, max_age_ms| {
            Retention { max_bytes, max_age_ms }.oldest_kept(&stored, 50, 1000).map(|id| id.end_offset.0)
        };
        assert_eq!([kept(None, None), kept(Some(80), Some(900))], [None, None]);
        assert_eq!([kept(Some(79), None), kept(None, Some(899))], [Some(2), Some(2)]);
        assert_eq!([kept(Some(0), None), kept(None, Some(0))], [Some(3), Some(3)]);
    }
}
