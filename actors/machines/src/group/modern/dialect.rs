//! Where consumer, share and streams groups differ.

use std::collections::BTreeSet;

use bytes::Bytes;
use klamm_config::GroupSettings;
use klamm_protocol::records::offsets::{Family, Part};
use klamm_protocol::wire::{Decodable, Encodable};
use klamm_protocol::{TopicId, TopicPartition};

use super::{Holding, Modern};
use crate::group::effects::Step;
use crate::group::records::{BadRecord, Fact};
use crate::group::request::{State, Text};

/// What one of the protocols adds. The value holds the state that only it has.
pub trait Dialect: Clone + Default {
    const FAMILY: Family;
    /// The record that holds the group's epoch.
    type Header: Encodable + Decodable + Clone + Default;
    /// The record that holds what a member has said of itself.
    type Profile: Encodable + Decodable + Clone + Default + PartialEq;
    /// What is assigned.
    type Unit: Ord + Clone;

    fn epoch(header: &Self::Header) -> i32;
    /// The header of the next epoch, for the members that the group has now.
    fn next_header(group: &Modern<Self>, step: &Step) -> Self::Header;

    fn instance_id(profile: &Self::Profile) -> Option<&str>;
    fn session_timeout_ms(profile: &Self::Profile, settings: &GroupSettings) -> i32;
    /// `None` if it is not timed by its holding.
    fn revocation_timeout_ms(profile: &Self::Profile) -> Option<i32>;

    fn encode_target(target: &BTreeSet<Self::Unit>) -> Result<Bytes, BadRecord>;
    fn decode_target(value: Bytes) -> Result<BTreeSet<Self::Unit>, BadRecord>;
    fn encode_holding(holding: &Holding<Self::Unit>) -> Result<Bytes, BadRecord>;
    fn decode_holding(value: Bytes) -> Result<Holding<Self::Unit>, BadRecord>;

    /// Hears that a member has come, changed or gone.
    fn reindex(&mut self, id: &Text, before: Option<&Self::Profile>, after: Option<&Self::Profile>);
    /// Takes a record of a part that not every protocol has.
    fn replay(&mut self, fact: &Fact) -> Result<(), BadRecord>;
    /// The keys of those records.
    fn keys(&self) -> Vec<(Part, Text)>;
    /// Removes what only the members who have just gone had a use for.
    fn tidy(_: &mut Modern<Self>, _: &mut Step) -> Result<(), BadRecord> {
        Ok(())
    }

    fn is_subscribed_to(group: &Modern<Self>, topic: &str) -> bool;
    /// The state of a group that has members, if it is not the one that their epochs imply.
    fn special_state(_: &Modern<Self>) -> Option<State> {
        None
    }

    /// What a member must hold in order to commit for a partition.
    fn unit_for(&self, partition: &TopicPartition, topic_id: TopicId) -> Option<Self::Unit>;
    /// Whether the member speaks the classic protocol.
    fn is_classic(_: &Self::Profile) -> bool {
        false
    }

    /// The unit that takes the place of `unit` in one step, without being revoked first.
    fn promotion_of(_: &Self::Unit) -> Option<Self::Unit> {
        None
    }

    /// What a member may get in the very answer that takes this unit from it.
    fn demotion_of(_: &Self::Unit) -> Option<Self::Unit> {
        None
    }
}
