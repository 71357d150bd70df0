//! DescribeTopicPartitions: the partitions of topics, a page at a time.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use klamm_config::broker;
use klamm_machines::image::PartitionImage;
use klamm_protocol::messages::describe_topic_partitions_response::{
    Cursor, DescribeTopicPartitionsResponsePartition, DescribeTopicPartitionsResponseTopic,
};
use klamm_protocol::messages::{
    BrokerId, DescribeTopicPartitionsRequest, DescribeTopicPartitionsResponse, TopicName,
};
use klamm_protocol::wire::StrBytes;
use klamm_protocol::{FullName, KafkaError};
use klamm_security::acl::{Operation, Resource, ResourceType};

use super::visibility::{View, absence, broker_ids};
use crate::api::{Api, Call, Needs};

pub struct DescribeTopicPartitions;

impl Api for DescribeTopicPartitions {
    type Request = DescribeTopicPartitionsRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=0;
    const NEEDS: Needs<Self::Request> = Needs::ItemByItem;

    async fn handle(call: &Call, request: DescribeTopicPartitionsRequest) -> DescribeTopicPartitionsResponse {
        let limit = call.node.settings().get(&broker::MAX_REQUEST_PARTITION_SIZE_LIMIT);
        let image = call.node.image();
        let visible = match request.topics.is_empty() {
            true => call.visible(ResourceType::Topic, image.topics().map(|it| it.name.as_str())).await,
            false => {
                call.permitted(
                    Operation::Describe,
                    ResourceType::Topic,
                    request.topics.iter().map(|it| it.name.as_str()),
                )
                .await
            }
        };
        let mut response = answer(View::of(call, &image, &visible), &request, limit);
        for topic in &mut response.topics {
            if let Some(name) = topic
                .name
                .as_ref()
                .filter(|it| visible.has(it) && topic.error_code != KafkaError::InvalidRequest.code())
            {
                topic.topic_authorized_operations = call.authorized_operations(Resource::topic(name)).await;
            }
        }
        response
    }
}

pub(super) fn answer(
    view: View,
    request: &DescribeTopicPartitionsRequest,
    node_limit: i32,
) -> DescribeTopicPartitionsResponse {
    let start = request
        .cursor
        .as_ref()
        .map_or(("", 0), |cursor| (cursor.topic_name.as_str(), cursor.partition_index));
    let limit = request.response_partition_limit.min(node_limit).max(1) as usize;
    let asked: BTreeSet<&str> = request.topics.iter().map(|topic| topic.name.as_str()).collect();
    let is_lost = request.cursor.is_some() && !asked.is_empty() && !asked.contains(start.0);
    if is_lost || start.1 < 0 {
        let refused = request
            .topics
            .iter()
            .map(|it| topic(&it.name).with_error_code(KafkaError::InvalidRequest.code()));
        DescribeTopicPartitionsResponse::default().with_topics(refused.collect())
    } else if asked.is_empty() {
        page(
            view,
            view.image.topics_from(start.0).map(|topic| topic.name.as_str()).filter(|it| view.topics.has(it)),
            start,
            limit,
        )
    } else {
        let (visible, hidden): (Vec<&str>, Vec<&str>) =
            asked.range(start.0..).partition(|name| view.topics.has(name));
        let mut response = page(view, visible.into_iter(), start, limit);
        response.topics.extend(
            hidden
                .into_iter()
                .map(|name| topic(name).with_error_code(KafkaError::TopicAuthorizationFailed.code())),
        );
        response
    }
}

/// Describes `names`, which are in order, until `room` partitions have been described.
fn page<'a>(
    view: View,
    names: impl Iterator<Item = &'a str>,
    (first_name, first_index): (&str, i32),
    mut room: usize,
) -> DescribeTopicPartitionsResponse {
    let mut response = DescribeTopicPartitionsResponse::default();
    for name in names {
        let cursor =
            |index| Some(Cursor::default().with_topic_name(wire_name(name)).with_partition_index(index));
        if room == 0 {
            return response.with_next_cursor(cursor(0));
        }
        let described = topic(name).with_is_internal(FullName::new(name).is_internal_topic());
        let Some(image) = view.image.topic(name) else {
            response.topics.push(described.with_error_code(absence(name).code()));
            continue;
        };
        let mut rest = image.partitions.range(if name == first_name { first_index } else { 0 }..);
        let partitions =
            rest.by_ref().take(room).map(|(&index, it)| partition(view, it).with_partition_index(index));
        let described = described.with_topic_id(image.id.0).with_partitions(partitions.collect());
        room -= described.partitions.len();
        response.topics.push(described);
        if let Some((&index, _)) = rest.next() {
            return response.with_next_cursor(cursor(index));
        }
    }
    response
}

fn topic(name: &str) -> DescribeTopicPartitionsResponseTopic {
    DescribeTopicPartitionsResponseTopic::default().with_name(Some(wire_name(name)))
}

fn partition(view: View, partition: &PartitionImage) -> DescribeTopicPartitionsResponsePartition {
    DescribeTopicPartitionsResponsePartition::default()
        .with_leader_id(view.leader(partition).unwrap_or(BrokerId(-1)))
        .with_leader_epoch(partition.leader_epoch.0)
        .with_replica_nodes(broker_ids(&partition.replicas))
        .with_isr_nodes(broker_ids(&partition.isr))
        .with_offline_replicas(view.offline_replicas(partition))
        .with_eligible_leader_replicas(Some(broker_ids(&partition.eligible_leader_replicas)))
        .with_last_known_elr(Some(broker_ids(&partition.last_known_elr)))
}

fn wire_name(name: &str) -> TopicName {
    TopicName(StrBytes::from_string(name.to_owned()))
}
