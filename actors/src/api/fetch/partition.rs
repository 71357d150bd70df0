//! One partition of a fetch: what is asked of it, and what it gives.

use std::sync::Arc;

use klamm_machines::image::{Image, TopicImage};
use klamm_protocol::messages::fetch_request::FetchPartition;
use klamm_protocol::{FullName, KafkaError, LeaderEpoch, NodeId, Offset, TopicId};
use klamm_storage::{Aborted, Region};

use crate::replica::ReplicaHandle;
use crate::tiering::RemoteRead;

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
    pub from: Offset,
    pub max_bytes: usize,
    pub last_epoch: Option<LeaderEpoch>,
    pub leader_epoch: LeaderEpoch,
    /// Where a follower's own log starts.
    pub log_start: Offset,
    /// The high watermark and the log's start, as the session has told them to the reader.
    pub known: Option<(Offset, Offset)>,
}

pub struct Fetched {
    pub key: Key,
    pub error: Option<KafkaError>,
    pub high_watermark: Offset,
    pub stable_end: Offset,
    pub log_start: Offset,
    /// The end of what the reader could see.
    pub visible_end: Offset,
    pub diverging: Option<(LeaderEpoch, Offset)>,
    /// The follower that the consumer should read from instead.
    pub preferred_replica: Option<NodeId>,
    pub current_leader: Option<(NodeId, LeaderEpoch)>,
    /// With the replica whose disk holds them.
    pub records: Option<(Region, Arc<ReplicaHandle>)>,
    /// The aborted transactions among them, for a reader that asks for committed records.
    pub aborted: Vec<Aborted>,
    /// The records have yet to be read from the remote tier.
    pub remote: Option<Box<RemoteRead>>,
}

impl Topic {
    pub fn find<'a>(&self, image: &'a Image) -> Result<&'a Arc<TopicImage>, KafkaError> {
        match self {
            Self::Name(name) => image.topic(name).ok_or(KafkaError::UnknownTopicOrPartition),
            Self::Id(id) => image.topic_by_id(*id).ok_or(KafkaError::UnknownTopicId),
        }
    }
}

impl Wanted {
    pub fn new(topic: Topic, partition: &FetchPartition) -> Self {
        Self {
            key: Key { topic, index: partition.partition },
            from: Offset(partition.fetch_offset),
            max_bytes: partition.partition_max_bytes.max(0) as usize,
            last_epoch: LeaderEpoch::known(partition.last_fetched_epoch),
            log_start: Offset(partition.log_start_offset),
            known: None,
            leader_epoch: LeaderEpoch::known(partition.current_leader_epoch).unwrap_or(LeaderEpoch::NONE),
        }
    }
}

impl Fetched {
    pub fn empty(
        key: Key,
        log_start: Offset,
        visible_end: Offset,
        stable_end: Offset,
        high_watermark: Offset,
    ) -> Self {
        Self {
            key,
            error: None,
            high_watermark,
            stable_end,
            log_start,
            visible_end,
            diverging: None,
            preferred_replica: None,
            current_leader: None,
            records: None,
            aborted: Vec::new(),
            remote: None,
        }
    }

    pub fn failed(key: Key, error: KafkaError) -> Self {
        Self {
            error: Some(error),
            ..Self::empty(key, Offset::NONE, Offset::NONE, Offset::NONE, Offset::NONE)
        }
    }

    /// Whether it failed before any replica was looked for. Kafka lists these last.
    pub fn is_refused(&self) -> bool {
        use KafkaError::{InvalidRequest, TopicAuthorizationFailed, UnknownTopicId, UnknownTopicOrPartition};
        matches!(
            self.error,
            Some(TopicAuthorizationFailed | UnknownTopicOrPartition | UnknownTopicId | InvalidRequest)
        )
    }

    /// Whether the reader must act on it, so that waiting for records is pointless.
    pub fn is_urgent(&self) -> bool {
        self.error.is_some() || self.diverging.is_some() || self.preferred_replica.is_some()
    }

    pub fn record_bytes(&self) -> usize {
        self.records.as_ref().map_or(0, |(region, _)| region.len())
    }
}
