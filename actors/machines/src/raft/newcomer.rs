//! A voter that began on a blank disk. It may be new, or it may have lost records that were committed with its help.
//!
//! Its short log would let it vote for any candidate. So until it has caught up with a leader, it backs only
//! one that cannot lack what it lost. The voters of a dynamic quorum are named with their disks, but
//! formatting can give a new disk the old id, and a static quorum knows no disks at all.

use std::collections::BTreeMap;

use klamm_protocol::{NodeId, Offset};

use super::{Effects, ElectionState, LogEnd, Raft};

#[derive(Debug, Default)]
pub(super) struct Newcomer {
    /// What the other voters have said of their logs, in asking for votes.
    log_ends: BTreeMap<NodeId, LogEnd>,
    /// The first high watermark that it heard of. What it has lost and still matters lies below.
    target: Option<Offset>,
}

impl Raft {
    pub(super) fn note_log_end(&mut self, voter: NodeId, end: LogEnd) {
        if let Some(newcomer) = &mut self.newcomer
            && self.history.current().voters.get(voter).is_some()
        {
            newcomer.log_ends.insert(voter, end);
        }
    }

    /// Whether this replica may help to elect a log that ends at `end`: one that begins a new cluster, or one
    /// that is as complete as that of every other voter.
    pub fn may_back(&self, end: LogEnd) -> bool {
        let Some(Newcomer { log_ends, .. }) = &self.newcomer else { return true };
        let has_heard_all = self.other_voters().iter().all(|voter| log_ends.contains_key(voter));
        log_ends.values().all(|other| *other <= end) && (end.offset == Offset::ZERO || has_heard_all)
    }

    /// A majority had empty logs, so nothing was ever committed.
    pub(super) fn note_backed(&mut self, end: LogEnd) {
        self.newcomer.take_if(|_| end.offset == Offset::ZERO);
    }

    pub(super) fn note_target(&mut self, high_watermark: Offset) {
        if let Some(newcomer) = &mut self.newcomer {
            newcomer.target.get_or_insert(high_watermark);
        }
    }

    pub(super) fn settle_in(&mut self, effects: &mut Effects) {
        let synced_end = self.synced_end;
        if self.newcomer.take_if(|newcomer| newcomer.target.is_some_and(|to| synced_end >= to)).is_some() {
            self.persist(ElectionState { is_newcomer: false, ..self.election }, effects);
        }
    }
}
