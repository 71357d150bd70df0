//! Passes a client's request on to the active controller, in an Envelope that says whose it is.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use bytes::Bytes;
use klamm_config::limits::controller::{
    FORWARD_RETRY_DELAY, FORWARD_TIMEOUT, MAX_FORWARD_TIMEOUT, MIN_FORWARD_TIMEOUT,
};
use klamm_config::{ResourceKind, Source};
use klamm_protocol::messages::describe_configs_request::DescribeConfigsResource;
use klamm_protocol::messages::{DescribeConfigsRequest, EnvelopeRequest};
use klamm_protocol::wire::{self, EncodeError, Request, StrBytes};
use klamm_protocol::{ApiError, KafkaError};
use klamm_security::Principal;
use tokio::time::{Instant, sleep, timeout_at};

use super::Call;
use super::catching_up::await_commits;
use super::headers::{decode_response, encode_request};
use crate::Node;
use crate::peers::{PeerError, Purpose};

/// Kafka writes this before a principal, as the version of its encoding.
pub(super) const PRINCIPAL_VERSION: i16 = 0;

const DESCRIBE_CONFIGS_VERSION: i16 = 4;
const NO_CONTROLLER: &str = "no controller is active";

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
    loop {
        let obstacle = match attempt(call, &envelope, deadline).await {
            Ok(response) => return decode_response::<R>(response, call.version).map_err(failed),
            Err(Setback::Lasting(cause)) => return Err(failed(cause)),
            Err(Setback::Passing(cause)) => cause,
        };
        if Instant::now() + FORWARD_RETRY_DELAY >= deadline {
            let message = format!("The controller did not answer within {patience:?}: {obstacle}.");
            return Err(ApiError::new(KafkaError::RequestTimedOut, message));
        }
        sleep(FORWARD_RETRY_DELAY).await;
    }
}

/// A client for whom the broker asks the controller, after its own request has been answered.
#[derive(Clone)]
pub(crate) struct Petitioner {
    client_id: Option<String>,
    principal: Principal,
    address: IpAddr,
}

impl Petitioner {
    pub fn of(call: &Call) -> Self {
        let client_id = call.client_id.as_deref().map(str::to_owned);
        Self { client_id, principal: Principal::clone(&call.principal), address: call.client_address }
    }

    /// One attempt. `None` if no controller is active.
    pub async fn ask<R: Request>(
        self,
        node: &Node,
        request: &R,
        version: i16,
    ) -> Result<Option<R::Response>, String> {
        let envelope = seal(request, version, self.client_id.map(Into::into), &self.principal, self.address);
        let call = node.peers.controller(Purpose::Forwarding).call(
            envelope.map_err(|it| it.to_string())?,
            0,
            FORWARD_TIMEOUT,
        );
        let answer = call.await.map_err(|error| error.to_string())?;
        match KafkaError::try_from_code(answer.error_code) {
            None => decode_response::<R>(answer.response_data.unwrap_or_default(), version)
                .map(Some)
                .map_err(|it| it.to_string()),
            Some(KafkaError::NotController) => Ok(None),
            Some(error) => Err(error.to_string()),
        }
    }
}

enum Setback {
    Passing(String),
    Lasting(String),
}

impl From<PeerError> for Setback {
    fn from(error: PeerError) -> Self {
        match error {
            PeerError::TooLarge(_) | PeerError::Malformed(_) | PeerError::Unencodable(_) => {
                Self::Lasting(error.to_string())
            }
            _ => Self::Passing(error.to_string()),
        }
    }
}

async fn attempt(call: &Call, envelope: &EnvelopeRequest, deadline: Instant) -> Result<Bytes, Setback> {
    let turn = timeout_at(deadline, call.node.tenancy.forwarding.take(&call.standing.tenant.name)).await;
    let _turn = turn.map_err(|_| Setback::Passing("it is busy with earlier requests".into()))?;
    if !call.standing.is_operator {
        check_controller_has_tenants(&call.node, deadline).await?;
    }
    let answer = call
        .node
        .peers
        .controller(Purpose::Forwarding)
        .call(envelope.clone(), 0, deadline - Instant::now())
        .await?;
    match KafkaError::try_from_code(answer.error_code) {
        None => Ok(answer.response_data.unwrap_or_default()),
        Some(KafkaError::NotController) => Err(Setback::Passing(NO_CONTROLLER.into())),
        Some(error) => Err(Setback::Lasting(error.to_string())),
    }
}

/// The controller confines a forwarded request, and so must know the namespaces that this node's file declares.
async fn check_controller_has_tenants(node: &Node, deadline: Instant) -> Result<(), Setback> {
    let (settings, no_controller) = (node.settings(), || Setback::Passing(NO_CONTROLLER.into()));
    let own: BTreeMap<_, _> = settings.namespaces_in_file().collect();
    if own.is_empty() {
        return Ok(());
    }
    let resource = DescribeConfigsResource::default()
        .with_resource_type(ResourceKind::Broker.code())
        .with_resource_name(node.quorum.leader().leader.ok_or_else(no_controller)?.to_string().into())
        .with_configuration_keys(Some(own.keys().map(|key| key.to_string().into()).collect()));
    let request =
        DescribeConfigsRequest::default().with_resources(vec![resource]).with_include_synonyms(true);
    let answer = node
        .peers
        .controller(Purpose::Forwarding)
        .call(request, DESCRIBE_CONFIGS_VERSION, deadline - Instant::now())
        .await?;
    let result = answer.results.first().ok_or_else(no_controller)?;
    if let Some(error) = KafkaError::try_from_code(result.error_code) {
        return Err(Setback::Passing(format!("its tenants cannot be compared with this broker's: {error}")));
    }
    let in_file = result
        .configs
        .iter()
        .flat_map(|it| &it.synonyms)
        .filter(|it| it.source == Source::StaticBroker.code());
    let theirs: BTreeMap<_, _> =
        in_file.map(|it| (it.name.as_str(), it.value.as_deref().unwrap_or_default())).collect();
    let differs =
        "its file and this broker's declare other tenants. Every node needs the same klamm.tenant. settings";
    (own == theirs).then_some(()).ok_or_else(|| Setback::Lasting(differs.into()))
}

fn seal<R: Request>(
    request: &R,
    version: i16,
    client_id: Option<StrBytes>,
    principal: &Principal,
    client: IpAddr,
) -> Result<EnvelopeRequest, EncodeError> {
    let principal = wire::encode(&principal.to_wire(), PRINCIPAL_VERSION)?;
    let address = match client.to_canonical() {
        IpAddr::V4(address) => address.octets().to_vec(),
        IpAddr::V6(address) => address.octets().to_vec(),
    };
    Ok(EnvelopeRequest::default()
        .with_request_data(encode_request(request, version, client_id)?)
        .with_request_principal(Some([&PRINCIPAL_VERSION.to_be_bytes()[..], &principal].concat().into()))
        .with_client_host_address(address.into()))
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
