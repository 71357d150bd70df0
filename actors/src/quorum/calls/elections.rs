//! Vote, BeginQuorumEpoch and EndQuorumEpoch, as they are sent.

use klamm_machines::raft::{Outcome, ReplicaKey, Vote};
use klamm_protocol::messages::{
    BeginQuorumEpochRequest, BrokerId, EndQuorumEpochRequest, VoteRequest,
    begin_quorum_epoch_request as begin, end_quorum_epoch_request as end, vote_request,
};
use klamm_protocol::{DirectoryId, LeaderEpoch, NodeId};

use super::{Call, CallError, Response, accepted, only, topic_name};
use crate::peers::Socket;

const PRE_VOTE_VERSION: i16 = 2;

/// The three responses are alike, down to the names of their fields.
macro_rules! read {
    ($call:ident, $response:ident, |$partition:pat_param| $outcome:expr) => {{
        accepted($response.error_code)?;
        let topic = only(&$response.topics, |topic| topic.topic_name == topic_name())?;
        let answer = only(&topic.partitions, |partition| partition.partition_index == 0)?;
        let nodes = $response.node_endpoints.iter().map(|node| (node.node_id, &node.host, node.port.into()));
        let $partition = answer;
        Ok($call.response((answer.error_code, answer.leader_id, answer.leader_epoch), $outcome, nodes))
    }};
}

impl Call {
    pub(super) async fn vote(&self, socket: &mut Socket, vote: Vote) -> Result<Response, CallError> {
        let version = socket.version_of::<VoteRequest>(0..=2)?;
        // A voter from before pre-votes can only be asked in earnest.
        if vote.is_pre_vote && version < PRE_VOTE_VERSION {
            let granted = Outcome::Vote { granted: true };
            return Ok(self.response((0, BrokerId(-1), vote.epoch.0), granted, std::iter::empty()));
        }
        let partition = vote_request::PartitionData::default()
            .with_replica_epoch(vote.epoch.0)
            .with_replica_id(vote.candidate.id.0.into())
            .with_replica_directory_id(vote.candidate.directory_id_or_zero().0)
            .with_voter_directory_id(vote.voter.directory_id_or_zero().0)
            .with_last_offset_epoch(vote.log_end.epoch.0)
            .with_last_offset(vote.log_end.offset.0)
            .with_pre_vote(vote.is_pre_vote);
        let topic = vote_request::TopicData::default().with_topic_name(topic_name());
        let request = VoteRequest::default()
            .with_cluster_id(self.cluster_id())
            .with_voter_id(vote.voter.id.0.into())
            .with_topics(vec![topic.with_partitions(vec![partition])]);
        let response = socket.call(&request, version).await?;
        read!(self, response, |partition| Outcome::Vote { granted: partition.vote_granted })
    }

    pub(super) async fn begin_epoch(
        &self,
        socket: &mut Socket,
        voter: ReplicaKey,
        epoch: LeaderEpoch,
    ) -> Result<Response, CallError> {
        let partition = begin::PartitionData::default()
            .with_voter_directory_id(voter.directory_id_or_zero().0)
            .with_leader_id(self.node.id.0.into())
            .with_leader_epoch(epoch.0);
        let topic = begin::TopicData::default().with_topic_name(topic_name());
        let endpoints = self.local.endpoints.iter().map(|own| {
            let endpoint = begin::LeaderEndpoint::default().with_name(own.listener.clone().into());
            endpoint.with_host(own.host.clone().into()).with_port(own.port)
        });
        let request = BeginQuorumEpochRequest::default()
            .with_cluster_id(self.cluster_id())
            .with_voter_id(voter.id.0.into())
            .with_topics(vec![topic.with_partitions(vec![partition])])
            .with_leader_endpoints(endpoints.collect());
        let response = socket.call(&request, socket.version_of::<BeginQuorumEpochRequest>(0..=1)?).await?;
        read!(self, response, |_| Outcome::Noted)
    }

    pub(super) async fn end_epoch(
        &self,
        socket: &mut Socket,
        epoch: LeaderEpoch,
        successors: &[NodeId],
    ) -> Result<Response, CallError> {
        let candidates = successors.iter().map(|&id| {
            let directory_id = self.voters.get(id).and_then(|voter| voter.key.directory_id);
            end::ReplicaInfo::default()
                .with_candidate_id(id.0.into())
                .with_candidate_directory_id(directory_id.unwrap_or(DirectoryId::ZERO).0)
        });
        let partition = end::PartitionData::default()
            .with_leader_id(self.node.id.0.into())
            .with_leader_epoch(epoch.0)
            .with_preferred_successors(successors.iter().map(|id| id.0).collect())
            .with_preferred_candidates(candidates.collect());
        let topic = end::TopicData::default().with_topic_name(topic_name());
        let endpoints = self.local.endpoints.iter().map(|own| {
            let endpoint = end::LeaderEndpoint::default().with_name(own.listener.clone().into());
            endpoint.with_host(own.host.clone().into()).with_port(own.port)
        });
        let request = EndQuorumEpochRequest::default()
            .with_cluster_id(self.cluster_id())
            .with_topics(vec![topic.with_partitions(vec![partition])])
            .with_leader_endpoints(endpoints.collect());
        let response = socket.call(&request, socket.version_of::<EndQuorumEpochRequest>(0..=1)?).await?;
        read!(self, response, |_| Outcome::Noted)
    }
}
