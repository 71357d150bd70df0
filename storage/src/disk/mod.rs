//! The few things that storage asks of a file system.

mod held;
mod memory;
mod os;
pub(crate) mod page_cache;
mod whole_files;

use std::any::Any;
use std::fmt::Debug;
use std::io::{self, IoSlice};
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::sync::Arc;

pub(crate) use held::Held;
pub use memory::MemoryDisk;
pub use os::OsDisk;
pub(crate) use whole_files::{TEMPORARY_SUFFIX, read_text, remove_if_present, swap_in};
pub use whole_files::{create_dirs, read_file, replace_file, sync_dir};

/// A file system. Every call may block.
pub trait Disk: Debug + Send + Sync + 'static {
    fn open(&self, path: &Path, mode: OpenMode) -> io::Result<Arc<dyn DiskFile>>;
    fn list(&self, dir: &Path) -> io::Result<Vec<DirEntry>>;
    /// Creates a folder, which may exist already. Its parent must: a disk that has gone must not seem to be back.
    fn create_dir(&self, path: &Path) -> io::Result<()>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn remove_file(&self, path: &Path) -> io::Result<()>;
    /// Removes a folder with all that is in it.
    fn remove_dir(&self, path: &Path) -> io::Result<()>;
    /// Makes a folder's list of names durable.
    fn sync_dir(&self, path: &Path) -> io::Result<()>;
    /// Locks a file until the result is dropped. Fails with `WouldBlock` if it is locked already.
    fn lock(&self, path: &Path) -> io::Result<Box<dyn Any + Send + Sync>>;
    /// The total and the usable bytes of the file system that holds `path`.
    fn space(&self, path: &Path) -> io::Result<(u64, u64)>;
}

/// An open file. It has no cursor, so threads can share it.
pub trait DiskFile: Debug + Send + Sync + 'static {
    fn size_bytes(&self) -> io::Result<u64>;
    /// When it was last written, if the file system knows.
    fn modified_ms(&self) -> Option<i64> {
        None
    }
    fn read_exact_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()>;
    /// Writes all of `parts`, one after another. After a failure, any prefix may have been written.
    fn write_all_at(&self, parts: &mut [IoSlice<'_>], position: u64) -> io::Result<()>;
    fn truncate(&self, size_bytes: u64) -> io::Result<()>;
    /// Makes the contents and the size durable.
    fn sync(&self) -> io::Result<()>;
    /// Gives a socket up to `count` bytes without copying them, and says how many it took.
    fn send_to(&self, socket: BorrowedFd<'_>, mut position: u64, count: usize) -> io::Result<usize> {
        let file = self.as_fd().ok_or(io::ErrorKind::Unsupported)?;
        Ok(rustix::fs::sendfile(socket, file, Some(&mut position), count)?)
    }
    /// The descriptor, for `sendfile` and `mmap`, if this is a real file.
    fn as_fd(&self) -> Option<BorrowedFd<'_>>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OpenMode {
    Read,
    /// Read and write a file that exists.
    Write,
    /// Read and write, creating the file if it is missing.
    Create,
    /// Read and write a file that starts out empty, whatever was there.
    Truncate,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DirEntry {
    pub name: String,
    pub is_dir: bool,
}
