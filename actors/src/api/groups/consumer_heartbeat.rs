//! ConsumerGroupHeartbeat: a member of the `consumer` protocol joins, stays or leaves.

use std::ops::RangeInclusive;

use klamm_machines::group::{ModernRequest, check_consumer_heartbeat};
use klamm_protocol::messages::{ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse};
use klamm_protocol::records::offsets::Family;
use klamm_protocol::{ApiError, TopicId};

use super::translate::{beat, check_enabled};
use crate::api::outcome::refusal;
use crate::api::{Api, Call};
use crate::coordinator::ask_in_words;

pub struct ConsumerGroupHeartbeat;

impl Api for ConsumerGroupHeartbeat {
    type Request = ConsumerGroupHeartbeatRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=1;

    async fn handle(call: &Call, request: ConsumerGroupHeartbeatRequest) -> ConsumerGroupHeartbeatResponse {
        heartbeat(call, request).await.unwrap_or_else(refusal)
    }
}

const FIRST_VERSION_THAT_NAMES_ITSELF: i16 = 1;

async fn heartbeat(
    call: &Call,
    mut request: ConsumerGroupHeartbeatRequest,
) -> Result<ConsumerGroupHeartbeatResponse, ApiError> {
    check_enabled(call, Family::Consumer)?;
    if call.version < FIRST_VERSION_THAT_NAMES_ITSELF
        && request.member_epoch == 0
        && request.member_id.is_empty()
    {
        // Clients read it as they do a topic's id.
        request.member_id = TopicId::generate(uuid::Uuid::new_v4).to_string().into();
    }
    check_consumer_heartbeat(&request, &call.node.settings())?;
    let group = call.full_name(&request.group_id);
    Ok(*ask_in_words::<Box<_>>(&call.node, group, ModernRequest::Consumer(beat(call, request)).into())
        .await?)
}
