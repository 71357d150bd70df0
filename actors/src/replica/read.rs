//! What a replica answers when it is asked for records.

use klamm_machines::replication::Progress;
use klamm_protocol::{KafkaError, LeaderEpoch, Offset};
use klamm_storage::{AbortedJob, Log, Read};

#[derive(Debug, Clone, Copy)]
pub struct Lookup {
    pub from: Offset,
    /// The first batch is included however large it is. With `None`, no records are wanted.
    pub max_bytes: Option<usize>,
    /// The epoch of the record before `from`, if the reader wants to know whether its log has diverged.
    pub last_epoch: Option<LeaderEpoch>,
}

#[derive(Debug, Clone, Copy)]
pub enum Reader {
    /// A consumer that sees up to the high watermark.
    Uncommitted,
    /// One that sees up to the last stable offset, and must know which transactions were aborted.
    Committed,
    /// It sees what is written. A fetch reports its progress once, since it may be out of date after a wait.
    Follower { leader_epoch: LeaderEpoch, progress: Option<Progress> },
}

pub struct Found {
    pub log_start: Offset,
    pub high_watermark: Offset,
    pub stable_end: Offset,
    /// The end of what this reader may see.
    pub visible_end: Offset,
    /// Where the reader's last epoch really ends, if that is not where it thinks.
    pub diverging: Option<(LeaderEpoch, Offset)>,
    pub read: Read,
    pub aborted: Option<AbortedJob>,
}

impl Found {
    pub(super) fn with_aborted(self, log: &Log, from: Offset) -> Self {
        if matches!(self.read, Read::Empty) { self } else { Self { aborted: log.find_aborted(from), ..self } }
    }
}

impl Lookup {
    pub(super) fn in_log(
        self,
        log: &Log,
        high_watermark: Offset,
        stable_end: Offset,
        visible_end: Offset,
    ) -> Result<Found, KafkaError> {
        let log_start = log.start_offset();
        if self.from < log_start {
            return Err(KafkaError::OffsetOutOfRange);
        }
        let nothing = Found {
            log_start,
            high_watermark,
            stable_end,
            visible_end,
            diverging: None,
            read: Read::Empty,
            aborted: None,
        };
        if let Some(claimed) = self.last_epoch {
            let (epoch, end) = log.end_offset_for_epoch(claimed).ok_or(KafkaError::OffsetOutOfRange)?;
            if epoch < claimed || end < self.from {
                return Ok(Found { diverging: Some((epoch, end)), ..nothing });
            }
        }
        if self.from > log.end_offset() {
            return Err(KafkaError::OffsetOutOfRange);
        }
        let read =
            self.max_bytes.map_or(Read::Empty, |max_bytes| log.read(self.from, visible_end, max_bytes));
        Ok(Found { read, ..nothing })
    }
}
