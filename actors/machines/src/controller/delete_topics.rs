//! Deletes topics, named by name or by id.

use std::collections::BTreeSet;

use klamm_config::broker;
use klamm_protocol::messages::delete_topics_response::DeletableTopicResult;
use klamm_protocol::messages::{DeleteTopicsRequest, DeleteTopicsResponse, TopicName};
use klamm_protocol::records::metadata::RemoveTopicRecord;
use klamm_protocol::{ApiError, KafkaError, TopicId};

use super::answers::{code_and_message, invalid, listed_twice, repeated};
use super::topic_names::unknown_topic;
use super::{Draft, Operation, tiering};
use crate::image::TopicImage;

/// How a request names a topic: there should be a name or an id, and not both.
type Target<'a> = (Option<&'a TopicName>, TopicId);

/// Clients before this version do not know TOPIC_DELETION_DISABLED.
const FIRST_VERSION_WITH_DISABLED: i16 = 3;

impl Operation for DeleteTopicsRequest {
    const ATOMIC: bool = true;

    fn decide(&self, version: i16, draft: &mut Draft) -> Result<DeleteTopicsResponse, ApiError> {
        if !draft.settings.get(&broker::DELETE_TOPIC_ENABLE) {
            let is_known = version >= FIRST_VERSION_WITH_DISABLED;
            let error = if is_known { KafkaError::TopicDeletionDisabled } else { KafkaError::InvalidRequest };
            return Err(ApiError::new(error, "The controller has delete.topic.enable set to false."));
        }
        let image = draft.before();
        let (listed, repeated): (BTreeSet<Target>, _) = (targets(self).collect(), repeated(targets(self)));
        let mut answered = BTreeSet::new();
        let mut results = Vec::new();
        for target in targets(self) {
            let outcome = match target {
                (None, TopicId::ZERO) => Err(invalid("Name the topic, by its name or by its id.")),
                (Some(_), id) if id != TopicId::ZERO => {
                    Err(invalid("Give a topic's name or its id, not both."))
                }
                _ if !answered.insert(target) => continue,
                _ if repeated.contains(&target) => Err(listed_twice()),
                (Some(name), _) => image.topic(name).ok_or_else(|| unknown_topic(name)),
                (None, id) => image.topic_by_id(id).ok_or_else(|| {
                    ApiError::new(KafkaError::UnknownTopicId, format!("No topic has the id {id}."))
                }),
            };
            match outcome {
                Ok(topic) => {
                    results.extend(delete_unless_ambiguous(draft, topic, target, &listed, &repeated)?)
                }
                Err(error) => results.push(result(target, Err(&error))),
            }
        }
        Ok(DeleteTopicsResponse::default().with_responses(results))
    }

    fn refusal(&self, error: &ApiError) -> DeleteTopicsResponse {
        let results = targets(self).map(|target| result(target, Err(error)));
        DeleteTopicsResponse::default().with_responses(results.collect())
    }

    fn timeout_ms(&self) -> Option<i32> {
        Some(self.timeout_ms)
    }
}

/// A topic that is listed both by name and by id stays, and is refused once, under its name.
fn delete_unless_ambiguous(
    draft: &mut Draft,
    topic: &TopicImage,
    (listed_name, _): Target,
    listed: &BTreeSet<Target>,
    repeated: &BTreeSet<Target>,
) -> Result<Option<DeletableTopicResult>, ApiError> {
    let name = TopicName(topic.name.to_wire());
    let (by_name, by_id, both) = ((Some(&name), TopicId::ZERO), (None, topic.id), (Some(&name), topic.id));
    match listed_name {
        Some(_) if listed.contains(&by_id) => return Ok(Some(result(both, Err(&listed_twice())))),
        None if listed.contains(&by_name) && !repeated.contains(&by_name) => return Ok(None),
        _ => draft.check_room(1)?,
    }
    if let Err(refusal) = tiering::check_reshaping(&draft.image, &topic.name) {
        return Ok(Some(result(both, Err(&refusal))));
    }
    if let Err(throttled) = draft.mutate(topic.partitions.len()) {
        return Ok(Some(result(both, Err(&throttled))));
    }
    draft.write(RemoveTopicRecord { topic_id: topic.id.0 });
    draft.inform(format!("topic {:?} (id {}) is deleted", topic.name, topic.id));
    Ok(Some(result(both, Ok(()))))
}

fn targets(request: &DeleteTopicsRequest) -> impl Iterator<Item = Target<'_>> {
    let by_name = request.topic_names.iter().map(|name| (Some(name), TopicId::ZERO));
    by_name.chain(request.topics.iter().map(|topic| (topic.name.as_ref(), TopicId(topic.topic_id))))
}

fn result((name, id): Target, outcome: Result<(), &ApiError>) -> DeletableTopicResult {
    let (code, message) = code_and_message(outcome);
    DeletableTopicResult::default()
        .with_name(name.cloned())
        .with_topic_id(id.0)
        .with_error_code(code)
        .with_error_message(message)
}
