//! The syntax of Java's properties files.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::str::Chars;

use crate::limits::settings::MAX_FILE_BYTES;

const BLANKS: [char; 3] = [' ', '\t', '\x0c'];

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Property {
    /// Where it begins, counted from 1.
    pub line: usize,
    pub key: String,
    pub value: String,
}

/// The line of a `\u` that lacks its four hexadecimal digits, which is the only possible error.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct BadEscape(pub usize);

/// Takes UTF-8, or UTF-16 with its mark, as editors write them; anything else as Latin-1, as Java does.
pub(crate) fn decode(bytes: &[u8]) -> String {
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

pub(crate) fn parse(text: &str) -> Result<Vec<Property>, BadEscape> {
    let text = text.replace("\r\n", "\n");
    let mut lines = text.split(['\n', '\r']).map(|line| line.trim_start_matches(BLANKS)).zip(1..);
    let mut properties = Vec::new();
    while let Some((mut part, line)) = lines.next() {
        if part.starts_with(['#', '!']) {
            continue;
        }
        let mut joined = String::new();
        while let Some(start) = continued(part) {
            joined.push_str(start);
            part = lines.next().map_or("", |(next, _)| next);
        }
        joined.push_str(part);
        if !joined.is_empty() {
            let (key, value) = split(&joined);
            let (key, value) = unescape(key).zip(unescape(value)).ok_or(BadEscape(line))?;
            properties.push(Property { line, key, value });
        }
    }
    Ok(properties)
}

/// The line without its last backslash, if that one is not itself escaped.
fn continued(line: &str) -> Option<&str> {
    let backslashes = line.len() - line.trim_end_matches('\\').len();
    (backslashes % 2 == 1).then(|| &line[..line.len() - 1])
}

/// The key ends at the first blank, `=` or `:` that is not escaped.
fn split(line: &str) -> (&str, &str) {
    let mut escaped = false;
    let end = line.find(|c| {
        let ends = !escaped && (c == '=' || c == ':' || BLANKS.contains(&c));
        escaped = !escaped && c == '\\';
        ends
    });
    let (key, rest) = line.split_at(end.unwrap_or(line.len()));
    let rest = rest.trim_start_matches(BLANKS);
    (key, rest.strip_prefix(['=', ':']).unwrap_or(rest).trim_start_matches(BLANKS))
}

/// Works in UTF-16, because two escapes may make one character.
fn unescape(text: &str) -> Option<String> {
    let mut units = Vec::with_capacity(text.len());
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        let c = match (c == '\\').then(|| chars.next()).flatten() {
            Some('u') => {
                units.push(hexadecimal(&mut chars)?);
                continue;
            }
            Some('t') => '\t',
            Some('n') => '\n',
            Some('r') => '\r',
            Some('f') => '\x0c',
            Some(other) => other,
            None => c,
        };
        units.extend_from_slice(c.encode_utf16(&mut [0; 2]));
    }
    Some(String::from_utf16_lossy(&units))
}

fn hexadecimal(chars: &mut Chars<'_>) -> Option<u16> {
    (0..4).try_fold(0, |unit, _| Some(unit << 4 | chars.next()?.to_digit(16)? as u16))
}

/// A small text file, in any encoding that a properties file may have. An error continues a sentence about the file.
pub fn read_text(path: &Path) -> Result<String, String> {
    read_bytes(path).map(|bytes| decode_text(&bytes))
}

pub fn decode_text(bytes: &[u8]) -> String {
    decode(bytes).to_string()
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
