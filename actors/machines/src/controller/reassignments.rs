//! Moves partitions to other brokers, cancels such moves, and lists them.
//!
//! While a partition moves, its replicas are the new ones followed by those that leave. The change
//! that brings the last new one into the ISR ends the move.

use klamm_config::Settings;
use klamm_protocol::messages::alter_partition_reassignments_request::{
    ReassignablePartition, ReassignableTopic,
};
use klamm_protocol::messages::alter_partition_reassignments_response::{
    ReassignablePartitionResponse, ReassignableTopicResponse,
};
use klamm_protocol::messages::list_partition_reassignments_response::{
    OngoingPartitionReassignment, OngoingTopicReassignment,
};
use klamm_protocol::messages::{
    AlterPartitionReassignmentsRequest, AlterPartitionReassignmentsResponse, BrokerId,
    ListPartitionReassignmentsRequest, ListPartitionReassignmentsResponse, TopicName,
};
use klamm_protocol::{ApiError, KafkaError, NodeId};

use super::answers::code_and_message;
use super::partition_change::{Change, Rules, except};
use super::placement::{self, bad_assignment};
use super::topic_names::find_partition;
use super::{Draft, Operation};
use crate::image::{PartitionImage, TopicImage, numbers};

impl Operation for AlterPartitionReassignmentsRequest {
    const ATOMIC: bool = true;

    fn decide(&self, _version: i16, draft: &mut Draft) -> Result<Self::Response, ApiError> {
        if self.topics.is_empty() {
            return Ok(Default::default());
        }
        let (settings, may_resize) = (draft.live_settings(), self.allow_replication_factor_change);
        let mut topics = Vec::new();
        for topic in &self.topics {
            let mut outcomes = Vec::new();
            for wanted in &topic.partitions {
                outcomes.push(reassign(draft, &settings, &topic.name, wanted, may_resize));
                draft.check_room(0)?;
            }
            topics.push(results(topic, outcomes.iter().map(Result::as_ref)));
        }
        Ok(AlterPartitionReassignmentsResponse::default()
            .with_allow_replication_factor_change(may_resize)
            .with_error_message(None)
            .with_responses(topics))
    }

    fn refusal(&self, error: &ApiError) -> Self::Response {
        let (code, message) = code_and_message::<()>(Err(error));
        let topics = self.topics.iter().map(|topic| results(topic, std::iter::repeat(Err(error))));
        AlterPartitionReassignmentsResponse::default()
            .with_error_code(code)
            .with_error_message(message)
            .with_responses(topics.collect())
    }

    fn timeout_ms(&self) -> Option<i32> {
        Some(self.timeout_ms)
    }
}

impl Operation for ListPartitionReassignmentsRequest {
    const ATOMIC: bool = true;

    fn decide(&self, _version: i16, draft: &mut Draft) -> Result<Self::Response, ApiError> {
        let topics = match &self.topics {
            None => draft.image.topics().filter_map(|topic| moving(topic, topic.partitions.keys())).collect(),
            Some(asked) => (asked.iter())
                .filter_map(|asked| moving(draft.image.topic(&asked.name)?, asked.partition_indexes.iter()))
                .collect(),
        };
        Ok(ListPartitionReassignmentsResponse::default().with_error_message(None).with_topics(topics))
    }

    fn refusal(&self, error: &ApiError) -> Self::Response {
        let (code, message) = code_and_message::<()>(Err(error));
        ListPartitionReassignmentsResponse::default().with_error_code(code).with_error_message(message)
    }

    fn timeout_ms(&self) -> Option<i32> {
        Some(self.timeout_ms)
    }
}

fn reassign(
    draft: &mut Draft,
    settings: &Settings,
    name: &str,
    wanted: &ReassignablePartition,
    may_resize: bool,
) -> Result<(), ApiError> {
    let index = wanted.partition_index;
    let (topic, partition) = find_partition(&draft.image, name, index)?;
    let rules = Rules::of(&topic, &draft.image, settings);
    let mut change = Change::new(&topic, index, rules);
    let what = match &wanted.replicas {
        Some(brokers) => {
            let target = placement::usable(&draft.image, brokers)?;
            let (has, wants) = (partition.replicas.len() - partition.removing_replicas.len(), target.len());
            if !may_resize && has != wants {
                let message = format!("This would change the replication factor from {has} to {wants}.");
                return Err(ApiError::new(KafkaError::InvalidReplicationFactor, message));
            }
            let what = format!("is assigned to the brokers {:?}", numbers(&target));
            aim(&mut change, target);
            what
        }
        None => {
            cancel(&mut change, &partition, rules)?;
            "is no longer being reassigned".to_owned()
        }
    };
    if change.write(draft) {
        draft.inform(format!("partition {index} of {:?} {what}", topic.name));
    }
    Ok(())
}

/// A move that is under way is replaced. If the new target adds no broker, it waits for those of
/// the earlier target that it keeps.
fn aim(change: &mut Change, target: Vec<NodeId>) {
    let (mut removing, mut adding) = (except(&change.replicas, &target), except(&target, &change.replicas));
    removing.sort();
    adding.sort();
    change.adding = if adding.is_empty() { except(&change.adding, &removing) } else { adding };
    change.replicas = [target, removing.clone()].concat();
    change.removing = removing;
}

fn cancel(change: &mut Change, partition: &PartitionImage, rules: Rules) -> Result<(), ApiError> {
    if !partition.is_reassigning() {
        return Err(ApiError::new(
            KafkaError::NoReassignmentInProgress,
            "The partition is not being reassigned.",
        ));
    }
    let added = std::mem::take(&mut change.adding);
    change.removing.clear();
    change.replicas = except(&change.replicas, &added);
    change.isr = except(&change.isr, &added);
    change.election = rules.election();
    if change.isr.is_empty() {
        let first = change.replicas.first().filter(|_| rules.allows_unclean).ok_or_else(|| {
            bad_assignment(
                "None of the earlier replicas is in sync, so cancelling would take an unclean election.",
            )
        })?;
        change.isr = vec![*first];
    }
    Ok(())
}

fn results<'a>(
    topic: &ReassignableTopic,
    outcomes: impl Iterator<Item = Result<&'a (), &'a ApiError>>,
) -> ReassignableTopicResponse {
    let partitions = topic.partitions.iter().zip(outcomes).map(|(partition, outcome)| {
        let (code, message) = code_and_message(outcome);
        ReassignablePartitionResponse::default()
            .with_partition_index(partition.partition_index)
            .with_error_code(code)
            .with_error_message(message)
    });
    ReassignableTopicResponse::default().with_name(topic.name.clone()).with_partitions(partitions.collect())
}

/// Those of these partitions that are being reassigned, if there are any.
fn moving<'a>(
    topic: &TopicImage,
    indexes: impl Iterator<Item = &'a i32>,
) -> Option<OngoingTopicReassignment> {
    let brokers = |ids: &[NodeId]| ids.iter().map(|id| BrokerId(id.0)).collect();
    let partitions = indexes.filter_map(|&index| {
        let partition = topic.partition(index).filter(|partition| partition.is_reassigning())?;
        let listed = OngoingPartitionReassignment::default()
            .with_partition_index(index)
            .with_replicas(brokers(&partition.replicas))
            .with_adding_replicas(brokers(&partition.adding_replicas))
            .with_removing_replicas(brokers(&partition.removing_replicas));
        Some(listed)
    });
    let partitions: Vec<_> = partitions.collect();
    (!partitions.is_empty()).then(|| {
        OngoingTopicReassignment::default()
            .with_name(TopicName(topic.name.to_wire()))
            .with_partitions(partitions)
    })
}
