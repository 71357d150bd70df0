//! The members of a share group (KIP-932). Several may read one partition, so nothing is ever revoked.
//!
//! Who holds which record is the business of [`crate::share`].

mod describe;
mod heartbeat;
mod state;

use std::sync::Arc;

use bytes::Bytes;
use imbl::OrdMap;
use klamm_config::{GroupSettings, group};
use klamm_protocol::records::offsets::{Family, Part};
use klamm_protocol::records::shares::{
    ShareGroupCurrentMemberAssignmentValue as StoredHolding, ShareGroupMemberMetadataValue as Profile,
    ShareGroupMetadataValue,
};
use klamm_protocol::records::{decode_versioned, encode_versioned};
use klamm_protocol::{PartitionId, TopicId, TopicPartition};

pub use self::heartbeat::{MAX_SHARE_MEMBER_ID_BYTES, check_heartbeat};
use self::state::Inventory;
pub use self::state::{ShareRequest, StateWork};
use super::effects::Step;
use super::modern::partitions::{self, Partitions};
use super::modern::{Dialect, Holding, Lookout, Modern, Phase, Tally, hash_of};
use super::records::{BadRecord, Fact};
use super::request::{State, Text};
use crate::image::Image;

pub type ShareGroup = Modern<Share>;

#[derive(Clone, Default)]
pub struct Share {
    topics: Tally<Text>,
    inventory: Arc<Inventory>,
    /// Whether the targets have been compared with the inventory since that changed.
    is_compared: bool,
    /// When partitions that are still being initialized may be tried again.
    retry_at_ms: i64,
    /// The epoch of each one's latest attempt, until that reports. An earlier one's success could still be wiped out.
    attempts: OrdMap<PartitionId, i32>,
    lookout: Lookout,
}

impl Share {
    fn metadata_hash(&self, image: &Image) -> i64 {
        hash_of(self.topics.items().map(|name| &**name), image)
    }
}

impl Dialect for Share {
    const FAMILY: Family = Family::Share;
    type Header = ShareGroupMetadataValue;
    type Profile = Profile;
    type Unit = PartitionId;

    fn epoch(header: &Self::Header) -> i32 {
        header.epoch
    }

    fn next_header(group: &ShareGroup, step: &Step) -> Self::Header {
        let metadata_hash = group.own.metadata_hash(&step.context.image);
        ShareGroupMetadataValue { epoch: group.epoch + 1, metadata_hash }
    }

    fn instance_id(_: &Profile) -> Option<&str> {
        None
    }

    fn session_timeout_ms(_: &Profile, settings: &GroupSettings) -> i32 {
        settings.get(&group::SHARE_SESSION_TIMEOUT_MS)
    }

    fn revocation_timeout_ms(_: &Profile) -> Option<i32> {
        None
    }

    fn encode_target(target: &Partitions) -> Result<Bytes, BadRecord> {
        partitions::encode_target(target)
    }

    fn decode_target(value: Bytes) -> Result<Partitions, BadRecord> {
        partitions::decode_target(value)
    }

    fn encode_holding(holding: &Holding<PartitionId>) -> Result<Bytes, BadRecord> {
        let record = StoredHolding {
            member_epoch: holding.epoch,
            previous_member_epoch: holding.previous_epoch,
            state: Phase::Stable.code(0),
            assigned_partitions: partitions::to_list(holding.assigned.keys()),
        };
        Ok(encode_versioned(&record, 0)?)
    }

    fn decode_holding(value: Bytes) -> Result<Holding<PartitionId>, BadRecord> {
        let StoredHolding { member_epoch, previous_member_epoch, assigned_partitions, .. } =
            decode_versioned(value)?;
        let assigned =
            partitions::from_list(&assigned_partitions).into_iter().map(|it| (it, member_epoch)).collect();
        Ok(Holding {
            epoch: member_epoch,
            previous_epoch: previous_member_epoch,
            assigned,
            ..Holding::default()
        })
    }

    fn reindex(&mut self, _: &Text, before: Option<&Profile>, after: Option<&Profile>) {
        let topics = |profile: Option<&Profile>| {
            Vec::from_iter(
                profile
                    .into_iter()
                    .flat_map(|it| &it.subscribed_topic_names)
                    .map(|name| Text::from(name.as_str())),
            )
        };
        self.topics.replace(topics(before), topics(after));
    }

    fn replay(&mut self, fact: &Fact) -> Result<(), BadRecord> {
        let record = fact.value.clone().map(decode_versioned).transpose()?.unwrap_or_default();
        (self.inventory, self.is_compared) = (Inventory::from_record(&record).into(), false);
        Ok(())
    }

    fn keys(&self) -> Vec<(Part, Text)> {
        vec![(Part::Topics, Text::default())]
    }

    fn is_subscribed_to(group: &ShareGroup, topic: &str) -> bool {
        group.own.topics.count(topic) > 0
    }

    fn special_state(_: &ShareGroup) -> Option<State> {
        Some(State::Stable)
    }

    fn unit_for(&self, _: &TopicPartition, _: TopicId) -> Option<PartitionId> {
        None
    }
}
