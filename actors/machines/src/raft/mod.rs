//! KRaft, the consensus that keeps the metadata log.
//!
//! [`Raft`] holds what every role needs, and the roles' rules are in `voter`, `candidate`, `follower`, `leader` and
//! `resigned`. The machine knows the log only by its end: the caller performs the [`Effect`]s, and reports what has
//! reached the disk.

mod candidate;
mod changes;
mod download;
mod election;
mod exchange;
mod follower;
mod history;
mod leader;
mod membership;
mod messages;
mod newcomer;
mod progress;
mod resigned;
#[cfg(test)]
mod tests;
mod voter;

use klamm_protocol::records::control::ControlRecord;
use klamm_protocol::{LeaderEpoch, NodeId, Offset};

use candidate::Ballot;
pub use changes::VoterChange;
use download::Download;
pub use election::{ElectionState, ReplicaKey};
pub use follower::Follow;
use follower::Follower;
use history::History;
pub use leader::AppendRefused;
use leader::Leader;
pub use membership::{Endpoint, Membership, Voter, VoterSet};
pub use messages::{Answer, Epochs, Fetch, FetchSnapshot, Fetched, LogEnd, Outcome, Request, Vote};
use newcomer::Newcomer;
pub use progress::ReplicaProgress;
use resigned::Resigned;

/// One replica of the metadata log.
#[derive(Debug)]
pub struct Raft {
    local: Voter,
    history: History,
    election: ElectionState,
    /// Whether `election` is on disk.
    is_durable: bool,
    role: Role,
    announced: Option<Leadership>,
    log_end: LogEnd,
    synced_end: Offset,
    high_watermark: Option<Offset>,
    /// It runs ahead of this replica's own while that catches up.
    leaders_high_watermark: Option<Offset>,
    newcomer: Option<Newcomer>,
    download: Option<Download>,
    timing: Timing,
    random: fastrand::Rng,
    /// Counted from the start.
    now_ms: i64,
    /// When the role runs out of patience.
    deadline_ms: i64,
}

/// The `controller.quorum.` settings of these names.
#[derive(Debug, Clone, Copy)]
pub struct Timing {
    pub election_timeout_ms: i64,
    pub fetch_timeout_ms: i64,
    pub election_backoff_max_ms: i64,
}

impl Timing {
    /// How long a leader counts on a voter that does not fetch.
    fn quorum_timeout_ms(self) -> i64 {
        self.fetch_timeout_ms * 3 / 2
    }
}

/// What a replica finds on its disk.
#[derive(Debug, Clone)]
pub struct Recovered {
    pub election: Option<ElectionState>,
    /// As of the latest snapshot.
    pub membership: Membership,
    /// The control records of the log after that.
    pub control: Vec<(Offset, ControlRecord)>,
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
    /// Asks whether it would win.
    Prospective(Ballot),
    Candidate(Ballot),
    Follower(Follower),
    Leader(Leader),
    /// Led this epoch, and never will again.
    Resigned(Resigned),
}

impl Raft {
    /// All that [`Self::state`] can say.
    pub const STATES: [&str; 7] =
        ["leader", "resigned", "candidate", "prospective", "observer", "follower", "unattached"];

    /// Takes up where the disk left off. The only voter has nobody to wait for, and stands at once.
    ///
    /// None of the log counts as synced until [`Self::log_synced`] says so.
    pub fn start(
        local: Voter,
        recovered: Recovered,
        timing: Timing,
        seed: u64,
        effects: &mut Effects,
    ) -> Self {
        let Recovered { election, membership, control, log_end, last_epoch } = recovered;
        let mut history = History::new(membership);
        control.iter().for_each(|(offset, record)| history.apply(*offset, record));
        let voters = &history.current().voters;
        let has_peers = voters.includes(local.key) && !voters.is_only(local.key);
        let is_newcomer = has_peers && election.map_or(log_end == Offset::ZERO, |it| it.is_newcomer);
        let election = election.filter(|election| election.epoch >= last_epoch);
        let mut raft = Self {
            local,
            history,
            election: ElectionState {
                is_newcomer,
                ..election.unwrap_or(ElectionState::unattached(last_epoch))
            },
            is_durable: true,
            role: Role::Unattached,
            announced: None,
            log_end: LogEnd { epoch: last_epoch, offset: log_end },
            synced_end: Offset::ZERO,
            high_watermark: None,
            leaders_high_watermark: None,
            newcomer: is_newcomer.then(Newcomer::default),
            download: None,
            timing,
            random: fastrand::Rng::with_seed(seed),
            now_ms: 0,
            deadline_ms: 0,
        };
        raft.wait_for_election();
        match raft.election.leader {
            // A leader that carried on in its epoch could write other records at offsets whose first
            // records it has lost, and an offset and an epoch would no longer name one record.
            Some(leader) if leader == raft.local.key.id => {
                raft.role = Role::Resigned(Resigned::new(raft.other_voters()))
            }
            Some(leader) if raft.membership().voters.get(leader).is_some() => {
                raft.become_follower(leader, raft.election.epoch, effects)
            }
            _ => {}
        }
        raft.announce(effects);
        raft.stand_if_alone(effects);
        raft
    }

    /// Moves the clock. Where there are other replicas, call it before each input and at [`Self::deadline_ms`].
    pub fn tick(&mut self, now_ms: i64, effects: &mut Effects) {
        self.now_ms = now_ms;
        if now_ms < self.deadline_ms {
            return;
        }
        match self.role {
            Role::Leader(_) => self.resign(self.election.epoch, effects),
            Role::Resigned(_) => self.become_unattached(self.election.epoch.next(), effects),
            Role::Prospective(_) => self.give_up_prospects(effects),
            _ if self.may_stand() => self.become_prospective(effects),
            // An observer looks for the leader among all voters for a while, and then tries the one it knew.
            Role::Unattached if self.election.leader.is_some() => self.give_up_prospects(effects),
            _ => {
                self.become_unattached(self.election.epoch, effects);
                self.wait_for_election();
            }
        }
    }

    /// When the passing of time may next call for a decision or a request.
    pub fn deadline_ms(&self) -> i64 {
        match self.role {
            Role::Leader(_) if self.deadline_ms < i64::MAX => {
                self.deadline_ms.min(self.now_ms + (self.timing.fetch_timeout_ms / 4).max(1))
            }
            _ => self.deadline_ms,
        }
    }

    /// An [`Effect::PersistElection`] has reached the disk. Only now does what it says count.
    pub fn election_persisted(&mut self, persisted: ElectionState, effects: &mut Effects) {
        if persisted != self.election {
            return;
        }
        self.is_durable = true;
        match self.role {
            Role::Candidate(_) => self.count_vote(self.local.key.id, true, effects),
            Role::Leader(_) => self.begin_epoch(effects),
            _ => {}
        }
    }

    /// Whether all that this replica has promised is on its disk.
    pub fn is_durable(&self) -> bool {
        self.is_durable
    }

    /// The log is on disk, with fsync, up to `end`.
    pub fn log_synced(&mut self, end: Offset, effects: &mut Effects) {
        assert!(end <= self.log_end(), "offset {end} was synced, but the log ends at {}", self.log_end());
        self.synced_end = end;
        self.note_own_sync();
        self.advance_high_watermark(effects);
        self.settle_in(effects);
    }

    pub fn leadership(&self) -> Leadership {
        let leader = match &self.role {
            Role::Leader(leader) if leader.has_begun() => self.election.leader,
            Role::Follower(_) => self.election.leader,
            _ => None,
        };
        Leadership { epoch: self.election.epoch, leader }
    }

    pub fn membership(&self) -> &Membership {
        self.history.current()
    }

    pub fn election(&self) -> ElectionState {
        self.election
    }

    pub fn local(&self) -> &Voter {
        &self.local
    }

    /// Its role, under Kafka's name.
    pub fn state(&self) -> &'static str {
        match self.role {
            Role::Leader(_) => "leader",
            Role::Resigned(_) => "resigned",
            Role::Candidate(_) => "candidate",
            Role::Prospective(_) => "prospective",
            _ if !self.membership().voters.includes(self.local.key) => "observer",
            Role::Follower(_) => "follower",
            Role::Unattached => "unattached",
        }
    }

    pub fn log_end(&self) -> Offset {
        self.log_end.offset
    }

    /// Unknown after a start, until a leader has committed a record of its own epoch.
    pub fn high_watermark(&self) -> Option<Offset> {
        self.high_watermark
    }

    /// The most that is known to be committed, which this replica may not have yet.
    pub fn quorum_high_watermark(&self) -> Option<Offset> {
        self.high_watermark.max(self.leaders_high_watermark)
    }

    /// Whether it began as a voter on a blank disk, and has yet to catch up with a leader.
    fn is_newcomer(&self) -> bool {
        self.newcomer.is_some()
    }

    fn enter(&mut self, role: Role, election: ElectionState, effects: &mut Effects) {
        self.role = role;
        self.download.take_if(|_| election.epoch != self.election.epoch);
        self.persist(ElectionState { is_newcomer: self.is_newcomer(), ..election }, effects);
        self.announce(effects);
    }

    fn persist(&mut self, election: ElectionState, effects: &mut Effects) {
        if std::mem::replace(&mut self.election, election) != election {
            self.is_durable = false;
            effects.push(Effect::PersistElection(election));
        }
    }

    fn announce(&mut self, effects: &mut Effects) {
        let leadership = self.leadership();
        if self.announced.replace(leadership) != Some(leadership) {
            effects.push(Effect::Announce(leadership));
        }
    }

    fn commit(&mut self, high_watermark: Offset, effects: &mut Effects) {
        if Some(high_watermark) > self.high_watermark {
            self.high_watermark = Some(high_watermark);
            self.history.commit(high_watermark);
            effects.push(Effect::Commit { high_watermark });
        }
    }

    /// Between one and two election time-outs, so that voters seldom stand together.
    fn wait_for_election(&mut self) {
        let timeout_ms = self.timing.election_timeout_ms;
        self.deadline_ms = self.now_ms + self.random.i64(timeout_ms..=2 * timeout_ms);
    }

    fn other_voters(&self) -> Vec<NodeId> {
        self.membership()
            .voters
            .iter()
            .map(|voter| voter.key.id)
            .filter(|&id| id != self.local.key.id)
            .collect()
    }
}
