//! Gives a batch its offsets, and decides when a segment is full.

use klamm_config::limits::storage::BUFFERED_INDEX_ENTRIES;
use klamm_protocol::batch::{BatchHeader, CorruptBatch, Marker, TimestampType, ValidBatch};
use klamm_protocol::{ApiError, KafkaError, LeaderEpoch, Offset};

use super::Log;
use super::write::Step;
use crate::HistoryJob;
use crate::folder::LogFile;
use crate::producers::Verdict;
use crate::segment::{MAX_RELATIVE_OFFSET, Segment, SegmentFile};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Appended {
    pub first_offset: Offset,
    pub last_offset: Offset,
    /// As a Produce response has it: -1 under CreateTime, except that Kafka gives a duplicate its stored time.
    pub log_append_time_ms: i64,
    /// The batch was in the log already, at these offsets. It may not be written yet.
    pub duplicate: bool,
}

#[derive(Debug)]
pub enum AppendError {
    Refused(ApiError),
    /// The batch may repeat one that only the disk remembers. Run the job, absorb its result and append again.
    NeedsHistory(HistoryJob, ValidBatch),
}

/// Why a leader's batch cannot go into a follower's log.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum UnfitBatch {
    #[error("the offsets {first} to {last} cannot follow a log that ends at {end}")]
    Misplaced { first: Offset, last: Offset, end: Offset },
    #[error(transparent)]
    Corrupt(#[from] CorruptBatch),
}

impl Log {
    /// Queues a batch for the next [`Log::take_write`].
    pub fn append(
        &mut self,
        batch: ValidBatch,
        epoch: LeaderEpoch,
        now_ms: i64,
    ) -> Result<Appended, AppendError> {
        self.check_size(&batch).map_err(AppendError::Refused)?;
        match self.producers.check(&batch).map_err(AppendError::Refused)? {
            Verdict::Fresh => {}
            Verdict::Duplicate(seen) => {
                return Ok(Appended {
                    first_offset: seen.first_offset(),
                    last_offset: seen.last_offset,
                    log_append_time_ms: seen.timestamp_ms,
                    duplicate: true,
                });
            }
            Verdict::MaybeBefore(oldest) => {
                let id = batch.producer_id().expect("only a producer's batch has a history");
                let job = HistoryJob::new(id, batch.producer_epoch(), oldest.first_offset(), &self.segments);
                return Err(AppendError::NeedsHistory(job, batch));
            }
        }
        Ok(self.lead_with(batch, None, epoch, now_ms))
    }

    /// The same for a coordinator's batch. It has no sequence, though it may be part of a producer's transaction.
    pub fn append_own(
        &mut self,
        batch: ValidBatch,
        epoch: LeaderEpoch,
        now_ms: i64,
    ) -> Result<Appended, ApiError> {
        self.check_size(&batch)?;
        if let Some(id) = batch.producer_id() {
            self.producers.is_in_transaction(id, batch.producer_epoch())?;
        }
        Ok(self.lead_with(batch, None, epoch, now_ms))
    }

    pub fn append_marker(
        &mut self,
        marker: Marker,
        epoch: LeaderEpoch,
        now_ms: i64,
    ) -> Result<Appended, ApiError> {
        self.producers.check_marker(&marker)?;
        Ok(self.lead_with(marker.to_batch(now_ms), Some(marker), epoch, now_ms))
    }

    /// Whether appending it could only repeat an earlier answer, and so would store nothing.
    pub fn may_have(&self, batch: &BatchHeader) -> bool {
        matches!(self.producers.check(batch), Ok(Verdict::Duplicate(_) | Verdict::MaybeBefore(_)))
    }

    pub fn knows_producer_of(&self, batch: &BatchHeader) -> bool {
        batch.producer_id().is_some_and(|id| self.remembers_batches_of(id))
    }

    /// Begins a new segment, unless the last is empty, so that retention or the cleaner can have that one.
    pub fn close_segment(&mut self) {
        if self.active().size_bytes > 0 {
            self.roll(self.end_offset());
        }
    }

    fn check_size(&self, batch: &BatchHeader) -> Result<(), ApiError> {
        let limit = self.config.max_segment_bytes();
        if batch.size_bytes() as u64 > limit {
            let message = format!("the batch has {} bytes, and segment.bytes is {limit}", batch.size_bytes());
            return Err(ApiError::new(KafkaError::RecordListTooLarge, message));
        }
        Ok(())
    }

    fn lead_with(
        &mut self,
        mut batch: ValidBatch,
        marker: Option<Marker>,
        epoch: LeaderEpoch,
        now_ms: i64,
    ) -> Appended {
        batch.stamp(self.end_offset(), epoch);
        self.begin_epoch(epoch);
        let appended = Appended {
            first_offset: batch.base_offset(),
            last_offset: batch.last_offset(),
            log_append_time_ms: match batch.timestamp_type() {
                TimestampType::CreateTime => -1,
                TimestampType::LogAppendTime => batch.max_timestamp_ms(),
            },
            duplicate: false,
        };
        self.push(batch, marker, now_ms);
        appended
    }

    /// Queues a leader's batch as it is, with its offsets and its epoch. Compaction may have left a gap before it.
    pub fn append_replicated(&mut self, batch: ValidBatch, now_ms: i64) -> Result<(), UnfitBatch> {
        let (first, last, end) = (batch.base_offset(), batch.last_offset(), self.end_offset());
        if first < end || last < first || last.0 >= i64::MAX - MAX_RELATIVE_OFFSET {
            return Err(UnfitBatch::Misplaced { first, last, end });
        }
        let marker = if batch.is_control() { Marker::of(&batch.to_batch())? } else { None };
        if self.latest_epoch() != Some(batch.leader_epoch()) && batch.leader_epoch() >= LeaderEpoch::ZERO {
            // An epoch in which this log led without a record would otherwise hide the one before it.
            self.epochs.cut(end);
            self.epochs.assign(batch.leader_epoch(), first);
            self.epochs_unsaved = true;
        }
        self.push(batch, marker, now_ms);
        Ok(())
    }

    fn make_room(&mut self, batch: &BatchHeader, now_ms: i64) {
        if batch.last_offset() - self.end_offset() > MAX_RELATIVE_OFFSET {
            self.roll(batch.base_offset());
        } else if self.must_roll(batch, now_ms) {
            self.roll(self.end_offset());
        }
    }

    fn push(&mut self, batch: ValidBatch, marker: Option<Marker>, now_ms: i64) {
        self.make_room(&batch, now_ms);
        self.queue_epochs();
        self.active_since_ms.get_or_insert(now_ms);
        let segment = self.segments.last_mut().expect("a log has a segment");
        if let Some(aborted) = self.producers.absorb_batch(&batch, marker) {
            segment.add_aborted(aborted);
        }
        let position = segment.size_bytes;
        segment.modified_ms = Some(now_ms);
        segment.add(&batch, self.config.index_interval_bytes);
        self.recent.push(&batch, position);
        self.queue.push_batch(&segment.file, position, batch, now_ms);
        if segment.offsets.waiting().max(segment.aborted.waiting()) >= BUFFERED_INDEX_ENTRIES {
            self.queue_index_entries();
        }
    }

    pub(super) fn queue_epochs(&mut self) {
        if std::mem::take(&mut self.epochs_unsaved) {
            self.queue.push(Step::Replace {
                file: LogFile::Epochs,
                bytes: self.epochs.encode(),
                // The epochs of the remote part cannot be found again in the local batches.
                sync: self.config.tier.is_some(),
            });
        }
    }

    /// Queues the last segment's buffered index entries.
    pub(super) fn queue_index_entries(&mut self) {
        for (file, (position, bytes)) in self.active_mut().hand_over_indexes() {
            if !bytes.is_empty() {
                self.queue.push(Step::Put { file, position, bytes });
            }
        }
    }

    pub(super) fn queue_snapshot(&mut self) {
        let end = self.end_offset();
        if self.snapshot.replace(end) != Some(end) {
            self.queue.push(Step::Put {
                file: LogFile::Snapshot(end),
                position: 0,
                bytes: self.producers.encode(),
            });
        }
    }

    fn must_roll(&self, batch: &BatchHeader, now_ms: i64) -> bool {
        let segment = self.active();
        // Age goes by the records' own timestamps, so that old data that is loaded in bulk is split by its age too.
        let age_ms = match segment.first_timestamp_ms {
            ..0 => now_ms.saturating_sub(self.active_since_ms.unwrap_or(now_ms)),
            first_ms => batch.max_timestamp_ms().saturating_sub(first_ms),
        };
        segment.end > segment.base()
            && (segment.size_bytes + batch.size_bytes() as u64 > self.config.max_segment_bytes()
                || age_ms > self.config.max_segment_ms() - self.jitter_ms()
                || segment.has_full_index(self.config.segment_index_bytes)
                || batch.last_offset() - segment.base() > MAX_RELATIVE_OFFSET)
    }

    /// How much earlier than `segment.ms` the last segment rolls. It is fixed for each segment of each log.
    fn jitter_ms(&self) -> i64 {
        let Ok(range_ms @ 1..) =
            u64::try_from(self.config.segment_jitter_ms.min(self.config.max_segment_ms()))
        else {
            return 0;
        };
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        let fraction = (self.jitter_seed ^ self.active().base().0 as u64).wrapping_mul(GOLDEN_RATIO);
        ((u128::from(fraction) * u128::from(range_ms)) >> 64) as i64
    }

    /// Completes the last segment's indexes before the next one's file exists, as Kafka's recovery assumes.
    fn roll(&mut self, base: Offset) {
        let old_base = self.active().base();
        self.active_mut().index_max_time();
        self.queue_index_entries();
        // Recovery trusts a segment that ends at the recovery point as soon as another follows it, so here the
        // indexes cannot wait for the next flush.
        if self.durability.reaches(base) {
            if self.active().last_aborted.is_some() {
                self.queue.push(Step::Sync(LogFile::TransactionIndex(old_base)));
            }
            self.queue.push(Step::Sync(LogFile::TimeIndex(old_base)));
            self.queue.push(Step::Sync(LogFile::OffsetIndex(old_base)));
        }
        // Recovery cannot tell the gap that a lost write leaves between two segments from one that a cleaner made.
        if self.config.compacted {
            self.queue.push(Step::Sync(LogFile::Records(old_base)));
            self.queue.push(Step::SyncNames);
        }
        self.queue_snapshot();
        self.queue.push(Step::CreateSegment(base));
        self.segments.push(Segment::empty(SegmentFile::new(&self.folder, base, 0)));
        self.active_since_ms = None;
    }
}
