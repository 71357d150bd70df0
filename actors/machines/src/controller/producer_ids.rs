//! Hands out producer ids to brokers, a block at a time.

use klamm_config::limits::controller::PRODUCER_ID_BLOCK;
use klamm_protocol::messages::{AllocateProducerIdsRequest, AllocateProducerIdsResponse};
use klamm_protocol::records::metadata::ProducerIdsRecord;
use klamm_protocol::{ApiError, KafkaError};

use super::registration::registered;
use super::{Draft, Operation};

impl Operation for AllocateProducerIdsRequest {
    const ATOMIC: bool = true;

    fn decide(&self, _version: i16, draft: &mut Draft) -> Result<AllocateProducerIdsResponse, ApiError> {
        let broker = registered(&draft.image, self.broker_id.0, self.broker_epoch)?;
        let first = draft.image.next_producer_id().0;
        let next_producer_id =
            first.checked_add(PRODUCER_ID_BLOCK.into()).ok_or(KafkaError::UnknownServerError)?;
        draft.write(ProducerIdsRecord {
            broker_id: broker.id.0,
            broker_epoch: broker.epoch.0,
            next_producer_id,
        });
        Ok(AllocateProducerIdsResponse::default()
            .with_producer_id_start(first.into())
            .with_producer_id_len(PRODUCER_ID_BLOCK))
    }

    fn refusal(&self, error: &ApiError) -> AllocateProducerIdsResponse {
        AllocateProducerIdsResponse::default().with_error_code(error.code())
    }
}
