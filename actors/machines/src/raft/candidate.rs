//! A voter that wants to lead. It first asks whether it would win, so that it cannot unseat a sound leader.

use std::collections::BTreeSet;

use klamm_protocol::NodeId;

use super::messages::Vote;
use super::{Effects, ElectionState, Raft, ReplicaKey, Role};

/// The answers in one round of either kind.
#[derive(Debug, Default)]
pub(super) struct Ballot {
    granted: BTreeSet<NodeId>,
    rejected: BTreeSet<NodeId>,
}

impl Ballot {
    pub(super) fn awaits(&self, voter: NodeId) -> bool {
        !self.granted.contains(&voter) && !self.rejected.contains(&voter)
    }
}

impl Raft {
    /// Stands for election without a timeout, if no other voter could be leading.
    pub(super) fn stand_if_alone(&mut self, effects: &mut Effects) {
        if self.membership().voters.is_only(self.local.key) {
            self.become_candidate(effects);
        }
    }

    /// One whose removal is not committed may hold the only log that can win, and then leads until it is.
    pub(super) fn may_stand(&self) -> bool {
        [Some(self.membership()), self.history.previous()]
            .into_iter()
            .flatten()
            .any(|membership| membership.voters.includes(self.local.key))
    }

    /// The epoch stays, and so does whatever was promised in it.
    pub(super) fn become_prospective(&mut self, effects: &mut Effects) {
        self.wait_for_election();
        self.enter(Role::Prospective(Ballot::default()), self.election, effects);
        self.count_vote(self.local.key.id, true, effects);
    }

    /// Goes back to the leader that it had, if any: the others still hear from it.
    pub(super) fn give_up_prospects(&mut self, effects: &mut Effects) {
        match self.election.leader.filter(|&leader| leader != self.local.key.id) {
            Some(leader) => self.become_follower(leader, self.election.epoch, effects),
            None => self.become_unattached(self.election.epoch, effects),
        }
    }

    pub(super) fn vote_request(&self, voter: ReplicaKey) -> Vote {
        let is_pre_vote = matches!(self.role, Role::Prospective(_));
        Vote {
            candidate: self.local.key,
            voter,
            epoch: self.election.epoch,
            log_end: self.log_end,
            is_pre_vote,
        }
    }

    /// A vote that binds is on its voter's disk by now.
    pub(super) fn count_vote(&mut self, voter: NodeId, is_granted: bool, effects: &mut Effects) {
        let (voters, may_win) = (&self.history.current().voters, self.may_back(self.log_end));
        let (Role::Prospective(ballot) | Role::Candidate(ballot)) = &mut self.role else { return };
        if voter == self.local.key.id && !voters.includes(self.local.key) {
            return;
        }
        if is_granted { &mut ballot.granted } else { &mut ballot.rejected }.insert(voter);
        let is_won = may_win && ballot.granted.len() >= voters.majority();
        let is_lost = voters.iter().count() - ballot.rejected.len() < voters.majority();
        match &mut self.role {
            Role::Prospective(_) if is_won => self.become_candidate(effects),
            Role::Prospective(_) if is_lost => self.give_up_prospects(effects),
            Role::Candidate(ballot) if is_won => {
                let granted = std::mem::take(&mut ballot.granted);
                self.become_leader(granted, effects);
            }
            _ => {}
        }
    }

    fn become_candidate(&mut self, effects: &mut Effects) {
        let unattached = ElectionState::unattached(self.election.epoch.next());
        let election = ElectionState { voted_for: Some(self.local.key), ..unattached };
        self.note_backed(self.log_end);
        self.wait_for_election();
        self.enter(Role::Candidate(Ballot::default()), election, effects);
    }
}
