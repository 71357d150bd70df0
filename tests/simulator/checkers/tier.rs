//! A record leaves the brokers only when the store has it, and the store keeps nothing that no log needs.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use klamm_actors::Node;
use klamm_protocol::batch::batches;
use klamm_protocol::{Offset, PartitionId};
use klamm_storage::Disk;

use super::broken;
use super::recovery::until;
use crate::cluster::Cluster;
use crate::workload::LEDGER;
use crate::world::Store;

const IS_COPIED: &str = "a segment is copied before it goes";
pub const NONE_LEFT: &str = "no object is left behind";

#[derive(Default)]
pub struct Tier {
    pub has_seen_a_remote_part: bool,
}

/// The objects of one copy.
#[derive(Default)]
struct Folder {
    offsets: Option<(Offset, Offset)>,
    has_indexes: bool,
}

impl Tier {
    /// The ledger's start never moves, so the store must have all that lies before a replica's first file.
    pub fn see(&mut self, node: &Node, disk: &dyn Disk, store: &Store) {
        let replicas = node.replicas.all();
        for replica in replicas.iter().filter(|it| it.name.topic.as_str() == LEDGER && it.cell.is_serving()) {
            let files =
                disk.list(&replica.disk().dir.path().join(replica.name.to_string())).unwrap_or_default();
            let first =
                files.iter().filter_map(|it| it.name.strip_suffix(".log")?.parse().ok()).min().map(Offset);
            let whole = folders(store, &prefix(LEDGER, replica.id)).into_values().filter(|it| it.has_indexes);
            let reach = |reached: Offset, (start, end): (Offset, Offset)| {
                if start <= reached { reached.max(end) } else { reached }
            };
            let reached = whole.filter_map(|it| it.offsets).fold(Offset::ZERO, reach);
            if let Some(first) = first.filter(|&first| first > reached) {
                let (log, id) = (&replica.name, node.id);
                broken(
                    IS_COPIED,
                    format_args!("{log} on node {id} begins at {first}, and the store ends at {reached}"),
                );
            }
            self.has_seen_a_remote_part |= first > Some(Offset::ZERO);
        }
    }
}

/// Every object comes to be part of a whole copy that reaches beyond its log's start, in a topic that exists.
pub async fn await_tidy(cluster: &Cluster, patience: Duration) {
    until(NONE_LEFT, patience, || {
        let (image, mut needed) = (cluster.image(), BTreeSet::new());
        for topic in image.topics() {
            for (&index, partition) in &topic.partitions {
                let id = PartitionId { topic: topic.id, index };
                let leader =
                    partition.leader.and_then(|leader| cluster.member(leader).run()?.node.replicas.get(id));
                let start = leader.map_or(Offset::ZERO, |leader| leader.cell.log_start());
                let is_needed =
                    |it: &Folder| it.has_indexes && it.offsets.is_some_and(|(_, end)| end > start);
                let own = folders(&cluster.store, &prefix(&topic.name, id)).into_iter();
                needed.extend(own.filter(|(_, it)| is_needed(it)).map(|(name, _)| name));
            }
        }
        folders(&cluster.store, "")
            .into_keys()
            .find(|name| !needed.contains(name))
            .map_or(Ok(()), |name| Err(format!("{name} stays")))
    })
    .await;
}

fn prefix(topic: &str, id: PartitionId) -> String {
    format!("{topic}/{}/{}/", id.topic, id.index)
}

/// In the order of their offsets. A segment here is smaller than one part.
fn folders(store: &Store, prefix: &str) -> BTreeMap<String, Folder> {
    let mut folders = BTreeMap::<_, Folder>::new();
    for (key, bytes) in store.objects.lock().iter().filter(|(key, _)| key.starts_with(prefix)) {
        let (name, file) = key.rsplit_once('/').expect("every object lies in a folder");
        let folder = folders.entry(name.to_owned()).or_default();
        folder.has_indexes |= file == "indexes";
        if file.ends_with(".log") {
            let all: Vec<_> =
                batches(bytes.clone()).map(|batch| batch.expect("a copy has whole batches")).collect();
            folder.offsets =
                all.first().zip(all.last()).map(|(first, last)| (first.base_offset(), last.next_offset()));
        }
    }
    folders
}
