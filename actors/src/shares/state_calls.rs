//! The five calls to a share coordinator, for whoever makes one and whoever serves one. They have the same shape: a
//! group, and something for each of some partitions.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use klamm_config::limits::shares::STATES_ASKED_AT_ONCE;
use klamm_machines::share::{ShareKey, StateRequest, UNKNOWN_START};
use klamm_protocol::messages::share_state::*;
use klamm_protocol::records::shares::ShareSnapshotValue;
use klamm_protocol::wire::{Request, StrBytes};
use klamm_protocol::{ApiError, FullName, KafkaError, PartitionId, SHARE_STATE_TOPIC, TopicId};
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use super::pauses;
use crate::Node;
use crate::coordinator::{ShareStates, ask_resident, home_of};
use crate::peers::{Courier, Errands};
use crate::runtime::Child;

pub(crate) type ByTopic<T> = Vec<(Uuid, Vec<T>)>;

pub(crate) trait StateCall: Request<Response: Send> + Clone + Send + Sync + 'static {
    const NAME: &'static str;
    const SPOKEN: RangeInclusive<i16>;
    type Asked: Clone + Send + Sync;
    type Answered: Clone + Send;

    fn courier(couriers: &StateCouriers) -> &Courier<ForGroup<Self>>;
    fn from_parts(group: StrBytes, topics: ByTopic<Self::Asked>) -> Self;
    fn into_parts(self) -> (StrBytes, ByTopic<Self::Asked>);
    fn response(topics: ByTopic<Self::Answered>) -> Self::Response;
    fn results(response: Self::Response) -> ByTopic<Self::Answered>;

    fn index_of(asked: &Self::Asked) -> i32;
    fn for_machine(asked: Self::Asked) -> StateRequest;
    fn answer(index: i32, outcome: Result<&ShareSnapshotValue, ApiError>) -> Self::Answered;
    /// The partition that it is for, and how that fared.
    fn outcome(answered: &Self::Answered) -> (i32, Result<(), ApiError>);
}

macro_rules! state_calls {
    ($(
        $field:ident: $request:ident -> $response:ident, $name:literal, $versions:expr,
        $asked_topic:ident[$asked:ident] -> $answered_topic:ident[$answered:ident { $($kept:ident),* }],
        $for_machine:expr;
    )*) => {
        #[derive(Default)]
        pub(crate) struct StateCouriers {
            $($field: Courier<ForGroup<$request>>,)*
        }

        impl StateCouriers {
            pub(super) fn children(&self, node: &Arc<Node>) -> Vec<Child> {
                vec![$(self.$field.child(node)),*]
            }
        }

        $(impl StateCall for $request {
            const NAME: &'static str = $name;
            const SPOKEN: RangeInclusive<i16> = $versions;
            type Asked = $asked;
            type Answered = $answered;

            fn courier(couriers: &StateCouriers) -> &Courier<ForGroup<Self>> {
                &couriers.$field
            }

            fn from_parts(group_id: StrBytes, topics: ByTopic<$asked>) -> Self {
                let topics = topics.into_iter().map(|(topic_id, partitions)| $asked_topic { topic_id, partitions });
                Self { group_id, topics: topics.collect() }
            }

            fn into_parts(self) -> (StrBytes, ByTopic<$asked>) {
                (self.group_id, self.topics.into_iter().map(|it| (it.topic_id, it.partitions)).collect())
            }

            fn response(topics: ByTopic<$answered>) -> $response {
                let results = topics.into_iter().map(|(topic_id, partitions)| $answered_topic { topic_id, partitions });
                $response { results: results.collect() }
            }

            fn results(response: $response) -> ByTopic<$answered> {
                response.results.into_iter().map(|it| (it.topic_id, it.partitions)).collect()
            }

            fn index_of(asked: &$asked) -> i32 {
                asked.partition
            }

            fn for_machine(asked: $asked) -> StateRequest {
                let convert: fn($asked) -> StateRequest = $for_machine;
                convert(asked)
            }

            fn answer(partition: i32, outcome: Result<&ShareSnapshotValue, ApiError>) -> $answered {
                let answered = $answered::default().with_partition(partition);
                match outcome {
                    Ok(_state) => $answered { $($kept: _state.$kept.clone(),)* ..answered },
                    Err(it) => answered.with_error_code(it.code()).with_error_message(it.message.map(Into::into)),
                }
            }

            fn outcome(answered: &$answered) -> (i32, Result<(), ApiError>) {
                let message = answered.error_message.as_ref().map(|text| text.replace(char::is_control, " "));
                let error = KafkaError::try_from_code(answered.error_code);
                (answered.partition, error.map_or(Ok(()), |error| Err(ApiError { error, message })))
            }
        })*
    };
}

state_calls! {
    initializations: InitializeShareGroupStateRequest -> InitializeShareGroupStateResponse, "state-initializations", 0..=0,
    InitializeTopic[Initialize] -> ChangedTopic[Changed {}],
    |it| StateRequest::Initialize { state_epoch: it.state_epoch, start_offset: it.start_offset };

    reads: ReadShareGroupStateRequest -> ReadShareGroupStateResponse, "state-reads", 0..=0,
    ReadTopic[Read] -> StoredTopic[Stored { state_epoch, start_offset, state_batches }],
    |it| StateRequest::Read { leader_epoch: it.leader_epoch };

    writes: WriteShareGroupStateRequest -> WriteShareGroupStateResponse, "state-writes", 0..=1,
    WriteTopic[Write] -> ChangedTopic[Changed {}],
    StateRequest::Write;

    deletions: DeleteShareGroupStateRequest -> DeleteShareGroupStateResponse, "state-deletions", 0..=0,
    DeleteTopic[Delete] -> ChangedTopic[Changed {}],
    |_| StateRequest::Delete;

    summaries: ReadShareGroupStateSummaryRequest -> ReadShareGroupStateSummaryResponse, "state-summaries", 0..=1,
    ReadTopic[Read] -> SummaryTopic[Summary { state_epoch, leader_epoch, start_offset, delivery_complete_count }],
    |_| StateRequest::Summarize;
}

/// Asks the coordinator, wherever it is, and again for as long as it is moving or `patience` lasts.
pub(crate) async fn call<C: StateCall>(
    node: &Node,
    key: &ShareKey,
    asked: C::Asked,
    patience: Duration,
) -> Result<C::Answered, ApiError> {
    let (name, mut pauses) = (key.name(), pauses());
    let attempts = async {
        loop {
            let answered = match home_of(&node.image(), SHARE_STATE_TOPIC, &name) {
                None => {
                    node.controller.auto_create(FullName::new(SHARE_STATE_TOPIC), None);
                    None
                }
                Some((_, None)) => None,
                Some((_, Some(leader))) if leader == node.id => {
                    Some(serve::<C>(node, key, asked.clone()).await)
                }
                Some((_, Some(leader))) => {
                    let (errands, item) =
                        (ForGroup(key.group.clone(), PhantomData), (key.partition, asked.clone()));
                    C::courier(&node.shares.states).send(leader, &errands, [item]).await.pop().flatten()
                }
            };
            if let Some((answered, (_, outcome))) = answered.map(|it| (it.clone(), C::outcome(&it)))
                && !outcome.as_ref().is_err_and(|failure| is_passing(failure.error))
            {
                return outcome.map(|()| answered);
            }
            sleep(pauses.next().unwrap_or_default()).await;
        }
    };
    let late =
        format!("The share coordinator does not answer. {SHARE_STATE_TOPIC} may lack brokers or a leader.");
    timeout(patience, attempts)
        .await
        .unwrap_or_else(|_| Err(ApiError::new(KafkaError::CoordinatorNotAvailable, late)))
}

/// The same for many partitions, which share the patience. The answers come in their order.
pub(crate) async fn call_each<C: StateCall>(
    node: &Node,
    group: &FullName,
    asked: Vec<(PartitionId, C::Asked)>,
    patience: Duration,
) -> Vec<Result<C::Answered, ApiError>> {
    let (mut answers, deadline) = (Vec::with_capacity(asked.len()), tokio::time::Instant::now() + patience);
    for some in asked.chunks(STATES_ASKED_AT_ONCE) {
        let (patience, mut calls) = (deadline - tokio::time::Instant::now(), Vec::new());
        for (partition, asked) in some.iter().cloned() {
            calls.push(async move {
                call::<C>(node, &ShareKey { group: group.clone(), partition }, asked, patience).await
            });
        }
        answers.extend(join_all(calls).await);
    }
    answers
}

/// Asks this node's own coordinator.
pub(crate) async fn serve<C: StateCall>(node: &Node, key: &ShareKey, asked: C::Asked) -> C::Answered {
    let PartitionId { topic, index } = key.partition;
    let outcome = match node.image().topic_by_id(topic).map(|topic| topic.partition(index).is_some()) {
        _ if index < 0 => Err(KafkaError::InvalidRequest),
        Some(true) => ask_resident::<ShareStates>(node, key.name(), C::for_machine(asked)).await,
        _ => Err(KafkaError::UnknownTopicOrPartition),
    };
    let absent = ShareSnapshotValue::default().with_start_offset(UNKNOWN_START);
    C::answer(
        index,
        outcome.as_ref().map(|state| state.as_deref().unwrap_or(&absent)).map_err(|&it| explained(it)),
    )
}

fn explained(error: KafkaError) -> ApiError {
    let sentence = match error {
        KafkaError::InvalidRequest => {
            "The share partition has not been initialized, or a number is negative."
        }
        KafkaError::UnknownTopicOrPartition => "There is no such partition.",
        KafkaError::FencedLeaderEpoch => "A later leader has read this state.",
        KafkaError::FencedStateEpoch => "This state has been initialized in a later epoch.",
        _ => "This broker cannot serve this state now. Find its coordinator again.",
    };
    ApiError::new(error, sentence)
}

/// The coordinator's metadata may also be behind.
fn is_passing(error: KafkaError) -> bool {
    use KafkaError::*;
    matches!(
        error,
        NotCoordinator
            | CoordinatorNotAvailable
            | CoordinatorLoadInProgress
            | UnknownTopicOrPartition
            | RequestTimedOut
    )
}

pub(crate) struct ForGroup<C>(FullName, PhantomData<fn() -> C>);

impl<C> Clone for ForGroup<C> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<C> PartialEq for ForGroup<C> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<C: StateCall> Errands for ForGroup<C> {
    const NAME: &'static str = C::NAME;
    const VERSIONS: RangeInclusive<i16> = C::SPOKEN;
    const MAX_SENDERS: usize = 1;
    type Request = C;
    type Sender = FullName;
    type Place = PartitionId;
    type Item = (PartitionId, C::Asked);
    type Answer = C::Answered;

    fn sender(&self) -> FullName {
        self.0.clone()
    }

    fn place((partition, _): &Self::Item) -> PartitionId {
        *partition
    }

    fn request<'a>(mut entries: impl Iterator<Item = (&'a Self, Vec<Self::Item>)>) -> C {
        let (group, items) = entries.next().expect("a request has an errand");
        let topics = items.chunk_by(|a, b| a.0.topic == b.0.topic);
        C::from_parts(
            group.0.to_wire(),
            topics.map(|same| (same[0].0.topic.0, same.iter().map(|it| it.1.clone()).collect())).collect(),
        )
    }

    fn answers(&self, response: C::Response) -> BTreeMap<(FullName, PartitionId), C::Answered> {
        let each = C::results(response).into_iter().flat_map(|(topic, partitions)| {
            partitions.into_iter().map(move |it| {
                ((self.sender(), PartitionId { topic: TopicId(topic), index: C::outcome(&it).0 }), it)
            })
        });
        each.collect()
    }

    fn error(answered: &C::Answered) -> Option<KafkaError> {
        C::outcome(answered).1.err().map(|failure| failure.error)
    }
}
