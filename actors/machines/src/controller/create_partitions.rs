//! Adds partitions to topics.

use std::collections::BTreeSet;

use klamm_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use klamm_protocol::messages::create_partitions_response::CreatePartitionsTopicResult;
use klamm_protocol::messages::{CreatePartitionsRequest, CreatePartitionsResponse};
use klamm_protocol::{ApiError, KafkaError};

use super::answers::{code_and_message, listed_twice, repeated};
use super::topic_names::unknown_topic;
use super::{Draft, Operation, placement, tiering};

impl Operation for CreatePartitionsRequest {
    const ATOMIC: bool = true;

    fn decide(&self, _version: i16, draft: &mut Draft) -> Result<CreatePartitionsResponse, ApiError> {
        let repeated = repeated(self.topics.iter().map(|topic| &topic.name));
        let mut answered = BTreeSet::new();
        let results = self.topics.iter().filter(|topic| answered.insert(&topic.name)).map(|topic| {
            let outcome =
                if repeated.contains(&topic.name) { Err(listed_twice()) } else { grow(draft, topic) };
            result(topic, outcome.as_ref().copied())
        });
        let response = CreatePartitionsResponse::default().with_results(results.collect());
        if self.validate_only {
            draft.discard();
        }
        Ok(response)
    }

    fn refusal(&self, error: &ApiError) -> CreatePartitionsResponse {
        let results = self.topics.iter().map(|topic| result(topic, Err(error)));
        CreatePartitionsResponse::default().with_results(results.collect())
    }

    fn timeout_ms(&self) -> Option<i32> {
        Some(self.timeout_ms)
    }
}

fn grow(draft: &mut Draft, wanted: &CreatePartitionsTopic) -> Result<(), ApiError> {
    let topic = draft.image.topic(&wanted.name).ok_or_else(|| unknown_topic(&wanted.name))?.clone();
    tiering::check_reshaping(&draft.image, &topic.name)?;
    let (has, count) = (topic.partition_count(), wanted.count);
    if count <= has {
        let message = format!("The topic has {has} partitions, so {count} would add none. It cannot shrink.");
        return Err(ApiError::new(KafkaError::InvalidPartitions, message));
    }
    let added = (count - has) as usize;
    if let Some(given) = wanted.assignments.as_ref().map(Vec::len).filter(|&given| given != added) {
        let message = format!("The request adds {added} partitions, but assigns brokers to {given}.");
        return Err(placement::bad_assignment(message));
    }
    draft.check_room(added)?;

    let replicas = topic.partitions.values().next().map_or(1, |partition| partition.replicas.len());
    let placed = match &wanted.assignments {
        Some(assignments) => (assignments.iter())
            .map(|assignment| placement::chosen(&draft.image, &assignment.broker_ids, replicas))
            .collect(),
        None => placement::striped(draft, added, replicas),
    };
    let placed = placed?;
    draft.check_partition_budget(&topic.name, added)?;
    draft.mutate(added)?;
    placement::write_partitions(draft, topic.id, has, &placed);
    draft.inform(format!("topic {:?} has grown from {has} to {count} partitions", topic.name));
    Ok(())
}

fn result(topic: &CreatePartitionsTopic, outcome: Result<(), &ApiError>) -> CreatePartitionsTopicResult {
    let (code, message) = code_and_message(outcome);
    CreatePartitionsTopicResult::default()
        .with_name(topic.name.clone())
        .with_error_code(code)
        .with_error_message(message)
}
