//! One leader an epoch, in the quorum and in each partition.

use std::collections::BTreeMap;

use klamm_actors::Node;
use klamm_machines::image::Image;
use klamm_protocol::messages::BeginQuorumEpochRequest;
use klamm_protocol::wire::Request;
use klamm_protocol::{LeaderEpoch, NodeId, PartitionId, TopicId};

use super::broken;
use crate::world::Frame;

const QUORUM: PartitionId = PartitionId { topic: TopicId::METADATA, index: 0 };

#[derive(Default)]
pub struct Leaders(BTreeMap<(PartitionId, LeaderEpoch), NodeId>);

impl Leaders {
    pub fn see_quorum(&mut self, node: &Node) {
        let known = node.quorum.leader();
        known.leader.into_iter().for_each(|leader| self.see(QUORUM, known.epoch, leader));
    }

    pub fn overhear(&mut self, frame: &Frame) {
        if frame.is_request && frame.key == BeginQuorumEpochRequest::KEY {
            let claim = &frame.decode::<BeginQuorumEpochRequest>().topics[0].partitions[0];
            self.see(QUORUM, LeaderEpoch(claim.leader_epoch), NodeId(claim.leader_id.0));
        }
    }

    pub fn see_image(&mut self, last: &Image, image: &Image) {
        for topic in image.changed_topics(last).into_iter().filter_map(|id| image.topic_by_id(id)) {
            for (&index, partition) in &topic.partitions {
                let id = PartitionId { topic: topic.id, index };
                self.see(id, partition.leader_epoch, partition.leader.unwrap_or(NodeId::NONE));
            }
        }
    }

    /// Metadata names this leader, or a node has answered as the leader.
    pub fn see(&mut self, partition: PartitionId, epoch: LeaderEpoch, leader: NodeId) {
        let first = *self.0.entry((partition, epoch)).or_insert(leader);
        if first != leader {
            broken(
                "one leader an epoch",
                format_args!("{first} and {leader} lead {partition:?} in epoch {epoch}"),
            );
        }
    }
}
