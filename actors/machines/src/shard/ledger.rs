//! What a partition of an internal topic adds up to: each key's latest record, filed by the group,
//! transactional id or share partition that owns it.
//!
//! This is the compact state of whatever sleeps, and the seed of whatever wakes.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use bytes::Bytes;
use klamm_protocol::{FullName, Offset, ProducerId};

/// A record to append. Without a value it is a tombstone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub key: Bytes,
    pub value: Option<Bytes>,
}

/// A record that is in the log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub offset: Offset,
    /// The producer whose open transaction holds the record back.
    pub transaction: Option<ProducerId>,
    pub change: Change,
}

/// Tells the keys whose records add to their owner's last other record, where any other replaces its key's last.
pub type IsAddendum = fn(&[u8]) -> bool;

#[derive(Debug, Default)]
pub struct Ledger {
    is_addendum: Option<IsAddendum>,
    /// The offset after the last record that was applied.
    end: i64,
    accounts: HashMap<FullName, Account>,
    /// The owners for which each open transaction holds records.
    transactions: HashMap<ProducerId, BTreeSet<FullName>>,
}

/// The records of one owner.
#[derive(Debug, Default)]
pub struct Account {
    latest: Records,
    pending: BTreeMap<ProducerId, Records>,
    /// In log order.
    addenda: Vec<Entry>,
}

type Records = BTreeMap<Bytes, (Offset, Bytes)>;

impl Ledger {
    pub fn new(is_addendum: Option<IsAddendum>) -> Self {
        Self { is_addendum, ..Self::default() }
    }

    /// Takes the next record of the log. It keeps the entry's bytes, which must not pin a larger buffer.
    pub fn apply(&mut self, owner: &FullName, entry: Entry) {
        self.end = entry.offset.0 + 1;
        match (
            self.is_addendum.map(|is_addendum| is_addendum(&entry.change.key)),
            self.accounts.get_mut(owner),
        ) {
            (Some(true), account) => {
                return account.into_iter().for_each(|it| it.addenda.push(entry.clone()));
            }
            (Some(false), Some(account)) => account.addenda = Vec::new(),
            _ => {}
        }
        let Change { key, value } = entry.change;
        let Some(value) = value else {
            return self.remove(owner, &key);
        };
        let account = self.accounts.entry(owner.clone()).or_default();
        let records = match entry.transaction {
            None => &mut account.latest,
            Some(producer) => {
                self.transactions.entry(producer).or_default().insert(owner.clone());
                account.pending.entry(producer).or_default()
            }
        };
        records.insert(key, (entry.offset, value));
    }

    /// Takes a transaction's marker, and gives the owners that it concerns.
    ///
    /// A committed record counts from where it stands in the log, not from its marker: compaction keeps
    /// a key's last record, and loading must give the same result before and after.
    pub fn end_transaction(&mut self, producer: ProducerId, committed: bool) -> BTreeSet<FullName> {
        let owners = self.transactions.remove(&producer).unwrap_or_default();
        for owner in &owners {
            let Some(account) = self.accounts.get_mut(owner) else { continue };
            for (key, record) in account.pending.remove(&producer).unwrap_or_default() {
                if committed && account.latest.get(&key).is_none_or(|latest| latest.0 < record.0) {
                    account.latest.insert(key, record);
                }
            }
            self.close_if_empty(owner);
        }
        owners
    }

    pub fn account(&self, owner: &str) -> Option<&Account> {
        self.accounts.get(owner)
    }

    pub fn accounts(&self) -> impl Iterator<Item = (&FullName, &Account)> {
        self.accounts.iter()
    }

    pub fn owner_count(&self) -> usize {
        self.accounts.len()
    }

    pub fn end_offset(&self) -> Offset {
        Offset(self.end)
    }

    /// Loading from here on would give the same ledger, if it has no transactions.
    pub fn first_needed_offset(&self) -> Offset {
        self.accounts.values().filter_map(Account::first_offset).min().unwrap_or(self.end_offset())
    }

    /// The records from which an owner rebuilds itself, in log order.
    pub fn seed(&self, owner: &str) -> Vec<Entry> {
        let Some(account) = self.accounts.get(owner) else { return Vec::new() };
        let pending = account.pending.iter().map(|(producer, records)| (Some(*producer), records));
        let mut entries = account.addenda.clone();
        for (transaction, records) in pending.chain([(None, &account.latest)]) {
            entries.extend(records.iter().map(|(key, (offset, value))| Entry {
                offset: *offset,
                transaction,
                change: Change { key: key.clone(), value: Some(value.clone()) },
            }));
        }
        entries.sort_unstable_by_key(|entry| entry.offset);
        entries
    }

    /// A tombstone also removes what open transactions hold for its key.
    fn remove(&mut self, owner: &FullName, key: &Bytes) {
        let Some(account) = self.accounts.get_mut(owner) else { return };
        account.latest.remove(key);
        account.pending.retain(|_, records| {
            records.remove(key);
            !records.is_empty()
        });
        self.close_if_empty(owner);
    }

    fn close_if_empty(&mut self, owner: &str) {
        if self.accounts.get(owner).is_some_and(|it| it.latest.is_empty() && it.pending.is_empty()) {
            self.accounts.remove(owner);
        }
    }
}

impl Account {
    pub fn value(&self, key: &[u8]) -> Option<&Bytes> {
        self.latest.get(key).map(|(_, value)| value)
    }

    /// Every key that has a value, or would have one if an open transaction committed.
    pub fn keys(&self) -> impl Iterator<Item = &Bytes> {
        self.latest.keys().chain(self.pending.values().flat_map(BTreeMap::keys))
    }

    /// Each key's latest record that no open transaction holds back.
    pub fn records(&self) -> impl DoubleEndedIterator<Item = (&Bytes, &Bytes)> {
        self.latest.iter().map(|(key, (_, value))| (key, value))
    }

    pub fn first_offset(&self) -> Option<Offset> {
        self.latest.values().map(|(offset, _)| *offset).min()
    }

    pub fn has_open_transaction(&self) -> bool {
        !self.pending.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PRODUCER: ProducerId = ProducerId(7);

    /// A ledger of records for one key, each given as its transaction and its value.
    fn ledger(records: &[(Option<ProducerId>, Option<&'static str>)]) -> Ledger {
        let mut ledger = Ledger::default();
        for (offset, &(transaction, value)) in (0..).zip(records) {
            let change = Change { key: Bytes::from("key"), value: value.map(Bytes::from) };
            ledger.apply(&FullName::new("g"), Entry { offset: Offset(offset), transaction, change });
        }
        ledger
    }

    fn value(ledger: &Ledger) -> Option<&[u8]> {
        ledger.account("g")?.value(b"key").map(|value| &value[..])
    }

    #[test]
    fn a_transactional_record_counts_only_after_its_commit_marker() {
        let mut ledger = ledger(&[(None, Some("old")), (Some(PRODUCER), Some("new"))]);
        ledger.end_transaction(ProducerId(8), true);
        assert_eq!(value(&ledger), Some(&b"old"[..]));
        assert!(ledger.account("g").unwrap().has_open_transaction());

        ledger.end_transaction(PRODUCER, true);
        assert_eq!(value(&ledger), Some(&b"new"[..]));
        assert!(!ledger.account("g").unwrap().has_open_transaction());
    }

    #[test]
    fn an_aborted_record_leaves_nothing_behind() {
        let mut ledger = ledger(&[(Some(PRODUCER), Some("new"))]);
        ledger.end_transaction(PRODUCER, false);
        assert_eq!(ledger.accounts().count(), 0);
    }

    #[test]
    fn a_later_plain_record_outranks_an_earlier_transaction_that_commits_after_it() {
        let mut ledger = ledger(&[(Some(PRODUCER), Some("earlier")), (None, Some("later"))]);
        ledger.end_transaction(PRODUCER, true);
        assert_eq!(value(&ledger), Some(&b"later"[..]));
    }

    #[test]
    fn a_tombstone_removes_what_an_open_transaction_holds() {
        let mut ledger = ledger(&[(None, Some("old")), (Some(PRODUCER), Some("new")), (None, None)]);
        ledger.end_transaction(PRODUCER, true);
        assert_eq!(ledger.accounts().count(), 0);
    }

    #[test]
    fn a_seed_has_the_latest_and_the_pending_records_in_log_order() {
        let ledger = ledger(&[(None, Some("a")), (None, Some("b")), (Some(PRODUCER), Some("c"))]);
        let seed: Vec<_> = ledger.seed("g").iter().map(|entry| (entry.offset.0, entry.transaction)).collect();
        assert_eq!(seed, [(1, None), (2, Some(PRODUCER))]);
    }
}
