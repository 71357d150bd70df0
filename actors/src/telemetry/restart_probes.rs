//! Finds out how the other nodes are right now, since the metadata learns of a crash only when a session ends.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use klamm_config::limits::admin::RESTART_PROBE_TIMEOUT;
use klamm_config::{Address, broker};
use klamm_machines::image::Image;
use klamm_protocol::codes::{DEBUGGING_REPLICA_ID, EARLIEST};
use klamm_protocol::messages::describe_quorum_request::{PartitionData, TopicData};
use klamm_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use klamm_protocol::messages::{
    DescribeQuorumRequest, ListOffsetsRequest, TopicName, describe_quorum_response,
};
use klamm_protocol::wire::StrBytes;
use klamm_protocol::{KafkaError, METADATA_TOPIC, NodeId, TopicPartition};
use tokio::time::timeout;

use crate::Node;
use crate::peers::{Purpose, Socket};
use crate::quorum::voter_address;

/// The first that says when each voter was last caught up.
const DESCRIBE_QUORUM_VERSION: i16 = 1;

pub(super) type Quorum = describe_quorum_response::PartitionData;

/// The leader's account of the quorum, once this node's image holds all that is committed.
pub(super) async fn catch_up(node: &Node) -> Result<Quorum, String> {
    let log = TopicData::default()
        .with_topic_name(TopicName(METADATA_TOPIC.into()))
        .with_partitions(vec![PartitionData::default()]);
    let request = DescribeQuorumRequest::default().with_topics(vec![log]);
    let answer = node
        .peers
        .controller(Purpose::Forwarding)
        .call(request, DESCRIBE_QUORUM_VERSION, RESTART_PROBE_TIMEOUT)
        .await;
    let mut logs =
        answer.map_err(|error| error.to_string())?.topics.into_iter().flat_map(|topic| topic.partitions);
    let quorum = logs
        .find(|log| log.error_code == 0 && log.high_watermark >= 0)
        .ok_or("the quorum is electing a leader")?;
    let mut images = node.watch_image();
    let caught_up =
        async { drop(images.wait_for(|image| image.offset().next().0 >= quorum.high_watermark).await) };
    timeout(RESTART_PROBE_TIMEOUT, caught_up).await.map_err(|_| "this node's metadata is behind")?;
    Ok(quorum)
}

/// The other voters that have all that is committed, and answer.
pub(super) async fn sound_voters(node: &Node, quorum: &Quorum) -> usize {
    let (settings, voters) = (node.settings(), node.quorum.voters());
    let latest_ms =
        quorum.current_voters.iter().map(|voter| voter.last_caught_up_timestamp).max().unwrap_or(0);
    let since_ms = latest_ms.saturating_sub(settings.get(&broker::CONTROLLER_QUORUM_FETCH_TIMEOUT_MS).into());
    let caught_up = quorum.current_voters.iter().filter(|voter| {
        voter.replica_id.0 != node.id.0
            && voter.log_end_offset >= quorum.high_watermark
            && voter.last_caught_up_timestamp >= since_ms
    });
    let listener = settings.controller_listener_name();
    let addresses =
        caught_up.filter_map(|voter| voter_address(voters.get(NodeId(voter.replica_id.0))?, &listener));
    let answers =
        join_all(addresses.map(|address| timeout(RESTART_PROBE_TIMEOUT, open(node, &listener, address))))
            .await;
    answers.iter().filter(|answer| matches!(answer, Ok(Some(_)))).count()
}

/// The brokers that share an ISR with this one, and do not serve: they are down, or are back and not yet registered.
pub(super) async fn absent_brokers(node: &Node, image: &Image) -> BTreeSet<NodeId> {
    let mut samples = BTreeMap::new();
    for topic in image.topics() {
        for (&index, partition) in
            topic.partitions.iter().filter(|(_, partition)| partition.isr.contains(&node.id))
        {
            for &other in partition.isr.iter().filter(|&&other| other != node.id) {
                samples.entry(other).or_insert_with(|| TopicPartition { topic: topic.name.clone(), index });
            }
        }
    }
    let probes =
        samples.iter().map(|(&id, sample)| timeout(RESTART_PROBE_TIMEOUT, serves(node, image, id, sample)));
    let answers = samples.keys().zip(join_all(probes).await);
    answers.filter(|(_, answer)| *answer != Ok(Some(true))).map(|(&id, _)| id).collect()
}

async fn serves(node: &Node, image: &Image, id: NodeId, sample: &TopicPartition) -> Option<bool> {
    let broker = image.broker(id).filter(|broker| broker.is_active())?;
    let endpoint = broker.endpoint(node.settings().inter_broker_listener_name())?;
    let mut socket = open(
        node,
        node.settings().inter_broker_listener_name(),
        Address { host: endpoint.host.clone(), port: endpoint.port },
    )
    .await?;
    let partition =
        ListOffsetsPartition::default().with_partition_index(sample.index).with_timestamp(EARLIEST);
    let topic =
        ListOffsetsTopic::default().with_name(sample.topic.to_wire().into()).with_partitions(vec![partition]);
    let request =
        ListOffsetsRequest::default().with_replica_id(DEBUGGING_REPLICA_ID.into()).with_topics(vec![topic]);
    let response = socket.call(&request, socket.version_of::<ListOffsetsRequest>(1..=9).ok()?).await.ok()?;
    Some(KafkaError::try_from_code(response.topics.first()?.partitions.first()?.error_code).is_none())
}

async fn open(node: &Node, listener: &str, address: Address) -> Option<Socket> {
    Socket::open(node, listener, address, StrBytes::from_string(format!("node-{}-restartz", node.id)))
        .await
        .ok()
}
