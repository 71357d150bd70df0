//! Which share group and member a call is for, and which share partitions it may use.

use std::sync::Arc;

use klamm_machines::group::{MAX_SHARE_MEMBER_ID_BYTES, Text};
use klamm_protocol::records::offsets::Family;
use klamm_protocol::wire::StrBytes;
use klamm_protocol::{ApiError, FullName, KafkaError, PartitionId};
use klamm_security::acl::{Operation, Resource, ResourceType};

use crate::api::Call;
use crate::api::groups::{check_enabled, named_group};
use crate::shares::Lease;
use crate::shares::sessions::Session;

/// The group of a call that changes its offsets.
pub fn share_group(call: &Call, id: &StrBytes) -> Result<FullName, ApiError> {
    check_enabled(call, Family::Share)?;
    named_group(id).map_err(|error| ApiError::new(error, "The group id is empty."))
}

/// The group and the member of a call that uses a session.
pub async fn identify(
    call: &Call,
    group: &Option<StrBytes>,
    member: &Option<StrBytes>,
) -> Result<(FullName, Text), ApiError> {
    check_enabled(call, Family::Share)?;
    if let Some(group) = group {
        call.require(Operation::Read, Resource::group(group)).await?;
    }
    match (group, member.as_deref()) {
        (Some(group), Some(member)) if (1..=MAX_SHARE_MEMBER_ID_BYTES).contains(&member.len()) => {
            Ok((FullName::new(group), member.into()))
        }
        _ => Err(ApiError::new(
            KafkaError::InvalidRequest,
            format!("It needs a group, and a member id of 1 to {MAX_SHARE_MEMBER_ID_BYTES} characters."),
        )),
    }
}

/// One for each partition. Nothing is leased of a topic that the client may not read.
pub async fn leases(
    call: &Call,
    session: &Session,
    ids: &[PartitionId],
) -> Vec<Result<Arc<Lease>, KafkaError>> {
    if call.is_unrestricted() {
        return session.leases(&call.node, ids).await;
    }
    let image = call.node.image();
    let names: Vec<_> =
        ids.iter().map(|id| call.topic_by_id(&image, id.topic).map(|it| it.name.as_str())).collect();
    let permitted =
        call.permitted(Operation::Read, ResourceType::Topic, names.iter().flatten().copied()).await;
    let verdicts: Vec<_> = names.into_iter().map(|name| permitted.check(name?)).collect();
    let allowed: Vec<_> =
        ids.iter().zip(&verdicts).filter(|(_, verdict)| verdict.is_ok()).map(|(id, _)| *id).collect();
    let mut granted = session.leases(&call.node, &allowed).await.into_iter();
    verdicts
        .into_iter()
        .map(|verdict| verdict.and_then(|()| granted.next().expect("each has a lease or an error")))
        .collect()
}
