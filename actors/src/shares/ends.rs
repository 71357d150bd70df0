//! Where partitions end, wherever they are led. A group's lag is counted from there.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::RangeInclusive;

use futures_util::future::join_all;
use klamm_config::limits::admin::SURVEY_CALL_TIMEOUT;
use klamm_protocol::codes::LATEST;
use klamm_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use klamm_protocol::messages::{BrokerId, ListOffsetsRequest, ListOffsetsResponse};
use klamm_protocol::{FullName, KafkaError, PartitionId, TopicPartition};
use tokio::time::timeout;

use crate::Node;
use crate::api::outcome::from_code;
use crate::peers::Errands;
use crate::transactions::by_topic;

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

/// The same for many, which may repeat. Those whose leaders do not answer in time are left out.
pub(crate) async fn high_watermarks(
    node: &Node,
    partitions: impl Iterator<Item = &TopicPartition>,
) -> HashMap<TopicPartition, i64> {
    let (image, mut ends, mut elsewhere) = (node.image(), HashMap::new(), BTreeMap::<_, Vec<_>>::new());
    for partition in HashSet::<&TopicPartition>::from_iter(partitions) {
        let Some(topic) = image.topic(&partition.topic) else { continue };
        match topic.partition(partition.index).and_then(|it| it.leader) {
            Some(leader) if leader == node.id => {
                let replica =
                    node.replicas.of_topic(topic, partition.index).ok().filter(|it| it.cell.is_serving());
                ends.extend(replica.map(|it| (partition.clone(), it.cell.high_watermark().0)));
            }
            Some(leader) => elsewhere.entry(leader).or_default().push(partition.clone()),
            None => {}
        }
    }
    let asked = elsewhere.iter().map(|(&leader, partitions)| {
        timeout(SURVEY_CALL_TIMEOUT, node.shares.ends.send(leader, &Latest, partitions.iter().cloned()))
    });
    let answers = join_all(asked).await;
    for (partitions, answers) in elsewhere.into_values().zip(answers) {
        let answered = partitions.into_iter().zip(answers.unwrap_or_default());
        ends.extend(answered.filter_map(|(partition, end)| Some((partition, end?.ok()?))));
    }
    ends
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
