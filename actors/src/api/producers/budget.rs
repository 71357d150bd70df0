//! Holds a tenant to its `max.producer.ids`.

use klamm_config::limits::tenants::PRODUCER_REFUSAL_PAUSE_MS;
use klamm_config::{Budget, broker};
use klamm_protocol::{ApiError, KafkaError, ProducerId};

use crate::api::Call;
use crate::tenants::Standing;

/// Notes a use of the id, or with `None` only asks whether a new one would have room.
pub fn admit_producer(call: &Call, id: Option<ProducerId>) -> Result<(), ApiError> {
    if has_room_for(call, id) {
        return Ok(());
    }
    call.pause_for(PRODUCER_REFUSAL_PAUSE_MS);
    let Standing { tenant, account, .. } = &call.standing;
    let why = account.refuse(
        tenant,
        Budget::ProducerIds,
        "that many have been used on this broker within producer.id.expiration.ms",
    );
    Err(ApiError::new(KafkaError::ThrottlingQuotaExceeded, why))
}

pub fn has_room_for(call: &Call, id: Option<ProducerId>) -> bool {
    let expiration_ms = || call.node.settings().get(&broker::PRODUCER_ID_EXPIRATION_MS).into();
    let admits =
        |budget| call.standing.account.admit_producer(id, budget, expiration_ms, call.node.replicas.now_ms());
    call.standing.tenant.budget(Budget::ProducerIds).is_none_or(admits)
}
