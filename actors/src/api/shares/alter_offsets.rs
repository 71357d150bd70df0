//! AlterShareGroupOffsets: sets where an empty share group starts, and forgets what it had in flight.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use klamm_config::limits::shares::STATE_CALL_PATIENCE;
use klamm_machines::group::{ShareRequest, StateWork};
use klamm_protocol::messages::share_groups::{AlteredPartition, AlteredTopic};
use klamm_protocol::messages::{AlterShareGroupOffsetsRequest, AlterShareGroupOffsetsResponse};
use klamm_protocol::{ApiError, FullName, KafkaError, PartitionId};
use klamm_security::acl::{Operation, ResourceType};

use super::access::share_group;
use super::state_work::{ask_group, initialize};
use crate::api::outcome::{Refusable, refusal};
use crate::api::{Api, Call, Needs};

pub struct AlterShareGroupOffsets;

impl Api for AlterShareGroupOffsets {
    type Request = AlterShareGroupOffsetsRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=0;
    const NEEDS: Needs<Self::Request> =
        Needs::Group(Operation::Read, |request| &request.group_id, |_, _, denial| refusal(denial));

    async fn handle(call: &Call, request: AlterShareGroupOffsetsRequest) -> AlterShareGroupOffsetsResponse {
        alter(call, request).await.unwrap_or_else(refusal)
    }
}

async fn alter(
    call: &Call,
    request: AlterShareGroupOffsetsRequest,
) -> Result<AlterShareGroupOffsetsResponse, ApiError> {
    let (group, image) = (share_group(call, &request.group_id)?, call.node.image());
    let permitted = call
        .permitted(
            Operation::Read,
            ResourceType::Topic,
            request.topics.iter().map(|it| it.topic_name.as_str()),
        )
        .await;
    let topic_of = |name| image.topic(&FullName::new(name)).filter(|it| permitted.has(&it.name));
    let id_of = |name, index| {
        topic_of(name)
            .and_then(|topic| topic.partition(index).map(|_| PartitionId { topic: topic.id, index }))
    };
    let mut starts = BTreeMap::new();
    for topic in &request.topics {
        let known = topic
            .partitions
            .iter()
            .filter_map(|it| Some((id_of(&topic.topic_name, it.partition_index)?, it.start_offset)));
        starts.extend(known.map(|(id, start)| (id, start.max(klamm_machines::share::UNKNOWN_START))));
    }
    let work = ask_group(&call.node, &group, ShareRequest::Reset(starts.keys().copied().collect())).await?;
    let work = StateWork { partitions: starts.clone().into_iter().collect(), ..work };
    let outcomes: BTreeMap<_, _> =
        starts.into_keys().zip(initialize(&call.node, &group, work, STATE_CALL_PATIENCE).await?).collect();

    let responses = request.topics.iter().map(|topic| {
        let partitions = topic.partitions.iter().map(|it| {
            let outcome = id_of(&topic.topic_name, it.partition_index).map(|id| outcomes[&id].clone());
            let answer = AlteredPartition::default().with_partition_index(it.partition_index);
            answer.with_outcome(outcome.unwrap_or_else(|| {
                permitted.check_in_words(&topic.topic_name)?;
                Err(ApiError::new(KafkaError::UnknownTopicOrPartition, "There is no such partition."))
            }))
        });
        let topic_id = topic_of(&topic.topic_name).map(|it| it.id.0).unwrap_or_default();
        AlteredTopic { topic_name: topic.topic_name.clone(), topic_id, partitions: partitions.collect() }
    });
    Ok(AlterShareGroupOffsetsResponse::default().with_responses(responses.collect()))
}
