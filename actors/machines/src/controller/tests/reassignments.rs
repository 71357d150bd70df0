//! Moving a partition to other brokers.

use klamm_protocol::KafkaError::*;

use super::*;

/// The replicas of "orders", with those that are being added and removed.
fn assignment(cluster: &Cluster) -> [Vec<i32>; 3] {
    let orders = cluster.orders();
    [&orders.replicas, &orders.adding_replicas, &orders.removing_replicas].map(|ids| numbers(ids))
}

fn listed(cluster: &mut Cluster) -> usize {
    cluster.perform(ListPartitionReassignmentsRequest::default()).topics.len()
}

#[test]
fn a_move_ends_when_the_new_replica_is_in_sync_and_fences_the_old_one() {
    let mut cluster = Cluster::with_minimum("1");
    assert_eq!(cluster.reassign(Some(&[1, 2, 4])), 0);
    assert_eq!(assignment(&cluster), [vec![1, 2, 4, 3], vec![4], vec![3]]);
    assert_eq!(cluster.orders().directory_of(NodeId(4)).unwrap().0, directory(4, 0));
    assert_eq!((listed(&mut cluster), cluster.orders().leader_epoch), (1, LeaderEpoch(0)));

    assert_eq!(cluster.propose(&[1, 2, 3, 4]), 0);
    assert_eq!(assignment(&cluster), [vec![1, 2, 4], vec![], vec![]]);
    assert_eq!(cluster.standing(), (1, vec![1, 2, 4], vec![]));
    assert_eq!((listed(&mut cluster), cluster.orders().leader_epoch), (0, LeaderEpoch(1)));
}

#[test]
fn a_leader_that_completes_its_own_removal_hears_of_the_new_one() {
    let mut cluster = Cluster::with_minimum("1");
    cluster.reassign(Some(&[4, 2, 3]));
    assert_eq!(cluster.propose(&[1, 2, 3, 4]), NewLeaderElected.code());
    assert_eq!(cluster.standing(), (4, vec![2, 3, 4], vec![]));
}

#[test]
fn a_new_order_takes_effect_at_once_and_keeps_the_leader() {
    let mut cluster = Cluster::with_minimum("1");
    cluster.reassign(Some(&[3, 2, 1]));
    assert_eq!((assignment(&cluster), cluster.standing().0), ([vec![3, 2, 1], vec![], vec![]], 1));
}

#[test]
fn a_lower_replication_factor_waits_for_all_that_stay() {
    let mut cluster = Cluster::with_minimum("1");
    cluster.propose(&[1, 3]);
    cluster.reassign(Some(&[1, 2]));
    assert_eq!(assignment(&cluster), [vec![1, 2, 3], vec![], vec![3]]);
    cluster.propose(&[1, 3, 2]);
    assert_eq!(assignment(&cluster), [vec![1, 2], vec![], vec![]]);
}

#[test]
fn a_move_is_undone_by_cancelling_or_by_naming_the_old_replicas() {
    for undo in [None, Some(&[1, 2, 3][..])] {
        let mut cluster = Cluster::with_minimum("1");
        cluster.reassign(Some(&[1, 2, 4]));
        assert_eq!(cluster.reassign(undo), 0);
        assert_eq!(assignment(&cluster), [vec![1, 2, 3], vec![], vec![]]);
    }
}

#[test]
fn cancelling_never_drops_the_only_replica_in_sync_unless_the_topic_allows_it() {
    let mut cluster = Cluster::with_brokers(3);
    cluster.create(assigned("orders", &[(0, &[1])]));
    cluster.reassign(Some(&[2, 3]));
    cluster.propose(&[1, 2]);
    cluster.fence(1);
    cluster.beat(1);
    assert_eq!(cluster.reassign(None), InvalidReplicaAssignment.code());
    cluster.set(ORDERS, "unclean.leader.election.enable", Some("true"));
    assert_eq!((cluster.reassign(None), cluster.standing()), (0, (1, vec![1], vec![])));
}

#[test]
fn a_bad_reassignment_gets_kafkas_error_and_writes_nothing() {
    let mut cluster = Cluster::with_minimum("1");
    let end = cluster.end();
    for (request, error) in [
        (reassignment("missing", 0, Some(&[1])), UnknownTopicOrPartition),
        (reassignment("orders", 1, Some(&[1])), UnknownTopicOrPartition),
        (reassignment("orders", 0, None), NoReassignmentInProgress),
        (reassignment("orders", 0, Some(&[])), InvalidReplicaAssignment),
        (reassignment("orders", 0, Some(&[1, 1])), InvalidReplicaAssignment),
        (reassignment("orders", 0, Some(&[1, 9])), InvalidReplicaAssignment),
        (
            reassignment("orders", 0, Some(&[1])).with_allow_replication_factor_change(false),
            InvalidReplicationFactor,
        ),
    ] {
        assert_eq!(cluster.perform(request).responses[0].partitions[0].error_code, error.code());
    }
    assert_eq!(cluster.end(), end);
}
