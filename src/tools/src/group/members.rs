//! The members of groups, each type of which is asked in its own way.

use klamm_protocol::KafkaError;
use klamm_protocol::messages::consumer_groups::NamedAssignment;
use klamm_protocol::messages::*;
use klamm_protocol::records::consumer::PROTOCOL_TYPE;
use klamm_protocol::wire::StrBytes;

use super::{Group, Kind};
use crate::client::{Client, Key, assigned_partitions, text};
use crate::failure::{Failure, check_said, only, unless};

/// The member epoch with which a heartbeat takes leave.
const LEAVING: i32 = -1;

pub(super) struct Member {
    pub id: String,
    pub instance_id: Option<String>,
    pub client_id: String,
    pub host: String,
    /// Partitions as `orders-3`, or the active tasks of a streams member as `0_3`.
    pub assignment: Vec<String>,
}

pub(super) fn of(client: &mut Client, group: &Group) -> Result<Vec<Member>, Failure> {
    let (key, group_ids) = (Key::Group(&group.name), vec![text::<StrBytes>(&group.name)]);
    let member = |[id, client_id, host]: [&StrBytes; 3], instance_id: &Option<StrBytes>, assignment| Member {
        id: id.to_string(),
        instance_id: instance_id.as_ref().map(ToString::to_string),
        client_id: client_id.to_string(),
        host: host.trim_start_matches('/').to_owned(),
        assignment,
    };
    // The four responses have fields of the same names, and nothing else in common.
    macro_rules! describe {
        ($request:expr, |$it:ident| $member:expr) => {
            client.ask_coordinator(key, &$request, |response| {
                let described = only(response.groups)?;
                check_said(described.error_code, &described.error_message)?;
                Ok(described.members.iter().map(|$it| $member).collect())
            })
        };
    }
    match group.kind {
        Kind::Classic => {
            describe!(DescribeGroupsRequest::default().with_groups(vec![text(&group.name)]), |it| {
                let partitions = (group.protocol == PROTOCOL_TYPE)
                    .then(|| assigned_partitions(it.member_assignment.clone()).ok());
                let names = partitions.into_iter().flatten().flatten().map(|it| it.to_string()).collect();
                member([&it.member_id, &it.client_id, &it.client_host], &it.group_instance_id, names)
            })
        }
        Kind::Consumer => {
            describe!(ConsumerGroupDescribeRequest::default().with_group_ids(group_ids), |it| {
                member(
                    [&it.member_id, &it.client_id, &it.client_host],
                    &it.instance_id,
                    names(&it.assignment),
                )
            })
        }
        Kind::Share => describe!(ShareGroupDescribeRequest::default().with_group_ids(group_ids), |it| {
            member([&it.member_id, &it.client_id, &it.client_host], &None, names(&it.assignment))
        }),
        Kind::Streams => describe!(StreamsGroupDescribeRequest::default().with_group_ids(group_ids), |it| {
            let tasks = it.assignment.active_tasks.iter();
            let names = tasks.flat_map(|it| {
                it.partitions.iter().map(|index| format!("{}_{index}", it.subtopology_id.as_str()))
            });
            member([&it.member_id, &it.client_id, &it.client_host], &it.instance_id, names.collect())
        }),
    }
}

/// Takes leave in the name of each member. One that still runs will join again.
pub fn evict_all(client: &mut Client, group: &Group) -> Result<(), Failure> {
    let key = Key::Group(&group.name);
    for Member { id, .. } in of(client, group)? {
        macro_rules! last_heartbeat {
            ($request:ty) => {{
                let request =
                    <$request>::default().with_group_id(text(&group.name)).with_member_id(text(&id));
                client.ask_coordinator(key, &request.with_member_epoch(LEAVING), |it| {
                    check_said(it.error_code, &it.error_message)
                })
            }};
        }
        let left = match group.kind {
            Kind::Classic | Kind::Consumer => client.leave_group(&group.name, &id),
            Kind::Share => last_heartbeat!(ShareGroupHeartbeatRequest),
            Kind::Streams => last_heartbeat!(StreamsGroupHeartbeatRequest),
        };
        unless(KafkaError::UnknownMemberId, left)?;
    }
    Ok(())
}

fn names(assignment: &NamedAssignment) -> Vec<String> {
    let topics = assignment.topic_partitions.iter();
    topics
        .flat_map(|it| it.partitions.iter().map(|index| format!("{}-{index}", it.topic_name.as_str())))
        .collect()
}
