//! The real file system.

use std::any::Any;
use std::fs::{self, File};
use std::io::{self, IoSlice};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use super::{DirEntry, Disk, DiskFile, OpenMode};

#[derive(Debug, Clone, Copy, Default)]
pub struct OsDisk;

impl Disk for OsDisk {
    fn open(&self, path: &Path, mode: OpenMode) -> io::Result<Arc<dyn DiskFile>> {
        Ok(Arc::new(open(path, mode)?))
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<DirEntry>> {
        let describe = |entry: io::Result<fs::DirEntry>| {
            let entry = entry?;
            let kind = entry.file_type()?;
            let is_dir = kind.is_dir() || kind.is_symlink() && entry.path().is_dir();
            Ok(DirEntry { name: entry.file_name().to_string_lossy().into_owned(), is_dir })
        };
        fs::read_dir(dir)?.map(describe).collect()
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        fs::create_dir(path).or_else(|error| if path.is_dir() { Ok(()) } else { Err(error) })
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        fs::remove_dir_all(path)
    }

    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        File::open(path)?.sync_all()
    }

    fn lock(&self, path: &Path) -> io::Result<Box<dyn Any + Send + Sync>> {
        let file = open(path, OpenMode::Create)?;
        set_lock(&file, libc::F_WRLCK)?;
        Ok(Box::new(Lock(file)))
    }

    fn space(&self, path: &Path) -> io::Result<(u64, u64)> {
        let stats = rustix::fs::statvfs(path)?;
        Ok((stats.f_blocks.saturating_mul(stats.f_frsize), stats.f_bavail.saturating_mul(stats.f_frsize)))
    }
}

impl DiskFile for File {
    fn size_bytes(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn modified_ms(&self) -> Option<i64> {
        Some(self.metadata().ok()?.modified().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?.as_millis()
            as i64)
    }

    fn read_exact_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        FileExt::read_exact_at(self, buffer, position)
    }

    fn write_all_at(&self, mut parts: &mut [IoSlice<'_>], mut position: u64) -> io::Result<()> {
        IoSlice::advance_slices(&mut parts, 0);
        while !parts.is_empty() {
            // rustix passes on no more slices than the kernel takes.
            let written = rustix::io::retry_on_intr(|| rustix::io::pwritev(self, parts, position))?;
            if written == 0 {
                return Err(io::ErrorKind::WriteZero.into());
            }
            position += written as u64;
            IoSlice::advance_slices(&mut parts, written);
        }
        Ok(())
    }

    fn truncate(&self, size_bytes: u64) -> io::Result<()> {
        self.set_len(size_bytes)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }

    fn as_fd(&self) -> Option<BorrowedFd<'_>> {
        Some(AsFd::as_fd(self))
    }
}

fn open(path: &Path, mode: OpenMode) -> io::Result<File> {
    File::options()
        .read(true)
        .write(mode != OpenMode::Read)
        .create(matches!(mode, OpenMode::Create | OpenMode::Truncate))
        .truncate(mode == OpenMode::Truncate)
        .open(path)
}

struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing would do, but a child between fork and exec shares the lock and would keep it a moment longer.
        let _ = set_lock(&self.0, libc::F_UNLCK);
    }
}

/// Java locks with `fcntl`, which `flock` would not notice. A lock that belongs to the open file, and not to the
/// process, conflicts with Java's and also with another node's in this process.
fn set_lock(file: &File, kind: libc::c_int) -> io::Result<()> {
    // SAFETY: `flock` holds only integers, and zeroes mean the whole file.
    let mut lock: libc::flock = unsafe { std::mem::zeroed() };
    lock.l_type = kind as libc::c_short;
    // SAFETY: the descriptor is open, and `lock` outlives the call.
    match unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLK, &raw const lock) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
