//! A broker says which of its log directories holds each replica.

use klamm_config::Settings;
use klamm_protocol::messages::assign_replicas_to_dirs_response::{DirectoryData, PartitionData, TopicData};
use klamm_protocol::messages::{AssignReplicasToDirsRequest, AssignReplicasToDirsResponse};
use klamm_protocol::{ApiError, DirectoryId, KafkaError, PartitionId, TopicId};

use super::partition_change::{Change, Rules};
use super::registration::registered;
use super::{Draft, Operation};
use crate::image::BrokerImage;

impl Operation for AssignReplicasToDirsRequest {
    const ATOMIC: bool = false;

    fn decide(&self, _version: i16, draft: &mut Draft) -> Result<AssignReplicasToDirsResponse, ApiError> {
        let broker = registered(&draft.image, self.broker_id.0, self.broker_epoch)?;
        let settings = draft.live_settings();
        let directories = self.directories.iter().map(|directory| {
            let topics = directory.topics.iter().map(|topic| {
                let partitions = topic.partitions.iter().map(|partition| {
                    let id = PartitionId { topic: TopicId(topic.topic_id), index: partition.partition_index };
                    let refused = assign(draft, &settings, &broker, id, DirectoryId(directory.id)).err();
                    PartitionData::default()
                        .with_partition_index(id.index)
                        .with_error_code(refused.map_or(0, |error| error.code()))
                });
                TopicData::default().with_topic_id(topic.topic_id).with_partitions(partitions.collect())
            });
            DirectoryData::default().with_id(directory.id).with_topics(topics.collect())
        });
        Ok(AssignReplicasToDirsResponse::default().with_directories(directories.collect()))
    }

    fn refusal(&self, error: &ApiError) -> AssignReplicasToDirsResponse {
        AssignReplicasToDirsResponse::default().with_error_code(error.code())
    }
}

/// A replica in a directory that is lost or offline leaves the ISR, which is how a leader gives up.
///
/// Who can lead is judged by the directories as they were. So, as with Kafka, the call that brings
/// a replica back does not elect it, and the next one does.
fn assign(
    draft: &mut Draft,
    settings: &Settings,
    broker: &BrokerImage,
    id: PartitionId,
    directory: DirectoryId,
) -> Result<(), KafkaError> {
    let topic = draft.image.topic_by_id(id.topic).ok_or(KafkaError::UnknownTopicId)?.clone();
    let partition = topic.partition(id.index).ok_or(KafkaError::UnknownTopicOrPartition)?;
    partition.directory_of(broker.id).ok_or(KafkaError::NotLeaderOrFollower)?;

    let rules = Rules::of(&topic, &draft.image, settings);
    let mut change = Change::new(&topic, id.index, rules);
    change.moved = Some((broker.id, directory));
    change.write(draft);
    if !broker.is_online(directory) {
        let topic = draft.image.topic_by_id(id.topic).expect("it was just changed").clone();
        Change::new(&topic, id.index, rules).electing(rules.election()).without(broker.id).write(draft);
    }
    Ok(())
}
