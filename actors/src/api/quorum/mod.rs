//! The calls about the metadata quorum: those between its replicas, and an operator's.

mod describe_quorum;
mod elections;
mod fetch;
mod fetch_snapshot;
mod voters;

use std::ops::RangeInclusive;

use bytes::Bytes;
use klamm_machines::raft::{Endpoint, Leadership};
use klamm_protocol::messages::*;
use klamm_protocol::wire::{self, Message, Request, StrBytes};
use klamm_protocol::{ApiError, KafkaError, METADATA_TOPIC, NodeId};
use klamm_security::acl::Operation;

use super::controller::enclose;
use super::forward::forward_within;
use super::outcome::outcomes;
use super::{Api, Apis, Call, Needs};
use crate::Node;
use crate::quorum::{Inbound, Served};

pub fn on_broker(apis: Apis) -> Apis {
    apis.with::<Forwarded<DescribeQuorumRequest>>()
        .with::<Forwarded<AddRaftVoterRequest>>()
        .with::<Forwarded<RemoveRaftVoterRequest>>()
}

pub fn on_controller(apis: Apis) -> Apis {
    apis.with::<elections::Vote>()
        .with::<elections::BeginQuorumEpoch>()
        .with::<elections::EndQuorumEpoch>()
        .with::<fetch::Fetch>()
        .with::<fetch_snapshot::FetchSnapshot>()
        .with::<voters::UpdateRaftVoter>()
        .with::<Direct<DescribeQuorumRequest>>()
        .with::<Direct<AddRaftVoterRequest>>()
        .with::<Direct<RemoveRaftVoterRequest>>()
}

/// Answers a request that came in an Envelope. The response has its header, as the client would have got it.
pub(super) async fn deliver(call: &Call, body: Bytes, recorded: Option<Bytes>) -> Result<Bytes, KafkaError> {
    match call.key {
        DescribeQuorumRequest::KEY => open::<DescribeQuorumRequest>(call, body, recorded).await,
        AddRaftVoterRequest::KEY => open::<AddRaftVoterRequest>(call, body, recorded).await,
        RemoveRaftVoterRequest::KEY => open::<RemoveRaftVoterRequest>(call, body, recorded).await,
        _ => Err(KafkaError::InvalidRequest),
    }
}

/// An operator's request, which only the quorum's leader can answer.
trait ForLeader: Request<Response: Send + 'static> + Send + Sync + 'static {
    const ON_CLUSTER: Operation;

    fn answer(
        &self,
        node: &Node,
        version: i16,
    ) -> impl Future<Output = Result<Self::Response, ApiError>> + Send;

    fn refusal(&self, error: &ApiError) -> Self::Response;
}

struct Direct<R>(R);

impl<R: ForLeader> Api for Direct<R> {
    type Request = R;
    const VERSIONS: RangeInclusive<i16> = <R as Message>::VERSIONS.min..=<R as Message>::VERSIONS.max;
    const NEEDS: Needs<Self::Request> =
        Needs::Cluster(R::ON_CLUSTER, |request, _, denial| request.refusal(&denial));

    async fn handle(call: &Call, request: R) -> R::Response {
        request.answer(&call.node, call.version).await.unwrap_or_else(|error| request.refusal(&error))
    }
}

struct Forwarded<R>(R);

impl<R: ForLeader> Api for Forwarded<R> {
    type Request = R;
    const VERSIONS: RangeInclusive<i16> = Direct::<R>::VERSIONS;
    const NEEDS: Needs<Self::Request> = Needs::AsTheControllerSays;

    async fn handle(call: &Call, request: R) -> R::Response {
        let forwarded = forward_within(call, &request, None).await;
        forwarded.unwrap_or_else(|error| request.refusal(&error))
    }
}

async fn open<R: ForLeader>(
    call: &Call,
    mut body: Bytes,
    recorded: Option<Bytes>,
) -> Result<Bytes, KafkaError> {
    let request: R = wire::decode(&mut body, call.version).map_err(|_| KafkaError::UnsupportedVersion)?;
    let response = match Direct::<R>::NEEDS.refusal(call, &request).await {
        Some(refusal) => refusal,
        None => match request.answer(&call.node, call.version).await {
            // This is what makes the broker look for the leader again.
            Err(refusal) if refusal.error == KafkaError::NotLeaderOrFollower => {
                return Err(KafkaError::NotController);
            }
            answered => answered.unwrap_or_else(|error| request.refusal(&error)),
        },
    };
    enclose::<R>(call, &response, recorded)
}

/// A request that names no cluster passes, as in Kafka.
fn check_cluster(node: &Node, cluster_id: &Option<StrBytes>) -> Result<(), KafkaError> {
    let is_ours = cluster_id.as_ref().is_none_or(|id| id.as_str() == node.cluster_id.as_str());
    if is_ours { Ok(()) } else { Err(KafkaError::InconsistentClusterId) }
}

/// The one item of a request's list of topics or partitions, which must be that of the metadata log.
fn only<T>(items: &[T], is_ours: impl FnOnce(&T) -> bool) -> Result<&T, KafkaError> {
    match items {
        [item] if is_ours(item) => Ok(item),
        _ => Err(KafkaError::InvalidRequest),
    }
}

fn topic_name() -> TopicName {
    TopicName(METADATA_TOPIC.into())
}

fn endpoint(listener: &StrBytes, host: &StrBytes, port: u16) -> Endpoint {
    Endpoint { listener: listener.to_ascii_uppercase(), host: host.to_string(), port }
}

/// While Raft restarts, the caller gets the error that Kafka's replicas take for a lost connection.
async fn serve(call: &Call, inbound: Inbound) -> Result<Served, KafkaError> {
    call.node.quorum.raft.serve(inbound).await.map_err(|_| KafkaError::BrokerNotAvailable)
}

impl Served {
    fn error_code(&self) -> i16 {
        self.answer.outcome.err().map_or(0, |error| error.code())
    }

    fn leader_and_epoch(&self) -> (BrokerId, i32) {
        let Leadership { epoch, leader } = self.answer.leadership;
        (leader.unwrap_or(NodeId::NONE).0.into(), epoch.0)
    }

    /// Where the caller finds the leader, if its version of the response has room for that.
    fn leader_address(&self, call: &Call, from_version: i16) -> Option<(BrokerId, StrBytes, u16)> {
        let leader = self.leader.as_ref().filter(|_| call.version >= from_version)?;
        let endpoint = leader.endpoint(&call.listener)?;
        Some((leader.key.id.0.into(), endpoint.host.clone().into(), endpoint.port))
    }
}

outcomes! {
    AddRaftVoterResponse[code]
    FetchResponse[code responses[partitions[code]]]
    FetchSnapshotResponse[code topics[partitions[code]]]
    RemoveRaftVoterResponse[code]
    UpdateRaftVoterResponse[code]
}

outcomes! {
    without throttle time:
    BeginQuorumEpochResponse[code topics[partitions[code]]]
    DescribeQuorumResponse[code topics[partitions[code]]]
    EndQuorumEpochResponse[code topics[partitions[code]]]
    VoteResponse[code topics[partitions[code]]]
}
