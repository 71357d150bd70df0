//! Whether a node is alive, and whether it is ready.

use crate::{Node, lifecycle};

impl Node {
    /// An error names what a restart of the process might cure.
    pub fn health(&self) -> Result<(), String> {
        match self.disks.metadata_pulse.is_hung() {
            true => Err(format!(
                "the directory {:?} hangs, and it holds the metadata log",
                self.disks.metadata_dir().path()
            )),
            false => self.telemetry.stall().map_or(Ok(()), Err),
        }
    }

    /// Whether clients can be served, and if not, why.
    pub fn readiness(&self) -> Result<(), &'static str> {
        let is_broker = self.settings().is_broker();
        if self.is_stopping() {
            Err("the node is stopping")
        } else if self.disks.metadata_pulse.is_hung() {
            Err("the directory of the metadata log hangs")
        } else if self.telemetry.is_frozen() {
            Err("every thread that runs actors is stuck; /actors says in which")
        } else if !is_broker && !lifecycle::is_registered(self, &self.image()) {
            Err("the controller has not joined a quorum that has a leader")
        } else if is_broker && !self.lifecycle.is_serving() && self.quorum.leader().leader.is_none() {
            Err("the broker has found no leader of the quorum; the log says which controllers fail")
        } else if is_broker && !self.lifecycle.is_serving() {
            Err("the broker is not registered with the controller, or is fenced")
        } else if self.actors.has_quarantined(&["supervisor", "reconciler", "listener"]) {
            Err("a listener or a whole branch of actors is quarantined; /actors says which")
        } else if self.extensions.access_hook.as_ref().is_some_and(|hook| hook.is_shut()) {
            Err("the extension that authorizes is quarantined, and it fails closed")
        } else if is_broker && self.disks.data().iter().all(|disk| !disk.is_usable() || disk.is_quarantined())
        {
            Err("every log directory is offline, hung or quarantined")
        } else {
            Ok(())
        }
    }
}
