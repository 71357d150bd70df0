//! Eligible leader replicas: who may lead once the ISR is empty.

use klamm_protocol::KafkaError::InvalidConfig;

use super::*;

const MIN_ISR: &str = "min.insync.replicas";

/// Broker 3 left a whole ISR, and then 2 and 1 left one that was short.
fn all_down() -> Cluster {
    let mut cluster = Cluster::with_minimum("2");
    [3, 2, 1].into_iter().for_each(|id| cluster.fence(id));
    assert_eq!(cluster.standing(), (-1, vec![], vec![1, 2]));
    assert_eq!(numbers(&cluster.orders().last_known_elr), [1]);
    cluster
}

#[test]
fn a_replica_is_eligible_only_while_the_isr_is_below_its_minimum() {
    let mut cluster = Cluster::with_minimum("2");
    cluster.propose(&[1, 2]);
    assert_eq!(cluster.standing(), (1, vec![1, 2], vec![]));
    cluster.propose(&[1]);
    assert_eq!(cluster.standing(), (1, vec![1], vec![2]));
    cluster.propose(&[1, 3]);
    assert_eq!(cluster.standing(), (1, vec![1, 3], vec![]));
}

#[test]
fn an_eligible_replica_is_elected_cleanly_and_no_other_is() {
    let mut cluster = all_down();
    cluster.beat(3);
    assert_eq!(cluster.standing().0, -1);
    cluster.beat(2);
    assert_eq!(cluster.standing(), (2, vec![2], vec![1]));
    assert!(!cluster.orders().leader_recovering && cluster.orders().last_known_elr.is_empty());
    assert!(cluster.notices.contains(&Notice::Elected { unclean: 0, eligible: 1 }));
}

#[test]
fn a_broker_stays_eligible_across_a_clean_restart_and_not_across_a_crash() {
    let mut cluster = all_down();
    cluster.restart(1, 2, false);
    cluster.beat(1);
    assert_eq!(cluster.standing(), (-1, vec![], vec![2]));
    cluster.restart(2, 2, true);
    cluster.beat(2);
    assert_eq!(cluster.standing(), (2, vec![2], vec![]));
}

#[test]
fn once_all_have_crashed_the_last_leader_is_waited_for() {
    let mut cluster = all_down();
    [1, 2].into_iter().for_each(|id| cluster.restart(id, 2, false));
    cluster.fail_over(1);
    [2, 3].into_iter().for_each(|id| _ = cluster.beat(id));
    assert_eq!(cluster.standing(), (-1, vec![], vec![]));
    cluster.beat(1);
    assert_eq!(cluster.standing(), (1, vec![1], vec![]));
    assert!(cluster.orders().leader_recovering);
    assert!(cluster.notices.contains(&Notice::Elected { unclean: 1, eligible: 0 }));
    assert!(
        cluster.notices.iter().any(|it| matches!(it, Notice::Warning(line) if line.contains("\"orders\"")))
    );
}

#[test]
fn an_only_replica_leads_again_after_a_crash_without_a_warning() {
    let mut cluster = Cluster::with_minimum("2");
    cluster.create(assigned("single", &[(0, &[4])]));
    cluster.restart(4, 2, false);
    cluster.notices.clear();
    cluster.beat(4);
    assert_eq!(cluster.leader_and_isr("single"), (4, vec![4]));
    assert!(!cluster.notices.iter().any(|notice| matches!(notice, Notice::Warning(_))));
}

#[test]
fn a_change_of_the_minimum_forgets_who_was_eligible() {
    for resource in [ORDERS, ALL_BROKERS] {
        let mut cluster = Cluster::with_minimum("2");
        cluster.propose(&[1]);
        assert_eq!(cluster.set(resource, MIN_ISR, Some("1")), 0);
        assert_eq!(cluster.standing(), (1, vec![1], vec![]));
        // The new minimum counts at once, though no node has published it.
        cluster.propose(&[1, 2]);
        cluster.propose(&[1]);
        assert_eq!(cluster.standing(), (1, vec![1], vec![]));
    }
}

#[test]
fn the_minimum_is_the_clusters_and_never_a_brokers() {
    let broker = (ResourceType::BROKER, "1");
    let mut cluster = Cluster::with_settings(1, &[(MIN_ISR, "2")]);
    assert_eq!(cluster.set(broker, MIN_ISR, Some("3")), 0);
    cluster.update(&[(ELIGIBLE_LEADER_REPLICAS_VERSION, 1, UPGRADE)]);
    assert!(cluster.image().broker_overrides(Some(NodeId(1))).is_empty());
    assert_eq!(cluster.image().broker_overrides(None).get(MIN_ISR), Some("2"));

    for (resource, value) in [(broker, Some("3")), (broker, None), (ALL_BROKERS, None)] {
        assert_eq!(cluster.set(resource, MIN_ISR, value), InvalidConfig.code());
    }
    let everything = alter_configs_request::AlterConfigsResource::default().with_resource_type(4);
    let replaced = cluster.perform(AlterConfigsRequest::default().with_resources(vec![everything]));
    assert_eq!(replaced.responses[0].error_code, InvalidConfig.code());
}

#[test]
fn a_cluster_that_begins_with_the_feature_begins_with_a_minimum() {
    let mut cluster = Cluster::blank(&[(MIN_ISR, "2")]);
    let record = FeatureLevelRecord { name: text(ELIGIBLE_LEADER_REPLICAS_VERSION), feature_level: 1 }.into();
    cluster.activate(&[&bootstrap(33)[..], &[VersionedRecord { record, version: 0 }]].concat());
    assert_eq!(cluster.image().broker_overrides(None).get(MIN_ISR), Some("2"));
}

#[test]
fn a_replica_that_is_reassigned_away_is_not_eligible() {
    let mut cluster = Cluster::with_minimum("3");
    cluster.propose(&[1, 2]);
    cluster.reassign(Some(&[1, 2, 4]));
    cluster.propose(&[1, 4]);
    assert_eq!(cluster.standing(), (1, vec![1, 4], vec![2]));
}
