//! A group with a log and a clock, and the words in which its tests are written.

mod consumers;
mod convergence;
mod expiry;
mod loading;
mod modern;
mod offsets;
mod rebalances;
mod sharers;
mod static_members;
mod streams;
mod transactions;
mod writes;

use std::collections::HashMap;

use bytes::{BufMut, Bytes};
use klamm_protocol::{FullName, KafkaError, Offset, TopicId, TopicPartition};

use super::*;
use crate::shard::{Change, Ledger};

const SESSION_MS: i64 = 10_000;
const REBALANCE_MS: i64 = 60_000;
const DELAY_MS: i64 = 3_000;
const TOPIC_ID: TopicId = TopicId(uuid::Uuid::from_u128(1000));

struct Script {
    group: Group,
    ledger: Ledger,
    context: Context,
    /// Every batch that was committed.
    log: Vec<Vec<Change>>,
    /// While true, an append stays outstanding until the test commits or refuses it.
    log_is_slow: bool,
    outstanding: Option<Vec<Change>>,
    transaction: Option<klamm_protocol::ProducerId>,
    replies: HashMap<Caller, Reply>,
    callers: u64,
}

impl Script {
    fn new() -> Self {
        let rules =
            Rules { initial_rebalance_delay_ms: DELAY_MS, max_size: 100, max_offset_metadata_chars: 8 };
        Self {
            group: Group::new(FullName::new("g"), 0),
            ledger: Ledger::default(),
            context: Context {
                now_ms: 1_700_000_000_000,
                steady_ms: 0,
                rules,
                settings: klamm_config::Settings::from_pairs(&[]).unwrap(),
                image: Default::default(),
                outsourced: Default::default(),
            },
            log: Vec::new(),
            log_is_slow: false,
            outstanding: None,
            transaction: None,
            replies: HashMap::new(),
            callers: 0,
        }
    }

    /// A group that is stable in generation 1. The first member leads, and each is assigned its own id.
    fn stable<const N: usize>(joins: [Join; N]) -> (Self, [Text; N]) {
        let mut script = Self::new();
        let callers = joins.map(|join| script.send(Request::Join(join)));
        script.wait(2 * DELAY_MS);
        let ids = callers.map(|caller| script.joined(caller).member_id);
        for id in &ids {
            let caller = script.send(sync(id, 1, &ids));
            assert_eq!(script.assignment(caller), id.as_bytes());
            assert_eq!(script.heartbeat(id, 1), Ok(()));
        }
        (script, ids)
    }

    fn send(&mut self, request: Request) -> Caller {
        self.callers += 1;
        let caller = Caller(self.callers);
        let effects = self.group.request(caller, request, &self.context);
        self.perform(effects);
        caller
    }

    #[track_caller]
    fn ask(&mut self, request: Request) -> Reply {
        let caller = self.send(request);
        self.reply(caller)
    }

    /// Lets time pass, with a tick at each deadline.
    fn wait(&mut self, ms: i64) {
        let until_ms = self.context.steady_ms + ms;
        while let Some(at_ms) = self.group.next_deadline_ms().filter(|&at_ms| at_ms <= until_ms) {
            self.context.steady_ms = self.context.steady_ms.max(at_ms);
            let effects = self.group.tick(&self.context);
            self.perform(effects);
        }
        self.context.steady_ms = until_ms;
    }

    /// Lets time pass in which a member keeps its session alive.
    fn wait_heartbeating(&mut self, ms: i64, id: &Text, generation: i32) {
        for _ in 0..ms / 1000 {
            self.send(Request::Heartbeat(member(id, generation)));
            self.wait(1000);
        }
    }

    fn commit_append(&mut self) {
        let entries = self.write_outstanding();
        let effects = self.group.committed(entries, &self.context).unwrap();
        self.perform(effects);
    }

    fn refuse_append(&mut self) {
        self.outstanding.take().expect("an append is outstanding");
        let effects = self.group.refused(KafkaError::CoordinatorNotAvailable, &self.context);
        self.perform(effects);
    }

    fn write_outstanding(&mut self) -> Vec<Entry> {
        let changes = self.outstanding.take().expect("an append is outstanding");
        let first: i64 = self.log.iter().map(|batch| batch.len() as i64).sum();
        self.log.push(changes.clone());
        let entry =
            |(offset, change)| Entry { offset: Offset(offset), transaction: self.transaction, change };
        let entries: Vec<_> = (first..).zip(changes).map(entry).collect();
        for entry in &entries {
            self.ledger.apply(&FullName::new("g"), entry.clone());
        }
        entries
    }

    /// Replaces the group by one that knows only its records.
    fn restart(&mut self) {
        self.outstanding = None;
        self.group = Group::new(FullName::new("g"), self.callers);
        let effects = self.group.restore(self.ledger.seed("g"), &self.context).unwrap();
        self.perform(effects);
    }

    fn perform(&mut self, effects: Vec<Effect>) {
        for effect in effects {
            match effect {
                Effect::Append(changes, transaction) => {
                    self.transaction = transaction.map(|it| it.producer);
                    assert!(self.outstanding.replace(changes).is_none(), "two appends")
                }
                Effect::Reply(caller, reply) => {
                    assert!(self.replies.insert(caller, reply).is_none(), "two replies")
                }
                Effect::Report(_) | Effect::Outsource(_) => {}
            }
        }
        if self.outstanding.is_some() && !self.log_is_slow {
            self.commit_append();
        }
    }

    fn is_waiting(&self, caller: Caller) -> bool {
        !self.replies.contains_key(&caller)
    }

    #[track_caller]
    fn reply(&self, caller: Caller) -> Reply {
        self.replies.get(&caller).expect("the caller has its reply").clone()
    }

    #[track_caller]
    fn joined(&self, caller: Caller) -> Joined {
        match self.reply(caller) {
            Ok(Answer::Join(JoinOutcome::Joined(joined))) => joined,
            other => panic!("not joined: {other:?}"),
        }
    }

    /// The error, and the member id to come back with.
    #[track_caller]
    fn join_refusal(&self, caller: Caller) -> (KafkaError, Text) {
        match self.reply(caller) {
            Ok(Answer::Join(JoinOutcome::Refused { error, member_id })) => (error, member_id),
            other => panic!("not refused: {other:?}"),
        }
    }

    #[track_caller]
    fn assignment(&self, caller: Caller) -> Bytes {
        match self.reply(caller) {
            Ok(Answer::Synced(synced)) => synced.assignment,
            other => panic!("not synced: {other:?}"),
        }
    }

    fn heartbeat(&mut self, id: &Text, generation: i32) -> Outcome {
        self.ask(Request::Heartbeat(member(id, generation))).map(drop)
    }

    #[track_caller]
    fn describe(&mut self) -> Description {
        match self.ask(Request::Describe) {
            Ok(Answer::Described(description)) => description,
            other => panic!("not described: {other:?}"),
        }
    }

    fn state(&self) -> Option<State> {
        self.group.listing().map(|listing| listing.state)
    }

    fn offset(&mut self, topic: &str, index: i32) -> Option<i64> {
        let fetch =
            Fetch { partitions: Some(vec![partition(topic, index)]), require_stable: false, member: None };
        let Ok(Answer::Offsets(fetched)) = self.ask(Request::Fetch(fetch)) else { panic!("not fetched") };
        fetched[0].committed.clone().unwrap().map(|committed| committed.offset)
    }
}

/// A new consumer of the topic `orders`, from before MEMBER_ID_REQUIRED.
fn newcomer() -> Join {
    Join {
        member_id: Text::default(),
        instance_id: None,
        client_id: "client".into(),
        client_host: "/127.0.0.1".into(),
        session_timeout_ms: SESSION_MS as i32,
        rebalance_timeout_ms: REBALANCE_MS as i32,
        protocol_type: "consumer".into(),
        protocols: protocols(&["range"], "orders"),
        reason: None,
        can_rejoin_with_id: false,
        can_skip_assignment: true,
    }
}

fn instance(instance_id: &str) -> Join {
    Join { instance_id: Some(instance_id.into()), can_rejoin_with_id: true, ..newcomer() }
}

fn rejoin(id: &Text) -> Request {
    Request::Join(Join { member_id: id.clone(), ..newcomer() })
}

fn protocols(names: &[&str], topic: &str) -> Vec<Protocol> {
    let mut subscription = vec![0, 0, 0, 0, 0, 1];
    subscription.put_i16(topic.len() as i16);
    subscription.put_slice(topic.as_bytes());
    subscription.put_i32(-1);
    names.iter().map(|&name| Protocol { name: name.into(), metadata: subscription.clone().into() }).collect()
}

fn member(id: &Text, generation: i32) -> Membership {
    Membership { member_id: id.clone(), instance_id: None, generation }
}

fn outsider() -> Membership {
    member(&Text::default(), -1)
}

/// Assigns each of `ids` its own id.
fn sync(id: &Text, generation: i32, ids: &[Text]) -> Request {
    let assignments = ids.iter().map(|id| (id.clone(), Bytes::copy_from_slice(id.as_bytes()))).collect();
    let member = member(id, generation);
    Request::Sync(SyncAssignments { member, protocol_type: None, protocol: None, assignments })
}

fn leave(id: &Text) -> Request {
    Request::Leave(vec![Leaver { member_id: id.clone(), instance_id: None }])
}

fn partition(topic: &str, index: i32) -> TopicPartition {
    TopicPartition { topic: FullName::new(topic), index }
}

fn committed(offset: i64) -> Committed {
    Committed { offset, leader_epoch: -1, metadata: Text::default(), topic_id: TOPIC_ID }
}

fn commit(member: Membership, topic: &str, index: i32, offset: i64) -> Request {
    Request::Commit(commit_of(member, vec![(partition(topic, index), committed(offset))]))
}

fn commit_of(member: Membership, offsets: Vec<(TopicPartition, Committed)>) -> Commit {
    Commit { member, retention_ms: None, offsets, transaction: None, knows_member_epochs: true }
}

fn accepted() -> Reply {
    Ok(Answer::Each(vec![Ok(())]))
}
