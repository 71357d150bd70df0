use klamm_machines::image::Image;
use klamm_protocol::KafkaError::*;
use klamm_protocol::messages::describe_topic_partitions_request::{Cursor, TopicRequest};
use klamm_protocol::messages::metadata_request::MetadataRequestTopic;
use klamm_protocol::messages::{
    BrokerId, DescribeTopicPartitionsRequest, MetadataRequest, MetadataResponse, TopicName,
};
use klamm_protocol::records::metadata::{
    BrokerEndpoint, MetadataRecord, PartitionRecord, RegisterBrokerRecord, TopicRecord,
};
use klamm_protocol::{ClusterId, Offset, wire};
use uuid::Uuid;

use super::visibility::View;
use super::{describe_topic_partitions, metadata};
use crate::api::access::Permitted;

const ID_OF_A: Uuid = Uuid::from_u128(1000);

/// Broker 1 leads everything and has only the listener INSIDE. Broker 2 is fenced.
/// Topic `a` has three partitions and `b` has two.
fn image() -> Image {
    let mut records: Vec<MetadataRecord> = Vec::new();
    for broker_id in [1, 2] {
        let end_points = vec![BrokerEndpoint { name: "INSIDE".into(), ..Default::default() }];
        records.push(
            RegisterBrokerRecord { broker_id, fenced: broker_id == 2, end_points, ..Default::default() }
                .into(),
        );
    }
    for (name, topic_id, partitions) in [("a", ID_OF_A, 3), ("b", Uuid::max(), 2)] {
        records.push(TopicRecord { name: name.into(), topic_id }.into());
        let led =
            PartitionRecord { topic_id, replicas: vec![1, 2], isr: vec![1], leader: 1, ..Default::default() };
        records.extend(
            (0..partitions).map(|partition_id| PartitionRecord { partition_id, ..led.clone() }.into()),
        );
    }
    let mut image = Image::default();
    records.iter().for_each(|record| image.apply(Offset::ZERO, record).unwrap());
    image
}

fn view_of<'a>(cluster: &'a ClusterId, image: &'a Image, listener: &'a str) -> View<'a> {
    View { cluster, image, listener, topics: &Permitted::ALL, reach: &klamm_security::Reach::All }
}

/// The answer, which its version can carry, and the topics that would be created.
fn ask(
    listener: &str,
    version: i16,
    topics: Option<Vec<MetadataRequestTopic>>,
) -> (MetadataResponse, Vec<String>) {
    let (cluster, image) = (ClusterId::new("cluster"), image());
    let view = view_of(&cluster, &image, listener);
    let mut created = Vec::new();
    let request = MetadataRequest::default().with_topics(topics);
    let response = metadata::answer(view, &request, version, |topic| {
        created.push(topic.to_string());
        Ok(())
    });
    wire::encode(&response, version).unwrap();
    (response, created)
}

fn named(name: &'static str) -> MetadataRequestTopic {
    MetadataRequestTopic::default().with_name(Some(TopicName(name.into())))
}

#[test]
fn an_empty_list_means_all_topics_only_in_version_0() {
    let count = |version, topics| ask("INSIDE", version, topics).0.topics.len();
    assert_eq!([count(0, Some(vec![])), count(1, Some(vec![])), count(1, None)], [2, 0, 2]);
}

#[test]
fn only_a_valid_name_is_created_and_only_once() {
    let (response, created) = ask("INSIDE", 12, Some(["a", "new", "new", "a b"].map(named).into()));
    let codes: Vec<_> = response.topics.iter().map(|topic| topic.error_code).collect();
    assert_eq!(codes, [0, UnknownTopicOrPartition.code(), InvalidTopicException.code()]);
    assert_eq!((response.topics[0].topic_id, created), (ID_OF_A, vec!["new".to_owned()]));
}

#[test]
fn a_topic_is_found_by_its_id_from_version_12() {
    let by_id = || Some(vec![MetadataRequestTopic::default().with_name(None).with_topic_id(ID_OF_A)]);
    assert_eq!(ask("INSIDE", 12, by_id()).0.topics[0].partitions.len(), 3);
    assert_eq!(ask("INSIDE", 11, by_id()).0.topics[0].error_code, InvalidRequest.code());
}

#[test]
fn a_fenced_broker_is_not_listed_and_its_replicas_are_offline() {
    let (response, _) = ask("INSIDE", 12, None);
    assert_eq!((response.brokers.len(), response.controller_id), (1, BrokerId(1)));
    let partition = &response.topics[0].partitions[0];
    assert_eq!((partition.error_code, &partition.offline_replicas[..]), (0, &[BrokerId(2)][..]));

    let partition = &ask("INSIDE", 0, Some(vec![])).0.topics[0].partitions[0];
    assert_eq!((partition.error_code, partition.replica_nodes.len()), (ReplicaNotAvailable.code(), 1));
}

#[test]
fn a_leader_without_the_clients_listener_is_no_leader() {
    for (version, error) in [(5, LeaderNotAvailable), (6, ListenerNotFound)] {
        let (response, _) = ask("OUTSIDE", version, None);
        let partition = &response.topics[0].partitions[0];
        assert_eq!((partition.error_code, partition.leader_id), (error.code(), BrokerId(-1)));
        assert!(response.brokers.is_empty());
    }
}

#[test]
fn following_the_cursor_gives_every_partition_once_whatever_the_limit() {
    let (cluster, image) = (ClusterId::new("cluster"), image());
    let view = view_of(&cluster, &image, "INSIDE");
    let listed = ["b", "a"].map(|name| TopicRequest::default().with_name(TopicName(name.into())));
    for (limit, topics) in (1..=6).flat_map(|limit| [(limit, vec![]), (limit, listed.to_vec())]) {
        let mut request = DescribeTopicPartitionsRequest::default().with_topics(topics);
        let mut seen = Vec::new();
        loop {
            let page = describe_topic_partitions::answer(view, &request, limit);
            let before = seen.len();
            for topic in &page.topics {
                let name = topic.name.as_ref().unwrap().as_str();
                seen.extend(
                    topic.partitions.iter().map(|partition| format!("{name}{}", partition.partition_index)),
                );
            }
            assert!(seen.len() - before <= limit as usize);
            let Some(next) = page.next_cursor else { break };
            request.cursor = Some(
                Cursor::default().with_topic_name(next.topic_name).with_partition_index(next.partition_index),
            );
        }
        assert_eq!(seen, ["a0", "a1", "a2", "b0", "b1"]);
    }
}

#[test]
fn a_fenced_broker_is_listed_only_if_all_are() {
    let listed = |image: &Image| {
        let cluster = ClusterId::new("cluster");
        let view = view_of(&cluster, image, "INSIDE");
        metadata::answer(view, &MetadataRequest::default(), 12, |_| Ok(())).brokers.len()
    };
    let mut image = image();
    assert_eq!(listed(&image), 1);
    let end_points = vec![BrokerEndpoint { name: "INSIDE".into(), ..Default::default() }];
    let fenced = RegisterBrokerRecord { broker_id: 1, fenced: true, end_points, ..Default::default() };
    image.apply(Offset::ZERO, &fenced.into()).unwrap();
    assert_eq!(listed(&image), 2);
}
