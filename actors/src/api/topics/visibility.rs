//! What a client on one listener is told of brokers and replicas.

use klamm_machines::controller::check_topic_name;
use klamm_machines::image::{BrokerImage, Endpoint, Image, PartitionImage};
use klamm_protocol::messages::BrokerId;
use klamm_protocol::{ClusterId, KafkaError, NodeId};
use klamm_security::Reach;

use crate::api::Call;
use crate::api::access::Permitted;

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub cluster: &'a ClusterId,
    pub image: &'a Image,
    pub listener: &'a str,
    /// The topics that it may describe.
    pub topics: &'a Permitted,
    pub reach: &'a Reach,
}

impl<'a> View<'a> {
    pub fn of(call: &'a Call, image: &'a Image, topics: &'a Permitted) -> Self {
        Self {
            cluster: &call.node.cluster_id,
            image,
            listener: &call.listener,
            topics,
            reach: &call.standing.reach,
        }
    }

    /// The brokers that have this listener, fenced or not.
    pub fn brokers(self) -> impl Iterator<Item = (&'a BrokerImage, &'a Endpoint)> {
        self.image.brokers().filter_map(move |broker| Some((&**broker, broker.endpoint(self.listener)?)))
    }

    /// The broker that clients should take for the controller. Any will do, since all forward.
    pub fn stand_in_controller(self) -> BrokerId {
        let alive: Vec<_> = self.brokers().filter(|(broker, _)| !broker.fenced).collect();
        BrokerId(fastrand::choice(alive).map_or(NodeId::NONE, |(broker, _)| broker.id).0)
    }

    pub fn is_reachable(self, id: NodeId) -> bool {
        self.image.broker(id).is_some_and(|broker| !broker.fenced && broker.endpoint(self.listener).is_some())
    }

    /// The leader, or why this client cannot be sent to it.
    pub fn leader(self, partition: &PartitionImage) -> Result<BrokerId, KafkaError> {
        let leader =
            partition.leader.and_then(|id| self.image.broker(id)).ok_or(KafkaError::LeaderNotAvailable)?;
        leader.endpoint(self.listener).map(|_| BrokerId(leader.id.0)).ok_or(KafkaError::ListenerNotFound)
    }

    pub fn offline_replicas(self, partition: &PartitionImage) -> Vec<BrokerId> {
        let is_online = |id, directory| {
            self.is_reachable(id) && self.image.broker(id).is_some_and(|broker| broker.is_online(directory))
        };
        let replicas = partition.replicas.iter().zip(&partition.directories);
        replicas
            .filter(|&(&id, &directory)| !is_online(id, directory))
            .map(|(id, _)| BrokerId(id.0))
            .collect()
    }
}

pub fn broker_ids(nodes: &[NodeId]) -> Vec<BrokerId> {
    nodes.iter().map(|node| BrokerId(node.0)).collect()
}

/// Why there is no topic called `name`.
pub fn absence(name: &str) -> KafkaError {
    check_topic_name(name).map_or_else(|invalid| invalid.error, |()| KafkaError::UnknownTopicOrPartition)
}
