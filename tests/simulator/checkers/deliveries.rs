//! A share group never delivers a record that it has finished with, and finishes with every record.

use std::collections::BTreeMap;

use super::broken;
use crate::workload::Groups;

const NEVER_AGAIN: &str = "an accepted record is never delivered again";
pub const ALL_END: &str = "every record ends accepted or archived";

/// Of the ledger's partitions.
#[derive(Default)]
pub struct Deliveries {
    partitions: BTreeMap<i32, Partition>,
    /// How many fetches have begun. It puts them in order with the answers to acknowledgements.
    fetches: u64,
    pub redeliveries: usize,
    pub renewals: usize,
    pub acceptances: usize,
    pub letters: usize,
    /// Those that have been sent.
    pub rejections: usize,
}

/// By its number in an acknowledgement.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Accept = 1,
    Release = 2,
    Reject = 3,
    Renew = 4,
}

/// What a member has said of one record.
#[derive(Debug, Clone, Copy)]
pub struct Acknowledgement {
    pub partition: i32,
    pub offset: i64,
    pub verdict: Verdict,
}

/// A ShareFetch that has begun.
pub struct Ticket {
    number: u64,
    partitions: Vec<i32>,
}

#[derive(Default)]
struct Partition {
    records: BTreeMap<i64, Record>,
    /// Each may have used up a delivery of any record.
    unanswered_fetches: i32,
    /// The furthest that a coordinator has shown.
    start: i64,
}

#[derive(Default)]
struct Record {
    highest_count: i16,
    /// Those that were sent, and not refused.
    accepts: usize,
    rejects: usize,
    /// The first that was answered, and how many fetches had begun by then.
    finished: Option<(Verdict, u64)>,
    has_letter: bool,
}

impl Deliveries {
    pub fn begin_fetch(&mut self, partitions: Vec<i32>) -> Ticket {
        partitions
            .iter()
            .for_each(|&index| self.partitions.entry(index).or_default().unanswered_fetches += 1);
        self.fetches += 1;
        Ticket { number: self.fetches, partitions }
    }

    pub fn end_fetch(&mut self, ticket: Ticket) {
        ticket
            .partitions
            .iter()
            .for_each(|&index| self.partitions.entry(index).or_default().unanswered_fetches -= 1);
    }

    /// A leader that was deposed when the fetch began does not know what its successor has been told.
    pub fn see_delivered(
        &mut self,
        ticket: &Ticket,
        is_deposed: bool,
        partition: i32,
        offset: i64,
        count: i16,
    ) {
        self.redeliveries += usize::from(count > 1);
        let record = self.record(partition, offset);
        record.highest_count = record.highest_count.max(count);
        if let Some((verdict, _)) = record.finished.filter(|&(_, begun)| begun < ticket.number && !is_deposed)
        {
            broken(
                NEVER_AGAIN,
                format_args!("offset {offset} of partition {partition} comes back after its {verdict:?}"),
            );
        }
    }

    pub fn see_sent(&mut self, said: Acknowledgement) {
        self.rejections += usize::from(said.verdict == Verdict::Reject);
        self.tally(said).into_iter().for_each(|count| *count += 1);
    }

    /// It has certainly had no effect.
    pub fn see_refused(&mut self, said: Acknowledgement) {
        self.tally(said).into_iter().for_each(|count| *count -= 1);
    }

    pub fn see_stored(&mut self, said: Acknowledgement) {
        self.acceptances += usize::from(said.verdict == Verdict::Accept);
        self.renewals += usize::from(said.verdict == Verdict::Renew);
        if matches!(said.verdict, Verdict::Accept | Verdict::Reject) {
            let begun = self.fetches;
            self.record(said.partition, said.offset).finished.get_or_insert((said.verdict, begun));
        }
    }

    /// As a share coordinator gives it, once faults have stopped.
    pub fn see_start(&mut self, partition: i32, start: i64) {
        let seen = &mut self.partitions.entry(partition).or_default().start;
        if start.max(0) < *seen {
            broken(
                NEVER_AGAIN,
                format_args!("the start of partition {partition} goes back from {seen} to {start}"),
            );
        }
        *seen = start.max(0);
    }

    pub fn see_letter(&mut self, partition: i32, offset: i64, count: i16, groups: &Groups) {
        self.letters += 1;
        let record = self.record(partition, offset);
        record.has_letter = true;
        if record.rejects == 0 && count < groups.delivery_limit {
            broken(
                ALL_END,
                format_args!(
                    "offset {offset} of partition {partition} is given up after only {count} deliveries"
                ),
            );
        }
    }

    /// Each record that the group has passed was accepted, or given up for a reason. All letters have been read.
    pub fn check_finished(&self, groups: &Groups) {
        let unseen = Record::default();
        for (index, partition) in &self.partitions {
            for offset in 0..partition.start {
                let record = partition.records.get(&offset).unwrap_or(&unseen);
                let most_deliveries = i32::from(record.highest_count) + partition.unanswered_fetches;
                let fault = if record.accepts > 0 || record.has_letter {
                    continue;
                } else if record.rejects == 0 && most_deliveries < groups.delivery_limit.into() {
                    "was passed over"
                } else if groups.has_dead_letters {
                    "was given up without a dead letter"
                } else {
                    continue;
                };
                broken(ALL_END, format_args!("offset {offset} of partition {index} {fault}"));
            }
        }
    }

    fn tally(&mut self, said: Acknowledgement) -> Option<&mut usize> {
        let record = self.record(said.partition, said.offset);
        match said.verdict {
            Verdict::Accept => Some(&mut record.accepts),
            Verdict::Reject => Some(&mut record.rejects),
            Verdict::Release | Verdict::Renew => None,
        }
    }

    fn record(&mut self, partition: i32, offset: i64) -> &mut Record {
        self.partitions.entry(partition).or_default().records.entry(offset).or_default()
    }
}
