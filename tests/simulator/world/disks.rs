//! A host's disks, each mounted at a folder of the root, and one process's way to them.

use std::any::Any;
use std::collections::BTreeMap;
use std::io::{self, ErrorKind, IoSlice};
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::sync::Arc;
use std::{fmt, mem};

use klamm_storage::{DirEntry, Disk, DiskFile, MemoryDisk, OpenMode};
use parking_lot::Mutex;

use super::Process;

pub struct Disks {
    mounts: Mutex<BTreeMap<&'static str, MemoryDisk>>,
    /// The most free space that is reported. Raft sets no reserve aside on a small disk, which saves time.
    size_bytes: u64,
}

#[derive(Clone)]
struct Access {
    disks: Arc<Disks>,
    /// `None` for a checker, which looks from outside.
    process: Option<Arc<Process>>,
}

#[derive(Debug)]
struct File(Access, Arc<dyn DiskFile>);

impl Disks {
    pub fn new(mounts: &[&'static str], size_bytes: u64) -> Arc<Self> {
        let disks = Self { mounts: Mutex::default(), size_bytes };
        mounts.iter().for_each(|mount| disks.replace(mount));
        Arc::new(disks)
    }

    pub fn at(&self, mount: &str) -> MemoryDisk {
        self.mounts.lock()[mount].clone()
    }

    /// Mounts an empty disk.
    pub fn replace(&self, mount: &'static str) {
        let disk = MemoryDisk::new();
        disk.create_dir(Path::new(mount)).and_then(|()| disk.sync_dir(Path::new("/"))).expect("it is sound");
        drop(mem::replace(self.mounts.lock().entry(mount).or_default(), disk));
    }

    pub fn seen_by(self: &Arc<Self>, process: &Arc<Process>) -> Arc<dyn Disk> {
        Arc::new(Access { disks: self.clone(), process: Some(process.clone()) })
    }

    pub fn seen_from_outside(self: &Arc<Self>) -> Arc<dyn Disk> {
        Arc::new(Access { disks: self.clone(), process: None })
    }
}

impl Access {
    fn disk_of(&self, path: &Path) -> io::Result<MemoryDisk> {
        let mounts = self.disks.mounts.lock();
        // The root belongs to no mount, and is only ever synced.
        let found = mounts.iter().find(|(mount, _)| path.starts_with(mount) || path == Path::new("/"));
        found.map(|(_, disk)| disk.clone()).ok_or(ErrorKind::NotFound.into())
    }

    fn to_change(&self, path: &Path) -> io::Result<MemoryDisk> {
        self.may_change().and_then(|()| self.disk_of(path))
    }

    fn may_change(&self) -> io::Result<()> {
        match &self.process {
            Some(process) if !process.lives_to_change_a_file() => {
                Err(io::Error::other("the process is dead"))
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("simulated disks")
    }
}

impl Disk for Access {
    fn open(&self, path: &Path, mode: OpenMode) -> io::Result<Arc<dyn DiskFile>> {
        let changes = matches!(mode, OpenMode::Create | OpenMode::Truncate);
        let disk = if changes { self.to_change(path) } else { self.disk_of(path) };
        Ok(Arc::new(File(self.clone(), disk?.open(path, mode)?)))
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<DirEntry>> {
        self.disk_of(dir)?.list(dir)
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        self.to_change(path)?.create_dir(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.process.iter().for_each(|process| process.note_renaming(to));
        self.to_change(from)?.rename(from, to)
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        self.to_change(path)?.remove_file(path)
    }

    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        self.to_change(path)?.remove_dir(path)
    }

    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        self.to_change(path)?.sync_dir(path)
    }

    /// A host runs one process at a time, and a dead one holds nothing.
    fn lock(&self, _: &Path) -> io::Result<Box<dyn Any + Send + Sync>> {
        Ok(Box::new(()))
    }

    fn space(&self, path: &Path) -> io::Result<(u64, u64)> {
        let (_, free_bytes) = self.disk_of(path)?.space(path)?;
        Ok((self.disks.size_bytes, free_bytes.min(self.disks.size_bytes)))
    }
}

impl DiskFile for File {
    fn size_bytes(&self) -> io::Result<u64> {
        self.1.size_bytes()
    }

    fn read_exact_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        self.1.read_exact_at(buffer, position)
    }

    fn write_all_at(&self, parts: &mut [IoSlice<'_>], position: u64) -> io::Result<()> {
        self.0.may_change().and_then(|()| self.1.write_all_at(parts, position))
    }

    fn truncate(&self, size_bytes: u64) -> io::Result<()> {
        self.0.may_change().and_then(|()| self.1.truncate(size_bytes))
    }

    fn sync(&self) -> io::Result<()> {
        self.0.may_change().and_then(|()| self.1.sync())
    }

    fn as_fd(&self) -> Option<BorrowedFd<'_>> {
        None
    }
}
