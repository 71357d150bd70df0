//! Changing the voters of a running quorum. Replica 3 begins as an observer.

use klamm_protocol::{KafkaError, NodeId};

use super::quorum::settled;
use super::simulation::{Kind, World};
use crate::raft::VoterChange::{Add, Remove, Update, Upgrade};
use crate::raft::*;

fn voters_of(world: &mut World, index: usize) -> Vec<i32> {
    world.raft(index).membership().voters.iter().map(|voter| voter.key.id.0).collect()
}

fn change(world: &mut World, leader: usize, change: VoterChange) -> Result<(), KafkaError> {
    world.change_voters(leader, &change).unwrap()
}

#[test]
fn one_change_must_be_committed_before_the_next() {
    let (mut world, leader, _) = settled(Kind::Dynamic);
    let (added, removed) = (Add(world.voter(3)), Remove(world.replicas[(leader + 1) % 3].key));
    assert_eq!(change(&mut world, leader, added.clone()), Ok(()));
    assert_eq!(change(&mut world, leader, removed.clone()), Err(KafkaError::RequestTimedOut));
    world.run(200).unwrap();
    assert_eq!(voters_of(&mut world, 3), [0, 1, 2, 3]);
    assert_eq!(change(&mut world, leader, added), Err(KafkaError::DuplicateVoter));
    assert_eq!(change(&mut world, leader, removed), Ok(()));
}

#[test]
fn a_replica_that_has_not_caught_up_is_not_added_and_one_that_is_no_voter_not_removed() {
    let (mut world, leader, _) = settled(Kind::Dynamic);
    world.wipe(3, false);
    let stranger = world.voter(3);
    assert_eq!(change(&mut world, leader, Remove(stranger.key)), Err(KafkaError::VoterNotFound));
    assert_eq!(change(&mut world, leader, Add(stranger.clone())), Err(KafkaError::RequestTimedOut));
    assert_eq!(change(&mut world, (leader + 1) % 3, Add(stranger)), Err(KafkaError::NotLeaderOrFollower));
}

#[test]
fn a_running_voter_is_not_removed_while_the_majority_depends_on_it() {
    let (mut world, leader, _) = settled(Kind::Dynamic);
    let [dead, running] = [1, 2].map(|nth| world.replicas[(leader + nth) % 3].key);
    world.crash((leader + 1) % 3);
    world.run(500).unwrap();
    assert_eq!(change(&mut world, leader, Remove(running)), Err(KafkaError::RequestTimedOut));
    assert_eq!(change(&mut world, leader, Remove(dead)), Ok(()));
}

#[test]
fn a_leader_that_removes_itself_leads_until_that_is_committed_and_then_observes() {
    let (mut world, leader, _) = settled(Kind::Dynamic);
    let own = world.replicas[leader].key;
    assert_eq!(change(&mut world, leader, Remove(own)), Ok(()));
    assert_eq!(world.leader(), Some(leader));
    world.run(2000).unwrap();
    let successor = world.leader().unwrap();
    assert_eq!(world.raft(leader).state(), "observer");
    assert!(world.raft(successor).observer_progress().iter().any(|observer| observer.key == own));
}

#[test]
fn a_change_that_is_cut_from_the_log_is_undone() {
    let (mut world, leader, _) = settled(Kind::Dynamic);
    world.isolate(leader);
    let added = Add(world.voter(3));
    assert_eq!(change(&mut world, leader, added), Ok(()));
    world.run(2000).unwrap();
    assert_eq!(voters_of(&mut world, leader), [0, 1, 2, 3]);
    world.cut.clear();
    world.run(2000).unwrap();
    assert_eq!(voters_of(&mut world, leader), [0, 1, 2]);
}

#[test]
fn the_removal_of_one_of_two_voters_outlasts_the_crash_of_the_only_one_that_stored_it() {
    let mut world = World::new(2, Kind::Dynamic, 7);
    world.run(2000).unwrap();
    let leader = world.leader().unwrap();
    world.isolate(leader);
    let own = world.replicas[leader].key;
    assert_eq!(change(&mut world, leader, Remove(own)), Ok(()));
    world.run(100).unwrap();
    world.crash(leader);
    world.start(leader);
    world.cut.clear();
    world.run(3000).unwrap();
    assert_eq!(world.leader(), Some(1 - leader));
}

#[test]
fn a_static_quorum_becomes_dynamic_once_every_voter_has_named_its_disk() {
    let (mut world, leader, epoch) = settled(Kind::Static);
    let added = Add(world.voter(3));
    assert_eq!(change(&mut world, leader, added.clone()), Err(KafkaError::UnsupportedVersion));
    for index in (0..3).filter(|index| *index != leader) {
        assert_eq!(change(&mut world, leader, Upgrade(1)), Err(KafkaError::InvalidUpdateVersion));
        let voter = world.voter(index);
        let request = world.raft(index).membership().request_of(&voter, epoch, false).unwrap();
        assert_eq!(request, Update(voter, epoch));
        assert_eq!(change(&mut world, leader, request), Ok(()));
    }
    assert_eq!(change(&mut world, leader, Upgrade(2)), Err(KafkaError::InvalidUpdateVersion));
    assert_eq!(change(&mut world, leader, Upgrade(1)), Ok(()));
    world.run(200).unwrap();

    let membership = world.raft(3).membership().clone();
    assert_eq!((membership.kraft_version, membership.voters.get(NodeId(0))), (1, Some(&world.voter(0))));
    assert_eq!(change(&mut world, leader, Upgrade(0)), Err(KafkaError::InvalidUpdateVersion));
    assert_eq!(change(&mut world, leader, added), Ok(()));
}

#[test]
fn a_controller_that_joins_by_itself_first_removes_its_former_disk() {
    let (mut world, leader, epoch) = settled(Kind::Dynamic);
    let (wiped, former) = ((leader + 1) % 3, world.replicas[(leader + 1) % 3].key);
    world.wipe(wiped, false);
    world.start(wiped);
    let own = world.voter(wiped);
    for expected in [Some(Remove(former)), Some(Add(own.clone())), None] {
        world.run(500).unwrap();
        assert_eq!(world.raft(wiped).membership().request_of(&own, epoch, false), None);
        assert_eq!(world.raft(wiped).membership().request_of(&own, epoch, true), expected);
        expected.into_iter().for_each(|request| change(&mut world, leader, request).unwrap());
    }
}
