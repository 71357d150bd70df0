//! Tells the controller which directory holds each replica, and which replicas cannot be used.
//!
//! AlterPartition cannot drop a leader. A replica that is out of service is therefore assigned to the LOST
//! directory, which takes it out of the ISR and makes it unelectable, and it is claimed back once it is whole.
//!
//! Owns: the call that is outstanding, and when each replica was last asked about.
//! Bounded by: one entry for each replica, and one call at a time.
//! A restart loses: nothing. It compares every replica with the metadata again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use klamm_config::limits::replicas::{
    ASSIGNMENT_PAUSE_PER_REPLICA, MAX_CONTROLLER_BACKOFF, MAX_PARTITIONS_PER_CONTROLLER_CALL,
};
use klamm_protocol::messages::AssignReplicasToDirsRequest;
use klamm_protocol::messages::assign_replicas_to_dirs_request::{DirectoryData, PartitionData, TopicData};
use klamm_protocol::{BrokerEpoch, DirectoryId, PartitionId};
use tokio::time::Instant;

use super::terms::counts_on;
use super::{ReplicaHandle, backoff};
use crate::Node;
use crate::peers::Purpose;
use crate::runtime::{Actor, Child, Context, Fault, Handle};

pub fn assigner_child(node: &Arc<Node>) -> Child {
    let node = node.clone();
    Child::new("directories", &Handle::new(0), move || Assigner { node: node.clone(), open: BTreeMap::new() })
}

struct Assigner {
    node: Arc<Node>,
    /// With the directory that was last asked for, and when.
    open: BTreeMap<PartitionId, Option<(DirectoryId, Instant)>>,
}

enum Need {
    Nothing,
    /// Its actor is starting, and may yet be quarantined.
    Watching,
    Assignment(DirectoryId),
}

impl Actor for Assigner {
    type Message = ();
    const KIND: &'static str = "directory_assigner";

    async fn start(&mut self, ctx: &mut Context<Self>) -> Result<(), Fault> {
        ctx.announce_running();
        // A predecessor may have been between the two calls that claim a replica back.
        let asked = Some((DirectoryId::ZERO, Instant::now()));
        self.open.extend(self.node.replicas.all().iter().map(|replica| (replica.id, asked)));
        let (mut sweeps, mut swept, mut news) = (0u32, None, BTreeSet::new());
        loop {
            // News costs a look at its own replicas only, or a start would cost the square of their number.
            if swept.is_none_or(|swept| Instant::now() >= swept + self.pause(sweeps)) {
                (sweeps, swept) = (sweeps.saturating_add(1), Some(Instant::now()));
                news.extend(self.open.keys());
            }
            for part in self.due(news).chunks(MAX_PARTITIONS_PER_CONTROLLER_CALL) {
                self.ask(part).await;
            }
            let rest = |swept: Instant| self.pause(sweeps).saturating_sub(swept.elapsed());
            news =
                self.node.replicas.unassigned.take(swept.filter(|_| !self.open.is_empty()).map(rest)).await;
            if !news.is_empty() {
                sweeps = 0;
            }
        }
    }

    fn handle(&mut self, (): (), _: &mut Context<Self>) -> Result<(), Fault> {
        Ok(())
    }
}

impl Assigner {
    /// Between two looks at all open entries.
    fn pause(&self, sweeps: u32) -> Duration {
        backoff(sweeps, MAX_CONTROLLER_BACKOFF)
            + ASSIGNMENT_PAUSE_PER_REPLICA.saturating_mul(self.open.len() as u32)
    }

    /// An entry stays until the metadata shows what was asked for.
    fn due(&mut self, ids: BTreeSet<PartitionId>) -> Vec<(DirectoryId, PartitionId)> {
        let (node, now, mut due) = (&self.node, Instant::now(), Vec::new());
        for id in ids {
            let asked = self.open.entry(id).or_default();
            match node
                .replicas
                .get(id)
                .map_or(Need::Nothing, |replica| need_of(node, &replica, asked.is_some()))
            {
                Need::Nothing => _ = self.open.remove(&id),
                Need::Assignment(directory)
                    if asked
                        .is_none_or(|(last, at)| last != directory || now >= at + MAX_CONTROLLER_BACKOFF) =>
                {
                    *asked = Some((directory, now));
                    due.push((directory, id));
                }
                Need::Assignment(_) | Need::Watching => {}
            }
        }
        due.sort_unstable();
        due
    }

    async fn ask(&self, assignments: &[(DirectoryId, PartitionId)]) {
        let topic = |same: &[(DirectoryId, PartitionId)]| {
            let partitions =
                same.iter().map(|(_, id)| PartitionData::default().with_partition_index(id.index));
            TopicData::default().with_topic_id(same[0].1.topic.0).with_partitions(partitions.collect())
        };
        let directories = assignments.chunk_by(|a, b| a.0 == b.0).map(|same| {
            let topics = same.chunk_by(|a, b| a.1.topic == b.1.topic).map(topic);
            DirectoryData::default().with_id(same[0].0.0).with_topics(topics.collect())
        });
        let node = &self.node;
        let request = AssignReplicasToDirsRequest::default()
            .with_broker_id(node.id.0.into())
            .with_broker_epoch(node.lifecycle.broker_epoch().unwrap_or(BrokerEpoch::NONE).0)
            .with_directories(directories.collect());
        let patience = node.request_timeout();
        match node.peers.controller(Purpose::Directories).call(request, 0, patience).await {
            Ok(response) => tracing::debug!(
                code = response.error_code,
                replicas = assignments.len(),
                "assigned directories"
            ),
            Err(error) => {
                tracing::warn!(%error, "cannot tell the controller where replicas lie, and will try again")
            }
        }
    }
}

fn need_of(node: &Node, replica: &ReplicaHandle, has_asked: bool) -> Need {
    let (disk, terms) = (replica.disk(), replica.terms());
    let (partition, own) = (&terms.partition, disk.id());
    let recorded = partition.directory_of(node.id);
    let assign =
        |directory| if recorded == Some(directory) { Need::Nothing } else { Need::Assignment(directory) };
    // A leader whose disk is full makes way if another can lead. The last one stays, and serves reads.
    let makes_way = replica.cell.is_stalled()
        && (terms.leads && partition.isr.len() > 1
            || terms.follows.is_some() && recorded == Some(DirectoryId::LOST));
    if node.is_stopping() || disk.is_offline() && recorded == Some(own) {
        // Heartbeats report a directory that has failed.
        Need::Nothing
    } else if disk.is_offline()
        || replica.mailbox.is_out_of_service()
        || replica.cell.is_mending()
        || makes_way
    {
        assign(DirectoryId::LOST)
    } else if !replica.cell.is_serving() {
        Need::Watching
    } else if has_asked && partition.leader.is_none() && counts_on(partition, node.id) {
        // Kafka's controller judges a replica by the directory that it had, so only a second call elects it.
        Need::Assignment(own)
    } else {
        assign(own)
    }
}
