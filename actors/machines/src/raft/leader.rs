//! The one replica that appends in an epoch, and decides what is committed.

use std::collections::{BTreeMap, BTreeSet};

use klamm_protocol::records::control::{ControlRecord, LeaderChangeMessage, LeaderChangeVoter};
use klamm_protocol::{KafkaError, LeaderEpoch, NodeId, Offset};

use super::messages::{Epochs, Fetch, FetchSnapshot, LogEnd, Outcome};
use super::progress::Fetchers;
use super::{Effect, Effects, ElectionState, Raft, ReplicaKey, Role, Timing, Voter};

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
    pub fetchers: Fetchers,
    /// When it was elected, or last changed the voters.
    pub since_ms: i64,
    /// Since when its own disk has had records to sync, and has synced none.
    pub stalled_since_ms: Option<i64>,
    /// What the voters have said of themselves in this epoch.
    pub introduced: BTreeMap<NodeId, Voter>,
    /// When each voter last showed that it knows of this epoch.
    told_ms: BTreeMap<NodeId, i64>,
}

impl Leader {
    pub(super) fn has_begun(&self) -> bool {
        self.epoch_start.is_some()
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

    /// The high watermark, once this leader has committed a record of its own. An older one may be out of date.
    pub fn epoch_high_watermark(&self) -> Option<Offset> {
        let Role::Leader(Leader { epoch_start: Some(epoch_start), .. }) = self.role else { return None };
        self.high_watermark.filter(|committed| *committed > epoch_start)
    }

    pub(super) fn become_leader(&mut self, elected_by: BTreeSet<NodeId>, effects: &mut Effects) {
        let leader = Leader { elected_by, since_ms: self.now_ms, ..Leader::default() };
        let election = ElectionState { leader: Some(self.local.key.id), voted_for: None, ..self.election };
        self.newcomer = None;
        self.enter(Role::Leader(leader), election, effects);
        self.watch_quorum();
    }

    /// Opens the epoch with a control batch, whose commit also commits all that earlier leaders left.
    pub(super) fn begin_epoch(&mut self, effects: &mut Effects) {
        let Role::Leader(leader @ Leader { epoch_start: None, .. }) = &mut self.role else { return };
        leader.epoch_start = Some(self.log_end.offset);

        let membership = self.history.current();
        let named = |id: NodeId| LeaderChangeVoter { voter_id: id.0, ..Default::default() };
        let mut records = vec![ControlRecord::LeaderChange(LeaderChangeMessage {
            leader_id: self.local.key.id.0,
            voters: membership.voters.iter().map(|voter| named(voter.key.id)).collect(),
            granting_voters: leader.elected_by.iter().copied().map(named).collect(),
            ..Default::default()
        })];
        records.extend(membership.restate(&self.local));
        self.append_control(records, effects);
        self.announce(effects);
    }

    pub(super) fn append_control(&mut self, records: Vec<ControlRecord>, effects: &mut Effects) {
        for record in &records {
            self.history.apply(self.log_end.offset, record);
            self.extend_log(1);
        }
        effects.push(Effect::AppendControl { epoch: self.election.epoch, records });
    }

    pub(super) fn as_leader_of(&self, epoch: LeaderEpoch) -> Result<&Leader, KafkaError> {
        match &self.role {
            _ if epoch < self.election.epoch => Err(KafkaError::FencedLeaderEpoch),
            _ if epoch > self.election.epoch => Err(KafkaError::UnknownLeaderEpoch),
            Role::Leader(leader) if leader.has_begun() => Ok(leader),
            _ => Err(KafkaError::NotLeaderOrFollower),
        }
    }

    pub(super) fn answer_fetch(
        &mut self,
        &Fetch { replica, epoch, log_end }: &Fetch,
        log: &impl Epochs,
        effects: &mut Effects,
    ) -> Result<Outcome, KafkaError> {
        self.as_leader_of(epoch)?;
        if !log_end.is_possible() || log_end.epoch > epoch {
            return Err(KafkaError::InvalidRequest);
        }
        let (start, own) = (log.start(), log.end_of(log_end.epoch));
        // For an empty log, a snapshot is the shorter way even where the records are still there.
        let needs_snapshot =
            log_end.offset == Offset::ZERO || log_end.offset < start.offset || log_end.epoch < start.epoch;
        let detour = match log.latest_snapshot() {
            Some(snapshot) if needs_snapshot => Some(Outcome::Snapshot(snapshot)),
            _ if own.epoch != log_end.epoch || own.offset < log_end.offset => Some(Outcome::Diverging(own)),
            _ => None,
        };
        self.note_fetch(replica, detour.is_none().then_some(log_end.offset));
        self.advance_high_watermark(effects);
        // That may have committed its own removal.
        self.as_leader_of(epoch)?;
        Ok(detour.unwrap_or(Outcome::Records { high_watermark: self.epoch_high_watermark() }))
    }

    pub(super) fn answer_fetch_snapshot(&mut self, fetch: &FetchSnapshot) -> Result<Outcome, KafkaError> {
        self.as_leader_of(fetch.epoch)?;
        self.note_fetch(fetch.replica, None);
        Ok(Outcome::Noted)
    }

    /// Moves the high watermark to what a majority has synced.
    ///
    /// It stands still until that includes a record of this epoch: until then, a later leader could
    /// still overwrite what a majority holds.
    pub(super) fn advance_high_watermark(&mut self, effects: &mut Effects) {
        let Role::Leader(Leader { epoch_start: Some(epoch_start), .. }) = self.role else { return };
        let mut ends: Vec<_> = self.voter_progress().iter().map(|voter| voter.end).collect();
        ends.sort_unstable_by(|a, b| b.cmp(a));
        let reached = ends[self.membership().voters.majority() - 1];
        let Some(reached) = reached.filter(|reached| *reached > epoch_start) else { return };
        self.commit(reached, effects);
        if !self.may_stand() {
            self.resign(self.election.epoch, effects);
        }
    }

    /// A leader that a majority has not fetched from for a while resigns, since they may have chosen another.
    /// So does one whose disk is full or hangs, since the others can go on without it.
    pub(super) fn watch_quorum(&mut self) {
        let Role::Leader(Leader { since_ms, stalled_since_ms, .. }) = self.role else { return };
        let voters = &self.membership().voters;
        let mut times_ms: Vec<_> = self.voter_progress().iter().map(|voter| voter.fetched_ms).collect();
        times_ms.sort_unstable_by(|a, b| b.cmp(a));
        let heard_ms = times_ms[voters.majority() - 1].map_or(since_ms, |heard_ms| heard_ms.max(since_ms));
        let is_alone = voters.is_only(self.local.key);
        let sound_ms = heard_ms.min(stalled_since_ms.unwrap_or(heard_ms));
        self.deadline_ms = if is_alone { i64::MAX } else { sound_ms + self.timing.quorum_timeout_ms() };
    }

    fn note_fetch(&mut self, replica: ReplicaKey, end: Option<Offset>) {
        let (Role::Leader(leader), voters) = (&mut self.role, &self.history.current().voters) else { return };
        // Another process under this node's id must not pass for this one.
        if replica.id == self.local.key.id {
            return;
        }
        leader.fetchers.note(replica, end, (self.log_end.offset, self.now_ms), voters);
        if voters.includes(replica) {
            leader.note_told(replica.id, self.now_ms);
            self.watch_quorum();
        }
    }

    pub(super) fn note_own_sync(&mut self) {
        if let Role::Leader(leader) = &mut self.role {
            leader.stalled_since_ms = (self.synced_end < self.log_end.offset).then_some(self.now_ms);
        }
        self.watch_quorum();
    }

    fn extend_log(&mut self, records: usize) {
        if let Role::Leader(leader) = &mut self.role {
            leader.stalled_since_ms.get_or_insert(self.now_ms);
        }
        self.log_end = LogEnd { epoch: self.election.epoch, offset: self.log_end.offset + records as i64 };
    }
}
