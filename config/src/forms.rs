//! Checks for the values that have a grammar of their own.

use regex_syntax::ast::ErrorKind;
use regex_syntax::ast::parse::Parser;

use crate::endpoint::{is_host, split_address};
use crate::value::{Value, trim};

const CLIENT_FIELDS: [&str; 6] = [
    "client_id",
    "client_instance_id",
    "client_software_name",
    "client_software_version",
    "client_source_address",
    "client_source_port",
];

pub(crate) fn gzip_level(value: &Value) -> Result<(), &'static str> {
    require(matches!(value, Value::Whole(-1 | 1..=9)), "-1, or from 1 to 9")
}

pub(crate) fn address_or_empty(value: &Value) -> Result<(), &'static str> {
    each(value, "HOST:PORT", |text| text.is_empty() || split_address(text).is_some())
}

pub(crate) fn throttled_replicas(value: &Value) -> Result<(), &'static str> {
    if value.words().concat() == "*" {
        return Ok(());
    }
    each(value, "* or a list of PARTITION:BROKER", |item| {
        item.is_empty()
            || item.split_once(':').is_some_and(|(left, right)| is_digits(left) && is_digits(right))
    })
}

pub(crate) fn connection_limits(value: &Value) -> Result<(), &'static str> {
    let is_limit = |(host, count): (&str, &str)| is_host(trim(host)) && trim(count).parse::<i32>().is_ok();
    each(value, "a list of HOST:COUNT", |text| {
        text.split_terminator(',').all(|pair| pair.rsplit_once(':').is_some_and(is_limit))
    })
}

pub(crate) fn client_patterns(value: &Value) -> Result<(), &'static str> {
    let expected = "a list of FIELD=PATTERN, with a field such as client_id and a regular expression";
    each(value, expected, |item| {
        item.split_once('=').is_some_and(|(field, pattern)| {
            CLIENT_FIELDS.contains(&trim(field))
                && !pattern.is_empty()
                && !pattern.contains('=')
                && is_pattern(trim(pattern))
        })
    })
}

pub(crate) fn offset_reset(value: &Value) -> Result<(), &'static str> {
    each(value, "latest, earliest, or a duration such as by_duration:P1DT12H", |text| {
        matches!(text, "latest" | "earliest")
            || text.strip_prefix("by_duration:").and_then(duration_ms).is_some()
    })
}

pub(crate) fn consumer_assignors(value: &Value) -> Result<(), &'static str> {
    each(value, "a list of uniform, range and the names of extensions: Klamm loads no Java classes", |name| {
        !assignor_name(name).contains('.')
    })
}

pub(crate) fn share_assignors(value: &Value) -> Result<(), &'static str> {
    each(value, "simple: Klamm loads no Java classes", |name| assignor_name(name) == "simple")
}

pub(crate) fn task_assignors(value: &Value) -> Result<(), &'static str> {
    each(value, "a list of sticky and balanced: Klamm loads no Java classes", |name| {
        matches!(assignor_name(name), "sticky" | "balanced")
    })
}

/// Kafka's own assignors may also be given as their classes.
pub fn assignor_name(name: &str) -> &str {
    match name.strip_prefix("org.apache.kafka.coordinator.group.") {
        Some("assignor.UniformAssignor") => "uniform",
        Some("assignor.RangeAssignor") => "range",
        Some("assignor.SimpleAssignor") => "simple",
        Some("streams.assignor.StickyTaskAssignor") => "sticky",
        _ => name,
    }
}

/// Java's patterns may also look around and refer back.
fn is_pattern(text: &str) -> bool {
    Parser::new().parse(text).err().is_none_or(|error| {
        matches!(error.kind(), ErrorKind::UnsupportedLookAround | ErrorKind::UnsupportedBackreference)
    })
}

/// Reads ISO 8601, from days down to fractions of a second.
pub fn duration_ms(text: &str) -> Option<i64> {
    let text = text.to_ascii_uppercase();
    let amounts = text.strip_prefix('P').filter(|amounts| !amounts.is_empty() && !amounts.ends_with('T'))?;
    let (days, time) = amounts.split_once('T').unwrap_or((amounts, ""));
    let seconds =
        add_up(days, &[('D', 86_400.0)])? + add_up(time, &[('H', 3600.0), ('M', 60.0), ('S', 1.0)])?;
    Some((seconds * 1000.0) as i64)
}

/// The sum of numbers that are each followed by one of `units`, in their order.
fn add_up(mut text: &str, units: &[(char, f64)]) -> Option<f64> {
    let mut seconds = 0.0;
    for &(unit, worth) in units {
        let Some((number, rest)) = text.split_once(unit) else { continue };
        let is_fraction = |(whole, part)| is_digits(whole) && is_digits(part);
        if !(is_digits(number) || unit == 'S' && number.split_once('.').is_some_and(is_fraction)) {
            return None;
        }
        (seconds, text) = (seconds + number.parse::<f64>().ok()? * worth, rest);
    }
    text.is_empty().then_some(seconds)
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn each(value: &Value, expected: &'static str, test: impl Fn(&str) -> bool) -> Result<(), &'static str> {
    require(value.words().iter().all(|word| test(word)), expected)
}

fn require(holds: bool, expected: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(expected) }
}
