//! One log directory: its lock, its identity, its checkpoints and the logs in it.

mod checkpoints;
mod copy;
mod meta;
pub(crate) mod names;
mod open_files;
pub(crate) mod repair;
pub(crate) mod view;

use std::any::Any;
use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use klamm_config::limits::storage::{LISTING_THREADS, MIN_LOGS_PER_LISTING_THREAD};
use klamm_protocol::{BrokerEpoch, DirectoryId, Offset, TopicId, TopicPartition};
use parking_lot::Mutex;

pub use self::checkpoints::CheckpointEntry;
use self::checkpoints::{CLEANED_END, Checkpoints, Marks, NO_MARKS};
pub use self::copy::{LogCopy, arriving_partitions};
pub use self::meta::MetaProperties;
use self::names::{DELETE_SUFFIX, FUTURE_SUFFIX, STRAY_SUFFIX, is_metadata_log};
pub(crate) use self::open_files::{FileSlot, OpenFiles};
use crate::disk::{read_file, remove_if_present, replace_file, sync_dir};
use crate::error::IoContext;
use crate::folder::Folder;
use crate::{Disk, RecoveryHints, StorageError};

const LOCK_FILE: &str = ".lock";
const CLEAN_SHUTDOWN_FILE: &str = ".kafka_cleanshutdown";

/// A log directory that this node has locked. Methods that return a `Result` block.
#[derive(Debug)]
pub struct LogDir {
    disk: Arc<dyn Disk>,
    path: PathBuf,
    meta: MetaProperties,
    previous_broker_epoch: Option<BrokerEpoch>,
    open_files: Arc<OpenFiles>,
    /// Never held across IO.
    logs: Mutex<BTreeMap<TopicPartition, KnownLog>>,
    /// The `-future` folders that were there when it was opened.
    futures: Mutex<BTreeMap<TopicPartition, PathBuf>>,
    /// Held while the files are written, and taken before `logs`.
    checkpoints: Mutex<Checkpoints>,
    _lock: Box<dyn Any + Send + Sync>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FoundLog {
    pub name: TopicPartition,
    /// `None` if its `partition.metadata` is missing or unreadable.
    pub topic_id: Option<TopicId>,
}

/// Removes a deleted log's files, which can take a while.
#[derive(Debug)]
#[must_use = "the files stay until this has run"]
pub struct RemoveJob {
    disk: Arc<dyn Disk>,
    path: Option<PathBuf>,
}

#[derive(Debug)]
struct KnownLog {
    folder: Arc<Folder>,
    topic_id: Option<TopicId>,
    marks: Marks,
}

impl LogDir {
    /// Locks a formatted directory and finds its logs. It needs no free space.
    pub fn open(disk: Arc<dyn Disk>, path: impl AsRef<Path>) -> Result<Arc<Self>, StorageError> {
        let path = path.as_ref();
        let unformatted =
            || StorageError::unusable(path, "it has no meta.properties; run `klamm format` first");
        let mut meta = MetaProperties::read(&*disk, path)?.ok_or_else(unformatted)?;
        let lock = disk.lock(&path.join(LOCK_FILE)).map_err(|error| match error.kind() {
            ErrorKind::WouldBlock => {
                StorageError::unusable(path, "it is locked, because another node is using it")
            }
            _ => StorageError::io(&path.join(LOCK_FILE), "lock", error),
        })?;
        if meta.directory_id == DirectoryId::MIGRATING {
            meta.directory_id = DirectoryId::generate(uuid::Uuid::new_v4);
            meta.write(&*disk, path)?;
        }
        let clean_shutdown = read_file(&*disk, &path.join(CLEAN_SHUTDOWN_FILE))?;
        let dir = Self {
            checkpoints: Checkpoints::read(&*disk, path)?.into(),
            disk,
            path: path.into(),
            meta,
            previous_broker_epoch: clean_shutdown.as_deref().and_then(parse_broker_epoch),
            open_files: OpenFiles::for_this_process().into(),
            logs: Mutex::default(),
            futures: Mutex::default(),
            _lock: lock,
        };
        dir.find_logs(clean_shutdown.is_some())?;
        Ok(dir.into())
    }

    pub fn disk(&self) -> &Arc<dyn Disk> {
        &self.disk
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn meta(&self) -> &MetaProperties {
        &self.meta
    }

    /// The partitions that have a folder here now. The metadata log is not among them.
    pub fn found(&self) -> Vec<FoundLog> {
        let logs = self.logs.lock();
        partitions(&logs).map(|(name, log)| FoundLog { name: name.clone(), topic_id: log.topic_id }).collect()
    }

    /// The one of [`Self::found`] that has this name, without a look at the others.
    pub fn find(&self, name: &TopicPartition) -> Option<FoundLog> {
        let topic_id = self.logs.lock().get(name)?.topic_id;
        (!is_metadata_log(name)).then(|| FoundLog { name: name.clone(), topic_id })
    }

    /// The epoch in the clean-shutdown file, as it was when the directory was opened.
    pub fn previous_broker_epoch(&self) -> Option<BrokerEpoch> {
        self.previous_broker_epoch
    }

    /// The latest checkpoint of a log, and whether it was closed cleanly and has not been opened since.
    pub fn recovery_hints(&self, name: &TopicPartition) -> RecoveryHints {
        self.logs.lock().get(name).map_or_else(RecoveryHints::default, |log| {
            let [recovery_point, log_start, ..] = log.marks;
            RecoveryHints { clean: log.folder.is_clean(), recovery_point, log_start }
        })
    }

    pub fn high_watermark(&self, name: &TopicPartition) -> Option<Offset> {
        self.logs.lock().get(name).map(|KnownLog { marks: [_, _, high_watermark, _], .. }| *high_watermark)
    }

    /// Each key has one record at most before this offset.
    pub fn cleaned_end(&self, name: &TopicPartition) -> Offset {
        self.logs.lock().get(name).map_or(Offset::ZERO, |log| log.marks[CLEANED_END])
    }

    /// It is stored with the next checkpoints. If it is lost, the cleaner only does some work again.
    pub(crate) fn note_cleaned(&self, name: &TopicPartition, end: Offset) {
        self.logs.lock().get_mut(name).into_iter().for_each(|log| log.marks[CLEANED_END] = end);
    }

    /// Fails if the directory has been removed, emptied or unmounted, which its open files do not show.
    pub fn check_present(&self) -> Result<(), StorageError> {
        match MetaProperties::is_gone(&*self.disk, &self.path) {
            true => Err(StorageError::vanished(&self.path)),
            false => Ok(()),
        }
    }

    /// Removes the clean-shutdown file. It must be called before any partition is written to.
    pub fn mark_in_use(&self) -> Result<(), StorageError> {
        remove_if_present(&*self.disk, &self.path.join(CLEAN_SHUTDOWN_FILE))?;
        sync_dir(&*self.disk, &self.path)
    }

    /// Updates the checkpoints of these logs. Others keep theirs, and a log without a folder gets none.
    pub fn write_checkpoints(&self, entries: &[CheckpointEntry]) -> Result<(), StorageError> {
        self.check_present()?;
        let mut checkpoints = self.checkpoints.lock();
        let mut logs = self.logs.lock();
        for entry in entries {
            if let Some(log) = logs.get_mut(&entry.name) {
                // The entry may have been made before a truncation.
                let limit = (log.folder.truncations() > 0).then(|| log.folder.synced_end());
                let recovery_point = entry.recovery_point.min(limit.unwrap_or(entry.recovery_point));
                log.marks = [recovery_point, entry.log_start, entry.high_watermark, log.marks[CLEANED_END]];
            }
        }
        let marks = partitions(&logs).map(|(name, log)| (name.clone(), log.marks)).collect();
        drop(logs);
        checkpoints.write(&*self.disk, &self.path, marks)
    }

    /// Makes sure that no checkpoint of a log lies beyond `end`.
    pub(crate) fn lower_checkpoints(&self, name: &TopicPartition, end: Offset) -> Result<(), StorageError> {
        let checkpoints = self.checkpoints.lock();
        if let Some(log) = self.logs.lock().get_mut(name) {
            log.marks = log.marks.map(|mark| mark.min(end));
        }
        let reaches_beyond = checkpoints.may_exceed(name, end);
        drop(checkpoints);
        if reaches_beyond { self.write_checkpoints(&[]) } else { Ok(()) }
    }

    /// Writes the clean-shutdown file, unless a partition's log is open or has yet to be recovered.
    pub fn mark_clean_shutdown(&self, epoch: BrokerEpoch) -> Result<(), StorageError> {
        if let Some((name, _)) = partitions(&self.logs.lock()).find(|(_, log)| !log.folder.is_clean()) {
            tracing::warn!(dir = ?self.path, log = %name, "a log was not closed, so the next start will run recovery");
            return Ok(());
        }
        let contents = format!(r#"{{"version":0,"brokerEpoch":{epoch}}}"#);
        replace_file(&*self.disk, &self.path.join(CLEAN_SHUTDOWN_FILE), contents.as_bytes())
    }

    /// Frees a log's name at once. Its files go when the job runs, or at the next [`Self::remove_deleted`].
    pub fn delete_log(&self, name: &TopicPartition) -> Result<RemoveJob, StorageError> {
        Ok(RemoveJob { disk: self.disk.clone(), path: self.retire(name, DELETE_SUFFIX)? })
    }

    /// Frees a log's name, and leaves its files for an operator to judge.
    pub fn set_aside(&self, name: &TopicPartition) -> Result<(), StorageError> {
        self.retire(name, STRAY_SUFFIX).map(drop)
    }

    /// Removes the folders of deleted logs that a stop left behind.
    pub fn remove_deleted(&self) -> Result<(), StorageError> {
        let folders = folders_in(&*self.disk, &self.path)?;
        let mut deleted = folders.filter(|folder| names::is_retired(folder, DELETE_SUFFIX));
        deleted.try_for_each(|folder| self.remove_folder(self.path.join(folder)))
    }

    /// The total and the usable bytes of the file system.
    pub fn space(&self) -> Result<(u64, u64), StorageError> {
        self.disk.space(&self.path).at(&self.path, "measure")
    }

    /// Closes the files that nobody has used since the previous call, and says how many remain open.
    pub fn close_idle_files(&self) -> usize {
        self.open_files.close_idle()
    }

    /// A log's folder, and whether it has just been created.
    pub(crate) fn claim(
        &self,
        name: &TopicPartition,
        topic_id: TopicId,
    ) -> Result<(Arc<Folder>, bool), StorageError> {
        self.check_present()?;
        if let Some(log) = self.logs.lock().get_mut(name) {
            log.topic_id.get_or_insert(topic_id);
            return Ok((log.folder.clone(), false));
        }
        if !names::is_safe_topic(&name.topic) || name.index < 0 {
            return Err(StorageError::unusable(
                &self.path,
                format!("{:?} cannot name a log", name.to_string()),
            ));
        }
        // After a crash, the recovery point of an earlier log of this name would make the new one look cut short.
        if self.checkpoints.lock().get(name) != NO_MARKS {
            self.write_checkpoints(&[])?;
        }
        let folder = self.folder(name, false);
        self.disk.create_dir(folder.path()).at(folder.path(), "create")?;
        let log = KnownLog { folder: folder.clone(), topic_id: Some(topic_id), marks: NO_MARKS };
        self.logs.lock().insert(name.clone(), log);
        // The metadata log's folder may have been filled since the directory was listed, by formatting.
        Ok((folder, !is_metadata_log(name)))
    }

    fn find_logs(&self, clean: bool) -> Result<(), StorageError> {
        let mut folders: Vec<_> = folders_in(&*self.disk, &self.path)?.collect();
        // A topic's folders were made together, and so lie close on the disk.
        folders.sort_unstable();
        let threads = (folders.len() / MIN_LOGS_PER_LISTING_THREAD).min(LISTING_THREADS);
        let next = AtomicUsize::new(0);
        let look = || {
            while let Some(folder) = folders.get(next.fetch_add(1, Relaxed)) {
                self.find_log(folder, clean);
            }
        };
        std::thread::scope(|scope| {
            for _ in 1..threads {
                let _only_help =
                    std::thread::Builder::new().name("klamm-list".into()).spawn_scoped(scope, look);
            }
            look();
        });
        Ok(())
    }

    fn find_log(&self, folder: &str, clean: bool) {
        let Some(name) = names::partition_of(folder) else {
            if let Some(name) = names::retired_partition(folder, FUTURE_SUFFIX) {
                self.futures.lock().insert(name, self.path.join(folder));
            } else if !names::is_ignored(folder) {
                tracing::warn!(dir = ?self.path, ?folder, "skipping a folder that is not a partition's");
            }
            return;
        };
        // The clean-shutdown file does not speak for the metadata log.
        let folder = self.folder(&name, clean && !is_metadata_log(&name));
        // Opening the log reports the error, which then costs that partition alone.
        let topic_id = folder.read_topic_id().unwrap_or(None);
        let marks = self.checkpoints.lock().get(&name);
        self.logs.lock().insert(name, KnownLog { folder, topic_id, marks });
    }

    fn folder(&self, name: &TopicPartition, clean: bool) -> Arc<Folder> {
        Folder::new(self.disk.clone(), self.path.join(name.to_string()), self.open_files.clone(), clean)
            .into()
    }

    fn remove_folder(&self, path: PathBuf) -> Result<(), StorageError> {
        RemoveJob { disk: self.disk.clone(), path: Some(path) }.run()
    }

    /// Renames a log's folder, if it has one, and gives the new path.
    fn retire(&self, name: &TopicPartition, suffix: &str) -> Result<Option<PathBuf>, StorageError> {
        let Some(folder) = self.logs.lock().get(name).map(|log| log.folder.clone()) else { return Ok(None) };
        let path = self.path.join(names::retired(name, suffix));
        folder.set_retired(true);
        if let Err(error) = self.disk.rename(folder.path(), &path)
            && error.kind() != ErrorKind::NotFound
        {
            folder.set_retired(false);
            return Err(StorageError::io(folder.path(), "rename", error));
        }
        self.logs.lock().remove(name);
        Ok(Some(path))
    }
}

impl RemoveJob {
    pub fn run(self) -> Result<(), StorageError> {
        let Some(path) = self.path else { return Ok(()) };
        match self.disk.remove_dir(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.at(&path, "remove"),
        }
    }
}

/// The names of the folders in a log directory.
fn folders_in(disk: &dyn Disk, dir: &Path) -> Result<impl Iterator<Item = String> + use<>, StorageError> {
    Ok(disk.list(dir).at(dir, "list")?.into_iter().filter(|entry| entry.is_dir).map(|entry| entry.name))
}

fn partitions(
    logs: &BTreeMap<TopicPartition, KnownLog>,
) -> impl Iterator<Item = (&TopicPartition, &KnownLog)> {
    logs.iter().filter(|(name, _)| !is_metadata_log(name))
}

fn parse_broker_epoch(clean_shutdown: &[u8]) -> Option<BrokerEpoch> {
    BrokerEpoch::known(
        serde_json::from_slice::<serde_json::Value>(clean_shutdown).ok()?["brokerEpoch"].as_i64()?,
    )
}
