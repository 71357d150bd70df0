//! ShareAcknowledge, and the acknowledgements that come with a ShareFetch.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use klamm_config::group;
use klamm_machines::share::check_acknowledgements;
use klamm_protocol::messages::share_fetch::{
    AcknowledgedPartition, AcknowledgedTopic, AcknowledgementBatch, ShareTopic,
};
use klamm_protocol::messages::{ShareAcknowledgeRequest, ShareAcknowledgeResponse};
use klamm_protocol::{ApiError, KafkaError, PartitionId, TopicId};

use super::access::{identify, leases};
use super::leaders::{endpoints, leader_for};
use crate::api::leader_hints::LeaderHints;
use crate::api::outcome::{Refusable, refusal};
use crate::api::{Api, Call, Needs};
use crate::shares::sessions::{CLOSING_EPOCH, OPENING_EPOCH, Session};
use crate::shares::settings_of;

pub type Acknowledgements = BTreeMap<PartitionId, Vec<AcknowledgementBatch>>;
pub type Outcomes = BTreeMap<PartitionId, Result<(), ApiError>>;

pub struct ShareAcknowledge;

impl Api for ShareAcknowledge {
    type Request = ShareAcknowledgeRequest;
    const VERSIONS: RangeInclusive<i16> = 1..=2;
    const NEEDS: Needs<Self::Request> = Needs::ItemByItem;

    async fn handle(call: &Call, request: ShareAcknowledgeRequest) -> ShareAcknowledgeResponse {
        acknowledge(call, request).await.unwrap_or_else(refusal)
    }
}

async fn acknowledge(
    call: &Call,
    request: ShareAcknowledgeRequest,
) -> Result<ShareAcknowledgeResponse, ApiError> {
    let (sessions, (group, member)) =
        (&call.node.shares.sessions, identify(call, &request.group_id, &request.member_id).await?);
    if request.share_session_epoch == OPENING_EPOCH {
        return Err(ApiError::new(KafkaError::InvalidShareSessionEpoch, "Only ShareFetch opens a session."));
    }
    let session = sessions.resume(group, member, request.share_session_epoch)?;
    call.park();
    let mut acknowledgements = by_partition(request.topics);
    acknowledgements.retain(|_, batches| !batches.is_empty());
    let outcomes = send(call, &session, acknowledgements, request.is_renew_ack).await.await;
    if request.share_session_epoch == CLOSING_EPOCH {
        sessions.close(&session);
    }
    let (mut leaders, outcomes) = (LeaderHints::default(), Vec::from_iter(outcomes));
    let topics = outcomes.chunk_by(|a, b| a.0.topic == b.0.topic).map(|same| {
        let partitions = same.iter().map(|(id, outcome)| {
            let current_leader =
                leader_for(call, *id, outcome.as_ref().err().map(|it| it.error), &mut leaders);
            AcknowledgedPartition { partition_index: id.index, current_leader, ..Default::default() }
                .with_outcome(outcome.clone())
        });
        AcknowledgedTopic { topic_id: same[0].0.topic.0, partitions: partitions.collect() }
    });
    Ok(ShareAcknowledgeResponse {
        responses: topics.collect(),
        node_endpoints: endpoints(&leaders),
        acquisition_lock_timeout_ms: settings_of(&call.node, &session.group)
            .get(&group::SHARE_RECORD_LOCK_DURATION_MS),
        ..Default::default()
    })
}

pub fn by_partition(topics: Vec<ShareTopic>) -> Acknowledgements {
    let mut all = Acknowledgements::new();
    for topic in topics {
        for partition in topic.partitions {
            let id = PartitionId { topic: TopicId(topic.topic_id), index: partition.partition_index };
            all.entry(id).or_default().extend(partition.acknowledgement_batches);
        }
    }
    all
}

/// Hands them to their share partitions. The result waits until they are stored.
pub async fn send(
    call: &Call,
    session: &Session,
    acknowledgements: Acknowledgements,
    renews: bool,
) -> impl Future<Output = Outcomes> + use<> {
    let ids: Vec<_> = acknowledgements.keys().copied().collect();
    let leases = leases(call, session, &ids).await;
    let sent = acknowledgements.into_values().zip(leases).map(|(batches, lease)| {
        let lease = lease?;
        check_acknowledgements(&batches, renews)?;
        Ok::<_, ApiError>(lease.acknowledge(batches))
    });
    let sent: Vec<_> = sent.collect();
    async move {
        let mut outcomes = Outcomes::new();
        for (id, sent) in ids.into_iter().zip(sent) {
            let outcome = match sent {
                Ok(stored) => stored.await,
                Err(refusal) => Err(refusal),
            };
            outcomes.insert(id, outcome);
        }
        outcomes
    }
}
