//! What the metadata and the settings say of one replica.

use std::sync::Arc;

use klamm_config::{Settings, TopicSettings, broker, topic};
use klamm_machines::image::{Image, PartitionImage};
use klamm_protocol::batch::{Codec, Compression, Rules, TimestampType};
use klamm_protocol::messages::ProduceRequest;
use klamm_protocol::wire::Message;
use klamm_protocol::{KafkaError, LeaderEpoch, NodeId};

/// It is replaced whole, so a request sees one consistent set.
pub struct Terms {
    pub partition: Arc<PartitionImage>,
    pub settings: Arc<TopicSettings>,
    /// For the latest version of Produce.
    pub rules: Rules,
    pub leads: bool,
    /// Whether the ISR is large enough for `acks=all`.
    pub has_enough_replicas: bool,
}

/// The part that a topic's partitions share.
pub(super) struct TopicTerms {
    settings: Arc<TopicSettings>,
    rules: Rules,
}

impl TopicTerms {
    pub fn of(name: &str, image: &Image, node: &Settings) -> Self {
        let settings = TopicSettings::resolve(node, image.topic_overrides(name).iter());
        let compression =
            Codec::from_setting(&settings.get(&topic::COMPRESSION_TYPE)).map(|codec| match codec {
                Codec::Gzip => Compression { codec, level: settings.get(&topic::COMPRESSION_GZIP_LEVEL) },
                Codec::Zstd => Compression { codec, level: settings.get(&topic::COMPRESSION_ZSTD_LEVEL) },
                _ => codec.into(),
            });
        let rules = Rules {
            produce_version: ProduceRequest::VERSIONS.max,
            timestamp_type: match settings.get(&topic::MESSAGE_TIMESTAMP_TYPE).as_str() {
                "LogAppendTime" => TimestampType::LogAppendTime,
                _ => TimestampType::CreateTime,
            },
            timestamp_before_max_ms: settings.get(&topic::MESSAGE_TIMESTAMP_BEFORE_MAX_MS),
            timestamp_after_max_ms: settings.get(&topic::MESSAGE_TIMESTAMP_AFTER_MAX_MS),
            compacted: settings.get(&topic::CLEANUP_POLICY).iter().any(|policy| policy == "compact"),
            compression,
            max_batch_bytes: settings.get(&topic::MAX_MESSAGE_BYTES) as usize,
            max_decompressed_record_bytes: settings.get(&topic::MAX_DECOMPRESSED_MESSAGE_BYTES) as usize,
            max_decompressed_bytes: node.get(&broker::KLAMM_MAX_DECOMPRESSED_BATCH_BYTES) as usize,
        };
        Self { settings: settings.into(), rules }
    }

    pub fn with(&self, partition: &Arc<PartitionImage>, local: NodeId) -> Terms {
        // As on Kafka, a minimum above the number of replicas asks for all of them.
        let min_isr = (self.settings.get(&topic::MIN_INSYNC_REPLICAS) as usize).min(partition.replicas.len());
        Terms {
            partition: partition.clone(),
            settings: self.settings.clone(),
            rules: self.rules,
            leads: partition.leader == Some(local),
            has_enough_replicas: partition.isr.len() >= min_isr,
        }
    }
}

impl Terms {
    /// Checks that this node leads, in the epoch that a client names. -1 names none.
    pub fn check_leads(&self, claimed: LeaderEpoch) -> Result<(), KafkaError> {
        match self.partition.leader_epoch {
            epoch if claimed > epoch => Err(KafkaError::UnknownLeaderEpoch),
            epoch if claimed < epoch && claimed != LeaderEpoch::NONE => Err(KafkaError::FencedLeaderEpoch),
            _ if self.leads => Ok(()),
            _ => Err(KafkaError::NotLeaderOrFollower),
        }
    }
}
