//! The five calls that other brokers make to a share coordinator.

use std::marker::PhantomData;
use std::ops::RangeInclusive;

use futures_util::future::join_all;
use klamm_config::limits::shares::STATES_ASKED_AT_ONCE;
use klamm_machines::share::ShareKey;
use klamm_protocol::{FullName, PartitionId, TopicId};
use klamm_security::acl::Operation;

use crate::api::{Api, Call, Needs};
use crate::shares::state_calls::{StateCall, serve};

pub struct ShareState<C>(PhantomData<C>);

impl<C: StateCall> Api for ShareState<C> {
    type Request = C;
    const VERSIONS: RangeInclusive<i16> = C::SPOKEN;
    const NEEDS: Needs<Self::Request> = Needs::Cluster(Operation::ClusterAction, |request, _, denial| {
        let refuse = |asked| C::answer(C::index_of(&asked), Err(denial.clone()));
        let topics = request.clone().into_parts().1.into_iter();
        C::response(
            topics.map(|(topic, partitions)| (topic, partitions.into_iter().map(refuse).collect())).collect(),
        )
    });

    /// As in Kafka, a request that leaves the group or a topic's partitions empty gets no results.
    async fn handle(call: &Call, request: C) -> C::Response {
        let (group, topics) = request.into_parts();
        if group.is_empty() || topics.iter().any(|(_, partitions)| partitions.is_empty()) {
            return C::response(Vec::new());
        }
        let (group, mut asked) = (FullName::new(&group), Vec::new());
        for (topic, partitions) in &topics {
            let key = |it| ShareKey {
                group: group.clone(),
                partition: PartitionId { topic: TopicId(*topic), index: C::index_of(it) },
            };
            asked.extend(partitions.iter().map(|it| (key(it), it)));
        }
        let mut answers = Vec::with_capacity(asked.len());
        for some in asked.chunks(STATES_ASKED_AT_ONCE) {
            let mut calls = Vec::new();
            for (key, asked) in some {
                calls.push(serve::<C>(&call.node, key, (*asked).clone()));
            }
            answers.extend(join_all(calls).await);
        }
        let mut answers = answers.into_iter();
        C::response(
            topics
                .iter()
                .map(|(topic, partitions)| (*topic, answers.by_ref().take(partitions.len()).collect()))
                .collect(),
        )
    }
}
