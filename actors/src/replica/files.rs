//! Opens, closes and deletes a replica's log, so that no two incarnations ever touch it together.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use klamm_storage::{Log, LogConfig, StorageError};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::ReplicaHandle;
use crate::runtime::Fault;

/// A job on a disk thread outlives the actor that gave it. This keeps such jobs apart.
#[derive(Default)]
pub(super) struct Files {
    in_use: Mutex<()>,
    /// A job that an earlier incarnation left in a queue does nothing.
    incarnation: AtomicU64,
    deleted: AtomicBool,
    /// Closes once a deleted topic of the same name has given up the folder.
    predecessor: Option<watch::Receiver<()>>,
}

impl Files {
    pub fn after(predecessor: Option<watch::Receiver<()>>) -> Self {
        Self { predecessor, ..Self::default() }
    }

    pub fn mark_deleted(&self) {
        self.deleted.store(true, SeqCst);
    }

    pub fn is_deleted(&self) -> bool {
        self.deleted.load(SeqCst)
    }

    async fn predecessor_is_gone(&self) {
        if let Some(mut predecessor) = self.predecessor.clone() {
            let _closed = predecessor.changed().await;
        }
    }
}

/// Waits for the writes of earlier incarnations, and recovers the log from what they left.
pub(super) async fn open(replica: &Arc<ReplicaHandle>) -> Result<Log, Fault> {
    let (disk, incarnation) = (&replica.disk, replica.files.incarnation.fetch_add(1, SeqCst) + 1);
    if disk.is_offline() {
        return Err(Fault::lasting(format!("its directory {:?} is offline", disk.dir.path())));
    }
    replica.files.predecessor_is_gone().await;
    disk.fence(replica.lane).await.map_err(|_| match disk.is_quarantined() {
        true => Fault::lasting("its disk's actor is quarantined"),
        false => Fault::collateral("its disk's actor has restarted"),
    })?;

    let own = replica.clone();
    let opened = disk.readers.run(move || {
        let _in_use = own.files.in_use.lock();
        (own.files.incarnation.load(SeqCst) == incarnation && !own.files.is_deleted()).then(|| open_log(&own))
    });
    let log = opened.await?.ok_or_else(|| Fault::collateral("its topic has been deleted"))?;
    let log = log.map_err(|error| fault(replica, &error))?;

    // Serving it would give readers other records at offsets that they have seen.
    let (end, written) = (log.end_offset(), replica.cell.written_end());
    if end < written {
        return Err(Fault::lasting(format!(
            "its log ends at offset {end}, though it was written up to {written}. \
             Restore its files, or restart the node to accept the loss"
        )));
    }
    Ok(log)
}

pub(super) async fn close(replica: &Arc<ReplicaHandle>, log: Log) -> Result<(), Fault> {
    let (own, end) = (replica.clone(), log.end_offset());
    let closed = replica.disk.readers.run(move || {
        let _in_use = own.files.in_use.lock();
        log.close()
    });
    closed.await?.map_err(|error| fault(replica, &error))?;
    replica.cell.note_closed_at(end);
    Ok(())
}

/// Frees the folder's name, which it reports by dropping `departing`, and then removes the files.
pub(super) async fn delete(replica: Arc<ReplicaHandle>, departing: watch::Sender<()>) {
    replica.files.predecessor_is_gone().await;
    replica.mailbox.vacated().await;
    // Without the fence a late write only fails, because the folder is marked as retired.
    let _unfenced = replica.disk.fence(replica.lane).await;
    let own = replica.clone();
    replica.disk.readers.submit(move || {
        let in_use = own.files.in_use.lock();
        let renamed = own.disk.dir.delete_log(&own.name);
        drop((in_use, departing));
        own.disk.note_changed();
        match renamed.and_then(|removal| removal.run()) {
            Ok(()) => tracing::info!(log = %own.name, "deleted a log"),
            Err(error) => tracing::warn!(log = %own.name, %error, "cannot delete a log"),
        }
    });
}

/// How a failure of storage ends the actor.
pub(super) fn fault(replica: &ReplicaHandle, error: &StorageError) -> Fault {
    replica.disk.note_failure(error);
    if error.is_corruption() || error.is_failed_sync() { Fault::lasting(error) } else { Fault::new(error) }
}

fn open_log(replica: &ReplicaHandle) -> Result<Log, StorageError> {
    let (dir, name, config) = (&replica.disk.dir, &replica.name, LogConfig::of(&replica.terms().settings));
    let open = || Log::open(dir, name.clone(), replica.id.topic, config, dir.recovery_hints(name));
    open().or_else(|error| {
        let is_of_another_topic = |id| id != replica.id.topic;
        if !dir.found().iter().any(|log| log.name == *name && log.topic_id.is_some_and(is_of_another_topic)) {
            return Err(error);
        }
        tracing::warn!(log = %name, "setting aside the folder of an earlier topic of the same name");
        dir.set_aside(name)?;
        open()
    })
}
