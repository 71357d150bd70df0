//! A replica that knows of no leader, and how any replica answers a call for votes.

use klamm_protocol::{KafkaError, LeaderEpoch, NodeId};

use super::messages::{Outcome, Vote};
use super::{Effects, ElectionState, Leadership, Raft, Role};

impl Raft {
    pub(super) fn become_unattached(&mut self, epoch: LeaderEpoch, effects: &mut Effects) {
        // A candidate that cannot win must not keep putting off the turn of one that can.
        if !matches!(self.role, Role::Unattached) {
            self.wait_for_election();
        }
        let election =
            if epoch == self.election.epoch { self.election } else { ElectionState::unattached(epoch) };
        self.enter(Role::Unattached, election, effects);
    }

    pub(super) fn answer_vote(&mut self, vote: &Vote, effects: &mut Effects) -> Result<Outcome, KafkaError> {
        // A candidate has begun an epoch in which nothing can have been written.
        let is_from_the_future =
            vote.log_end.epoch > vote.epoch || vote.log_end.epoch == vote.epoch && !vote.is_pre_vote;
        if is_from_the_future || !vote.log_end.is_possible() || vote.candidate.id < NodeId::ZERO {
            return Err(KafkaError::InvalidRequest);
        }
        self.learn(Leadership { epoch: vote.epoch, leader: None }, effects);
        if vote.epoch != self.election.epoch {
            return Err(KafkaError::FencedLeaderEpoch);
        }
        // On a new disk this is another replica, which has lost what the voter of that name had promised.
        if !vote.voter.names(self.local.key) {
            return Err(KafkaError::InvalidVoterKey);
        }

        self.note_log_end(vote.candidate.id, vote.log_end);
        let is_complete = vote.log_end >= self.log_end && self.may_back(vote.log_end);
        let granted = match (&self.role, self.election.voted_for) {
            (Role::Leader(_), _) => false,
            (Role::Follower(follower), _) => {
                vote.is_pre_vote && is_complete && !follower.vouches_for_leader(self.now_ms, self.timing)
            }
            _ if vote.is_pre_vote => is_complete,
            (Role::Candidate(_) | Role::Resigned(_), _) => false,
            (_, Some(chosen)) => chosen.names(vote.candidate),
            (_, None) => is_complete && self.election.leader.is_none(),
        };
        if granted && !vote.is_pre_vote && self.election.voted_for.is_none() {
            self.note_backed(vote.log_end);
            self.wait_for_election();
            self.enter(
                Role::Unattached,
                ElectionState { voted_for: Some(vote.candidate), ..self.election },
                effects,
            );
        }
        Ok(Outcome::Vote { granted })
    }
}
