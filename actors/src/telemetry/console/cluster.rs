//! What the metadata says of this node, the brokers and the topics.

use std::collections::HashMap;

use klamm_config::{TopicSettings, topic};
use klamm_machines::image::{BrokerImage, PartitionImage, TopicImage};
use klamm_protocol::NodeId;
use serde_json::{Value, json};

use super::listing::{Listing, Window};
use crate::Node;

pub(super) fn node(node: &Node) -> Value {
    let (settings, why_not) = (node.settings(), node.readiness().err());
    let roles = [settings.is_broker().then_some("broker"), settings.is_controller().then_some("controller")];
    json!({
        "id": node.id.0,
        "cluster_id": node.cluster_id.as_str(),
        "version": env!("CARGO_PKG_VERSION"),
        "roles": Vec::from_iter(roles.into_iter().flatten()),
        "ready": why_not.is_none(),
        "why_not": why_not,
    })
}

pub(super) fn brokers(node: &Node, window: &Window) -> Value {
    let (image, mut loads) = (node.image(), HashMap::<NodeId, [usize; 3]>::new());
    for partition in image.topics().flat_map(|topic| topic.partitions.values()) {
        for &id in &partition.replicas {
            let [replicas, leaders, out_of_sync] = loads.entry(id).or_default();
            *replicas += 1;
            *leaders += usize::from(partition.leader == Some(id));
            *out_of_sync += usize::from(!partition.isr.contains(&id));
        }
    }
    let endpoints = |broker: &BrokerImage| {
        Vec::from_iter(broker.endpoints.iter().map(|it| format!("{}://{}:{}", it.listener, it.host, it.port)))
    };
    let wanted =
        image.brokers().filter(|it| window.wants(&format!("{} {:?} {:?}", it.id, it.rack, endpoints(it))));
    let Listing { total, items } = window.cut(wanted).map(|broker| {
        let [replicas, leaders, out_of_sync] = loads.get(&broker.id).copied().unwrap_or_default();
        let state = match () {
            () if broker.fenced => "fenced",
            () if !broker.is_active() => "stopping",
            () if !broker.takes_new_replicas() => "cordoned",
            () => "active",
        };
        json!({
            "id": broker.id.0,
            "rack": broker.rack,
            "endpoints": endpoints(broker),
            "state": state,
            "replicas": replicas,
            "leaders": leaders,
            "out_of_sync": out_of_sync,
        })
    });
    let voters = Vec::from_iter(node.quorum.voters().iter().map(|voter| voter.key.id.0));
    let leader = node.quorum.leader().leader.map(|id| id.0);
    json!({ "total": total, "items": items, "quorum": { "leader": leader, "voters": voters } })
}

pub(super) fn topics(node: &Node, window: &Window) -> Listing<Value> {
    let (image, settings) = (node.image(), node.settings());
    window.cut(image.topics().filter(|it| window.wants(&it.name))).map(|topic| {
        let own = TopicSettings::resolve(&settings, image.topic_overrides(&topic.name).iter());
        let min_isr = own.get(&topic::MIN_INSYNC_REPLICAS) as usize;
        let count =
            |is: &dyn Fn(&PartitionImage) -> bool| topic.partitions.values().filter(|it| is(it)).count();
        json!({
            "name": topic.name.as_str(),
            "tenant": *settings.tenants().owner_of(&topic.name).name,
            "partitions": topic.partition_count(),
            "replication_factor": topic.partition(0).map(|it| it.replicas.len() - it.adding_replicas.len()),
            "under_replicated": count(&PartitionImage::is_under_replicated),
            "under_min_isr": count(&|it| it.isr.len() < min_isr.min(it.replicas.len())),
            "offline": count(&|it| it.leader.is_none()),
            "internal": topic.name.is_internal_topic(),
        })
    })
}

pub(super) fn partitions(topic: &TopicImage, window: &Window) -> Listing<Value> {
    let ids = |nodes: &[NodeId]| Vec::from_iter(nodes.iter().map(|id| id.0));
    window.cut(topic.partitions.iter().filter(|(index, _)| window.wants(&index.to_string()))).map(|(index, it)| {
        json!({ "partition": index, "leader": it.leader.map(|id| id.0), "replicas": ids(&it.replicas), "isr": ids(&it.isr) })
    })
}
