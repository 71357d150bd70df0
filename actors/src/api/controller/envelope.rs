//! Envelope: a client's request, which a broker passes on to the controller.

use std::ops::RangeInclusive;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use klamm_protocol::KafkaError;
use klamm_protocol::messages::*;
use klamm_protocol::wire::{self, Request};

use super::decided::{Served, decide};
use crate::Node;
use crate::api::forward::PRINCIPAL_VERSION;
use crate::api::{Api, Call, quorum};

pub struct Envelope;

impl Api for Envelope {
    type Request = EnvelopeRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=0;

    async fn handle(call: &Call, envelope: EnvelopeRequest) -> EnvelopeResponse {
        match deliver(&call.node, envelope).await {
            Ok(response) => EnvelopeResponse::default().with_response_data(Some(response)),
            Err(error) => EnvelopeResponse::default().with_error_code(error.code()),
        }
    }
}

async fn deliver(node: &Node, envelope: EnvelopeRequest) -> Result<Bytes, KafkaError> {
    envelope.request_principal.and_then(principal).ok_or(KafkaError::PrincipalDeserializationFailure)?;
    if !matches!(envelope.client_host_address.len(), 4 | 16) {
        return Err(KafkaError::InvalidRequest);
    }
    let mut body = envelope.request_data;
    // Kafka takes whatever it cannot read for a version that it does not know.
    let header = wire::decode_request_header(&mut body).map_err(|_| KafkaError::UnsupportedVersion)?;
    macro_rules! one_of {
        ($($request:ident),*) => {
            match header.request_api_key {
                $($request::KEY => perform::<$request>(node, &header, body).await,)*
                _ => quorum::deliver(node, &header, body).await,
            }
        };
    }
    one_of!(
        CreateTopicsRequest,
        CreatePartitionsRequest,
        DeleteTopicsRequest,
        AlterConfigsRequest,
        IncrementalAlterConfigsRequest,
        ElectLeadersRequest,
        AlterPartitionReassignmentsRequest,
        ListPartitionReassignmentsRequest,
        UpdateFeaturesRequest,
        UnregisterBrokerRequest,
        UnregisterControllerRequest
    )
}

/// The response with its header, as the client would have got it.
async fn perform<R: Served>(
    node: &Node,
    header: &RequestHeader,
    mut body: Bytes,
) -> Result<Bytes, KafkaError> {
    let version = header.request_api_version;
    let request: Arc<R> =
        wire::decode(&mut body, version).map(Arc::new).map_err(|_| KafkaError::UnsupportedVersion)?;
    let response = match decide(node, request.clone(), version, true).await {
        Ok(response) => response,
        // On the envelope, so that the broker tries the next controller and the client never hears of it.
        Err(refused) if refused.error == KafkaError::NotController => return Err(refused.error),
        Err(refused) => request.refusal_in(version, &refused),
    };
    let header = ResponseHeader::default().with_correlation_id(header.correlation_id);
    let encoded = wire::encode(&header, wire::response_header_version(R::KEY, version))
        .and_then(|header| Ok([header, wire::encode(&response, version)?].concat()));
    encoded.map(Bytes::from).map_err(|error| {
        tracing::error!("cannot answer a forwarded request: {error}");
        KafkaError::UnknownServerError
    })
}

fn principal(mut encoded: Bytes) -> Option<DefaultPrincipalData> {
    let version = encoded.try_get_i16().ok().filter(|&version| version == PRINCIPAL_VERSION)?;
    wire::decode(&mut encoded, version).ok()
}
