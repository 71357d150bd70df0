//! Checks an index of aborted transactions against the markers. It has no checksum, and nothing shows that it is missing.

use std::collections::{HashMap, VecDeque};

use klamm_protocol::batch::{BatchHeader, Marker};
use klamm_protocol::{Offset, ProducerId};

use crate::StorageError;
use crate::segment::{Aborted, Cursor, Segment};

#[derive(Debug, Default)]
pub(super) struct AbortCheck {
    /// The entries that no marker has accounted for yet.
    entries: VecDeque<Aborted>,
    /// Where each producer's open transaction was first seen, and where its last one ended.
    open: HashMap<ProducerId, Offset>,
    ended: HashMap<ProducerId, Offset>,
    is_wrong: bool,
}

/// Checks the first segment, and the others until its transactions have ended, unless that has been done. It blocks.
pub(super) fn check_once(segments: &[Segment]) -> Result<(), StorageError> {
    let Some(first) = segments.first().filter(|first| first.file.awaits_abort_check()) else { return Ok(()) };
    let mut check = AbortCheck::default();
    for segment in segments {
        check.begin(segment)?;
        let mut cursor = segment.cursor()?;
        let is_done = |check: &AbortCheck| {
            segment.base() >= first.end && check.open.values().all(|&at| at >= first.end)
        };
        while let Some(header) = cursor.header()?.filter(|_| !is_done(&check)) {
            check.pass(&mut cursor, &header)?;
            cursor.skip(&header);
        }
        // The index may be ahead of what is written.
        let reached = cursor.next_offset();
        if check.is_wrong || segment.base() < first.end && check.entries.iter().any(|it| it.marker < reached)
        {
            return Err(StorageError::misindexed(&segment.file.path(), segment.base()));
        } else if is_done(&check) {
            break;
        }
    }
    first.file.note_aborts_checked();
    Ok(())
}

impl AbortCheck {
    pub fn begin(&mut self, segment: &Segment) -> Result<(), StorageError> {
        self.entries = match segment.aborted.lookup(&segment.file).after(|_| false) {
            Err(error) if error.is_corruption() => VecDeque::new(),
            entries => entries?.collect(),
        };
        self.is_wrong |= self.entries.len() != segment.aborted.len();
        Ok(())
    }

    /// At the end of a segment.
    pub fn is_sound(&self) -> bool {
        !self.is_wrong && self.entries.is_empty()
    }

    /// For the batch at which the cursor stands.
    pub fn pass(&mut self, cursor: &mut Cursor<'_>, header: &BatchHeader) -> Result<(), StorageError> {
        match header.producer_id() {
            Some(producer) if header.is_control() => {
                let marker = Marker::of(&cursor.load(header)?).map_err(|what| cursor.corrupt(what))?;
                self.pass_marker(producer, header.base_offset(), marker);
            }
            Some(producer) if header.is_transactional() => {
                _ = self.open.entry(producer).or_insert(header.base_offset())
            }
            // A repair leaves such a batch in the place of those that were lost, and markers may have been among them.
            None if header.record_count() == 0 => self.open.clear(),
            _ => {}
        }
        Ok(())
    }

    /// `marker` is `None` if compaction has emptied it.
    fn pass_marker(&mut self, producer: ProducerId, offset: Offset, marker: Option<Marker>) {
        let (seen_from, last_end) = (self.open.remove(&producer), self.ended.insert(producer, offset));
        self.is_wrong |= match self.entries.pop_front_if(|it| it.marker == offset) {
            Some(entry) => {
                entry.producer != producer
                    || marker.is_some_and(|it| it.commits)
                    || entry.first > seen_from.unwrap_or(offset)
                    || Some(entry.first) <= last_end
                    || entry.stable_end > self.open.values().copied().min().unwrap_or(offset.next())
            }
            None => seen_from.is_some() && marker.is_some_and(|it| !it.commits),
        };
    }
}
