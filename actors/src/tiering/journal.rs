//! Where the records about remote segments are kept: `__remote_log_metadata`, or an extension's keeper.

use std::sync::Arc;

use bytes::Bytes;
use klamm_config::{Settings, broker, topic};
use klamm_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use klamm_protocol::records::remote::home_of;
use klamm_protocol::{PartitionId, REMOTE_METADATA_TOPIC, TopicId};

use super::TierError;
use crate::Node;
use crate::extensions::NodeClient;
use crate::extensions::face::Partition;

/// One ordered list of records. It has all those of a partition.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Home {
    Topic(PartitionId),
    Keeper,
}

pub(crate) enum KeeperCall {
    Append(Vec<Bytes>),
    Read(u64),
}

#[derive(Default)]
pub(super) struct Journal(NodeClient);

impl Journal {
    pub fn home_of(node: &Node, partition: PartitionId) -> Result<Home, TierError> {
        if node.extensions.keeper_hook.is_some() {
            return Ok(Home::Keeper);
        }
        let image = node.image();
        let topic = image.topic(REMOTE_METADATA_TOPIC).ok_or_else(|| failure("it does not exist yet"))?;
        Ok(Home::Topic(PartitionId { topic: topic.id, index: home_of(partition, topic.partition_count()) }))
    }

    /// The homes in which this broker removes the segments of deleted topics. Each has one such broker.
    pub fn kept_by(node: &Node) -> Vec<Home> {
        let image = node.image();
        if node.extensions.keeper_hook.is_some() {
            let first = image.brokers().filter(|it| it.is_active()).map(|it| it.id).min();
            return Vec::from_iter((first == Some(node.id)).then_some(Home::Keeper));
        }
        let led = |topic: TopicId| move |index| Home::Topic(PartitionId { topic, index });
        let topic = image.topic(REMOTE_METADATA_TOPIC).into_iter();
        topic
            .flat_map(|it| {
                it.partitions
                    .iter()
                    .filter(|(_, it)| it.leader == Some(node.id))
                    .map(|(&index, _)| index)
                    .map(led(it.id))
            })
            .collect()
    }

    pub async fn create(&self, node: &Arc<Node>) -> Result<(), TierError> {
        if node.extensions.keeper_hook.is_some() {
            return Ok(());
        }
        self.0.create(node, metadata_topic(&node.settings())).await.map_err(|error| {
            failure(format!(
                "{error} Its replicas are rlmm.config.remote.log.metadata.topic.replication.factor."
            ))
        })
    }

    pub async fn append(&self, node: &Arc<Node>, home: Home, values: Vec<Bytes>) -> Result<(), TierError> {
        match home {
            Home::Topic(id) => self.0.append(node, &partition(id), &values).await.map_err(failure),
            Home::Keeper => ask_keeper(node, KeeperCall::Append(values)).await.map(drop),
        }
    }

    /// No record that has been acknowledged lies at this position or later. A keeper is read until it gives none.
    pub async fn end(&self, node: &Arc<Node>, home: Home) -> Result<i64, TierError> {
        match home {
            Home::Topic(id) => self.0.end_offset(node, &partition(id)).await.map_err(failure),
            Home::Keeper => Ok(i64::MAX),
        }
    }

    /// Some records from `from` on, and the position after them. `None` if a keeper has no more.
    pub async fn read(
        &self,
        node: &Arc<Node>,
        home: Home,
        from: i64,
    ) -> Result<Option<(Vec<Bytes>, i64)>, TierError> {
        match home {
            Home::Topic(id) => match self.0.values(node, &partition(id), from).await.map_err(failure)? {
                (_, next) if next <= from => Err(failure("its new leader does not yet show all its records")),
                read => Ok(Some(read)),
            },
            Home::Keeper => {
                let values = ask_keeper(node, KeeperCall::Read(from as u64)).await?;
                let next = from + values.len() as i64;
                Ok((next > from).then_some((values, next)))
            }
        }
    }
}

async fn ask_keeper(node: &Node, call: KeeperCall) -> Result<Vec<Bytes>, TierError> {
    let hook = node.extensions.keeper_hook.as_ref().expect("only a keeper has this home");
    let answer = hook
        .ask(&node.meters, &hook.extension, || call)
        .await
        .unwrap_or_else(|| Err("it gave no answer".into()));
    answer
        .map_err(|cause| TierError::metadata(format!("the extension {} has failed: {cause}", hook.extension)))
}

fn partition(id: PartitionId) -> Partition {
    Partition::new(REMOTE_METADATA_TOPIC, id.index)
}

fn failure(cause: impl std::fmt::Display) -> TierError {
    TierError::metadata(format!("{REMOTE_METADATA_TOPIC} cannot be used: {cause}"))
}

/// `__remote_log_metadata`, as it is created.
pub(crate) fn metadata_topic(settings: &Settings) -> CreatableTopic {
    let replicas = settings.get(&broker::RLMM_CONFIG_REMOTE_LOG_METADATA_TOPIC_REPLICATION_FACTOR);
    let own = [
        (topic::CLEANUP_POLICY.name(), "delete".to_owned()),
        (topic::REMOTE_STORAGE_ENABLE.name(), "false".to_owned()),
        (
            topic::RETENTION_MS.name(),
            settings.get(&broker::RLMM_CONFIG_REMOTE_LOG_METADATA_TOPIC_RETENTION_MS).to_string(),
        ),
        // Kafka lets it inherit the brokers' limit, and would then forget segments.
        (topic::RETENTION_BYTES.name(), "-1".to_owned()),
        (
            topic::MIN_INSYNC_REPLICAS.name(),
            settings.get(&broker::RLMM_CONFIG_REMOTE_LOG_METADATA_TOPIC_MIN_ISR).to_string(),
        ),
        // A local segment is deleted on the strength of a record here, which must therefore outlast a loss of power.
        (topic::FLUSH_MESSAGES.name(), "1".to_owned()),
        (topic::UNCLEAN_LEADER_ELECTION_ENABLE.name(), "false".to_owned()),
    ];
    let own = own.map(|(key, value)| {
        CreatableTopicConfig::default().with_name(key.into()).with_value(Some(value.into()))
    });
    CreatableTopic::default()
        .with_name(klamm_protocol::messages::TopicName(REMOTE_METADATA_TOPIC.into()))
        .with_num_partitions(settings.get(&broker::RLMM_CONFIG_REMOTE_LOG_METADATA_TOPIC_NUM_PARTITIONS))
        .with_replication_factor(
            replicas.map_or_else(|| settings.get(&broker::OFFSETS_TOPIC_REPLICATION_FACTOR), |it| it as i16),
        )
        .with_configs(own.into())
}
