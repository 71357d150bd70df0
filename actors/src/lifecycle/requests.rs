//! What a node says to the active controller about itself.

use std::ops::Range;
use std::time::Duration;

use klamm_config::broker;
use klamm_config::limits::quorum::PRODUCER_ID_TIMEOUT;
use klamm_machines::lifecycle::{Heartbeat, HeartbeatAnswer};
use klamm_protocol::features::SUPPORTED;
use klamm_protocol::messages::{
    AllocateProducerIdsRequest, BrokerHeartbeatRequest, BrokerRegistrationRequest,
    ControllerRegistrationRequest, broker_registration_request, controller_registration_request,
};
use klamm_protocol::wire::{StrBytes, text};
use klamm_protocol::{BrokerEpoch, KafkaError};

use crate::Node;
use crate::peers::{PeerError, Purpose};

/// The first that may list a feature whose lowest level is 0.
const BROKER_REGISTRATION_VERSION: i16 = 4;
const HEARTBEAT_VERSION: i16 = 2;

#[derive(Debug, thiserror::Error)]
pub(super) enum CallError {
    #[error(transparent)]
    Peer(#[from] PeerError),
    #[error("the controller answered {0}{meaning}", meaning = meaning_of(*.0))]
    Refused(KafkaError),
}

impl CallError {
    /// Expected whenever a controller starts or hands over, and no cause for a warning.
    pub fn is_leader_change(&self) -> bool {
        matches!(self, Self::Refused(KafkaError::NotController))
    }
}

/// These answers have no room for a message.
fn meaning_of(error: KafkaError) -> &'static str {
    match error {
        KafkaError::DuplicateBrokerRegistration => {
            ": another process has this node.id, or had it less than broker.session.timeout.ms ago"
        }
        KafkaError::StaleBrokerEpoch => {
            ": this broker was unregistered, or another process has taken its node.id. Restart it to rejoin"
        }
        KafkaError::InconsistentClusterId => ": this node was formatted with another cluster's id",
        KafkaError::UnsupportedVersion => ": the cluster uses a feature level that this node lacks",
        _ => "",
    }
}

pub(super) async fn register_broker(node: &Node) -> Result<BrokerEpoch, CallError> {
    use broker_registration_request::{Feature, Listener};

    let settings = node.settings();
    let listeners = settings.advertised_listeners().iter().filter(|own| !own.is_controller).map(|own| {
        Listener::default()
            .with_name(text(&own.name))
            .with_host(text(&own.host))
            .with_port(node.listeners.advertised_port(own))
            .with_security_protocol(own.security_protocol.code())
    });
    let features = SUPPORTED.iter().filter(|feature| feature.max > 0).map(|feature| {
        Feature::default()
            .with_name(text(feature.name))
            .with_min_supported_version(feature.min)
            .with_max_supported_version(feature.max)
    });
    let dirs = node.disks.data();
    // The stop was clean only if every directory says so, and of the same run.
    let previous =
        dirs.iter().map(|disk| disk.dir.previous_broker_epoch()).reduce(|a, b| a.filter(|_| a == b));
    let request = BrokerRegistrationRequest::default()
        .with_broker_id(node.id.0.into())
        .with_cluster_id(text(node.cluster_id.as_str()))
        .with_incarnation_id(node.incarnation_id.0)
        .with_listeners(listeners.collect())
        .with_features(features.collect())
        .with_rack(settings.get(&broker::BROKER_RACK).map(StrBytes::from_string))
        .with_log_dirs(dirs.iter().map(|disk| disk.id().0).collect())
        .with_previous_broker_epoch(previous.flatten().unwrap_or(BrokerEpoch::NONE).0);
    let link = node.peers.controller(Purpose::Heartbeats);
    let response = link.call(request, BROKER_REGISTRATION_VERSION, call_timeout(node)).await?;
    accepted(response.error_code, BrokerEpoch(response.broker_epoch))
}

pub(super) async fn register_controller(node: &Node) -> Result<(), CallError> {
    use controller_registration_request::{Feature, Listener};

    let settings = node.settings();
    let listeners = settings.advertised_listeners().iter().filter(|own| own.is_controller).map(|own| {
        Listener::default()
            .with_name(text(&own.name))
            .with_host(text(&own.host))
            .with_port(node.listeners.advertised_port(own))
            .with_security_protocol(own.security_protocol.code())
    });
    let features = SUPPORTED.iter().filter(|feature| feature.max > 0).map(|feature| {
        Feature::default()
            .with_name(text(feature.name))
            .with_min_supported_version(feature.min)
            .with_max_supported_version(feature.max)
    });
    let request = ControllerRegistrationRequest::default()
        .with_controller_id(node.id.0)
        .with_incarnation_id(node.incarnation_id.0)
        .with_listeners(listeners.collect())
        .with_features(features.collect());
    let response = node.peers.controller(Purpose::Heartbeats).call(request, 0, call_timeout(node)).await?;
    accepted(response.error_code, ())
}

pub(super) async fn heartbeat(node: &Node, heartbeat: Heartbeat) -> Result<HeartbeatAnswer, CallError> {
    let settings = node.settings();
    let cordoned = node.disks.data().iter().filter(|disk| disk.is_cordoned(&settings));
    let request = BrokerHeartbeatRequest::default()
        .with_cordoned_log_dirs(Some(cordoned.map(|disk| disk.id().0).collect()))
        .with_offline_log_dirs(
            node.disks.data().iter().filter(|disk| disk.is_offline()).map(|disk| disk.id().0).collect(),
        )
        .with_broker_id(node.id.0.into())
        .with_broker_epoch(heartbeat.broker_epoch.0)
        .with_current_metadata_offset(heartbeat.metadata_offset.0)
        .with_want_shut_down(heartbeat.want_shut_down);
    let link = node.peers.controller(Purpose::Heartbeats);
    let response = link.call(request, HEARTBEAT_VERSION, call_timeout(node)).await?;
    let answer =
        HeartbeatAnswer { is_fenced: response.is_fenced, should_shut_down: response.should_shut_down };
    accepted(response.error_code, answer)
}

pub(super) async fn allocate_producer_ids(node: &Node) -> Result<Range<i64>, CallError> {
    let broker_epoch = node.lifecycle.broker_epoch().unwrap_or(BrokerEpoch::NONE);
    let request = AllocateProducerIdsRequest::default()
        .with_broker_id(node.id.0.into())
        .with_broker_epoch(broker_epoch.0);
    let response = node.peers.controller(Purpose::ProducerIds).call(request, 0, PRODUCER_ID_TIMEOUT).await?;
    let start = response.producer_id_start.0;
    let block = start..start.saturating_add(response.producer_id_len.into());
    match accepted(response.error_code, block)? {
        block if block.start >= 0 && !block.is_empty() => Ok(block),
        _ => Err(CallError::Refused(KafkaError::UnknownServerError)),
    }
}

/// A call that is lost must leave time for another before the session ends.
fn call_timeout(node: &Node) -> Duration {
    Duration::from_millis(node.settings().get(&broker::BROKER_SESSION_TIMEOUT_MS).max(0) as u64 / 2)
}

fn accepted<T>(error_code: i16, answer: T) -> Result<T, CallError> {
    KafkaError::try_from_code(error_code).map_or(Ok(answer), |error| Err(CallError::Refused(error)))
}
