//! The one replica that appends in an epoch, and decides what is committed.

use std::collections::{BTreeMap, BTreeSet};

use klamm_protocol::records::control::{ControlRecord, LeaderChangeMessage, LeaderChangeVoter};
use klamm_protocol::{KafkaError, LeaderEpoch, NodeId, Offset};

use super::messages::{Epochs, Fetch, LogEnd, Outcome};
use super::{Effect, Effects, ElectionState, Raft, ReplicaKey, Role, Timing};

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum AppendRefused {
    #[error("this node does not lead the metadata log in epoch {0}")]
    NotLeader(LeaderEpoch),
    #[error("the records were prepared for offset {expected}, but the metadata log ends at {actual}")]
    WrongOffset { expected: Offset, actual: Offset },
}

#[derive(Debug, Default)]
pub(super) struct Leader {
    elected_by: BTreeSet<NodeId>,
    /// The offset of the epoch's first record, which waits until the election is on disk.
    epoch_start: Option<Offset>,
    /// How much of the log each voter has synced.
    synced: BTreeMap<NodeId, Offset>,
    /// When each other voter last fetched.
    fetched_ms: BTreeMap<NodeId, i64>,
    /// When each last showed that it knows of this epoch.
    told_ms: BTreeMap<NodeId, i64>,
}

impl Leader {
    pub(super) fn has_begun(&self) -> bool {
        self.epoch_start.is_some()
    }

    pub(super) fn synced_by(&self, voter: NodeId) -> Option<Offset> {
        self.synced.get(&voter).copied()
    }

    /// A voter that has gone quiet is told again: it may have restarted, and not know whom to fetch from.
    pub(super) fn must_tell(&self, voter: NodeId, now_ms: i64, timing: Timing) -> bool {
        self.told_ms.get(&voter).is_none_or(|told_ms| now_ms - told_ms >= timing.fetch_timeout_ms / 2)
    }

    pub(super) fn note_told(&mut self, voter: NodeId, now_ms: i64) {
        self.told_ms.insert(voter, now_ms);
    }
}

impl Raft {
    /// Makes room for `count` records that were prepared against a log ending at `expected_end`, and
    /// returns the new end. The caller appends them as one batch.
    pub fn append(
        &mut self,
        epoch: LeaderEpoch,
        expected_end: Offset,
        count: usize,
    ) -> Result<Offset, AppendRefused> {
        let leadership = self.leadership();
        if leadership.epoch != epoch || leadership.leader != Some(self.local.key.id) {
            return Err(AppendRefused::NotLeader(epoch));
        }
        if expected_end != self.log_end.offset {
            return Err(AppendRefused::WrongOffset { expected: expected_end, actual: self.log_end.offset });
        }
        self.extend_log(count);
        Ok(self.log_end.offset)
    }

    pub(super) fn become_leader(&mut self, elected_by: BTreeSet<NodeId>, effects: &mut Effects) {
        let leader = Leader { elected_by, ..Leader::default() };
        self.deadline_ms = self.quorum_deadline_ms(self.now_ms);
        let election = ElectionState { leader: Some(self.local.key.id), voted_for: None, ..self.election };
        self.enter(Role::Leader(leader), election, effects);
    }

    /// Opens the epoch with a control batch, whose commit also commits all that earlier leaders left.
    pub(super) fn begin_epoch(&mut self, effects: &mut Effects) {
        let Role::Leader(leader @ Leader { epoch_start: None, .. }) = &mut self.role else { return };
        leader.epoch_start = Some(self.log_end.offset);

        let named = |id: NodeId| LeaderChangeVoter { voter_id: id.0, ..Default::default() };
        let mut records = vec![ControlRecord::LeaderChange(LeaderChangeMessage {
            leader_id: self.local.key.id.0,
            voters: self.membership.voters.iter().map(|voter| named(voter.key.id)).collect(),
            granting_voters: leader.elected_by.iter().copied().map(named).collect(),
            ..Default::default()
        })];
        records.extend(self.membership.restate(&self.local));

        self.extend_log(records.len());
        effects.push(Effect::AppendControl { epoch: self.election.epoch, records });
        self.announce(effects);
    }

    pub(super) fn answer_fetch(
        &mut self,
        fetch: &Fetch,
        log: &impl Epochs,
        effects: &mut Effects,
    ) -> Result<Outcome, KafkaError> {
        let leader = match &mut self.role {
            _ if fetch.epoch < self.election.epoch => return Err(KafkaError::FencedLeaderEpoch),
            _ if fetch.epoch > self.election.epoch => return Err(KafkaError::UnknownLeaderEpoch),
            _ if fetch.replica.id == self.local.key.id => return Err(KafkaError::InvalidRequest),
            Role::Leader(leader) if leader.has_begun() => leader,
            _ => return Err(KafkaError::NotLeaderOrFollower),
        };
        let is_voter = self.membership.voters.includes(fetch.replica);
        if is_voter {
            leader.fetched_ms.insert(fetch.replica.id, self.now_ms);
            leader.note_told(fetch.replica.id, self.now_ms);
            let mut times_ms: Vec<i64> = leader.fetched_ms.values().copied().collect();
            times_ms.sort_unstable_by(|a, b| b.cmp(a));
            // The leader is one of the majority, and there is another voter.
            if let Some(&heard_ms) = times_ms.get(self.membership.voters.majority() - 2) {
                self.deadline_ms = self.quorum_deadline_ms(heard_ms);
            }
        }
        let own = log.end_of(fetch.log_end.epoch);
        if own.epoch != fetch.log_end.epoch || own.offset < fetch.log_end.offset {
            return Ok(Outcome::Diverging(own));
        }
        if is_voter {
            self.note_progress(fetch.replica, fetch.log_end.offset, effects);
        }
        Ok(Outcome::Records { high_watermark: self.high_watermark })
    }

    /// Moves the high watermark to what a majority has synced.
    ///
    /// It stands still until that includes a record of this epoch: until then, a later leader could
    /// still overwrite what a majority holds.
    pub(super) fn note_progress(&mut self, voter: ReplicaKey, synced_end: Offset, effects: &mut Effects) {
        let Role::Leader(Leader { epoch_start: Some(epoch_start), synced, .. }) = &mut self.role else {
            return;
        };
        synced.insert(voter.id, synced_end);
        let mut ends: Vec<Offset> = synced.values().copied().collect();
        ends.sort_unstable_by(|a, b| b.cmp(a));
        let Some(&reached) = ends.get(self.membership.voters.majority() - 1) else { return };
        if reached > *epoch_start {
            self.commit(reached, effects);
        }
    }

    /// A leader that a majority has not fetched from for this long resigns, since they may have chosen another.
    fn quorum_deadline_ms(&self, heard_ms: i64) -> i64 {
        let is_alone = self.membership.voters.is_only(self.local.key);
        if is_alone { i64::MAX } else { heard_ms + self.timing.fetch_timeout_ms * 3 / 2 }
    }

    fn extend_log(&mut self, records: usize) {
        self.log_end = LogEnd { epoch: self.election.epoch, offset: self.log_end.offset + records as i64 };
    }
}
