//! One partition's log.
//!
//! A [`Log`] decides in memory and never blocks, apart from opening, truncating, swapping and closing. Whatever
//! else touches the disk is a job that it hands out, to be run on another thread.

mod abort_check;
mod append;
mod bookmarks;
mod cleaner;
mod config;
mod find_time;
mod flush;
mod listing;
mod open;
mod read;
mod recent;
mod region;
mod replay;
mod retention;
mod scrub;
mod shorten;
mod tier;
mod transactions;
mod upload;
mod write;

use std::sync::Arc;

use klamm_protocol::{LeaderEpoch, Offset, ProducerId, TopicPartition};

pub use self::append::{AppendError, Appended, UnfitBatch};
pub use self::cleaner::{Cleaned, Cleaning, CleaningLimits, Progress, Swap};
pub use self::config::LogConfig;
pub use self::find_time::{TimeJob, TimeQuery, TimedOffset};
use self::flush::Durability;
pub use self::flush::{Flush, FlushDue, Flushed};
pub use self::open::RecoveryHints;
pub use self::read::{Read, ReadJob};
use self::recent::RecentBatches;
pub use self::region::Region;
pub use self::retention::{Spared, TrimJob};
pub use self::scrub::{Scrub, Scrubbed};
pub use self::transactions::AbortedJob;
pub use self::upload::Upload;
use self::write::Queue;
pub use self::write::Write;
use crate::epochs::Epochs;
use crate::folder::Folder;
use crate::producers::Producers;
use crate::segment::Segment;
use crate::{History, LogDir, ProducerSummary, StorageError};

/// Its offsets keep this order: start, synced end, written end, end.
#[derive(Debug)]
pub struct Log {
    dir: Arc<LogDir>,
    name: TopicPartition,
    folder: Arc<Folder>,
    config: LogConfig,
    /// Never empty. The last one takes appends.
    segments: Vec<Segment>,
    start: Offset,
    /// The remote tier has all the local batches before this.
    copied_end: Offset,
    /// Local retention has given up the segments before this.
    local_floor: Offset,
    written_end: Offset,
    /// When the last segment first took a batch in this process. It stands in for missing timestamps.
    active_since_ms: Option<i64>,
    /// Differs between logs, so that they do not all roll at once.
    jitter_seed: u64,
    epochs: Epochs,
    /// The epochs differ from their file. It is written with the next batch: an epoch without one matters to nobody.
    epochs_unsaved: bool,
    producers: Producers,
    /// The offset of the newest producer snapshot that is queued or written.
    snapshot: Option<Offset>,
    queue: Queue,
    /// Where the last segment begins that a completed write has created.
    created_base: Offset,
    write_outstanding: bool,
    durability: Durability,
    recent: RecentBatches,
    /// When the last of the tombstones and markers that the cleaner has left may go.
    delete_horizon_ms: Option<i64>,
}

impl Log {
    /// A log that is no longer compacted takes nothing more from a pass that is under way.
    pub fn set_config(&mut self, config: LogConfig) {
        if self.config.compacted && !config.compacted {
            self.folder.begin_cleaning();
        }
        self.config = config;
        if config.tier.is_none() {
            self.forget_copies();
            self.hide_before(self.segments[0].base());
        }
    }

    pub fn start_offset(&self) -> Offset {
        self.start
    }

    /// Records before this, from the start on, are only in the remote tier.
    pub fn local_start_offset(&self) -> Offset {
        self.start.max(self.segments[0].base())
    }

    /// The offset that the next record will get.
    pub fn end_offset(&self) -> Offset {
        self.active().end
    }

    /// Everything before this is in the files, and survives the death of the process.
    pub fn written_end_offset(&self) -> Offset {
        self.written_end
    }

    /// Everything before this survives a loss of power. It is the recovery point.
    pub fn synced_end_offset(&self) -> Offset {
        self.durability.synced_end
    }

    /// The size of all batches, queued ones included.
    pub fn size_bytes(&self) -> u64 {
        self.segments.iter().map(|segment| segment.size_bytes).sum()
    }

    /// Notes that a leader's epoch begins at the log's end, unless it has begun already.
    pub fn begin_epoch(&mut self, epoch: LeaderEpoch) {
        self.epochs_unsaved |= self.epochs.assign(epoch, self.end_offset());
    }

    pub(crate) fn latest_epoch(&self) -> Option<LeaderEpoch> {
        self.epochs.latest()
    }

    /// The epoch of the last record, by which a leader tells whether this log has diverged from its own.
    pub fn last_record_epoch(&self) -> Option<LeaderEpoch> {
        self.epochs.at(self.end_offset() - 1)
    }

    /// The answer to OffsetForLeaderEpoch: the latest epoch up to `epoch`, and the offset at which it ends.
    pub fn end_offset_for_epoch(&self, epoch: LeaderEpoch) -> Option<(LeaderEpoch, Offset)> {
        self.epochs.end_of(epoch, self.end_offset())
    }

    pub fn epoch_for_offset(&self, offset: Offset) -> Option<LeaderEpoch> {
        self.epochs.at(offset)
    }

    /// The producers that the log remembers, in order of id.
    pub fn producers(&self) -> Vec<ProducerSummary> {
        self.producers.summaries()
    }

    pub fn remembers_batches_of(&self, id: ProducerId) -> bool {
        self.producers.has_batches_of(id)
    }

    /// Forgets producers whose last batch is `expiration_ms` old, as `producer.id.expiration.ms` asks.
    pub fn expire_producers(&mut self, now_ms: i64, expiration_ms: i64) {
        self.producers.expire(now_ms.saturating_sub(expiration_ms));
    }

    pub fn absorb_history(&mut self, history: History) {
        self.producers.absorb(history);
    }

    /// Gives back the memory that only a busy log needs.
    pub fn go_idle(&mut self) {
        self.recent = RecentBatches::default();
        self.queue.shrink();
        self.producers.shrink();
        self.active_mut().offsets.shrink();
        self.active_mut().times.shrink();
    }

    /// Writes what is queued, the indexes and a producer snapshot, and syncs whatever has changed. It blocks.
    pub fn close(mut self) -> Result<(), StorageError> {
        if self.write_outstanding {
            return Err(StorageError::unusable(
                self.folder.path(),
                "cannot close the log while a write is unfinished",
            ));
        }
        self.active_mut().index_max_time();
        self.queue_index_entries();
        if self.end_offset() > self.local_start_offset() {
            self.queue_snapshot();
        }
        self.bookmark(i64::MAX);
        self.write_now()?;
        self.flush_now()?;
        self.folder.set_clean(true);
        Ok(())
    }

    fn active(&self) -> &Segment {
        self.segments.last().expect("a log has a segment")
    }

    fn active_mut(&mut self) -> &mut Segment {
        self.segments.last_mut().expect("a log has a segment")
    }

    /// The segments that hold `offset` or anything later.
    fn segments_from(&self, offset: Offset) -> impl Iterator<Item = &Segment> {
        let passed = self.segments.partition_point(|segment| segment.end <= offset);
        self.segments[passed..].iter().filter(|segment| segment.written_bytes > 0)
    }
}
