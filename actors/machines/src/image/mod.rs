//! The cluster's metadata as of one offset of the metadata log.
//!
//! An image is a handful of persistent maps. A clone shares them all, so whoever replays records
//! changes a clone while readers keep theirs, and a change costs in proportion to its size.

mod features;
mod nodes;
mod overrides;
mod replay;
mod security;
mod snapshot;
#[cfg(test)]
mod tests;
mod topics;

use std::collections::BTreeSet;
use std::sync::Arc;

use imbl::OrdMap;
use klamm_config::topic;
use klamm_protocol::{FullName, NodeId, Offset, ProducerId, TopicId};
use klamm_security::acl::Acls;

pub use features::Features;
pub use nodes::{BrokerImage, ControllerImage, Endpoint, SupportedFeature};
pub use overrides::{Overrides, ResourceType};
pub use replay::ReplayError;
pub use security::QuotaEntity;
pub(crate) use snapshot::versioned;
pub(crate) use topics::numbers;
pub use topics::{PartitionImage, TopicImage};

use overrides::Resources;
use security::SecurityRecords;
use topics::Topics;

#[derive(Debug, Clone, PartialEq)]
pub struct Image {
    offset: Offset,
    feature_levels: OrdMap<FullName, i16>,
    brokers: OrdMap<NodeId, Arc<BrokerImage>>,
    controllers: OrdMap<NodeId, Arc<ControllerImage>>,
    topics: Topics,
    resources: Resources,
    acls: Acls,
    security: SecurityRecords,
    next_producer_id: Option<ProducerId>,
    /// What this image becomes if the open metadata transaction ends well. Nobody reads it until then.
    transaction: Option<Box<Image>>,
}

impl Default for Image {
    fn default() -> Self {
        Self {
            offset: Offset::NONE,
            feature_levels: OrdMap::new(),
            brokers: OrdMap::new(),
            controllers: OrdMap::new(),
            topics: Topics::default(),
            resources: Resources::default(),
            acls: Acls::default(),
            security: SecurityRecords::default(),
            next_producer_id: None,
            transaction: None,
        }
    }
}

impl Image {
    /// The offset of the last record that this image shows, or -1 if it is empty.
    ///
    /// It stands still while a metadata transaction is open.
    pub fn offset(&self) -> Offset {
        self.offset
    }

    /// Whether a metadata transaction has begun and not ended. No snapshot may be taken meanwhile.
    pub fn in_transaction(&self) -> bool {
        self.transaction.is_some()
    }

    pub fn features(&self) -> Features<'_> {
        Features::new(&self.feature_levels, self.offset)
    }

    pub fn topic(&self, name: &str) -> Option<&Arc<TopicImage>> {
        self.topics.by_name(name)
    }

    pub fn topic_by_id(&self, id: TopicId) -> Option<&Arc<TopicImage>> {
        self.topics.by_id(id)
    }

    /// Every topic, in order of name.
    pub fn topics(&self) -> impl Iterator<Item = &Arc<TopicImage>> {
        self.topics.iter()
    }

    /// The partitions of all topics whose names begin with `prefix`.
    pub fn partitions_under(&self, prefix: &str) -> usize {
        self.topics_from(prefix)
            .take_while(|it| it.name.starts_with(prefix))
            .map(|it| it.partitions.len())
            .sum()
    }

    /// The topics whose names sort at or after `first`, in order of name.
    pub fn topics_from(&self, first: &str) -> impl Iterator<Item = &Arc<TopicImage>> {
        self.topics.iter_from(FullName::new(first))
    }

    /// A topic whose name equals `name` when `.` and `_` are taken as the same.
    pub fn topic_colliding_with(&self, name: &str) -> Option<&FullName> {
        self.topics.colliding_with(name)
    }

    /// The topics that were created or deleted since `older`, or whose partitions or settings changed.
    pub fn changed_topics(&self, older: &Self) -> Vec<TopicId> {
        let mut changed: BTreeSet<TopicId> = self.topics.changed_since(&older.topics).collect();
        let reconfigured = self.resources.changed_since(&older.resources, ResourceType::TOPIC);
        changed.extend(reconfigured.iter().filter_map(|name| self.topic(name)).map(|topic| topic.id));
        changed.into_iter().collect()
    }

    pub fn broker(&self, id: NodeId) -> Option<&Arc<BrokerImage>> {
        self.brokers.get(&id)
    }

    /// Every registered broker, fenced or not, in order of id.
    pub fn brokers(&self) -> impl Iterator<Item = &Arc<BrokerImage>> {
        self.brokers.values()
    }

    pub fn controller(&self, id: NodeId) -> Option<&Arc<ControllerImage>> {
        self.controllers.get(&id)
    }

    pub fn controllers(&self) -> impl Iterator<Item = &Arc<ControllerImage>> {
        self.controllers.values()
    }

    /// The dynamic settings of one resource, which are empty if it has none.
    pub fn overrides(&self, resource: ResourceType, name: &str) -> Overrides {
        self.resources.get(resource, name)
    }

    pub fn topic_overrides(&self, name: &str) -> Overrides {
        self.overrides(ResourceType::TOPIC, name)
    }

    /// The dynamic settings of one broker, or with `None` the default for the cluster.
    pub fn broker_overrides(&self, broker: Option<NodeId>) -> Overrides {
        self.overrides(ResourceType::BROKER, &broker.map(|id| id.to_string()).unwrap_or_default())
    }

    /// The names of the resources of one type that have dynamic settings.
    pub fn configured(&self, resource: ResourceType) -> impl Iterator<Item = &FullName> {
        self.resources.names(resource)
    }

    /// Only the topic's own setting counts: no broker has a default for it.
    pub fn is_tiered(&self, topic: &str) -> bool {
        let key = topic::REMOTE_STORAGE_ENABLE.name();
        self.topic_overrides(topic).get(key).is_some_and(|value| value.trim().eq_ignore_ascii_case("true"))
    }

    pub fn tiered_topics(&self) -> impl Iterator<Item = &Arc<TopicImage>> {
        self.topics().filter(|topic| self.is_tiered(&topic.name))
    }

    pub fn acls(&self) -> &Acls {
        &self.acls
    }

    /// The first producer id that no broker has been given.
    pub fn next_producer_id(&self) -> ProducerId {
        self.next_producer_id.unwrap_or(ProducerId::ZERO)
    }
}
