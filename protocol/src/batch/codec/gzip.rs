//! gzip, with any number of members.

use std::io::{Read, Write};

use flate2::bufread::MultiGzDecoder;
use flate2::write::GzEncoder;

use super::output::{Output, PIECE_BYTES};
use super::{Codec, CorruptBatch};

/// A negative level is zlib's default.
pub(super) fn compress(plain: &[u8], level: i32) -> Vec<u8> {
    let level = u32::try_from(level).map(|level| flate2::Compression::new(level.min(9))).unwrap_or_default();
    let mut encoder = GzEncoder::new(Vec::new(), level);
    encoder.write_all(plain).and_then(|()| encoder.finish()).expect("writing to memory cannot fail")
}

pub(super) fn decompress(input: &[u8], output: &mut Output<'_, '_>) -> Result<(), CorruptBatch> {
    let mut decoder = MultiGzDecoder::new(input);
    loop {
        match decoder.read(output.room(PIECE_BYTES)).map_err(|error| Codec::Gzip.broken(error))? {
            0 => return Ok(()),
            made => output.commit(made)?,
        }
    }
}
