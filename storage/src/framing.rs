//! The frame of a producer snapshot and of bookmarks: a version, a CRC-32C of the contents, and the contents.

use bytes::{Buf, BufMut};

const PREFIX_BYTES: usize = 6;

pub fn frame(version: u16, content_bytes: usize, fill: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut out = Vec::with_capacity(PREFIX_BYTES + content_bytes);
    out.put_u16(version);
    out.put_u32(0);
    fill(&mut out);
    let checksum = crc32c::crc32c(&out[PREFIX_BYTES..]);
    out[size_of::<u16>()..PREFIX_BYTES].copy_from_slice(&checksum.to_be_bytes());
    out
}

/// `None` if the file is damaged, or of another version.
pub fn contents(version: u16, mut bytes: &[u8]) -> Option<&[u8]> {
    let (stated, checksum) = (bytes.try_get_u16().ok()?, bytes.try_get_u32().ok()?);
    (stated == version && checksum == crc32c::crc32c(bytes)).then_some(bytes)
}
