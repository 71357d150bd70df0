//! DescribeQuorum: how far each replica of the metadata log has come, as its leader sees it.

use klamm_machines::raft::{ReplicaProgress, Voter};
use klamm_protocol::messages::describe_quorum_response::{
    Listener, Node as VoterNode, PartitionData, ReplicaState, TopicData,
};
use klamm_protocol::messages::{DescribeQuorumRequest, DescribeQuorumResponse};
use klamm_protocol::wire::StrBytes;
use klamm_protocol::{ApiError, KafkaError, METADATA_TOPIC, Offset};
use klamm_security::acl::Operation;

use super::{ForLeader, only, topic_name};
use crate::Node;

/// The first that names directories and listeners.
const DYNAMIC_VOTERS_VERSION: i16 = 2;

impl ForLeader for DescribeQuorumRequest {
    const ON_CLUSTER: Operation = Operation::Describe;

    async fn answer(&self, node: &Node, version: i16) -> Result<DescribeQuorumResponse, ApiError> {
        let topic = only(&self.topics, |topic| topic.topic_name == topic_name());
        if topic.and_then(|topic| only(&topic.partitions, |asked| asked.partition_index == 0)).is_err() {
            let why = format!("the quorum keeps only {METADATA_TOPIC}-0, which must be asked for alone");
            return Err(ApiError::new(KafkaError::UnknownTopicOrPartition, why));
        }
        let progress = node.quorum.raft.progress().await.ok();
        let Some(progress) = progress.filter(|progress| progress.leadership.leader == Some(node.id)) else {
            return Err(ApiError::new(KafkaError::NotLeaderOrFollower, "this node does not lead the quorum"));
        };
        let states = |replicas: &[ReplicaProgress]| replicas.iter().map(|it| state(it, version)).collect();
        let partition = PartitionData::default()
            .with_leader_id(node.id.0.into())
            .with_leader_epoch(progress.leadership.epoch.0)
            .with_high_watermark(progress.high_watermark.unwrap_or(Offset::NONE).0)
            .with_current_voters(states(&progress.of_voters))
            .with_observers(states(&progress.of_observers));
        let topic = TopicData::default().with_topic_name(topic_name()).with_partitions(vec![partition]);
        let nodes = progress.voters.iter().filter(|_| version >= DYNAMIC_VOTERS_VERSION).map(voter_node);
        Ok(DescribeQuorumResponse::default().with_topics(vec![topic]).with_nodes(nodes.collect()))
    }

    fn refusal(&self, error: &ApiError) -> DescribeQuorumResponse {
        let message = error.message.clone().map(StrBytes::from_string);
        let response = DescribeQuorumResponse::default();
        if !matches!(error.error, KafkaError::UnknownTopicOrPartition | KafkaError::NotLeaderOrFollower) {
            return response.with_error_code(error.code()).with_error_message(message);
        }
        let refused = PartitionData::default().with_error_code(error.code()).with_error_message(message);
        let topics = self.topics.iter().map(|topic| {
            let partitions = topic
                .partitions
                .iter()
                .map(|asked| refused.clone().with_partition_index(asked.partition_index));
            TopicData::default()
                .with_topic_name(topic.topic_name.clone())
                .with_partitions(partitions.collect())
        });
        response.with_topics(topics.collect())
    }
}

fn state(replica: &ReplicaProgress, version: i16) -> ReplicaState {
    let directory_id = replica.key.directory_id.filter(|_| version >= DYNAMIC_VOTERS_VERSION);
    ReplicaState::default()
        .with_replica_id(replica.key.id.0.into())
        .with_replica_directory_id(directory_id.map(|id| id.0).unwrap_or_default())
        .with_log_end_offset(replica.end.unwrap_or(Offset::NONE).0)
        .with_last_fetch_timestamp(replica.fetched_ms.unwrap_or(-1))
        .with_last_caught_up_timestamp(replica.caught_up_ms.unwrap_or(-1))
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
