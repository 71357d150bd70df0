//! What transaction coordinators and partition leaders ask of each other, in Kafka's requests or within the node.

mod enlisting;
pub(crate) mod markers;

use std::sync::Arc;

use klamm_protocol::TopicPartition;
use klamm_protocol::wire::StrBytes;

pub(crate) use enlisting::{Enlistment, Manner, enlist};

use crate::Node;
use crate::peers::Courier;
use crate::runtime::Child;

/// The two kinds of call never share a connection, since a marker may wait long for its followers.
#[derive(Default)]
pub(crate) struct Couriers {
    enlistments: Courier<enlisting::Question>,
    markers: Courier<klamm_protocol::batch::Marker>,
}

pub fn courier_children(node: &Arc<Node>) -> [Child; 2] {
    [node.couriers.enlistments.child(node), node.couriers.markers.child(node)]
}

/// Each topic with its partitions' numbers, of partitions that are in order.
pub(crate) fn by_topic(partitions: &[TopicPartition]) -> impl Iterator<Item = (StrBytes, Vec<i32>)> {
    let topics = partitions.chunk_by(|a, b| a.topic == b.topic);
    topics.map(|same| (same[0].topic.to_wire(), same.iter().map(|partition| partition.index).collect()))
}
