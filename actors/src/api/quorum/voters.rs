//! AddRaftVoter, RemoveRaftVoter and UpdateRaftVoter.

use std::ops::RangeInclusive;
use std::time::Duration;

use klamm_config::limits::quorum::{MAX_VOTER_ENDPOINTS, VOTER_CHANGE_TIMEOUT};
use klamm_machines::raft::{Endpoint, ReplicaKey, Voter, VoterChange};
use klamm_protocol::messages::*;
use klamm_protocol::wire::StrBytes;
use klamm_protocol::{ApiError, DirectoryId, KafkaError, LeaderEpoch, NodeId};
use klamm_security::acl::Operation;
use uuid::Uuid;

use super::{ForLeader, check_cluster, endpoint};
use crate::Node;
use crate::api::needs::with_code;
use crate::api::{Api, Call, Needs};
use crate::quorum::add_voter;

impl ForLeader for AddRaftVoterRequest {
    const ON_CLUSTER: Operation = Operation::Alter;

    async fn answer(&self, node: &Node, _: i16) -> Result<AddRaftVoterResponse, ApiError> {
        let key = key_of(node, &self.cluster_id, self.voter_id, self.voter_directory_id)?;
        let endpoints = self.listeners.iter().map(|it| endpoint(&it.name, &it.host, it.port));
        let voter = reachable(node, key, endpoints.collect())?;
        let patience = self.ack_when_committed.then(|| Duration::from_millis(self.timeout_ms.max(0) as u64));
        add_voter(node, voter, patience).await?;
        Ok(AddRaftVoterResponse::default().with_error_message(None))
    }

    fn refusal(&self, error: &ApiError) -> AddRaftVoterResponse {
        let response = AddRaftVoterResponse::default().with_error_code(error.code());
        response.with_error_message(error.message.clone().map(StrBytes::from_string))
    }
}

impl ForLeader for RemoveRaftVoterRequest {
    const ON_CLUSTER: Operation = Operation::Alter;

    async fn answer(&self, node: &Node, _: i16) -> Result<RemoveRaftVoterResponse, ApiError> {
        let key = key_of(node, &self.cluster_id, self.voter_id, self.voter_directory_id)?;
        node.quorum.raft.change_voters(VoterChange::Remove(key), Some(VOTER_CHANGE_TIMEOUT)).await?;
        Ok(RemoveRaftVoterResponse::default().with_error_message(None))
    }

    fn refusal(&self, error: &ApiError) -> RemoveRaftVoterResponse {
        let response = RemoveRaftVoterResponse::default().with_error_code(error.code());
        response.with_error_message(error.message.clone().map(StrBytes::from_string))
    }
}

pub struct UpdateRaftVoter;

impl Api for UpdateRaftVoter {
    type Request = UpdateRaftVoterRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=0;
    const NEEDS: Needs<Self::Request> =
        Needs::Cluster(Operation::ClusterAction, with_code!(UpdateRaftVoterResponse));

    async fn handle(call: &Call, request: UpdateRaftVoterRequest) -> UpdateRaftVoterResponse {
        let error_code = update(&call.node, request).await.err().map_or(0, |error| error.code());
        let mut response = UpdateRaftVoterResponse::default().with_error_code(error_code);
        let (leadership, leader) = call.node.quorum.located_leader();
        let current = &mut response.current_leader;
        current.leader_id = leadership.leader.unwrap_or(NodeId::NONE).0.into();
        current.leader_epoch = leadership.epoch.0;
        if let Some(endpoint) = leader.as_ref().and_then(|leader| leader.endpoint(&call.listener)) {
            (current.host, current.port) = (endpoint.host.clone().into(), endpoint.port.into());
        }
        response
    }
}

/// It does not wait for the commit, for which a Kafka voter would have to fetch on the same connection.
async fn update(node: &Node, request: UpdateRaftVoterRequest) -> Result<(), ApiError> {
    let key = key_of(node, &request.cluster_id, request.voter_id, request.voter_directory_id)?;
    let endpoints = request.listeners.iter().map(|it| endpoint(&it.name, &it.host, it.port));
    let versions = &request.k_raft_version_feature;
    let kraft_versions = (versions.min_supported_version, versions.max_supported_version);
    if kraft_versions.0 < 0 {
        return Err(KafkaError::InvalidRequest.into());
    }
    let voter = Voter { kraft_versions, ..reachable(node, key, endpoints.collect())? };
    let change = VoterChange::Update(voter, LeaderEpoch(request.current_leader_epoch));
    node.quorum.raft.change_voters(change, None).await
}

fn key_of(
    node: &Node,
    cluster_id: &Option<StrBytes>,
    id: i32,
    directory_id: Uuid,
) -> Result<ReplicaKey, ApiError> {
    check_cluster(node, cluster_id).map_err(|error| {
        ApiError::new(
            error,
            format!("The request is for another cluster than this one, {}.", node.cluster_id),
        )
    })?;
    let key = NodeId::known(id).map(|id| ReplicaKey::new(id, DirectoryId(directory_id)));
    key.filter(|key| key.directory_id.is_some()).ok_or_else(|| {
        ApiError::new(KafkaError::InvalidRequest, "A voter needs a node id and a directory id.")
    })
}

fn reachable(node: &Node, key: ReplicaKey, endpoints: Vec<Endpoint>) -> Result<Voter, ApiError> {
    let (voter, listener) = (Voter::new(key, endpoints), node.settings().controller_listener_name());
    let why = if voter.endpoints.len() > MAX_VOTER_ENDPOINTS {
        format!("A voter may have at most {MAX_VOTER_ENDPOINTS} endpoints.")
    } else if voter.endpoint(&listener).is_none_or(|own| own.host.is_empty() || own.port == 0) {
        format!("A voter needs a host and a port for the listener {listener}.")
    } else {
        return Ok(voter);
    };
    Err(ApiError::new(KafkaError::InvalidRequest, why))
}
