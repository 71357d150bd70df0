//! OffsetDelete: removes a group's offsets of topics that none of its members reads.

use std::ops::RangeInclusive;

use klamm_machines::group::{Deletion, Outcome, Request};
use klamm_protocol::messages::offset_delete_response::{
    OffsetDeleteResponsePartition, OffsetDeleteResponseTopic,
};
use klamm_protocol::messages::{OffsetDeleteRequest, OffsetDeleteResponse};
use klamm_protocol::{FullName, KafkaError, TopicPartition};
use klamm_security::acl::{Operation, ResourceType};

use super::checks::named_group;
use crate::api::access::Permitted;
use crate::api::needs::with_code;
use crate::api::outcome::code;
use crate::api::{Api, Call, Needs};
use crate::coordinator::ask;

pub struct OffsetDelete;

impl Api for OffsetDelete {
    type Request = OffsetDeleteRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=0;
    const NEEDS: Needs<Self::Request> =
        Needs::Group(Operation::Delete, |request| &request.group_id, with_code!(OffsetDeleteResponse));

    async fn handle(call: &Call, request: OffsetDeleteRequest) -> OffsetDeleteResponse {
        let mut outcomes = match delete(call, &request).await {
            Ok(outcomes) => outcomes.into_iter(),
            Err(error) => return OffsetDeleteResponse::default().with_error_code(error.code()),
        };
        let topics = request.topics.into_iter().map(|topic| {
            let partitions = topic.partitions.iter().zip(&mut outcomes).map(|(partition, outcome)| {
                OffsetDeleteResponsePartition::default()
                    .with_partition_index(partition.partition_index)
                    .with_error_code(code(&outcome))
            });
            OffsetDeleteResponseTopic::default().with_partitions(partitions.collect()).with_name(topic.name)
        });
        OffsetDeleteResponse::default().with_topics(topics.filter(|it| !it.partitions.is_empty()).collect())
    }
}

/// An outcome for each partition of the request, in its order.
async fn delete(call: &Call, request: &OffsetDeleteRequest) -> Result<Vec<Outcome>, KafkaError> {
    let group = named_group(&request.group_id)?;
    let permitted = call
        .permitted(Operation::Read, ResourceType::Topic, request.topics.iter().map(|it| it.name.as_str()))
        .await;
    let partitions = existing_partitions(call, request, &permitted);
    let deletion = Deletion::Offsets(partitions.iter().flatten().cloned().collect());
    let mut deleted = ask::<Vec<Outcome>>(&call.node, group, Request::Delete(deletion)).await?.into_iter();
    let outcomes = partitions.iter().map(|partition| match partition {
        Ok(_) => deleted.next().expect("each partition has an outcome"),
        Err(error) => Err(*error),
    });
    Ok(outcomes.collect())
}

/// Each partition of the request, or why it is left alone.
fn existing_partitions(
    call: &Call,
    request: &OffsetDeleteRequest,
    permitted: &Permitted,
) -> Vec<Result<TopicPartition, KafkaError>> {
    let image = call.node.image();
    let partitions = request.topics.iter().flat_map(|asked| {
        let topic = image.topic(&FullName::new(&asked.name));
        asked.partitions.iter().map(move |partition| {
            let index = partition.partition_index;
            permitted.check(&asked.name)?;
            let topic = topic
                .filter(|it| it.partition(index).is_some())
                .ok_or(KafkaError::UnknownTopicOrPartition)?;
            Ok(TopicPartition { topic: topic.name.clone(), index })
        })
    });
    partitions.collect()
}
