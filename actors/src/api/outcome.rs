//! The error codes of a response: putting them there, and finding them for metrics.

use klamm_protocol::messages::*;
use klamm_protocol::{ApiError, KafkaError, error_name};

pub trait Outcome {
    fn add_errors(&self, errors: &mut Errors);

    /// Raises its throttle time to this, if it has one, and gives what that then is.
    fn throttle(&mut self, pause_ms: i32) -> i32 {
        pause_ms
    }
}

/// How often each code occurs. A response has few distinct ones, and usually none.
#[derive(Default)]
pub struct Errors(Vec<(i16, u64)>);

impl Errors {
    /// Each by its name in Kafka, such as `OFFSET_OUT_OF_RANGE`.
    pub fn of(response: &impl Outcome) -> impl Iterator<Item = (String, u64)> {
        Self::gather(response).0.into_iter().map(|(code, times)| (error_name(code), times))
    }

    pub fn has(response: &impl Outcome, wanted: &[KafkaError]) -> bool {
        Self::gather(response).0.iter().any(|(code, _)| wanted.iter().any(|error| error.code() == *code))
    }

    /// Or 0.
    pub fn first(response: &impl Outcome) -> i16 {
        Self::gather(response).0.first().map_or(0, |(code, _)| *code)
    }

    pub fn add(&mut self, code: i16) {
        match self.0.iter_mut().find(|(known, _)| *known == code) {
            Some((_, times)) => *times += 1,
            None if code != 0 => self.0.push((code, 1)),
            None => {}
        }
    }

    fn gather(response: &impl Outcome) -> Self {
        let mut errors = Self::default();
        response.add_errors(&mut errors);
        errors
    }
}

pub fn code<T>(outcome: &Result<T, KafkaError>) -> i16 {
    outcome.as_ref().err().map_or(0, KafkaError::code)
}

pub fn from_code(code: i16) -> Result<(), KafkaError> {
    KafkaError::try_from_code(code).map_or(Ok(()), Err)
}

/// A response, or a part of one, that has an error's code and its sentence.
pub trait Refusable: Default {
    fn with_outcome(self, outcome: Result<(), ApiError>) -> Self;
}

pub fn refusal<R: Refusable>(failure: ApiError) -> R {
    R::default().with_outcome(Err(failure))
}

macro_rules! refusable {
    ($($part:ty)*) => {$(
        impl Refusable for $part {
            fn with_outcome(self, outcome: Result<(), ApiError>) -> Self {
                let Err(failure) = outcome else { return self };
                self.with_error_code(failure.code()).with_error_message(failure.message.map(Into::into))
            }
        }
    )*};
}

refusable! {
    ConsumerGroupHeartbeatResponse consumer_groups::DescribedConsumerGroup
    StreamsGroupHeartbeatResponse StreamsGroupTopologyDescriptionUpdateResponse streams_groups::DescribedStreamsGroup
    ShareGroupHeartbeatResponse share_groups::DescribedShareGroup share_groups::GroupOffsets share_groups::PartitionOffset
    AlterShareGroupOffsetsResponse share_groups::AlteredPartition DeleteShareGroupOffsetsResponse share_groups::DeletedTopic
    DescribeAclsResponse DescribeClientQuotasResponse DescribeUserScramCredentialsResponse DescribeClusterResponse
    describe_user_scram_credentials_response::DescribeUserScramCredentialsResult delete_groups_response::DeletableGroupResult
    ShareFetchResponse ShareAcknowledgeResponse share_fetch::AcknowledgedPartition
}

/// `code` stands for a field `error_code`, and `list[..]` for what each item of a list has.
macro_rules! outcomes {
    (without throttle time: $($response:ident [$($shape:tt)*])*) => {
        $(outcomes!(@one $response [$($shape)*]);)*
    };
    ($($response:ident [$($shape:tt)*])*) => {$(
        outcomes!(@one $response [$($shape)*] fn throttle(&mut self, pause_ms: i32) -> i32 {
            self.throttle_time_ms = self.throttle_time_ms.max(pause_ms);
            self.throttle_time_ms
        });
    )*};
    (@one $response:ident [$($shape:tt)*] $($more:item)?) => {
        impl $crate::api::outcome::Outcome for $response {
            fn add_errors(&self, errors: &mut $crate::api::outcome::Errors) {
                let response = self;
                outcomes!(@walk errors response $($shape)*);
            }

            $($more)?
        }
    };
    (@walk $errors:ident $value:ident) => {};
    (@walk $errors:ident $value:ident code $($rest:tt)*) => {
        $errors.add($value.error_code);
        outcomes!(@walk $errors $value $($rest)*);
    };
    (@walk $errors:ident $value:ident $list:ident [$($shape:tt)*] $($rest:tt)*) => {
        for item in &$value.$list {
            outcomes!(@walk $errors item $($shape)*);
        }
        outcomes!(@walk $errors $value $($rest)*);
    };
}
pub(super) use outcomes;

outcomes! {
    AddOffsetsToTxnResponse[code]
    AlterReplicaLogDirsResponse[results[partitions[code]]]
    AlterShareGroupOffsetsResponse[code responses[partitions[code]]]
    ApiVersionsResponse[code]
    ConsumerGroupDescribeResponse[groups[code]]
    ConsumerGroupHeartbeatResponse[code]
    CreateAclsResponse[results[code]]
    DeleteAclsResponse[filter_results[code]]
    DeleteGroupsResponse[results[code]]
    DeleteRecordsResponse[topics[partitions[code]]]
    DeleteShareGroupOffsetsResponse[code responses[code]]
    DescribeAclsResponse[code]
    DescribeClusterResponse[code]
    DescribeConfigsResponse[results[code]]
    DescribeGroupsResponse[groups[code]]
    DescribeLogDirsResponse[code results[code]]
    DescribeProducersResponse[topics[partitions[code]]]
    DescribeShareGroupOffsetsResponse[groups[code topics[partitions[code]]]]
    DescribeTopicPartitionsResponse[topics[code partitions[code]]]
    DescribeTransactionsResponse[transaction_states[code]]
    EndTxnResponse[code]
    FindCoordinatorResponse[code coordinators[code]]
    GetTelemetrySubscriptionsResponse[code]
    HeartbeatResponse[code]
    InitProducerIdResponse[code]
    JoinGroupResponse[code]
    LeaveGroupResponse[code members[code]]
    ListConfigResourcesResponse[code]
    ListGroupsResponse[code]
    ListOffsetsResponse[topics[partitions[code]]]
    ListTransactionsResponse[code]
    MetadataResponse[code topics[code partitions[code]]]
    OffsetCommitResponse[topics[partitions[code]]]
    OffsetDeleteResponse[code topics[partitions[code]]]
    OffsetFetchResponse[code topics[partitions[code]] groups[code topics[partitions[code]]]]
    OffsetForLeaderEpochResponse[topics[partitions[code]]]
    ProduceResponse[responses[partition_responses[code]]]
    PushTelemetryResponse[code]
    ShareAcknowledgeResponse[code responses[partitions[code]]]
    ShareFetchResponse[code responses[partitions[code]]]
    ShareGroupDescribeResponse[groups[code]]
    ShareGroupHeartbeatResponse[code]
    StreamsGroupDescribeResponse[groups[code]]
    StreamsGroupHeartbeatResponse[code]
    StreamsGroupTopologyDescriptionUpdateResponse[code]
    SyncGroupResponse[code]
    TxnOffsetCommitResponse[topics[partitions[code]]]
}

outcomes! {
    without throttle time:
    DeleteShareGroupStateResponse[results[partitions[code]]]
    InitializeShareGroupStateResponse[results[partitions[code]]]
    ReadShareGroupStateResponse[results[partitions[code]]]
    ReadShareGroupStateSummaryResponse[results[partitions[code]]]
    WriteShareGroupStateResponse[results[partitions[code]]]
    WriteTxnMarkersResponse[markers[topics[partitions[code]]]]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_are_counted_under_kafkas_names() {
        let member = |code| leave_group_response::MemberResponse::default().with_error_code(code);
        let response = LeaveGroupResponse::default().with_members(vec![member(25), member(0), member(25)]);
        assert_eq!(Vec::from_iter(Errors::of(&response)), [("UNKNOWN_MEMBER_ID".to_owned(), 2)]);
    }
}
