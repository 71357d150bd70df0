//! LeaveGroup: a member leaves, or an operator removes static members.

use std::ops::RangeInclusive;

use klamm_machines::group::{Leaver, Outcome, Request};
use klamm_protocol::KafkaError;
use klamm_protocol::messages::leave_group_request::MemberIdentity;
use klamm_protocol::messages::leave_group_response::MemberResponse;
use klamm_protocol::messages::{LeaveGroupRequest, LeaveGroupResponse};
use klamm_protocol::wire::StrBytes;
use klamm_security::acl::Operation;

use super::checks::named_group;
use super::translate::text;
use crate::api::needs::with_code;
use crate::api::outcome::code;
use crate::api::{Api, Call, Needs};
use crate::coordinator::ask;

pub struct LeaveGroup;

impl Api for LeaveGroup {
    type Request = LeaveGroupRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=5;
    const NEEDS: Needs<Self::Request> =
        Needs::Group(Operation::Read, |request| &request.group_id, with_code!(LeaveGroupResponse));

    async fn handle(call: &Call, request: LeaveGroupRequest) -> LeaveGroupResponse {
        let is_batched = call.version >= FIRST_BATCHED_VERSION;
        let members = if is_batched {
            request.members
        } else {
            vec![MemberIdentity::default().with_member_id(request.member_id)]
        };
        let response = LeaveGroupResponse::default();
        match leave(call, &request.group_id, &members).await {
            Err(error) => response.with_error_code(error.code()),
            Ok(outcomes) if !is_batched => response.with_error_code(code(&outcomes[0])),
            Ok(outcomes) => {
                let left = members.into_iter().zip(outcomes).map(|(member, outcome)| {
                    MemberResponse::default()
                        .with_member_id(member.member_id)
                        .with_group_instance_id(member.group_instance_id)
                        .with_error_code(code(&outcome))
                });
                response.with_members(left.collect())
            }
        }
    }
}

const FIRST_BATCHED_VERSION: i16 = 3;

async fn leave(
    call: &Call,
    group: &StrBytes,
    members: &[MemberIdentity],
) -> Result<Vec<Outcome>, KafkaError> {
    let leaver = |member: &MemberIdentity| Leaver {
        member_id: text(&member.member_id),
        instance_id: member.group_instance_id.as_ref().map(text),
    };
    let leavers = members.iter().map(leaver).collect();
    ask(&call.node, named_group(group)?, Request::Leave(leavers)).await
}
