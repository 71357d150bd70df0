//! A replica that copies the leader's log. One that is no voter does nothing else.

use klamm_protocol::{LeaderEpoch, NodeId, Offset};

use super::messages::{Epochs, LogEnd, Outcome};
use super::{Effects, ElectionState, Raft, Role};

#[derive(Debug)]
pub(super) struct Follower {
    /// Until then it has only heard of the leader, and does not stand in the way of another.
    pub has_fetched: bool,
}

/// What the caller must do to the log after an answer. It then syncs, and calls [`Raft::log_synced`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub enum Follow {
    Nothing,
    TruncateTo(Offset),
    /// The batches that came with the answer.
    Append,
}

impl Raft {
    pub(super) fn become_follower(&mut self, leader: NodeId, epoch: LeaderEpoch, effects: &mut Effects) {
        let voted_for = self.election.voted_for.filter(|_| epoch == self.election.epoch);
        self.deadline_ms = self.now_ms + self.timing.fetch_timeout_ms;
        let role = Role::Follower(Follower { has_fetched: false });
        self.enter(role, ElectionState { epoch, leader: Some(leader), voted_for }, effects);
    }

    /// The leader has resigned. Its successors stand one after another, so that they seldom split the vote.
    pub(super) fn prepare_to_succeed(&mut self, successors: &[NodeId]) {
        let Role::Follower(follower) = &mut self.role else { return };
        follower.has_fetched = false;
        let delay_ms = match successors.iter().position(|&id| id == self.local.key.id) {
            Some(0) => 0,
            Some(place) => self.timing.election_backoff_max_ms >> (successors.len() - place).min(63),
            None => self.timing.election_backoff_max_ms,
        };
        self.deadline_ms = self.deadline_ms.min(self.now_ms + delay_ms);
    }

    /// An answer that no sound leader would give changes nothing, and does not count as a sign of life.
    pub(super) fn follow(
        &mut self,
        outcome: Outcome,
        fetched: Option<LogEnd>,
        log: &impl Epochs,
        effects: &mut Effects,
    ) -> Follow {
        let action = match outcome {
            Outcome::Diverging(leaders) => {
                let offset = log.end_of(leaders.epoch).offset.min(leaders.offset);
                if offset >= self.log_end.offset || offset < self.high_watermark.unwrap_or(Offset::ZERO) {
                    return Follow::Nothing;
                }
                (self.log_end, self.synced_end) = (log.cut_at(offset), offset);
                Follow::TruncateTo(offset)
            }
            Outcome::Records { high_watermark } => {
                if let Some(end) = fetched {
                    if end.offset <= self.log_end.offset
                        || !(self.log_end.epoch..=self.election.epoch).contains(&end.epoch)
                    {
                        return Follow::Nothing;
                    }
                    self.log_end = end;
                }
                if let Some(committed) = high_watermark {
                    self.commit(committed.min(self.log_end.offset), effects);
                }
                if fetched.is_some() { Follow::Append } else { Follow::Nothing }
            }
            Outcome::Vote { .. } | Outcome::Noted => return Follow::Nothing,
        };
        self.role = Role::Follower(Follower { has_fetched: true });
        self.deadline_ms = self.now_ms + self.timing.fetch_timeout_ms;
        action
    }
}
