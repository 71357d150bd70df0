//! Kafka's four codecs, in the framings that its Java clients can read.

mod gzip;
mod lz4;
mod output;
mod snappy;
mod zstd;

use std::cell::Cell;
use std::fmt;

use bytes::Bytes;

use self::output::{Consumer, Output};
use super::CorruptBatch;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Codec {
    None = 0,
    Gzip = 1,
    Snappy = 2,
    Lz4 = 3,
    Zstd = 4,
}

/// A codec to write with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Compression {
    pub codec: Codec,
    /// As in `compression.CODEC.level`. Snappy has one level only.
    pub level: i32,
}

/// A thread keeps a buffer up to this size for its next batch. It holds an lz4 block and a usual record.
const KEPT_BUFFER_BYTES: usize = 1 << 20;

thread_local! {
    /// Scratch space only: nothing in it outlives a call.
    static BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

impl Codec {
    /// The codec that a value of `compression.type` names. `producer` names none.
    pub fn from_setting(name: &str) -> Option<Self> {
        (0..=Self::Zstd as u8).filter_map(Self::from_id).find(|codec| codec.name().eq_ignore_ascii_case(name))
    }

    pub fn from_id(id: u8) -> Option<Self> {
        [Self::None, Self::Gzip, Self::Snappy, Self::Lz4, Self::Zstd].get(usize::from(id)).copied()
    }

    fn name(self) -> &'static str {
        ["uncompressed", "gzip", "snappy", "lz4", "zstd"][self as usize]
    }

    #[cold]
    fn broken(self, reason: impl fmt::Display) -> CorruptBatch {
        CorruptBatch::Compressed { codec: self, reason: reason.to_string() }
    }
}

impl fmt::Display for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The codec at Kafka's default level.
impl From<Codec> for Compression {
    fn from(codec: Codec) -> Self {
        let level = match codec {
            Codec::Lz4 => lz4::FAST_LEVEL,
            Codec::Zstd => 3,
            _ => -1,
        };
        Self { codec, level }
    }
}

pub(super) fn compress(target: Compression, plain: Bytes) -> Bytes {
    match target.codec {
        Codec::None => plain,
        Codec::Gzip => gzip::compress(&plain, target.level).into(),
        Codec::Snappy => snappy::compress(&plain).into(),
        Codec::Lz4 => lz4::compress(&plain, target.level).into(),
        Codec::Zstd => zstd::compress(&plain, target.level).into(),
    }
}

/// Decompresses all of `input`, and stops as soon as that makes more than `limit_bytes`.
pub fn decompress(codec: Codec, input: &[u8], limit_bytes: usize) -> Result<Vec<u8>, CorruptBatch> {
    let mut plain = Vec::new();
    stream(codec, input, limit_bytes, &mut |piece| {
        plain.extend_from_slice(piece);
        Ok(piece.len())
    })?;
    Ok(plain)
}

/// Shows the decompressed bytes to `consumer` piece by piece, and says how many it never took.
pub(super) fn stream(
    codec: Codec,
    input: &[u8],
    limit_bytes: usize,
    consumer: Consumer<'_>,
) -> Result<usize, CorruptBatch> {
    let mut buffer = BUFFER.take();
    let outcome = stream_through(&mut buffer, codec, input, limit_bytes, consumer);
    if buffer.capacity() <= KEPT_BUFFER_BYTES {
        BUFFER.set(buffer);
    }
    outcome
}

pub(super) fn stream_through(
    buffer: &mut Vec<u8>,
    codec: Codec,
    input: &[u8],
    limit_bytes: usize,
    consumer: Consumer<'_>,
) -> Result<usize, CorruptBatch> {
    let mut output = Output::new(buffer, limit_bytes, consumer);
    match codec {
        Codec::None => output.extend(input),
        Codec::Gzip => gzip::decompress(input, &mut output),
        Codec::Snappy => snappy::decompress(input, &mut output),
        Codec::Lz4 => lz4::decompress(input, &mut output),
        Codec::Zstd => zstd::decompress(input, &mut output),
    }?;
    Ok(output.left_bytes())
}
