//! What was written to the journal and the table, and what the clients know of each transaction's fate.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use bytes::Bytes;
use klamm_machines::transaction::Producer;
use klamm_protocol::batch::{Batch, Record};
use klamm_protocol::{ProducerEpoch, ProducerId};

use super::broken;
use super::records::INVARIANT;
use crate::workload::Place;

#[derive(Default)]
pub struct History {
    /// By transaction. A plain batch counts as a transaction that is in doubt until it is acknowledged.
    pub(super) fates: Vec<Fate>,
    pub(super) logs: BTreeMap<Place, Log>,
    /// The transactions that have sent each group an offset, which is their own number.
    pub(super) offsets: BTreeMap<String, Vec<usize>>,
    /// The latest that each transactional id has handed out.
    pub producers: BTreeMap<String, Producer>,
    /// How many of each were acknowledged.
    pub commits: usize,
    pub aborts: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// No request to commit it can have been taken.
    Uncommitted,
    InDoubt,
    /// Its producer was told so, or a consumer has read part of it.
    Committed,
    /// A late request of the classic protocol may end it at any point, so nothing is promised.
    Unguarded,
}

#[derive(Default)]
pub(super) struct Log {
    pub writes: Vec<Write>,
    /// Positions in `writes`.
    by_stamp: BTreeMap<Stamp, usize>,
    by_offset: BTreeMap<i64, usize>,
    /// What lies before this may be deleted.
    expendable_end: i64,
}

/// One record.
pub(super) struct Write {
    pub transaction: usize,
    pub key: Bytes,
    pub value: Option<Bytes>,
    pub offset: Option<i64>,
    /// Some consumer has passed its offset without reading it.
    pub missed: Option<Miss>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Miss {
    Absent,
    CalledAborted,
}

/// Compaction keeps it, and a tombstone has nothing else to be known by.
type Stamp = (ProducerId, ProducerEpoch, i64);

impl History {
    pub fn begin(&mut self, fate: Fate) -> usize {
        self.fates.push(fate);
        self.fates.len() - 1
    }

    pub fn see_sent(&mut self, place: Place, transaction: usize, batch: &Batch) {
        let log = self.logs.entry(place).or_default();
        for record in records_of(batch) {
            let stamp = stamp_of(batch, &record);
            if log.by_stamp.insert(stamp, log.writes.len()).is_some() {
                broken(super::atomicity::WHOLE, format_args!("two producers were given {stamp:?}"));
            }
            let key = record.key.expect("every record has a key");
            log.writes.push(Write { transaction, key, value: record.value, offset: None, missed: None });
        }
    }

    pub fn see_acknowledged(&mut self, place: Place, batch: &Batch, base_offset: i64) {
        for record in records_of(batch) {
            self.locate(place, batch, &record, base_offset + record.offset.0);
        }
    }

    pub fn see_offset_sent(&mut self, group: &str, transaction: usize) {
        self.offsets.entry(group.to_owned()).or_default().push(transaction);
    }

    pub fn see_granted(&mut self, id: &str, producer: Producer) {
        let latest = self.producers.entry(id.to_owned()).or_insert(producer);
        if producer.id == latest.id {
            latest.epoch = latest.epoch.max(producer.epoch);
        }
    }

    pub fn allow_deletion(&mut self, place: Place, end: i64) {
        let log = self.logs.entry(place).or_default();
        log.expendable_end = log.expendable_end.max(end);
    }

    pub fn see_start(&mut self, place: Place, start: i64) {
        let allowed = self.logs.entry(place).or_default().expendable_end;
        if start > allowed {
            broken(INVARIANT, format_args!("{place} starts at {start}, and nobody deleted beyond {allowed}"));
        }
    }

    /// Finds the write that a record is, and gives its position. It may not have moved or changed.
    pub(super) fn locate(&mut self, place: Place, batch: &Batch, record: &Record, offset: i64) -> usize {
        let log = self.logs.entry(place).or_default();
        let sent = log.by_stamp.get(&stamp_of(batch, record)).copied().filter(|&nth| {
            Some(&log.writes[nth].key) == record.key.as_ref() && log.writes[nth].value == record.value
        });
        let Some(nth) = sent else {
            broken(INVARIANT, format_args!("nobody sent {record:?} to {place}"));
        };
        let first = *log.by_offset.entry(offset).or_insert(nth);
        if first != nth {
            let (first, now) = (&log.writes[first], &log.writes[nth]);
            broken(INVARIANT, format_args!("{place} held {first}, and now holds {now} there"));
        }
        // A log that has deleted a batch may take it again.
        let first = *log.writes[nth].offset.get_or_insert(offset);
        if first != offset && first.min(offset) >= log.expendable_end {
            broken(INVARIANT, format_args!("{place} held {}, and now holds it at {offset}", log.writes[nth]));
        }
        nth
    }
}

impl Log {
    /// The positions of the writes that are known to have these offsets.
    pub fn within(&self, offsets: Range<i64>) -> impl Iterator<Item = usize> {
        self.by_offset.range(offsets).map(|(_, &nth)| nth)
    }
}

impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = if self.value.is_some() { "value" } else { "tombstone" };
        write!(f, "the {what} of {} from transaction {}", self.key.escape_ascii(), self.transaction)?;
        self.offset.map_or(Ok(()), |offset| write!(f, " at offset {offset}"))
    }
}

pub(super) fn records_of(batch: &Batch) -> impl Iterator<Item = Record> + use<> {
    batch.records(usize::MAX).expect("a batch is sound")
}

fn stamp_of(batch: &Batch, record: &Record) -> Stamp {
    let sequence = i64::from(batch.base_sequence()) + (record.offset - batch.base_offset());
    (batch.producer_id().unwrap_or(ProducerId::NONE), batch.producer_epoch(), sequence)
}
