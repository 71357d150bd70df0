//! Clients that follow the protocol, against a group whose members crash, whose log is slow or refuses,
//! and which restarts from its records.

use std::collections::{BTreeMap, BTreeSet};

use super::*;

const SEEDS: u64 = 150;
const STEPS_WITH_FAULTS: usize = 500;
const CLIENTS: usize = 4;

#[test]
fn groups_converge_and_acknowledged_commits_survive() {
    for seed in 0..SEEDS {
        let mut world = World::new(seed);
        for _ in 0..STEPS_WITH_FAULTS {
            world.step_with_faults();
            world.check_commits();
        }
        world.settle();
        world.check_converged();
        world.script.restart();
        world.check_converged();
        world.check_commits();
    }
}

struct World {
    seed: u64,
    random: fastrand::Rng,
    script: Script,
    clients: Vec<Client>,
    /// The share that each member was given, by generation, since the group last started.
    shares: BTreeMap<(i32, Text), Bytes>,
}

#[derive(Default)]
struct Client {
    instance_id: Option<Text>,
    id: Text,
    phase: Phase,
    waiting: Option<Caller>,
    /// The offsets of its own partition, which only rise.
    sent: i64,
    acknowledged: Option<i64>,
}

#[derive(Default)]
enum Phase {
    #[default]
    Joining,
    Syncing(Joined),
    Consuming(i32),
}

impl World {
    fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let client = |n: usize| Client {
            instance_id: random.bool().then(|| n.to_string().into()),
            ..Client::default()
        };
        let clients = (0..CLIENTS).map(client).collect();
        Self {
            seed,
            random,
            script: Script { log_is_slow: true, ..Script::new() },
            clients,
            shares: BTreeMap::new(),
        }
    }

    fn step_with_faults(&mut self) {
        let n = self.random.usize(..CLIENTS);
        let is_writing = self.script.outstanding.is_some();
        match self.random.u8(..100) {
            0..2 => self.clients[n].crash(),
            2 => {
                self.script.send(leave(&self.clients[n].id));
                self.clients[n].crash();
            }
            3..5 => self.restart(),
            5..7 if is_writing => self.script.refuse_append(),
            7 => self.script.wait(self.random.i64(0..2 * REBALANCE_MS)),
            8..20 => self.script.wait(self.random.i64(0..DELAY_MS)),
            20..45 if is_writing => self.script.commit_append(),
            _ => self.run_client(n),
        }
    }

    /// The outstanding append may or may not have reached the log. Whoever waits is told to retry.
    fn restart(&mut self) {
        if self.script.outstanding.is_some() && self.random.bool() {
            self.script.write_outstanding();
        }
        for caller in self.clients.iter().filter_map(|client| client.waiting) {
            self.script.replies.entry(caller).or_insert(Err(KafkaError::NotCoordinator));
        }
        self.script.restart();
        self.shares.clear();
    }

    fn settle(&mut self) {
        self.script.log_is_slow = false;
        self.script.perform(Vec::new());
        for _ in 0..3 * REBALANCE_MS / 1000 {
            (0..CLIENTS).for_each(|n| self.run_client(n));
            self.script.wait(1000);
        }
    }

    fn run_client(&mut self, n: usize) {
        if let Some(caller) = self.clients[n].waiting {
            let Some(reply) = self.script.replies.get(&caller).cloned() else { return };
            self.take_reply(n, reply);
        }
        let client = &mut self.clients[n];
        let membership = |generation| Membership {
            instance_id: client.instance_id.clone(),
            ..member(&client.id, generation)
        };
        let request = match &client.phase {
            Phase::Joining => Request::Join(Join {
                member_id: client.id.clone(),
                instance_id: client.instance_id.clone(),
                can_rejoin_with_id: n.is_multiple_of(2),
                ..newcomer()
            }),
            Phase::Syncing(joined) => {
                let ids: Vec<_> = joined.members.iter().map(|member| member.member_id.clone()).collect();
                sync(&client.id, joined.generation, &ids)
            }
            Phase::Consuming(generation) if self.random.bool() => Request::Heartbeat(membership(*generation)),
            Phase::Consuming(generation) => {
                let request = commit(membership(*generation), "orders", n as i32, client.sent + 1);
                client.sent += 1;
                request
            }
        };
        client.waiting = Some(self.script.send(request));
    }

    fn take_reply(&mut self, n: usize, reply: Reply) {
        let client = &mut self.clients[n];
        match (reply, &client.phase) {
            (Ok(Answer::Join(JoinOutcome::Joined(joined))), _) => {
                client.id = joined.member_id.clone();
                client.phase = Phase::Syncing(joined);
            }
            (
                Ok(Answer::Join(JoinOutcome::Refused { error: KafkaError::MemberIdRequired, member_id })),
                _,
            ) => {
                client.id = member_id;
            }
            (Ok(Answer::Synced(synced)), Phase::Syncing(joined)) => {
                let share = self.shares.entry((joined.generation, client.id.clone()));
                assert_eq!(
                    *share.or_insert(synced.assignment.clone()),
                    synced.assignment,
                    "seed {}",
                    self.seed
                );
                client.phase = Phase::Consuming(joined.generation);
            }
            (Ok(Answer::Each(_)), _) => client.acknowledged = Some(client.sent),
            (Ok(Answer::Join(JoinOutcome::Refused { error, .. })) | Err(error), phase) => match error {
                KafkaError::UnknownMemberId | KafkaError::FencedInstanceId => client.crash(),
                KafkaError::NotCoordinator if matches!(phase, Phase::Consuming(_)) => {}
                _ => client.phase = Phase::Joining,
            },
            (Ok(_), _) => {}
        }
    }

    fn check_commits(&mut self) {
        for (n, client) in self.clients.iter().enumerate() {
            let stored = self.script.offset("orders", n as i32);
            assert!(client.acknowledged <= stored && stored <= Some(client.sent), "seed {}", self.seed);
        }
    }

    /// Exactly the clients are members, all in the group's generation, and no two have the same share.
    fn check_converged(&mut self) {
        let Description { listing, members, .. } = self.script.describe();
        let shares: BTreeSet<_> = members.iter().map(|member| &member.assignment).collect();
        assert_eq!(
            (listing.state, members.len(), shares.len()),
            (State::Stable, CLIENTS, CLIENTS),
            "seed {}",
            self.seed
        );
        for client in &self.clients {
            let Phase::Consuming(generation) = client.phase else {
                panic!("seed {}: not consuming", self.seed)
            };
            assert_eq!(self.script.heartbeat(&client.id, generation), Ok(()), "seed {}", self.seed);
        }
    }
}

impl Client {
    fn crash(&mut self) {
        (self.id, self.phase, self.waiting) = Default::default();
    }
}
