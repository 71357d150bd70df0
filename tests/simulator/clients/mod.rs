//! Clients that speak Kafka's protocol over the simulated network, and tell the checkers what they learn.

mod admin;
mod client;
mod committer;
mod consumer;
mod producer;

use std::sync::Arc;

use tokio::task::JoinSet;

pub use admin::create_ledger;
use client::Client;

use crate::cluster::Cluster;

pub fn start_load(cluster: &Arc<Cluster>, tasks: &mut JoinSet<()>) {
    let client = || Client::of(cluster);
    for partition in 0..cluster.plan.partitions {
        tasks.spawn(producer::write_safely(client(), partition));
        tasks.spawn(producer::write_hastily(client(), partition));
        tasks.spawn(consumer::follow(client(), partition));
    }
    tasks.spawn(committer::commit(client()));
    tasks.spawn(admin::meddle(client()));
    if fastrand::bool() {
        tasks.spawn(admin::rearrange(client()));
    }
}

/// Reads every partition from its start, and every group's offset.
pub async fn audit(cluster: &Arc<Cluster>) {
    let mut client = Client::of(cluster);
    for partition in 0..cluster.plan.partitions {
        consumer::read_all(&mut client, partition).await;
    }
    committer::fetch_all(&mut client).await;
}
