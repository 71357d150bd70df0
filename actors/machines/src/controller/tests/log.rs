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
    assert_eq!(controller.perform(&create_orders(), asked(7), &settings, 0).err(), Some(NotController));
}

#[test]
fn a_refusal_waits_for_the_uncommitted_records_that_caused_it() {
    let Cluster { mut controller, settings, .. } = Cluster::with_brokers(1);
    let first = controller.perform(&create_orders(), asked(7), &settings, 0).unwrap();
    let second = controller.perform(&create_orders(), asked(7), &settings, 0).unwrap();
    assert_eq!(second.reply.topics[0].error_code, KafkaError::TopicAlreadyExists.code());
    assert_eq!(second.after, first.after);
    assert!(!controller.has_committed(second.after));
}

#[test]
fn what_was_not_committed_is_forgotten_with_the_leadership() {
    let mut cluster = Cluster::with_brokers(1);
    let _lost = cluster.controller.perform(&create_orders(), asked(7), &cluster.settings, 0).unwrap();
    cluster.controller.deactivate();
    cluster.activate(&[]);
    assert_eq!(cluster.create(topic("orders", 1, 1)), 0);
}

#[test]
fn a_batch_that_takes_the_place_of_its_own_is_not_mistaken_for_it() {
    let no_op = VersionedRecord { record: NoOpRecord::default().into(), version: 0 };
    for (epoch, count) in [(LeaderEpoch(2), 2), (LeaderEpoch(1), 1)] {
        let Cluster { mut controller, settings, .. } = Cluster::with_brokers(1);
        let lost = controller.perform(&create_orders(), asked(7), &settings, 0).unwrap();
        let start = controller.next_append().unwrap().first_offset;
        controller.commit(epoch, start..start + count as i64, &vec![no_op.clone(); count]).unwrap();
        assert_eq!(controller.active_epoch(), None);
        assert!(!controller.has_committed(lost.after) && controller.committed.topic("orders").is_none());
    }
}

#[test]
fn a_batch_that_raft_displaces_is_sent_again_and_none_overtakes_it() {
    let Cluster { mut controller, settings, .. } = Cluster::with_brokers(1);
    let first = controller.perform(&create_orders(), asked(7), &settings, 0).unwrap();
    let refused = controller.next_append().unwrap();
    let later = ["b", "c"].map(|called| {
        let request = CreateTopicsRequest::default().with_topics(vec![topic(called, 1, 1)]);
        controller.perform(&request, asked(7), &settings, 0).unwrap().after
    });
    assert_eq!(controller.next_append(), None);

    let start = refused.first_offset;
    controller.commit(refused.epoch, start..start + 2, &[]).unwrap();
    assert!(!controller.has_committed(first.after));
    let again = controller.next_append().unwrap();
    assert_eq!(again, Append { first_offset: start + 2, ..refused });
    controller.commit(again.epoch, start + 2..start + 4, &again.records).unwrap();
    assert!(controller.has_committed(first.after) && !controller.has_committed(later[0]));

    let joined = controller.next_append().unwrap();
    controller.commit(joined.epoch, start + 4..start + 8, &joined.records).unwrap();
    assert!(controller.has_committed(later[1]));
    assert_eq!((controller.committed.topics().count(), controller.committed.offset()), (3, start + 7));
}

#[test]
fn an_idle_controller_writes_empty_records_unless_it_is_alone_or_stuck() {
    let mut cluster = Cluster::with_settings(1, &[("metadata.max.idle.interval.ms", "500")]);
    assert_eq!(cluster.controller.next_tick_ms(), Some(SESSION_MS));
    cluster.perform(registration(2, 1));
    assert_eq!(cluster.controller.next_tick_ms(), Some(500));

    let stuck = [500, 1000].map(|now_ms| cluster.controller.tick(&cluster.settings, now_ms).unwrap().after);
    assert_eq!(stuck[0], stuck[1]);
    assert_eq!(names(&cluster.controller.next_append().unwrap().records), ["NoOpRecord"]);
    assert_eq!(cluster.controller.next_tick_ms(), Some(1500));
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
    let (mut start, mut sizes) = (cluster.end(), Vec::new());
    let _decision = cluster.controller.tick(&cluster.settings, SESSION_MS).unwrap();
    while let Some(Append { epoch, records, .. }) = cluster.controller.next_append() {
        cluster.log.extend_from_slice(&records);
        cluster.controller.commit(epoch, start..cluster.end(), &records).unwrap();
        sizes.push(records.len());
        start = cluster.end();
    }
    assert_eq!(sizes, [MAX_RECORDS_PER_BATCH, 2001]);

    let written = cluster.image().clone();
    cluster.fail_over(2);
    assert!(*cluster.image() == written);
}
