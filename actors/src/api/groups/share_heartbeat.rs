//! ShareGroupHeartbeat: a member of a share group joins, stays or leaves.

use std::ops::RangeInclusive;

use klamm_config::limits::shares::INITIALIZING_PATIENCE;
use klamm_machines::group::{ModernRequest, StateWork, check_share_heartbeat};
use klamm_protocol::messages::{ShareGroupHeartbeatRequest, ShareGroupHeartbeatResponse};
use klamm_protocol::records::offsets::Family;
use klamm_protocol::{ApiError, FullName};
use klamm_security::acl::Operation;

use super::checks::{check_enabled, check_subscription};
use super::translate::beat;
use crate::api::outcome::refusal;
use crate::api::shares::state_work::initialize;
use crate::api::{Api, Call, Needs};
use crate::coordinator::ask_in_words;

pub struct ShareGroupHeartbeat;

impl Api for ShareGroupHeartbeat {
    type Request = ShareGroupHeartbeatRequest;
    const VERSIONS: RangeInclusive<i16> = 1..=1;
    const NEEDS: Needs<Self::Request> =
        Needs::Group(Operation::Read, |request| &request.group_id, |_, _, denial| refusal(denial));

    async fn handle(call: &Call, request: ShareGroupHeartbeatRequest) -> ShareGroupHeartbeatResponse {
        heartbeat(call, request).await.unwrap_or_else(refusal)
    }
}

async fn heartbeat(
    call: &Call,
    request: ShareGroupHeartbeatRequest,
) -> Result<ShareGroupHeartbeatResponse, ApiError> {
    check_enabled(call, Family::Share)?;
    check_subscription(call, request.subscribed_topic_names.iter().flatten().map(|it| it.as_str()).collect())
        .await?;
    check_share_heartbeat(&request)?;
    let group = FullName::new(&request.group_id);
    let answer: Box<(ShareGroupHeartbeatResponse, StateWork)> =
        ask_in_words(&call.node, group.clone(), ModernRequest::Share(beat(call, request)).into()).await?;
    let (response, work) = *answer;
    if !work.partitions.is_empty() {
        let outcomes = initialize(&call.node, &group, work, INITIALIZING_PATIENCE).await;
        if let Err(failure) = outcomes.and_then(|each| each.into_iter().collect::<Result<(), _>>()) {
            tracing::warn!(?group, "a share group's partitions cannot be assigned yet: {failure}");
        }
    }
    Ok(response)
}
