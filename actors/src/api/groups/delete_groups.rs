//! DeleteGroups: removes groups that have no members, with their offsets.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use klamm_machines::group::{Answer, Deletion, Request, StateWork};
use klamm_protocol::messages::delete_groups_response::DeletableGroupResult;
use klamm_protocol::messages::{DeleteGroupsRequest, DeleteGroupsResponse};
use klamm_protocol::{ApiError, FullName, KafkaError};
use klamm_security::acl::{Operation, ResourceType};

use super::asking::ask_each_in_words;
use crate::api::outcome::Refusable;
use crate::api::shares::state_work;
use crate::api::{Api, Call, Needs};
use crate::coordinator::ask_in_words;

pub struct DeleteGroups;

impl Api for DeleteGroups {
    type Request = DeleteGroupsRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=3;
    const NEEDS: Needs<Self::Request> = Needs::ItemByItem;

    async fn handle(call: &Call, request: DeleteGroupsRequest) -> DeleteGroupsResponse {
        let (mut ids, mut seen) = (request.groups_names, HashSet::new());
        ids.retain(|id| seen.insert(FullName::new(id)));
        let permitted =
            call.permitted(Operation::Delete, ResourceType::Group, ids.iter().map(|it| it.as_str())).await;
        let error_code = KafkaError::GroupAuthorizationFailed.code();
        let denied = ids.extract_if(.., |id| !permitted.has(id));
        let mut results: Vec<_> = denied
            .map(|group_id| DeletableGroupResult { group_id, error_code, error_message: None })
            .collect();
        let questions = ids.iter().map(|id| (FullName::new(id), Request::Delete(Deletion::Group)));
        let answers = ask_each_in_words(call, questions.collect()).await;
        for (group_id, answer) in ids.into_iter().zip(answers) {
            let outcome = match answer {
                Ok(Deleted::Share(work)) => finish_share_group(call, FullName::new(&group_id), work).await,
                answer => answer.map(drop),
            };
            results.push(DeletableGroupResult { group_id, ..Default::default() }.with_outcome(outcome));
        }
        DeleteGroupsResponse { throttle_time_ms: 0, results }
    }
}

enum Deleted {
    Whole,
    /// A share group goes only after its state has.
    Share(StateWork),
}

impl TryFrom<Answer> for Deleted {
    type Error = Answer;

    fn try_from(answer: Answer) -> Result<Self, Answer> {
        <()>::try_from(answer).map(|()| Self::Whole).or_else(|other| other.try_into().map(Self::Share))
    }
}

async fn finish_share_group(call: &Call, group: FullName, work: StateWork) -> Result<(), ApiError> {
    state_work::delete(&call.node, &group, work).await?.into_values().collect::<Result<(), _>>()?;
    match ask_in_words(&call.node, group, Request::Delete(Deletion::Group)).await? {
        Deleted::Whole => Ok(()),
        // It has been used again meanwhile.
        Deleted::Share(_) => Err(KafkaError::NonEmptyGroup.into()),
    }
}
