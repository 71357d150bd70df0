//! One partition of a fetch: what is asked of it, and what it gives.

use std::sync::Arc;

use klamm_protocol::messages::fetch_request::FetchPartition;
use klamm_protocol::{FullName, KafkaError, LeaderEpoch, Offset, TopicId};
use klamm_storage::Region;

use crate::replica::{Lookup, ReplicaHandle};

/// A topic as the client named it, which depends on the request's version.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Topic {
    Name(FullName),
    Id(TopicId),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Key {
    pub topic: Topic,
    pub index: i32,
}

#[derive(Debug, Clone)]
pub struct Wanted {
    pub key: Key,
    pub lookup: Lookup,
    pub leader_epoch: LeaderEpoch,
}

pub struct Fetched {
    pub key: Key,
    pub error: Option<KafkaError>,
    pub high_watermark: Offset,
    pub log_start: Offset,
    pub diverging: Option<(LeaderEpoch, Offset)>,
    /// With the replica whose disk holds them.
    pub records: Option<(Region, Arc<ReplicaHandle>)>,
}

impl Wanted {
    pub fn new(topic: Topic, partition: &FetchPartition) -> Self {
        let lookup = Lookup {
            from: Offset(partition.fetch_offset),
            max_bytes: partition.partition_max_bytes.max(0) as usize,
            last_epoch: LeaderEpoch::known(partition.last_fetched_epoch),
        };
        Self {
            key: Key { topic, index: partition.partition },
            lookup,
            leader_epoch: LeaderEpoch::known(partition.current_leader_epoch).unwrap_or(LeaderEpoch::NONE),
        }
    }
}

impl Fetched {
    pub fn empty(key: Key, log_start: Offset, high_watermark: Offset) -> Self {
        Self { key, error: None, high_watermark, log_start, diverging: None, records: None }
    }

    pub fn failed(key: Key, error: KafkaError) -> Self {
        Self { error: Some(error), ..Self::empty(key, Offset::NONE, Offset::NONE) }
    }

    /// Whether it failed before any replica was looked for. Kafka lists these last.
    pub fn is_refused(&self) -> bool {
        use KafkaError::{InvalidRequest, UnknownTopicId, UnknownTopicOrPartition};
        matches!(self.error, Some(UnknownTopicOrPartition | UnknownTopicId | InvalidRequest))
    }

    pub fn record_bytes(&self) -> usize {
        self.records.as_ref().map_or(0, |(region, _)| region.len())
    }
}
