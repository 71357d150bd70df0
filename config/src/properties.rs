//! The syntax of Java's properties files.

use std::str::Chars;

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
