//! What each metadata record does to an image.

use std::sync::Arc;

use klamm_protocol::features::{KRAFT_VERSION, METADATA_VERSION, MetadataVersion};
use klamm_protocol::records::metadata::{FeatureLevelRecord, MetadataRecord};
use klamm_protocol::{BrokerEpoch, FullName, NodeId, Offset, PartitionId, ProducerId, TopicId};
use klamm_security::acl::Acl;

use super::security::Key;
use super::{BrokerImage, ControllerImage, Image, ResourceType};

/// A record that cannot follow those before it. The image is left as it was.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ReplayError {
    #[error("the record creates topic {0:?} with id {1}, but that name or id is taken")]
    TopicExists(FullName, TopicId),
    #[error("the record names topic {0:?}, which does not exist")]
    UnknownTopic(FullName),
    #[error("the record names topic id {0}, which does not exist")]
    UnknownTopicId(TopicId),
    #[error("the record changes partition {} of topic id {}, which does not exist", .0.index, .0.topic)]
    UnknownPartition(PartitionId),
    #[error("partition {} of topic id {} does not have one directory for each replica", .0.index, .0.topic)]
    DirectoryCount(PartitionId),
    #[error("the record changes broker {0} at epoch {1}, which is not registered")]
    UnknownBroker(NodeId, BrokerEpoch),
    #[error("the cluster's metadata.version is at level {0}, which Klamm does not support")]
    UnsupportedMetadataVersion(i16),
    #[error("a metadata transaction begins inside another")]
    NestedTransaction,
    #[error("a metadata transaction ends that never began")]
    NoTransaction,
}

impl Image {
    /// Replays the record at `offset`. Every record of a snapshot has the snapshot's last offset.
    ///
    /// The records of a metadata transaction show all at once, when it ends.
    pub fn apply(&mut self, offset: Offset, record: &MetadataRecord) -> Result<(), ReplayError> {
        match (record, &mut self.transaction) {
            (MetadataRecord::BeginTransaction(_), Some(_)) => return Err(ReplayError::NestedTransaction),
            (MetadataRecord::BeginTransaction(_), None) => self.transaction = Some(Box::new(self.clone())),
            (MetadataRecord::EndTransaction(_), open) => {
                *self = *open.take().ok_or(ReplayError::NoTransaction)?
            }
            (MetadataRecord::AbortTransaction(_), open) => {
                drop(open.take().ok_or(ReplayError::NoTransaction)?)
            }
            (_, Some(open)) => open.change(record)?,
            (_, None) => self.change(record)?,
        }
        self.advance_to(offset);
        Ok(())
    }

    /// Passes over offsets that hold no metadata record, such as Raft's own.
    pub fn advance_to(&mut self, offset: Offset) {
        if !self.in_transaction() {
            self.offset = self.offset.max(offset);
        }
    }

    fn change(&mut self, record: &MetadataRecord) -> Result<(), ReplayError> {
        use MetadataRecord as R;
        let scram = |user: &str, mechanism| Key::Scram { user: user.to_owned(), mechanism };
        match record {
            R::FeatureLevel(feature) => self.finalize(feature)?,
            R::ProducerIds(block) => self.next_producer_id = ProducerId::known(block.next_producer_id),
            R::Config(setting) => self.resources.replay(setting),

            R::RegisterBroker(broker) => {
                self.brokers.insert(NodeId(broker.broker_id), Arc::new(BrokerImage::from_record(broker)));
            }
            R::UnregisterBroker(broker) => drop(self.brokers.remove(&NodeId(broker.broker_id))),
            R::FenceBroker(broker) => self.registered(broker.id, broker.epoch)?.fenced = true,
            R::UnfenceBroker(broker) => self.registered(broker.id, broker.epoch)?.fenced = false,
            R::BrokerRegistrationChange(change) => {
                self.registered(change.broker_id, change.broker_epoch)?.change(change);
            }
            R::RegisterController(controller) => {
                let controller = ControllerImage::from_record(controller);
                self.controllers.insert(controller.id, Arc::new(controller));
            }
            R::UnregisterController(controller) => {
                drop(self.controllers.remove(&NodeId(controller.controller_id)))
            }

            R::Topic(topic) => self.topics.create(FullName::new(&topic.name), TopicId(topic.topic_id))?,
            R::RemoveTopic(topic) => {
                let name = self.topics.remove(TopicId(topic.topic_id))?;
                self.resources.remove(ResourceType::TOPIC, &name);
            }
            R::Partition(partition) => self.topics.put_partition(partition)?,
            R::PartitionChange(change) => self.topics.change_partition(change)?,
            R::ClearElr(clear) => self.topics.clear_elr(&clear.topic_name)?,

            R::ClientQuota(quota) if quota.remove => self.security.remove(&Key::quota(quota)),
            R::ClientQuota(quota) => self.security.insert(Key::quota(quota), record),
            R::AccessControlEntry(acl) => self.acls.insert(acl.id, Acl::from_record(acl)),
            R::RemoveAccessControlEntry(acl) => self.acls.remove(acl.id),
            R::UserScramCredential(user) => self.security.insert(scram(&user.name, user.mechanism), record),
            R::RemoveUserScramCredential(user) => self.security.remove(&scram(&user.name, user.mechanism)),
            R::DelegationToken(token) => self.security.insert(Key::Token(token.token_id.to_string()), record),
            R::RemoveDelegationToken(token) => self.security.remove(&Key::Token(token.token_id.to_string())),

            // Kafka 4 no longer keeps the state of a migration from ZooKeeper either.
            R::NoOp(_) | R::ZkMigrationState(_) => {}
            R::BeginTransaction(_) | R::EndTransaction(_) | R::AbortTransaction(_) => {}
        }
        Ok(())
    }

    fn finalize(&mut self, feature: &FeatureLevelRecord) -> Result<(), ReplayError> {
        match (feature.name.as_str(), feature.feature_level) {
            // A level below the lowest is let through: the log of an upgraded cluster begins with one.
            (METADATA_VERSION, level) if level > MetadataVersion::LATEST.level() => {
                return Err(ReplayError::UnsupportedMetadataVersion(level));
            }
            // Raft keeps this one in its own control records.
            (KRAFT_VERSION, _) => None,
            (name, 0) => self.feature_levels.remove(name),
            (name, level) => self.feature_levels.insert(FullName::new(name), level),
        };
        Ok(())
    }

    fn registered(&mut self, id: i32, epoch: i64) -> Result<&mut BrokerImage, ReplayError> {
        let (id, epoch) = (NodeId(id), BrokerEpoch(epoch));
        let broker = self.brokers.get_mut(&id).filter(|broker| broker.epoch == epoch);
        broker.map(Arc::make_mut).ok_or(ReplayError::UnknownBroker(id, epoch))
    }
}
