//! The calls that describe the cluster and its topics, and those that create, grow and delete topics.

mod create_partitions;
mod create_topics;
mod delete_topics;
mod describe_cluster;
mod describe_topic_partitions;
mod metadata;
#[cfg(test)]
mod tests;
mod visibility;

use klamm_protocol::FullName;

pub use create_partitions::CreatePartitions;
pub use create_topics::CreateTopics;
pub use delete_topics::DeleteTopics;
pub use describe_cluster::{DescribeBrokers, DescribeControllers};
pub use describe_topic_partitions::DescribeTopicPartitions;
pub use metadata::Metadata;

use crate::api::{Call, Petitioner};

/// Has `topic` created in the background, unless that is already under way. A failure is logged.
pub fn auto_create(call: &Call, topic: FullName) {
    let petitioner = (!topic.is_internal_topic()).then(|| Petitioner::of(call));
    call.node.controller.auto_create(topic, petitioner);
}
