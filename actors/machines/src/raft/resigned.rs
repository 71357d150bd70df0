//! A leader that has stepped down. It stays in its epoch, but takes no more records.

use std::collections::BTreeSet;

use klamm_protocol::{LeaderEpoch, NodeId};

use super::{Effects, Raft, Role};

#[derive(Debug)]
pub(super) struct Resigned {
    /// The other voters, those with the most complete logs first.
    successors: Vec<NodeId>,
    told: BTreeSet<NodeId>,
}

impl Resigned {
    pub(super) fn new(successors: Vec<NodeId>) -> Self {
        Self { successors, told: BTreeSet::new() }
    }

    pub(super) fn successors(&self) -> &[NodeId] {
        &self.successors
    }

    pub(super) fn must_tell(&self, voter: NodeId) -> bool {
        !self.told.contains(&voter)
    }

    pub(super) fn note_told(&mut self, voter: NodeId) {
        self.told.insert(voter);
    }
}

impl Raft {
    /// Gives up leading `epoch`. A request about any other epoch is stale, and does nothing.
    ///
    /// Nothing is persisted: a replica that finds itself leader on disk comes back resigned.
    pub fn resign(&mut self, epoch: LeaderEpoch, effects: &mut Effects) {
        if let Role::Leader(leader) = &self.role
            && epoch == self.election.epoch
        {
            let mut successors = self.other_voters();
            let synced_by = |id| leader.fetchers.of(self.membership().voters.get(id)?.key).end;
            successors.sort_by_key(|&voter| std::cmp::Reverse(synced_by(voter)));
            self.wait_for_election();
            self.enter(Role::Resigned(Resigned::new(successors)), self.election, effects);
            self.stand_if_alone(effects);
        }
    }
}
