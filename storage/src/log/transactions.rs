//! What a reader must know of a log's transactions: how far they are decided, and which were aborted.

use std::ops::Range;

use klamm_protocol::{ApiError, Offset, ProducerEpoch, ProducerId};

use super::Log;
use super::abort_check::check_once;
use crate::StorageError;
use crate::segment::{Aborted, Segment, vouch};

/// Reads the indexes of the segments whose aborts may reach into a read.
#[derive(Debug)]
pub struct AbortedJob {
    from: Offset,
    segments: Vec<Segment>,
    /// From the read's own on, if that one's aborts have yet to be checked.
    unchecked: Vec<Segment>,
}

impl Log {
    /// The last stable offset. The high watermark must not go back between two calls.
    pub fn stable_end(&mut self, high_watermark: Offset) -> Offset {
        self.producers.stable_end(high_watermark).max(self.start.min(high_watermark))
    }

    /// Whether the producer has a transaction open in this epoch. An older epoch is refused.
    pub fn is_in_transaction(&self, id: ProducerId, epoch: ProducerEpoch) -> Result<bool, ApiError> {
        self.producers.is_in_transaction(id, epoch)
    }

    /// For a [`Self::read`] at `from`. `None` if nothing can have been aborted since. It must run after the read.
    pub fn find_aborted(&self, from: Offset) -> Option<AbortedJob> {
        let below = self.segments_from(from).next()?.end;
        let later = &self.segments[self.segments.partition_point(|segment| segment.end <= from)..];
        let segments: Vec<_> = concerned(later, from..below).cloned().collect();
        let is_trusted = self.recent.holds(from) || !later[0].file.has_inherited_aborts();
        let unchecked = if is_trusted { Vec::new() } else { later.to_vec() };
        (!segments.is_empty() || !is_trusted).then_some(AbortedJob { from, segments, unchecked })
    }
}

impl AbortedJob {
    /// Blocks. Gives those that began before `below`, in the order of their markers.
    pub fn run(self, below: Offset) -> Result<Vec<Aborted>, StorageError> {
        vouch(&self.unchecked, check_once(&self.unchecked))?;
        vouch(&self.segments, aborted_within(&self.segments, self.from..below))
    }
}

/// The aborted transactions that overlap `offsets`.
pub(super) fn aborted_within(
    segments: &[Segment],
    offsets: Range<Offset>,
) -> Result<Vec<Aborted>, StorageError> {
    let mut found = Vec::new();
    for segment in concerned(segments, offsets.clone()) {
        for aborted in segment.aborted.lookup(&segment.file).after(|it| it.marker < offsets.start)? {
            found.extend(Some(aborted).filter(|it| it.first < offsets.end));
            if aborted.stable_end >= offsets.end {
                break;
            }
        }
    }
    Ok(found)
}

fn concerned(segments: &[Segment], offsets: Range<Offset>) -> impl Iterator<Item = &Segment> {
    let with_aborts = segments.iter().filter_map(|segment| Some((segment, segment.last_aborted?)));
    let mut is_complete = false;
    with_aborts
        .filter(move |(_, last)| last.marker >= offsets.start)
        .take_while(move |(_, last)| !std::mem::replace(&mut is_complete, last.stable_end >= offsets.end))
        .map(|(segment, _)| segment)
}
