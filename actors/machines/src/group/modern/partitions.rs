//! Sets of partitions, as the messages and records of consumer and share groups list them.

use std::collections::BTreeSet;

use bytes::Bytes;
use klamm_protocol::messages::consumer_groups::{
    Assignment, NamedAssignment, NamedPartitions, TopicPartitions,
};
use klamm_protocol::records::consumer_groups::ConsumerGroupTargetAssignmentMemberValue as Target;
use klamm_protocol::records::{decode_versioned, encode_versioned};
use klamm_protocol::wire::StrBytes;
use klamm_protocol::{PartitionId, TopicId};

use crate::group::records::BadRecord;
use crate::image::Image;

pub type Partitions = BTreeSet<PartitionId>;

pub fn from_list(topics: &[TopicPartitions]) -> Partitions {
    topics.iter().flat_map(|topic| of_topic(TopicId(topic.topic_id), &topic.partitions)).collect()
}

pub fn of_topic(topic: TopicId, indexes: &[i32]) -> impl Iterator<Item = PartitionId> {
    indexes.iter().map(move |&index| PartitionId { topic, index })
}

/// They must come in order.
pub fn to_list<'a>(partitions: impl IntoIterator<Item = &'a PartitionId>) -> Vec<TopicPartitions> {
    let mut topics = Vec::<TopicPartitions>::new();
    for partition in partitions {
        match topics.last_mut().filter(|last| last.topic_id == partition.topic.0) {
            Some(last) => last.partitions.push(partition.index),
            None => topics
                .push(TopicPartitions { topic_id: partition.topic.0, partitions: vec![partition.index] }),
        }
    }
    topics
}

pub fn to_assignment<'a>(partitions: impl IntoIterator<Item = &'a PartitionId>) -> Assignment {
    Assignment { topic_partitions: to_list(partitions) }
}

/// Topics that no longer exist are left out.
pub fn named<'a>(partitions: impl IntoIterator<Item = &'a PartitionId>, image: &Image) -> NamedAssignment {
    let topics = to_list(partitions).into_iter().filter_map(|TopicPartitions { topic_id, partitions }| {
        Some(NamedPartitions {
            topic_id,
            topic_name: image.topic_by_id(TopicId(topic_id))?.name.to_wire(),
            partitions,
        })
    });
    NamedAssignment { topic_partitions: topics.collect() }
}

pub fn encode_target(target: &Partitions) -> Result<Bytes, BadRecord> {
    Ok(encode_versioned(&Target { topic_partitions: to_list(target) }, 0)?)
}

pub fn decode_target(value: Bytes) -> Result<Partitions, BadRecord> {
    Ok(from_list(&decode_versioned::<Target>(value)?.topic_partitions))
}

/// In order, and each once, which is how a subscription is stored and compared.
pub fn sorted(names: &[StrBytes]) -> Vec<StrBytes> {
    names.iter().collect::<BTreeSet<_>>().into_iter().cloned().collect()
}

pub fn are_same(names: &[StrBytes], others: &[StrBytes]) -> bool {
    names == others || sorted(names) == sorted(others)
}
