//! The real disk, with a switch on the writes, syncs, reads and backlog of one topic's segments, and one on the metadata log.

use std::any::Any;
use std::io::{self, IoSlice};
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::sync::Arc;

use klamm_storage::{DirEntry, Disk, DiskFile, OpenMode, OsDisk};
use parking_lot::{Condvar, Mutex};

/// Only this topic is affected, and those whose names begin with it and `-`.
pub const TOPIC: &str = "orders";

#[derive(Debug, Default)]
pub struct SwitchedDisk {
    pub writes: Arc<Switch>,
    pub syncs: Arc<Switch>,
    pub reads: Arc<Switch>,
    /// Only those of threads other than the workers.
    pub sends: Arc<Switch>,
    pub metadata: Arc<Switch>,
    /// The path of each write that has passed a switch, in order.
    pub written: Arc<Mutex<Vec<String>>>,
}

#[derive(Debug, Default)]
pub struct Switch {
    /// With the number of calls that have reached it since it was set.
    state: Mutex<(Position, usize)>,
    moved: Condvar,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Position {
    #[default]
    Pass,
    Hold,
    Fail(io::ErrorKind),
}

#[derive(Debug)]
struct SwitchedFile {
    file: Arc<dyn DiskFile>,
    writes: Arc<Switch>,
    syncs: Arc<Switch>,
    reads: Arc<Switch>,
    sends: Arc<Switch>,
    path: String,
    written: Arc<Mutex<Vec<String>>>,
}

impl Switch {
    pub fn set(&self, position: Position) {
        *self.state.lock() = (position, 0);
        self.moved.notify_all();
    }

    pub fn calls(&self) -> usize {
        self.state.lock().1
    }

    fn pass(&self) -> io::Result<()> {
        let mut state = self.state.lock();
        state.1 += 1;
        self.moved.wait_while(&mut state, |(position, _)| *position == Position::Hold);
        match state.0 {
            Position::Fail(kind) => Err(kind.into()),
            _ => Ok(()),
        }
    }
}

impl Disk for SwitchedDisk {
    fn open(&self, path: &Path, mode: OpenMode) -> io::Result<Arc<dyn DiskFile>> {
        let (file, text) = (OsDisk.open(path, mode)?, path.to_string_lossy());
        let (writes, syncs, reads) = match &text {
            text if !text.ends_with(".log") => return Ok(file),
            text if text.contains(&format!("/{TOPIC}-")) => {
                (self.writes.clone(), self.syncs.clone(), self.reads.clone())
            }
            text if text.contains("/__cluster_metadata-") => {
                (self.metadata.clone(), self.metadata.clone(), Arc::default())
            }
            _ => return Ok(file),
        };
        Ok(Arc::new(SwitchedFile {
            file,
            writes,
            syncs,
            reads,
            sends: self.sends.clone(),
            path: text.into(),
            written: self.written.clone(),
        }))
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<DirEntry>> {
        OsDisk.list(dir)
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        OsDisk.create_dir(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        OsDisk.rename(from, to)
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        OsDisk.remove_file(path)
    }

    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        OsDisk.remove_dir(path)
    }

    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        OsDisk.sync_dir(path)
    }

    fn lock(&self, path: &Path) -> io::Result<Box<dyn Any + Send + Sync>> {
        OsDisk.lock(path)
    }

    fn space(&self, path: &Path) -> io::Result<(u64, u64)> {
        OsDisk.space(path)
    }
}

impl DiskFile for SwitchedFile {
    fn size_bytes(&self) -> io::Result<u64> {
        self.file.size_bytes()
    }

    fn read_exact_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        self.reads.pass()?;
        self.file.read_exact_at(buffer, position)
    }

    fn write_all_at(&self, parts: &mut [IoSlice<'_>], position: u64) -> io::Result<()> {
        if parts.iter().any(|part| !part.is_empty()) {
            self.writes.pass()?;
            self.written.lock().push(self.path.clone());
        }
        self.file.write_all_at(parts, position)
    }

    fn truncate(&self, size_bytes: u64) -> io::Result<()> {
        self.file.truncate(size_bytes)
    }

    fn sync(&self) -> io::Result<()> {
        self.syncs.pass()?;
        self.file.sync()
    }

    fn send_to(&self, socket: BorrowedFd<'_>, position: u64, count: usize) -> io::Result<usize> {
        if tokio::runtime::Handle::try_current().is_err() {
            self.sends.pass()?;
        }
        self.file.send_to(socket, position, count)
    }

    fn as_fd(&self) -> Option<BorrowedFd<'_>> {
        self.file.as_fd()
    }
}
