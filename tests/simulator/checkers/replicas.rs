//! Replicas agree below the high watermark, byte for byte, with each other and with their own past.

use std::collections::BTreeMap;

use klamm_actors::Node;
use klamm_protocol::{Offset, PartitionId};
use klamm_storage::Disk;

use super::broken;
use super::logs::Committed;

const INVARIANT: &str = "replicas agree below the high watermark";

#[derive(Default)]
pub struct Replicas(BTreeMap<PartitionId, Committed>);

impl Replicas {
    pub fn see(&mut self, node: &Node, disk: &dyn Disk) {
        for replica in node.replicas.all().iter().filter(|replica| replica.cell.is_serving()) {
            let (folder, end) =
                (replica.disk().dir.path().join(replica.name.to_string()), replica.cell.high_watermark());
            let merged = self.0.entry(replica.id).or_default().merge(node.id, disk, &folder, end);
            let reached = merged.unwrap_or_else(|how| broken(INVARIANT, how)).unwrap_or(Offset::ZERO);
            if reached < end {
                let id = node.id;
                broken(
                    INVARIANT,
                    format_args!("{folder:?} on node {id} ends at {reached}, below its high watermark {end}"),
                );
            }
        }
    }
}
