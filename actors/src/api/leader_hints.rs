//! Tells a client that came to the wrong broker who leads now, which spares it a Metadata request (KIP-951).

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_machines::image::{BrokerImage, Endpoint, TopicImage};
use klamm_protocol::{LeaderEpoch, NodeId};

use super::Call;

/// The leaders that one response names.
#[derive(Default)]
pub struct LeaderHints(BTreeMap<NodeId, (Arc<BrokerImage>, Endpoint)>);

impl LeaderHints {
    /// The leader, which is -1 if there is none, and its epoch.
    pub fn add(&mut self, call: &Call, topic: &TopicImage, index: i32) -> Option<(NodeId, LeaderEpoch)> {
        let partition = topic.partition(index)?;
        if let Some(broker) = partition.leader.and_then(|id| call.node.image().broker(id).cloned())
            && let Some(endpoint) = broker.endpoint(&call.listener).filter(|_| !broker.fenced).cloned()
        {
            self.0.insert(broker.id, (broker, endpoint));
        }
        Some((partition.leader.unwrap_or(NodeId::NONE), partition.leader_epoch))
    }

    pub fn brokers(&self) -> impl ExactSizeIterator<Item = (&BrokerImage, &Endpoint)> {
        self.0.values().map(|(broker, endpoint)| (&**broker, endpoint))
    }
}
