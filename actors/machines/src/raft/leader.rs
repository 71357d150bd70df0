//! The one replica that appends in an epoch, and decides what is committed.

use std::collections::{BTreeMap, BTreeSet};

use klamm_protocol::records::control::{ControlRecord, LeaderChangeMessage, LeaderChangeVoter};
use klamm_protocol::{LeaderEpoch, NodeId, Offset};

use super::{Effect, Effects, ElectionState, Raft, ReplicaKey, Role};

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum AppendRefused {
    #[error("this node does not lead the metadata log in epoch {0}")]
    NotLeader(LeaderEpoch),
    #[error("the records were prepared for offset {expected}, but the metadata log ends at {actual}")]
    WrongOffset { expected: Offset, actual: Offset },
}

#[derive(Debug)]
pub(super) struct Leader {
    elected_by: BTreeSet<NodeId>,
    /// The offset of the epoch's first record, which waits until the election is on disk.
    epoch_start: Option<Offset>,
    /// How much of the log each voter has synced.
    synced: BTreeMap<NodeId, Offset>,
}

impl Leader {
    pub(super) fn has_begun(&self) -> bool {
        self.epoch_start.is_some()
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
        if expected_end != self.log_end {
            return Err(AppendRefused::WrongOffset { expected: expected_end, actual: self.log_end });
        }
        self.log_end = self.log_end + count as i64;
        Ok(self.log_end)
    }

    pub(super) fn become_leader(&mut self, elected_by: BTreeSet<NodeId>, effects: &mut Effects) {
        let leader = Leader { elected_by, epoch_start: None, synced: BTreeMap::new() };
        let election = ElectionState { leader: Some(self.local.key.id), voted_for: None, ..self.election };
        self.enter(Role::Leader(leader), election, effects);
    }

    /// Opens the epoch with a control batch, whose commit also commits all that earlier leaders left.
    pub(super) fn begin_epoch(&mut self, effects: &mut Effects) {
        let Role::Leader(leader @ Leader { epoch_start: None, .. }) = &mut self.role else { return };
        leader.epoch_start = Some(self.log_end);

        let named = |id: NodeId| LeaderChangeVoter { voter_id: id.0, ..Default::default() };
        let mut records = vec![ControlRecord::LeaderChange(LeaderChangeMessage {
            leader_id: self.local.key.id.0,
            voters: self.membership.voters.iter().map(|voter| named(voter.key.id)).collect(),
            granting_voters: leader.elected_by.iter().copied().map(named).collect(),
            ..Default::default()
        })];
        records.extend(self.membership.restate(&self.local));

        self.log_end = self.log_end + records.len() as i64;
        effects.push(Effect::AppendControl { epoch: self.election.epoch, records });
        self.announce(effects);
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
        if reached > *epoch_start && Some(reached) > self.high_watermark {
            self.high_watermark = Some(reached);
            effects.push(Effect::Commit { high_watermark: reached });
        }
    }
}
