//! A `read_committed` consumer sees all of a transaction, offsets included, or nothing of it.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::ops::Range;

use klamm_protocol::batch::Batch;

use super::broken;
use super::history::{Fate, History, Miss, records_of};
use crate::workload::Place;

const NO_ABORTED_READ: &str = "no aborted read";
pub(super) const WHOLE: &str = "no transaction is torn or lost";

/// What one fetch has brought a consumer.
pub struct Fetched {
    /// Its position before and after.
    pub offsets: Range<i64>,
    /// Each with whether it was told to skip it. There is no marker among them.
    pub batches: Vec<(Batch, bool)>,
}

impl History {
    /// What its producer now knows.
    pub fn see_fate(&mut self, transaction: usize, fate: Fate) {
        match (self.fates[transaction], fate) {
            (Fate::Committed, Fate::Uncommitted) => {
                broken(NO_ABORTED_READ, format_args!("transaction {transaction} was read, and then refused"))
            }
            (Fate::Committed | Fate::Unguarded, _) => {}
            _ => self.fates[transaction] = fate,
        }
    }

    pub fn see_fetched(&mut self, place: Place, Fetched { offsets, batches }: &Fetched) {
        let (mut read, mut skipped) = (BTreeSet::new(), BTreeSet::new());
        for (batch, is_aborted) in batches {
            for record in records_of(batch).filter(|record| record.offset.0 >= offsets.start) {
                let nth = self.locate(place, batch, &record, record.offset.0);
                if *is_aborted { &mut skipped } else { &mut read }.insert(nth);
            }
        }
        for nth in Vec::from_iter(self.logs.entry(place).or_default().within(offsets.clone())) {
            let write = &mut self.logs.get_mut(&place).expect("it has just been seen").writes[nth];
            if read.contains(&nth) {
                let (transaction, what) = (write.transaction, format!("{write} in {place}"));
                self.see_read(transaction, what);
            } else {
                let miss = if skipped.contains(&nth) { Miss::CalledAborted } else { Miss::Absent };
                write.missed = write.missed.max(Some(miss));
                self.check_missed(place, nth);
            }
        }
    }

    /// The least that a fetch of the group's stable offset may give from now on.
    pub fn least_offset(&self, group: &str) -> i64 {
        let senders = self.offsets.get(group).into_iter().flatten();
        senders.filter(|&&it| self.fates[it] == Fate::Committed).max().map_or(-1, |&it| it as i64)
    }

    pub fn see_offset(&mut self, group: &str, least: i64, offset: i64) {
        if offset < least {
            broken(WHOLE, format_args!("transaction {least} committed an offset, and {group} has {offset}"));
        }
        if let Ok(transaction) = usize::try_from(offset) {
            self.see_read(transaction, format_args!("the offset of transaction {transaction} in {group}"));
        }
    }

    /// A transaction may turn out to be committed only after a consumer has passed it.
    pub fn check_whole(&self) {
        for (&place, log) in &self.logs {
            (0..log.writes.len()).for_each(|nth| self.check_missed(place, nth));
        }
    }

    fn see_read(&mut self, transaction: usize, what: impl Display) {
        if self.fates[transaction] == Fate::Uncommitted {
            broken(NO_ABORTED_READ, format_args!("a consumer reads {what}, which nobody has committed"));
        }
        self.see_fate(transaction, Fate::Committed);
    }

    fn check_missed(&self, place: Place, nth: usize) {
        let write = &self.logs[&place].writes[nth];
        match write.missed.filter(|_| self.fates[write.transaction] == Fate::Committed) {
            None => {}
            Some(Miss::Absent) if place == Place::TABLE => self.check_superseded(write),
            Some(Miss::Absent) => broken(WHOLE, format_args!("{place} lacks {write}, which is committed")),
            Some(Miss::CalledAborted) => {
                broken(WHOLE, format_args!("{place} has aborted {write}, which is committed"))
            }
        }
    }
}
