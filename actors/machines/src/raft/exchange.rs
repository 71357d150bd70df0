//! Requests between replicas: which to send, how to answer one, and what an answer changes.
//!
//! The machine keeps no account of what is in flight. The caller has one request outstanding to each voter,
//! and asks for the next when that is answered or lost.

use klamm_protocol::{KafkaError, LeaderEpoch, NodeId};

use super::messages::{Answer, Epochs, Fetch, LogEnd, Outcome, Request};
use super::{Effects, Follow, Leadership, Raft, ReplicaKey, Role};

impl Raft {
    /// What to send to another voter now, if anything.
    pub fn request_for(&self, voter: ReplicaKey) -> Option<Request> {
        if !self.is_durable || voter.id == self.local.key.id {
            return None;
        }
        let (leader, epoch) = (self.local.key.id, self.election.epoch);
        match &self.role {
            Role::Prospective(ballot) | Role::Candidate(ballot) => {
                ballot.awaits(voter.id).then(|| Request::Vote(self.vote_request(voter)))
            }
            Role::Leader(role) => role
                .must_tell(voter.id, self.now_ms, self.timing)
                .then_some(Request::BeginEpoch { leader, epoch }),
            Role::Resigned(role) => role.must_tell(voter.id).then(|| Request::EndEpoch {
                leader,
                epoch,
                successors: role.successors().to_vec(),
            }),
            Role::Follower(_) if self.election.leader != Some(voter.id) => None,
            // One that knows of no leader asks everybody.
            Role::Follower(_) | Role::Unattached => (self.synced_end == self.log_end.offset)
                .then_some(Request::Fetch(Fetch { replica: self.local.key, epoch, log_end: self.log_end })),
        }
    }

    /// The answer may leave only once [`Self::is_durable`], or a crash could undo what it promises.
    pub fn answer(&mut self, request: &Request, log: &impl Epochs, effects: &mut Effects) -> Answer {
        let outcome = match request {
            Request::Vote(vote) => self.answer_vote(vote, effects),
            &Request::BeginEpoch { leader, epoch } => self.hear_from(leader, epoch, effects),
            Request::EndEpoch { leader, epoch, successors } => {
                self.hear_from(*leader, *epoch, effects).inspect(|_| self.prepare_to_succeed(successors))
            }
            Request::Fetch(fetch) => self.answer_fetch(fetch, log, effects),
        };
        Answer { leadership: self.leadership(), outcome }
    }

    /// `fetched` is where the log would end with the batches that came with the answer, if any did.
    pub fn answered(
        &mut self,
        voter: ReplicaKey,
        request: &Request,
        answer: Answer,
        fetched: Option<LogEnd>,
        log: &impl Epochs,
        effects: &mut Effects,
    ) -> Follow {
        // An answer counts only while its question is still the one to ask.
        let is_current = self.request_for(voter).as_ref() == Some(request);
        let before = (self.election, std::mem::discriminant(&self.role));
        self.learn(answer.leadership, effects);
        let has_moved_on = before != (self.election, std::mem::discriminant(&self.role));
        if !is_current || has_moved_on || answer.leadership.epoch != self.election.epoch {
            return Follow::Nothing;
        }
        match (request, answer.outcome, &mut self.role) {
            (Request::Vote(_), outcome, _) => {
                self.count_vote(voter.id, outcome == Ok(Outcome::Vote { granted: true }), effects)
            }
            (Request::BeginEpoch { .. }, _, Role::Leader(leader)) => leader.note_told(voter.id, self.now_ms),
            (Request::EndEpoch { .. }, _, Role::Resigned(resigned)) => resigned.note_told(voter.id),
            (Request::Fetch(_), Ok(outcome), Role::Follower(_)) => {
                return self.follow(outcome, fetched, log, effects);
            }
            _ => {}
        }
        Follow::Nothing
    }

    /// Takes up another replica's news of a later epoch, or of this epoch's leader.
    pub(super) fn learn(&mut self, news: Leadership, effects: &mut Effects) {
        let is_later = news.epoch > self.election.epoch;
        match news.leader.filter(|&leader| leader != self.local.key.id) {
            Some(leader)
                if is_later || news.epoch == self.election.epoch && self.election.leader.is_none() =>
            {
                self.become_follower(leader, news.epoch, effects)
            }
            None if is_later => self.become_unattached(news.epoch, effects),
            _ => {}
        }
    }

    fn hear_from(
        &mut self,
        leader: NodeId,
        epoch: LeaderEpoch,
        effects: &mut Effects,
    ) -> Result<Outcome, KafkaError> {
        if epoch < self.election.epoch {
            return Err(KafkaError::FencedLeaderEpoch);
        }
        let contradicts =
            epoch == self.election.epoch && self.election.leader.is_some_and(|known| known != leader);
        if contradicts || leader == self.local.key.id {
            return Err(KafkaError::InvalidRequest);
        }
        self.learn(Leadership { epoch, leader: Some(leader) }, effects);
        Ok(Outcome::Noted)
    }
}
