//! KRaft, the consensus that keeps the metadata log.
//!
//! [`Raft`] holds what every role needs, and each role's rules are in the file of its name. The machine
//! knows the log only by its end: the caller performs the [`Effect`]s, and reports what has reached the disk.

mod candidate;
mod election;
mod leader;
mod membership;
mod resigned;
#[cfg(test)]
mod tests;

use klamm_protocol::records::control::ControlRecord;
use klamm_protocol::{LeaderEpoch, NodeId, Offset};

use candidate::Candidate;
pub use election::{ElectionState, ReplicaKey};
pub use leader::AppendRefused;
use leader::Leader;
pub use membership::{Endpoint, Membership, Voter, VoterSet};

/// One replica of the metadata log.
#[derive(Debug)]
pub struct Raft {
    local: Voter,
    membership: Membership,
    election: ElectionState,
    role: Role,
    log_end: Offset,
    high_watermark: Option<Offset>,
}

/// What a replica finds on its disk.
#[derive(Debug, Clone)]
pub struct Recovered {
    pub election: Option<ElectionState>,
    pub membership: Membership,
    pub log_end: Offset,
    /// The epoch of the last record, in the log or in its snapshot.
    pub last_epoch: LeaderEpoch,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    /// Write this with fsync, then call [`Raft::election_persisted`].
    PersistElection(ElectionState),
    /// Append these as one batch. After the fsync that covers it, call [`Raft::log_synced`].
    AppendControl { epoch: LeaderEpoch, records: Vec<ControlRecord> },
    /// Everything below this offset is committed.
    Commit { high_watermark: Offset },
    /// The leader or the epoch has changed. Appends that are not committed yet may or may not survive.
    Announce(Leadership),
}

pub type Effects = Vec<Effect>;

/// Who leads the quorum, as far as this replica knows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Leadership {
    pub epoch: LeaderEpoch,
    pub leader: Option<NodeId>,
}

impl Leadership {
    pub const UNKNOWN: Self = Self { epoch: LeaderEpoch::ZERO, leader: None };
}

#[derive(Debug)]
enum Role {
    /// Knows of no leader, and is not asking for votes.
    Unattached,
    Candidate(Candidate),
    Leader(Leader),
    /// Led this epoch, and never will again.
    Resigned,
}

impl Raft {
    /// Takes up where the disk left off. The only voter has nobody to wait for, and stands at once.
    pub fn start(local: Voter, recovered: Recovered, effects: &mut Effects) -> Self {
        let election = recovered
            .election
            .filter(|election| election.epoch >= recovered.last_epoch)
            .unwrap_or(ElectionState::unattached(recovered.last_epoch));
        // A leader that carried on in its epoch could write other records at offsets whose first
        // records it has lost, and an offset and an epoch would no longer name one record.
        let role = if election.leader == Some(local.key.id) { Role::Resigned } else { Role::Unattached };
        let Recovered { membership, log_end, .. } = recovered;
        let mut raft = Self { local, membership, election, role, log_end, high_watermark: None };
        raft.announce(effects);
        raft.stand_if_alone(effects);
        raft
    }

    /// An [`Effect::PersistElection`] has reached the disk. Only now does what it says count.
    pub fn election_persisted(&mut self, persisted: ElectionState, effects: &mut Effects) {
        if persisted != self.election {
            return;
        }
        match self.role {
            Role::Candidate(_) => self.count_vote(self.local.key, effects),
            Role::Leader(_) => self.begin_epoch(effects),
            Role::Unattached | Role::Resigned => {}
        }
    }

    /// The log is on disk, with fsync, up to `end`.
    pub fn log_synced(&mut self, end: Offset, effects: &mut Effects) {
        assert!(end <= self.log_end, "offset {end} was synced, but the log ends at {}", self.log_end);
        self.note_progress(self.local.key, end, effects);
    }

    pub fn leadership(&self) -> Leadership {
        let leads = matches!(&self.role, Role::Leader(leader) if leader.has_begun());
        Leadership { epoch: self.election.epoch, leader: leads.then_some(self.local.key.id) }
    }

    pub fn membership(&self) -> &Membership {
        &self.membership
    }

    pub fn log_end(&self) -> Offset {
        self.log_end
    }

    /// Unknown after a start, until a leader has committed a record of its own epoch.
    pub fn high_watermark(&self) -> Option<Offset> {
        self.high_watermark
    }

    fn enter(&mut self, role: Role, election: ElectionState, effects: &mut Effects) {
        self.role = role;
        self.election = election;
        effects.push(Effect::PersistElection(election));
    }

    fn announce(&self, effects: &mut Effects) {
        effects.push(Effect::Announce(self.leadership()));
    }
}
