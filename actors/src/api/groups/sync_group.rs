//! SyncGroup: the leader hands in every member's assignment, and each member waits for its own.

use std::ops::RangeInclusive;

use bytes::Bytes;
use klamm_machines::group::{Description, Request, SyncAssignments, Synced};
use klamm_protocol::messages::{SyncGroupRequest, SyncGroupResponse};
use klamm_protocol::records::consumer::PROTOCOL_TYPE;
use klamm_protocol::{FullName, KafkaError};
use klamm_security::acl::Operation;

use super::checks::named_group;
use super::translate::{membership, text, wire};
use crate::api::needs::with_code;
use crate::api::{Api, Call, Needs};
use crate::coordinator::ask;

pub struct SyncGroup;

impl Api for SyncGroup {
    type Request = SyncGroupRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=5;
    const NEEDS: Needs<Self::Request> =
        Needs::Group(Operation::Read, |request| &request.group_id, with_code!(SyncGroupResponse));

    async fn handle(call: &Call, request: SyncGroupRequest) -> SyncGroupResponse {
        let outcome = match finish_translating(call, request).await.and_then(|request| admit(call, request)) {
            Ok((group, sync)) => ask(&call.node, group, Request::Sync(sync)).await,
            Err(error) => Err(error),
        };
        let response = SyncGroupResponse::default();
        match outcome {
            Ok(Synced { protocol_type, protocol, assignment }) => response
                .with_protocol_type(Some(wire(&protocol_type)))
                .with_protocol_name(Some(wire(&protocol)))
                .with_assignment(assignment),
            // Java's consumer takes COORDINATOR_LOAD_IN_PROGRESS for fatal here. This makes it join again.
            Err(KafkaError::CoordinatorLoadInProgress) => {
                response.with_error_code(KafkaError::RebalanceInProgress.code())
            }
            Err(error) => response.with_error_code(error.code()),
        }
    }
}

const FIRST_VERSION_THAT_NAMES_ITS_PROTOCOL: i16 = 5;

/// Older versions do not say what kind of bytes they assign, so the group is asked.
async fn finish_translating(
    call: &Call,
    mut request: SyncGroupRequest,
) -> Result<SyncGroupRequest, KafkaError> {
    if call.standing.reach.prefix().is_some()
        && request.protocol_type.is_none()
        && !request.assignments.is_empty()
    {
        match ask::<Description>(&call.node, named_group(&request.group_id)?, Request::Describe).await {
            Ok(group) if *group.listing.protocol_type != *PROTOCOL_TYPE => {}
            // DescribeGroups does not know a group of the newer protocol.
            Ok(_) | Err(KafkaError::GroupIdNotFound) => {
                request.assignments.iter_mut().for_each(|it| call.hear_assignment(&mut it.assignment))
            }
            Err(error) => return Err(error),
        }
    }
    Ok(request)
}

/// Checks what needs no group, and lets go of the request's buffer before the wait.
fn admit(call: &Call, request: SyncGroupRequest) -> Result<(FullName, SyncAssignments), KafkaError> {
    let names_protocol = request.protocol_type.is_some() && request.protocol_name.is_some();
    if call.version >= FIRST_VERSION_THAT_NAMES_ITS_PROTOCOL && !names_protocol {
        return Err(KafkaError::InconsistentGroupProtocol);
    }
    let group = named_group(&request.group_id)?;
    if !call.park() {
        return Err(KafkaError::CoordinatorLoadInProgress);
    }
    let assignments =
        request.assignments.iter().map(|it| (text(&it.member_id), Bytes::copy_from_slice(&it.assignment)));
    let sync = SyncAssignments {
        member: membership(&request.member_id, request.group_instance_id.as_ref(), request.generation_id),
        protocol_type: request.protocol_type.as_ref().map(text),
        protocol: request.protocol_name.as_ref().map(text),
        assignments: assignments.collect(),
    };
    Ok((group, sync))
}
