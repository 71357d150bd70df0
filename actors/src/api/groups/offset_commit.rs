//! OffsetCommit: stores how far a group has read.

use std::ops::RangeInclusive;

use klamm_machines::group::{Commit, Committed, Outcome, Request};
use klamm_protocol::messages::offset_commit_response::{
    OffsetCommitResponsePartition, OffsetCommitResponseTopic,
};
use klamm_protocol::messages::{OffsetCommitRequest, OffsetCommitResponse};
use klamm_protocol::{KafkaError, TopicPartition};

use super::commits::{Screening, find_topic};
use super::translate::{code, membership};
use crate::api::{Api, Call};
use crate::coordinator::ask;

pub struct OffsetCommit;

impl Api for OffsetCommit {
    type Request = OffsetCommitRequest;
    const VERSIONS: RangeInclusive<i16> = 2..=10;

    async fn handle(call: &Call, request: OffsetCommitRequest) -> OffsetCommitResponse {
        let (image, mut screening) = (call.node.image(), Screening::default());
        for asked in &request.topics {
            let id = (call.version >= FIRST_VERSION_WITH_TOPIC_IDS).then_some(asked.topic_id);
            let topic = find_topic(call, &image, id, &asked.name);
            for it in &asked.partitions {
                let metadata = it.committed_metadata.as_ref();
                screening.add(
                    topic,
                    it.partition_index,
                    it.committed_offset,
                    it.committed_leader_epoch,
                    metadata,
                );
            }
        }
        let stored = store(call, &request, std::mem::take(&mut screening.offsets)).await;
        let mut outcomes = screening.outcomes(stored);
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

/// It knows STALE_MEMBER_EPOCH too.
const FIRST_VERSION_WITH_GROUP_ID_NOT_FOUND: i16 = 9;
const FIRST_VERSION_WITH_TOPIC_IDS: i16 = 10;

/// An outcome for each of `offsets`.
async fn store(
    call: &Call,
    request: &OffsetCommitRequest,
    offsets: Vec<(TopicPartition, Committed)>,
) -> Result<Vec<Outcome>, KafkaError> {
    if offsets.is_empty() {
        return Ok(Vec::new());
    }
    let generation = request.generation_id_or_member_epoch;
    let commit = Commit {
        member: membership(&request.member_id, request.group_instance_id.as_ref(), generation),
        retention_ms: Some(request.retention_time_ms).filter(|&retention_ms| retention_ms != -1),
        offsets,
        transaction: None,
        knows_member_epochs: call.version >= FIRST_VERSION_WITH_GROUP_ID_NOT_FOUND,
    };
    match ask(&call.node, call.full_name(&request.group_id), Request::Commit(commit)).await {
        Err(KafkaError::GroupIdNotFound) if call.version < FIRST_VERSION_WITH_GROUP_ID_NOT_FOUND => {
            Err(KafkaError::IllegalGeneration)
        }
        stored => stored,
    }
}
