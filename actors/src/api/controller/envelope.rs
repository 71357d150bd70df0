//! Envelope: a client's request, which a broker passes on to the controller.

use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use klamm_protocol::KafkaError;
use klamm_protocol::messages::*;
use klamm_protocol::wire::{self, Request};
use klamm_security::Principal;
use klamm_security::acl::Operation;

use super::decided::{Decided, Served, decide};
use crate::api::forward::PRINCIPAL_VERSION;
use crate::api::names::Names;
use crate::api::needs::with_code;
use crate::api::{Api, Call, Needs, changes, quorum};

pub struct Envelope;

impl Api for Envelope {
    type Request = EnvelopeRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=0;
    const NEEDS: Needs<Self::Request> =
        Needs::Cluster(Operation::ClusterAction, with_code!(EnvelopeResponse));

    async fn handle(call: &Call, envelope: EnvelopeRequest) -> EnvelopeResponse {
        match deliver(call, envelope).await {
            Ok(response) => EnvelopeResponse::default().with_response_data(Some(response)),
            Err(error) => EnvelopeResponse::default().with_error_code(error.code()),
        }
    }
}

async fn deliver(outer: &Call, envelope: EnvelopeRequest) -> Result<Bytes, KafkaError> {
    let principal =
        envelope.request_principal.and_then(principal).ok_or(KafkaError::PrincipalDeserializationFailure)?;
    let octets = &envelope.client_host_address[..];
    let address =
        <[u8; 4]>::try_from(octets).map(IpAddr::from).or(<[u8; 16]>::try_from(octets).map(IpAddr::from));
    let address = address.map_err(|_| KafkaError::InvalidRequest)?.to_canonical();
    let mut body = envelope.request_data;
    // Kafka takes whatever it cannot read for a version that it does not know.
    let header = wire::decode_request_header(&mut body).map_err(|_| KafkaError::UnsupportedVersion)?;
    let call = &outer.on_behalf_of(principal, address, &header);
    // This node's own broker has recorded it already.
    let is_from_this_node = outer.client_id.as_deref() == Some(&outer.node.id.to_string());
    let recorded = (!is_from_this_node && changes::is_recorded(call)).then(|| body.clone());
    macro_rules! one_of {
        ($($request:ident),*) => {
            match header.request_api_key {
                $($request::KEY => perform::<$request>(call, body, recorded).await,)*
                _ => quorum::deliver(call, body, recorded).await,
            }
        };
    }
    one_of!(
        CreateAclsRequest,
        DeleteAclsRequest,
        AlterClientQuotasRequest,
        AlterUserScramCredentialsRequest,
        CreateDelegationTokenRequest,
        RenewDelegationTokenRequest,
        ExpireDelegationTokenRequest,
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

async fn perform<R: Served + Names>(
    call: &Call,
    mut body: Bytes,
    recorded: Option<Bytes>,
) -> Result<Bytes, KafkaError> {
    let request = wire::decode(&mut body, call.version).ok().and_then(|request| call.hear(request).ok());
    let request: Arc<R> = Arc::new(request.ok_or(KafkaError::UnsupportedVersion)?);
    let response = match Decided::<R>::NEEDS.refusal(call, &request).await {
        Some(refusal) => refusal,
        None => match decide(call, request.clone()).await {
            Ok(response) => response,
            // On the envelope, so that the broker tries the next controller and the client never hears of it.
            Err(refused) if refused.error == KafkaError::NotController => return Err(refused.error),
            Err(refused) => request.refusal_in(call.version, &refused),
        },
    };
    enclose::<R>(call, &response, recorded)
}

/// The response with its header, as the client would have got it. `recorded` is a request for the audit trail.
pub(in crate::api) fn enclose<R: Request<Response: 'static>>(
    call: &Call,
    response: &R::Response,
    recorded: Option<Bytes>,
) -> Result<Bytes, KafkaError> {
    recorded.into_iter().for_each(|body| changes::record(call, body, response));
    let version = call.version;
    let header = ResponseHeader::default().with_correlation_id(call.correlation_id);
    let encoded = wire::encode(&header, wire::response_header_version(R::KEY, version))
        .and_then(|header| Ok([header, wire::encode(response, version)?].concat()));
    encoded.map(Bytes::from).map_err(|error| {
        tracing::error!("cannot answer a forwarded request: {error}");
        KafkaError::UnknownServerError
    })
}

fn principal(mut encoded: Bytes) -> Option<Principal> {
    let version = encoded.try_get_i16().ok().filter(|&version| version == PRINCIPAL_VERSION)?;
    wire::decode(&mut encoded, version).ok().map(|data| Principal::from_wire(&data))
}
