//! The `consumer` protocol (KIP-848): each partition of the members' topics has one owner.

mod classic_members;
mod describe;
mod heartbeat;
mod migration;
mod patterns;
pub(super) mod proposals;
mod re2;
mod targets;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;
use imbl::OrdMap;
use klamm_config::{GroupSettings, group};
use klamm_protocol::records::consumer_groups::{
    ConsumerGroupCurrentMemberAssignmentValue as StoredHolding, ConsumerGroupMemberMetadataValue as Profile,
    ConsumerGroupMetadataValue, ConsumerGroupRegularExpressionValue, HeldPartitions,
};
use klamm_protocol::records::offsets::{Family, Part};
use klamm_protocol::records::{decode_versioned, encode_versioned};
use klamm_protocol::{PartitionId, TopicId, TopicPartition};

pub use self::heartbeat::check_heartbeat;
pub use self::re2::compile as compile_pattern;
use super::effects::Step;
use super::modern::partitions::{self, Partitions};
use super::modern::{Dialect, Holding, Lookout, Modern, Phase, Tally, epochs_or, hash_of};
use super::records::{BadRecord, Fact};
use super::request::{Sighting, Text};
use crate::image::Image;

pub type ConsumerGroup = Modern<Consumer>;

#[derive(Clone, Default)]
pub struct Consumer {
    topics: Tally<Text>,
    patterns: Tally<Text>,
    /// The topics that each pattern matches.
    matches: OrdMap<Text, Arc<BTreeSet<Text>>>,
    /// From the heartbeat that is being handled.
    sighting: Option<Sighting>,
    assignors: Tally<Text>,
    classic_members: usize,
    classic_protocols: Tally<Text>,
    lookout: Lookout,
}

/// The code of a stable member.
const FIRST_PHASE: i8 = 0;

impl Consumer {
    fn all_topics(&self) -> impl Iterator<Item = &str> {
        self.topics.items().chain(self.matches.values().flat_map(|topics| topics.iter())).map(|name| &**name)
    }

    /// Those that exist.
    fn topics_of(&self, profile: &Profile, image: &Image) -> BTreeSet<TopicId> {
        let matched = pattern_of(profile).and_then(|pattern| self.matches.get(pattern));
        let named = profile.subscribed_topic_names.iter().map(|name| name.as_str());
        let names = named.chain(matched.into_iter().flat_map(|topics| topics.iter().map(|name| &**name)));
        names.filter_map(|name| Some(image.topic(name)?.id)).collect()
    }
}

impl Dialect for Consumer {
    const FAMILY: Family = Family::Consumer;
    type Header = ConsumerGroupMetadataValue;
    type Profile = Profile;
    type Unit = PartitionId;

    fn epoch(header: &Self::Header) -> i32 {
        header.epoch
    }

    fn next_header(group: &ConsumerGroup, step: &Step) -> Self::Header {
        let metadata_hash = hash_of(group.own.all_topics(), &step.context.image);
        ConsumerGroupMetadataValue { epoch: group.epoch + 1, metadata_hash }
    }

    fn instance_id(profile: &Profile) -> Option<&str> {
        profile.instance_id.as_deref()
    }

    fn session_timeout_ms(profile: &Profile, settings: &GroupSettings) -> i32 {
        let classic = profile.classic_member_metadata.as_ref();
        classic.map_or_else(|| settings.get(&group::CONSUMER_SESSION_TIMEOUT_MS), |it| it.session_timeout_ms)
    }

    fn revocation_timeout_ms(profile: &Profile) -> Option<i32> {
        (!Self::is_classic(profile)).then_some(profile.rebalance_timeout_ms)
    }

    fn encode_target(target: &Partitions) -> Result<Bytes, BadRecord> {
        partitions::encode_target(target)
    }

    fn decode_target(value: Bytes) -> Result<Partitions, BadRecord> {
        partitions::decode_target(value)
    }

    fn encode_holding(holding: &Holding<PartitionId>) -> Result<Bytes, BadRecord> {
        let list = |held: &BTreeMap<PartitionId, i32>| {
            let mut epochs = held.values().copied();
            let topics = partitions::to_list(held.keys()).into_iter().map(|topic| HeldPartitions {
                topic_id: topic.topic_id,
                assignment_epochs: Some(epochs.by_ref().take(topic.partitions.len()).collect()),
                partitions: topic.partitions,
            });
            topics.collect()
        };
        let record = StoredHolding {
            member_epoch: holding.epoch,
            previous_member_epoch: holding.previous_epoch,
            state: holding.phase.code(FIRST_PHASE),
            assigned_partitions: list(&holding.assigned),
            partitions_pending_revocation: list(&holding.revoking),
        };
        Ok(encode_versioned(&record, 0)?)
    }

    fn decode_holding(value: Bytes) -> Result<Holding<PartitionId>, BadRecord> {
        let record: StoredHolding = decode_versioned(value)?;
        let held = |topics: &[HeldPartitions]| {
            let each = topics.iter().flat_map(|topic| {
                let epochs = epochs_or(&topic.assignment_epochs, record.member_epoch);
                partitions::of_topic(TopicId(topic.topic_id), &topic.partitions).zip(epochs)
            });
            each.collect()
        };
        Ok(Holding {
            epoch: record.member_epoch,
            previous_epoch: record.previous_member_epoch,
            phase: Phase::from_code(record.state, FIRST_PHASE),
            assigned: held(&record.assigned_partitions),
            revoking: held(&record.partitions_pending_revocation),
        })
    }

    fn reindex(&mut self, _: &Text, before: Option<&Profile>, after: Option<&Profile>) {
        let recount = |tally: &mut Tally<Text>, items: fn(&Profile) -> Vec<&str>| {
            let of = |profile: Option<&Profile>| {
                Vec::from_iter(profile.into_iter().flat_map(items).map(Text::from))
            };
            tally.replace(of(before), of(after));
        };
        recount(&mut self.topics, |it| it.subscribed_topic_names.iter().map(|name| name.as_str()).collect());
        recount(&mut self.patterns, |it| pattern_of(it).into_iter().collect());
        recount(&mut self.assignors, |it| it.server_assignor.as_deref().into_iter().collect());
        recount(&mut self.classic_protocols, |it| {
            let protocols =
                it.classic_member_metadata.iter().flat_map(|classic| &classic.supported_protocols);
            protocols.map(|protocol| protocol.name.as_str()).collect()
        });
        self.classic_members += usize::from(after.is_some_and(Self::is_classic));
        self.classic_members -= usize::from(before.is_some_and(Self::is_classic));
    }

    /// The list of topics that Kafka 4.0 kept is of no use, and goes with the group.
    fn replay(&mut self, fact: &Fact) -> Result<(), BadRecord> {
        match (fact.part, fact.value.clone()) {
            (Part::Pattern, Some(value)) => {
                let topics = decode_versioned::<ConsumerGroupRegularExpressionValue>(value)?.topics;
                self.matches.insert(
                    fact.item.clone(),
                    Arc::new(topics.iter().map(|name| name.as_str().into()).collect()),
                );
            }
            (Part::Pattern, None) => drop(self.matches.remove(&fact.item)),
            _ => {}
        }
        Ok(())
    }

    fn keys(&self) -> Vec<(Part, Text)> {
        let patterns = self.matches.keys().map(|pattern| (Part::Pattern, pattern.clone()));
        patterns.chain([(Part::Topics, Text::default())]).collect()
    }

    fn tidy(group: &mut ConsumerGroup, step: &mut Step) -> Result<(), BadRecord> {
        group.drop_unused_patterns(step)
    }

    fn is_subscribed_to(group: &ConsumerGroup, topic: &str) -> bool {
        group.own.topics.count(topic) > 0 || group.own.matches.values().any(|topics| topics.contains(topic))
    }

    fn unit_for(&self, partition: &TopicPartition, topic: TopicId) -> Option<PartitionId> {
        Some(PartitionId { topic, index: partition.index })
    }

    fn is_classic(profile: &Profile) -> bool {
        profile.classic_member_metadata.is_some()
    }
}

fn pattern_of(profile: &Profile) -> Option<&str> {
    profile.subscribed_topic_regex.as_deref().filter(|pattern| !pattern.is_empty())
}
