//! StreamsGroupTopologyDescriptionUpdate: a member hands in the full description of its topology, for operators to read.

use std::ops::RangeInclusive;

use klamm_config::limits::groups::MAX_TOPOLOGY_DESCRIPTION_BYTES;
use klamm_machines::group::ModernRequest;
use klamm_protocol::messages::{
    StreamsGroupTopologyDescriptionUpdateRequest as Update,
    StreamsGroupTopologyDescriptionUpdateResponse as Updated,
};
use klamm_protocol::records::offsets::Family;
use klamm_protocol::{ApiError, FullName, KafkaError, wire};
use klamm_security::acl::Operation;

use super::checks::check_enabled;
use crate::api::outcome::{Refusable, refusal};
use crate::api::{Api, Call, Needs};
use crate::coordinator::ask_in_words;

pub struct StreamsGroupTopologyDescriptionUpdate;

impl Api for StreamsGroupTopologyDescriptionUpdate {
    type Request = Update;
    const VERSIONS: RangeInclusive<i16> = 0..=0;
    const NEEDS: Needs<Self::Request> =
        Needs::Group(Operation::Read, |request| &request.group_id, |_, _, denial| refusal(denial));

    async fn handle(call: &Call, request: Update) -> Updated {
        Updated::default().with_outcome(update(call, request).await)
    }
}

async fn update(call: &Call, request: Update) -> Result<(), ApiError> {
    check_enabled(call, Family::Streams)?;
    // The group keeps it, so it is copied out of the request's buffer.
    let bytes = wire::encode(&request, call.version)
        .ok()
        .filter(|bytes| bytes.len() <= MAX_TOPOLOGY_DESCRIPTION_BYTES);
    let copy: Update =
        bytes.and_then(|mut bytes| wire::decode(&mut bytes, call.version).ok()).ok_or_else(|| {
            ApiError::new(
                KafkaError::InvalidRequest,
                format!("A description has at most {MAX_TOPOLOGY_DESCRIPTION_BYTES} bytes."),
            )
        })?;
    if copy.group_id.is_empty() || copy.member_id.is_empty() {
        return Err(ApiError::new(KafkaError::InvalidRequest, "The group id or the member id is empty."));
    }
    ask_in_words(&call.node, FullName::new(&copy.group_id), ModernRequest::Topology(copy).into()).await
}
