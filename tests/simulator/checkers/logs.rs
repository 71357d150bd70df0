//! The committed part of one log, pieced together from its copies.

use std::collections::BTreeMap;
use std::path::Path;

use klamm_protocol::batch::{Batch, batches};
use klamm_protocol::{NodeId, Offset};
use klamm_storage::{Disk, read_file};

/// By base offset, with the node on which each was first seen.
#[derive(Default)]
pub struct Committed(BTreeMap<Offset, (Batch, NodeId)>);

impl Committed {
    /// Takes in the batches below `end` of the copy in `folder`, and gives the offset that they reach.
    pub fn merge(
        &mut self,
        node: NodeId,
        disk: &dyn Disk,
        folder: &Path,
        end: Offset,
    ) -> Result<Option<Offset>, String> {
        let names = disk.list(folder).unwrap_or_default().into_iter().map(|entry| entry.name);
        let segments = names
            .filter(|name| name.ends_with(".log"))
            .filter_map(|name| read_file(disk, &folder.join(name)).unwrap());
        // A write that a full disk has cut short leaves half a batch.
        let stored = segments.flat_map(|bytes| batches(bytes.into()).map_while(Result::ok));
        let mut reached = None;
        for batch in stored.take_while(|batch| batch.header().next_offset() <= end) {
            let (base, epoch) = (batch.header().base_offset(), batch.header().leader_epoch());
            if let Some(expected) = reached.replace(batch.header().next_offset()).filter(|&next| next != base)
            {
                return Err(format!("{folder:?} on node {node} goes on at {base} where {expected} is due"));
            }
            let (first, witness) = self.0.entry(base).or_insert_with(|| (batch.clone(), node));
            if first.bytes() != batch.bytes() {
                return Err(format!(
                    "at offset {base}, {folder:?} on node {node} has a batch of epoch {epoch}, and node {witness} had another of epoch {}",
                    first.header().leader_epoch()
                ));
            }
        }
        Ok(reached)
    }
}
