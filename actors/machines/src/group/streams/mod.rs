//! The `streams` protocol (KIP-1071): the broker knows an application's topology, and assigns its tasks.

mod assignors;
mod describe;
mod heartbeat;
mod layout;
mod targets;
mod tasks;
mod topology;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;
use imbl::OrdMap;
use klamm_config::{GroupSettings, group};
use klamm_protocol::messages::streams_groups::{TaskOffset, TopologyDescription};
use klamm_protocol::records::decode_versioned;
use klamm_protocol::records::offsets::{Family, Part};
use klamm_protocol::records::streams::{
    StreamsGroupMemberMetadataValue as Profile, StreamsGroupMetadataValue, StreamsGroupTopologyValue,
};
use klamm_protocol::{TopicId, TopicPartition};

pub use self::heartbeat::check_heartbeat;
use self::layout::Layout;
use self::tasks::{Duty, Role, Task};
use super::effects::Step;
use super::modern::{Dialect, Holding, Lookout, Modern};
use super::records::{BadRecord, Fact};
use super::request::{State, Text};

pub type StreamsGroup = Modern<Streams>;

/// Only the topology is stored. After a restart the rest is worked out, or said by the members, again.
#[derive(Clone, Default)]
pub struct Streams {
    topology: Option<Arc<StreamsGroupTopologyValue>>,
    /// The subtopology that reads each topic.
    readers: Arc<BTreeMap<Text, Text>>,
    layout: Option<Arc<Layout>>,
    lookout: Lookout,
    /// The member that has asked the whole application to stop.
    shutdown_by: Option<Text>,
    /// It changes whenever what some endpoint serves does.
    endpoints_epoch: i32,
    /// How far each member's tasks are, and how far they could be.
    offsets: OrdMap<Text, [Arc<Vec<TaskOffset>>; 2]>,
    description: Option<Arc<TopologyDescription>>,
    ask_for_description_at_ms: i64,
    /// An empty group waits for more members before it assigns.
    assign_from_ms: i64,
}

impl Dialect for Streams {
    const FAMILY: Family = Family::Streams;
    type Header = StreamsGroupMetadataValue;
    type Profile = Profile;
    type Unit = Duty;

    fn epoch(header: &Self::Header) -> i32 {
        header.epoch
    }

    fn next_header(group: &StreamsGroup, _: &Step) -> Self::Header {
        StreamsGroupMetadataValue { epoch: group.epoch + 1, ..group.header.clone() }
    }

    fn instance_id(profile: &Profile) -> Option<&str> {
        profile.instance_id.as_deref()
    }

    fn session_timeout_ms(_: &Profile, settings: &GroupSettings) -> i32 {
        settings.get(&group::STREAMS_SESSION_TIMEOUT_MS)
    }

    fn revocation_timeout_ms(profile: &Profile) -> Option<i32> {
        Some(profile.rebalance_timeout_ms)
    }

    fn encode_target(target: &BTreeSet<Duty>) -> Result<Bytes, BadRecord> {
        tasks::encode_target(target)
    }

    fn decode_target(value: Bytes) -> Result<BTreeSet<Duty>, BadRecord> {
        tasks::decode_target(value)
    }

    fn encode_holding(holding: &Holding<Duty>) -> Result<Bytes, BadRecord> {
        tasks::encode_holding(holding)
    }

    fn decode_holding(value: Bytes) -> Result<Holding<Duty>, BadRecord> {
        tasks::decode_holding(value)
    }

    fn reindex(&mut self, id: &Text, before: Option<&Profile>, after: Option<&Profile>) {
        if before.and_then(|it| it.user_endpoint.as_ref()) != after.and_then(|it| it.user_endpoint.as_ref()) {
            self.endpoints_epoch = self.endpoints_epoch.wrapping_add(1);
        }
        if after.is_none() {
            self.offsets.remove(id);
        }
    }

    fn replay(&mut self, fact: &Fact) -> Result<(), BadRecord> {
        let topology: Option<StreamsGroupTopologyValue> =
            fact.value.clone().map(decode_versioned).transpose()?;
        let readers = topology.iter().flat_map(|it| &it.subtopologies).flat_map(|subtopology| {
            topology::inputs(subtopology)
                .map(|topic| (Text::from(topic), Text::from(subtopology.subtopology_id.as_str())))
        });
        self.readers = Arc::new(readers.collect());
        (self.topology, self.layout) = (topology.map(Arc::new), None);
        Ok(())
    }

    fn keys(&self) -> Vec<(Part, Text)> {
        vec![(Part::Topics, Text::default())]
    }

    fn tidy(group: &mut StreamsGroup, _: &mut Step) -> Result<(), BadRecord> {
        group.own.shutdown_by.take_if(|_| group.members.is_empty());
        Ok(())
    }

    fn is_subscribed_to(group: &StreamsGroup, topic: &str) -> bool {
        !group.members.is_empty() && group.own.readers.contains_key(topic)
    }

    fn special_state(group: &StreamsGroup) -> Option<State> {
        let is_ready =
            group.own.topology.as_ref().is_some_and(|it| it.epoch == group.header.validated_topology_epoch);
        (!is_ready).then_some(State::NotReady)
    }

    fn unit_for(&self, partition: &TopicPartition, _: TopicId) -> Option<Duty> {
        let subtopology = self.readers.get(partition.topic.as_str())?.clone();
        Some(Duty { role: Role::Active, task: Task { subtopology, partition: partition.index } })
    }

    /// A copy stays open until it can become active, so that its state is not loaded again.
    fn promotion_of(duty: &Duty) -> Option<Duty> {
        (duty.role != Role::Active).then(|| Duty { role: Role::Active, task: duty.task.clone() })
    }

    /// Likewise, an active task becomes a standby without being closed in between.
    fn demotion_of(duty: &Duty) -> Option<Duty> {
        (duty.role == Role::Active).then(|| Duty { role: Role::Standby, task: duty.task.clone() })
    }
}
