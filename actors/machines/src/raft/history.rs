//! The voters count from the moment that their record is in the log, so a truncation can bring earlier ones back.

use klamm_protocol::Offset;
use klamm_protocol::records::control::ControlRecord;

use super::Membership;

#[derive(Debug)]
pub(super) struct History {
    committed: Membership,
    /// Each with the offset of its record, which is not known to be committed.
    pending: Vec<(Offset, Membership)>,
}

impl History {
    pub(super) fn new(committed: Membership) -> Self {
        Self { committed, pending: Vec::new() }
    }

    pub(super) fn current(&self) -> &Membership {
        self.pending.last().map_or(&self.committed, |(_, membership)| membership)
    }

    /// What the latest change replaced, for as long as that change may be undone.
    pub(super) fn previous(&self) -> Option<&Membership> {
        let (_, earlier) = self.pending.split_last()?;
        Some(earlier.last().map_or(&self.committed, |(_, membership)| membership))
    }

    pub(super) fn apply(&mut self, offset: Offset, record: &ControlRecord) {
        if matches!(record, ControlRecord::KRaftVersion(_) | ControlRecord::Voters(_)) {
            let mut membership = self.current().clone();
            membership.apply(record);
            self.pending.push((offset, membership));
        }
    }

    pub(super) fn commit(&mut self, high_watermark: Offset) {
        let settled = self.pending.partition_point(|(offset, _)| *offset < high_watermark);
        if let Some((_, membership)) = self.pending.drain(..settled).next_back() {
            self.committed = membership;
        }
    }

    pub(super) fn truncate(&mut self, end: Offset) {
        self.pending.retain(|(offset, _)| *offset < end);
    }

    /// A snapshot with these records has replaced the log.
    pub(super) fn restore(&mut self, records: &[ControlRecord]) {
        self.pending.clear();
        records.iter().for_each(|record| self.committed.apply(record));
    }
}
