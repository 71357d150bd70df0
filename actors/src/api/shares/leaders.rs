//! The leaders that a response to ShareFetch or ShareAcknowledge names.

use klamm_protocol::messages::share_fetch::{CurrentLeader, NodeEndpoint};
use klamm_protocol::{KafkaError, PartitionId};

use crate::api::Call;
use crate::api::leader_hints::LeaderHints;

/// Who leads now, if `error` says that this broker does not.
pub fn leader_for(
    call: &Call,
    id: PartitionId,
    error: Option<KafkaError>,
    leaders: &mut LeaderHints,
) -> CurrentLeader {
    let image = (error == Some(KafkaError::NotLeaderOrFollower)).then(|| call.node.image());
    let leader = image.and_then(|image| leaders.add(call, image.topic_by_id(id.topic)?, id.index));
    leader
        .map(|(leader, epoch)| CurrentLeader { leader_id: leader.0, leader_epoch: epoch.0 })
        .unwrap_or_default()
}

pub fn endpoints(leaders: &LeaderHints) -> Vec<NodeEndpoint> {
    let each = leaders.brokers().map(|(broker, endpoint)| NodeEndpoint {
        node_id: broker.id.0,
        host: endpoint.host.clone().into(),
        port: endpoint.port.into(),
        rack: broker.rack.clone().map(Into::into),
    });
    each.collect()
}
