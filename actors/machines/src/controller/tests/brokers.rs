//! Registration, heartbeats, and the elections that they cause.

use klamm_protocol::KafkaError::*;

use super::*;

fn is_fenced(cluster: &Cluster, id: i32) -> bool {
    cluster.image().broker(NodeId(id)).unwrap().fenced
}

fn shut_down(cluster: &mut Cluster, id: i32) -> bool {
    cluster.perform(cluster.heartbeat(id).with_want_shut_down(true)).should_shut_down
}

#[test]
fn a_broker_is_unfenced_only_once_it_has_replayed_its_registration() {
    let mut cluster = Cluster::with_brokers(0);
    let epoch = cluster.perform(registration(1, 1)).broker_epoch;
    assert_eq!(epoch, cluster.image().offset().0);

    let behind = cluster.perform(cluster.heartbeat(1).with_current_metadata_offset(epoch - 1));
    assert!(behind.is_fenced && !behind.is_caught_up);
    let unready = cluster.perform(cluster.heartbeat(1).with_want_fence(true));
    assert!(unready.is_fenced && unready.is_caught_up);
    assert!(!cluster.beat(1).is_fenced && !is_fenced(&cluster, 1));
}

#[test]
fn a_steady_heartbeat_writes_nothing() {
    let mut cluster = Cluster::with_brokers(1);
    let beat = cluster.heartbeat(1).with_cordoned_log_dirs(Some(Vec::new()));
    cluster.perform(beat.clone());
    let end = cluster.end();
    cluster.perform(beat);
    cluster.outlast_session(&[1]);
    assert_eq!(cluster.end(), end);
    assert_eq!(cluster.controller.next_tick_ms(), Some(2 * SESSION_MS));
}

#[test]
fn a_bad_registration_gets_kafkas_error() {
    let mut cluster = Cluster::with_brokers(1);
    let new = || registration(2, 1);
    let needs_groups = vec![supports(METADATA_VERSION, 21, 33), supports("group.version", 1, 1)];
    for (request, error) in [
        (new().with_cluster_id(text("other")), InconsistentClusterId),
        (registration(1, 2), DuplicateBrokerRegistration),
        (new().with_is_migrating_zk_broker(true), BrokerIdNotRegistered),
        (new().with_log_dirs(vec![]), InvalidRegistration),
        (new().with_log_dirs(vec![Uuid::from_u128(2)]), InvalidRegistration),
        (new().with_log_dirs(vec![directory(2, 0); 2]), InvalidRegistration),
        (new().with_log_dirs(vec![directory(1, 0)]), InvalidRegistration),
        (new().with_listeners(vec![Listener::default()]), InvalidRegistration),
        (new().with_features(vec![]), InvalidRegistration),
        (new().with_features(vec![supports(METADATA_VERSION, 7, 30)]), UnsupportedVersion),
        (new().with_features(needs_groups), UnsupportedVersion),
    ] {
        assert_eq!(cluster.perform(request).error_code, error.code(), "{error}");
    }
    assert_eq!(cluster.image().brokers().count(), 1);
}

#[test]
fn a_retried_registration_keeps_its_epoch_and_stays_unfenced() {
    let mut cluster = Cluster::with_brokers(1);
    let epoch = cluster.heartbeat(1).broker_epoch;
    assert_eq!(cluster.perform(registration(1, 1)).broker_epoch, epoch);
    assert!(!is_fenced(&cluster, 1));
}

#[test]
fn a_new_run_fences_the_epoch_of_the_old_one() {
    let mut cluster = Cluster::with_brokers(1);
    let old = cluster.heartbeat(1);
    cluster.outlast_session(&[]);
    assert!(cluster.perform(registration(1, 2)).broker_epoch > old.broker_epoch);
    assert_eq!(cluster.perform(old).error_code, StaleBrokerEpoch.code());
}

#[test]
fn a_new_controller_gives_a_session_to_all_but_its_own_dead_process() {
    let mut cluster = Cluster::with_brokers(2);
    cluster.create(assigned("orders", &[(0, &[1])]));
    cluster.fail_over(2);
    assert_eq!(cluster.perform(registration(2, 2)).error_code, DuplicateBrokerRegistration.code());
    assert_eq!(cluster.perform(registration(1, 2)).error_code, 0);
    assert_eq!(cluster.leader_and_isr("orders"), (-1, vec![1]));

    cluster.beat(1);
    assert_eq!(cluster.leader_and_isr("orders"), (1, vec![1]));
    assert_eq!(cluster.partition("orders", 0).leader_epoch, LeaderEpoch(2));
}

#[test]
fn silent_brokers_leave_the_isr_except_the_last_which_alone_may_lead_again() {
    let mut cluster = Cluster::with_brokers(3);
    cluster.create(assigned("orders", &[(0, &[1, 2, 3])]));

    cluster.outlast_session(&[1, 2]);
    assert_eq!(cluster.leader_and_isr("orders"), (1, vec![1, 2]));
    assert_eq!(cluster.partition("orders", 0).leader_epoch, LeaderEpoch(0));
    cluster.outlast_session(&[2]);
    assert_eq!(cluster.leader_and_isr("orders"), (2, vec![2]));
    cluster.outlast_session(&[]);
    assert_eq!(cluster.leader_and_isr("orders"), (-1, vec![2]));

    cluster.beat(1);
    assert_eq!(cluster.leader_and_isr("orders"), (-1, vec![2]));
    cluster.beat(2);
    assert_eq!(cluster.leader_and_isr("orders"), (2, vec![2]));
}

#[test]
fn an_unclean_election_starts_a_new_isr_and_marks_the_leader_as_recovering() {
    let mut cluster = Cluster::with_settings(2, &[("unclean.leader.election.enable", "true")]);
    cluster.create(assigned("orders", &[(0, &[1, 2])]));
    cluster.outlast_session(&[1]);
    cluster.outlast_session(&[2]);
    assert_eq!(cluster.leader_and_isr("orders"), (2, vec![2]));
    assert!(cluster.partition("orders", 0).leader_recovering);
}

#[test]
fn a_controlled_shutdown_ends_once_the_others_have_seen_the_new_leaders() {
    let mut cluster = Cluster::with_brokers(2);
    cluster.create(assigned("orders", &[(0, &[1, 2])]));
    assert!(!shut_down(&mut cluster, 1));
    assert_eq!(cluster.leader_and_isr("orders"), (2, vec![2]));
    assert!(!shut_down(&mut cluster, 1) && !is_fenced(&cluster, 1));
    assert_eq!(cluster.create(topic("wide", 1, 2)), InvalidReplicationFactor.code());

    cluster.beat(2);
    assert!(shut_down(&mut cluster, 1) && is_fenced(&cluster, 1));
    assert_eq!(cluster.perform(registration(1, 2)).error_code, 0);
}

#[test]
fn a_broker_that_leads_nothing_may_shut_down_at_once_and_a_lone_one_on_asking_again() {
    let mut cluster = Cluster::with_brokers(2);
    cluster.create(assigned("orders", &[(0, &[1, 2])]));
    assert!(shut_down(&mut cluster, 2));
    assert!(!shut_down(&mut cluster, 1));
    assert!(shut_down(&mut cluster, 1));
    assert_eq!(cluster.leader_and_isr("orders"), (-1, vec![1]));
}

#[test]
fn a_failed_directory_costs_the_leadership_of_the_replicas_in_it() {
    let mut cluster = Cluster::with_brokers(2);
    cluster.create(assigned("orders", &[(0, &[1, 2])]));
    cluster.perform(registration(1, 1).with_log_dirs(vec![directory(1, 0), directory(1, 1)]));
    cluster.perform(cluster.heartbeat(1).with_offline_log_dirs(vec![directory(1, 0)]));
    assert_eq!(cluster.leader_and_isr("orders"), (2, vec![2]));
    assert_eq!(cluster.image().broker(NodeId(1)).unwrap().directories.len(), 1);
}

#[test]
fn producer_id_blocks_never_overlap_and_need_the_current_epoch() {
    let mut cluster = Cluster::with_brokers(1);
    let epoch = cluster.heartbeat(1).broker_epoch;
    let request = AllocateProducerIdsRequest::default().with_broker_id(BrokerId(1)).with_broker_epoch(epoch);
    let first = cluster.perform(request.clone());
    assert_eq!((first.producer_id_start.0, first.producer_id_len), (0, 1000));
    cluster.fail_over(1);
    assert_eq!(cluster.perform(request.clone()).producer_id_start.0, 1000);
    assert_eq!(cluster.perform(request.with_broker_epoch(epoch + 1)).error_code, StaleBrokerEpoch.code());
}

#[test]
fn a_run_that_is_known_to_be_over_is_fenced_at_once_and_a_later_run_is_not() {
    let mut cluster = Cluster::with_minimum("2");
    let epoch = BrokerEpoch(cluster.heartbeat(1).broker_epoch);
    let bury = |cluster: &mut Cluster| {
        let decision = cluster.controller.bury(NodeId(1), epoch, &cluster.settings, cluster.now_ms);
        cluster.settle(decision.unwrap());
        cluster.image().broker(NodeId(1)).unwrap().fenced
    };
    assert!(bury(&mut cluster));
    assert_eq!(cluster.leader_and_isr("orders"), (2, vec![2, 3]));
    assert_eq!(cluster.perform(registration(1, 2)).error_code, 0);
    cluster.beat(1);
    assert!(!bury(&mut cluster));
}
