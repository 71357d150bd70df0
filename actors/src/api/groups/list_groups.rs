//! ListGroups: the groups that this broker coordinates.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use klamm_machines::group::type_name;
use klamm_protocol::messages::list_groups_response::ListedGroup;
use klamm_protocol::messages::{GroupId, ListGroupsRequest, ListGroupsResponse};
use klamm_protocol::wire::StrBytes;
use klamm_security::acl::{Operation, Resource, ResourceType};

use super::translate::wire;
use crate::api::access::Permitted;
use crate::api::{Api, Call, Needs};
use crate::coordinator::{Groups, list};

pub struct ListGroups;

impl Api for ListGroups {
    type Request = ListGroupsRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=5;
    const NEEDS: Needs<Self::Request> = Needs::ItemByItem;

    async fn handle(call: &Call, request: ListGroupsRequest) -> ListGroupsResponse {
        let groups = match list::<Groups>(&call.node).await {
            Ok(groups) => groups,
            Err(error) => return ListGroupsResponse::default().with_error_code(error.code()),
        };
        let visible = match call.may_quietly(Operation::Describe, Resource::CLUSTER).await {
            true => Permitted::ALL,
            false => call.visible(ResourceType::Group, groups.iter().map(|(id, _)| id.as_str())).await,
        };
        // Each kind of group is looked for once, however long the filter and the list are.
        let mut verdicts = HashMap::new();
        let wanted = groups.into_iter().filter(|(id, _)| visible.has(id)).filter(|(_, listing)| {
            let (kind, state) = (type_name(listing.family), listing.state.name());
            *verdicts.entry((kind, state)).or_insert_with(|| {
                passes(&request.types_filter, kind) && passes(&request.states_filter, state)
            })
        });
        let listed = wanted.map(|(id, listing)| {
            ListedGroup::default()
                .with_group_id(GroupId(id.to_wire()))
                .with_protocol_type(wire(&listing.protocol_type))
                .with_group_state(StrBytes::from_static_str(listing.state.name()))
                .with_group_type(StrBytes::from_static_str(type_name(listing.family)))
        });
        ListGroupsResponse::default().with_groups(listed.collect())
    }
}

fn passes(filter: &[StrBytes], name: &str) -> bool {
    filter.is_empty() || filter.iter().any(|wanted| wanted.trim().eq_ignore_ascii_case(name))
}
