//! OffsetFetch: how far one group, or several, have read.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use klamm_machines::group::{Committed, Fetch, Fetched, Request};
use klamm_machines::image::Image;
use klamm_protocol::messages::offset_fetch_request::{OffsetFetchRequestGroup, OffsetFetchRequestTopics};
use klamm_protocol::messages::offset_fetch_response::{
    OffsetFetchResponseGroup, OffsetFetchResponsePartition, OffsetFetchResponsePartitions,
    OffsetFetchResponseTopic, OffsetFetchResponseTopics,
};
use klamm_protocol::messages::{OffsetFetchRequest, OffsetFetchResponse, TopicName};
use klamm_protocol::{FullName, KafkaError, TopicId, TopicPartition};
use klamm_security::acl::{Operation, ResourceType};

use super::asking::ask_each;
use super::translate::{membership, wire};
use crate::api::access::Permitted;
use crate::api::outcome::code;
use crate::api::{Api, Call, Needs};

pub struct OffsetFetch;

impl Api for OffsetFetch {
    type Request = OffsetFetchRequest;
    const VERSIONS: RangeInclusive<i16> = 1..=10;
    const NEEDS: Needs<Self::Request> = Needs::ItemByItem;

    async fn handle(call: &Call, request: OffsetFetchRequest) -> OffsetFetchResponse {
        let (image, require_stable) = (call.node.image(), request.require_stable);
        let is_batched = call.version >= FIRST_BATCHED_VERSION;
        let mut asked = if is_batched { request.groups } else { vec![only_group(request)] };
        drop_repeats(&mut asked);
        let permitted = call
            .permitted(Operation::Describe, ResourceType::Group, asked.iter().map(|it| it.group_id.as_str()))
            .await;
        let (asked, denied): (Vec<_>, Vec<_>) = asked.into_iter().partition(|it| permitted.has(&it.group_id));

        let unfiltered = View { call, image: &image, topics: &Permitted::ALL };
        let named: Vec<_> = asked
            .iter()
            .flat_map(|it| it.topics.iter().flatten())
            .filter_map(|it| unfiltered.name_of(it).ok())
            .collect();
        let topics = call
            .permitted(Operation::Describe, ResourceType::Topic, named.iter().map(FullName::as_str))
            .await;
        let view = View { topics: &topics, ..unfiltered };
        let questions = asked.iter().map(|group| {
            let partitions = group.topics.as_deref().map(|topics| view.partitions(topics));
            let is_member = group.member_id.is_some() || group.member_epoch >= 0;
            let member = is_member
                .then(|| membership(&group.member_id.clone().unwrap_or_default(), None, group.member_epoch));
            (FullName::new(&group.group_id), Request::Fetch(Fetch { partitions, require_stable, member }))
        });
        let answers: Vec<Result<Vec<Fetched>, _>> = ask_each(call, questions.collect()).await;
        let mut groups: Vec<_> =
            denied.into_iter().map(|it| view.group(it, Err(KafkaError::GroupAuthorizationFailed))).collect();
        for (asked, mut answer) in asked.into_iter().zip(answers) {
            if let (None, Ok(all)) = (&asked.topics, &mut answer) {
                let visible =
                    call.visible(ResourceType::Topic, all.iter().map(|it| it.partition.topic.as_str())).await;
                all.retain(|it| visible.has(&it.partition.topic));
            }
            groups.push(view.group(asked, answer));
        }
        if is_batched {
            OffsetFetchResponse::default().with_groups(groups)
        } else {
            unbatched(groups.remove(0))
        }
    }
}

const FIRST_VERSION_WITH_GROUP_ERROR: i16 = 2;
const FIRST_BATCHED_VERSION: i16 = 8;
const FIRST_VERSION_WITH_TOPIC_IDS: i16 = 10;

/// One image for the question and the answer, so that both leave out the same topics.
#[derive(Clone, Copy)]
struct View<'a> {
    call: &'a Call,
    image: &'a Image,
    topics: &'a Permitted,
}

impl View<'_> {
    fn partitions(self, topics: &[OffsetFetchRequestTopics]) -> Vec<TopicPartition> {
        let known =
            topics.iter().filter_map(|topic| Some((self.name_of(topic).ok()?, &topic.partition_indexes)));
        known
            .flat_map(|(name, indexes)| {
                indexes.iter().map(move |&index| TopicPartition { topic: name.clone(), index })
            })
            .collect()
    }

    fn name_of(self, topic: &OffsetFetchRequestTopics) -> Result<FullName, KafkaError> {
        let name = match self.call.version {
            ..FIRST_VERSION_WITH_TOPIC_IDS => FullName::new(&topic.name),
            _ => self.call.topic_by_id(self.image, TopicId(topic.topic_id))?.name.clone(),
        };
        self.topics.check(&name).map(|()| name)
    }

    fn group(
        self,
        asked: OffsetFetchRequestGroup,
        answer: Result<Vec<Fetched>, KafkaError>,
    ) -> OffsetFetchResponseGroup {
        let group = OffsetFetchResponseGroup::default().with_group_id(asked.group_id);
        match (answer, asked.topics) {
            (Ok(fetched), None) => group.with_topics(self.all_topics(&fetched)),
            (Ok(fetched), Some(topics)) => {
                let mut fetched = fetched.iter();
                let topics = topics.into_iter().map(|topic| match self.name_of(&topic) {
                    Err(error) => failed(topic, error),
                    Ok(_) => self.topic(&topic, fetched.by_ref().take(topic.partition_indexes.len())),
                });
                group.with_topics(topics.collect())
            }
            (Err(error), Some(topics)) if self.call.version < FIRST_VERSION_WITH_GROUP_ERROR => {
                group.with_topics(topics.into_iter().map(|topic| failed(topic, error)).collect())
            }
            (Err(error), _) => group.with_error_code(error.code()),
        }
    }

    /// `fetched` is in order of topic.
    fn all_topics(self, fetched: &[Fetched]) -> Vec<OffsetFetchResponseTopics> {
        let by_topic =
            fetched.chunk_by(|a, b| a.partition.topic == b.partition.topic).filter_map(|fetched| {
                let name = &fetched[0].partition.topic;
                let id = self.image.topic(name).map(|topic| topic.id);
                let id = id.or((self.call.version < FIRST_VERSION_WITH_TOPIC_IDS).then_some(TopicId::ZERO))?;
                let current = fetched.iter().filter(|it| !self.is_for_deleted_topic(it));
                let topic = OffsetFetchResponseTopics::default()
                    .with_name(TopicName(name.to_wire()))
                    .with_topic_id(id.0);
                Some(topic.with_partitions(current.map(|it| self.partition(it)).collect()))
            });
        by_topic.filter(|topic| !topic.partitions.is_empty()).collect()
    }

    fn topic<'f>(
        self,
        asked: &OffsetFetchRequestTopics,
        fetched: impl Iterator<Item = &'f Fetched>,
    ) -> OffsetFetchResponseTopics {
        OffsetFetchResponseTopics::default()
            .with_name(asked.name.clone())
            .with_topic_id(asked.topic_id)
            .with_partitions(fetched.map(|it| self.partition(it)).collect())
    }

    fn partition(self, fetched: &Fetched) -> OffsetFetchResponsePartitions {
        let partition = no_offset(fetched.partition.index, code(&fetched.committed));
        match &fetched.committed {
            Ok(Some(committed)) if !self.is_for_deleted_topic(fetched) => partition
                .with_committed_offset(committed.offset)
                .with_committed_leader_epoch(committed.leader_epoch)
                .with_metadata(Some(wire(&committed.metadata))),
            _ => partition,
        }
    }

    /// Such an offset is about to be deleted. Until then, a new topic of the same name must not be read from it.
    fn is_for_deleted_topic(self, fetched: &Fetched) -> bool {
        let Ok(Some(Committed { topic_id, .. })) = fetched.committed else { return false };
        let current = self.image.topic(&fetched.partition.topic);
        topic_id != TopicId::ZERO && current.is_some_and(|topic| topic.id != topic_id)
    }
}

/// An offset comes with kilobytes of metadata, so a small request could otherwise ask for gigabytes.
fn drop_repeats(groups: &mut Vec<OffsetFetchRequestGroup>) {
    let mut asked_whole = HashSet::new();
    groups.retain(|group| group.topics.is_some() || asked_whole.insert(group.group_id.clone()));
    // By group and topic, so that a long name is hashed once for all its partitions.
    let mut asked = HashMap::<_, HashMap<_, HashSet<i32>>>::new();
    for group in groups {
        let of_group = asked.entry(group.group_id.clone()).or_default();
        for topic in group.topics.iter_mut().flatten() {
            let of_topic = of_group.entry((topic.name.clone(), topic.topic_id)).or_default();
            topic.partition_indexes.retain(|&index| of_topic.insert(index));
        }
    }
}

fn no_offset(index: i32, error_code: i16) -> OffsetFetchResponsePartitions {
    OffsetFetchResponsePartitions::default()
        .with_partition_index(index)
        .with_committed_offset(-1)
        .with_error_code(error_code)
}

fn failed(asked: OffsetFetchRequestTopics, error: KafkaError) -> OffsetFetchResponseTopics {
    OffsetFetchResponseTopics::default().with_name(asked.name).with_topic_id(asked.topic_id).with_partitions(
        asked.partition_indexes.iter().map(|&index| no_offset(index, error.code())).collect(),
    )
}

/// A request from before batching, in the form of one from after.
fn only_group(request: OffsetFetchRequest) -> OffsetFetchRequestGroup {
    let topics = request.topics.map(|topics| {
        let topics = topics.into_iter().map(|topic| OffsetFetchRequestTopics {
            name: topic.name,
            partition_indexes: topic.partition_indexes,
            ..Default::default()
        });
        topics.collect()
    });
    OffsetFetchRequestGroup { group_id: request.group_id, topics, ..Default::default() }
}

fn unbatched(group: OffsetFetchResponseGroup) -> OffsetFetchResponse {
    let topics = group.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.into_iter().map(|partition| {
            OffsetFetchResponsePartition::default()
                .with_partition_index(partition.partition_index)
                .with_committed_offset(partition.committed_offset)
                .with_committed_leader_epoch(partition.committed_leader_epoch)
                .with_metadata(partition.metadata)
                .with_error_code(partition.error_code)
        });
        OffsetFetchResponseTopic::default().with_name(topic.name).with_partitions(partitions.collect())
    });
    OffsetFetchResponse::default().with_error_code(group.error_code).with_topics(topics.collect())
}
