//! Disk space that is held back, so that Raft can still write when everything else has filled the disk.
//!
//! It is a plain file in the metadata directory's root, where Kafka looks only at folders.

use std::io::{self, IoSlice};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use klamm_config::limits::quorum::{RESERVE_BYTES, RESERVE_STEP_BYTES};
use rustix::fs::{FallocateFlags, fallocate};

use crate::error::IoContext;
use crate::{Disk, DiskFile, OpenMode, StorageError};

const FILE_NAME: &str = ".klamm-reserve";

/// Every call blocks.
#[derive(Debug, Clone)]
pub struct Reserve {
    disk: Arc<dyn Disk>,
    path: PathBuf,
}

impl Reserve {
    pub fn new(disk: Arc<dyn Disk>, dir: &Path) -> Self {
        Self { disk, path: dir.join(FILE_NAME) }
    }

    /// Runs `write`, and runs it again with a little more of the reserve for as long as the disk is full.
    pub fn cover<T>(&self, mut write: impl FnMut() -> Result<T, StorageError>) -> Result<T, StorageError> {
        loop {
            match write() {
                Err(error) if error.is_disk_full() && self.release().unwrap_or(false) => {}
                outcome => return outcome,
            }
        }
    }

    /// Grows the file to its full size, unless that would take more than half of the free space.
    pub fn refill(&self) -> Result<(), StorageError> {
        let path = &self.path;
        let file = self.disk.open(path, OpenMode::Create).at(path, "create")?;
        let held = file.size_bytes().at(path, "measure")?;
        let missing = RESERVE_BYTES.saturating_sub(held);
        if missing > 0 && self.disk.space(path).at(path, "measure")?.1 >= 2 * missing {
            occupy(&*file, held, missing).at(path, "grow")?;
        }
        Ok(())
    }

    /// Says whether there was anything left to release.
    fn release(&self) -> io::Result<bool> {
        let file = self.disk.open(&self.path, OpenMode::Write)?;
        let held = file.size_bytes()?;
        if held == 0 {
            return Ok(false);
        }
        let left_bytes = held.saturating_sub(RESERVE_STEP_BYTES);
        file.truncate(left_bytes)?;
        // A journalling file system hands freed blocks out again only once their release is committed.
        file.sync()?;
        tracing::warn!(reserve = ?self.path, left_bytes, "the metadata disk is full, so Raft draws on its reserve");
        Ok(true)
    }
}

/// Allocates without writing where the file system can, so that no later fsync waits for the zeros.
fn occupy(file: &dyn DiskFile, position: u64, bytes: u64) -> io::Result<()> {
    if file.as_fd().is_some_and(|fd| fallocate(fd, FallocateFlags::empty(), position, bytes).is_ok()) {
        return Ok(());
    }
    file.write_all_at(&mut [IoSlice::new(&vec![0; bytes as usize])], position)
}
