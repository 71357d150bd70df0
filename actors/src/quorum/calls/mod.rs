//! Raft's requests in Kafka's encoding, and the checking of what comes back.

mod elections;
mod fetch;
mod fetch_snapshot;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use klamm_config::{Address, Settings, broker};
use klamm_machines::raft::{Answer, Endpoint, Leadership, Outcome, Request, Voter, VoterSet};
use klamm_protocol::batch::ValidBatch;
use klamm_protocol::messages::{BrokerId, TopicName};
use klamm_protocol::wire::StrBytes;
use klamm_protocol::{KafkaError, LeaderEpoch, METADATA_TOPIC, NodeId, Offset};
use klamm_storage::quorum::MetadataBatch;

use crate::Node;
use crate::peers::{PeerError, Socket};

/// What goes into a request besides the machine's words.
pub(super) struct Call {
    pub node: Arc<Node>,
    pub local: Voter,
    pub voters: VoterSet,
    pub high_watermark: Option<Offset>,
    pub max_wait_ms: i64,
}

pub(super) struct Response {
    pub answer: Answer,
    pub leader_endpoints: Vec<Endpoint>,
    /// Whole and readable, and without a gap from the end that the request named.
    pub batches: Vec<(ValidBatch, MetadataBatch)>,
    pub piece: Bytes,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum CallError {
    #[error(transparent)]
    Peer(#[from] PeerError),
    #[error("it belongs to another cluster. Check the controllers' addresses, and the cluster id")]
    OtherCluster,
    #[error("it refused the request with {0:?}")]
    Refused(KafkaError),
    #[error("its answer makes no sense: {0}")]
    Senseless(String),
}

pub(super) fn timeout(settings: &Settings) -> Duration {
    Duration::from_millis(settings.get(&broker::CONTROLLER_QUORUM_REQUEST_TIMEOUT_MS) as u64)
}

pub(super) async fn open(node: &Node, address: Address) -> Result<Socket, PeerError> {
    Socket::open(
        node,
        &node.settings().controller_listener_name(),
        address,
        format!("raft-client-{}", node.id).into(),
    )
    .await
}

impl Call {
    /// Uses `kept` if it still leads to `address`, and leaves there a socket that is good for the next call.
    pub async fn make(
        &self,
        request: &Request,
        address: &Address,
        kept: &mut Option<Socket>,
    ) -> Result<Response, CallError> {
        let calling = async {
            let mut socket = match kept.take().filter(|socket| socket.is_open_to(address)) {
                Some(socket) => socket,
                None => open(&self.node, address.clone()).await?,
            };
            let response = match *request {
                Request::Vote(vote) => self.vote(&mut socket, vote).await,
                Request::BeginEpoch { voter, epoch, .. } => self.begin_epoch(&mut socket, voter, epoch).await,
                Request::EndEpoch { epoch, ref successors, .. } => {
                    self.end_epoch(&mut socket, epoch, successors).await
                }
                Request::Fetch(fetch) => self.fetch(&mut socket, fetch).await,
                Request::FetchSnapshot(fetch) => self.fetch_snapshot(&mut socket, fetch).await,
            };
            *kept = (!matches!(response, Err(CallError::Peer(_)))).then_some(socket);
            response
        };
        let timed = tokio::time::timeout(timeout(&self.node.settings()), calling);
        timed.await.unwrap_or(Err(PeerError::TimedOut.into()))
    }

    fn cluster_id(&self) -> Option<StrBytes> {
        Some(self.node.cluster_id.to_string().into())
    }

    /// `nodes` are the addresses that the response lists, all for the listener on which it came.
    fn response<'a>(
        &self,
        (error_code, leader, epoch): (i16, BrokerId, i32),
        outcome: Outcome,
        mut nodes: impl Iterator<Item = (BrokerId, &'a StrBytes, i32)>,
    ) -> Response {
        let endpoint =
            nodes.find(|(id, host, _)| *id == leader && !host.is_empty()).and_then(|(_, host, port)| {
                let listener = self.node.settings().controller_listener_name();
                Some(Endpoint { listener, host: host.to_string(), port: port.try_into().ok()? })
            });
        let leadership = Leadership { epoch: LeaderEpoch(epoch), leader: NodeId::known(leader.0) };
        Response {
            answer: Answer {
                leadership,
                outcome: KafkaError::try_from_code(error_code).map_or(Ok(outcome), Err),
            },
            leader_endpoints: endpoint.into_iter().collect(),
            batches: Vec::new(),
            piece: Bytes::new(),
        }
    }
}

fn topic_name() -> TopicName {
    TopicName(METADATA_TOPIC.into())
}

fn accepted(error_code: i16) -> Result<(), CallError> {
    match KafkaError::try_from_code(error_code) {
        None => Ok(()),
        Some(KafkaError::InconsistentClusterId) => Err(CallError::OtherCluster),
        Some(error) => Err(CallError::Refused(error)),
    }
}

/// The one item of a response's list of topics or partitions, which must be that of the metadata log.
fn only<T>(items: &[T], is_ours: impl FnOnce(&T) -> bool) -> Result<&T, CallError> {
    match items {
        [item] if is_ours(item) => Ok(item),
        _ => Err(CallError::Senseless(format!("it is not about {METADATA_TOPIC}-0 alone"))),
    }
}
