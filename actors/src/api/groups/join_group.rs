//! JoinGroup: enters a group, and waits until its next generation begins.

use std::ops::RangeInclusive;

use bytes::Bytes;
use klamm_config::broker;
use klamm_config::limits::groups::MAX_QUOTED_BYTES;
use klamm_machines::group::{Join, JoinOutcome, Joined, Protocol, Request};
use klamm_protocol::messages::join_group_response::JoinGroupResponseMember;
use klamm_protocol::messages::{JoinGroupRequest, JoinGroupResponse};
use klamm_protocol::{FullName, KafkaError};
use klamm_security::acl::Operation;

use super::checks::named_group;
use super::translate::{java_host, text, wire};
use crate::api::{Api, Call, Needs};
use crate::coordinator::ask;

pub struct JoinGroup;

impl Api for JoinGroup {
    type Request = JoinGroupRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=9;
    const NEEDS: Needs<Self::Request> = Needs::Group(
        Operation::Read,
        |request| &request.group_id,
        |_, call, denial| refused(call, denial.error, ""),
    );

    async fn handle(call: &Call, request: JoinGroupRequest) -> JoinGroupResponse {
        let member_id = text(&request.member_id);
        let outcome = match admit(call, request) {
            Ok((group, join)) => ask(&call.node, group, Request::Join(join)).await,
            Err(error) => Err(error),
        };
        match outcome.unwrap_or_else(|error| JoinOutcome::Refused { error, member_id }) {
            JoinOutcome::Joined(joined) => welcome(joined),
            JoinOutcome::Refused { error, member_id } => refused(call, error, &member_id),
        }
    }
}

const FIRST_VERSION_WITH_REBALANCE_TIMEOUT: i16 = 1;
const FIRST_VERSION_WITH_MEMBER_ID_REQUIRED: i16 = 4;
const FIRST_VERSION_WITH_NULL_PROTOCOL: i16 = 7;
const FIRST_VERSION_THAT_SKIPS_ASSIGNMENT: i16 = 9;

/// Checks what needs no group, and lets go of the request's buffer before the wait.
fn admit(call: &Call, request: JoinGroupRequest) -> Result<(FullName, Join), KafkaError> {
    let (group, settings) = (named_group(&request.group_id)?, call.node.settings());
    let sessions_ms = settings.get(&broker::GROUP_MIN_SESSION_TIMEOUT_MS)
        ..=settings.get(&broker::GROUP_MAX_SESSION_TIMEOUT_MS);
    if !sessions_ms.contains(&request.session_timeout_ms) {
        return Err(KafkaError::InvalidSessionTimeout);
    }
    if !call.park() {
        return Err(KafkaError::CoordinatorLoadInProgress);
    }
    let protocols = request.protocols.iter().map(|protocol| Protocol {
        name: text(&protocol.name),
        metadata: Bytes::copy_from_slice(&protocol.metadata),
    });
    let has_rebalance_timeout = call.version >= FIRST_VERSION_WITH_REBALANCE_TIMEOUT;
    let join = Join {
        member_id: text(&request.member_id),
        instance_id: request.group_instance_id.as_ref().map(text),
        client_id: call.client_id.as_ref().map(text).unwrap_or_default(),
        client_host: java_host(call.client_address).into(),
        session_timeout_ms: request.session_timeout_ms,
        rebalance_timeout_ms: if has_rebalance_timeout {
            request.rebalance_timeout_ms
        } else {
            request.session_timeout_ms
        },
        protocol_type: text(&request.protocol_type),
        protocols: protocols.collect(),
        reason: request.reason.as_deref().map(|it| it[..it.floor_char_boundary(MAX_QUOTED_BYTES)].into()),
        can_rejoin_with_id: call.version >= FIRST_VERSION_WITH_MEMBER_ID_REQUIRED,
        can_skip_assignment: call.version >= FIRST_VERSION_THAT_SKIPS_ASSIGNMENT,
    };
    Ok((group, join))
}

fn refused(call: &Call, error: KafkaError, member_id: &str) -> JoinGroupResponse {
    JoinGroupResponse::default()
        .with_error_code(error.code())
        .with_member_id(wire(member_id))
        .with_protocol_name((call.version < FIRST_VERSION_WITH_NULL_PROTOCOL).then(|| wire("")))
}

fn welcome(joined: Joined) -> JoinGroupResponse {
    let members = joined.members.into_iter().map(|member| {
        JoinGroupResponseMember::default()
            .with_member_id(wire(&member.member_id))
            .with_group_instance_id(member.instance_id.as_deref().map(wire))
            .with_metadata(member.metadata)
    });
    JoinGroupResponse::default()
        .with_generation_id(joined.generation)
        .with_protocol_type(Some(wire(&joined.protocol_type)))
        .with_protocol_name(Some(wire(&joined.protocol)))
        .with_leader(wire(&joined.leader))
        .with_skip_assignment(joined.skip_assignment)
        .with_member_id(wire(&joined.member_id))
        .with_members(members.collect())
}
