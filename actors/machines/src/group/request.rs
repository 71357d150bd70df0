//! What a group is asked and what it answers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;
use klamm_protocol::messages::consumer_groups::DescribedConsumerGroup;
use klamm_protocol::messages::share_groups::DescribedShareGroup;
use klamm_protocol::messages::streams_groups::DescribedStreamsGroup;
use klamm_protocol::messages::{
    ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse, ShareGroupHeartbeatRequest,
    ShareGroupHeartbeatResponse, StreamsGroupHeartbeatRequest, StreamsGroupHeartbeatResponse,
    StreamsGroupTopologyDescriptionUpdateRequest,
};
use klamm_protocol::records::offsets::Family;
use klamm_protocol::records::streams::TopicInfo;
use klamm_protocol::{ApiError, FullName, KafkaError, TopicId, TopicPartition};

use super::modern::JOINING;
use super::records::offset_record_bytes;
use super::share::{ShareRequest, StateWork};
use crate::shard::{Ending, InTransaction};

/// Text from a client, copied out of its request.
pub type Text = Arc<str>;

pub type Reply = Result<Answer, KafkaError>;

/// How one member or partition of a request fared.
pub type Outcome = Result<(), KafkaError>;

#[derive(Debug, Clone)]
pub enum Request {
    Join(Join),
    Sync(SyncAssignments),
    Heartbeat(Membership),
    Leave(Vec<Leaver>),
    Describe,
    Commit(Commit),
    Fetch(Fetch),
    Delete(Deletion),
    /// From the shard, for a transaction that holds offsets of this group.
    End(Ending),
    Modern(Box<ModernRequest>),
    DescribeModern(Family),
}

/// A heartbeat must have passed its protocol's check.
#[derive(Debug, Clone)]
pub enum ModernRequest {
    Consumer(Beat<ConsumerGroupHeartbeatRequest>),
    Share(Beat<ShareGroupHeartbeatRequest>),
    Streams(Beat<StreamsGroupHeartbeatRequest>),
    ShareState(ShareRequest),
    Topology(StreamsGroupTopologyDescriptionUpdateRequest),
}

#[derive(Debug, Clone)]
pub struct Beat<R> {
    pub request: R,
    pub version: i16,
    pub client_id: Text,
    pub client_host: Text,
    pub principal: Text,
    /// Under an authorizer, news of what the member's pattern matches and the member may know of.
    pub sighting: Option<Sighting>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Sighting {
    pub pattern: Text,
    pub topics: Arc<BTreeSet<Text>>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Answer {
    Join(JoinOutcome),
    Synced(Synced),
    Done(()),
    /// An outcome for each member or partition of the request, in its order.
    Each(Vec<Outcome>),
    Described(Description),
    Offsets(Vec<Fetched>),
    ConsumerBeat(Box<ConsumerGroupHeartbeatResponse>),
    ShareBeat(Box<(ShareGroupHeartbeatResponse, StateWork)>),
    StreamsBeat(Box<(StreamsGroupHeartbeatResponse, Vec<TopicInfo>)>),
    StateWork(StateWork),
    ConsumerGroup(Box<DescribedConsumerGroup>),
    ShareGroup(Box<DescribedShareGroup>),
    StreamsGroup(Box<DescribedStreamsGroup>),
    /// An error that comes with a sentence.
    Refused(ApiError),
}

/// Who a caller claims to be.
#[derive(Debug, Clone)]
pub struct Membership {
    pub member_id: Text,
    pub instance_id: Option<Text>,
    /// Negative from a caller that is no member.
    pub generation: i32,
}

#[derive(Debug, Clone)]
pub struct Join {
    /// Empty from a member that has none yet.
    pub member_id: Text,
    pub instance_id: Option<Text>,
    pub client_id: Text,
    pub client_host: Text,
    pub session_timeout_ms: i32,
    pub rebalance_timeout_ms: i32,
    pub protocol_type: Text,
    /// The most preferred first.
    pub protocols: Vec<Protocol>,
    pub reason: Option<Text>,
    /// Whether the client understands MEMBER_ID_REQUIRED.
    pub can_rejoin_with_id: bool,
    /// Whether the client can be told that it leads, but must leave the assignment as it is.
    pub can_skip_assignment: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Protocol {
    pub name: Text,
    pub metadata: Bytes,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum JoinOutcome {
    Joined(Joined),
    /// `member_id` is the one to come back with.
    Refused {
        error: KafkaError,
        member_id: Text,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Joined {
    pub member_id: Text,
    pub generation: i32,
    pub protocol_type: Text,
    pub protocol: Text,
    pub leader: Text,
    pub skip_assignment: bool,
    /// Empty, except for the leader.
    pub members: Vec<JoinedMember>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct JoinedMember {
    pub member_id: Text,
    pub instance_id: Option<Text>,
    pub metadata: Bytes,
}

#[derive(Debug, Clone)]
pub struct SyncAssignments {
    pub member: Membership,
    pub protocol_type: Option<Text>,
    pub protocol: Option<Text>,
    /// By member id. Only the leader's count.
    pub assignments: Vec<(Text, Bytes)>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Synced {
    pub protocol_type: Text,
    pub protocol: Text,
    pub assignment: Bytes,
}

#[derive(Debug, Clone)]
pub struct Leaver {
    /// Empty when an operator removes a static member by its instance id.
    pub member_id: Text,
    pub instance_id: Option<Text>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Empty,
    PreparingRebalance,
    CompletingRebalance,
    /// The topics of its topology are missing, or do not fit.
    NotReady,
    Assigning,
    Reconciling,
    Stable,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Listing {
    /// `None` for a classic group.
    pub family: Option<Family>,
    pub state: State,
    /// Empty for a group that only commits offsets.
    pub protocol_type: Text,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Description {
    pub listing: Listing,
    /// Empty, like each member's metadata, unless the group is stable.
    pub protocol: Text,
    pub members: Vec<DescribedMember>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DescribedMember {
    pub member_id: Text,
    pub instance_id: Option<Text>,
    pub client_id: Text,
    pub client_host: Text,
    pub metadata: Bytes,
    pub assignment: Bytes,
}

#[derive(Debug, Clone)]
pub struct Commit {
    pub member: Membership,
    /// Only the oldest clients choose their own.
    pub retention_ms: Option<i64>,
    pub offsets: Vec<(TopicPartition, Committed)>,
    pub transaction: Option<InTransaction>,
    /// Whether the request is of a version that a member of a newer protocol may use.
    pub knows_member_epochs: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Committed {
    pub offset: i64,
    pub leader_epoch: i32,
    pub metadata: Text,
    /// Zero in records of older versions.
    pub topic_id: TopicId,
}

#[derive(Debug, Clone)]
pub struct Fetch {
    /// `None` asks for all that have an offset.
    pub partitions: Option<Vec<TopicPartition>>,
    /// Whether to wait for commits that are under way, and refuse offsets that a transaction may change.
    pub require_stable: bool,
    /// Only the newer protocols say, and check.
    pub member: Option<Membership>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fetched {
    pub partition: TopicPartition,
    pub committed: Result<Option<Committed>, KafkaError>,
}

#[derive(Debug, Clone)]
pub enum Deletion {
    /// The group, with all of its offsets.
    Group,
    Offsets(Vec<TopicPartition>),
    /// The offsets of topics that no longer exist.
    Topics(Arc<BTreeMap<FullName, TopicId>>),
    /// The offsets that have been kept for this long, and then an empty group that has none.
    Expired {
        retention_ms: i64,
    },
}

impl Request {
    /// Whether the request can leave anything behind in a group that does not exist.
    pub fn can_create_group(&self) -> bool {
        match self {
            Self::Join(join) => join.member_id.is_empty(),
            Self::Commit(commit) => commit.member.generation < 0,
            Self::Modern(request) => request.can_create_group(),
            _ => false,
        }
    }

    pub(super) fn can_overtake_writes(&self, stays_classic: bool) -> bool {
        match self {
            Self::Heartbeat(_) => stays_classic,
            Self::Fetch(fetch) => !fetch.require_stable,
            _ => matches!(self, Self::Describe | Self::DescribeModern(_)),
        }
    }

    /// For a commit that may share an append, about how large its records will be.
    pub(super) fn commit_bytes(&self, group: &str) -> Option<usize> {
        let Self::Commit(commit @ Commit { transaction: None, .. }) = self else { return None };
        let bytes = |(partition, committed): &(TopicPartition, Committed)| {
            offset_record_bytes(group, &partition.topic) + committed.metadata.len()
        };
        Some(commit.offsets.iter().map(bytes).sum())
    }
}

impl ModernRequest {
    pub(super) fn family(&self) -> Family {
        match self {
            Self::Consumer(_) => Family::Consumer,
            Self::Share(_) | Self::ShareState(_) => Family::Share,
            Self::Streams(_) | Self::Topology(_) => Family::Streams,
        }
    }

    pub(super) fn can_create_group(&self) -> bool {
        match self {
            Self::Consumer(beat) => beat.request.member_epoch == JOINING,
            Self::Share(beat) => beat.request.member_epoch == JOINING,
            Self::Streams(beat) => beat.request.member_epoch == JOINING,
            Self::ShareState(request) => matches!(request, ShareRequest::Reset(_)),
            Self::Topology(_) => false,
        }
    }
}

impl From<ModernRequest> for Request {
    fn from(request: ModernRequest) -> Self {
        Self::Modern(request.into())
    }
}

impl Listing {
    pub(super) fn of(family: Family, state: State) -> Self {
        Self { family: Some(family), state, protocol_type: type_name(Some(family)).into() }
    }
}

/// What clients call a type of group.
pub fn type_name(family: Option<Family>) -> &'static str {
    match family {
        None => "classic",
        Some(Family::Consumer) => "consumer",
        Some(Family::Share) => "share",
        Some(Family::Streams) => "streams",
    }
}

impl State {
    /// The name that clients parse.
    pub fn name(self) -> &'static str {
        match self {
            Self::Empty => "Empty",
            Self::PreparingRebalance => "PreparingRebalance",
            Self::CompletingRebalance => "CompletingRebalance",
            Self::NotReady => "NotReady",
            Self::Assigning => "Assigning",
            Self::Reconciling => "Reconciling",
            Self::Stable => "Stable",
        }
    }
}

macro_rules! answers {
    ($($variant:ident($inner:ty)),*) => {$(
        impl TryFrom<Answer> for $inner {
            type Error = Answer;

            fn try_from(answer: Answer) -> Result<Self, Answer> {
                if let Answer::$variant(inner) = answer { Ok(inner) } else { Err(answer) }
            }
        }
    )*};
}

answers!(
    Join(JoinOutcome),
    Synced(Synced),
    Done(()),
    Each(Vec<Outcome>),
    Described(Description),
    Offsets(Vec<Fetched>),
    ConsumerBeat(Box<ConsumerGroupHeartbeatResponse>),
    ShareBeat(Box<(ShareGroupHeartbeatResponse, StateWork)>),
    StreamsBeat(Box<(StreamsGroupHeartbeatResponse, Vec<TopicInfo>)>),
    StateWork(StateWork),
    ConsumerGroup(Box<DescribedConsumerGroup>),
    ShareGroup(Box<DescribedShareGroup>),
    StreamsGroup(Box<DescribedStreamsGroup>)
);
