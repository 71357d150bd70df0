//! Asks the kernel what can be read without waiting for the disk.

use std::io::{self, IoSliceMut};
use std::os::fd::{AsRawFd, BorrowedFd};

use rustix::io::{Errno, ReadWriteFlags};

/// The same number on every architecture, since Linux 6.5.
const SYS_CACHESTAT: libc::c_long = 451;

/// Without `cachestat`, one byte is tried at this distance, which is the kernel's usual read-ahead.
const PROBE_DISTANCE_BYTES: usize = 128 << 10;

pub fn holds(fd: BorrowedFd<'_>, position: u64, len: u64) -> bool {
    let Some(last) = len.checked_sub(1).map(|rest| position + rest) else { return true };
    // SAFETY: `sysconf` has no preconditions.
    let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64;
    match cached_pages(fd, position, len) {
        Some(pages) => pages > last / page_bytes - position / page_bytes,
        None => (position..last)
            .step_by(PROBE_DISTANCE_BYTES)
            .chain([last])
            .all(|probe| read(fd, &mut [0], probe).unwrap_or(false)),
    }
}

/// Fills `buffer` and says true, or says false if that would mean waiting or the file system cannot tell.
pub fn read(fd: BorrowedFd<'_>, buffer: &mut [u8], position: u64) -> io::Result<bool> {
    let wanted = buffer.len();
    match rustix::io::preadv2(fd, &mut [IoSliceMut::new(buffer)], position, ReadWriteFlags::NOWAIT) {
        Ok(read) => Ok(read == wanted),
        Err(Errno::AGAIN | Errno::INTR | Errno::OPNOTSUPP | Errno::NOSYS) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// Has the kernel drop the clean pages of a range, so that a scan pushes nothing else out.
pub fn forget(fd: BorrowedFd<'_>, position: u64, len: u64) {
    if let Some(len) = std::num::NonZeroU64::new(len) {
        let _only_advice = rustix::fs::fadvise(fd, position, Some(len), rustix::fs::Advice::DontNeed);
    }
}

fn cached_pages(fd: BorrowedFd<'_>, position: u64, len: u64) -> Option<u64> {
    let range = [position, len];
    let mut counts = [0u64; 5];
    // SAFETY: `struct cachestat_range` is two u64 and `struct cachestat` is five. Both arrays outlive the call.
    let status =
        unsafe { libc::syscall(SYS_CACHESTAT, fd.as_raw_fd(), range.as_ptr(), counts.as_mut_ptr(), 0) };
    // An overlay file system counts no pages at all, because they belong to the file beneath.
    (status == 0 && counts[0] > 0).then_some(counts[0])
}
