//! What is checked of a call before its group is asked.

use klamm_config::broker;
use klamm_machines::group::type_name;
use klamm_protocol::features::{GROUP_VERSION, SHARE_VERSION, STREAMS_VERSION};
use klamm_protocol::records::offsets::Family;
use klamm_protocol::wire::StrBytes;
use klamm_protocol::{ApiError, FullName, KafkaError};
use klamm_security::acl::{Operation, ResourceType};

use crate::api::Call;

/// The group of a call about members. Calls about offsets alone may use the empty id, as in Kafka.
pub fn named_group(id: &StrBytes) -> Result<FullName, KafkaError> {
    if id.is_empty() { Err(KafkaError::InvalidGroupId) } else { Ok(FullName::new(id)) }
}

/// Whether the cluster and this broker have the protocol turned on. No setting turns off share groups, as in Kafka.
pub fn check_enabled(call: &Call, family: Family) -> Result<(), ApiError> {
    let name = type_name(Some(family));
    let feature = match family {
        Family::Consumer => GROUP_VERSION,
        Family::Share => SHARE_VERSION,
        Family::Streams => STREAMS_VERSION,
    };
    let listed = || call.node.settings().get(&broker::GROUP_COORDINATOR_REBALANCE_PROTOCOLS);
    let fault = if call.node.image().features().level(feature) < 1 {
        format!("The cluster's {feature} is 0.")
    } else if family != Family::Share && !listed().iter().any(|protocol| protocol == name) {
        format!("The broker's group.coordinator.rebalance.protocols lacks {name}.")
    } else {
        return Ok(());
    };
    Err(ApiError::new(KafkaError::UnsupportedVersion, fault))
}

/// A member may subscribe only to topics that it may know of.
pub async fn check_subscription(call: &Call, topics: Vec<&str>) -> Result<(), ApiError> {
    let visible = call.permitted(Operation::Describe, ResourceType::Topic, topics.clone()).await;
    topics.into_iter().try_for_each(|topic| visible.check_in_words(topic))
}
