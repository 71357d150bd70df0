//! The cluster recovers once faults stop, without an operator.

use std::time::Duration;

use klamm_machines::image::Image;
use klamm_machines::raft::ReplicaKey;
use klamm_protocol::{NodeId, PartitionId};
use tokio::time::{Instant, sleep};

use super::broken;
use crate::cluster::{Cluster, Member};

pub const RECOVERS: &str = "the cluster recovers";

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Every node serves, votes if it should, and is in the ISR of each of its partitions.
pub async fn await_whole(cluster: &Cluster, patience: Duration) {
    let offset = cluster.image().offset();
    until(RECOVERS, patience, || {
        cluster.members.iter().try_for_each(|member| check_member(cluster, member))?;
        match cluster.runs().find(|run| run.node.image().offset() < offset) {
            Some(run) => Err(format!("node {} has not reached metadata offset {offset}", run.node.id)),
            None => Ok(()),
        }
    })
    .await;
}

/// Every partition acknowledges a write, a group commits, and so does a transaction if the run has any.
pub async fn await_progress(cluster: &Cluster) {
    let counts = || {
        let records = cluster.checkers.records.lock();
        let acknowledged = (0..cluster.plan.partitions).map(|index| records.acknowledged(index));
        let transactions =
            cluster.plan.workload.groups.is_none().then(|| cluster.checkers.history.lock().commits);
        acknowledged.chain([records.commits.len()]).chain(transactions).collect::<Vec<_>>()
    };
    let before = counts();
    while counts().iter().zip(&before).any(|(now, before)| now == before) {
        sleep(POLL_INTERVAL).await;
    }
}

/// Without load, all replicas of a partition come to one end, which is their high watermark.
pub async fn await_settled(cluster: &Cluster, patience: Duration) {
    await_whole(cluster, patience).await;
    until(RECOVERS, patience, || {
        let image = cluster.image();
        for topic in image.topics() {
            for (&index, partition) in &topic.partitions {
                let offsets = |id: &NodeId| {
                    let replica = cluster
                        .member(*id)
                        .run()?
                        .node
                        .replicas
                        .get(PartitionId { topic: topic.id, index })?;
                    replica
                        .cell
                        .is_serving()
                        .then(|| [replica.cell.high_watermark(), replica.cell.written_end()])
                };
                let ends: Vec<_> = partition.replicas.iter().map(offsets).collect();
                if ends.iter().any(|it| it.is_none_or(|[committed, end]| committed != end) || *it != ends[0])
                {
                    return Err(format!(
                        "{}-{index} stays at {ends:?} on {:?}",
                        topic.name, partition.replicas
                    ));
                }
            }
        }
        Ok(())
    })
    .await;
}

/// Whether the node's present process does all of its part, and if not, what it lacks.
pub fn check_member(cluster: &Cluster, member: &Member) -> Result<(), String> {
    let (id, image) = (member.id, cluster.image());
    let node = &member.run().ok_or_else(|| format!("node {id} is down"))?.node;
    let leader =
        node.quorum.leader().leader.ok_or_else(|| format!("node {id} knows no leader of the quorum"))?;
    if cluster.plan.controllers.contains(&id) {
        let key = ReplicaKey::new(id, node.disks.metadata_dir().meta().directory_id);
        if !cluster.member(leader).run().is_some_and(|leader| leader.node.quorum.voters().includes(key)) {
            return Err(format!("node {id} is not a voter"));
        }
    }
    if let Some(actor) = node.actors.report(None).iter().find(|actor| actor.state == "quarantined") {
        return Err(format!("{} is quarantined on node {id}", actor.path));
    }
    if !cluster.plan.brokers.contains(&id) {
        return Ok(());
    }
    if !image.broker(id).is_some_and(|broker| broker.incarnation == node.incarnation_id && broker.is_active())
    {
        return Err(format!("node {id} is not an active broker"));
    }
    node.readiness().map_err(|obstacle| format!("node {id} is not ready: {obstacle}"))?;
    check_partitions(&image, id)
}

fn check_partitions(image: &Image, id: NodeId) -> Result<(), String> {
    for topic in image.topics() {
        for (index, partition) in
            topic.partitions.iter().filter(|(_, partition)| partition.replicas.contains(&id))
        {
            if partition.leader.is_none() || !partition.isr.contains(&id) {
                return Err(format!("node {id} is not in sync in {}-{index}: {partition:?}", topic.name));
            }
        }
    }
    Ok(())
}

pub(super) async fn until(invariant: &str, patience: Duration, check: impl Fn() -> Result<(), String>) {
    let deadline = Instant::now() + patience;
    while let Err(obstacle) = check() {
        if Instant::now() >= deadline {
            broken(invariant, obstacle);
        }
        sleep(POLL_INTERVAL).await;
    }
}
