//! Replicas agree below the high watermark, with each other and with their own past.

use std::collections::BTreeMap;

use klamm_actors::Node;
use klamm_protocol::PartitionId;
use klamm_storage::Disk;

use super::broken;
use super::logs::Committed;

const INVARIANT: &str = "replicas agree below the high watermark";

#[derive(Default)]
pub struct Replicas(BTreeMap<(String, PartitionId), Committed>);

impl Replicas {
    pub fn has_seen_gaps_in(&self, topic: &str) -> bool {
        self.0.iter().any(|((name, _), committed)| name == topic && committed.has_gaps)
    }

    pub fn see(&mut self, node: &Node, disk: &dyn Disk) {
        for replica in node.replicas.all().iter().filter(|replica| replica.cell.is_serving()) {
            let (folder, end) =
                (replica.disk().dir.path().join(replica.name.to_string()), replica.cell.high_watermark());
            let is_compacted = replica.terms().rules.compacted;
            let committed = self.0.entry((replica.name.topic.to_string(), replica.id)).or_default();
            let merged = committed.merge(node.id, disk, &folder, end, is_compacted);
            // A tiered log may have no local batch at all.
            let empty_end = if replica.terms().tier.is_some() { end } else { replica.cell.log_start() };
            let reached = merged.unwrap_or_else(|how| broken(INVARIANT, how)).unwrap_or(empty_end);
            // A compacted log may have a gap there.
            if reached < end && !is_compacted {
                let id = node.id;
                broken(
                    INVARIANT,
                    format_args!("{folder:?} on node {id} ends at {reached}, below its high watermark {end}"),
                );
            }
        }
    }
}
