//! A place in a partition, as a person names it.

use std::collections::BTreeMap;
use std::str::FromStr;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime};
use klamm_protocol::TopicPartition;
use klamm_protocol::codes::{EARLIEST, LATEST};

use crate::Failure;
use crate::client::Client;
use crate::terminal::remark;

pub const HELP: &str = "A POSITION is earliest, latest, an offset, -N for N records before the end, a time such as\n\
    2027-01-31T12:00Z (local without a zone), or an age such as 90m or 2d.";

pub type Offsets = BTreeMap<TopicPartition, i64>;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Position {
    Earliest,
    Offset(i64),
    BeforeEnd(i64),
    /// The first record from then on.
    TimeMs(i64),
}

impl FromStr for Position {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, &'static str> {
        let text = text.trim();
        let time = || {
            let local = || text.parse::<DateTime>().ok()?.to_zoned_datetime(TimeZone::system()).ok();
            let ago = || ZonedDateTime::now().checked_sub(text.parse::<Span>().ok()?.abs()).ok();
            text.parse::<Timestamp>().ok().or_else(|| Some(local().or_else(ago)?.timestamp()))
        };
        Ok(match (text.to_lowercase().as_str(), text.parse::<i64>()) {
            ("earliest", _) => Self::Earliest,
            ("latest", _) => Self::BeforeEnd(0),
            (_, Ok(count)) if text.starts_with('-') => Self::BeforeEnd(count.saturating_neg()),
            (_, Ok(offset)) => Self::Offset(offset),
            _ => Self::TimeMs(time().ok_or(HELP)?.as_millisecond().max(0)),
        })
    }
}

impl Position {
    /// Its offset in each partition, which is never outside the log.
    pub fn find(self, client: &mut Client, partitions: &[TopicPartition]) -> Result<Offsets, Failure> {
        let timed = match self {
            Self::TimeMs(time_ms) => client.offsets(partitions, time_ms)?,
            _ => Offsets::new(),
        };
        let found = within_logs(client, partitions, |partition, end| match self {
            Self::Earliest => 0,
            Self::Offset(offset) => offset,
            Self::BeforeEnd(count) => end.saturating_sub(count),
            Self::TimeMs(_) => timed.get(partition).copied().filter(|&it| it >= 0).unwrap_or(end),
        })?;
        if let Some((partition, end)) = self.beyond(&found) {
            remark(&format!("{partition} ends at {end}, before that offset."));
        }
        Ok(found)
    }

    /// A partition in which it was found at the end, because it names a later offset.
    pub fn beyond(self, found: &Offsets) -> Option<(&TopicPartition, &i64)> {
        found.iter().find(|(_, found)| matches!(self, Self::Offset(wanted) if wanted > **found))
    }
}

/// `wanted` is given each partition with its end.
pub fn within_logs(
    client: &mut Client,
    partitions: &[TopicPartition],
    wanted: impl Fn(&TopicPartition, i64) -> i64,
) -> Result<Offsets, Failure> {
    let (starts, ends) = (client.offsets(partitions, EARLIEST)?, client.offsets(partitions, LATEST)?);
    Ok(partitions.iter().map(|it| (it.clone(), wanted(it, ends[it]).max(starts[it]).min(ends[it]))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_offsets_and_other_forms_are_times() {
        let parse = |text: &str| text.parse::<Position>();
        assert_eq!(parse("Latest"), Ok(Position::BeforeEnd(0)));
        assert_eq!(parse("-0"), Ok(Position::BeforeEnd(0)));
        assert_eq!(parse("20270131"), Ok(Position::Offset(20_270_131)));
        assert_eq!(parse("1970-01-01T01:00:01+01:00"), Ok(Position::TimeMs(1_000)));
        assert_eq!(parse("1970-01-01T00:01Z"), Ok(Position::TimeMs(60_000)));
        assert_eq!(parse("yesterday"), Err(HELP));
        let Ok(Position::TimeMs(time_ms)) = parse("90m") else { panic!("an age was refused") };
        assert_eq!((Timestamp::now().as_millisecond() - time_ms) / 60_000, 90);
    }
}
