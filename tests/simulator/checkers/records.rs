//! No record is lost, moved or repeated once a producer has had it acknowledged or a consumer has read it.

use std::collections::BTreeMap;

use klamm_protocol::LeaderEpoch;

use super::broken;
use crate::workload::Place;

pub(super) const INVARIANT: &str = "no acknowledged record is lost or moved";

#[derive(Default)]
pub struct Records {
    partitions: BTreeMap<i32, Partition>,
    /// The offset that each group has been told is committed.
    pub commits: BTreeMap<String, i64>,
}

#[derive(Default)]
struct Partition {
    values: BTreeMap<i64, String>,
    offsets: BTreeMap<String, i64>,
    acknowledged: usize,
    /// The highest end that a leader has shown in each epoch.
    ends: BTreeMap<LeaderEpoch, i64>,
}

impl Records {
    pub fn see_acknowledged(&mut self, partition: i32, offset: i64, value: &str) {
        self.partitions.entry(partition).or_default().acknowledged += 1;
        self.see_read(partition, offset, value);
    }

    /// No two records are sent with the same value.
    pub fn see_read(&mut self, partition: i32, offset: i64, value: &str) {
        let seen = self.partitions.entry(partition).or_default();
        let first = seen.values.entry(offset).or_insert_with(|| value.to_owned());
        if first != value {
            broken(
                INVARIANT,
                format_args!("offset {offset} of partition {partition} held {first}, and now {value}"),
            );
        }
        let first = *seen.offsets.entry(value.to_owned()).or_insert(offset);
        if first != offset {
            broken(
                INVARIANT,
                format_args!(
                    "{value} was at offset {first} of partition {partition}, and is now at {offset}"
                ),
            );
        }
    }

    /// The least that a leader in this epoch may show from now on. One that has been deposed may lag.
    pub fn least_end(&self, partition: i32, epoch: LeaderEpoch) -> i64 {
        let ends = self.partitions.get(&partition).into_iter().flat_map(|seen| seen.ends.range(..=epoch));
        ends.map(|(_, &end)| end).max().unwrap_or(0)
    }

    pub fn see_end(&mut self, partition: i32, epoch: LeaderEpoch, least: i64, end: i64) {
        if end < least {
            broken(
                INVARIANT,
                format_args!(
                    "the end of partition {partition} goes back from {least} to {end} in epoch {epoch}"
                ),
            );
        }
        let highest = self.partitions.entry(partition).or_default().ends.entry(epoch).or_default();
        *highest = end.max(*highest);
    }

    /// Everything has been read once more, up to `end`.
    pub fn check_complete(&self, partition: i32, end: i64) {
        if let Some((offset, value)) = self.partitions[&partition].values.range(end..).next() {
            broken(
                INVARIANT,
                format_args!("partition {partition} ends at {end}, and had {value} at {offset}"),
            );
        }
    }

    pub fn check_commit(&self, group: &str, fetched: i64) {
        if self.commits[group] != fetched {
            broken(
                INVARIANT,
                format_args!("{group} committed {}, and now has {fetched}", self.commits[group]),
            );
        }
    }

    /// A refusal that only a loss can explain.
    pub fn see_refusal(place: Place, error: impl std::fmt::Debug) -> ! {
        broken(INVARIANT, format_args!("{place} answers a producer that is in sequence with {error:?}"))
    }

    /// The offset after the last that anybody knows of.
    pub fn end(&self, partition: i32) -> i64 {
        self.partitions
            .get(&partition)
            .and_then(|seen| seen.values.last_key_value())
            .map_or(0, |(last, _)| last + 1)
    }

    pub fn acknowledged(&self, partition: i32) -> usize {
        self.partitions.get(&partition).map_or(0, |seen| seen.acknowledged)
    }

    pub fn summary(&self) -> String {
        let acknowledged: usize = self.partitions.values().map(|seen| seen.acknowledged).sum();
        let records: usize = self.partitions.values().map(|seen| seen.values.len()).sum();
        format!(
            "{records} records are intact, with {acknowledged} acknowledgements and {} commits",
            self.commits.len()
        )
    }
}
