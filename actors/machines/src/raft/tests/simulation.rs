//! Replicas on a seeded network and on disks that lose what was not synced, with the invariants of Raft checked
//! at every step.

use std::collections::{BTreeMap, BTreeSet};

use klamm_protocol::{DirectoryId, LeaderEpoch, NodeId, Offset};
use uuid::Uuid;

use crate::raft::*;

const STEP_MS: i64 = 5;
const REQUEST_TIMEOUT_MS: i64 = 200;
const TIMING: Timing =
    Timing { election_timeout_ms: 100, fetch_timeout_ms: 200, election_backoff_max_ms: 100 };

/// Each record is its epoch and a number that no other record has.
#[derive(Default, Clone)]
pub struct Records(pub Vec<(LeaderEpoch, u64)>);

/// A caller's mistake, to show that the checks would catch it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bug {
    NoFsyncBeforeVote,
    NoFsyncBeforeFetch,
}

pub struct World {
    pub replicas: Vec<Replica>,
    pub committed: Vec<(LeaderEpoch, u64)>,
    /// Messages between these two, in this direction, are lost.
    pub cut: BTreeSet<(usize, usize)>,
    pub bug: Option<Bug>,
    /// The chance that a message is lost, and again that it is slow.
    pub noise: f32,
    pub random: fastrand::Rng,
    voters: VoterSet,
    now_ms: i64,
    /// Each with the time of its arrival, its sender and its receiver.
    network: Vec<(i64, usize, usize, Packet)>,
    leaders: BTreeMap<LeaderEpoch, NodeId>,
    serial: u64,
}

pub struct Replica {
    pub key: ReplicaKey,
    pub log: Records,
    pub process: Option<Process>,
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
    Answer(u64, Request, Answer, Records),
}

impl Epochs for Records {
    fn end_of(&self, epoch: LeaderEpoch) -> LogEnd {
        self.cut_at(Offset(self.0.partition_point(|(own, _)| *own <= epoch) as i64))
    }

    fn cut_at(&self, offset: Offset) -> LogEnd {
        LogEnd {
            epoch: self.0[..offset.0 as usize].last().map_or(LeaderEpoch::ZERO, |(epoch, _)| *epoch),
            offset,
        }
    }
}

impl World {
    /// The voters come first, and one observer last. All are running.
    pub fn new(voters: usize, seed: u64) -> Self {
        let key =
            |index| ReplicaKey::new(NodeId(index as i32), DirectoryId(Uuid::from_u128(1000 + index as u128)));
        let replica = |index| Replica {
            key: key(index),
            log: Records::default(),
            process: None,
            synced: 0,
            election: None,
        };
        let mut world = Self {
            replicas: (0..=voters).map(replica).collect(),
            committed: Vec::new(),
            cut: BTreeSet::new(),
            bug: None,
            noise: 0.0,
            random: fastrand::Rng::with_seed(seed),
            voters: (0..voters).map(|index| Voter::new(key(index), Vec::new())).collect(),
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
        let end = replica.log.cut_at(Offset(replica.log.0.len() as i64));
        let membership = Membership::configured(self.voters.clone());
        let recovered =
            Recovered { election: replica.election, membership, log_end: end.offset, last_epoch: end.epoch };
        let raft = Raft::start(
            Voter::new(replica.key, Vec::new()),
            recovered,
            TIMING,
            self.random.u64(..),
            &mut effects,
        );
        let (unpersisted, held_answers, outstanding) = Default::default();
        replica.process =
            Some(Process { raft, started_ms: self.now_ms, unpersisted, held_answers, outstanding });
        self.perform(index, effects).expect("a start breaks no rule");
    }

    /// Any part of what was not synced may survive.
    pub fn crash(&mut self, index: usize) {
        let replica = &mut self.replicas[index];
        replica.process = None;
        replica.log.0.truncate(self.random.usize(replica.synced..=replica.log.0.len()));
    }

    /// The replica comes back as another: with a new directory id, and nothing else.
    pub fn wipe(&mut self, index: usize) {
        let key =
            ReplicaKey::new(NodeId(index as i32), DirectoryId(Uuid::from_u128(self.random.u128(2000..))));
        self.replicas[index] =
            Replica { key, log: Records::default(), process: None, synced: 0, election: None };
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
        let (Replica { log, process, synced, election, .. }, mut effects) =
            (&mut self.replicas[index], Effects::new());
        let process = process.as_mut().expect("it is running");
        process.raft.tick(self.now_ms - process.started_ms, &mut effects);
        if !process.unpersisted.is_empty() && self.random.f32() < 0.4 {
            let state = process.unpersisted.remove(0);
            if self.bug != Some(Bug::NoFsyncBeforeVote) || state.voted_for.is_none() {
                *election = Some(state);
            }
            process.raft.election_persisted(state, &mut effects);
        } else if self.random.f32() < 0.4 {
            if self.bug != Some(Bug::NoFsyncBeforeFetch) || self.random.f32() < 0.05 {
                *synced = log.0.len();
            }
            process.raft.log_synced(Offset(log.0.len() as i64), &mut effects);
        }
        self.perform(index, effects)?;

        let (epoch, end) = (self.raft(index).leadership().epoch, self.raft(index).log_end());
        if self.random.f32() < 0.1 && self.raft(index).append(epoch, end, 1).is_ok() {
            self.write(index, epoch, 1);
        }
        self.speak(index);
        Ok(())
    }

    fn speak(&mut self, index: usize) {
        let process = self.replicas[index].process.as_mut().expect("it is running");
        let mut packets =
            if process.raft.is_durable() { std::mem::take(&mut process.held_answers) } else { Vec::new() };
        process.outstanding.retain(|_, (_, sent_ms)| self.now_ms - *sent_ms < REQUEST_TIMEOUT_MS);
        for (to, voter) in self.voters.iter().enumerate() {
            if !process.outstanding.contains_key(&to)
                && let Some(request) = process.raft.request_for(voter.key)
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
                let answer = process.raft.answer(&request, log, &mut effects);
                let records = match (&request, answer.outcome) {
                    (Request::Fetch(fetch), Ok(Outcome::Records { .. })) => log
                        .0
                        .iter()
                        .skip(fetch.log_end.offset.0 as usize)
                        .take(self.random.usize(1..30))
                        .copied()
                        .collect(),
                    _ => Vec::new(),
                };
                process.held_answers.push((from, Packet::Answer(serial, request, answer, Records(records))));
            }
            Packet::Answer(serial, request, answer, Records(records)) => {
                if process.outstanding.get(&from).is_none_or(|(expected, _)| *expected != serial) {
                    return Ok(());
                }
                process.outstanding.remove(&from);
                let end = Offset((log.0.len() + records.len()) as i64);
                let fetched = records.last().map(|&(epoch, _)| LogEnd { epoch, offset: end });
                let voter = self.voters.get(NodeId(from as i32)).expect("only voters are asked").key;
                match process.raft.answered(voter, &request, answer, fetched, log, &mut effects) {
                    Follow::Nothing => {}
                    Follow::TruncateTo(offset) => log.0.truncate(offset.0 as usize),
                    Follow::Append => log.0.extend(records),
                }
                *synced = log.0.len().min(*synced);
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
                    if !self.replicas[index].log.0.starts_with(&self.committed)
                        && self.leaders.keys().all(|&led| led <= epoch)
                    {
                        return Err(format!("the leader of epoch {epoch} lacks committed records"));
                    }
                    self.write(index, epoch, records.len());
                }
                Effect::Announce(Leadership { epoch, leader: Some(leader) }) => {
                    if *self.leaders.entry(epoch).or_insert(leader) != leader {
                        return Err(format!("epoch {epoch} has two leaders"));
                    }
                }
                Effect::Announce(_) => {}
                Effect::Commit { high_watermark } => {
                    let own = &self.replicas[index].log.0[..high_watermark.0 as usize];
                    if own.iter().zip(&self.committed).any(|(own, committed)| own != committed) {
                        return Err(format!("a committed record below offset {high_watermark} has changed"));
                    }
                    self.committed.extend(own.iter().skip(self.committed.len()));
                }
            }
        }
        Ok(())
    }

    fn write(&mut self, index: usize, epoch: LeaderEpoch, records: usize) {
        for _ in 0..records {
            self.serial += 1;
            self.replicas[index].log.0.push((epoch, self.serial));
        }
    }
}
