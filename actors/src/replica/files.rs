//! Opens, cuts, moves, closes and deletes a replica's log, so that no two incarnations ever touch it together.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use klamm_config::{broker, topic};
use klamm_protocol::Offset;
use klamm_storage::remote::Seed;
use klamm_storage::{Log, LogConfig, Spared, StorageError, Swap};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::sleep;

use super::ReplicaHandle;
use super::moves::Handover;
use crate::Node;
use crate::disk::Disk;
use crate::runtime::{Fault, Reply};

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

/// What takes a log away from its actor for a while.
pub(crate) enum Operation {
    Truncate(Offset),
    RestartAt(Offset),
    RestartAfter(Box<Seed>),
    Move(Box<Handover>),
    /// Rebuilds the indexes of the segment with this base.
    Reindex(Offset),
    /// The reply says whether the log has taken it.
    Swap(Box<(Swap, Reply<bool>)>),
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
pub(super) async fn open(node: &Node, replica: &Arc<ReplicaHandle>) -> Result<Log, Fault> {
    replica.files.incarnation.fetch_add(1, SeqCst);
    let disk = replica.disk();
    if disk.is_offline() {
        return Err(Fault::lasting(format!("its directory {:?} is offline", disk.dir.path())));
    }
    replica.files.predecessor_is_gone().await;
    disk.fence(disk.lane_of(&replica.name)).await.map_err(|_| match disk.is_quarantined() {
        true => Fault::lasting("its disk's actor is quarantined"),
        false => Fault::collateral("its disk's actor has restarted"),
    })?;
    let healed = node.replicas.meters.healed.clone();
    let log = exclusively(replica.clone(), move |replica| match open_log(replica) {
        Err(error) if error.is_corruption() && can_copy_again(replica) => {
            set_aside(replica, &error)?;
            healed.increment(1);
            open_log(replica)
        }
        opened => opened,
    });
    let log = log.await?;

    // As a leader it would give readers other records at offsets that they have seen, and as a member of the ISR
    // it could become one. It can only copy them from another leader, while the controller cannot elect it.
    let (end, written, terms) = (log.end_offset(), replica.cell.written_end(), replica.terms());
    if end < written || replica.cell.is_mending() && !terms.follows_in_sync() {
        if !can_copy_again(replica) {
            let loss = match end < written {
                true => format!("its log ends at offset {end}, though it was written up to {written}"),
                false => "its log has lost records".to_owned(),
            };
            return Err(Fault::lasting(format!(
                "{loss}. It waits for another leader to copy them from, which an unclean election can give it. \
                 If there can be none, restore its files, or restart the node to accept the loss"
            )));
        }
        replica.cell.set_mending(true);
    }
    Ok(log)
}

pub(super) async fn close(replica: &Arc<ReplicaHandle>, log: Log) -> Result<(), Fault> {
    let end = log.end_offset();
    exclusively(replica.clone(), |_| log.close()).await?;
    replica.cell.note_closed_at(end);
    Ok(())
}

pub(super) fn operate(
    replica: Arc<ReplicaHandle>,
    mut log: Log,
    operation: Operation,
) -> impl Future<Output = Result<Log, Fault>> {
    match &operation {
        Operation::Truncate(end) | Operation::RestartAt(end) => replica.cell.note_cutting_at(*end),
        Operation::RestartAfter(seed) => replica.cell.note_cutting_at(seed.start),
        _ => {}
    }
    exclusively(replica, |replica| match operation {
        Operation::Truncate(end) => log.truncate(end),
        Operation::RestartAt(start) => log.restart_at(start),
        Operation::RestartAfter(seed) => log.restart_after(*seed),
        Operation::Move(handover) => handover.run(replica, log).and_then(|()| open_log(replica)),
        Operation::Reindex(base) => log.close_unindexed(base).and_then(|()| open_log(replica)),
        Operation::Swap(swap) => {
            let (swap, reply) = *swap;
            reply.send(log.swap(swap)?);
            Ok(log)
        }
    })
}

/// Starts a job on a disk thread. It does nothing if another incarnation has begun by the time that its turn comes.
pub(super) fn exclusively<T: Send + 'static>(
    replica: Arc<ReplicaHandle>,
    job: impl FnOnce(&ReplicaHandle) -> Result<T, StorageError> + Send + 'static,
) -> impl Future<Output = Result<T, Fault>> {
    let (own, incarnation) = (replica.clone(), replica.files.incarnation.load(SeqCst));
    let done = replica.disk().readers.run(move || {
        let _in_use = own.files.in_use.lock();
        (own.files.incarnation.load(SeqCst) == incarnation && !own.files.is_deleted()).then(|| job(&own))
    });
    async move {
        let outcome = done.await?.ok_or_else(|| Fault::collateral("its partition has left this broker"))?;
        outcome.map_err(|error| fault(&replica, &error))
    }
}

/// Frees the folder's name, which it reports by dropping `departing`, and then removes the files.
pub(super) async fn delete(
    replica: Arc<ReplicaHandle>,
    departing: watch::Sender<()>,
    delay: Option<Duration>,
) {
    replica.files.predecessor_is_gone().await;
    replica.mailbox.vacated().await;
    // Without the fence a late write only fails, because the folder is marked as retired.
    let (own, disk, name) = (replica.clone(), replica.disk(), replica.name.clone());
    let _unfenced = disk.fence(disk.lane_of(&name)).await;
    let renamed = disk.readers.run(move || {
        let in_use = own.files.in_use.lock();
        let renamed = own.disk().dir.delete_log(&own.name);
        drop((in_use, departing));
        own.disk().note_changed();
        renamed
    });
    let Ok(renamed) = renamed.await else { return };
    if let Some(delay) = delay {
        sleep(delay).await;
    }
    disk.readers.submit(move || match renamed.and_then(|removal| removal.run()) {
        Ok(()) => tracing::info!(log = %name, "deleted a log"),
        Err(error) => tracing::warn!(log = %name, %error, "cannot delete a log"),
    });
}

/// Kafka's default only protects its readers, which here hold their files open. So it counts only if someone chose it.
pub(super) fn removal_delay(node: &Node, replica: &ReplicaHandle) -> Option<Duration> {
    let (settings, delay) = (&replica.terms().settings, &topic::FILE_DELETE_DELAY_MS);
    let is_chosen = settings.is_set(delay) || node.settings().is_set(&broker::LOG_SEGMENT_DELETE_DELAY_MS);
    is_chosen.then(|| Duration::from_millis(settings.get(delay) as u64))
}

pub(super) async fn remove_later(replica: Arc<ReplicaHandle>, delay: Duration, spared: Spared) {
    sleep(delay).await;
    replica.disk().readers.submit(move || {
        if let Err(error) = spared.remove() {
            tracing::warn!(%error, "cannot remove an expired segment");
        }
    });
}

/// How a failure of storage ends the actor.
pub(super) fn fault(replica: &ReplicaHandle, error: &StorageError) -> Fault {
    replica.disk().note_failure(error);
    if error.is_corruption() {
        Fault::lasting(format!(
            "{error}. The log is copied again if another replica is in sync. If none is, `klamm repair` shows what can be saved"
        ))
    } else if error.fails_directory() {
        Fault::lasting(error)
    } else {
        Fault::new(error)
    }
}

pub(super) fn hung(disk: &Disk) -> Fault {
    Fault::lasting(format!("its directory {:?} hangs", disk.dir.path()))
}

/// Another broker leads, and the controller neither counts on this replica nor could elect it.
fn can_copy_again(replica: &ReplicaHandle) -> bool {
    let (terms, disk) = (replica.terms(), replica.disk());
    let is_electable = terms.partition.directory_of(disk.dir.meta().node_id) == Some(disk.id());
    terms.follows.is_some() && !terms.is_in_isr && !is_electable
}

/// Leaves a corrupt log's files for an operator. The replica then stays unelectable until it is in sync again.
fn set_aside(replica: &ReplicaHandle, cause: &StorageError) -> Result<(), StorageError> {
    let disk = replica.disk();
    // No checkpoint of the old log may be written for the new one.
    let _in_turn = disk.checkpointing.lock();
    disk.dir.set_aside(&replica.name)?;
    replica.cell.note_emptied();
    tracing::warn!(log = %replica.name, %cause, "a corrupt log now ends in -stray, and is copied again from its leader");
    Ok(())
}

fn open_log(replica: &ReplicaHandle) -> Result<Log, StorageError> {
    let (dir, name, config) = (&replica.disk().dir, &replica.name, LogConfig::of(&replica.terms().settings));
    if replica.terms().partition.directory_of(dir.meta().node_id) == Some(dir.meta().directory_id) {
        dir.adopt_future(name, replica.id.topic)?;
    }
    let open = || {
        let mut hints = dir.recovery_hints(name);
        // The checkpoint may lag, and records that were deleted must not come back.
        if replica.cell.is_known() {
            hints.log_start = replica.cell.log_start();
        }
        Log::open(dir, name.clone(), replica.id.topic, config, hints)
    };
    open().or_else(|error| {
        if dir.find(name).and_then(|log| log.topic_id).is_none_or(|id| id == replica.id.topic) {
            return Err(error);
        }
        tracing::warn!(log = %name, "setting aside the folder of an earlier topic of the same name");
        dir.set_aside(name)?;
        open()
    })
}
