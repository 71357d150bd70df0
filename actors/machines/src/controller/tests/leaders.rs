//! Preferred and unclean elections, and where new partitions go.

use std::collections::{BTreeMap, BTreeSet};

use klamm_config::limits::controller::MAX_ELECTIONS_PER_ROUND;
use klamm_protocol::KafkaError::*;

use super::*;

/// Broker 1 has lost the lead of "orders", and is back in its ISR.
fn displace(cluster: &mut Cluster) {
    cluster.fence(1);
    cluster.beat(1);
    assert_eq!(cluster.propose(&[2, 3, 1]), 0);
}

fn with_racks(racks: &[&str]) -> Cluster {
    let mut cluster = Cluster::with_brokers(0);
    for (id, rack) in (1..).zip(racks) {
        cluster.perform(registration(id, 1).with_rack(Some(text(rack))));
        cluster.beat(id);
    }
    cluster
}

#[test]
fn a_preferred_election_needs_the_first_replica_in_sync() {
    let mut cluster = Cluster::with_minimum("1");
    assert_eq!(cluster.elect(PREFERRED), ElectionNotNeeded.code());
    cluster.fence(1);
    cluster.beat(1);
    assert_eq!(cluster.elect(PREFERRED), PreferredLeaderNotAvailable.code());
    cluster.propose(&[2, 3, 1]);
    assert_eq!((cluster.elect(PREFERRED), cluster.standing().0), (0, 1));
}

#[test]
fn an_unclean_election_is_held_on_request_and_only_for_want_of_a_leader() {
    let mut cluster = Cluster::with_minimum("1");
    assert_eq!(cluster.elect(UNCLEAN), ElectionNotNeeded.code());
    [3, 2, 1].into_iter().for_each(|id| cluster.fence(id));
    assert_eq!(cluster.elect(UNCLEAN), EligibleLeadersNotAvailable.code());
    cluster.beat(3);
    assert_eq!(cluster.elect(PREFERRED), PreferredLeaderNotAvailable.code());
    assert_eq!((cluster.elect(UNCLEAN), cluster.standing()), (0, (3, vec![3], vec![])));
}

#[test]
fn an_election_of_everything_lists_only_what_needed_one() {
    let mut cluster = Cluster::with_minimum("1");
    cluster.create(assigned("fine", &[(0, &[2])]));
    displace(&mut cluster);
    let topics =
        cluster.perform(ElectLeadersRequest::default().with_topic_partitions(None)).replica_election_results;
    let listed: Vec<_> = topics.iter().map(|it| (it.topic.as_str(), it.partition_result.len())).collect();
    assert_eq!(listed, [("fine", 0), ("orders", 1)]);
}

#[test]
fn allowing_unclean_elections_holds_them_at_once() {
    for resource in [ORDERS, ALL_BROKERS] {
        let mut cluster = Cluster::with_minimum("1");
        cluster.propose(&[1]);
        cluster.fence(1);
        cluster.set(resource, "unclean.leader.election.enable", Some("true"));
        assert_eq!(cluster.controller.next_tick_ms(), Some(0));
        cluster.tick();
        assert_eq!(cluster.standing(), (2, vec![2], vec![]));
    }
}

#[test]
fn a_new_controller_holds_the_unclean_elections_that_the_last_one_missed() {
    let mut cluster = Cluster::with_minimum("1");
    cluster.propose(&[1]);
    cluster.fence(1);
    cluster.set(ORDERS, "unclean.leader.election.enable", Some("true"));
    cluster.fail_over(1);
    cluster.outlast_session(&[2, 3]);
    assert_eq!(cluster.standing().0, -1);
    cluster.now_ms = 300_000;
    cluster.outlast_session(&[2, 3]);
    assert_eq!(cluster.standing().0, 2);
}

#[test]
fn leadership_goes_back_by_itself_unless_that_is_turned_off() {
    for (enabled, leader) in [("true", 1), ("false", 2)] {
        let settings =
            [("auto.leader.rebalance.enable", enabled), ("leader.imbalance.check.interval.seconds", "5")];
        let mut cluster = Cluster::with_settings(3, &settings);
        cluster.create(assigned("orders", &[(0, &[1, 2, 3])]));
        displace(&mut cluster);
        for (now_ms, leader) in [(4999, 2), (5000, leader)] {
            cluster.now_ms = now_ms;
            cluster.tick();
            assert_eq!(cluster.standing().0, leader);
        }
    }
}

#[test]
fn a_large_imbalance_is_mended_in_rounds() {
    let mut cluster = Cluster::with_settings(2, &[("leader.imbalance.check.interval.seconds", "1")]);
    let count = MAX_ELECTIONS_PER_ROUND as i32 + 5;
    cluster.create(assigned("orders", &Vec::from_iter((0..count).map(|index| (index, &[1, 2][..])))));
    (0..count).for_each(|index| drop(cluster.perform(reassignment("orders", index, Some(&[2, 1])))));

    let mut census = Census::default();
    for displaced in [5, 0] {
        cluster.now_ms = cluster.controller.next_tick_ms().unwrap();
        cluster.tick();
        assert_eq!(census.follow(cluster.image()).displaced_partitions, displaced);
    }
    assert!(cluster.now_ms < 2000);
}

#[test]
fn replicas_are_in_different_racks_and_equal_racks_share_evenly() {
    let mut cluster = with_racks(&["a", "a", "b", "b", "c", "c"]);
    cluster.create(topic("orders", 60, 3));
    let (mut led, mut held, mut sets) = (BTreeMap::new(), BTreeMap::new(), BTreeSet::new());
    for replicas in (0..60).map(|index| numbers(&cluster.partition("orders", index).replicas)) {
        assert_eq!(BTreeSet::from_iter(replicas.iter().map(|id| (id - 1) / 2)).len(), 3);
        *led.entry(replicas[0]).or_insert(0) += 1;
        replicas.iter().for_each(|&id| *held.entry(id).or_insert(0) += 1);
        sets.insert(replicas);
    }
    assert_eq!(
        (Vec::from_iter(led.into_values()), Vec::from_iter(held.into_values())),
        (vec![10; 6], vec![30; 6])
    );
    assert!(sets.len() > 12, "a leader always has the same followers");
}

#[test]
fn another_rack_is_worth_a_fenced_follower_but_never_a_fenced_leader() {
    let mut cluster = with_racks(&["a", "a", "a", "b"]);
    cluster.fence(4);
    cluster.create(topic("orders", 9, 3));
    for partition in (0..9).map(|index| cluster.partition("orders", index)) {
        assert_eq!((partition.replicas[1], partition.isr.len()), (NodeId(4), 2));
    }
}
