//! Kafka's wire messages, record batches and internal records.
//!
//! Nothing here knows of IO, async or settings.

pub mod batch;
pub mod codes;
mod error;
pub mod features;
mod ids;
pub mod messages;
mod names;
mod partitioning;
pub mod records;
pub mod wire;

pub use error::{ApiError, KafkaError, error_name};
pub use ids::{
    BrokerEpoch, ClusterId, DirectoryId, IncarnationId, InvalidUuid, LeaderEpoch, NodeId, Offset,
    PartitionEpoch, PartitionId, ProducerEpoch, ProducerId, TopicId,
};
pub use names::{
    FullName, METADATA_TOPIC, OFFSETS_TOPIC, REMOTE_METADATA_TOPIC, SHARE_STATE_TOPIC, TRANSACTIONS_TOPIC,
    TopicPartition, is_internal_topic, is_reserved_topic,
};
pub use partitioning::partition_for_key;
