//! What can go wrong with a file.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use klamm_protocol::Offset;

/// A failure, with the file that it concerns.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{path:?}: {cause}")]
pub struct StorageError {
    path: PathBuf,
    cause: Cause,
}

#[derive(Debug, Clone, thiserror::Error)]
enum Cause {
    #[error("cannot {action}: {error}")]
    Io { action: &'static str, error: Arc<io::Error> },
    #[error("fsync failed, so what was written may be lost: {0}")]
    Sync(Arc<io::Error>),
    #[error("its meta.properties is gone, so the directory has been removed, emptied or unmounted")]
    Vanished,
    #[error("corrupt: {0}")]
    Corrupt(String),
    #[error("{0}")]
    Unusable(String),
    #[error("the segment was cut or removed while it was being read")]
    Superseded,
    #[error("its index of aborted transactions does not agree with its markers")]
    Misindexed(Offset),
}

impl StorageError {
    /// `action` completes the words "cannot ...".
    pub fn io(path: &Path, action: &'static str, error: io::Error) -> Self {
        Self { path: path.into(), cause: Cause::Io { action, error: Arc::new(error) } }
    }

    pub(crate) fn failed_sync(path: &Path, error: io::Error) -> Self {
        Self { path: path.into(), cause: Cause::Sync(Arc::new(error)) }
    }

    pub fn corrupt(path: &Path, what: impl fmt::Display) -> Self {
        Self { path: path.into(), cause: Cause::Corrupt(what.to_string()) }
    }

    /// The file is sound, but not ours to use as things stand.
    pub fn unusable(path: &Path, why: impl fmt::Display) -> Self {
        Self { path: path.into(), cause: Cause::Unusable(why.to_string()) }
    }

    pub(crate) fn vanished(dir: &Path) -> Self {
        Self { path: dir.into(), cause: Cause::Vanished }
    }

    pub(crate) fn superseded(path: &Path) -> Self {
        Self { path: path.into(), cause: Cause::Superseded }
    }

    pub(crate) fn misindexed(path: &Path, base: Offset) -> Self {
        Self { path: path.into(), cause: Cause::Misindexed(base) }
    }

    /// The base of a segment whose batches are sound, and whose indexes must be rebuilt.
    pub fn misindexed_segment(&self) -> Option<Offset> {
        if let Cause::Misindexed(base) = self.cause { Some(base) } else { None }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The file could be read, and its contents are wrong. Trying again will not help.
    pub fn is_corruption(&self) -> bool {
        matches!(self.cause, Cause::Corrupt(_))
    }

    /// The disk could not give these bytes. If that lasts, it is as good as corruption.
    pub(crate) fn is_unreadable(&self) -> bool {
        matches!(&self.cause, Cause::Io { action: "read", error } if error.raw_os_error() == Some(libc::EIO))
    }

    /// The same job may succeed once there is space.
    pub fn is_disk_full(&self) -> bool {
        matches!(self.io_kind(), Some(io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded))
    }

    /// Never try again after this: the kernel may have dropped the pages, and would then report success.
    pub(crate) fn is_failed_sync(&self) -> bool {
        matches!(self.cause, Cause::Sync(_))
    }

    /// Nothing in its log directory can be trusted any more.
    pub fn fails_directory(&self) -> bool {
        matches!(self.cause, Cause::Sync(_) | Cause::Vanished)
    }

    /// Nothing is wrong: the log has moved on since the job was made, and may be asked again.
    pub fn is_superseded(&self) -> bool {
        matches!(self.cause, Cause::Superseded)
    }

    /// The file system refused, whatever the file holds.
    pub fn is_io(&self) -> bool {
        self.io_kind().is_some()
    }

    pub fn is_not_found(&self) -> bool {
        self.io_kind() == Some(io::ErrorKind::NotFound)
    }

    fn io_kind(&self) -> Option<io::ErrorKind> {
        match &self.cause {
            Cause::Io { error, .. } => Some(error.kind()),
            _ => None,
        }
    }
}

/// Names the file and the action in an IO error.
pub(crate) trait IoContext<T> {
    fn at(self, path: &Path, action: &'static str) -> Result<T, StorageError>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn at(self, path: &Path, action: &'static str) -> Result<T, StorageError> {
        self.map_err(|error| StorageError::io(path, action, error))
    }
}
