//! OffsetCommit: stores how far a group has read.

use std::ops::RangeInclusive;

use klamm_machines::group::{Commit, Committed, Outcome, Request};
use klamm_machines::image::{Image, TopicImage};
use klamm_protocol::messages::offset_commit_request::OffsetCommitRequestTopic;
use klamm_protocol::messages::offset_commit_response::{
    OffsetCommitResponsePartition, OffsetCommitResponseTopic,
};
use klamm_protocol::messages::{OffsetCommitRequest, OffsetCommitResponse};
use klamm_protocol::{KafkaError, TopicId, TopicPartition};

use super::translate::{code, membership, text};
use crate::api::{Api, Call};
use crate::coordinator::ask;

pub struct OffsetCommit;

impl Api for OffsetCommit {
    type Request = OffsetCommitRequest;
    const VERSIONS: RangeInclusive<i16> = 2..=10;

    async fn handle(call: &Call, request: OffsetCommitRequest) -> OffsetCommitResponse {
        let (screened, offsets) = screen(call, &request);
        let mut stored = store(call, &request, offsets).await.into_iter();
        // A partition that passed the screening has the next of the group's outcomes.
        let mut outcomes = screened
            .into_iter()
            .map(|it| it.and_then(|()| stored.next().expect("each offset has an outcome")));
        let topics = request.topics.into_iter().map(|topic| {
            let partitions = topic.partitions.iter().zip(&mut outcomes).map(|(partition, outcome)| {
                OffsetCommitResponsePartition::default()
                    .with_partition_index(partition.partition_index)
                    .with_error_code(code(&outcome))
            });
            OffsetCommitResponseTopic::default()
                .with_partitions(partitions.collect())
                .with_name(topic.name)
                .with_topic_id(topic.topic_id)
        });
        OffsetCommitResponse::default().with_topics(topics.filter(|it| !it.partitions.is_empty()).collect())
    }
}

const FIRST_VERSION_WITH_GROUP_ID_NOT_FOUND: i16 = 9;
const FIRST_VERSION_WITH_TOPIC_IDS: i16 = 10;

/// Whether each partition of the request exists, and the offsets of those that do.
fn screen(call: &Call, request: &OffsetCommitRequest) -> (Vec<Outcome>, Vec<(TopicPartition, Committed)>) {
    let image = call.node.image();
    let (mut screened, mut offsets) = (Vec::new(), Vec::new());
    for asked in &request.topics {
        let topic = find_topic(call, &image, asked);
        screened.extend(asked.partitions.iter().map(|partition| {
            let (topic, index) = (topic?, partition.partition_index);
            topic.partition(index).ok_or(KafkaError::UnknownTopicOrPartition)?;
            let committed = Committed {
                offset: partition.committed_offset,
                leader_epoch: partition.committed_leader_epoch,
                metadata: partition.committed_metadata.as_ref().map(text).unwrap_or_default(),
                topic_id: topic.id,
            };
            offsets.push((TopicPartition { topic: topic.name.clone(), index }, committed));
            Ok(())
        }));
    }
    (screened, offsets)
}

fn find_topic<'a>(
    call: &Call,
    image: &'a Image,
    asked: &OffsetCommitRequestTopic,
) -> Result<&'a TopicImage, KafkaError> {
    let found = if call.version >= FIRST_VERSION_WITH_TOPIC_IDS {
        image.topic_by_id(TopicId(asked.topic_id)).ok_or(KafkaError::UnknownTopicId)
    } else {
        image.topic(&call.full_name(&asked.name)).ok_or(KafkaError::UnknownTopicOrPartition)
    };
    found.map(|topic| &**topic)
}

/// An outcome for each of `offsets`.
async fn store(
    call: &Call,
    request: &OffsetCommitRequest,
    offsets: Vec<(TopicPartition, Committed)>,
) -> Vec<Outcome> {
    let count = offsets.len();
    if count == 0 {
        return Vec::new();
    }
    let generation = request.generation_id_or_member_epoch;
    let commit = Commit {
        member: membership(&request.member_id, request.group_instance_id.as_ref(), generation),
        retention_ms: Some(request.retention_time_ms).filter(|&retention_ms| retention_ms != -1),
        offsets,
    };
    match ask(&call.node, call.full_name(&request.group_id), Request::Commit(commit)).await {
        Ok(outcomes) => outcomes,
        Err(KafkaError::GroupIdNotFound) if call.version < FIRST_VERSION_WITH_GROUP_ID_NOT_FOUND => {
            vec![Err(KafkaError::IllegalGeneration); count]
        }
        Err(error) => vec![Err(error); count],
    }
}
