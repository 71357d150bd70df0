//! A segment's `.log` file, as the log and its jobs share it.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use klamm_config::limits::storage::MAX_VERIFIED_RANGES;
use klamm_protocol::Offset;
use parking_lot::Mutex;

use crate::dir::FileSlot;
use crate::folder::{Folder, LogFile};
use crate::{DiskFile, OpenMode, StorageError};

#[derive(Debug)]
pub struct SegmentFile {
    folder: Arc<Folder>,
    base: Offset,
    slot: Arc<FileSlot>,
    /// This process has neither written nor checked the bytes below this position, apart from `verified`.
    inherited_bytes: u64,
    verified: Mutex<Vec<Range<u64>>>,
    /// The log has cut or removed the file, under any job that still holds this.
    superseded: AtomicBool,
    /// A transaction's batch has been seen among the inherited bytes.
    has_transactions: AtomicBool,
    aborts_checked: AtomicBool,
}

impl SegmentFile {
    pub fn new(folder: &Arc<Folder>, base: Offset, inherited_bytes: u64) -> Arc<Self> {
        let (slot, verified, superseded, has_transactions, aborts_checked) = Default::default();
        Arc::new(Self {
            folder: folder.clone(),
            base,
            slot,
            inherited_bytes,
            verified,
            superseded,
            has_transactions,
            aborts_checked,
        })
    }

    /// What stands for this file once it has been cut to `size_bytes`.
    pub fn shortened(&self, size_bytes: u64) -> Arc<Self> {
        Self::new(&self.folder, self.base, self.inherited_bytes.min(size_bytes))
    }

    pub fn supersede(&self) {
        self.superseded.store(true, SeqCst);
    }

    pub fn is_superseded(&self) -> bool {
        self.superseded.load(SeqCst) || self.folder.is_retired()
    }

    pub fn folder(&self) -> &Arc<Folder> {
        &self.folder
    }

    pub fn base(&self) -> Offset {
        self.base
    }

    pub fn path(&self) -> PathBuf {
        self.folder.path_of(LogFile::Records(self.base))
    }

    /// The file, if that takes no IO.
    pub fn if_open(&self) -> Option<Arc<dyn DiskFile>> {
        self.slot.get()
    }

    pub fn open(&self) -> Result<Arc<dyn DiskFile>, StorageError> {
        if let Some(file) = self.slot.get() {
            return Ok(file);
        }
        let file = self.folder.open(LogFile::Records(self.base), OpenMode::Write)?;
        self.folder.open_files.admit(&self.slot, &file);
        Ok(file)
    }

    pub fn note_transaction_at(&self, position: u64) {
        if position < self.inherited_bytes {
            self.has_transactions.store(true, SeqCst);
        }
    }

    /// Whether its aborts are known only from a file that this process did not write.
    pub fn has_inherited_aborts(&self) -> bool {
        self.inherited_bytes > 0 && !self.aborts_checked.load(SeqCst)
    }

    /// Until a reader meets a transaction, they matter to nobody.
    pub fn awaits_abort_check(&self) -> bool {
        self.has_inherited_aborts() && self.has_transactions.load(SeqCst)
    }

    pub fn note_aborts_checked(&self) {
        self.aborts_checked.store(true, SeqCst);
    }

    /// How far from `position` on the checksums are known to be right.
    pub fn verified_until(&self, position: u64) -> u64 {
        let reached = self
            .verified
            .lock()
            .iter()
            .find(|range| range.contains(&position))
            .map_or(position, |range| range.end);
        if reached >= self.inherited_bytes { u64::MAX } else { reached }
    }

    pub fn mark_verified(&self, mut fresh: Range<u64>) {
        let mut ranges = self.verified.lock();
        ranges.retain(|range| {
            let apart = range.end < fresh.start || fresh.end < range.start;
            if !apart {
                fresh = fresh.start.min(range.start)..fresh.end.max(range.end);
            }
            apart
        });
        if ranges.len() == MAX_VERIFIED_RANGES {
            ranges.remove(0);
        }
        ranges.push(fresh);
    }
}
