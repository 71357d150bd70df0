//! Which broker a client is sent to, and whose fetches a leader believes.

use klamm_protocol::KafkaError;
use klamm_protocol::messages::fetch_request::{FetchPartition, FetchTopic, ReplicaState};
use klamm_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use klamm_protocol::messages::{
    FetchRequest, FetchResponse, ListOffsetsRequest, ProduceRequest, list_offsets_request,
};
use klamm_protocol::wire::StrBytes;

use super::brokers::Brokers;
use crate::disk::{Position, TOPIC};
use crate::fixture::until;

const BY_RACK: [(&str, &str); 2] = [
    ("replica.selector.class", "org.apache.kafka.common.replica.RackAwareReplicaSelector"),
    ("replica.fetch.wait.max.ms", "25000"),
];

async fn fetch(
    brokers: &Brokers,
    id: i32,
    request: FetchRequest,
    partition: FetchPartition,
) -> FetchResponse {
    let topic = FetchTopic::default().with_topic_id(brokers.replica(id).id.topic.0);
    let topics = vec![topic.with_partitions(vec![partition.with_partition_max_bytes(1 << 20)])];
    brokers[id].client.call(&request.with_topics(topics), 17).await
}

#[tokio::test]
async fn a_consumer_is_sent_to_the_follower_in_its_rack_which_hears_of_commits_at_once() {
    let brokers = Brokers::with_topic(&BY_RACK, &[]).await;
    for (rack, preferred) in [("3", 3), ("1", -1), ("elsewhere", -1)] {
        let response =
            fetch(&brokers, 1, FetchRequest::default().with_rack_id(rack.into()), FetchPartition::default())
                .await;
        let answer = &response.responses[0].partitions[0];
        assert_eq!(
            (answer.preferred_read_replica.0, answer.records.as_ref().unwrap().is_empty()),
            (preferred, preferred > 0)
        );
    }
    assert_eq!(brokers[3].client.fetch(TOPIC, 12, 20_000).await.unwrap(), ["first"]);
    assert_eq!(brokers[3].client.fetch(TOPIC, 10, 0).await, Err(KafkaError::NotLeaderOrFollower));
}

#[tokio::test]
async fn a_client_at_the_wrong_broker_is_told_who_leads_and_where() {
    let mut brokers = Brokers::with_topic(&[], &[]).await;
    brokers.stop(1).await;
    brokers.await_isr(&[2, 3]).await;
    let port = i32::from(brokers[2].client.0.port());

    let fetched =
        fetch(&brokers, 3, FetchRequest::default(), FetchPartition::default().with_current_leader_epoch(0))
            .await;
    let (answer, endpoint) = (&fetched.responses[0].partitions[0], &fetched.node_endpoints[0]);
    assert_eq!(answer.error_code, KafkaError::FencedLeaderEpoch.code());
    assert_eq!((answer.current_leader.leader_id.0, answer.current_leader.leader_epoch), (2, 1));
    assert_eq!((endpoint.node_id.0, endpoint.port, endpoint.rack.as_deref()), (2, port, Some("2")));

    let topic = TopicProduceData::default().with_name(StrBytes::from(TOPIC).into());
    let topics = vec![topic.with_partition_data(vec![PartitionProduceData::default()])];
    let produced =
        brokers[3].client.call(&ProduceRequest::default().with_acks(1).with_topic_data(topics), 12).await;
    assert_eq!(produced.responses[0].partition_responses[0].current_leader.leader_id.0, 2);
    assert_eq!(produced.node_endpoints[0].port, port);
}

#[tokio::test]
async fn a_fetch_of_a_replaced_process_a_stranger_or_another_epoch_commits_nothing() {
    let brokers = Brokers::with_topic(&[], &[]).await;
    brokers[3].disk.writes.set(Position::Hold);
    brokers[1].client.produce_with(1, 0, TOPIC, 1, "second").await.unwrap();
    let current = brokers[3].running.node().lifecycle.broker_epoch().unwrap().0;
    for (id, broker_epoch, leader_epoch, offset, error) in [
        (3, current - 1, 0, 2, KafkaError::NotLeaderOrFollower),
        (7, current, 0, 2, KafkaError::UnknownLeaderEpoch),
        (3, current, 1, 2, KafkaError::UnknownLeaderEpoch),
        (3, current, 0, 3, KafkaError::OffsetOutOfRange),
    ] {
        let state = ReplicaState::default().with_replica_id(id.into()).with_replica_epoch(broker_epoch);
        let partition =
            FetchPartition::default().with_current_leader_epoch(leader_epoch).with_fetch_offset(offset);
        let response = fetch(&brokers, 1, FetchRequest::default().with_replica_state(state), partition).await;
        assert_eq!(response.responses[0].partitions[0].error_code, error.code());
    }
    assert_eq!(brokers[1].client.values(TOPIC).await.unwrap(), ["first"]);
    brokers[3].disk.writes.set(Position::Pass);
}

#[tokio::test]
async fn a_new_leader_names_no_latest_offset_until_its_high_watermark_has_reached_its_epoch() {
    let mut brokers = Brokers::with_topic(&[], &[]).await;
    brokers[3].disk.writes.set(Position::Hold);
    brokers[1].client.produce_with(1, 0, TOPIC, 1, "second").await.unwrap();
    let is_copied = || brokers.replica(2).cell.written_end().0 == 2 && brokers[3].disk.writes.calls() == 1;
    until("the record to be copied", || is_copied().then_some(())).await;
    brokers.stop(1).await;
    brokers.await_isr(&[2, 3]).await;

    let partition = list_offsets_request::ListOffsetsPartition::default().with_timestamp(-1);
    let topic = list_offsets_request::ListOffsetsTopic::default().with_name(StrBytes::from(TOPIC).into());
    let request = ListOffsetsRequest::default()
        .with_replica_id((-1).into())
        .with_topics(vec![topic.with_partitions(vec![partition])]);
    let early = brokers[2].client.call(&request, 9).await;
    assert_eq!(early.topics[0].partitions[0].error_code, KafkaError::OffsetNotAvailable.code());
    brokers[3].disk.writes.set(Position::Pass);
    brokers.produce(2, "third").await;
    assert_eq!(brokers[2].client.call(&request, 9).await.topics[0].partitions[0].offset, 3);
}
