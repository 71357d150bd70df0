//! Bytes in memory, for code that reads files.

use std::io::{self, ErrorKind, IoSlice};
use std::os::fd::BorrowedFd;

use bytes::Bytes;

use super::DiskFile;

#[derive(Debug)]
pub struct Held(pub Bytes);

impl DiskFile for Held {
    fn size_bytes(&self) -> io::Result<u64> {
        Ok(self.0.len() as u64)
    }

    fn read_exact_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        let wanted = self.0.get(position as usize..).and_then(|rest| rest.get(..buffer.len()));
        buffer.copy_from_slice(wanted.ok_or(ErrorKind::UnexpectedEof)?);
        Ok(())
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
