//! A voter that asks to lead a new epoch.

use std::collections::BTreeSet;

use klamm_protocol::NodeId;

use super::{Effects, ElectionState, Raft, ReplicaKey, Role};

#[derive(Debug, Default)]
pub(super) struct Candidate {
    granted: BTreeSet<NodeId>,
}

impl Raft {
    /// Stands for election without a timeout, if no other voter could be leading.
    pub(super) fn stand_if_alone(&mut self, effects: &mut Effects) {
        if self.membership.voters.is_only(self.local.key) {
            let epoch = self.election.epoch.next();
            let election = ElectionState { epoch, leader: None, voted_for: Some(self.local.key) };
            self.enter(Role::Candidate(Candidate::default()), election, effects);
        }
    }

    /// Counts a vote that is on its voter's disk.
    pub(super) fn count_vote(&mut self, voter: ReplicaKey, effects: &mut Effects) {
        let Role::Candidate(candidate) = &mut self.role else { return };
        candidate.granted.insert(voter.id);
        if candidate.granted.len() >= self.membership.voters.majority() {
            let granted = std::mem::take(&mut candidate.granted);
            self.become_leader(granted, effects);
        }
    }
}
