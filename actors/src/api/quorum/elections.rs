//! Vote, BeginQuorumEpoch and EndQuorumEpoch: the calls by which voters choose a leader, and hear of it.

use std::ops::RangeInclusive;

use klamm_machines::raft::{self, Endpoint, LogEnd, Outcome, ReplicaKey, Request};
use klamm_protocol::messages::*;
use klamm_protocol::{DirectoryId, KafkaError, LeaderEpoch, NodeId, Offset};
use klamm_security::acl::Operation;
use uuid::Uuid;

use super::{check_cluster, endpoint, only, serve, topic_name};
use crate::api::needs::with_code;
use crate::api::{Api, Call, Needs};
use crate::quorum::{Appetite, Inbound};

/// The three requests are alike, down to the names of their fields.
macro_rules! partition_of {
    ($call:ident, $request:ident) => {{
        check_cluster(&$call.node, &$request.cluster_id)?;
        let topic = only(&$request.topics, |topic| topic.topic_name == topic_name())?;
        only(&topic.partitions, |partition| partition.partition_index == 0)?
    }};
}

/// And so are the responses.
macro_rules! response {
    ($module:ident :: $response:ident, $call:ident, $served:ident) => {{
        let (leader, epoch) = $served.leader_and_epoch();
        let partition = $module::PartitionData::default()
            .with_error_code($served.error_code())
            .with_leader_id(leader)
            .with_leader_epoch(epoch);
        let topic =
            $module::TopicData::default().with_topic_name(topic_name()).with_partitions(vec![partition]);
        let node = $served.leader_address($call, 1).map(|(id, host, port)| {
            $module::NodeEndpoint::default().with_node_id(id).with_host(host).with_port(port)
        });
        $response::default().with_topics(vec![topic]).with_node_endpoints(node.into_iter().collect())
    }};
}

pub struct Vote;

impl Api for Vote {
    type Request = VoteRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=2;
    const NEEDS: Needs<Self::Request> = Needs::Cluster(Operation::ClusterAction, with_code!(VoteResponse));

    async fn handle(call: &Call, request: VoteRequest) -> VoteResponse {
        vote(call, request)
            .await
            .unwrap_or_else(|error| VoteResponse::default().with_error_code(error.code()))
    }
}

pub struct BeginQuorumEpoch;

impl Api for BeginQuorumEpoch {
    type Request = BeginQuorumEpochRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=1;
    const NEEDS: Needs<Self::Request> =
        Needs::Cluster(Operation::ClusterAction, with_code!(BeginQuorumEpochResponse));

    async fn handle(call: &Call, request: BeginQuorumEpochRequest) -> BeginQuorumEpochResponse {
        let refusal = |error: KafkaError| BeginQuorumEpochResponse::default().with_error_code(error.code());
        begin(call, request).await.unwrap_or_else(refusal)
    }
}

pub struct EndQuorumEpoch;

impl Api for EndQuorumEpoch {
    type Request = EndQuorumEpochRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=1;
    const NEEDS: Needs<Self::Request> =
        Needs::Cluster(Operation::ClusterAction, with_code!(EndQuorumEpochResponse));

    async fn handle(call: &Call, request: EndQuorumEpochRequest) -> EndQuorumEpochResponse {
        let refusal = |error: KafkaError| EndQuorumEpochResponse::default().with_error_code(error.code());
        end(call, request).await.unwrap_or_else(refusal)
    }
}

async fn vote(call: &Call, request: VoteRequest) -> Result<VoteResponse, KafkaError> {
    let asked = partition_of!(call, request);
    let vote = raft::Vote {
        candidate: ReplicaKey::new(NodeId(asked.replica_id.0), DirectoryId(asked.replica_directory_id)),
        voter: receiver(call, request.voter_id, asked.voter_directory_id),
        epoch: LeaderEpoch(asked.replica_epoch),
        log_end: LogEnd { epoch: LeaderEpoch(asked.last_offset_epoch), offset: Offset(asked.last_offset) },
        is_pre_vote: asked.pre_vote,
    };
    let served = serve(call, inbound(Request::Vote(vote), Vec::new())).await?;
    let mut response = response!(vote_response::VoteResponse, call, served);
    response.topics[0].partitions[0].vote_granted =
        served.answer.outcome == Ok(Outcome::Vote { granted: true });
    Ok(response)
}

async fn begin(
    call: &Call,
    request: BeginQuorumEpochRequest,
) -> Result<BeginQuorumEpochResponse, KafkaError> {
    let told = partition_of!(call, request);
    let begin = Request::BeginEpoch {
        leader: NodeId(told.leader_id.0),
        voter: receiver(call, request.voter_id, told.voter_directory_id),
        epoch: LeaderEpoch(told.leader_epoch),
    };
    let endpoints = request.leader_endpoints.iter().map(|it| endpoint(&it.name, &it.host, it.port));
    let served = serve(call, inbound(begin, endpoints.collect())).await?;
    Ok(response!(begin_quorum_epoch_response::BeginQuorumEpochResponse, call, served))
}

async fn end(call: &Call, request: EndQuorumEpochRequest) -> Result<EndQuorumEpochResponse, KafkaError> {
    let told = partition_of!(call, request);
    // A version has the one list or the other.
    let candidates = told.preferred_candidates.iter().map(|candidate| candidate.candidate_id.0);
    let end = Request::EndEpoch {
        leader: NodeId(told.leader_id.0),
        epoch: LeaderEpoch(told.leader_epoch),
        successors: candidates.chain(told.preferred_successors.iter().copied()).map(NodeId).collect(),
    };
    let endpoints = request.leader_endpoints.iter().map(|it| endpoint(&it.name, &it.host, it.port));
    let served = serve(call, inbound(end, endpoints.collect())).await?;
    Ok(response!(end_quorum_epoch_response::EndQuorumEpochResponse, call, served))
}

/// Whom the sender takes this node for. The first versions do not say.
fn receiver(call: &Call, id: BrokerId, directory_id: Uuid) -> ReplicaKey {
    ReplicaKey::new(NodeId::known(id.0).unwrap_or(call.node.id), DirectoryId(directory_id))
}

fn inbound(request: Request, leader_endpoints: Vec<Endpoint>) -> Inbound {
    Inbound { request, leader_endpoints, appetite: Appetite::default() }
}
