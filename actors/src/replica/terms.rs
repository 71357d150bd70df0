//! What the metadata and the settings say of one replica.

use std::collections::BTreeSet;
use std::sync::Arc;

use klamm_config::{Settings, Tier, TopicSettings, broker, topic};
use klamm_machines::image::{Image, PartitionImage};
use klamm_machines::replication::Limits;
use klamm_protocol::batch::{Codec, Compression, Rules, TimestampType};
use klamm_protocol::messages::ProduceRequest;
use klamm_protocol::wire::Message;
use klamm_protocol::{KafkaError, LeaderEpoch, NodeId};

/// It is replaced whole, so a request sees one consistent set.
#[derive(PartialEq)]
pub struct Terms {
    pub partition: Arc<PartitionImage>,
    pub settings: Arc<TopicSettings>,
    /// The owner of its topic.
    pub tenant: Arc<str>,
    /// For the latest version of Produce.
    pub rules: Rules,
    pub limits: Limits,
    pub tier: Option<Tier>,
    pub leads: bool,
    /// The leader, if it is another broker.
    pub follows: Option<NodeId>,
    pub is_in_isr: bool,
    pub is_throttled_as_leader: bool,
    pub is_throttled_as_follower: bool,
}

/// The part that a topic's partitions share.
pub(super) struct TopicTerms {
    settings: Arc<TopicSettings>,
    tenant: Arc<str>,
    rules: Rules,
    tier: Option<Tier>,
    local: NodeId,
    /// False if another process has registered with this node's id. The partitions are then that one's.
    is_registered: bool,
    max_lag_ms: i64,
    throttled_as_leader: Throttled,
    throttled_as_follower: Throttled,
}

/// Which of a topic's partitions a throttle names on this broker.
enum Throttled {
    All,
    These(BTreeSet<i32>),
}

impl TopicTerms {
    pub fn of(name: &str, image: &Image, node: &Settings, is_registered: bool) -> Self {
        let settings = TopicSettings::resolve(node, image.topic_overrides(name).iter());
        let compression =
            Codec::from_setting(&settings.get(&topic::COMPRESSION_TYPE)).map(|codec| match codec {
                Codec::Gzip => Compression { codec, level: settings.get(&topic::COMPRESSION_GZIP_LEVEL) },
                Codec::Lz4 => Compression { codec, level: settings.get(&topic::COMPRESSION_LZ4_LEVEL) },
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
        let local = node.node_id();
        Self {
            rules,
            tier: Tier::of(&settings),
            local,
            is_registered,
            max_lag_ms: node.get(&broker::REPLICA_LAG_TIME_MAX_MS),
            throttled_as_leader: Throttled::of(
                &settings.get(&topic::LEADER_REPLICATION_THROTTLED_REPLICAS),
                local,
            ),
            throttled_as_follower: Throttled::of(
                &settings.get(&topic::FOLLOWER_REPLICATION_THROTTLED_REPLICAS),
                local,
            ),
            settings: settings.into(),
            tenant: node.tenants().owner_of(name).name.clone(),
        }
    }

    pub fn with(&self, index: i32, partition: &Arc<PartitionImage>) -> Terms {
        // As on Kafka, a minimum above the number of replicas asks for all of them.
        let min_isr = (self.settings.get(&topic::MIN_INSYNC_REPLICAS) as usize).min(partition.replicas.len());
        let leader = partition.leader.filter(|_| self.is_registered);
        Terms {
            partition: partition.clone(),
            settings: self.settings.clone(),
            tenant: self.tenant.clone(),
            rules: self.rules,
            tier: self.tier,
            limits: Limits { min_isr, max_lag_ms: self.max_lag_ms },
            leads: leader == Some(self.local),
            follows: leader.filter(|&leader| leader != self.local),
            is_in_isr: partition.isr.contains(&self.local),
            is_throttled_as_leader: self.throttled_as_leader.names(index),
            is_throttled_as_follower: self.throttled_as_follower.names(index),
        }
    }
}

impl Throttled {
    fn of(items: &[String], local: NodeId) -> Self {
        let own = |item: &String| {
            let (index, broker) = item.split_once(':')?;
            index.trim().parse().ok().filter(|_| broker.trim().parse() == Ok(local.0))
        };
        if items.iter().any(|item| item == "*") {
            Self::All
        } else {
            Self::These(items.iter().filter_map(own).collect())
        }
    }

    fn names(&self, index: i32) -> bool {
        match self {
            Self::All => true,
            Self::These(indexes) => indexes.contains(&index),
        }
    }
}

impl Terms {
    /// Checks the leader epoch that a client names. -1 names none.
    pub fn check_epoch(&self, claimed: LeaderEpoch) -> Result<(), KafkaError> {
        match self.partition.leader_epoch {
            epoch if claimed > epoch => Err(KafkaError::UnknownLeaderEpoch),
            epoch if claimed < epoch && claimed != LeaderEpoch::NONE => Err(KafkaError::FencedLeaderEpoch),
            _ => Ok(()),
        }
    }

    /// As [`Self::check_epoch`], and that this node leads.
    pub fn check_leads(&self, claimed: LeaderEpoch) -> Result<(), KafkaError> {
        self.check_epoch(claimed)?;
        if self.leads { Ok(()) } else { Err(KafkaError::NotLeaderOrFollower) }
    }

    /// The last member stays in the ISR of a partition without a leader, whatever it has lost.
    pub(super) fn follows_in_sync(&self) -> bool {
        self.is_in_isr && self.follows.is_some()
    }

    /// Whether the ISR is large enough for `acks=all`.
    pub fn has_enough_replicas(&self) -> bool {
        self.partition.isr.len() >= self.limits.min_isr
    }
}

/// Whether the controller takes this broker's replica to hold what was committed.
pub(super) fn counts_on(partition: &PartitionImage, broker: NodeId) -> bool {
    let trusted = [&partition.isr, &partition.eligible_leader_replicas, &partition.last_known_elr];
    trusted.iter().any(|ids| ids.contains(&broker))
}
