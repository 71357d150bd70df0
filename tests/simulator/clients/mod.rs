//! Clients that speak Kafka's protocol over the simulated network, and tell the checkers what they learn.

mod admin;
mod client;
mod committer;
mod consumer;
mod heartbeats;
mod member;
mod overseer;
mod producer;
mod reader;
mod session;
mod sharer;
mod transactor;
mod writer;

use std::sync::Arc;

use klamm_machines::transaction::Protocol;
use tokio::task::JoinSet;

pub use admin::{create_topics, delete_ledger};
use client::Client;
pub use overseer::await_groups;
use session::Session;

use crate::cluster::Cluster;
use crate::workload::{Family, JOURNAL, Trimming};

pub fn start_load(cluster: &Arc<Cluster>, tasks: &mut JoinSet<()>) {
    let client = || Client::of(cluster);
    for partition in 0..cluster.plan.partitions {
        tasks.spawn(producer::write_safely(client(), partition));
    }
    // A run with groups spends its time on those, and has the share group read the ledger.
    if cluster.plan.workload.groups.is_none() {
        for partition in 0..cluster.plan.partitions {
            tasks.spawn(producer::write_hastily(client(), partition));
            tasks.spawn(consumer::follow(client(), partition));
        }
        start_transactions(cluster, tasks);
    }
    tasks.spawn(committer::commit(client()));
    tasks.spawn(admin::meddle(client()));
    if fastrand::bool() {
        tasks.spawn(admin::rearrange(client()));
    }
}

pub fn start_members(cluster: &Arc<Cluster>, tasks: &mut JoinSet<()>) {
    for slot in 0..cluster.plan.workload.groups.as_ref().map_or(0, |groups| groups.members) {
        for family in Family::ALL {
            tasks.spawn(member::fill(cluster.clone(), family, slot));
        }
    }
}

fn start_transactions(cluster: &Arc<Cluster>, tasks: &mut JoinSet<()>) {
    let (client, workload) = (|| Client::of(cluster), &cluster.plan.workload);
    for place in workload.places() {
        if place.topic == JOURNAL && workload.trimming == Trimming::Retention {
            cluster.checkers.history.lock().allow_deletion(place, i64::MAX);
        }
        tasks.spawn(reader::follow(client(), place));
    }
    for slot in 0..workload.transactors {
        tasks.spawn(transactor::employ(cluster.clone(), slot));
    }
    tasks.spawn(writer::update_table(client()));
}

/// Waits until no coordinator has a transaction open, and checks what they keep of each transactional id.
pub async fn audit_transactions(cluster: &Arc<Cluster>) {
    let ids = cluster.checkers.history.lock().producers.clone().into_keys();
    let mut session = Session::new(Client::of(cluster), String::new(), Protocol::Classic);
    for id in ids {
        session.id = id;
        let stored = session.describe_ended().await;
        cluster.checkers.history.lock().check_producer(&session.id, stored);
        session.check_offset().await;
    }
}

/// Reads every partition from its start, and every group's offset.
pub async fn audit(cluster: &Arc<Cluster>) {
    let mut client = Client::of(cluster);
    for partition in 0..cluster.plan.partitions {
        consumer::read_all(&mut client, partition).await;
    }
    if cluster.plan.workload.groups.is_some() {
        overseer::audit(&mut client).await;
    } else {
        for place in cluster.plan.workload.places() {
            reader::read_all(&mut client, place).await;
        }
    }
    committer::fetch_all(&mut client).await;
}
