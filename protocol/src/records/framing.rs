//! The three numbers before a record of the metadata log or of `__remote_log_metadata`.

use bytes::Bytes;

use super::unreadable;
use crate::wire::value::{read_varint, write_varint};
use crate::wire::{DecodeError, Malformed};

const FRAME_VERSION: u32 = 1;

pub(super) fn frame(type_id: u32, version: i16) -> Vec<u8> {
    let mut frame = Vec::new();
    for number in [FRAME_VERSION, type_id, version as u32] {
        write_varint(number, &mut |bytes| frame.extend_from_slice(bytes));
    }
    frame
}

/// The record's type and version. An error calls it `what`.
pub(super) fn take_frame(value: &mut Bytes, what: &'static str) -> Result<(u32, i16), DecodeError> {
    let mut number = || read_varint(value).map_err(|cause| unreadable(what, cause));
    let (frame_version, type_id, version) = (number()?, number()?, number()?);
    match (frame_version, i16::try_from(version)) {
        (FRAME_VERSION, Ok(version)) => Ok((type_id, version)),
        _ => Err(unreadable(what, Malformed::UnknownVersion)),
    }
}
