//! The records that rebuild an image, in the versions that a `metadata.version` allows.

use klamm_protocol::PartitionId;
use klamm_protocol::features::{METADATA_VERSION, MetadataVersion};
use klamm_protocol::records::metadata::{
    FeatureLevelRecord, MetadataRecord, ProducerIdsRecord, TopicRecord, VersionedRecord,
};
use klamm_protocol::wire::text;

use super::{Image, TopicImage};

impl Image {
    /// The records of a snapshot at this image's offset.
    pub fn snapshot_records(&self) -> impl Iterator<Item = VersionedRecord> {
        let version = self.features().metadata_version().unwrap_or(MetadataVersion::LOWEST);
        self.records().map(move |record| versioned(record, version))
    }

    fn records(&self) -> impl Iterator<Item = MetadataRecord> {
        // A reader needs `metadata.version` before anything else.
        let mut levels: Vec<_> = self.features().levels().collect();
        levels.sort_by_key(|&(name, _)| name != METADATA_VERSION);
        let features = levels
            .into_iter()
            .map(|(name, feature_level)| FeatureLevelRecord { name: text(name), feature_level });
        let producer_ids = self.next_producer_id.map(|next| ProducerIdsRecord {
            broker_id: -1,
            broker_epoch: -1,
            next_producer_id: next.0,
        });
        (features.map(MetadataRecord::FeatureLevel))
            .chain(self.brokers().map(|broker| MetadataRecord::RegisterBroker(broker.to_record())))
            .chain(self.controllers().map(|node| MetadataRecord::RegisterController(node.to_record())))
            .chain(self.topics().flat_map(|topic| topic_records(topic)))
            .chain(self.resources.records().map(MetadataRecord::Config))
            .chain(producer_ids.map(MetadataRecord::ProducerIds))
            .chain(self.acls.iter().map(|(id, acl)| acl.to_record(id).into()))
            .chain(self.security.records())
    }
}

/// Gives `record` the version in which Kafka writes it at `finalized`.
pub(crate) fn versioned(record: MetadataRecord, finalized: MetadataVersion) -> VersionedRecord {
    let version = match &record {
        MetadataRecord::RegisterBroker(_) => finalized.register_broker_record_version(),
        MetadataRecord::Partition(_) | MetadataRecord::PartitionChange(_) => {
            finalized.partition_record_version()
        }
        // This one takes the lowest version that has the field that it changes.
        MetadataRecord::BrokerRegistrationChange(change) if change.cordoned_log_dirs.is_some() => 3,
        MetadataRecord::BrokerRegistrationChange(change) if !change.log_dirs.is_empty() => 2,
        MetadataRecord::BrokerRegistrationChange(change) if change.in_controlled_shutdown != 0 => 1,
        _ => 0,
    };
    VersionedRecord { record, version }
}

fn topic_records(topic: &TopicImage) -> impl Iterator<Item = MetadataRecord> {
    let created = MetadataRecord::Topic(TopicRecord { name: topic.name.to_wire(), topic_id: topic.id.0 });
    let partitions = topic.partitions.iter().map(|(&index, partition)| {
        MetadataRecord::Partition(partition.to_record(PartitionId { topic: topic.id, index }))
    });
    std::iter::once(created).chain(partitions)
}
