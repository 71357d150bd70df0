//! InitProducerId, which gives a producer its id, and fences whoever had its transactional id.

use std::ops::RangeInclusive;

use klamm_config::broker;
use klamm_machines::transaction::{Answer, Producer, Request};
use klamm_protocol::KafkaError;
use klamm_protocol::messages::{InitProducerIdRequest, InitProducerIdResponse};
use klamm_security::acl::{Operation, Resource, ResourceType};

use super::budget::{has_room_for, note_refused_producer};
use crate::api::outcome::code;
use crate::api::transactions::{ask, producer};
use crate::api::{Api, Call, Needs};

const FIRST_VERSION_WITH_FENCED: i16 = 4;

pub struct InitProducerId;

impl Api for InitProducerId {
    type Request = InitProducerIdRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=5;
    const NEEDS: Needs<Self::Request> = Needs::ItemByItem;

    async fn handle(call: &Call, request: InitProducerIdRequest) -> InitProducerIdResponse {
        let granted = grant(call, &request).await;
        // It takes a place at once, so that ids which never write are bounded too.
        if let Ok(granted) = &granted {
            has_room_for(call, Some(granted.id));
        }
        let Producer { id, epoch } = granted.unwrap_or(producer(-1, -1));
        InitProducerIdResponse::default()
            .with_error_code(code(&granted))
            .with_producer_id(id.0.into())
            .with_producer_epoch(epoch.0)
    }
}

async fn grant(call: &Call, request: &InitProducerIdRequest) -> Result<Producer, KafkaError> {
    authorize(call, request).await?;
    let known = match (request.producer_id.0, request.producer_epoch) {
        (-1, -1) => None,
        (-1, _) | (_, -1) => return Err(KafkaError::InvalidRequest),
        (id, epoch) => Some(producer(id, epoch)),
    };
    if !has_room_for(call, None) && !is_known(call, request).await? {
        note_refused_producer(call);
        // Every client tries again after this code.
        return Err(KafkaError::CoordinatorLoadInProgress);
    }
    // One that names its old id gets a new one too: only a transaction coordinator raises epochs.
    let Some(transactional_id) = &request.transactional_id else {
        let id = call.node.lifecycle.new_producer_id().await.ok_or(KafkaError::CoordinatorLoadInProgress)?;
        return Ok(producer(id.0, 0));
    };
    let (timeout_ms, max_ms) =
        (request.transaction_timeout_ms, call.node.settings().get(&broker::TRANSACTION_MAX_TIMEOUT_MS));
    if !transactional_id.is_empty() && !(1..=max_ms).contains(&timeout_ms) {
        return Err(KafkaError::InvalidTransactionTimeout);
    }
    match ask(call, transactional_id, Request::Init { timeout_ms, known }, FIRST_VERSION_WITH_FENCED).await? {
        Answer::Producer(producer) => Ok(producer),
        other => panic!("a transactional id gave the wrong kind of answer: {other:?}"),
    }
}

/// A transactional id that exists keeps its producer id.
async fn is_known(call: &Call, request: &InitProducerIdRequest) -> Result<bool, KafkaError> {
    let Some(id) = &request.transactional_id else { return Ok(false) };
    match ask(call, id, Request::Describe, 0).await {
        Err(KafkaError::TransactionalIdNotFound) => Ok(false),
        described => described.map(|_| true),
    }
}

/// An idempotent producer needs only some topic that it may write to.
async fn authorize(call: &Call, request: &InitProducerIdRequest) -> Result<(), KafkaError> {
    if let Some(id) = &request.transactional_id {
        return call
            .require(Operation::Write, Resource::transactional_id(id))
            .await
            .map_err(|denial| denial.error);
    }
    let may = call.may_quietly(Operation::IdempotentWrite, Resource::CLUSTER).await
        || call.may_any(Operation::Write, ResourceType::Topic).await;
    may.then_some(()).ok_or(KafkaError::ClusterAuthorizationFailed)
}
