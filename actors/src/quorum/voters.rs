//! Changing the voters, on the node that leads them.

use std::time::Duration;

use klamm_config::limits::quorum::VOTER_CHANGE_TIMEOUT;
use klamm_machines::raft::{Voter, VoterChange};
use klamm_protocol::features::KRAFT_VERSION;
use klamm_protocol::{ApiError, KafkaError};
use tokio::time::timeout;

use super::raft::Message;
use super::{RaftHandle, calls, voter_address};
use crate::Node;
use crate::runtime::Unanswered;

impl RaftHandle {
    /// Returns once the change is committed. Without `patience`, it returns once the change is in the log.
    pub async fn change_voters(
        &self,
        change: VoterChange,
        patience: Option<Duration>,
    ) -> Result<(), ApiError> {
        let accepted = self.mailbox.ask(|reply| Message::ChangeVoters(change, reply)).await;
        let Some((committed, patience)) = accepted.map_err(not_leader)??.zip(patience) else { return Ok(()) };
        let why = match timeout(patience.min(VOTER_CHANGE_TIMEOUT), committed).await {
            Ok(Ok(Ok(_))) => return Ok(()),
            Ok(_) => "The leader stepped down before the change was committed. It may yet take effect.",
            Err(_) => {
                "A majority of the new voters did not store the change in time. It may yet take effect."
            }
        };
        Err(ApiError::new(KafkaError::RequestTimedOut, why))
    }

    /// Raises `kraft.version`. On a node that does not lead, the error is NOT_CONTROLLER.
    pub async fn upgrade_kraft_version(&self, level: i16, validate_only: bool) -> Result<(), ApiError> {
        let change = VoterChange::Upgrade(level);
        let outcome = match validate_only {
            true => self.check_change(change).await,
            false => self.change_voters(change, Some(VOTER_CHANGE_TIMEOUT)).await,
        };
        outcome.map_err(|refusal| match refusal.error {
            KafkaError::NotLeaderOrFollower => KafkaError::NotController.into(),
            _ => refusal,
        })
    }

    async fn check_change(&self, change: VoterChange) -> Result<(), ApiError> {
        self.mailbox.ask(|reply| Message::CheckChange(change, reply)).await.map_err(not_leader)?
    }
}

/// Asks the voter which versions it runs, which also shows that the leader can reach it there.
pub(crate) async fn add_voter(
    node: &Node,
    mut voter: Voter,
    patience: Option<Duration>,
) -> Result<(), ApiError> {
    let (settings, raft) = (node.settings(), &node.quorum.raft);
    raft.check_change(VoterChange::Add(voter.clone())).await?;
    let address =
        voter_address(&voter, &settings.controller_listener_name()).ok_or(KafkaError::InvalidRequest)?;
    let opened = timeout(calls::timeout(&settings), calls::open(node, address.clone())).await;
    let Ok(Ok(socket)) = opened else {
        let why = format!("The leader cannot reach node {} at {address}.", voter.key.id);
        return Err(ApiError::new(KafkaError::RequestTimedOut, why));
    };
    voter.kraft_versions = socket.levels_of(KRAFT_VERSION).unwrap_or((0, 0));
    raft.change_voters(VoterChange::Add(voter), patience).await
}

fn not_leader(_: Unanswered) -> ApiError {
    KafkaError::NotLeaderOrFollower.into()
}
