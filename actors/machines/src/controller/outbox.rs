//! The records that the active controller has decided on, on their way to the log.
//!
//! One batch is out at a time, and what is decided meanwhile joins into the next. Raft writes records
//! of its own into the same log, and refuses a batch that does not begin where the log ends. With
//! only one out, a refused batch can be sent again, and none that depends on it gets ahead.

use std::collections::VecDeque;

use klamm_config::limits::controller::{MAX_BATCH_BYTES, MAX_RECORDS_PER_BATCH};
use klamm_protocol::Offset;
use klamm_protocol::records::metadata::VersionedRecord;

/// Records that are committed all together or not at all.
#[derive(Debug, Default)]
pub(super) struct Batch {
    pub records: Vec<VersionedRecord>,
    pub bytes: usize,
}

#[derive(Debug, Default)]
pub(super) struct Outbox {
    batches: VecDeque<Batch>,
    /// Where the first batch was to begin, if it is out.
    sent_at: Option<Offset>,
}

impl Batch {
    pub fn has_room_for(&self, records: usize, bytes: usize) -> bool {
        self.records.len() + records <= MAX_RECORDS_PER_BATCH && self.bytes + bytes <= MAX_BATCH_BYTES
    }
}

impl Outbox {
    pub fn push(&mut self, batch: Batch) {
        let is_last_out = self.sent_at.is_some() && self.batches.len() == 1;
        match self.batches.back_mut() {
            Some(last) if !is_last_out && last.has_room_for(batch.records.len(), batch.bytes) => {
                last.records.extend(batch.records);
                last.bytes += batch.bytes;
            }
            _ => self.batches.push_back(batch),
        }
    }

    /// The batch to send to a log that is committed up to `end`, unless one is out.
    pub fn send(&mut self, end: Offset) -> Option<Vec<VersionedRecord>> {
        let batch = self.batches.front().filter(|_| self.sent_at.is_none())?;
        self.sent_at = Some(end);
        Some(batch.records.clone())
    }

    /// A batch of Raft's is committed. It took the place of the one that is out, which was refused.
    pub fn displaced(&mut self) {
        self.sent_at = None;
    }

    /// Whether these committed records are the batch that is out, which is then done with.
    pub fn committed(&mut self, start: Offset, count: usize) -> bool {
        self.sent_at.take() == Some(start)
            && self.batches.pop_front().is_some_and(|batch| batch.records.len() == count)
    }
}
