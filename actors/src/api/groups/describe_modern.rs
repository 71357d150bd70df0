//! ConsumerGroupDescribe, ShareGroupDescribe and StreamsGroupDescribe: each group's epochs, members and assignments.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use klamm_machines::group::{Answer, Request};
use klamm_protocol::messages::consumer_groups::DescribedConsumerGroup;
use klamm_protocol::messages::share_groups::DescribedShareGroup;
use klamm_protocol::messages::streams_groups::DescribedStreamsGroup;
use klamm_protocol::messages::{
    ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse, ShareGroupDescribeRequest,
    ShareGroupDescribeResponse, StreamsGroupDescribeRequest, StreamsGroupDescribeResponse,
};
use klamm_protocol::records::offsets::Family;
use klamm_protocol::wire::StrBytes;
use klamm_protocol::{ApiError, KafkaError};

use super::describe_groups::ALL_GROUP_OPERATIONS;
use super::translate::{ask_each_in_words, check_enabled};
use crate::api::outcome::refusal;
use crate::api::{Api, Call};

macro_rules! describers {
    ($($api:ident($request:ident -> $response:ident, $versions:expr, $family:ident, $group:ident) $finish:expr;)*) => {$(
        pub struct $api;

        impl Api for $api {
            type Request = $request;
            const VERSIONS: RangeInclusive<i16> = $versions;

            async fn handle(call: &Call, request: $request) -> $response {
                let finish: fn(&$request, &mut $group) = $finish;
                let groups = describe::<$group>(call, Family::$family, &request.group_ids).await.into_iter();
                let groups = groups.map(|(id, described)| {
                    let mut group = described.map_or_else(refusal, |group| *group).with_group_id(id);
                    if request.include_authorized_operations && group.error_code == 0 {
                        group.authorized_operations = ALL_GROUP_OPERATIONS;
                    }
                    finish(&request, &mut group);
                    group
                });
                $response::default().with_groups(groups.collect())
            }
        }
    )*};
}

describers! {
    ConsumerGroupDescribe(ConsumerGroupDescribeRequest -> ConsumerGroupDescribeResponse, 0..=1, Consumer, DescribedConsumerGroup)
    |_, _| ();

    ShareGroupDescribe(ShareGroupDescribeRequest -> ShareGroupDescribeResponse, 1..=1, Share, DescribedShareGroup)
    |_, _| ();

    StreamsGroupDescribe(StreamsGroupDescribeRequest -> StreamsGroupDescribeResponse, 0..=1, Streams, DescribedStreamsGroup)
    |request, group| if !request.include_topology_description {
        (group.topology_description, group.topology_description_status) = (None, 0);
    };
}

async fn describe<G>(
    call: &Call,
    family: Family,
    ids: &[StrBytes],
) -> Vec<(StrBytes, Result<Box<G>, ApiError>)>
where
    Box<G>: TryFrom<Answer, Error = Answer>,
{
    // A small request that repeats a large group must not cost a large response.
    let mut seen = HashSet::new();
    let distinct = ids.iter().filter(|id| seen.insert(call.full_name(id))).cloned();
    if let Err(refusal) = check_enabled(call, family) {
        return distinct.map(|id| (id, Err(refusal.clone()))).collect();
    }
    let (nameless, named): (Vec<_>, Vec<_>) = distinct.partition(|id| id.is_empty());
    let answers = ask_each_in_words(
        call,
        named.iter().map(|id| (call.full_name(id), Request::DescribeModern(family))).collect(),
    )
    .await;
    nameless
        .into_iter()
        .map(|id| (id, Err(KafkaError::InvalidGroupId.into())))
        .chain(named.into_iter().zip(answers))
        .collect()
}
