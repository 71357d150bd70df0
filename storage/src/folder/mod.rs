//! One log's folder, and what the log and its jobs must know of each other's work there.

mod names;

use std::io::{self, IoSlice};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use klamm_protocol::{Offset, TopicId};
use parking_lot::Mutex;

pub use self::names::{CLEANED_SUFFIX, DELETED_SUFFIX, LogFile, OURS_FILE, SUSPECT_FILE, SWAP_SUFFIX};
use crate::dir::OpenFiles;
use crate::disk::{read_text, remove_if_present, swap_in, sync_dir};
use crate::error::IoContext;
use crate::{Disk, DiskFile, OpenMode, StorageError};

/// Shared by a log, its jobs and its successors, for as long as the folder keeps its name.
#[derive(Debug)]
pub struct Folder {
    disk: Arc<dyn Disk>,
    path: PathBuf,
    pub open_files: Arc<OpenFiles>,
    truncations: AtomicU64,
    /// Rises before and after compacted segments take the place of others.
    swaps: AtomicU64,
    /// Only the latest cleaning that was planned may touch the files that it writes beside the log.
    cleanings: AtomicU64,
    /// Its name may now belong to another topic's log.
    retired: AtomicBool,
    /// Closed cleanly, and not opened since.
    clean: AtomicBool,
    /// A job has met a corrupt batch, and the log has not been proved whole since.
    suspect: AtomicBool,
    /// What this process knows to be synced, which may be more than the last checkpoint says.
    synced_end: AtomicI64,
    /// Keeps a flush that ends from crossing a truncation that begins.
    shortening: Mutex<()>,
    /// What this process has seen written. No crash can have torn that, so recovery does not cut it.
    written_end: AtomicI64,
    /// The kernel reports a lost write once only, so after that no sync in this folder proves anything.
    failed_sync: OnceLock<StorageError>,
}

impl Folder {
    pub fn new(disk: Arc<dyn Disk>, path: PathBuf, open_files: Arc<OpenFiles>, clean: bool) -> Self {
        Self {
            disk,
            path,
            open_files,
            truncations: 0.into(),
            swaps: 0.into(),
            cleanings: 0.into(),
            retired: false.into(),
            clean: clean.into(),
            suspect: false.into(),
            synced_end: 0.into(),
            shortening: Mutex::default(),
            written_end: 0.into(),
            failed_sync: OnceLock::new(),
        }
    }

    /// For a look at a folder from outside any [`crate::LogDir`].
    pub fn alone(disk: Arc<dyn Disk>, path: &Path) -> Arc<Self> {
        Self::new(disk, path.into(), OpenFiles::for_this_process().into(), false).into()
    }

    pub fn disk(&self) -> &dyn Disk {
        &*self.disk
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn path_of(&self, file: LogFile) -> PathBuf {
        self.path.join(file.name())
    }

    /// Where a file lies while its name has this suffix.
    pub fn path_aside(&self, file: LogFile, suffix: &str) -> PathBuf {
        self.path.join(file.name() + suffix)
    }

    /// Opens a file for reading, and gives its size too.
    pub fn open_measured(&self, file: LogFile) -> Result<(Arc<dyn DiskFile>, u64), StorageError> {
        let path = self.path_of(file);
        let opened = self.open_at(&path, OpenMode::Read)?;
        let size_bytes = opened.size_bytes().at(&path, "measure")?;
        Ok((opened, size_bytes))
    }

    pub fn open(&self, file: LogFile, mode: OpenMode) -> Result<Arc<dyn DiskFile>, StorageError> {
        self.open_at(&self.path_of(file), mode)
    }

    pub fn open_at(&self, path: &Path, mode: OpenMode) -> Result<Arc<dyn DiskFile>, StorageError> {
        self.check_name()?;
        let opened = self.disk.open(path, mode).at(path, "open")?;
        // A file that was opened before the folder lost its name is certainly this log's.
        self.check_name().map(|()| opened)
    }

    /// Writes into a file, which is created if need be. At position 0 it replaces what was there.
    pub fn write(&self, file: LogFile, position: u64, bytes: &[u8]) -> Result<(), StorageError> {
        let opened = self.open(file, if position == 0 { OpenMode::Truncate } else { OpenMode::Create })?;
        if bytes.is_empty() {
            return Ok(());
        }
        opened.write_all_at(&mut [IoSlice::new(bytes)], position).at(&self.path_of(file), "write")
    }

    pub fn replace(&self, file: LogFile, bytes: &[u8], sync: bool) -> Result<(), StorageError> {
        self.check_name()?;
        swap_in(self.disk(), &self.path_of(file), bytes, sync)
    }

    pub fn remove(&self, file: LogFile) -> Result<(), StorageError> {
        remove_if_present(self.disk(), &self.path_of(file))
    }

    /// Shortens a file durably.
    pub fn truncate(&self, file: LogFile, size_bytes: u64) -> Result<(), StorageError> {
        self.truncations.fetch_add(1, Ordering::SeqCst);
        self.open(file, OpenMode::Write)?.truncate(size_bytes).at(&self.path_of(file), "truncate")?;
        self.sync(file)
    }

    pub fn truncations(&self) -> u64 {
        self.truncations.load(Ordering::SeqCst)
    }

    /// While it stays the same, every segment's file has only grown.
    pub fn rewrites(&self) -> u64 {
        self.truncations() + self.swaps.load(Ordering::SeqCst)
    }

    pub fn note_swapping(&self) {
        self.swaps.fetch_add(1, Ordering::SeqCst);
    }

    pub fn begin_cleaning(&self) -> u64 {
        self.cleanings.fetch_add(1, Ordering::SeqCst) + 1
    }

    pub fn is_latest_cleaning(&self, number: u64) -> bool {
        self.cleanings.load(Ordering::SeqCst) == number && !self.is_retired()
    }

    pub fn sync(&self, file: LogFile) -> Result<(), StorageError> {
        self.open(file, OpenMode::Read)?
            .sync()
            .map_err(|error| StorageError::failed_sync(&self.path_of(file), error))
    }

    pub fn sync_names(&self) -> Result<(), StorageError> {
        sync_dir(self.disk(), &self.path)
    }

    /// Makes the folder's own name durable.
    pub fn sync_parent(&self) -> Result<(), StorageError> {
        sync_dir(self.disk(), self.path.parent().expect("a log's folder lies in a log directory"))
    }

    /// `None` if the file is missing, or was still being written when the power went.
    pub fn read_topic_id(&self) -> Result<Option<TopicId>, StorageError> {
        let path = self.path_of(LogFile::PartitionMetadata);
        let Some(text) = read_text(self.disk(), &path)? else { return Ok(None) };
        let text = text.trim_end_matches('\0');
        let id = text.lines().find_map(|line| line.strip_prefix("topic_id:")?.trim().parse().ok());
        if id.is_none() && text.len() >= partition_metadata(TopicId::ZERO).len() {
            return Err(StorageError::corrupt(&path, "it names no topic id"));
        }
        Ok(id)
    }

    pub fn write_topic_id(&self, id: TopicId) -> Result<(), StorageError> {
        self.replace(LogFile::PartitionMetadata, partition_metadata(id).as_bytes(), false)
    }

    pub fn is_clean(&self) -> bool {
        self.clean.load(Ordering::SeqCst)
    }

    pub fn set_clean(&self, clean: bool) {
        self.clean.store(clean, Ordering::SeqCst);
    }

    pub fn is_suspect(&self) -> bool {
        self.suspect.load(Ordering::SeqCst)
    }

    pub fn set_suspect(&self, suspect: bool) {
        self.suspect.store(suspect, Ordering::SeqCst);
    }

    pub fn clear_suspicion(&self) -> Result<(), StorageError> {
        self.set_suspect(false);
        remove_if_present(self.disk(), &self.path.join(SUSPECT_FILE))
    }

    /// Remembers a job's error if it was corruption, a failed read or a failed sync.
    pub fn note_failure(&self, error: &StorageError) {
        if (error.is_corruption() || error.is_unreadable()) && !self.suspect.swap(true, Ordering::SeqCst) {
            // A disk that cannot take the file leaves it to the scrubber to find the damage again.
            let _unwritable = self.disk.open(&self.path.join(SUSPECT_FILE), OpenMode::Create);
        }
        if error.is_failed_sync() {
            self.failed_sync.get_or_init(|| error.clone());
        }
    }

    pub fn check_no_sync_failed(&self) -> Result<(), StorageError> {
        self.failed_sync.get().cloned().map_or(Ok(()), Err)
    }

    pub fn synced_end(&self) -> Offset {
        Offset(self.synced_end.load(Ordering::SeqCst))
    }

    pub fn note_synced(&self, end: Offset) {
        self.synced_end.store(end.0, Ordering::SeqCst);
    }

    /// A flush can outlive its log. It proves nothing if a successor has cut the files since it saw `truncations`.
    pub fn note_flushed(&self, end: Offset, truncations: u64) {
        let _in_turn = self.shortening.lock();
        if self.truncations() == truncations {
            self.synced_end.fetch_max(end.0, Ordering::SeqCst);
        }
    }

    pub fn written_end(&self) -> Offset {
        Offset(self.written_end.load(Ordering::Acquire))
    }

    pub fn note_written(&self, end: Offset) {
        self.written_end.store(end.0, Ordering::Release);
    }

    /// The log is about to lose batches, and what is synced of it will end at `synced_end`.
    pub fn note_shortened(&self, synced_end: Offset) {
        let _in_turn = self.shortening.lock();
        self.note_synced(synced_end);
        self.truncations.fetch_add(1, Ordering::SeqCst);
    }

    pub fn set_retired(&self, retired: bool) {
        self.retired.store(retired, Ordering::SeqCst);
    }

    pub fn is_retired(&self) -> bool {
        self.retired.load(Ordering::SeqCst)
    }

    fn check_name(&self) -> Result<(), StorageError> {
        if self.is_retired() {
            let gone = io::Error::new(io::ErrorKind::NotFound, "the log has been deleted");
            return Err(StorageError::io(&self.path, "open", gone));
        }
        Ok(())
    }
}

fn partition_metadata(id: TopicId) -> String {
    format!("version: 0\ntopic_id: {id}")
}
