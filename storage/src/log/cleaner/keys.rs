//! The latest offset of each key, within a fixed amount of memory.
//!
//! It keeps whole keys and not their digests, so it can never take two for one.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use klamm_config::limits::storage::MAX_KEY_TABLE_BYTES;
use klamm_protocol::Offset;

/// An entry is an offset, a length, and a key of that length.
const OFFSET_BYTES: usize = 8;
const PREFIX_BYTES: usize = OFFSET_BYTES + 4;
const FIRST_CAPACITY: usize = 28;

pub struct Keys {
    /// Its room is reserved at once, and costs nothing until it is written.
    entries: Vec<u8>,
    /// Where each entry begins.
    table: HashTable<u32>,
    hasher: RandomState,
    max_bytes: usize,
}

impl Keys {
    pub fn within(max_bytes: usize) -> Self {
        let max_bytes = max_bytes.min(MAX_KEY_TABLE_BYTES);
        let table = HashTable::with_capacity(FIRST_CAPACITY);
        Self { entries: Vec::with_capacity(max_bytes), table, hasher: RandomState::default(), max_bytes }
    }

    pub fn size_bytes(&self) -> usize {
        self.entries.len() + self.table.allocation_size()
    }

    pub fn latest(&self, key: &[u8]) -> Option<Offset> {
        let offset = self.entries[self.find(key)?..].first_chunk().expect("an entry is whole");
        Some(Offset(i64::from_ne_bytes(*offset)))
    }

    /// False if the key is new and there is no room. The first has room however large it is, or cleaning would
    /// never get past it.
    pub fn note(&mut self, key: &[u8], offset: Offset) -> bool {
        if let Some(at) = self.find(key) {
            self.entries[at..at + OFFSET_BYTES].copy_from_slice(&offset.0.to_ne_bytes());
            return true;
        }
        let (at, must_grow) = (self.entries.len(), self.table.len() == self.table.capacity());
        let table_bytes = self.table.allocation_size() << u8::from(must_grow);
        if at > 0 && at + PREFIX_BYTES + key.len() + table_bytes > self.max_bytes {
            return false;
        }
        if must_grow {
            self.grow();
        }
        self.entries.extend(offset.0.to_ne_bytes().into_iter().chain((key.len() as u32).to_ne_bytes()));
        self.entries.extend_from_slice(key);
        self.index(at);
        true
    }

    fn find(&self, key: &[u8]) -> Option<usize> {
        let found =
            self.table.find(self.hasher.hash_one(key), |&at| key_at(&self.entries, at as usize) == key);
        found.map(|&at| at as usize)
    }

    /// The old table is freed before the new one is made.
    fn grow(&mut self) {
        let capacity = 2 * std::mem::take(&mut self.table).capacity();
        self.table = HashTable::with_capacity(capacity);
        let mut at = 0;
        while at < self.entries.len() {
            self.index(at);
            at += PREFIX_BYTES + key_at(&self.entries, at).len();
        }
    }

    fn index(&mut self, at: usize) {
        let hash = |&at: &u32| self.hasher.hash_one(key_at(&self.entries, at as usize));
        self.table.insert_unique(hash(&(at as u32)), at as u32, hash);
    }
}

fn key_at(entries: &[u8], at: usize) -> &[u8] {
    let (length, rest) = entries[at + OFFSET_BYTES..].split_first_chunk().expect("an entry is whole");
    &rest[..u32::from_ne_bytes(*length) as usize]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_table_refuses_new_keys_and_still_follows_those_that_it_has() {
        let mut keys = Keys::within(100_000);
        let taken = (0_i64..).take_while(|&n| keys.note(&n.to_be_bytes(), Offset(n))).count() as i64;
        assert!((80_000..=100_000).contains(&keys.size_bytes()));
        assert!((0..taken).all(|n| keys.latest(&n.to_be_bytes()) == Some(Offset(n))));
        assert_eq!(keys.latest(&taken.to_be_bytes()), None);
        assert!(keys.note(&0_i64.to_be_bytes(), Offset(taken)));
        assert_eq!(keys.latest(&0_i64.to_be_bytes()), Some(Offset(taken)));
    }

    #[test]
    fn one_key_has_room_however_large_it_is() {
        let mut keys = Keys::within(10);
        assert!(keys.note(&[7; 1000], Offset(1)));
        assert!(!keys.note(b"", Offset(2)));
    }
}
