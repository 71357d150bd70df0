//! Passes a client's request on to the active controller, in an Envelope that says whose it is.

use std::net::IpAddr;
use std::time::Duration;

use bytes::Bytes;
use klamm_config::limits::controller::{
    CHANGE_VISIBLE_TIMEOUT, FORWARD_RETRY_DELAY, FORWARD_TIMEOUT, MAX_FORWARD_TIMEOUT, MIN_FORWARD_TIMEOUT,
};
use klamm_machines::image::Image;
use klamm_protocol::messages::describe_quorum_request::{PartitionData, TopicData};
use klamm_protocol::messages::{
    DescribeQuorumRequest, EnvelopeRequest, RequestHeader, ResponseHeader, TopicName,
};
use klamm_protocol::wire::{self, DecodeError, EncodeError, Request, StrBytes};
use klamm_protocol::{ApiError, KafkaError};
use klamm_security::Principal;
use klamm_storage::quorum::METADATA_TOPIC;
use tokio::time::{Instant, sleep, timeout};

use super::Call;
use crate::Node;
use crate::peers::{PeerError, Purpose};

/// Kafka writes this before a principal, as the version of its encoding.
pub(super) const PRINCIPAL_VERSION: i16 = 0;

/// For a change of settings, which names no time-out. When it is answered, the change is in effect here.
pub async fn forward_change<R: Request>(call: &Call, request: &R) -> Result<R::Response, ApiError> {
    let response = forward_within(call, request, None).await?;
    await_commits(&call.node).await;
    Ok(response)
}

/// How long a request with this time-out waits for the controller.
pub(super) fn patience(timeout_ms: Option<i32>) -> Duration {
    timeout_ms.map_or(FORWARD_TIMEOUT, |timeout_ms| {
        Duration::from_millis(timeout_ms.max(0) as u64).clamp(MIN_FORWARD_TIMEOUT, MAX_FORWARD_TIMEOUT)
    })
}

/// Tries again while the controller changes or cannot be reached, until `timeout_ms` has passed.
pub async fn forward_within<R: Request>(
    call: &Call,
    request: &R,
    timeout_ms: impl Into<Option<i32>>,
) -> Result<R::Response, ApiError> {
    let patience = patience(timeout_ms.into());
    let deadline = Instant::now() + patience;
    let envelope = seal(request, call.version, call.client_id.clone(), &call.principal, call.client_address)
        .map_err(failed)?;
    let controller = call.node.peers.controller(Purpose::Forwarding);
    loop {
        let obstacle = match controller.call(envelope.clone(), 0, deadline - Instant::now()).await {
            Ok(answer) => match KafkaError::try_from_code(answer.error_code) {
                None => {
                    return open::<R>(answer.response_data.unwrap_or_default(), call.version).map_err(failed);
                }
                Some(KafkaError::NotController) => "no controller is active".to_owned(),
                Some(error) => return Err(failed(error)),
            },
            Err(error @ (PeerError::TooLarge(_) | PeerError::Malformed(_) | PeerError::Unencodable(_))) => {
                return Err(failed(error));
            }
            Err(error) => error.to_string(),
        };
        if Instant::now() + FORWARD_RETRY_DELAY >= deadline {
            let message = format!("The controller did not answer within {patience:?}: {obstacle}.");
            return Err(ApiError::new(KafkaError::RequestTimedOut, message));
        }
        sleep(FORWARD_RETRY_DELAY).await;
    }
}

/// Waits briefly until this node's image `shows` a change, and its replicas have followed.
///
/// A client can then use its new topic at once. The change is committed whether or not this times out.
pub async fn await_image(node: &Node, shows: impl Fn(&Image) -> bool) {
    let visible = async {
        if node.watch_image().wait_for(|image| shows(image)).await.is_ok() && node.lifecycle.is_serving() {
            node.settled().await;
        }
    };
    let _late = timeout(CHANGE_VISIBLE_TIMEOUT, visible).await;
}

/// The same, for all that is committed by now. Only the leader knows how much that is.
pub(super) async fn await_commits(node: &Node) {
    let log = TopicData::default()
        .with_topic_name(TopicName(METADATA_TOPIC.into()))
        .with_partitions(vec![PartitionData::default()]);
    let request = DescribeQuorumRequest::default().with_topics(vec![log]);
    let answer = node.peers.controller(Purpose::Forwarding).call(request, 0, CHANGE_VISIBLE_TIMEOUT).await;
    let logs = answer.iter().flat_map(|answer| &answer.topics).flat_map(|topic| &topic.partitions);
    if let Some(committed) = logs.filter(|log| log.error_code == 0).map(|log| log.high_watermark).max() {
        await_image(node, |image| image.offset().next().0 >= committed).await;
    }
}

fn seal<R: Request>(
    request: &R,
    version: i16,
    client_id: Option<StrBytes>,
    principal: &Principal,
    client: IpAddr,
) -> Result<EnvelopeRequest, EncodeError> {
    let header = RequestHeader::default()
        .with_request_api_key(R::KEY)
        .with_request_api_version(version)
        .with_client_id(client_id);
    let header = wire::encode(&header, wire::request_header_version(R::KEY, version))?;
    let principal = wire::encode(&principal.to_wire(), PRINCIPAL_VERSION)?;
    let address = match client.to_canonical() {
        IpAddr::V4(address) => address.octets().to_vec(),
        IpAddr::V6(address) => address.octets().to_vec(),
    };
    Ok(EnvelopeRequest::default()
        .with_request_data([header, wire::encode(request, version)?].concat().into())
        .with_request_principal(Some([&PRINCIPAL_VERSION.to_be_bytes()[..], &principal].concat().into()))
        .with_client_host_address(address.into()))
}

fn open<R: Request>(mut response: Bytes, version: i16) -> Result<R::Response, DecodeError> {
    wire::decode::<ResponseHeader>(&mut response, wire::response_header_version(R::KEY, version))?;
    wire::decode(&mut response, version)
}

/// A fault between nodes is not the client's, so it does not get the code that the broker got.
fn failed(cause: impl std::fmt::Display) -> ApiError {
    ApiError::new(KafkaError::UnknownServerError, format!("Forwarding to the controller failed: {cause}."))
}

#[cfg(test)]
mod tests {
    use klamm_protocol::messages::DeleteTopicsRequest;

    use super::*;

    #[test]
    fn an_envelope_names_its_client_as_kafka_does() {
        let client = "::ffff:10.0.0.7".parse().unwrap();
        let envelope =
            seal(&DeleteTopicsRequest::default(), 1, Some("id".into()), &Principal::anonymous(), client)
                .unwrap();
        assert_eq!(envelope.request_principal.unwrap(), &b"\0\0\x05User\x0aANONYMOUS\0\0"[..]);
        assert_eq!(envelope.client_host_address, &[10, 0, 0, 7][..]);
        assert!(envelope.request_data.starts_with(b"\0\x14\0\x01\0\0\0\0\0\x02id"));
    }
}
