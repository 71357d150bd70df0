//! Heartbeat: keeps a member's session alive, and tells it of a rebalance.

use std::ops::RangeInclusive;

use klamm_machines::group::Request;
use klamm_protocol::KafkaError;
use klamm_protocol::messages::{HeartbeatRequest, HeartbeatResponse};
use klamm_security::acl::Operation;

use super::checks::named_group;
use super::translate::membership;
use crate::api::needs::with_code;
use crate::api::outcome::code;
use crate::api::{Api, Call, Needs};
use crate::coordinator::ask;

pub struct Heartbeat;

impl Api for Heartbeat {
    type Request = HeartbeatRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=4;
    const NEEDS: Needs<Self::Request> =
        Needs::Group(Operation::Read, |request| &request.group_id, with_code!(HeartbeatResponse));

    async fn handle(call: &Call, request: HeartbeatRequest) -> HeartbeatResponse {
        HeartbeatResponse::default().with_error_code(code(&beat(call, &request).await))
    }
}

async fn beat(call: &Call, request: &HeartbeatRequest) -> Result<(), KafkaError> {
    let group = named_group(&request.group_id)?;
    let member = membership(&request.member_id, request.group_instance_id.as_ref(), request.generation_id);
    match ask(&call.node, group, Request::Heartbeat(member)).await {
        // Sessions start afresh once the group is loaded, so the member may carry on.
        Err(KafkaError::CoordinatorLoadInProgress) => Ok(()),
        outcome => outcome,
    }
}
