//! Compaction leaves the latest value of every key, and brings back none that was deleted.

use std::collections::BTreeMap;

use klamm_machines::transaction::Producer;
use klamm_protocol::NodeId;

use super::history::{Fate, History, Miss, Write, records_of};
use super::{Fetched, broken};
use crate::workload::Place;

const INVARIANT: &str = "the latest value of every key survives";

impl History {
    /// Takes all of one replica of the table, which has been read while nothing was written.
    pub fn check_table(&self, broker: NodeId, fetches: &[Fetched]) {
        let batches = fetches.iter().flat_map(|it| &it.batches).filter(|(_, is_aborted)| !is_aborted);
        let records = batches.flat_map(|(batch, _)| records_of(batch));
        let last: BTreeMap<_, _> = records.map(|record| (record.key.clone(), record)).collect();
        for write in self.table().filter(|write| self.fates[write.transaction] == Fate::Committed) {
            if let Some(record) = last.get(&Some(write.key.clone()))
                && record.value.is_some()
                && write.offset > Some(record.offset.0)
            {
                let offset = record.offset;
                broken(INVARIANT, format_args!("node {broker} keeps offset {offset}, and lacks {write}"));
            }
        }
    }

    /// A coordinator has read this from `__transaction_state`.
    pub fn check_producer(&self, id: &str, stored: Option<Producer>) {
        let granted = self.producers[id];
        if !stored.is_some_and(|stored| stored.id == granted.id && stored.epoch >= granted.epoch) {
            broken(INVARIANT, format_args!("{id} was given {granted:?}, and now has {stored:?}"));
        }
    }

    /// Takes a committed write that the table no longer has.
    pub(super) fn check_superseded(&self, write: &Write) {
        let supersedes = |other: &Write| {
            other.key == write.key
                && self.fates[other.transaction] != Fate::Uncommitted
                && other.missed != Some(Miss::CalledAborted)
                && other.offset.is_none_or(|offset| Some(offset) > write.offset)
        };
        if write.value.is_some() && !self.table().any(supersedes) {
            broken(INVARIANT, format_args!("the table lacks {write}, and no later one is committed"));
        }
    }

    fn table(&self) -> impl Iterator<Item = &Write> {
        self.logs.get(&Place::TABLE).into_iter().flat_map(|log| &log.writes)
    }
}
