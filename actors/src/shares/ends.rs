//! Where partitions end, wherever they are led. A share group's lag is counted from there.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use klamm_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use klamm_protocol::messages::{BrokerId, ListOffsetsRequest, ListOffsetsResponse};
use klamm_protocol::{FullName, KafkaError, PartitionId, TopicPartition};

use crate::Node;
use crate::api::outcome::from_code;
use crate::peers::Errands;
use crate::transactions::by_topic;

const LATEST: i64 = -1;
const CONSUMER: BrokerId = BrokerId(-1);

#[derive(Clone, PartialEq)]
pub(super) struct Latest;

pub(crate) async fn high_watermark(node: &Node, id: PartitionId) -> Result<i64, KafkaError> {
    let image = node.image();
    let topic = image.topic_by_id(id.topic).ok_or(KafkaError::UnknownTopicOrPartition)?;
    let leader = topic.partition(id.index).and_then(|it| it.leader).ok_or(KafkaError::LeaderNotAvailable)?;
    if leader == node.id {
        return node.replicas.of_topic(topic, id.index)?.inspect(|_, high_watermark| high_watermark.0).await;
    }
    let mut answers = node
        .shares
        .ends
        .send(leader, &Latest, [TopicPartition { topic: topic.name.clone(), index: id.index }])
        .await;
    answers.pop().flatten().unwrap_or(Err(KafkaError::LeaderNotAvailable))
}

impl Errands for Latest {
    const NAME: &'static str = "lags";
    const VERSIONS: RangeInclusive<i16> = 1..=11;
    type Request = ListOffsetsRequest;
    type Sender = ();
    type Place = TopicPartition;
    type Item = TopicPartition;
    type Answer = Result<i64, KafkaError>;

    fn sender(&self) {}

    fn place(partition: &TopicPartition) -> TopicPartition {
        partition.clone()
    }

    fn request<'a>(entries: impl Iterator<Item = (&'a Self, Vec<TopicPartition>)>) -> ListOffsetsRequest {
        let partitions: Vec<_> = entries.flat_map(|(_, partitions)| partitions).collect();
        let latest =
            |index| ListOffsetsPartition::default().with_partition_index(index).with_timestamp(LATEST);
        let topics = by_topic(&partitions).map(|(name, indexes)| ListOffsetsTopic {
            name: name.into(),
            partitions: indexes.into_iter().map(latest).collect(),
        });
        ListOffsetsRequest::default().with_replica_id(CONSUMER).with_topics(topics.collect())
    }

    fn answers(&self, response: ListOffsetsResponse) -> BTreeMap<((), TopicPartition), Self::Answer> {
        let each = response.topics.iter().flat_map(|topic| {
            topic.partitions.iter().map(|it| {
                let partition =
                    TopicPartition { topic: FullName::new(&topic.name), index: it.partition_index };
                (((), partition), from_code(it.error_code).map(|()| it.offset))
            })
        });
        each.collect()
    }

    fn error(answer: &Self::Answer) -> Option<KafkaError> {
        answer.err()
    }
}
