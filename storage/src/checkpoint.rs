//! Kafka's checkpoint text: a version, a count, and that many lines.

use std::fmt::Write;
use std::path::Path;

use crate::disk::read_text;
use crate::{Disk, StorageError};

const VERSION: &str = "0";

pub fn encode(lines: impl Iterator<Item = String>) -> Vec<u8> {
    let (mut count, mut body) = (0, String::new());
    for line in lines {
        writeln!(body, "{line}").expect("writing to memory cannot fail");
        count += 1;
    }
    format!("{VERSION}\n{count}\n{body}").into_bytes()
}

/// Reads the entries, giving `parse` each line's words.
///
/// A missing or damaged file has none. Whatever a checkpoint says can be found again by reading the logs.
pub fn read<T>(
    disk: &dyn Disk,
    path: &Path,
    parse: impl Fn(&[&str]) -> Option<T>,
) -> Result<Vec<T>, StorageError> {
    let text = read_text(disk, path)?.unwrap_or_default();
    let entries = decode(&text, parse);
    if entries.is_none() && !text.is_empty() {
        tracing::warn!(file = ?path, "ignoring a damaged checkpoint file");
    }
    Ok(entries.unwrap_or_default())
}

fn decode<T>(text: &str, parse: impl Fn(&[&str]) -> Option<T>) -> Option<Vec<T>> {
    // Without the last line's end, a number may have lost digits.
    let mut lines = text.strip_suffix('\n')?.lines().map(str::trim);
    lines.next().filter(|version| *version == VERSION)?;
    let count: usize = lines.next()?.parse().ok()?;
    let entries: Vec<T> =
        lines.map(|line| parse(&line.split_whitespace().collect::<Vec<_>>())).collect::<Option<_>>()?;
    (entries.len() == count).then_some(entries)
}
