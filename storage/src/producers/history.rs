//! Finds the batches that a producer wrote just before the one that a snapshot kept.

use klamm_config::limits::storage::MAX_PRODUCER_HISTORY_BYTES;
use klamm_protocol::batch::BatchHeader;
use klamm_protocol::{Offset, ProducerEpoch, ProducerId};

use super::{Producers, REMEMBERED_BATCHES, SeenBatch, Window};
use crate::StorageError;
use crate::segment::{Segment, vouch};

/// The search goes backwards by this much at a time, and forwards within each step.
const STEP_BYTES: u64 = 1 << 20;

/// A search through batch headers, backwards from a producer's oldest known batch.
#[derive(Debug)]
pub struct HistoryJob(Box<Search>);

/// What a [`HistoryJob`] found, for [`crate::Log::absorb_history`].
#[derive(Debug)]
pub struct History {
    id: ProducerId,
    epoch: ProducerEpoch,
    /// Oldest first.
    batches: Vec<SeenBatch>,
}

#[derive(Debug)]
struct Search {
    found: History,
    below: Offset,
    /// Newest first.
    segments: Vec<Segment>,
}

impl HistoryJob {
    pub(crate) fn new(id: ProducerId, epoch: ProducerEpoch, below: Offset, segments: &[Segment]) -> Self {
        let earlier =
            segments.iter().rev().filter(|segment| segment.base() < below && segment.written_bytes > 0);
        let mut behind_bytes = 0;
        let within_reach = earlier.enumerate().take_while(|(nth, segment)| {
            let reached = behind_bytes < MAX_PRODUCER_HISTORY_BYTES;
            behind_bytes += if *nth == 0 { 0 } else { segment.written_bytes };
            reached
        });
        let segments = within_reach.map(|(_, segment)| segment.clone()).collect();
        Self(Box::new(Search { found: History { id, epoch, batches: Vec::new() }, below, segments }))
    }

    pub fn run(self) -> Result<History, StorageError> {
        let Search { found, below, segments } = *self.0;
        vouch(&segments, Self::search(found, below, &segments))
    }

    fn search(mut found: History, below: Offset, segments: &[Segment]) -> Result<History, StorageError> {
        let mut searched_bytes = 0;
        for segment in segments {
            let (mut cursor, lookup) = (segment.cursor()?, segment.offset_lookup());
            segment.seek(&mut cursor, &lookup, below)?;
            let mut upper = cursor.position();
            while upper > 0 {
                if found.batches.len() + 1 >= REMEMBERED_BATCHES
                    || searched_bytes >= MAX_PRODUCER_HISTORY_BYTES
                {
                    return Ok(found);
                }
                cursor.rewind();
                segment.skip_ahead(&mut cursor, &lookup, below, upper.saturating_sub(STEP_BYTES))?;
                let (lower, mut step) = (cursor.position(), Vec::new());
                while cursor.position() < upper
                    && let Some(header) = cursor.header()?
                {
                    if found.wants(&header) {
                        step.drain(..step.len().saturating_sub(REMEMBERED_BATCHES));
                        step.push(SeenBatch::of(&header));
                    }
                    cursor.skip(&header);
                }
                found.batches.splice(..0, step);
                (searched_bytes, upper) = (searched_bytes + upper - lower, lower);
            }
        }
        Ok(found)
    }
}

impl History {
    fn wants(&self, header: &BatchHeader) -> bool {
        header.producer_id() == Some(self.id) && header.producer_epoch() == self.epoch && !header.is_control()
    }
}

impl Producers {
    pub fn absorb(&mut self, history: History) {
        let Some(producer) = self.known.get_mut(&history.id) else { return };
        if producer.epoch == history.epoch && std::mem::take(&mut producer.lacks_history) {
            producer.window = Window::of(&[&history.batches[..], &producer.window.batches()].concat());
        }
    }
}
