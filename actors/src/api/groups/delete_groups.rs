//! DeleteGroups: removes groups that have no members, with their offsets.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use klamm_machines::group::{Deletion, Request};
use klamm_protocol::messages::delete_groups_response::DeletableGroupResult;
use klamm_protocol::messages::{DeleteGroupsRequest, DeleteGroupsResponse};

use super::translate::{ask_each, code};
use crate::api::{Api, Call};

pub struct DeleteGroups;

impl Api for DeleteGroups {
    type Request = DeleteGroupsRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=3;

    async fn handle(call: &Call, request: DeleteGroupsRequest) -> DeleteGroupsResponse {
        let (mut ids, mut seen) = (request.groups_names, HashSet::new());
        ids.retain(|id| seen.insert(call.full_name(id)));
        let questions = ids.iter().map(|id| (call.full_name(id), Request::Delete(Deletion::Group)));
        let outcomes = ask_each::<()>(call, questions.collect()).await;
        let results = ids.into_iter().zip(outcomes).map(|(group_id, outcome)| DeletableGroupResult {
            group_id,
            error_code: code(&outcome),
            error_message: None,
        });
        DeleteGroupsResponse { throttle_time_ms: 0, results: results.collect() }
    }
}
