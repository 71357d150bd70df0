//! DescribeGroups: each group's state and members.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use klamm_config::quoted;
use klamm_machines::group::{Description, Request};
use klamm_protocol::messages::describe_groups_response::{DescribedGroup, DescribedGroupMember};
use klamm_protocol::messages::{DescribeGroupsRequest, DescribeGroupsResponse};
use klamm_protocol::wire::StrBytes;
use klamm_protocol::{FullName, KafkaError};
use klamm_security::acl::{Operation, Resource, ResourceType};

use super::asking::ask_each;
use super::translate::wire;
use crate::api::{Api, Call, Needs};

pub struct DescribeGroups;

impl Api for DescribeGroups {
    type Request = DescribeGroupsRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=6;
    const NEEDS: Needs<Self::Request> = Needs::ItemByItem;

    async fn handle(call: &Call, mut request: DescribeGroupsRequest) -> DescribeGroupsResponse {
        // A small request that repeats a large group must not cost a large response.
        let mut seen = HashSet::new();
        request.groups.retain(|id| seen.insert(FullName::new(id)));
        let permitted = call
            .permitted(Operation::Describe, ResourceType::Group, request.groups.iter().map(|it| it.as_str()))
            .await;
        let denial = DescribedGroup::default().with_error_code(KafkaError::GroupAuthorizationFailed.code());
        let mut groups: Vec<_> = request
            .groups
            .extract_if(.., |id| !permitted.has(id))
            .map(|id| denial.clone().with_group_id(id))
            .collect();
        let questions = request.groups.iter().map(|id| (FullName::new(id), Request::Describe));
        let answers = ask_each(call, questions.collect()).await;
        for (id, answer) in request.groups.into_iter().zip(answers) {
            let mut group = match answer {
                Ok(description) => described(description),
                Err(KafkaError::GroupIdNotFound) => missing(&id, call.version),
                Err(error) => DescribedGroup::default().with_error_code(error.code()),
            };
            if request.include_authorized_operations && group.error_code == 0 {
                group.authorized_operations = call.authorized_operations(Resource::group(&id)).await;
            }
            groups.push(group.with_group_id(id));
        }
        DescribeGroupsResponse::default().with_groups(groups)
    }
}

const FIRST_VERSION_WITH_GROUP_ID_NOT_FOUND: i16 = 6;

fn described(description: Description) -> DescribedGroup {
    let members = description.members.into_iter().map(|member| {
        DescribedGroupMember::default()
            .with_member_id(wire(&member.member_id))
            .with_group_instance_id(member.instance_id.as_deref().map(wire))
            .with_client_id(wire(&member.client_id))
            .with_client_host(wire(&member.client_host))
            .with_member_metadata(member.metadata)
            .with_member_assignment(member.assignment)
    });
    DescribedGroup::default()
        .with_group_state(StrBytes::from_static_str(description.listing.state.name()))
        .with_protocol_type(wire(&description.listing.protocol_type))
        .with_protocol_data(wire(&description.protocol))
        .with_members(members.collect())
}

fn missing(id: &str, version: i16) -> DescribedGroup {
    let dead = DescribedGroup::default().with_group_state(StrBytes::from_static_str("Dead"));
    if version < FIRST_VERSION_WITH_GROUP_ID_NOT_FOUND {
        return dead;
    }
    dead.with_error_code(KafkaError::GroupIdNotFound.code())
        .with_error_message(Some(format!("Group {} not found.", quoted(id)).into()))
}
