//! TxnOffsetCommit: stores how far a group has read, to count once a transaction commits.

use std::ops::RangeInclusive;

use klamm_config::limits::transactions::MAX_VERIFICATIONS;
use klamm_machines::group::{Commit, Committed, Outcome, Request};
use klamm_machines::shard::InTransaction;
use klamm_protocol::messages::txn_offset_commit_response::{
    TxnOffsetCommitResponsePartition, TxnOffsetCommitResponseTopic,
};
use klamm_protocol::messages::{TxnOffsetCommitRequest, TxnOffsetCommitResponse};
use klamm_protocol::{FullName, KafkaError, OFFSETS_TOPIC, ProducerId, TopicPartition};
use klamm_security::acl::{Operation, Resource};

use super::checks::named_group;
use super::commits::{Screening, find_topics};
use super::translate::membership;
use crate::api::outcome::code;
use crate::api::transactions::producer;
use crate::api::{Api, Call, Needs};
use crate::coordinator::{ask, guard, home_of};
use crate::transactions::{Enlistment, enlist};

const FIRST_VERSION_THAT_KNOWS_LOADING: i16 = 2;
const FIRST_VERSION_THAT_ADDS: i16 = 5;
/// It knows GROUP_ID_NOT_FOUND and STALE_MEMBER_EPOCH too.
const FIRST_VERSION_WITH_TOPIC_IDS: i16 = 6;

pub struct TxnOffsetCommit;

impl Api for TxnOffsetCommit {
    type Request = TxnOffsetCommitRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=6;
    const NEEDS: Needs<Self::Request> = Needs::TransactionalId(
        Operation::Write,
        |request| &request.transactional_id,
        |request, _, denial| respond(request, std::iter::repeat(Err(denial.error))),
    );

    async fn handle(call: &Call, request: TxnOffsetCommitRequest) -> TxnOffsetCommitResponse {
        if let Err(denial) = call.require(Operation::Read, Resource::group(&request.group_id)).await {
            return respond(&request, std::iter::repeat(Err(denial.error)));
        }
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
        let stored = store(call, &request, &screening.offsets).await.map_err(|error| match error {
            KafkaError::GroupIdNotFound | KafkaError::StaleMemberEpoch
                if call.version < FIRST_VERSION_WITH_TOPIC_IDS =>
            {
                KafkaError::IllegalGeneration
            }
            KafkaError::CoordinatorLoadInProgress if call.version < FIRST_VERSION_THAT_KNOWS_LOADING => {
                KafkaError::CoordinatorNotAvailable
            }
            error => error,
        });
        respond(&request, screening.outcomes(stored))
    }
}

fn respond(
    request: &TxnOffsetCommitRequest,
    mut outcomes: impl Iterator<Item = Outcome>,
) -> TxnOffsetCommitResponse {
    let topics = request.topics.iter().filter(|topic| !topic.partitions.is_empty()).map(|topic| {
        let partitions = topic.partitions.iter().zip(&mut outcomes).map(|(partition, outcome)| {
            TxnOffsetCommitResponsePartition {
                partition_index: partition.partition_index,
                error_code: code(&outcome),
            }
        });
        TxnOffsetCommitResponseTopic {
            partitions: partitions.collect(),
            name: topic.name.clone(),
            topic_id: topic.topic_id,
        }
    });
    TxnOffsetCommitResponse { topics: topics.collect(), ..Default::default() }
}

/// An outcome for each of `offsets`.
async fn store(
    call: &Call,
    request: &TxnOffsetCommitRequest,
    offsets: &[(TopicPartition, Committed)],
) -> Result<Vec<Outcome>, KafkaError> {
    if offsets.is_empty() {
        return Ok(Vec::new());
    }
    let (node, group) = (&call.node, named_group(&request.group_id)?);
    let (id, producer) =
        (FullName::new(&request.transactional_id), producer(request.producer_id, request.producer_epoch));
    if producer.id < ProducerId::ZERO {
        return Err(KafkaError::InvalidProducerIdMapping);
    }
    let enlistment = Enlistment::of(id, call.version, FIRST_VERSION_THAT_ADDS, &node.settings());
    let (index, _) = home_of(&node.image(), OFFSETS_TOPIC, &group).ok_or(KafkaError::NotCoordinator)?;
    for _ in 0..MAX_VERIFICATIONS {
        let mut transaction = InTransaction { producer: producer.id, epoch: producer.epoch, guard: None };
        if let Some(enlistment) = &enlistment {
            transaction.guard = Some(guard(node, &group, producer.id).await?);
            let partition = TopicPartition { topic: FullName::new(OFFSETS_TOPIC), index };
            enlist(node, enlistment, producer, partition).await.map_err(for_a_committer)?;
        }
        let commit = Commit {
            member: membership(
                &request.member_id,
                request.group_instance_id.as_ref(),
                request.generation_id_or_member_epoch,
            ),
            retention_ms: None,
            offsets: offsets.to_vec(),
            transaction: Some(transaction),
            knows_member_epochs: true,
        };
        match ask(node, group.clone(), Request::Commit(commit)).await {
            // A marker has come between, usually that of the producer's last transaction.
            Err(KafkaError::ConcurrentTransactions) => {}
            stored => return stored,
        }
    }
    Err(KafkaError::CoordinatorLoadInProgress)
}

/// Not every producer tries again on the others, and none should take them for news of the group's coordinator.
fn for_a_committer(error: KafkaError) -> KafkaError {
    use KafkaError::*;
    match error {
        ConcurrentTransactions | NotCoordinator | CoordinatorNotAvailable | UnknownTopicOrPartition => {
            CoordinatorLoadInProgress
        }
        error => error,
    }
}
