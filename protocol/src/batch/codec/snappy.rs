//! Snappy: one raw block, as librdkafka sends it, or the xerial library's framing, as Java does.

use super::output::Output;
use super::{Codec, CorruptBatch};

const XERIAL_MAGIC: &[u8] = b"\x82SNAPPY\0";
/// The magic, then the format's version and the oldest version that can read it.
const XERIAL_HEADER: &[u8] = b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01";
const XERIAL_BLOCK_BYTES: usize = 32 << 10;

/// Snappy's densest element takes 3 bytes and makes 64, so a block that claims more is lying.
const MAX_EXPANSION: usize = 22;

pub(super) fn compress(plain: &[u8]) -> Vec<u8> {
    let mut out = XERIAL_HEADER.to_vec();
    let mut encoder = snap::raw::Encoder::new();
    for block in plain.chunks(XERIAL_BLOCK_BYTES) {
        let start = out.len() + 4;
        out.resize(start + snap::raw::max_compress_len(block.len()), 0);
        let size = encoder.compress(block, &mut out[start..]).expect("there is room for the worst case");
        out[start - 4..start].copy_from_slice(&(size as u32).to_be_bytes());
        out.truncate(start + size);
    }
    out
}

pub(super) fn decompress(mut input: &[u8], output: &mut Output<'_, '_>) -> Result<(), CorruptBatch> {
    if !input.starts_with(XERIAL_MAGIC) {
        return decompress_block(input, output);
    }
    let cut_short = || Codec::Snappy.broken("a block is cut short");
    while !input.is_empty() {
        // Streams may be joined end to end, each with its own header.
        if input.starts_with(XERIAL_MAGIC) {
            input.split_off(..XERIAL_HEADER.len()).ok_or_else(cut_short)?;
            continue;
        }
        let (size, rest) = input.split_first_chunk().ok_or_else(cut_short)?;
        let (block, rest) =
            rest.split_at_checked(u32::from_be_bytes(*size) as usize).ok_or_else(cut_short)?;
        decompress_block(block, output)?;
        input = rest;
    }
    Ok(())
}

fn decompress_block(block: &[u8], output: &mut Output<'_, '_>) -> Result<(), CorruptBatch> {
    let claimed = snap::raw::decompress_len(block).map_err(|error| Codec::Snappy.broken(error))?;
    output.allow(claimed)?;
    if claimed > block.len().saturating_mul(MAX_EXPANSION) {
        return Err(Codec::Snappy.broken("a block claims more bytes than it can hold"));
    }
    let made = snap::raw::Decoder::new().decompress(block, output.room(claimed));
    output.commit(made.map_err(|error| Codec::Snappy.broken(error))?)
}
