//! ConsumerGroupHeartbeat: a member of the `consumer` protocol joins, stays or leaves.

use std::ops::RangeInclusive;

use klamm_machines::group::{Beat, ModernRequest, check_consumer_heartbeat};
use klamm_protocol::messages::{ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse};
use klamm_protocol::records::offsets::Family;
use klamm_protocol::{ApiError, FullName, TopicId};
use klamm_security::acl::Operation;

use super::checks::{check_enabled, check_subscription};
use super::patterns::sight;
use super::translate::{beat, text};
use crate::api::outcome::refusal;
use crate::api::{Api, Call, Needs};
use crate::coordinator::ask_in_words;

pub struct ConsumerGroupHeartbeat;

impl Api for ConsumerGroupHeartbeat {
    type Request = ConsumerGroupHeartbeatRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=1;
    const NEEDS: Needs<Self::Request> =
        Needs::Group(Operation::Read, |request| &request.group_id, |_, _, denial| refusal(denial));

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
    check_subscription(call, request.subscribed_topic_names.iter().flatten().map(|it| it.as_str()).collect())
        .await?;
    check_consumer_heartbeat(&request, &call.node.settings())?;
    let group = FullName::new(&request.group_id);
    let sighting = sight(call, &request).await;
    let beat = Beat { sighting: sighting.clone(), ..beat(call, request) };
    let (member, asked) = (text(&beat.request.member_id), ModernRequest::Consumer(beat));
    let response: Box<ConsumerGroupHeartbeatResponse> = ask_in_words(&call.node, group, asked.into()).await?;
    sighting.into_iter().for_each(|sighting| call.patterns.lock().note_told(&member, sighting));
    Ok(*response)
}
