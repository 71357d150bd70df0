//! The LZ4 frame format, as far as Kafka's Java consumer reads it: independent blocks and an end mark.

use lz4::block::CompressionMode;
use lz4_flex::block::{self, DecompressError};
use twox_hash::XxHash32;

use super::output::Output;
use super::{Codec, CorruptBatch};

const MAGIC: u32 = 0x184d_2204;

const VERSION_1: u8 = 0x40;
const INDEPENDENT_BLOCKS: u8 = 0x20;
const BLOCK_CHECKSUMS: u8 = 0x10;
const CONTENT_SIZE: u8 = 0x08;
const CONTENT_CHECKSUM: u8 = 0x04;

/// In a block's size: the block is stored as it is.
const STORED: u32 = 1 << 31;

/// The smallest block size of the format, and the one that Kafka writes.
const BLOCK_BYTES: usize = 64 << 10;
const BLOCK_SIZE_CODE: u8 = 0x40;

/// Kafka takes this level for the fast compressor, and any other for the thorough one.
pub(super) const FAST_LEVEL: i32 = 9;

pub(super) fn compress(plain: &[u8], level: i32) -> Vec<u8> {
    let descriptor = [VERSION_1 | INDEPENDENT_BLOCKS, BLOCK_SIZE_CODE];
    let mut out = [&MAGIC.to_le_bytes()[..], &descriptor, &[descriptor_checksum(&descriptor)]].concat();
    for chunk in plain.chunks(BLOCK_BYTES) {
        let start = out.len() + 4;
        out.resize(start + block::get_maximum_output_size(chunk.len()), 0);
        let size = compress_block(chunk, level, &mut out[start..]).expect("there is room for the worst case");
        let size_field = if size < chunk.len() {
            out.truncate(start + size);
            size as u32
        } else {
            out.truncate(start);
            out.extend_from_slice(chunk);
            chunk.len() as u32 | STORED
        };
        out[start - 4..start].copy_from_slice(&size_field.to_le_bytes());
    }
    out.extend_from_slice(&[0; 4]);
    out
}

pub(super) fn decompress(mut input: &[u8], output: &mut Output<'_, '_>) -> Result<(), CorruptBatch> {
    let (flags, max_block_bytes) = take_descriptor(&mut input)?;
    loop {
        let size_field = take_u32(&mut input)?;
        let size = (size_field & !STORED) as usize;
        if size == 0 {
            break;
        }
        if size > max_block_bytes {
            return Err(Codec::Lz4.broken("a block is larger than its frame allows"));
        }
        let data = take(&mut input, size)?;
        if flags & BLOCK_CHECKSUMS != 0 && take_u32(&mut input)? != XxHash32::oneshot(0, data) {
            return Err(Codec::Lz4.broken("a block's checksum is wrong"));
        }
        match size_field & STORED {
            0 => decompress_block(data, max_block_bytes, output)?,
            _ => output.extend(data)?,
        }
    }
    // Kafka does not verify this checksum either: the batch has its own.
    if flags & CONTENT_CHECKSUM != 0 {
        take_u32(&mut input)?;
    }
    Ok(())
}

fn compress_block(plain: &[u8], level: i32, room: &mut [u8]) -> Option<usize> {
    match level {
        FAST_LEVEL => block::compress_into(plain, room).ok(),
        _ => {
            lz4::block::compress_to_buffer(plain, Some(CompressionMode::HIGHCOMPRESSION(level)), false, room)
                .ok()
        }
    }
}

/// Gives the frame's flags and its largest block size.
fn take_descriptor(input: &mut &[u8]) -> Result<(u8, usize), CorruptBatch> {
    if take_u32(input)? != MAGIC {
        return Err(Codec::Lz4.broken("it is not an LZ4 frame"));
    }
    let has_content_size = input.first().is_some_and(|flags| flags & CONTENT_SIZE != 0);
    let descriptor = take(input, if has_content_size { 10 } else { 2 })?;
    let (flags, size_code) = (descriptor[0], descriptor[1]);
    if take(input, 1)? != [descriptor_checksum(descriptor)] {
        return Err(Codec::Lz4.broken("the frame descriptor's checksum is wrong"));
    }
    if flags & INDEPENDENT_BLOCKS == 0 {
        return Err(Codec::Lz4.broken("its blocks are linked, which Java consumers cannot read"));
    }
    let optional = INDEPENDENT_BLOCKS | BLOCK_CHECKSUMS | CONTENT_SIZE | CONTENT_CHECKSUM;
    if flags & !optional != VERSION_1 || !matches!(size_code, 0x40 | 0x50 | 0x60 | 0x70) {
        return Err(Codec::Lz4.broken("the frame has an unknown version, option or block size"));
    }
    Ok((flags, BLOCK_BYTES << (2 * ((size_code - BLOCK_SIZE_CODE) >> 4))))
}

/// Some clients declare 4 MiB blocks and send small ones, so room is made only as a block proves to need it.
fn decompress_block(
    data: &[u8],
    max_block_bytes: usize,
    output: &mut Output<'_, '_>,
) -> Result<(), CorruptBatch> {
    let mut room_bytes = (data.len() * 4).clamp(BLOCK_BYTES, max_block_bytes);
    loop {
        match block::decompress_into(data, output.room(room_bytes)) {
            Ok(made) => return output.commit(made),
            Err(DecompressError::OutputTooSmall { .. }) if room_bytes < max_block_bytes => {
                output.allow(room_bytes)?;
                room_bytes = (room_bytes * 4).min(max_block_bytes);
            }
            Err(error) => return Err(Codec::Lz4.broken(error)),
        }
    }
}

fn descriptor_checksum(descriptor: &[u8]) -> u8 {
    (XxHash32::oneshot(0, descriptor) >> 8) as u8
}

fn take<'a>(input: &mut &'a [u8], bytes: usize) -> Result<&'a [u8], CorruptBatch> {
    input.split_off(..bytes).ok_or_else(|| Codec::Lz4.broken("the frame ends before its end mark"))
}

fn take_u32(input: &mut &[u8]) -> Result<u32, CorruptBatch> {
    take(input, 4).map(|mut field| bytes::Buf::get_u32_le(&mut field))
}
