//! Activation, commits and batches.

use klamm_config::limits::controller::MAX_RECORDS_PER_BATCH;
use klamm_protocol::records::metadata::NoOpRecord;

use super::*;

fn names(records: &[VersionedRecord]) -> Vec<&'static str> {
    records.iter().map(|versioned| versioned.record.name()).collect()
}

fn create_orders() -> CreateTopicsRequest {
    CreateTopicsRequest::default().with_topics(vec![topic("orders", 1, 1)])
}

#[test]
fn an_empty_log_is_bootstrapped_once_in_a_transaction() {
    let mut cluster = Cluster::with_brokers(0);
    cluster.fail_over(2);
    assert_eq!(names(&cluster.log), ["BeginTransactionRecord", "FeatureLevelRecord", "EndTransactionRecord"]);
}

#[test]
fn a_half_written_bootstrap_is_aborted_and_written_again() {
    let mut cluster = Cluster::with_brokers(0);
    cluster.log.pop();
    cluster.fail_over(2);
    assert_eq!(names(&cluster.log)[2..4], ["AbortTransactionRecord", "BeginTransactionRecord"]);
    assert_eq!(cluster.image().features().metadata_version(), Some(MetadataVersion::LATEST));
}

#[test]
fn a_controller_does_not_activate_without_a_supported_metadata_version() {
    let Cluster { mut controller, settings, .. } = Cluster::blank(&[]);
    let mut activate =
        |records: &[_]| controller.activate((LeaderEpoch(1), Offset::ZERO), records, &settings, 0).err();
    assert_eq!(activate(&[]), Some(ActivationError::NoBootstrap));
    assert_eq!(activate(&bootstrap(14)), Some(ActivationError::TooOld(14)));
    assert_eq!(controller.perform(&create_orders(), 7, &settings, 0).err(), Some(NotController));
}

#[test]
fn a_refusal_waits_for_the_uncommitted_records_that_caused_it() {
    let Cluster { mut controller, settings, .. } = Cluster::with_brokers(1);
    let first = controller.perform(&create_orders(), 7, &settings, 0).unwrap();
    let second = controller.perform(&create_orders(), 7, &settings, 0).unwrap();
    assert_eq!(second.reply.topics[0].error_code, KafkaError::TopicAlreadyExists.code());
    assert!(second.appends.is_empty());
    assert_eq!(second.after, first.after);
    assert!(second.after > controller.committed_end());
}

#[test]
fn what_was_not_committed_is_forgotten_with_the_leadership() {
    let mut cluster = Cluster::with_brokers(1);
    let _lost = cluster.controller.perform(&create_orders(), 7, &cluster.settings, 0).unwrap();
    cluster.controller.deactivate();
    cluster.activate(&[]);
    assert_eq!(cluster.create(topic("orders", 1, 1)), 0);
}

#[test]
fn a_batch_that_takes_the_place_of_its_own_is_not_mistaken_for_it() {
    let no_op = VersionedRecord { record: NoOpRecord::default().into(), version: 0 };
    for (epoch, records) in [(LeaderEpoch(2), vec![no_op; 2]), (LeaderEpoch(1), vec![])] {
        let Cluster { mut controller, settings, .. } = Cluster::with_brokers(1);
        let lost = controller.perform(&create_orders(), 7, &settings, 0).unwrap();
        controller.commit(epoch, lost.appends[0].first_offset..lost.after, &records).unwrap();
        assert_eq!(controller.active_epoch(), None);
        assert!(controller.committed.topic("orders").is_none());
    }
}

#[test]
fn records_are_written_in_the_versions_of_the_finalized_level() {
    for (level, expected) in [(21, [3, 0, 0, 1]), (23, [3, 0, 0, 2]), (33, [4, 0, 0, 2])] {
        let mut cluster = Cluster::blank(&[]);
        cluster.activate(&bootstrap(level));
        cluster.perform(registration(1, 1));
        cluster.beat(1);
        cluster.create(topic("orders", 1, 1));
        assert_eq!(cluster.log[3..].iter().map(|record| record.version).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn a_fencing_larger_than_a_batch_is_split_and_replays_to_the_same_image() {
    let mut cluster = Cluster::with_brokers(1);
    cluster.create(topic("a", 6000, 1));
    cluster.create(topic("b", 6000, 1));
    let decision = cluster.controller.expire_sessions(&cluster.settings, SESSION_MS).unwrap();
    let sizes: Vec<_> = decision.appends.iter().map(|append| append.records.len()).collect();
    assert_eq!(sizes, [MAX_RECORDS_PER_BATCH, 2001]);

    cluster.settle(decision);
    let written = cluster.image().clone();
    cluster.fail_over(2);
    assert!(*cluster.image() == written);
}
