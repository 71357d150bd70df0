//! The committed part of one log, pieced together from its copies.

use std::collections::BTreeMap;
use std::path::Path;

use klamm_protocol::batch::{Batch, batches};
use klamm_protocol::{NodeId, Offset};
use klamm_storage::{Disk, read_file};

#[derive(Default)]
pub struct Committed {
    /// By base offset, with the node on which each was first seen.
    batches: BTreeMap<Offset, (Batch, NodeId)>,
    /// A cleaner has removed whole batches from some copy.
    pub has_gaps: bool,
}

impl Committed {
    /// Takes in the batches below `end` of the copy in `folder`, and gives the offset that they reach.
    ///
    /// Each copy of a compacted log is cleaned by itself, so those agree only in whose batch is where.
    pub fn merge(
        &mut self,
        node: NodeId,
        disk: &dyn Disk,
        folder: &Path,
        end: Offset,
        is_compacted: bool,
    ) -> Result<Option<Offset>, String> {
        let names = disk.list(folder).unwrap_or_default().into_iter().map(|entry| entry.name);
        let segments = names
            .filter(|name| name.ends_with(".log"))
            .filter_map(|name| read_file(disk, &folder.join(name)).unwrap());
        // A write that a full disk has cut short leaves half a batch.
        let stored = segments.flat_map(|bytes| batches(bytes.into()).map_while(Result::ok));
        let mut reached = is_compacted.then_some(Offset::ZERO);
        for batch in stored.take_while(|batch| batch.header().next_offset() <= end) {
            let (base, epoch) = (batch.header().base_offset(), batch.header().leader_epoch());
            if let Some(expected) = reached.replace(batch.header().next_offset()).filter(|&next| next != base)
            {
                if !is_compacted || base < expected {
                    return Err(format!(
                        "{folder:?} on node {node} goes on at {base} where {expected} is due"
                    ));
                }
                self.has_gaps = true;
            }
            let (first, witness) = self.batches.entry(base).or_insert_with(|| (batch.clone(), node));
            if first.bytes() != batch.bytes() && !(is_compacted && identity(first) == identity(&batch)) {
                return Err(format!(
                    "at offset {base}, {folder:?} on node {node} has a batch of epoch {epoch}, and node {witness} had another of epoch {}",
                    first.header().leader_epoch()
                ));
            }
        }
        Ok(reached)
    }
}

/// What a cleaner may not change.
fn identity(batch: &Batch) -> impl PartialEq {
    let producer = (batch.producer_id(), batch.producer_epoch(), batch.base_sequence());
    (batch.next_offset(), batch.leader_epoch(), producer, batch.is_transactional(), batch.is_control())
}
