//! The events of the audit trail, and their lines.

use std::net::IpAddr;
use std::num::NonZero;

use serde::Serialize;
use serde_json::Value;
use time::OffsetDateTime;
use time::format_description::well_known::Iso8601;
use time::format_description::well_known::iso8601::{Config, EncodedConfig, TimePrecision};

/// No part of it is a secret.
#[derive(Debug, Default, Serialize)]
pub struct Event<'a> {
    /// `login`, `denial`, `access`, `change` or `dropped`.
    pub event: &'a str,
    #[serde(flatten)]
    pub who: Option<Who<'a>>,
    /// The API, or for a login its mechanism.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub action: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub operation: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub resource_type: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub resource: &'a str,
    /// `success`, or else what went wrong.
    pub outcome: &'a str,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub detail: Value,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Who<'a> {
    /// Null in a login that failed.
    pub principal: Option<&'a str>,
    pub address: IpAddr,
    pub listener: &'a str,
    pub client_id: Option<&'a str>,
}

#[derive(Serialize)]
struct Line<'a> {
    time: String,
    node: i32,
    #[serde(flatten)]
    event: &'a Event<'a>,
}

/// Always three digits, so that times sort as text.
const TO_THE_MILLISECOND: EncodedConfig =
    Config::DEFAULT.set_time_precision(TimePrecision::Second { decimal_digits: NonZero::new(3) }).encode();

pub const SUCCESS: &str = "success";

impl Event<'_> {
    /// JSON escapes every line break, so no client's text can begin a line of its own.
    pub fn line(&self, node: i32, now_ms: i64) -> Vec<u8> {
        let time = OffsetDateTime::from_unix_timestamp_nanos(i128::from(now_ms) * 1_000_000);
        let time =
            time.ok().and_then(|time| time.format(&Iso8601::<TO_THE_MILLISECOND>).ok()).unwrap_or_default();
        let mut line = serde_json::to_vec(&Line { time, node, event: self }).expect("its keys are text");
        line.push(b'\n');
        line
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_exact_and_has_three_digits_after_its_second() {
        for ms in 0..1000 {
            let line: Value = serde_json::from_slice(&Event::default().line(1, 59_000 + ms)).unwrap();
            assert_eq!(line["time"], format!("1970-01-01T00:00:59.{ms:03}Z"));
        }
    }
}
