//! A coordinator has the leaders of a transaction's partitions write its markers.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all, ready};
use klamm_config::broker;
use klamm_config::limits::replicas::FIRST_REPLICATION_BACKOFF;
use klamm_config::limits::transactions::{MAX_MARKER_BACKOFF, QUIET_MARKER_ATTEMPTS};
use klamm_protocol::batch::Marker;
use klamm_protocol::messages::write_txn_markers_request::{WritableTxnMarker, WritableTxnMarkerTopic};
use klamm_protocol::messages::{WriteTxnMarkersRequest, WriteTxnMarkersResponse};
use klamm_protocol::{FullName, KafkaError, LeaderEpoch, NodeId, OFFSETS_TOPIC, ProducerId, TopicPartition};
use tokio::time::sleep;

use super::by_topic;
use crate::api::outcome::from_code;
use crate::peers::Errands;
use crate::replica::Content;
use crate::{Node, coordinator};

/// The `transaction.version` from which a marker has a higher epoch than what it ends.
pub(crate) const RAISING_VERSION: i8 = 2;

/// Returns once every partition that still exists has committed the marker.
pub(crate) async fn deliver(node: Arc<Node>, marker: Marker, mut partitions: Vec<TopicPartition>) {
    let mut pause = FIRST_REPLICATION_BACKOFF;
    for attempt in 1_u64.. {
        let (image, mut by_leader) = (node.image(), BTreeMap::<_, Vec<_>>::new());
        for partition in partitions.drain(..) {
            if let Some(found) =
                image.topic(&partition.topic).and_then(|topic| topic.partition(partition.index))
            {
                by_leader.entry(found.leader).or_default().push(partition);
            }
        }
        let sent: Vec<_> = by_leader.iter().map(|(&leader, led)| send(&node, leader, marker, led)).collect();
        let mut last_error = None;
        for (partition, delivery) in
            by_leader.into_values().flatten().zip(join_all(sent).await.into_iter().flatten())
        {
            // A partition that has seen a later epoch of the producer has seen this transaction end.
            if !matches!(delivery, Some(Ok(()) | Err(KafkaError::InvalidProducerEpoch))) {
                last_error = delivery.and_then(Result::err);
                partitions.push(partition);
            }
        }
        let Some(log) = partitions.last() else { return };
        if attempt == QUIET_MARKER_ATTEMPTS {
            let cause =
                last_error.map_or("it has no leader that answers".to_owned(), |error| error.to_string());
            tracing::warn!(%log, producer = marker.producer.0, cause, "cannot end a transaction, and will keep trying");
        }
        sleep(pause).await;
        pause = MAX_MARKER_BACKOFF.min(pause * 2);
    }
}

/// Writes it to a partition that this node leads. It is sent at once, so that markers keep their order.
pub(crate) fn write(
    node: &Node,
    marker: Marker,
    partition: &TopicPartition,
) -> BoxFuture<'static, Result<(), KafkaError>> {
    let image = node.image();
    let Some(Ok(replica)) =
        image.topic(&partition.topic).map(|topic| node.replicas.of_topic(topic, partition.index))
    else {
        return ready(Err(KafkaError::UnknownTopicOrPartition)).boxed();
    };
    let terms = replica.terms();
    if let Err(error) = terms.check_leads(LeaderEpoch::NONE) {
        return ready(Err(replica.explain(error))).boxed();
    }
    if partition.topic.as_str() == OFFSETS_TOPIC {
        use KafkaError::{CoordinatorLoadInProgress, CoordinatorNotAvailable, NotCoordinator};
        // A coordinator of Apache Kafka fails on an error that it does not expect.
        let expected = |error| match error {
            CoordinatorLoadInProgress | CoordinatorNotAvailable | NotCoordinator => {
                KafkaError::NotLeaderOrFollower
            }
            error => error,
        };
        return coordinator::mark(node, partition.index, marker)
            .map(move |outcome| outcome.map_err(expected))
            .boxed();
    }
    let timeout_ms = node.settings().get(&broker::REQUEST_TIMEOUT_MS);
    let appended = replica.append(Content::Marker(marker), terms.partition.leader_epoch, timeout_ms);
    appended.map(|outcome| outcome.map(drop).map_err(|failure| failure.error)).boxed()
}

fn send(
    node: &Node,
    leader: Option<NodeId>,
    marker: Marker,
    partitions: &[TopicPartition],
) -> BoxFuture<'static, Vec<Option<Result<(), KafkaError>>>> {
    match leader {
        None => ready(vec![None; partitions.len()]).boxed(),
        Some(leader) if leader == node.id => {
            join_all(partitions.iter().map(|it| write(node, marker, it).map(Some))).boxed()
        }
        Some(leader) => node.couriers.markers.send(leader, &marker, partitions.to_vec()).boxed(),
    }
}

impl Errands for Marker {
    const NAME: &'static str = "markers";
    const VERSIONS: RangeInclusive<i16> = 1..=2;
    type Request = WriteTxnMarkersRequest;
    type Sender = ProducerId;
    type Place = TopicPartition;
    type Item = TopicPartition;
    type Answer = Result<(), KafkaError>;

    fn place(partition: &TopicPartition) -> TopicPartition {
        partition.clone()
    }

    fn error(answer: &Self::Answer) -> Option<KafkaError> {
        answer.err()
    }

    fn sender(&self) -> ProducerId {
        self.producer
    }

    fn request<'a>(entries: impl Iterator<Item = (&'a Self, Vec<TopicPartition>)>) -> WriteTxnMarkersRequest {
        let markers = entries.map(|(marker, partitions)| WritableTxnMarker {
            producer_id: marker.producer.0,
            producer_epoch: marker.epoch.0,
            transaction_result: marker.commits,
            topics: by_topic(&partitions)
                .map(|(name, partition_indexes)| WritableTxnMarkerTopic {
                    name: name.into(),
                    partition_indexes,
                })
                .collect(),
            coordinator_epoch: marker.coordinator_epoch.0,
            transaction_version: if marker.raises_epoch { RAISING_VERSION } else { 0 },
        });
        WriteTxnMarkersRequest { markers: markers.collect() }
    }

    fn answers(
        &self,
        response: WriteTxnMarkersResponse,
    ) -> BTreeMap<(ProducerId, TopicPartition), Self::Answer> {
        let mut codes = BTreeMap::new();
        for marker in &response.markers {
            for topic in &marker.topics {
                let (id, name) = (ProducerId(marker.producer_id), FullName::new(&topic.name));
                codes.extend(topic.partitions.iter().map(|it| {
                    (
                        (id, TopicPartition { topic: name.clone(), index: it.partition_index }),
                        from_code(it.error_code),
                    )
                }));
            }
        }
        codes
    }
}
