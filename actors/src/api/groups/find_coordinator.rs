//! FindCoordinator: the broker that leads the partition of an internal topic that keeps a group, a transactional id or
//! the state of a share partition.

use std::ops::RangeInclusive;

use klamm_config::limits::groups::INTERNAL_TOPIC_PATIENCE;
use klamm_machines::image::Image;
use klamm_machines::share::ShareKey;
use klamm_protocol::messages::find_coordinator_response::Coordinator;
use klamm_protocol::messages::{BrokerId, FindCoordinatorRequest, FindCoordinatorResponse};
use klamm_protocol::wire::StrBytes;
use klamm_protocol::{
    ApiError, FullName, KafkaError, NodeId, OFFSETS_TOPIC, SHARE_STATE_TOPIC, TRANSACTIONS_TOPIC,
};
use klamm_security::acl::{Operation, Resource, ResourceType};

use super::translate::wire;
use crate::api::access::Permitted;
use crate::api::topics::auto_create;
use crate::api::{Api, Call, Needs};
use crate::coordinator::home_of;

pub struct FindCoordinator;

impl Api for FindCoordinator {
    type Request = FindCoordinatorRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=6;
    const NEEDS: Needs<Self::Request> = Needs::ItemByItem;

    async fn handle(call: &Call, request: FindCoordinatorRequest) -> FindCoordinatorResponse {
        let is_batched = call.version >= FIRST_BATCHED_VERSION;
        let keys = if is_batched { request.coordinator_keys.clone() } else { vec![request.key.clone()] };
        let (names, mut refusal) = (Vec::from_iter(keys.iter().map(StrBytes::as_str)), Ok(()));
        let permitted = match request.key_type {
            GROUP => call.permitted(Operation::Describe, ResourceType::Group, names).await,
            TRANSACTION => call.permitted(Operation::Describe, ResourceType::TransactionalId, names).await,
            SHARE if call.version >= FIRST_VERSION_WITH_SHARE_KEYS => {
                refusal = call.require(Operation::ClusterAction, Resource::CLUSTER).await;
                Permitted::ALL
            }
            _ => Permitted::ALL,
        };
        let check = |key: &StrBytes| refusal.clone().and_then(|()| permitted.check_in_words(key));
        if let Some((topic, _)) = topic_for(request.key_type)
            && (request.key_type != SHARE
                || request.coordinator_keys.iter().any(|key| is_share_key(call, key)))
            && keys.iter().any(|key| check(key).is_ok())
        {
            ensure_exists(call, topic).await;
        }
        let image = call.node.image();
        let find = |key: StrBytes| {
            let found = check(&key)
                .and_then(|()| locate(call, &image, request.key_type, &key))
                .unwrap_or_else(|failure| {
                    Coordinator::default()
                        .with_node_id(BrokerId(NodeId::NONE.0))
                        .with_port(-1)
                        .with_error_code(failure.code())
                        .with_error_message(failure.message.map(StrBytes::from_string))
                });
            found.with_key(key)
        };
        let response = FindCoordinatorResponse::default();
        if is_batched {
            return response.with_coordinators(request.coordinator_keys.into_iter().map(find).collect());
        }
        let found = find(request.key);
        // Kafka puts the error's name here even when there is none.
        let message = if found.error_code == 0 { Some(wire("NONE")) } else { found.error_message };
        response
            .with_error_code(found.error_code)
            .with_error_message(message)
            .with_node_id(found.node_id)
            .with_host(found.host)
            .with_port(found.port)
    }
}

const GROUP: i8 = 0;
const TRANSACTION: i8 = 1;
const SHARE: i8 = 2;

const FIRST_BATCHED_VERSION: i16 = 4;
const FIRST_VERSION_WITH_SHARE_KEYS: i16 = 6;

/// With the setting that says how many brokers it needs.
fn topic_for(key_type: i8) -> Option<(&'static str, &'static str)> {
    match key_type {
        GROUP => Some((OFFSETS_TOPIC, "offsets.topic.replication.factor")),
        TRANSACTION => Some((TRANSACTIONS_TOPIC, "transaction.state.log.replication.factor")),
        SHARE => Some((SHARE_STATE_TOPIC, "share.coordinator.state.topic.replication.factor")),
        _ => None,
    }
}

/// Kafka answers the first call with an error at once. A short wait saves the client its back-off.
async fn ensure_exists(call: &Call, topic: &str) {
    if call.node.image().topic(topic).is_some() {
        return;
    }
    auto_create(call, FullName::new(topic));
    if call.park() {
        let mut images = call.node.watch_image();
        let created = async {
            drop(images.wait_for(|image| image.topic(topic).is_some()).await);
            call.node.settled().await;
        };
        // The image tells how it went.
        let _ = tokio::time::timeout(INTERNAL_TOPIC_PATIENCE, created).await;
    }
}

fn locate(call: &Call, image: &Image, key_type: i8, key: &StrBytes) -> Result<Coordinator, ApiError> {
    let fault = match topic_for(key_type) {
        Some(_) if key_type == SHARE && !is_share_key(call, key) => {
            "A share partition is found from version 6, by the key GROUP:TOPIC_ID:PARTITION.".to_owned()
        }
        Some(topic) => return locate_leader(call, image, topic, &FullName::new(key)),
        None => format!("{key_type} is not a type of coordinator."),
    };
    Err(ApiError::new(KafkaError::InvalidRequest, fault))
}

fn locate_leader(
    call: &Call,
    image: &Image,
    (topic, setting): (&str, &str),
    name: &FullName,
) -> Result<Coordinator, ApiError> {
    let unavailable = |why: String| ApiError::new(KafkaError::CoordinatorNotAvailable, why);
    let (index, leader) = home_of(image, topic, name)
        .ok_or_else(|| unavailable(format!("{topic} does not exist yet. It needs {setting} brokers.")))?;
    let leader = leader.and_then(|id| image.broker(id)).filter(|broker| !broker.fenced);
    let reachable = leader.and_then(|broker| Some((broker.id, broker.endpoint(&call.listener)?)));
    let (id, endpoint) =
        reachable.ok_or_else(|| unavailable(format!("{topic}-{index} has no leader on this listener.")))?;
    Ok(Coordinator::default()
        .with_node_id(BrokerId(id.0))
        .with_host(wire(&endpoint.host))
        .with_port(endpoint.port.into()))
}

fn is_share_key(call: &Call, key: &str) -> bool {
    call.version >= FIRST_VERSION_WITH_SHARE_KEYS
        && ShareKey::parse(key).is_some_and(|key| !key.group.trim().is_empty())
}
