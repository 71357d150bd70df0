//! DeleteShareGroupOffsets: makes an empty share group forget some topics.

use std::ops::RangeInclusive;

use klamm_machines::group::ShareRequest;
use klamm_protocol::messages::share_groups::DeletedTopic;
use klamm_protocol::messages::{DeleteShareGroupOffsetsRequest, DeleteShareGroupOffsetsResponse};
use klamm_protocol::{ApiError, FullName, KafkaError};
use klamm_security::acl::{Operation, ResourceType};

use super::access::share_group;
use super::state_work::{ask_group, delete};
use crate::api::outcome::{Refusable, refusal};
use crate::api::{Api, Call, Needs};

pub struct DeleteShareGroupOffsets;

impl Api for DeleteShareGroupOffsets {
    type Request = DeleteShareGroupOffsetsRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=0;
    const NEEDS: Needs<Self::Request> =
        Needs::Group(Operation::Delete, |request| &request.group_id, |_, _, denial| refusal(denial));

    async fn handle(call: &Call, request: DeleteShareGroupOffsetsRequest) -> DeleteShareGroupOffsetsResponse {
        forget(call, request).await.unwrap_or_else(refusal)
    }
}

async fn forget(
    call: &Call,
    request: DeleteShareGroupOffsetsRequest,
) -> Result<DeleteShareGroupOffsetsResponse, ApiError> {
    let (group, image) = (share_group(call, &request.group_id)?, call.node.image());
    let permitted = call
        .permitted(
            Operation::Read,
            ResourceType::Topic,
            request.topics.iter().map(|it| it.topic_name.as_str()),
        )
        .await;
    let ids: Vec<_> = request
        .topics
        .iter()
        .map(|it| {
            image
                .topic(&FullName::new(&it.topic_name))
                .filter(|it| permitted.has(&it.name))
                .map(|topic| topic.id)
        })
        .collect();
    let work =
        ask_group(&call.node, &group, ShareRequest::Forget(Some(ids.iter().flatten().copied().collect())))
            .await?;
    let outcomes = delete(&call.node, &group, work).await?;
    let responses = request.topics.into_iter().zip(ids).map(|(asked, id)| {
        let (verdict, answer) = (
            permitted.check_in_words(&asked.topic_name),
            DeletedTopic::default().with_topic_name(asked.topic_name),
        );
        match id.and_then(|id| outcomes.get_key_value(&id)) {
            _ if verdict.is_err() => answer.with_outcome(verdict),
            Some((id, outcome)) => answer.with_topic_id(id.0).with_outcome(outcome.clone()),
            None => answer.with_outcome(Err(ApiError::new(
                KafkaError::UnknownTopicOrPartition,
                "The group has no offsets for this topic.",
            ))),
        }
    });
    Ok(DeleteShareGroupOffsetsResponse::default().with_responses(responses.collect()))
}
