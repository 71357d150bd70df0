//! Reading a partition of an internal topic into a ledger.

use bytes::Bytes;
use klamm_protocol::batch::{Batch, CorruptBatch, Marker, Record, batches};
use klamm_protocol::{FullName, Offset};

use super::ledger::{Change, Entry, IsAddendum, Ledger};

/// Tells who owns a key, and gives the key in the one form under which it is filed, in a buffer of its
/// own. `None` skips the record.
pub type Identify = fn(Bytes) -> Result<Option<(FullName, Bytes)>, String>;

pub struct Load {
    ledger: Ledger,
    next_offset: Offset,
    identify: Identify,
    max_decompressed_bytes: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("the batch at or after offset {0} is corrupt: {1}")]
    Corrupt(Offset, CorruptBatch),
    #[error("the key at offset {0} is not understood: {1}")]
    BadKey(Offset, String),
}

impl Load {
    pub fn new(identify: Identify, max_decompressed_bytes: usize) -> Self {
        Self { ledger: Ledger::default(), next_offset: Offset::ZERO, identify, max_decompressed_bytes }
    }

    #[must_use]
    pub fn with_addenda(self, is_addendum: Option<IsAddendum>) -> Self {
        Self { ledger: Ledger::new(is_addendum), ..self }
    }

    /// Takes the next whole batches of the log.
    pub fn absorb(&mut self, bytes: Bytes) -> Result<(), LoadError> {
        for batch in batches(bytes) {
            let corrupt = |error| LoadError::Corrupt(self.next_offset, error);
            let batch = batch.map_err(corrupt)?;
            if let Some(marker) = Marker::of(&batch).map_err(corrupt)? {
                self.ledger.end_transaction(marker.producer, marker.commits);
            } else if !batch.is_control() {
                for record in batch.records(self.max_decompressed_bytes).map_err(corrupt)? {
                    self.absorb_record(&batch, record)?;
                }
            }
            self.next_offset = batch.next_offset();
        }
        Ok(())
    }

    pub fn finish(self) -> Ledger {
        self.ledger
    }

    fn absorb_record(&mut self, batch: &Batch, record: Record) -> Result<(), LoadError> {
        let Record { offset, key, value, .. } = record;
        let key = key.ok_or_else(|| LoadError::BadKey(offset, "it is null".to_owned()))?;
        let transaction = batch.producer_id().filter(|_| batch.is_transactional());
        if let Some((owner, key)) = (self.identify)(key).map_err(|why| LoadError::BadKey(offset, why))? {
            let value = value.as_deref().map(Bytes::copy_from_slice);
            self.ledger.apply(&owner, Entry { offset, transaction, change: Change { key, value } });
        }
        Ok(())
    }
}
