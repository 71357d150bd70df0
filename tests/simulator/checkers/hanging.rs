//! Once producers have stopped, every transaction ends by itself, in every replica.

use std::time::Duration;

use super::recovery::until;
use crate::cluster::Cluster;

pub const NONE_HANGS: &str = "no transaction is left hanging";

/// Far more than any transaction's time-out, and than a quarantine.
pub const PATIENCE: Duration = Duration::from_secs(75);

/// It asks no coordinator, because a question would wake a transaction that had been forgotten.
pub async fn await_stable(cluster: &Cluster) {
    until(NONE_HANGS, PATIENCE, || {
        for run in cluster.runs() {
            for replica in run.node.replicas.all() {
                let (stable_end, end) = (replica.cell.stable_end(), replica.cell.high_watermark());
                if stable_end < end {
                    let (name, id) = (&replica.name, run.node.id);
                    return Err(format!("{name} on node {id} ends at {end}, and is stable to {stable_end}"));
                }
            }
        }
        Ok(())
    })
    .await;
}
