//! Whether a directory's file system still answers. Each call is counted while it is under way.

use std::any::Any;
use std::io::{self, IoSlice};
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use klamm_config::limits::actors::LOOKS_PER_STALL;
use klamm_storage::{DirEntry, Disk, DiskFile, OpenMode};
use tokio::sync::watch;

#[derive(Debug, Default)]
pub(crate) struct Pulse {
    /// New calls go to one count, so the other can only fall. When it has reached 0, the two change places.
    calls: [AtomicUsize; 2],
    current: AtomicUsize,
    looks_in_vain: AtomicU32,
    is_hung: watch::Sender<bool>,
}

#[derive(Debug)]
struct Watched<T: ?Sized> {
    inner: Arc<T>,
    pulse: Arc<Pulse>,
}

struct UnderWay<'a>(&'a AtomicUsize);

impl Pulse {
    /// The same files, with their calls counted.
    pub(super) fn watch(self: &Arc<Self>, files: &Arc<dyn Disk>) -> Arc<dyn Disk> {
        Arc::new(Watched { inner: files.clone(), pulse: self.clone() })
    }

    /// For the watchdog. Gives whether it is hung, if that has changed.
    pub fn look(&self) -> Option<bool> {
        let older = self.current.load(Relaxed) ^ 1;
        let is_hung = if self.calls[older].load(Relaxed) == 0 {
            self.current.store(older, Relaxed);
            self.looks_in_vain.store(0, Relaxed);
            false
        } else {
            self.looks_in_vain.fetch_add(1, Relaxed) + 1 >= LOOKS_PER_STALL
        };
        self.is_hung.send_if_modified(|was| std::mem::replace(was, is_hung) != is_hung).then_some(is_hung)
    }

    pub fn is_hung(&self) -> bool {
        *self.is_hung.borrow()
    }

    pub async fn answers(&self) {
        drop(self.is_hung.subscribe().wait_for(|is_hung| !is_hung).await);
    }

    /// `None` as soon as the disk counts as hung.
    pub async fn unless_hung<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let hangs = async { drop(self.is_hung.subscribe().wait_for(|is_hung| *is_hung).await) };
        tokio::select! {
            biased;
            () = hangs => None,
            outcome = work => Some(outcome),
        }
    }
}

impl<T: ?Sized> Watched<T> {
    fn call<R>(&self, call: impl FnOnce(&T) -> R) -> R {
        let count = &self.pulse.calls[self.pulse.current.load(Relaxed)];
        count.fetch_add(1, Relaxed);
        let _under_way = UnderWay(count);
        call(&self.inner)
    }
}

impl Drop for UnderWay<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl Disk for Watched<dyn Disk> {
    fn open(&self, path: &Path, mode: OpenMode) -> io::Result<Arc<dyn DiskFile>> {
        Ok(Arc::new(Watched { inner: self.call(|disk| disk.open(path, mode))?, pulse: self.pulse.clone() }))
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<DirEntry>> {
        self.call(|disk| disk.list(dir))
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        self.call(|disk| disk.create_dir(path))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.call(|disk| disk.rename(from, to))
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        self.call(|disk| disk.remove_file(path))
    }

    /// It is many calls, and takes long for a large log.
    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        self.inner.remove_dir(path)
    }

    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        self.call(|disk| disk.sync_dir(path))
    }

    fn lock(&self, path: &Path) -> io::Result<Box<dyn Any + Send + Sync>> {
        self.call(|disk| disk.lock(path))
    }

    fn space(&self, path: &Path) -> io::Result<(u64, u64)> {
        self.call(|disk| disk.space(path))
    }
}

impl DiskFile for Watched<dyn DiskFile> {
    fn size_bytes(&self) -> io::Result<u64> {
        self.call(|file| file.size_bytes())
    }

    fn modified_ms(&self) -> Option<i64> {
        self.call(|file| file.modified_ms())
    }

    fn read_exact_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        self.call(|file| file.read_exact_at(buffer, position))
    }

    fn write_all_at(&self, parts: &mut [IoSlice<'_>], position: u64) -> io::Result<()> {
        self.call(|file| file.write_all_at(parts, position))
    }

    fn truncate(&self, size_bytes: u64) -> io::Result<()> {
        self.call(|file| file.truncate(size_bytes))
    }

    fn sync(&self) -> io::Result<()> {
        self.call(|file| file.sync())
    }

    fn send_to(&self, socket: BorrowedFd<'_>, position: u64, count: usize) -> io::Result<usize> {
        self.call(|file| file.send_to(socket, position, count))
    }

    fn as_fd(&self) -> Option<BorrowedFd<'_>> {
        self.inner.as_fd()
    }
}
