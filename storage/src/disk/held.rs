//! Bytes in memory, for code that reads files.

use std::io::{self, ErrorKind, IoSlice};
use std::ops::Range;
use std::os::fd::BorrowedFd;

use bytes::Bytes;

use super::DiskFile;

#[derive(Debug)]
pub struct Held(pub Vec<Bytes>);

impl Held {
    /// Those bytes, without a copy.
    pub fn slices(&self, range: Range<usize>) -> impl Iterator<Item = &[u8]> {
        let mut end = 0;
        self.0.iter().map(move |part| {
            let start = end;
            end += part.len();
            &part[range.start.clamp(start, end) - start..range.end.clamp(start, end) - start]
        })
    }
}

impl DiskFile for Held {
    fn size_bytes(&self) -> io::Result<u64> {
        Ok(self.0.iter().map(|part| part.len() as u64).sum())
    }

    fn read_exact_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        let mut filled = 0;
        for slice in self.slices(position as usize..position as usize + buffer.len()) {
            buffer[filled..filled + slice.len()].copy_from_slice(slice);
            filled += slice.len();
        }
        if filled == buffer.len() { Ok(()) } else { Err(ErrorKind::UnexpectedEof.into()) }
    }

    fn write_all_at(&self, _: &mut [IoSlice<'_>], _: u64) -> io::Result<()> {
        Err(ErrorKind::ReadOnlyFilesystem.into())
    }

    fn truncate(&self, _: u64) -> io::Result<()> {
        Err(ErrorKind::ReadOnlyFilesystem.into())
    }

    fn sync(&self) -> io::Result<()> {
        Err(ErrorKind::ReadOnlyFilesystem.into())
    }

    fn as_fd(&self) -> Option<BorrowedFd<'_>> {
        None
    }
}
