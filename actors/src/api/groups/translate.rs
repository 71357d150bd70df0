//! Between the wire's types and a group's, which never hold on to a request's buffer.

use std::net::IpAddr;

use futures_util::future::join_all;
use klamm_config::broker;
use klamm_config::limits::groups::GROUPS_ASKED_AT_ONCE;
use klamm_machines::group::{Answer, Beat, Membership, Request, Text, type_name};
use klamm_protocol::features::{GROUP_VERSION, SHARE_VERSION, STREAMS_VERSION};
use klamm_protocol::records::offsets::Family;
use klamm_protocol::wire::StrBytes;
use klamm_protocol::{ApiError, FullName, KafkaError};
use klamm_security::acl::{Operation, ResourceType};

use crate::api::Call;
pub use crate::api::outcome::code;
use crate::coordinator::ask_in_words;

/// The group of a call about members. Calls about offsets alone may use the empty id, as in Kafka.
pub fn named_group(id: &StrBytes) -> Result<FullName, KafkaError> {
    if id.is_empty() { Err(KafkaError::InvalidGroupId) } else { Ok(FullName::new(id)) }
}

/// Whether the cluster and this broker have the protocol turned on. No setting turns off share groups, as in Kafka.
pub fn check_enabled(call: &Call, family: Family) -> Result<(), ApiError> {
    let (name, feature) = match family {
        Family::Consumer => (type_name(Some(family)), GROUP_VERSION),
        Family::Share => (type_name(Some(family)), SHARE_VERSION),
        Family::Streams => (type_name(Some(family)), STREAMS_VERSION),
    };
    let listed = || call.node.settings().get(&broker::GROUP_COORDINATOR_REBALANCE_PROTOCOLS);
    let fault = if call.node.image().features().level(feature) < 1 {
        format!("The cluster's {feature} is 0.")
    } else if family != Family::Share && !listed().iter().any(|protocol| protocol == name) {
        format!("The broker's group.coordinator.rebalance.protocols lacks {name}.")
    } else {
        return Ok(());
    };
    Err(ApiError::new(KafkaError::UnsupportedVersion, fault))
}

/// A member may subscribe only to topics that it may know of.
pub async fn check_subscription(call: &Call, topics: Vec<&str>) -> Result<(), ApiError> {
    let visible = call.permitted(Operation::Describe, ResourceType::Topic, topics.clone()).await;
    topics.into_iter().try_for_each(|topic| visible.check_in_words(topic))
}

pub fn beat<R>(call: &Call, request: R) -> Beat<R> {
    let client_id = call.client_id.as_ref().map(text).unwrap_or_default();
    Beat {
        principal: call.principal().as_str().into(),
        request,
        version: call.version,
        client_id,
        client_host: java_host(call.client_address).into(),
        sighting: None,
    }
}

/// An address as Java prints it, which is what tools and stored records have.
pub fn java_host(address: IpAddr) -> String {
    match address.to_canonical() {
        IpAddr::V4(address) => format!("/{address}"),
        IpAddr::V6(address) => format!("/{}", address.segments().map(|it| format!("{it:x}")).join(":")),
    }
}

pub fn membership(member_id: &StrBytes, instance_id: Option<&StrBytes>, generation: i32) -> Membership {
    Membership { member_id: text(member_id), instance_id: instance_id.map(text), generation }
}

pub fn text(wire: &StrBytes) -> Text {
    wire.as_str().into()
}

pub fn wire(text: &str) -> StrBytes {
    StrBytes::from_string(text.to_owned())
}

/// Asks several groups, a few at a time. The answers come in the order of the questions.
pub async fn ask_each<A>(call: &Call, questions: Vec<(FullName, Request)>) -> Vec<Result<A, KafkaError>>
where
    A: TryFrom<Answer, Error = Answer>,
{
    let answers = ask_each_in_words(call, questions).await;
    answers.into_iter().map(|answer| answer.map_err(|refusal| refusal.error)).collect()
}

pub async fn ask_each_in_words<A>(
    call: &Call,
    questions: Vec<(FullName, Request)>,
) -> Vec<Result<A, ApiError>>
where
    A: TryFrom<Answer, Error = Answer>,
{
    let mut answers = Vec::with_capacity(questions.len());
    let mut questions = questions.into_iter();
    while questions.len() > 0 {
        let mut asked = Vec::new();
        for (group, request) in questions.by_ref().take(GROUPS_ASKED_AT_ONCE) {
            asked.push(ask_in_words(&call.node, group, request));
        }
        answers.extend(join_all(asked).await);
    }
    answers
}
