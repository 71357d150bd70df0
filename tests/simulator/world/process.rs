//! One run of a program on a host. Once it is dead, nothing that its tasks still do reaches a disk or a peer.

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

use super::HostId;

pub struct Process {
    pub host: HostId,
    alive: watch::Sender<bool>,
    /// The changes to files that it has left.
    fuse: Mutex<Option<u32>>,
    /// A fuse that is lit when a file is renamed to this extension.
    trap: Mutex<Option<(&'static str, u32)>>,
}

impl Process {
    pub fn on(host: HostId) -> Arc<Self> {
        Arc::new(Self {
            host,
            alive: watch::Sender::new(true),
            fuse: Mutex::default(),
            trap: Mutex::default(),
        })
    }

    pub fn is_alive(&self) -> bool {
        *self.alive.borrow()
    }

    pub fn kill(&self) {
        self.alive.send_replace(false);
    }

    pub async fn died(&self) {
        drop(self.alive.subscribe().wait_for(|alive| !alive).await);
    }

    /// It dies between two changes to its files, which may be in the middle of a job.
    pub fn kill_after(&self, changes: u32) {
        *self.fuse.lock() = Some(changes);
    }

    /// The same, counted from when it next renames a file to have this extension.
    pub fn kill_after_renaming(&self, extension: &'static str, changes: u32) {
        *self.trap.lock() = Some((extension, changes));
    }

    pub(super) fn note_renaming(&self, to: &Path) {
        let sprung =
            self.trap.lock().take_if(|(extension, _)| to.extension().is_some_and(|own| own == *extension));
        sprung.into_iter().for_each(|(_, changes)| self.kill_after(changes));
    }

    pub(super) fn lives_to_change_a_file(&self) -> bool {
        match &mut *self.fuse.lock() {
            Some(0) => self.kill(),
            Some(left) => *left -= 1,
            None => {}
        }
        self.is_alive()
    }
}
