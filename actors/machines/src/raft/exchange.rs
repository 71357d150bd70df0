//! Requests between replicas: which to send, how to answer one, and what an answer changes.
//!
//! The machine keeps no account of what is in flight. The caller has one request outstanding to each peer,
//! and asks for the next when that is answered or lost. A peer is a voter, the leader, or an address at which
//! to ask who leads, under an id that no node has.

use klamm_config::limits::quorum::{MAX_EPOCH_LEAP, MAX_PLAUSIBLE_EPOCH};
use klamm_protocol::{KafkaError, LeaderEpoch, NodeId};

use super::messages::{Answer, Epochs, Fetch, Fetched, Outcome, Request};
use super::{Effects, Follow, Leadership, Raft, ReplicaKey, Role};

impl Raft {
    /// What to send to a peer now, if anything.
    pub fn request_for(&self, peer: ReplicaKey) -> Option<Request> {
        if !self.is_durable || peer.id == self.local.key.id {
            return None;
        }
        let (leader, epoch) = (self.local.key.id, self.election.epoch);
        let fetch = (self.synced_end == self.log_end.offset).then_some(Request::Fetch(Fetch {
            replica: self.local.key,
            epoch,
            log_end: self.log_end,
        }));
        match &self.role {
            Role::Follower(_) if self.election.leader == Some(peer.id) => match self.download {
                Some(download) => self.piece_request(download).map(Request::FetchSnapshot),
                None => fetch,
            },
            Role::Follower(follower) => fetch.filter(|_| follower.is_in_doubt),
            // One that knows of no leader asks everybody.
            Role::Unattached => fetch,
            _ if self.membership().voters.get(peer.id).is_none() => None,
            Role::Prospective(ballot) | Role::Candidate(ballot) => {
                ballot.awaits(peer.id).then(|| Request::Vote(self.vote_request(peer)))
            }
            Role::Leader(role) => role
                .must_tell(peer.id, self.now_ms, self.timing)
                .then_some(Request::BeginEpoch { leader, voter: peer, epoch }),
            Role::Resigned(role) => role.must_tell(peer.id).then(|| Request::EndEpoch {
                leader,
                epoch,
                successors: role.successors().to_vec(),
            }),
        }
    }

    /// The answer may leave only once [`Self::is_durable`], or a crash could undo what it promises.
    pub fn answer(&mut self, request: &Request, log: &impl Epochs, effects: &mut Effects) -> Answer {
        let outcome = match request {
            Request::Vote(vote) => self.answer_vote(vote, effects),
            &Request::BeginEpoch { leader, voter, epoch } => {
                let is_meant = voter.names(self.local.key);
                let heard = self.hear_from(leader, epoch, effects);
                heard.and_then(|noted| if is_meant { Ok(noted) } else { Err(KafkaError::InvalidVoterKey) })
            }
            Request::EndEpoch { leader, epoch, successors } => {
                self.hear_from(*leader, *epoch, effects).inspect(|_| self.prepare_to_succeed(successors))
            }
            Request::Fetch(fetch) => self.answer_fetch(fetch, log, effects),
            Request::FetchSnapshot(fetch) => self.answer_fetch_snapshot(fetch),
        };
        Answer { leadership: self.leadership(), outcome }
    }

    /// `fetched` describes the batches that came with the answer, if any did.
    ///
    /// It gives `None` if the answer has led nowhere, and the caller should pause before it asks the same again.
    pub fn answered(
        &mut self,
        peer: ReplicaKey,
        request: &Request,
        answer: Answer,
        fetched: Option<Fetched>,
        log: &impl Epochs,
        effects: &mut Effects,
    ) -> Option<Follow> {
        // An answer counts only while its question is still the one to ask.
        let is_current = self.request_for(peer).as_ref() == Some(request);
        let before = (self.election, std::mem::discriminant(&self.role));
        self.learn(answer.leadership, effects);
        if !is_current || before != (self.election, std::mem::discriminant(&self.role)) {
            return Some(Follow::Nothing);
        }
        if answer.leadership.epoch != self.election.epoch {
            self.unanswered(peer);
            return None;
        }
        let is_fetch = matches!(request, Request::Fetch(_) | Request::FetchSnapshot(_));
        match (request, answer.outcome, &mut self.role, self.election.leader) {
            (Request::Vote(_), outcome, ..) => {
                self.count_vote(peer.id, outcome == Ok(Outcome::Vote { granted: true }), effects)
            }
            (Request::BeginEpoch { .. }, _, Role::Leader(leader), _) => {
                leader.note_told(peer.id, self.now_ms)
            }
            (Request::EndEpoch { .. }, _, Role::Resigned(resigned), _) => resigned.note_told(peer.id),
            (_, Ok(outcome), Role::Follower(_), Some(leader)) if is_fetch && leader == peer.id => {
                return self.follow(outcome, fetched, log, effects);
            }
            // The leader that it had given up on is there after all.
            (_, Ok(_), Role::Unattached, Some(leader)) if is_fetch && leader != self.local.key.id => {
                self.become_follower(leader, self.election.epoch, effects)
            }
            (Request::FetchSnapshot(_), ..) => {
                self.abandon_snapshot();
                return None;
            }
            _ => {
                self.unanswered(peer);
                return None;
            }
        }
        Some(Follow::Nothing)
    }

    /// A request was lost, or its answer made no sense.
    pub fn unanswered(&mut self, peer: ReplicaKey) {
        if self.election.leader == Some(peer.id) {
            self.doubt_leader();
        }
    }

    /// A peer's port, freshly resolved, refuses connections. If it led, it has stopped without saying so, and this
    /// voter stands in its turn. That cannot unseat a leader that the others still hear.
    pub fn refused(&mut self, peer: ReplicaKey) {
        self.unanswered(peer);
        if self.election.leader == Some(peer.id) && self.may_stand() {
            let voters = self.membership().voters.iter().map(|voter| voter.key.id);
            self.prepare_to_succeed(&Vec::from_iter(voters.filter(|&id| id != peer.id)));
        }
    }

    /// Takes up another replica's news of a later epoch, or of this epoch's leader.
    pub(super) fn learn(&mut self, news: Leadership, effects: &mut Effects) {
        if !self.is_plausible(news.epoch) {
            return;
        }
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

    fn is_plausible(&self, epoch: LeaderEpoch) -> bool {
        epoch.0 < self.election.epoch.0.saturating_add(MAX_EPOCH_LEAP).max(MAX_PLAUSIBLE_EPOCH)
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
        if contradicts || !self.is_plausible(epoch) || leader == self.local.key.id || leader < NodeId::ZERO {
            return Err(KafkaError::InvalidRequest);
        }
        self.learn(Leadership { epoch, leader: Some(leader) }, effects);
        Ok(Outcome::Noted)
    }
}
