//! Creates topics.

use std::collections::{BTreeMap, BTreeSet};

use klamm_config::limits::controller::MAX_RECORDS_PER_BATCH;
use klamm_config::{ResourceKind, broker, describe_topic, quoted};
use klamm_protocol::messages::create_topics_request::CreatableTopic;
use klamm_protocol::messages::create_topics_response::{CreatableTopicConfigs, CreatableTopicResult};
use klamm_protocol::messages::{CreateTopicsRequest, CreateTopicsResponse};
use klamm_protocol::records::metadata::TopicRecord;
use klamm_protocol::wire::StrBytes;
use klamm_protocol::{ApiError, FullName, KafkaError, METADATA_TOPIC};

use super::answers::{code_and_message, invalid, listed_twice, repeated};
use super::placement::{self, Replicas, bad_assignment};
use super::setting_changes::{Change, Edit};
use super::topic_names::check_topic_name;
use super::{Draft, Operation};
use crate::image::Image;

/// In place of a count: take the controller's default, or the count of a manual assignment.
const UNSTATED: i32 = -1;

const FIRST_VERSION_WITH_SETTINGS: i16 = 5;

impl Operation for CreateTopicsRequest {
    const ATOMIC: bool = true;

    fn decide(&self, version: i16, draft: &mut Draft) -> Result<CreateTopicsResponse, ApiError> {
        let repeated = repeated(self.topics.iter().map(|topic| &topic.name));
        let (set_aside, wanted): (Vec<_>, Vec<_>) = self
            .topics
            .iter()
            .partition(|topic| repeated.contains(&topic.name) || **topic.name == *METADATA_TOPIC);
        check_total(&wanted, draft.settings.get(&broker::NUM_PARTITIONS))?;

        let mut results = Vec::new();
        for topic in wanted {
            results.push(match Plan::new(draft, topic) {
                Ok(plan) => plan.write(draft, version >= FIRST_VERSION_WITH_SETTINGS)?,
                Err(error) => refused(topic, &error),
            });
        }
        let mut answered = BTreeSet::new();
        for topic in set_aside.into_iter().filter(|topic| answered.insert(&topic.name)) {
            let reserved = || invalid("That name belongs to the metadata log.");
            results.push(refused(
                topic,
                &if repeated.contains(&topic.name) { listed_twice() } else { reserved() },
            ));
        }
        if self.validate_only {
            draft.discard();
        }
        Ok(CreateTopicsResponse::default().with_topics(results))
    }

    fn refusal(&self, error: &ApiError) -> CreateTopicsResponse {
        CreateTopicsResponse::default()
            .with_topics(self.topics.iter().map(|topic| refused(topic, error)).collect())
    }

    fn timeout_ms(&self) -> Option<i32> {
        Some(self.timeout_ms)
    }
}

/// A topic that has passed every check.
struct Plan<'a> {
    topic: &'a CreatableTopic,
    settings: Change<'a>,
    partitions: Vec<Replicas>,
}

impl<'a> Plan<'a> {
    fn new(draft: &mut Draft, topic: &'a CreatableTopic) -> Result<Self, ApiError> {
        check_name_is_free(draft.before(), &topic.name)?;
        let mut edits = BTreeMap::new();
        for config in &topic.configs {
            let no_value =
                || ApiError::new(KafkaError::InvalidConfig, format!("{} is null.", quoted(&config.name)));
            edits.insert(&*config.name, Edit::Set(config.value.as_deref().ok_or_else(no_value)?));
        }
        let settings = Change::check(draft, ResourceKind::Topic, &topic.name, edits)?;
        let partitions =
            if topic.assignments.is_empty() { placed(draft, topic) } else { assigned(draft, topic) }?;
        draft.check_partition_budget(&topic.name, partitions.len())?;
        draft.mutate(partitions.len())?;
        Ok(Self { topic, settings, partitions })
    }

    fn write(self, draft: &mut Draft, with_settings: bool) -> Result<CreatableTopicResult, ApiError> {
        draft.check_room(1 + self.settings.record_count() + self.partitions.len())?;
        let (name, id) = (FullName::new(&self.topic.name), draft.new_topic_id());
        draft.write(TopicRecord { name: name.to_wire(), topic_id: id.0 });
        self.settings.write(draft);
        placement::write_partitions(draft, id, 0, &self.partitions);

        let (partitions, replicas) = (self.partitions.len(), self.partitions[0].len());
        draft.inform(format!(
            "topic {name:?} is created (id {id}, partitions {partitions}, replicas {replicas})"
        ));
        if !name.is_internal_topic() {
            self.settings.caveats().for_each(|caveat| draft.warn(format!("Topic {name:?}: {caveat}")));
        }
        Ok(CreatableTopicResult::default()
            .with_name(self.topic.name.clone())
            .with_topic_id(id.0)
            .with_error_message(None)
            .with_num_partitions(partitions as i32)
            .with_replication_factor(replicas as i16)
            .with_configs(Some(if with_settings { effective_settings(draft, &name) } else { Vec::new() })))
    }
}

/// Refuses a request that asks for too many partitions, before any is made.
fn check_total(topics: &[&CreatableTopic], default_partitions: i32) -> Result<(), ApiError> {
    let count = |topic: &&CreatableTopic| match (topic.assignments.len(), topic.num_partitions) {
        (0, UNSTATED) => default_partitions as usize,
        (0, stated) => stated.max(0) as usize,
        (assigned, _) => assigned,
    };
    let total = topics.iter().map(count).fold(0, usize::saturating_add);
    if total > MAX_RECORDS_PER_BATCH {
        let message =
            format!("One request may create {MAX_RECORDS_PER_BATCH} partitions at most, not {total}.");
        return Err(ApiError::new(KafkaError::PolicyViolation, message));
    }
    Ok(())
}

fn check_name_is_free(image: &Image, name: &str) -> Result<(), ApiError> {
    check_topic_name(name)?;
    if image.topic(name).is_some() {
        return Err(ApiError::new(
            KafkaError::TopicAlreadyExists,
            format!("A topic {name:?} already exists."),
        ));
    }
    image.topic_colliding_with(name).map_or(Ok(()), |other| {
        let message =
            format!("{name:?} is too like the topic {other:?}: metrics take '.' and '_' as the same.");
        Err(ApiError::new(KafkaError::InvalidTopicException, message))
    })
}

fn placed(draft: &mut Draft, topic: &CreatableTopic) -> Result<Vec<Replicas>, ApiError> {
    let count = |stated: i32, default: i32, error, what| match stated {
        UNSTATED => Ok(default as usize),
        1.. => Ok(stated as usize),
        _ => Err(ApiError::new(
            error,
            format!("The {what} is {stated}. Give at least 1, or -1 for the default."),
        )),
    };
    let default = draft.settings.get(&broker::DEFAULT_REPLICATION_FACTOR);
    let replicas = count(
        topic.replication_factor.into(),
        default,
        KafkaError::InvalidReplicationFactor,
        "replication factor",
    )?;
    let default = draft.settings.get(&broker::NUM_PARTITIONS);
    let partitions =
        count(topic.num_partitions, default, KafkaError::InvalidPartitions, "number of partitions")?;
    placement::striped(draft, partitions, replicas)
}

fn assigned(draft: &Draft, topic: &CreatableTopic) -> Result<Vec<Replicas>, ApiError> {
    if topic.num_partitions != UNSTATED || i32::from(topic.replication_factor) != UNSTATED {
        let message = "With an assignment, the number of partitions and the replication factor must be -1.";
        return Err(invalid(message));
    }
    let mut assignments: Vec<_> = topic.assignments.iter().collect();
    assignments.sort_by_key(|assignment| assignment.partition_index);
    if (0..).zip(&assignments).any(|(index, assignment)| assignment.partition_index != index) {
        return Err(bad_assignment(
            "The assignment must number its partitions from 0, without a gap or a repeat.",
        ));
    }
    let replicas = assignments[0].broker_ids.len();
    assignments
        .iter()
        .map(|assignment| placement::chosen(&draft.image, &assignment.broker_ids, replicas))
        .collect()
}

fn effective_settings(draft: &Draft, topic: &str) -> Vec<CreatableTopicConfigs> {
    let mut described = describe_topic(draft.settings, draft.image.topic_overrides(topic).iter());
    described.sort_by(|a, b| a.name.cmp(&b.name));
    let settings = described.into_iter().map(|setting| {
        CreatableTopicConfigs::default()
            .with_name(StrBytes::from_string(setting.name))
            .with_value(setting.value.map(StrBytes::from_string))
            .with_config_source(setting.source.code())
            .with_read_only(setting.is_read_only)
            .with_is_sensitive(setting.is_sensitive)
    });
    settings.collect()
}

fn refused(topic: &CreatableTopic, error: &ApiError) -> CreatableTopicResult {
    let (code, message) = code_and_message::<()>(Err(error));
    CreatableTopicResult::default()
        .with_name(topic.name.clone())
        .with_error_code(code)
        .with_error_message(message)
}
