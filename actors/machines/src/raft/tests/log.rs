//! A log with its snapshot, for the simulation.

use klamm_protocol::records::control::ControlRecord;
use klamm_protocol::{LeaderEpoch, Offset};

use crate::raft::*;

#[derive(Debug, Clone, PartialEq)]
pub struct Record {
    pub epoch: LeaderEpoch,
    /// No other record has it.
    pub serial: u64,
    pub control: Option<ControlRecord>,
}

/// It keeps the records that its snapshot stands for, so that they can be checked, but never shows them to Raft.
#[derive(Default, Clone)]
pub struct Log {
    pub records: Vec<Record>,
    pub covered: usize,
}

impl Log {
    pub fn end(&self) -> LogEnd {
        self.end_at(self.records.len())
    }

    /// The control records from `from` on, each with its offset.
    pub fn control(&self, from: usize) -> Vec<(Offset, ControlRecord)> {
        let located = (0..).map(Offset).zip(&self.records).skip(from);
        located.filter_map(|(offset, record)| Some((offset, record.control.clone()?))).collect()
    }

    /// Those that its snapshot holds.
    pub fn covered_control(&self) -> Vec<ControlRecord> {
        self.records[..self.covered].iter().filter_map(|record| record.control.clone()).collect()
    }

    fn end_at(&self, length: usize) -> LogEnd {
        let epoch = self.records[..length].last().map_or(LeaderEpoch::ZERO, |record| record.epoch);
        LogEnd { epoch, offset: Offset(length as i64) }
    }
}

impl Epochs for Log {
    fn start(&self) -> LogEnd {
        self.end_at(self.covered)
    }

    fn latest_snapshot(&self) -> Option<LogEnd> {
        (self.covered > 0).then(|| self.start())
    }

    fn end_of(&self, epoch: LeaderEpoch) -> LogEnd {
        self.cut_at(Offset(self.records.partition_point(|record| record.epoch <= epoch) as i64))
    }

    fn cut_at(&self, offset: Offset) -> LogEnd {
        self.end_at(self.covered.max(offset.0 as usize))
    }
}
