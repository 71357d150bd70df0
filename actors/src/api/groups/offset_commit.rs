//! OffsetCommit: stores how far a group has read.

use std::ops::RangeInclusive;

use klamm_machines::group::{Commit, Committed, Outcome, Request};
use klamm_protocol::messages::offset_commit_response::{
    OffsetCommitResponsePartition, OffsetCommitResponseTopic,
};
use klamm_protocol::messages::{OffsetCommitRequest, OffsetCommitResponse};
use klamm_protocol::{FullName, KafkaError, TopicPartition};
use klamm_security::acl::Operation;

use super::commits::{Screening, find_topics};
use super::translate::membership;
use crate::api::outcome::code;
use crate::api::{Api, Call, Needs};
use crate::coordinator::ask;

pub struct OffsetCommit;

impl Api for OffsetCommit {
    type Request = OffsetCommitRequest;
    const VERSIONS: RangeInclusive<i16> = 2..=10;
    const NEEDS: Needs<Self::Request> = Needs::Group(
        Operation::Read,
        |request| &request.group_id,
        |request, _, denial| respond(request, std::iter::repeat(Err(denial.error))),
    );

    async fn handle(call: &Call, request: OffsetCommitRequest) -> OffsetCommitResponse {
        let (image, mut screening) = (call.node.image(), Screening::default());
        let named = request.topics.iter().map(|it| (it.topic_id, &*it.name)).collect();
        let topics = find_topics(call, &image, named, call.version >= FIRST_VERSION_WITH_TOPIC_IDS).await;
        for (asked, topic) in request.topics.iter().zip(topics) {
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
        respond(&request, screening.outcomes(stored))
    }
}

fn respond(
    request: &OffsetCommitRequest,
    mut outcomes: impl Iterator<Item = Outcome>,
) -> OffsetCommitResponse {
    let topics = request.topics.iter().map(|topic| {
        let partitions = topic.partitions.iter().zip(&mut outcomes).map(|(partition, outcome)| {
            OffsetCommitResponsePartition::default()
                .with_partition_index(partition.partition_index)
                .with_error_code(code(&outcome))
        });
        OffsetCommitResponseTopic::default()
            .with_partitions(partitions.collect())
            .with_name(topic.name.clone())
            .with_topic_id(topic.topic_id)
    });
    OffsetCommitResponse::default().with_topics(topics.filter(|it| !it.partitions.is_empty()).collect())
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
    match ask(&call.node, FullName::new(&request.group_id), Request::Commit(commit)).await {
        Err(KafkaError::GroupIdNotFound) if call.version < FIRST_VERSION_WITH_GROUP_ID_NOT_FOUND => {
            Err(KafkaError::IllegalGeneration)
        }
        stored => stored,
    }
}
