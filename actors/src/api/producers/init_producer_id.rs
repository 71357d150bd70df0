//! InitProducerId, which gives an idempotent producer its id.

use std::ops::RangeInclusive;

use klamm_protocol::messages::{InitProducerIdRequest, InitProducerIdResponse};
use klamm_protocol::{KafkaError, ProducerEpoch, ProducerId};

use crate::Node;
use crate::api::{Api, Call};

pub struct InitProducerId;

impl Api for InitProducerId {
    type Request = InitProducerIdRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=5;

    async fn handle(call: &Call, request: InitProducerIdRequest) -> InitProducerIdResponse {
        let (error_code, id, epoch) = match grant(&call.node, &request).await {
            Ok(id) => (0, id, ProducerEpoch::ZERO),
            Err(error) => (error.code(), ProducerId::NONE, ProducerEpoch::NONE),
        };
        InitProducerIdResponse::default()
            .with_error_code(error_code)
            .with_producer_id(id.0.into())
            .with_producer_epoch(epoch.0)
    }
}

/// A producer that names its old id gets a new one too: only a transaction coordinator raises epochs.
async fn grant(node: &Node, request: &InitProducerIdRequest) -> Result<ProducerId, KafkaError> {
    if (request.producer_id.0 == ProducerId::NONE.0) != (request.producer_epoch == ProducerEpoch::NONE.0) {
        return Err(KafkaError::InvalidRequest);
    }
    match request.transactional_id.as_ref().map(|id| id.as_str()) {
        None => node.lifecycle.new_producer_id().await.ok_or(KafkaError::CoordinatorLoadInProgress),
        Some("") => Err(KafkaError::InvalidRequest),
        // The response has no room for a message, and on most other codes some clients retry until they time out.
        Some(id) => {
            let transactional_id = klamm_config::quoted(id);
            tracing::warn!(%transactional_id, "refused a producer, because Klamm does not support transactions");
            Err(KafkaError::TransactionalIdAuthorizationFailed)
        }
    }
}
