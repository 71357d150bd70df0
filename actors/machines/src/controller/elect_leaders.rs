//! An operator asks for preferred or unclean elections.

use klamm_config::Settings;
use klamm_protocol::messages::elect_leaders_response::{PartitionResult, ReplicaElectionResult};
use klamm_protocol::messages::{ElectLeadersRequest, ElectLeadersResponse, TopicName};
use klamm_protocol::{ApiError, KafkaError};

use super::answers::{code_and_message, invalid};
use super::partition_change::{Change, Election, Rules};
use super::topic_names::find_partition;
use super::{Draft, Operation};

const FIRST_VERSION_WITH_ERROR_CODE: i16 = 1;

impl Operation for ElectLeadersRequest {
    const ATOMIC: bool = false;

    fn decide(&self, _version: i16, draft: &mut Draft) -> Result<ElectLeadersResponse, ApiError> {
        let election = match self.election_type {
            _ if self.topic_partitions.as_ref().is_some_and(Vec::is_empty) => return Ok(Default::default()),
            0 => Election::Preferred,
            1 => Election::Unclean,
            other => {
                let message = format!("There is no election of type {other}: 0 is preferred, and 1 unclean.");
                return Err(invalid(message));
            }
        };
        let (image, settings) = (draft.before(), draft.live_settings());
        let mut hold =
            |topic: &str, index| result(index, elect(draft, &settings, topic, index, election).as_ref());
        let results = match &self.topic_partitions {
            Some(topics) => (topics.iter())
                .map(|topic| {
                    results(&topic.topic, topic.partitions.iter().map(|&index| hold(&topic.topic, index)))
                })
                .collect(),
            // Of the whole cluster, only the partitions that needed an election are listed.
            None => (image.topics())
                .map(|topic| {
                    let held = topic.partitions.keys().map(|&index| hold(&topic.name, index));
                    let needed = held.filter(|held| held.error_code != KafkaError::ElectionNotNeeded.code());
                    results(&TopicName(topic.name.to_wire()), needed)
                })
                .collect(),
        };
        Ok(ElectLeadersResponse::default().with_replica_election_results(results))
    }

    fn refusal(&self, error: &ApiError) -> ElectLeadersResponse {
        let topics = (self.topic_partitions.iter().flatten()).map(|topic| {
            results(&topic.topic, topic.partitions.iter().map(|&index| result(index, Err(error))))
        });
        ElectLeadersResponse::default()
            .with_error_code(error.code())
            .with_replica_election_results(topics.collect())
    }

    fn refusal_in(&self, version: i16, error: &ApiError) -> ElectLeadersResponse {
        let code = if version >= FIRST_VERSION_WITH_ERROR_CODE { error.code() } else { 0 };
        self.refusal(error).with_error_code(code)
    }

    fn timeout_ms(&self) -> Option<i32> {
        Some(self.timeout_ms)
    }
}

fn elect(
    draft: &mut Draft,
    settings: &Settings,
    name: &str,
    index: i32,
    election: Election,
) -> Result<(), ApiError> {
    let (topic, partition) = find_partition(&draft.image, name, index)?;
    let (needless, failure) = match election {
        Election::Preferred => (
            partition.has_preferred_leader().then_some("The preferred replica already leads."),
            (KafkaError::PreferredLeaderNotAvailable, "The preferred replica is out of sync, or not active."),
        ),
        _ => (
            partition.leader.map(|_| "The partition has a leader."),
            (
                KafkaError::EligibleLeadersNotAvailable,
                "No replica is on an active broker and an online directory.",
            ),
        ),
    };
    if let Some(why) = needless {
        return Err(ApiError::new(KafkaError::ElectionNotNeeded, why));
    }
    let change = Change::new(&topic, index, Rules::of(&topic, &draft.image, settings)).electing(election);
    if change.write(draft) { Ok(()) } else { Err(ApiError::new(failure.0, failure.1)) }
}

fn result(index: i32, outcome: Result<&(), &ApiError>) -> PartitionResult {
    let (code, message) = code_and_message(outcome);
    PartitionResult::default().with_partition_id(index).with_error_code(code).with_error_message(message)
}

fn results(topic: &TopicName, partitions: impl Iterator<Item = PartitionResult>) -> ReplicaElectionResult {
    ReplicaElectionResult::default().with_topic(topic.clone()).with_partition_result(partitions.collect())
}
