//! What a replica answers when it is asked for records.

use klamm_protocol::{KafkaError, LeaderEpoch, Offset};
use klamm_storage::{Log, Read};

#[derive(Debug, Clone, Copy)]
pub struct Lookup {
    pub from: Offset,
    /// The first batch is included however large it is.
    pub max_bytes: usize,
    /// The epoch of the record before `from`, if the reader wants to know whether its log has diverged.
    pub last_epoch: Option<LeaderEpoch>,
}

pub struct Found {
    pub log_start: Offset,
    pub high_watermark: Offset,
    /// Where the reader's last epoch really ends, if that is not where it thinks.
    pub diverging: Option<(LeaderEpoch, Offset)>,
    pub read: Read,
}

impl Lookup {
    pub(super) fn in_log(self, log: &Log, high_watermark: Offset) -> Result<Found, KafkaError> {
        let log_start = log.start_offset();
        if self.from < log_start {
            return Err(KafkaError::OffsetOutOfRange);
        }
        if let Some(claimed) = self.last_epoch {
            let (epoch, end) = log.end_offset_for_epoch(claimed).ok_or(KafkaError::OffsetOutOfRange)?;
            if epoch < claimed || end < self.from {
                return Ok(Found {
                    log_start,
                    high_watermark,
                    diverging: Some((epoch, end)),
                    read: Read::Empty,
                });
            }
        }
        if self.from > log.end_offset() {
            return Err(KafkaError::OffsetOutOfRange);
        }
        let read = log.read(self.from, high_watermark, self.max_bytes);
        Ok(Found { log_start, high_watermark, diverging: None, read })
    }
}
