//! What the two kinds of commit share: only offsets of partitions that exist reach the group.

use std::sync::Arc;

use klamm_machines::group::{Committed, Outcome};
use klamm_machines::image::{Image, TopicImage};
use klamm_protocol::wire::StrBytes;
use klamm_protocol::{FullName, KafkaError, TopicId, TopicPartition};
use klamm_security::acl::{Operation, Resource};
use uuid::Uuid;

use super::translate::text;
use crate::api::Call;

#[derive(Default)]
pub struct Screening {
    pub offsets: Vec<(TopicPartition, Committed)>,
    /// One for each partition of the request.
    screened: Vec<Outcome>,
}

type Topic<'a> = Result<&'a Arc<TopicImage>, KafkaError>;

impl Screening {
    pub fn add(
        &mut self,
        topic: Topic<'_>,
        index: i32,
        offset: i64,
        leader_epoch: i32,
        metadata: Option<&StrBytes>,
    ) {
        self.screened.push(topic.and_then(|topic| {
            topic.partition(index).ok_or(KafkaError::UnknownTopicOrPartition)?;
            let metadata = metadata.map(text).unwrap_or_default();
            let committed = Committed { offset, leader_epoch, metadata, topic_id: topic.id };
            self.offsets.push((TopicPartition { topic: topic.name.clone(), index }, committed));
            Ok(())
        }));
    }

    /// One for each partition of the request. `stored` is the group's answer to those that passed.
    pub fn outcomes(self, stored: Result<Vec<Outcome>, KafkaError>) -> impl Iterator<Item = Outcome> {
        let mut stored = stored.map(Vec::into_iter);
        self.screened.into_iter().map(move |screened| {
            screened?;
            stored.as_mut().map_err(|error| *error)?.next().expect("each offset has an outcome")
        })
    }
}

/// Each by its id if the request's version has ids, and otherwise by its name. The client must be allowed to read it.
pub async fn find_topics<'a>(
    call: &Call,
    image: &'a Image,
    asked: Vec<(Uuid, &StrBytes)>,
    has_ids: bool,
) -> Vec<Topic<'a>> {
    let mut topics = Vec::new();
    for (id, name) in asked {
        let topic = match has_ids {
            true => call.topic_by_id(image, TopicId(id)),
            false => image.topic(&FullName::new(name)).ok_or(KafkaError::UnknownTopicOrPartition),
        };
        let name = topic.map_or(name.as_str(), |topic| topic.name.as_str());
        let may = matches!(topic, Err(KafkaError::UnknownTopicId))
            || call.may(Operation::Read, Resource::topic(name)).await;
        topics.push(if may { topic } else { Err(KafkaError::TopicAuthorizationFailed) });
    }
    topics
}
