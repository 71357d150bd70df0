//! The helpful half of an error: what was probably meant.

use crate::definition::Definition;
use crate::limits::settings::{MAX_QUOTED_CHARS, MAX_TYPOS};
use crate::value::{ValueKind, trim};

/// Units of time: how they may be spelt, their name, and their milliseconds.
const TIMES: &[Unit] = &[
    (&["ms", "millis"], "millisecond", 1),
    (&["s", "sec", "secs", "second", "seconds"], "second", 1000),
    (&["m", "min", "minute", "minutes"], "minute", 60_000),
    (&["h", "hour", "hours"], "hour", 3_600_000),
    (&["d", "day", "days"], "day", 86_400_000),
];

const SIZES: &[Unit] = &[
    (&["b", "bytes", "size"], "byte", 1),
    (&["k", "kb", "ki", "kib"], "kibibyte", 1 << 10),
    (&["m", "mb", "mi", "mib"], "mebibyte", 1 << 20),
    (&["g", "gb", "gi", "gib"], "gibibyte", 1 << 30),
    (&["t", "tb", "ti", "tib"], "tebibyte", 1 << 40),
];

type Unit = (&'static [&'static str], &'static str, i64);

/// Someone's text, made fit for a message: escaped, and cut short.
///
/// It ends at any `=`, because a stray backslash joins the next line to a value, and that line may
/// hold a password.
pub fn quoted(text: &str) -> String {
    let text = trim(text);
    let first = text.split_inclusive('=').next().unwrap_or(text);
    let shown: String = first.chars().take(MAX_QUOTED_CHARS).collect();
    if shown.len() < text.len() { format!("{:?}", shown + "...") } else { format!("{shown:?}") }
}

/// The setting that `key` is a likely slip for.
pub(crate) fn nearest(key: &str, among: impl Iterator<Item = &'static Definition>) -> Option<&'static str> {
    if key.len() > MAX_QUOTED_CHARS {
        return None;
    }
    let key = key.to_lowercase().replace(['_', '-'], ".");
    let allowed = (key.len() / 4).clamp(1, MAX_TYPOS);
    among
        .filter(|setting| setting.name.len().abs_diff(key.len()) <= allowed)
        .map(|setting| (strsim::osa_distance(&key, setting.name), setting.name))
        .min()
        .and_then(|(distance, name)| (distance <= allowed).then_some(name))
}

/// A sentence, with a space before it, for a value that has a unit or a comment after it.
pub(crate) fn unit_hint(setting: &Definition, text: &str) -> Option<String> {
    if text.contains(" #") || text.contains("\t#") {
        return Some(" A comment needs a line of its own.".to_owned());
    }
    if !matches!(setting.kind, ValueKind::Int | ValueKind::Long) {
        return None;
    }
    let text = trim(text).to_ascii_lowercase();
    let (count, written_unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    let count: i64 = count.parse().ok()?;
    let wanted_unit = setting.name.rsplit('.').next()?;
    [TIMES, SIZES].into_iter().find_map(|units| {
        let find = |spelling: &str| units.iter().find(|unit| unit.0.contains(&spelling));
        let ((_, name, written), (_, _, wanted)) = (find(trim(written_unit))?, find(wanted_unit)?);
        let amount = count.checked_mul(*written).filter(|amount| amount % wanted == 0)? / wanted;
        let plural = if count == 1 { "" } else { "s" };
        Some(format!(" For {count} {name}{plural}, write {amount}."))
    })
}
