//! Reads the small files that hold settings and keys.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::limits::settings::MAX_FILE_BYTES;

/// A small text file, in any encoding that a properties file may have. An error continues a sentence about the file.
pub fn read_text(path: &Path) -> Result<String, String> {
    read_bytes(path).map(|bytes| decode_text(&bytes))
}

pub fn read_bytes(path: &Path) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot be read: {error}."))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(format!("is larger than {MAX_FILE_BYTES} bytes, which no file of settings or keys is."));
    }
    Ok(bytes)
}

/// Takes UTF-8, or UTF-16 with its mark, as editors write them; anything else as Latin-1, as Java does.
pub fn decode_text(bytes: &[u8]) -> String {
    let utf16 = |units: &[u8], read: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&units.as_chunks().0.iter().copied().map(read).collect::<Vec<_>>())
    };
    match bytes {
        [0xff, 0xfe, units @ ..] => utf16(units, u16::from_le_bytes),
        [0xfe, 0xff, units @ ..] => utf16(units, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, text @ ..] | text => match str::from_utf8(text) {
            Ok(text) => text.to_owned(),
            Err(_) => text.iter().copied().map(char::from).collect(),
        },
    }
}
