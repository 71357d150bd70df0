//! Holds tenants to `max.producer.ids` and `max.storage.bytes`.

use klamm_config::limits::tenants::PRODUCER_REFUSAL_PAUSE_MS;
use klamm_config::{Budget, broker};
use klamm_protocol::batch::BatchHeader;
use klamm_protocol::{ApiError, KafkaError, ProducerId};

use crate::api::Call;
use crate::replica::ReplicaHandle;
use crate::tenants::Standing;

/// What the log has already is never refused: a producer that is in it goes on, and a retry gets its offset.
pub async fn admit_batch(call: &Call, replica: &ReplicaHandle, batch: BatchHeader) -> Result<(), ApiError> {
    let (node, owner) = (&call.node, call.standing.tenants.owner_of(&replica.name.topic));
    if batch.producer_id().is_some_and(|id| !has_room_for(call, Some(id)))
        && !Box::pin(replica.inspect(move |log, _| log.knows_producer_of(&batch))).await?
    {
        return Err(ApiError::new(KafkaError::ThrottlingQuotaExceeded, note_refused_producer(call)));
    }
    if node.tenancy.store(node, &call.standing.tenants, owner, batch.size_bytes())
        || Box::pin(replica.inspect(move |log, _| log.may_have(&batch))).await?
    {
        return Ok(());
    }
    let cause = "its logs on this broker take that much. Delete records, or shorten a retention";
    Err(ApiError::new(
        KafkaError::PolicyViolation,
        node.tenancy.account(node, owner).refuse(owner, Budget::StorageBytes, cause),
    ))
}

/// Notes a use of the id, or with `None` only asks whether a new one would have room.
pub fn has_room_for(call: &Call, id: Option<ProducerId>) -> bool {
    let expiration_ms = || call.node.settings().get(&broker::PRODUCER_ID_EXPIRATION_MS).into();
    let admits =
        |budget| call.standing.account.admit_producer(id, budget, expiration_ms, call.node.replicas.now_ms());
    call.standing.budget(Budget::ProducerIds).is_none_or(admits)
}

/// Counts it and has the client pause. Gives the sentence, for a response that has room for one.
pub fn note_refused_producer(call: &Call) -> String {
    call.pause_for(PRODUCER_REFUSAL_PAUSE_MS);
    let Standing { tenant, account, .. } = &call.standing;
    let cause = "that many have been used on this broker within producer.id.expiration.ms";
    account.refuse(tenant, Budget::ProducerIds, cause)
}
