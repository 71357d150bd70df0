//! Replicas on a seeded network and on disks that lose what was not synced, with the invariants of Raft checked
//! at every step.

use std::collections::{BTreeMap, BTreeSet};

use klamm_protocol::records::control::ControlRecord;
use klamm_protocol::{DirectoryId, KafkaError, LeaderEpoch, NodeId, Offset};
use uuid::Uuid;

use super::log::{Log, Record};
use crate::raft::*;

const STEP_MS: i64 = 5;
const REQUEST_TIMEOUT_MS: i64 = 200;
pub const TIMING: Timing =
    Timing { election_timeout_ms: 100, fetch_timeout_ms: 200, election_backoff_max_ms: 100 };

/// A snapshot has a byte for each record, and travels in pieces of this many.
const PIECE_BYTES: u64 = 40;

/// How the voters are named.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Static,
    Dynamic,
}

/// A caller's mistake, to show that the checks would catch it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bug {
    NoFsyncBeforeVote,
    NoFsyncBeforeFetch,
}

pub struct World {
    pub replicas: Vec<Replica>,
    pub committed: Vec<Record>,
    /// Messages between these two, in this direction, are lost.
    pub cut: BTreeSet<(usize, usize)>,
    pub bug: Option<Bug>,
    /// The chance that a message is lost, and again that it is slow.
    pub noise: f32,
    pub random: fastrand::Rng,
    pub snapshots_fetched: usize,
    /// What every replica begins with.
    formatted: Membership,
    now_ms: i64,
    /// Each with the time of its arrival, its sender and its receiver.
    network: Vec<(i64, usize, usize, Packet)>,
    leaders: BTreeMap<LeaderEpoch, NodeId>,
    serial: u64,
}

pub struct Replica {
    pub key: ReplicaKey,
    pub log: Log,
    pub process: Option<Process>,
    pub disk_hangs: bool,
    synced: usize,
    election: Option<ElectionState>,
}

/// What a crash loses.
pub struct Process {
    pub raft: Raft,
    started_ms: i64,
    unpersisted: Vec<ElectionState>,
    held_answers: Vec<(usize, Packet)>,
    /// By voter: the request's serial number, and when it was sent.
    outstanding: BTreeMap<usize, (u64, i64)>,
}

enum Packet {
    Request(u64, Request),
    Answer(u64, Request, Answer, Vec<Record>),
}

impl World {
    /// The voters come first, and one observer last. All are running.
    pub fn new(voters: usize, kind: Kind, seed: u64) -> Self {
        let key =
            |index| ReplicaKey::new(NodeId(index as i32), DirectoryId(Uuid::from_u128(1000 + index as u128)));
        let listed = |key: &dyn Fn(usize) -> ReplicaKey| {
            (0..voters).map(|index| Voter::new(key(index), Vec::new())).collect()
        };
        let formatted = match kind {
            Kind::Static => {
                Membership::configured(listed(&|index| ReplicaKey { directory_id: None, ..key(index) }))
            }
            Kind::Dynamic => Membership::initial(listed(&key)),
        };
        let mut world = Self {
            replicas: (0..=voters).map(|index| Replica::blank(key(index))).collect(),
            committed: Vec::new(),
            cut: BTreeSet::new(),
            bug: None,
            noise: 0.0,
            random: fastrand::Rng::with_seed(seed),
            snapshots_fetched: 0,
            formatted,
            now_ms: 0,
            network: Vec::new(),
            leaders: BTreeMap::new(),
            serial: 0,
        };
        (0..=voters).for_each(|index| world.start(index));
        world
    }

    pub fn start(&mut self, index: usize) {
        let (replica, mut effects) = (&mut self.replicas[index], Effects::new());
        let (log, mut membership) = (&replica.log, self.formatted.clone());
        log.covered_control().iter().for_each(|record| membership.apply(record));
        let recovered = Recovered {
            election: replica.election,
            membership,
            control: log.control(log.covered),
            log_end: log.end().offset,
            last_epoch: log.end().epoch,
        };
        let local = Voter::new(replica.key, Vec::new());
        let raft = Raft::start(local, recovered, TIMING, self.random.u64(..), &mut effects);
        let (unpersisted, held_answers, outstanding) = Default::default();
        replica.process =
            Some(Process { raft, started_ms: self.now_ms, unpersisted, held_answers, outstanding });
        self.perform(index, effects).expect("a start breaks no rule");
    }

    /// Any part of what was not synced may survive.
    pub fn crash(&mut self, index: usize) {
        let replica = &mut self.replicas[index];
        replica.process = None;
        replica.log.records.truncate(self.random.usize(replica.synced..=replica.log.records.len()));
    }

    /// The replica comes back with nothing but its node id, and its directory id if it `keeps_id`.
    pub fn wipe(&mut self, index: usize, keeps_id: bool) {
        let old = self.replicas[index].key;
        let new = ReplicaKey::new(old.id, DirectoryId(Uuid::from_u128(self.random.u128(2000..))));
        self.replicas[index] = Replica::blank(if keeps_id { old } else { new });
    }

    /// Takes a snapshot of all that it has committed, and drops the log behind that.
    pub fn trim(&mut self, index: usize) {
        let committed = self.raft(index).high_watermark().map_or(0, |offset| offset.0 as usize);
        let Replica { log, synced, .. } = &mut self.replicas[index];
        log.covered = log.covered.max(committed.min(*synced));
    }

    /// The outer error is a broken invariant, and the inner a refusal.
    pub fn change_voters(
        &mut self,
        index: usize,
        change: &VoterChange,
    ) -> Result<Result<(), KafkaError>, String> {
        let mut effects = Effects::new();
        let outcome = self.raft(index).change_voters(change, &mut effects);
        self.perform(index, effects).map(|()| outcome.map(drop).map_err(|refusal| refusal.error))
    }

    pub fn voter(&self, index: usize) -> Voter {
        Voter::new(self.replicas[index].key, Vec::new())
    }

    pub fn isolate(&mut self, index: usize) {
        self.cut.extend((0..self.replicas.len()).flat_map(|other| [(index, other), (other, index)]));
    }

    /// No replica runs meanwhile, so afterwards all their time-outs strike together.
    pub fn freeze(&mut self, duration_ms: i64) {
        self.now_ms += duration_ms;
    }

    pub fn raft(&mut self, index: usize) -> &mut Raft {
        &mut self.replicas[index].process.as_mut().expect("it is running").raft
    }

    /// The one that leads the latest epoch.
    pub fn leader(&self) -> Option<usize> {
        let claims = self.replicas.iter().enumerate().filter_map(|(index, replica)| {
            let leadership = replica.process.as_ref()?.raft.leadership();
            (leadership.leader == Some(replica.key.id)).then_some((leadership.epoch, index))
        });
        claims.max().map(|(_, index)| index)
    }

    pub fn resign(&mut self, index: usize) -> Result<(), String> {
        let (mut effects, epoch) = (Effects::new(), self.raft(index).leadership().epoch);
        self.raft(index).resign(epoch, &mut effects);
        self.perform(index, effects)
    }

    /// Leaders append as time passes. An error names the invariant that broke.
    pub fn run(&mut self, duration_ms: i64) -> Result<(), String> {
        for _ in 0..duration_ms / STEP_MS {
            self.now_ms += STEP_MS;
            for index in 0..self.replicas.len() {
                if self.replicas[index].process.is_some() {
                    self.step(index)?;
                }
            }
            let now_ms = self.now_ms;
            for (_, from, to, packet) in
                self.network.extract_if(.., |(due_ms, ..)| *due_ms <= now_ms).collect::<Vec<_>>()
            {
                if self.replicas[to].process.is_some() && !self.cut.contains(&(from, to)) {
                    self.deliver(from, to, packet)?;
                }
            }
        }
        Ok(())
    }

    fn step(&mut self, index: usize) -> Result<(), String> {
        let (Replica { log, process, synced, election, disk_hangs, .. }, mut effects) =
            (&mut self.replicas[index], Effects::new());
        let process = process.as_mut().expect("it is running");
        process.raft.tick(self.now_ms - process.started_ms, &mut effects);
        let odds = if *disk_hangs { 0.0 } else { 0.4 };
        if !process.unpersisted.is_empty() && self.random.f32() < odds {
            let state = process.unpersisted.remove(0);
            if self.bug != Some(Bug::NoFsyncBeforeVote) || state.voted_for.is_none() {
                *election = Some(state);
            }
            process.raft.election_persisted(state, &mut effects);
        } else if self.random.f32() < odds {
            if self.bug != Some(Bug::NoFsyncBeforeFetch) || self.random.f32() < 0.05 {
                *synced = log.records.len();
            }
            process.raft.log_synced(Offset(log.records.len() as i64), &mut effects);
        }
        self.perform(index, effects)?;

        let (epoch, end) = (self.raft(index).leadership().epoch, self.raft(index).log_end());
        if self.random.f32() < 0.1 && self.raft(index).append(epoch, end, 1).is_ok() {
            self.write(index, epoch, None);
        }
        self.speak(index);
        Ok(())
    }

    fn speak(&mut self, index: usize) {
        let peers = 0..self.replicas.len();
        let process = self.replicas[index].process.as_mut().expect("it is running");
        let mut packets =
            if process.raft.is_durable() { std::mem::take(&mut process.held_answers) } else { Vec::new() };
        let is_lost = |_: &usize, (_, sent_ms): &mut (u64, i64)| self.now_ms - *sent_ms >= REQUEST_TIMEOUT_MS;
        for (to, _) in process.outstanding.extract_if(.., is_lost) {
            // A refusal may be a firewall's, and so must be harmless even when the peer lives.
            match self.noise > 0.0 && self.random.bool() {
                true => process.raft.refused(peer(&process.raft, to)),
                false => process.raft.unanswered(peer(&process.raft, to)),
            }
        }
        for to in peers {
            if !process.outstanding.contains_key(&to)
                && let Some(request) = process.raft.request_for(peer(&process.raft, to))
            {
                self.serial += 1;
                process.outstanding.insert(to, (self.serial, self.now_ms));
                packets.push((to, Packet::Request(self.serial, request)));
            }
        }
        let is_binding = |(_, packet): &(_, Packet)| {
            matches!(packet, Packet::Answer(_, Request::Vote(Vote { is_pre_vote: false, .. }), ..))
        };
        // The worst moment for a crash is just after a promise.
        if packets.iter().any(is_binding) && self.random.f32() < 2.0 * self.noise {
            self.crash(index);
            self.start(index);
        }
        for (to, packet) in packets {
            let delay_ms = if self.random.f32() < self.noise { self.random.i64(0..400) } else { 0 };
            if self.random.f32() >= self.noise {
                self.network.push((self.now_ms + delay_ms, index, to, packet));
            }
        }
    }

    fn deliver(&mut self, from: usize, to: usize, packet: Packet) -> Result<(), String> {
        let (Replica { log, process, synced, .. }, mut effects) = (&mut self.replicas[to], Effects::new());
        let process = process.as_mut().expect("it is running");
        match packet {
            Packet::Request(serial, request) => {
                let mut answer = process.raft.answer(&request, log, &mut effects);
                let sent = match (&request, answer.outcome) {
                    (Request::Fetch(fetch), Ok(Outcome::Records { .. })) => {
                        let from = fetch.log_end.offset.0 as usize;
                        assert!(from >= log.covered, "it serves records that it has dropped");
                        from..log.records.len().min(from + self.random.usize(1..30))
                    }
                    (Request::FetchSnapshot(fetch), Ok(_))
                        if Some(fetch.snapshot) == log.latest_snapshot() =>
                    {
                        let size_bytes = log.covered as u64;
                        let piece_bytes = PIECE_BYTES.min(size_bytes - fetch.position);
                        answer.outcome = Ok(Outcome::Piece { piece_bytes, size_bytes });
                        0..if fetch.position + piece_bytes == size_bytes { log.covered } else { 0 }
                    }
                    (Request::FetchSnapshot(_), Ok(_)) => {
                        answer.outcome = Err(KafkaError::SnapshotNotFound);
                        0..0
                    }
                    _ => 0..0,
                };
                process
                    .held_answers
                    .push((from, Packet::Answer(serial, request, answer, log.records[sent].to_vec())));
            }
            Packet::Answer(serial, request, answer, records) => {
                if process.outstanding.get(&from).is_none_or(|(expected, _)| *expected != serial) {
                    return Ok(());
                }
                process.outstanding.remove(&from);
                let (sent, end) = (Log { records, covered: 0 }, log.end().offset);
                let fetched = sent.records.last().map(|last| Fetched {
                    end: LogEnd { epoch: last.epoch, offset: end + sent.records.len() as i64 },
                    control: sent.control(0).into_iter().map(|(nth, record)| (end + nth.0, record)).collect(),
                });
                match process.raft.answered(
                    peer(&process.raft, from),
                    &request,
                    answer,
                    fetched,
                    log,
                    &mut effects,
                ) {
                    None | Some(Follow::Nothing | Follow::KeepPiece { is_last: false, .. }) => {}
                    Some(Follow::TruncateTo(offset)) => log.records.truncate(offset.0 as usize),
                    Some(Follow::Append) => log.records.extend(sent.records),
                    Some(Follow::KeepPiece { snapshot, .. }) => {
                        *log = Log { covered: sent.records.len(), ..sent };
                        assert!(process.raft.snapshot_fetched(snapshot, &log.covered_control()));
                        (*synced, self.snapshots_fetched) = (log.covered, self.snapshots_fetched + 1);
                    }
                }
                *synced = log.records.len().min(*synced);
            }
        }
        self.perform(to, effects)
    }

    fn perform(&mut self, index: usize, effects: Effects) -> Result<(), String> {
        for effect in effects {
            match effect {
                Effect::PersistElection(state) => {
                    self.replicas[index].process.as_mut().expect("it is running").unpersisted.push(state)
                }
                Effect::AppendControl { epoch, records } => {
                    if !self.replicas[index].log.records.starts_with(&self.committed)
                        && self.leaders.keys().all(|&led| led <= epoch)
                    {
                        return Err(format!("the leader of epoch {epoch} lacks committed records"));
                    }
                    records.into_iter().for_each(|record| self.write(index, epoch, Some(record)));
                }
                Effect::Announce(Leadership { epoch, leader: Some(leader) }) => {
                    if *self.leaders.entry(epoch).or_insert(leader) != leader {
                        return Err(format!("epoch {epoch} has two leaders"));
                    }
                }
                Effect::Announce(_) => {}
                Effect::Commit { high_watermark } => {
                    let own = &self.replicas[index].log.records[..high_watermark.0 as usize];
                    if own.iter().zip(&self.committed).any(|(own, committed)| own != committed) {
                        return Err(format!("a committed record below offset {high_watermark} has changed"));
                    }
                    self.committed.extend(own.iter().skip(self.committed.len()).cloned());
                }
            }
        }
        Ok(())
    }

    fn write(&mut self, index: usize, epoch: LeaderEpoch, control: Option<ControlRecord>) {
        self.serial += 1;
        self.replicas[index].log.records.push(Record { epoch, serial: self.serial, control });
    }
}

impl Replica {
    fn blank(key: ReplicaKey) -> Self {
        Self { key, log: Log::default(), process: None, disk_hangs: false, synced: 0, election: None }
    }

    /// Whether its disk holds records, and no longer the mark of a newcomer.
    pub fn is_settled(&self) -> bool {
        self.synced > 0 && self.election.is_some_and(|election| !election.is_newcomer)
    }
}

/// Every replica knows where every other is.
fn peer(raft: &Raft, index: usize) -> ReplicaKey {
    let id = NodeId(index as i32);
    raft.membership().voters.get(id).map_or(ReplicaKey { id, directory_id: None }, |voter| voter.key)
}
