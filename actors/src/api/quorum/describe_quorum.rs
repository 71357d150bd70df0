//! DescribeQuorum, which the leader of the metadata log answers on the controller listener.

use std::ops::RangeInclusive;

use klamm_machines::raft::Voter;
use klamm_protocol::messages::describe_quorum_response::{
    Listener, Node as VoterNode, PartitionData, ReplicaState, TopicData,
};
use klamm_protocol::messages::{DescribeQuorumRequest, DescribeQuorumResponse};
use klamm_protocol::wire::StrBytes;
use klamm_protocol::{KafkaError, Offset};
use klamm_storage::quorum::METADATA_TOPIC;

use crate::Node;
use crate::api::{Api, Call};
use crate::quorum::Progress;
use crate::runtime::now_ms;

/// The first that names directories and listeners.
const DYNAMIC_VOTERS_VERSION: i16 = 2;

pub struct DescribeQuorum;

impl Api for DescribeQuorum {
    type Request = DescribeQuorumRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=2;

    async fn handle(call: &Call, request: DescribeQuorumRequest) -> DescribeQuorumResponse {
        answer(&call.node, request, call.version).await
    }
}

pub(super) async fn answer(
    node: &Node,
    request: DescribeQuorumRequest,
    version: i16,
) -> DescribeQuorumResponse {
    let asks_for_metadata_log = matches!(&request.topics[..], [topic] if topic.topic_name.as_str() == METADATA_TOPIC
        && matches!(&topic.partitions[..], [partition] if partition.partition_index == 0));
    if !asks_for_metadata_log {
        let why = format!("the quorum keeps only {METADATA_TOPIC}-0, which must be asked for alone");
        return refusal(&request, KafkaError::UnknownTopicOrPartition, why);
    }
    match node.quorum.raft.progress().await {
        Ok(progress) if progress.leadership.leader == Some(node.id) => {
            let nodes = progress.voters.iter().filter(|_| version >= DYNAMIC_VOTERS_VERSION).map(voter_node);
            let topic = TopicData::default()
                .with_topic_name(request.topics[0].topic_name.clone())
                .with_partitions(vec![describe(node, &progress, version)]);
            DescribeQuorumResponse::default().with_topics(vec![topic]).with_nodes(nodes.collect())
        }
        _ => refusal(&request, KafkaError::NotLeaderOrFollower, "this node does not lead the quorum".into()),
    }
}

fn describe(node: &Node, progress: &Progress, version: i16) -> PartitionData {
    let now_ms = now_ms();
    let mut leader = ReplicaState::default()
        .with_replica_id(node.id.0.into())
        .with_log_end_offset(progress.synced_end.0)
        .with_last_fetch_timestamp(now_ms)
        .with_last_caught_up_timestamp(now_ms);
    if let Some(voter) = progress.voters.get(node.id).filter(|_| version >= DYNAMIC_VOTERS_VERSION) {
        leader.replica_directory_id = voter.key.directory_id_or_zero().0;
    }
    PartitionData::default()
        .with_leader_id(node.id.0.into())
        .with_leader_epoch(progress.leadership.epoch.0)
        .with_high_watermark(progress.high_watermark.unwrap_or(Offset::NONE).0)
        .with_current_voters(vec![leader])
}

fn voter_node(voter: &Voter) -> VoterNode {
    let listeners = voter.endpoints.iter().map(|endpoint| {
        Listener::default()
            .with_name(StrBytes::from_string(endpoint.listener.clone()))
            .with_host(StrBytes::from_string(endpoint.host.clone()))
            .with_port(endpoint.port)
    });
    VoterNode::default().with_node_id(voter.key.id.0.into()).with_listeners(listeners.collect())
}

fn refusal(request: &DescribeQuorumRequest, error: KafkaError, why: String) -> DescribeQuorumResponse {
    let refused = PartitionData::default().with_error_code(error.code()).with_error_message(Some(why.into()));
    let topics = request.topics.iter().map(|topic| {
        let partitions =
            topic.partitions.iter().map(|asked| refused.clone().with_partition_index(asked.partition_index));
        TopicData::default().with_topic_name(topic.topic_name.clone()).with_partitions(partitions.collect())
    });
    DescribeQuorumResponse::default().with_topics(topics.collect())
}
