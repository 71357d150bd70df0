//! A leader that has stepped down. It stays in its epoch, but takes no more records.

use klamm_protocol::LeaderEpoch;

use super::{Effects, Raft, Role};

impl Raft {
    /// Gives up leading `epoch`. A request about any other epoch is stale, and does nothing.
    ///
    /// Nothing is persisted: a replica that finds itself leader on disk comes back resigned.
    pub fn resign(&mut self, epoch: LeaderEpoch, effects: &mut Effects) {
        if epoch == self.election.epoch && matches!(self.role, Role::Leader(_)) {
            self.role = Role::Resigned;
            self.announce(effects);
            self.stand_if_alone(effects);
        }
    }
}
