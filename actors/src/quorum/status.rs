//! Raft's last word on who leads and who votes, for the rest of the node and for the operator.

use klamm_machines::raft::{Leadership, Membership, Voter};
use klamm_protocol::records::metadata::VersionedRecord;
use klamm_protocol::{LeaderEpoch, NodeId};

use super::replica::Replica;

#[derive(Debug, Clone)]
pub(super) struct Status {
    pub leadership: Leadership,
    /// Absent also while it is not known where the leader is.
    pub leader: Option<Voter>,
    pub membership: Membership,
    pub bootstrap: Vec<VersionedRecord>,
    /// The last that had a leader.
    led_epoch: Option<LeaderEpoch>,
}

impl Default for Status {
    fn default() -> Self {
        let (leadership, membership) = (Leadership::UNKNOWN, Membership::default());
        Self { leadership, leader: None, membership, bootstrap: Vec::new(), led_epoch: None }
    }
}

impl Replica {
    pub fn publish_status(&self) {
        self.meters.show(&self.raft);
        let (leadership, membership) = (self.raft.leadership(), self.raft.membership());
        let leader = self.outbox.leader(&self.raft);
        self.node.quorum.status.send_if_modified(|status| {
            if (status.leadership, status.leader.as_ref(), &status.membership)
                == (leadership, leader, membership)
            {
                return false;
            }
            let ids =
                |membership: &Membership| Vec::from_iter(membership.voters.iter().map(|it| it.key.id.0));
            if status.led_epoch.is_some() && ids(&status.membership) != ids(membership) {
                tracing::info!(voters = ?ids(membership), "the quorum's voters have changed");
            }
            if let Some(NodeId(leader)) = leadership.leader
                && status.led_epoch.replace(leadership.epoch) != Some(leadership.epoch)
            {
                self.meters.elections.increment(1);
                tracing::info!(leader, epoch = leadership.epoch.0, "the quorum has a leader");
            }
            (status.leadership, status.leader, status.membership) =
                (leadership, leader.cloned(), membership.clone());
            true
        });
    }
}
