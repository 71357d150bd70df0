//! A controller that follows keeps its own entry among the voters right: its endpoints, and with
//! `controller.quorum.auto.join.enable` that it is there at all.

use std::convert::Infallible;
use std::sync::Arc;

use klamm_config::limits::quorum::VOTER_UPKEEP_INTERVAL;
use klamm_config::{Address, broker};
use klamm_machines::raft::{Voter, VoterChange};
use klamm_protocol::KafkaError;
use klamm_protocol::messages::update_raft_voter_request::{self, KRaftVersionFeature};
use klamm_protocol::messages::{
    AddRaftVoterRequest, RemoveRaftVoterRequest, UpdateRaftVoterRequest, add_raft_voter_request,
};
use tokio::time::{sleep, timeout};

use super::calls::{self, CallError};
use super::{Status, voter_address};
use crate::Node;

pub(super) async fn run(node: Arc<Node>, local: Voter) -> Infallible {
    let settings = node.settings();
    let auto_join = settings.get(&broker::CONTROLLER_QUORUM_AUTO_JOIN_ENABLE);
    let (mut status, mut done, mut complaint) = (node.quorum.status.subscribe(), None, None);
    loop {
        let due = |status: &Status| {
            let leader = status.leader.as_ref().filter(|leader| leader.key.id != node.id)?;
            let address = voter_address(leader, &settings.controller_listener_name())?;
            let change = status.membership.request_of(&local, status.leadership.epoch, auto_join)?;
            // A static quorum's voters never show an update, so each leader is told once.
            let is_done = matches!(change, VoterChange::Update(..)) && done.as_ref() == Some(&change);
            (!is_done).then_some((change, address))
        };
        let found =
            status.wait_for(|status| due(status).is_some()).await.ok().and_then(|status| due(&status));
        let (change, leader) = found.expect("the node holds the sender, and something is due");

        match timeout(calls::timeout(&settings), ask(&node, leader, &change)).await {
            Ok(Ok(())) => done = Some(change),
            Ok(Err(CallError::Refused(error)))
                if !error.is_retriable() && complaint.replace(error) != Some(error) =>
            {
                let cause = match error {
                    KafkaError::VoterNotFound => "it does not count this node among the voters. \
                        controller.quorum.voters must be the same on every node"
                        .to_owned(),
                    _ => error.to_string(),
                };
                tracing::warn!(cause, "the quorum's leader refused to note this controller as a voter");
            }
            failed => tracing::debug!(?change, ?failed, "a change to this voter is tried again"),
        }
        sleep(VOTER_UPKEEP_INTERVAL).await;
    }
}

async fn ask(node: &Node, leader: Address, change: &VoterChange) -> Result<(), CallError> {
    let (mut socket, cluster_id) =
        (calls::open(node, leader).await?, Some(node.cluster_id.to_string().into()));
    let error_code = match change {
        VoterChange::Add(voter) => {
            let listeners = voter.endpoints.iter().map(|own| add_raft_voter_request::Listener {
                name: own.listener.clone().into(),
                host: own.host.clone().into(),
                port: own.port,
            });
            let request = AddRaftVoterRequest::default()
                .with_cluster_id(cluster_id)
                .with_timeout_ms(calls::timeout(&node.settings()).as_millis() as i32)
                .with_voter_id(voter.key.id.0)
                .with_voter_directory_id(voter.key.directory_id_or_zero().0)
                .with_listeners(listeners.collect());
            socket.call(&request, socket.version_of::<AddRaftVoterRequest>(0..=1)?).await?.error_code
        }
        VoterChange::Remove(voter) => {
            let request = RemoveRaftVoterRequest::default()
                .with_cluster_id(cluster_id)
                .with_voter_id(voter.id.0)
                .with_voter_directory_id(voter.directory_id_or_zero().0);
            socket.call(&request, socket.version_of::<RemoveRaftVoterRequest>(0..=0)?).await?.error_code
        }
        VoterChange::Update(voter, epoch) => {
            let listeners = voter.endpoints.iter().map(|own| {
                let listener = update_raft_voter_request::Listener::default().with_port(own.port);
                listener.with_name(own.listener.clone().into()).with_host(own.host.clone().into())
            });
            let versions = KRaftVersionFeature::default()
                .with_min_supported_version(voter.kraft_versions.0)
                .with_max_supported_version(voter.kraft_versions.1);
            let request = UpdateRaftVoterRequest::default()
                .with_cluster_id(cluster_id)
                .with_current_leader_epoch(epoch.0)
                .with_voter_id(voter.key.id.0)
                .with_voter_directory_id(voter.key.directory_id_or_zero().0)
                .with_listeners(listeners.collect())
                .with_k_raft_version_feature(versions);
            socket.call(&request, socket.version_of::<UpdateRaftVoterRequest>(0..=0)?).await?.error_code
        }
        VoterChange::Upgrade(_) => unreachable!("only an operator asks for an upgrade"),
    };
    KafkaError::try_from_code(error_code).map_or(Ok(()), |error| Err(CallError::Refused(error)))
}
