//! Share groups' records (KIP-932): who holds which, at a partition's leader, and what a coordinator keeps of that.

mod acknowledge;
mod acquire;
mod partition;
mod spans;
mod state;
#[cfg(test)]
mod tests;

use std::fmt;

use klamm_protocol::records::shares::StateBatch;
use klamm_protocol::{FullName, PartitionId};

pub use self::acknowledge::check_acknowledgements;
pub use self::acquire::{Appetite, BatchSpan};
pub use self::partition::{Cause, DeadLetters, Progress, Rules, SharePartition};
pub use self::state::{Effect, ShareState, StateAnswer, StateRequest, identify, is_cold, is_update};

/// The start of a share partition that has not been read yet. `share.auto.offset.reset` then decides.
pub const UNKNOWN_START: i64 = -1;

/// The codes of a record's state.
const AVAILABLE: i8 = 0;
const ACKNOWLEDGED: i8 = 2;
const ARCHIVING: i8 = 3;
const ARCHIVED: i8 = 4;

/// One partition, as one group reads it. It prints as Kafka's key for finding its coordinator.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ShareKey {
    pub group: FullName,
    pub partition: PartitionId,
}

impl ShareKey {
    pub fn parse(key: &str) -> Option<Self> {
        let mut parts = key.rsplitn(3, ':');
        let partition =
            PartitionId { index: parts.next()?.parse().ok()?, topic: parts.next()?.parse().ok()? };
        Some(Self { group: FullName::new(parts.next()?), partition })
    }

    pub fn name(&self) -> FullName {
        FullName::new(&self.to_string())
    }
}

impl fmt::Display for ShareKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.group, self.partition.topic, self.partition.index)
    }
}

/// Each value is a state's code and a delivery count.
fn to_batches(spans: &spans::Spans<(i8, i16)>) -> Vec<StateBatch> {
    let batches = spans.iter().map(|(offsets, &(delivery_state, delivery_count))| StateBatch {
        first_offset: offsets.start,
        last_offset: offsets.end - 1,
        delivery_state,
        delivery_count,
    });
    batches.collect()
}
