//! FindCoordinator: the broker that leads a group's partition of `__consumer_offsets`.

use std::ops::RangeInclusive;

use klamm_config::limits::groups::OFFSETS_TOPIC_PATIENCE;
use klamm_machines::image::Image;
use klamm_machines::shard::partition_for;
use klamm_protocol::messages::find_coordinator_response::Coordinator;
use klamm_protocol::messages::{BrokerId, FindCoordinatorRequest, FindCoordinatorResponse};
use klamm_protocol::wire::StrBytes;
use klamm_protocol::{ApiError, FullName, KafkaError, NodeId, TopicId};

use super::translate::wire;
use crate::api::topics::auto_create;
use crate::api::{Api, Call};
use crate::coordinator::OFFSETS_TOPIC;

pub struct FindCoordinator;

impl Api for FindCoordinator {
    type Request = FindCoordinatorRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=6;

    async fn handle(call: &Call, request: FindCoordinatorRequest) -> FindCoordinatorResponse {
        let is_batched = call.version >= FIRST_BATCHED_VERSION;
        if request.key_type == GROUP && !(is_batched && request.coordinator_keys.is_empty()) {
            ensure_offsets_topic(call).await;
        }
        let image = call.node.image();
        let find = |key: StrBytes| {
            let found = locate(call, &image, request.key_type, &key).unwrap_or_else(|failure| {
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

/// Kafka answers the first call with an error at once. A short wait saves the client its back-off.
async fn ensure_offsets_topic(call: &Call) {
    if call.node.image().topic(OFFSETS_TOPIC).is_some() {
        return;
    }
    auto_create(&call.node, FullName::new(OFFSETS_TOPIC));
    if call.park() {
        let mut images = call.node.watch_image();
        let created = async {
            drop(images.wait_for(|image| image.topic(OFFSETS_TOPIC).is_some()).await);
            call.node.settled().await;
        };
        // The image tells how it went.
        let _ = tokio::time::timeout(OFFSETS_TOPIC_PATIENCE, created).await;
    }
}

fn locate(call: &Call, image: &Image, key_type: i8, key: &StrBytes) -> Result<Coordinator, ApiError> {
    match key_type {
        GROUP => locate_group(call, image, &call.full_name(key)),
        // On most other codes, clients retry until they time out.
        TRANSACTION => Err(ApiError::new(
            KafkaError::TransactionalIdAuthorizationFailed,
            "Klamm does not support transactions yet. Remove transactional.id from the producer's settings.",
        )),
        SHARE if call.version >= FIRST_VERSION_WITH_SHARE_KEYS && is_share_key(key) => {
            Err(ApiError::new(KafkaError::UnsupportedVersion, "Klamm does not support share groups yet."))
        }
        SHARE => Err(ApiError::new(
            KafkaError::InvalidRequest,
            "A share partition is found from version 6, by the key GROUP:TOPIC_ID:PARTITION.",
        )),
        _ => Err(ApiError::new(
            KafkaError::InvalidRequest,
            format!("{key_type} is not a type of coordinator."),
        )),
    }
}

fn locate_group(call: &Call, image: &Image, group: &FullName) -> Result<Coordinator, ApiError> {
    let unavailable = |why: String| ApiError::new(KafkaError::CoordinatorNotAvailable, why);
    let topic = image.topic(OFFSETS_TOPIC).ok_or_else(|| {
        unavailable(format!(
            "{OFFSETS_TOPIC} does not exist yet. It needs offsets.topic.replication.factor brokers."
        ))
    })?;
    let index = partition_for(group, topic.partition_count());
    let leader = topic.partition(index).and_then(|partition| image.broker(partition.leader?));
    let leader = leader.filter(|broker| !broker.fenced);
    let reachable = leader.and_then(|broker| Some((broker.id, broker.endpoint(&call.listener)?)));
    let (id, endpoint) = reachable
        .ok_or_else(|| unavailable(format!("{OFFSETS_TOPIC}-{index} has no leader on this listener.")))?;
    Ok(Coordinator::default()
        .with_node_id(BrokerId(id.0))
        .with_host(wire(&endpoint.host))
        .with_port(endpoint.port.into()))
}

fn is_share_key(key: &str) -> bool {
    let mut parts = key.rsplitn(3, ':');
    parts.next().is_some_and(|partition| partition.parse::<i32>().is_ok())
        && parts.next().is_some_and(|topic| topic.parse::<TopicId>().is_ok())
        && parts.next().is_some_and(|group| !group.trim().is_empty())
}
