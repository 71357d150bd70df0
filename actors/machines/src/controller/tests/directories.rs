//! Replicas in directories that are chosen, lost, offline or cordoned.

use klamm_protocol::DirectoryId;
use klamm_protocol::KafkaError::*;

use super::*;

const CORDONED: &str = "cordoned.log.dirs";

#[test]
fn a_broker_with_several_directories_chooses_and_only_the_failed_one_costs_it_a_leadership() {
    let mut cluster = Cluster::with_brokers(2);
    cluster.perform(registration(1, 1).with_log_dirs((0..3).map(|nth| directory(1, nth)).collect()));
    assert_eq!(cluster.assign(1, directory(1, 1)), UnknownTopicId.code());
    cluster.create(assigned("orders", &[(0, &[1, 2])]));
    assert_eq!(cluster.orders().directory_of(NodeId(1)), Some(DirectoryId::UNASSIGNED));
    assert_eq!(cluster.assign(1, directory(1, 1)), 0);

    cluster.perform(cluster.heartbeat(1).with_offline_log_dirs(vec![directory(1, 0)]));
    assert_eq!(cluster.leader_and_isr("orders"), (1, vec![1, 2]));
    cluster.perform(cluster.heartbeat(1).with_offline_log_dirs(vec![directory(1, 0), directory(1, 1)]));
    assert_eq!(cluster.leader_and_isr("orders"), (2, vec![2]));
}

#[test]
fn a_leader_gives_up_by_naming_the_lost_directory() {
    let mut cluster = Cluster::with_minimum("2");
    assert_eq!(cluster.assign(4, DirectoryId::LOST.0), NotLeaderOrFollower.code());
    assert_eq!(cluster.assign(1, DirectoryId::LOST.0), 0);
    assert_eq!(cluster.standing(), (2, vec![2, 3], vec![]));
    let end = cluster.end();
    assert_eq!((cluster.assign(1, DirectoryId::LOST.0), cluster.end()), (0, end));
}

#[test]
fn a_lost_last_copy_leads_again_at_the_second_claim() {
    let mut cluster = Cluster::with_minimum("1");
    cluster.propose(&[1]);
    cluster.assign(1, DirectoryId::LOST.0);
    assert_eq!(cluster.standing(), (-1, vec![], vec![1]));
    cluster.assign(1, directory(1, 0));
    assert_eq!(cluster.standing().0, -1);
    cluster.assign(1, directory(1, 0));
    assert_eq!(cluster.standing(), (1, vec![1], vec![]));
}

#[test]
fn a_broker_on_a_replaced_disk_leads_nothing_that_was_on_the_old_one() {
    let mut cluster = Cluster::with_minimum("1");
    cluster.propose(&[1]);
    cluster.outlast_session(&[2, 3]);
    cluster.perform(registration(1, 2).with_log_dirs(vec![directory(1, 9)]));
    cluster.beat(1);
    assert_eq!(cluster.standing(), (-1, vec![], vec![]));
}

#[test]
fn a_cordoned_broker_gets_no_new_replicas() {
    let mut cluster = Cluster::with_minimum("1");
    cluster.perform(cluster.heartbeat(4).with_cordoned_log_dirs(Some(vec![directory(4, 0)])));
    assert_eq!(cluster.create(topic("wide", 1, 4)), InvalidReplicationFactor.code());
    assert_eq!(cluster.reassign(Some(&[1, 2, 4])), InvalidReplicaAssignment.code());
    cluster.create(topic("many", 8, 3));
    assert!((0..8).all(|index| !cluster.partition("many", index).replicas.contains(&NodeId(4))));
}

#[test]
fn a_controller_that_is_asked_directly_only_uncordons() {
    let (mut cluster, broker) = (Cluster::with_brokers(2), (ResourceType::BROKER, "2"));
    assert_eq!(cluster.set(broker, CORDONED, Some("/a,/b")), 0);
    for (paths, code) in [("/a,/c", InvalidConfig.code()), ("/b", 0), ("", 0)] {
        let (request, directly) = (settings::edit(broker, settings::SET, CORDONED, paths), Asked::default());
        let decision = cluster.controller.perform(&request, directly, &cluster.settings, 0).unwrap();
        assert_eq!(cluster.settle(decision).responses[0].error_code, code, "{paths}");
    }
}
