//! Groups of the `consumer` protocol.

use std::collections::{BTreeMap, BTreeSet};

use klamm_protocol::messages::{ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse};
use klamm_protocol::records::consumer::{ConsumerProtocolAssignment, OwnedPartitions};
use klamm_protocol::records::encode_versioned;
use klamm_protocol::records::offsets::Family;
use klamm_protocol::{PartitionId, wire};

use super::modern::{MODERN_SESSION_MS, beat};
use super::*;
use crate::group::modern::partitions::{Partitions, from_list, to_list};

/// It does at once what it is told.
#[derive(Clone)]
struct Consumer {
    joining: ConsumerGroupHeartbeatRequest,
    epoch: i32,
    owns: Partitions,
}

impl Consumer {
    fn new(id: &str, topics: &[&str]) -> Self {
        let joining = ConsumerGroupHeartbeatRequest {
            member_id: wire::text(id),
            rebalance_timeout_ms: 10_000,
            subscribed_topic_names: Some(topics.iter().map(|name| wire::text(name)).collect()),
            ..Default::default()
        };
        Self { joining, epoch: 0, owns: Partitions::new() }
    }

    fn with(mut self, change: impl FnOnce(&mut ConsumerGroupHeartbeatRequest)) -> Self {
        change(&mut self.joining);
        self
    }

    fn request(&self, epoch: i32) -> ModernRequest {
        ModernRequest::Consumer(beat(
            self.joining.clone().with_member_epoch(epoch).with_topic_partitions(Some(to_list(&self.owns))),
        ))
    }

    fn try_beat(&mut self, script: &mut Script) -> Result<(), KafkaError> {
        let response: Box<ConsumerGroupHeartbeatResponse> = script.request(self.request(self.epoch))?;
        (self.epoch, self.owns) =
            (response.member_epoch, from_list(&response.assignment.unwrap().topic_partitions));
        Ok(())
    }

    /// Gives the numbers of its partitions.
    #[track_caller]
    fn beat(&mut self, script: &mut Script) -> Vec<i32> {
        self.try_beat(script).unwrap();
        self.owns.iter().map(|partition| partition.index).collect()
    }

    fn commit(&self, epoch: i32, index: i32) -> Request {
        commit(member(&self.joining.member_id.as_str().into(), epoch), "orders", index, 1)
    }
}

fn with_orders(partitions: i32, settings: &[(&str, &str)]) -> Script {
    let mut script = Script::modern(settings);
    assert_eq!(script.grow("orders", partitions), TOPIC_ID);
    script
}

#[test]
fn a_partition_moves_only_after_its_owner_has_given_it_up() {
    let (mut script, mut a, mut b) =
        (with_orders(4, &[]), Consumer::new("a", &["orders"]), Consumer::new("b", &["orders"]));
    assert_eq!((a.beat(&mut script), a.epoch), (vec![0, 1, 2, 3], 2));
    assert_eq!((b.beat(&mut script), b.epoch), (vec![], 3));
    assert_eq!((a.beat(&mut script), a.epoch), (vec![0, 1], 2));
    script.assert_is_stored(Family::Consumer);
    assert_eq!((b.beat(&mut script), script.state()), (vec![], Some(State::Reconciling)));
    assert_eq!((a.beat(&mut script), a.epoch), (vec![0, 1], 3));
    assert_eq!((b.beat(&mut script), script.state()), (vec![2, 3], Some(State::Stable)));

    script.assert_refused(a.request(4), KafkaError::FencedMemberEpoch);
    script.assert_refused(a.request(1), KafkaError::FencedMemberEpoch);
    assert_eq!(script.ask(a.commit(2, 0)), accepted());
    script.assert_refused(a.commit(2, 3), KafkaError::StaleMemberEpoch);
    script.assert_refused(b.commit(2, 3), KafkaError::StaleMemberEpoch);
}

#[test]
fn a_member_is_dropped_if_it_is_silent_or_keeps_what_was_revoked() {
    let (mut script, mut a, mut b) =
        (with_orders(2, &[]), Consumer::new("a", &["orders"]), Consumer::new("b", &["orders"]));
    a.beat(&mut script);
    b.beat(&mut script);
    for _ in 0..2 {
        a.clone().beat(&mut script);
        script.wait(5_000);
    }
    assert_eq!(
        (a.try_beat(&mut script), b.beat(&mut script)),
        (Err(KafkaError::UnknownMemberId), vec![0, 1])
    );

    script.log_is_slow = true;
    script.wait(MODERN_SESSION_MS);
    script.refuse_append();
    assert_eq!((script.state(), script.outstanding.is_none()), (Some(State::Stable), true));
    script.log_is_slow = false;
    script.wait(1_000);
    assert_eq!((script.state(), script.group.is_idle()), (Some(State::Empty), true));
    assert_eq!(script.request(Request::Delete(Deletion::Group)), Ok(()));
    assert_eq!((script.state(), script.ledger.owner_count()), (None, 0));
}

#[test]
fn heartbeats_that_wait_share_one_append_and_one_that_is_refused_leaves_nothing() {
    let mut script = with_orders(4, &[("group.consumer.max.size", "3")]);
    script.log_is_slow = true;
    let callers =
        ["a", "b", "c", "d", "e"].map(|id| script.send(Consumer::new(id, &["orders"]).request(0).into()));
    script.refuse_append();
    assert_eq!((script.reply(callers[0]), script.state()), (Err(KafkaError::CoordinatorNotAvailable), None));
    script.commit_append();
    assert!(
        matches!(script.reply(callers[4]), Ok(Answer::Refused(it)) if it.error == KafkaError::GroupMaxSizeReached)
    );
    assert!(callers[1..4].iter().all(|&it| matches!(script.reply(it), Ok(Answer::ConsumerBeat(_)))));
    assert_eq!(script.log.len(), 1);
    script.assert_is_stored(Family::Consumer);
}

#[test]
fn a_static_member_comes_back_to_its_partitions_without_a_new_epoch() {
    let instance = |id| Consumer::new(id, &["orders"]).with(|it| it.instance_id = Some(wire::text("i")));
    let (mut script, mut a, mut again) = (with_orders(2, &[]), instance("a"), instance("again"));
    a.beat(&mut script);
    script.assert_refused(again.request(0), KafkaError::UnreleasedInstanceId);
    script.request::<Box<ConsumerGroupHeartbeatResponse>>(a.request(-2)).unwrap();
    assert_eq!((again.beat(&mut script), again.epoch), (vec![0, 1], a.epoch));
    script.assert_refused(a.request(a.epoch), KafkaError::FencedInstanceId);
}

#[test]
fn a_pattern_follows_the_topics_that_come_and_go_and_a_bad_one_creates_nothing() {
    let by_pattern =
        |pattern| Consumer::new("a", &[]).with(|it| it.subscribed_topic_regex = Some(wire::text(pattern)));
    let mut script = with_orders(1, &[]);
    for bad in ["(", "a)(b", "(?=a)", "(a)\\1", "a**", "a{2}+", "a{1,1001}", "((a{100}){100}){100}"] {
        script.assert_refused(by_pattern(bad).request(0), KafkaError::InvalidRegularExpression);
    }
    let mut a = by_pattern(r"\Qeu.\E\w{1,200}|rders|[*+]+?\**");
    assert_eq!(a.beat(&mut script), [0; 0]);
    let (matching, _) = (script.grow("eu.sales", 2), script.grow("eu-sales", 5));
    assert_eq!(a.beat(&mut script), [0, 1]);
    script.assert_is_stored(Family::Consumer);
    script.delete_topic(matching);
    assert_eq!(a.beat(&mut script), [0; 0]);
}

#[test]
fn the_range_assignor_cuts_topics_of_one_size_alike() {
    let mut script = with_orders(5, &[]);
    script.grow("payments", 5);
    let mut members = ["a", "b"].map(|id| {
        Consumer::new(id, &["orders", "payments"]).with(|it| it.server_assignor = Some(wire::text("range")))
    });
    let shares: Vec<_> = (0..6).map(|nth| members[nth % 2].beat(&mut script)).collect();
    assert_eq!(shares[4..], [vec![0, 1, 2, 0, 1, 2], vec![3, 4, 3, 4]]);
}

#[test]
fn a_classic_group_is_upgraded_and_downgraded_while_its_member_keeps_running() {
    let mut script = with_orders(2, &[]);
    let caller = script.send(Request::Join(newcomer()));
    script.wait(2 * DELAY_MS);
    let id = script.joined(caller).member_id;
    let assigned = |partitions| {
        let assigned_partitions = vec![OwnedPartitions { topic: wire::text("orders"), partitions }];
        encode_versioned(&ConsumerProtocolAssignment { assigned_partitions, user_data: None }, 0).unwrap()
    };
    let assignments = vec![(id.clone(), assigned(vec![0, 1]))];
    script.send(Request::Sync(SyncAssignments {
        member: member(&id, 1),
        protocol_type: None,
        protocol: None,
        assignments,
    }));

    let mut modern = Consumer::new("modern", &["orders"]);
    assert_eq!(modern.beat(&mut script), [0; 0]);
    script.assert_is_stored(Family::Consumer);
    script.assert_refused(Request::Heartbeat(member(&id, 1)), KafkaError::RebalanceInProgress);
    let caller = script.send(rejoin(&id));
    assert_eq!((script.joined(caller).generation, modern.beat(&mut script)), (2, vec![1]));
    let caller = script.send(sync(&id, 2, &[]));
    assert_eq!(script.assignment(caller), assigned(vec![0]));

    script.request::<Box<ConsumerGroupHeartbeatResponse>>(modern.request(-1)).unwrap();
    script.restart();
    assert_eq!(
        (script.heartbeat(&id, 2), script.ledger.seed("g").len()),
        (Err(KafkaError::RebalanceInProgress), 1)
    );
    let caller = script.send(rejoin(&id));
    assert_eq!((script.joined(caller).generation, script.joined(caller).leader), (3, id));
}

#[test]
fn an_empty_group_changes_protocol_and_keeps_its_offsets() {
    let (mut script, mut a) =
        (with_orders(1, &[("group.consumer.migration.policy", "disabled")]), Consumer::new("a", &["orders"]));
    script.send(commit(outsider(), "orders", 0, 7));
    a.beat(&mut script);
    script.assert_refused(Request::Join(newcomer()), KafkaError::InconsistentGroupProtocol);
    script.wait(MODERN_SESSION_MS);
    let caller = script.send(Request::Join(newcomer()));
    script.wait(2 * DELAY_MS);
    assert_eq!((script.joined(caller).generation, script.offset("orders", 0)), (1, Some(7)));
    script.assert_refused(a.request(0), KafkaError::GroupIdNotFound);
}

#[test]
fn whatever_members_and_topics_do_no_partition_has_two_owners_and_the_load_ends_even() {
    const TOPICS: [&str; 3] = ["orders", "b", "c"];
    for seed in 0..60 {
        let (mut random, mut script, mut members) =
            (fastrand::Rng::with_seed(seed), with_orders(7, &[]), Vec::<Consumer>::new());
        for turn in 0..150 {
            let (at, topics) =
                (random.usize(..members.len().max(1)), &TOPICS[random.usize(..3) * (seed % 2) as usize..]);
            match random.u8(..12) {
                _ if members.is_empty() => members.push(Consumer::new(&turn.to_string(), &TOPICS)),
                0 => members.push(Consumer::new(&turn.to_string(), topics)),
                1 => drop(script.ask(members.swap_remove(at).request(-1).into())),
                2 => {
                    members[at].joining.subscribed_topic_names =
                        Consumer::new("", topics).joining.subscribed_topic_names
                }
                3 => _ = script.grow(topics[0], random.i32(1..20)),
                4 => script.restart(),
                // Its answer is lost.
                5 => _ = members[at].clone().try_beat(&mut script),
                _ if members[at].try_beat(&mut script).is_ok() => {}
                _ => (members[at].epoch, members[at].owns) = (0, Partitions::new()),
            }
            let mut owned = BTreeSet::new();
            assert!(members.iter().flat_map(|it| &it.owns).all(|it| owned.insert(it)), "seed {seed}");
        }
        for at in (0..members.len()).cycle().take(6 * members.len()) {
            if members[at].try_beat(&mut script).is_err() {
                (members[at].epoch, members[at].owns) = (0, Partitions::new());
            }
        }
        let owners: BTreeMap<_, _> =
            members.iter().flat_map(|it| it.owns.iter().map(move |&partition| (partition, it))).collect();
        for member in &members {
            let topics = member
                .joining
                .subscribed_topic_names
                .iter()
                .flatten()
                .filter_map(|name| script.context.image.topic(name));
            for partition in
                topics.flat_map(|it| it.partitions.keys().map(|&index| PartitionId { topic: it.id, index }))
            {
                assert!(owners[&partition].owns.len() <= member.owns.len() + 1, "seed {seed}");
            }
        }
    }
}
