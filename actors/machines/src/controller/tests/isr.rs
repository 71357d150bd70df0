//! What a leader may ask for its ISR.

use klamm_protocol::KafkaError::*;

use super::*;

#[test]
fn a_leader_shrinks_and_grows_its_isr_within_its_epoch() {
    let mut cluster = Cluster::with_minimum("1");
    let answer = cluster.perform(cluster.proposal(&[1, 3])).topics.remove(0).partitions.remove(0);
    assert_eq!(
        (answer.error_code, answer.leader_id, answer.isr),
        (0, BrokerId(1), vec![BrokerId(1), BrokerId(3)])
    );
    assert_eq!((answer.leader_epoch, answer.partition_epoch), (0, 1));

    assert_eq!((cluster.propose(&[1, 3, 2]), cluster.standing()), (0, (1, vec![1, 3, 2], vec![])));
    let end = cluster.end();
    assert_eq!((cluster.propose(&[1, 3, 2]), cluster.end()), (0, end));
}

#[test]
fn a_bad_proposal_gets_kafkas_error_and_writes_nothing() {
    let mut cluster = Cluster::with_minimum("1");
    cluster.fence(1);
    cluster.restart(3, 2, true);
    cluster.beat(3);
    let changed = |change: &dyn Fn(&mut alter_partition_request::PartitionData)| {
        let mut request = cluster.proposal(&[2, 3]);
        change(&mut request.topics[0].partitions[0]);
        request
    };
    let mut unknown_topic = cluster.proposal(&[2]);
    unknown_topic.topics[0].topic_id = Uuid::max();
    let from_a_follower = cluster
        .proposal(&[2, 3])
        .with_broker_id(BrokerId(3))
        .with_broker_epoch(cluster.heartbeat(3).broker_epoch);
    let cases = [
        (unknown_topic, UnknownTopicId),
        (changed(&|it| it.partition_index = 1), UnknownTopicOrPartition),
        (changed(&|it| it.leader_epoch += 1), KafkaError::NotController),
        (changed(&|it| it.partition_epoch += 1), KafkaError::NotController),
        (changed(&|it| it.leader_epoch -= 1), FencedLeaderEpoch),
        (changed(&|it| it.partition_epoch -= 1), InvalidUpdateVersion),
        (from_a_follower, InvalidRequest),
        (cluster.proposal(&[]), InvalidRequest),
        (cluster.proposal(&[3]), InvalidRequest),
        (cluster.proposal(&[2, 2]), InvalidRequest),
        (cluster.proposal(&[2, 4]), InvalidRequest),
        (changed(&|it| it.leader_recovery_state = 1), InvalidRequest),
        (changed(&|it| it.leader_recovery_state = 7), InvalidRequest),
        (cluster.proposal(&[2, 1]), IneligibleReplica),
        (changed(&|it| it.new_isr_with_epochs[1].broker_epoch -= 1), IneligibleReplica),
    ];
    let end = cluster.end();
    for (nth, (request, error)) in cases.into_iter().enumerate() {
        assert_eq!(cluster.perform(request).topics[0].partitions[0].error_code, error.code(), "case {nth}");
    }
    assert_eq!(
        cluster.perform(cluster.proposal(&[2]).with_broker_epoch(0)).error_code,
        StaleBrokerEpoch.code()
    );
    assert_eq!(cluster.end(), end);
}

#[test]
fn a_broker_that_is_shutting_down_may_not_rejoin() {
    let mut cluster = Cluster::with_minimum("1");
    cluster.perform(cluster.heartbeat(1).with_want_shut_down(true));
    assert_eq!(cluster.propose(&[2, 3, 1]), IneligibleReplica.code());
}

#[test]
fn an_unclean_leader_is_alone_until_it_reports_that_it_has_recovered() {
    let mut cluster = Cluster::with_minimum("1");
    cluster.propose(&[1]);
    cluster.fence(1);
    assert_eq!(cluster.elect(UNCLEAN), 0);
    let mut while_recovering = |isr: &[i32]| {
        let mut request = cluster.proposal(isr);
        request.topics[0].partitions[0].leader_recovery_state = 1;
        cluster.perform(request).topics[0].partitions[0].error_code
    };
    assert_eq!((while_recovering(&[2]), while_recovering(&[2, 3])), (0, InvalidRequest.code()));
    assert!(cluster.orders().leader_recovering);
    assert_eq!(cluster.propose(&[2, 3]), 0);
    assert!(!cluster.orders().leader_recovering);
}
