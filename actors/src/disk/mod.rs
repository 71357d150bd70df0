//! A node's log directories, each with its actor and its threads.
//!
//! The threads belong to the node and not to the actor, so that a restart cannot reorder writes.

mod actor;
mod lane;
mod pulse;
mod workers;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering::Relaxed};

use klamm_config::Settings;
use klamm_config::broker::CORDONED_LOG_DIRS;
use klamm_config::limits::replicas::{DISK_MAILBOX, READ_THREADS, SYNC_THREADS};
use klamm_protocol::{DirectoryId, TopicPartition};
use klamm_storage::{LogDir, StorageError};
use parking_lot::Mutex;

use actor::Message;
pub use actor::disk_children;
pub(crate) use actor::{Done, Job, Ticket};
use lane::Lane;
pub(crate) use pulse::Pulse;
pub(crate) use workers::Workers;

use crate::host::{Host, Threads};
use crate::runtime::{Answer, Handle, Unanswered};
use crate::sizing::Sizing;

pub struct Disks {
    data: Vec<Arc<Disk>>,
    /// Those of `log.dirs` that could not be read at the start.
    unopened: Vec<PathBuf>,
    metadata: Arc<LogDir>,
    /// Raft's commits never wait behind a partition's writes.
    metadata_lane: Workers,
    /// For snapshots, which would hold up those commits.
    beside_metadata_lane: Workers,
    pub(crate) metadata_pulse: Arc<Pulse>,
}

/// One directory of `log.dirs`.
pub struct Disk {
    pub dir: Arc<LogDir>,
    /// For cold reads, recovery and other work that changes no log.
    pub(crate) readers: Workers,
    /// Jobs run in order, so the steps of two passes over a log never overlap.
    pub(crate) cleaner: Workers,
    pub(crate) pulse: Arc<Pulse>,
    /// Held from a look at the replicas until their checkpoints are written, so that none goes back.
    pub(crate) checkpointing: Mutex<()>,
    mailbox: Handle<Message>,
    lanes: Vec<Arc<Lane>>,
    syncers: Workers,
    offline: AtomicBool,
    /// Some log has moved since the checkpoints were written.
    changed: AtomicBool,
    replicas: AtomicIsize,
}

impl Disks {
    /// Locks every directory. It blocks.
    pub fn open(settings: &Settings, sizing: &Sizing, host: &Host) -> Result<Self, StorageError> {
        let Host { files, threads, .. } = host;
        // A node that is only a controller holds no partitions.
        let paths = settings.log_dirs().iter().filter(|_| settings.is_broker());
        let (mut dirs, mut unopened) = (Vec::new(), Vec::new());
        let open = |path| {
            let pulse = Arc::<Pulse>::default();
            LogDir::open(pulse.watch(files), path).map(|dir| (dir, pulse))
        };
        for path in paths {
            let is_needed =
                path == settings.metadata_log_dir() || unopened.len() + 1 == settings.log_dirs().len();
            match open(path.as_path()) {
                Err(error) if error.is_io() && !is_needed => {
                    tracing::error!(dir = ?path, %error, "a log directory is offline until the node restarts");
                    unopened.push(path.clone());
                }
                dir => dirs.push(dir?),
            }
        }
        let (metadata, metadata_pulse) =
            match dirs.iter().find(|(dir, _)| dir.path() == settings.metadata_log_dir()) {
                Some(shared) => shared.clone(),
                None => open(settings.metadata_log_dir())?,
            };
        Ok(Self {
            data: dirs
                .into_iter()
                .map(|(dir, pulse)| Disk::new(dir, pulse, threads, sizing.write_lanes).into())
                .collect(),
            unopened,
            metadata,
            metadata_lane: Workers::new(threads, "klamm-metadata", 1),
            beside_metadata_lane: Workers::new(threads, "klamm-snapshot", 2),
            metadata_pulse,
        })
    }

    pub fn data(&self) -> &[Arc<Disk>] {
        &self.data
    }

    pub fn unopened(&self) -> &[PathBuf] {
        &self.unopened
    }

    pub fn metadata_dir(&self) -> &Arc<LogDir> {
        &self.metadata
    }

    /// Jobs run in order, so a new Raft actor's first one comes after its predecessor's last.
    pub fn on_metadata_lane<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> Answer<T> {
        self.metadata_lane.run(job)
    }

    pub fn beside_metadata_lane<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Answer<T> {
        self.beside_metadata_lane.run(job)
    }
}

impl Disk {
    fn new(dir: Arc<LogDir>, pulse: Arc<Pulse>, threads: &Threads, lanes: usize) -> Self {
        Self {
            dir,
            readers: Workers::new(threads, "klamm-read", READ_THREADS),
            cleaner: Workers::new(threads, "klamm-cleaner", 1),
            pulse,
            checkpointing: Mutex::default(),
            mailbox: Handle::new(DISK_MAILBOX),
            lanes: (0..lanes).map(|_| Lane::new(threads).into()).collect(),
            syncers: Workers::new(threads, "klamm-sync", SYNC_THREADS),
            offline: false.into(),
            changed: false.into(),
            replicas: 0.into(),
        }
    }

    pub fn id(&self) -> DirectoryId {
        self.dir.meta().directory_id
    }

    pub(crate) fn replica_count(&self) -> isize {
        self.replicas.load(Relaxed)
    }

    pub(crate) fn count_replicas(&self, more: isize) {
        self.replicas.fetch_add(more, Relaxed);
    }

    /// It has failed, so nothing more is read or written until the node restarts.
    pub fn is_offline(&self) -> bool {
        self.offline.load(Relaxed)
    }

    /// Whether `cordoned.log.dirs` keeps new replicas away from it.
    pub fn is_cordoned(&self, settings: &Settings) -> bool {
        let names_it = |path: &String| std::path::absolute(path).is_ok_and(|path| path == self.dir.path());
        settings.get(&CORDONED_LOG_DIRS).iter().any(|path| path == "*" || names_it(path))
    }

    pub(crate) fn is_quarantined(&self) -> bool {
        self.mailbox.is_quarantined()
    }

    /// Whether it is neither offline nor hung.
    pub(crate) fn is_usable(&self) -> bool {
        !self.is_offline() && !self.pulse.is_hung()
    }

    /// Has `/actors` show whether it hangs.
    pub(crate) fn show_pulse(&self) {
        self.mailbox.set_stuck(self.pulse.is_hung());
    }

    /// A topic's partitions take the lanes in turn.
    pub(crate) fn lane_of(&self, name: &TopicPartition) -> usize {
        let first = BuildHasherDefault::<DefaultHasher>::default().hash_one(&name.topic) as usize;
        first.wrapping_add(name.index as usize) % self.lanes.len()
    }

    pub(crate) fn submit(&self, lane: usize, tenant: Arc<str>, job: Job, ticket: Ticket) {
        self.mailbox.send(Message::Submit(lane, tenant, job, ticket));
    }

    /// Waits until the lane has finished every write that was submitted before.
    pub(crate) async fn fence(&self, lane: usize) -> Result<(), Unanswered> {
        self.mailbox.ask(|reply| Message::Fence(lane, reply)).await
    }

    pub(crate) fn note_changed(&self) {
        self.changed.store(true, Relaxed);
    }

    pub(crate) fn take_changed(&self) -> bool {
        self.changed.swap(false, Relaxed)
    }

    /// Takes the directory offline if `error` is a failed fsync, or says that it has gone.
    pub(crate) fn note_failure(&self, error: &StorageError) {
        if error.fails_directory() && !self.offline.swap(true, Relaxed) {
            tracing::error!(dir = ?self.dir.path(), %error, "a log directory is offline until the node restarts");
            self.mailbox.insist(Message::Offline);
        }
    }
}
