//! What consumer, share and streams groups have in common: the coordinator assigns, and members hear of it in their
//! heartbeats.
//!
//! A change of the members or their topics raises the group's epoch. The target assignment catches up with that, and
//! each member's holding with the target.
//!
//! A group is a few persistent maps, so a request is tried on a clone. The clone changes only by replaying the records
//! that it writes, and takes the group's place once those are committed. A request that is refused leaves nothing.

pub mod assignors;
mod checks;
mod dialect;
mod fencing;
mod members;
pub mod partitions;
mod reconcile;
mod tally;
mod timers;
mod topics;

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use imbl::{OrdMap, OrdSet};
use klamm_protocol::KafkaError;
use klamm_protocol::records::consumer_groups::ConsumerGroupTargetAssignmentMetadataValue as TargetEpoch;
use klamm_protocol::records::offsets::{Family, Part};
use klamm_protocol::records::{decode_versioned, encode_versioned};
use klamm_protocol::wire::Encodable;

pub use self::checks::{check, invalid};
pub use self::dialect::Dialect;
pub use self::fencing::Fencing;
pub use self::members::{Claim, JOINING};
pub use self::reconcile::{Holding, Phase, epochs_or};
pub use self::tally::Tally;
pub use self::timers::{Timer, Timers};
pub use self::topics::{Lookout, Reshaped, hash_of};
use super::effects::Step;
use super::events::Event;
use super::protocol::GroupProtocol;
use super::records::{BadRecord, Fact, Record};
use super::request::{Listing, State, Text};

#[derive(Clone)]
pub struct Modern<D: Dialect> {
    pub own: D,
    pub header: D::Header,
    pub epoch: i32,
    /// The group's epoch for which the targets were computed.
    pub target_epoch: i32,
    pub members: OrdMap<Text, Member<D>>,
    pub timers: Timers,
    /// The wall clock when the targets were computed, or 0.
    assigned_at_ms: i64,
    targets: OrdMap<Text, Arc<BTreeSet<D::Unit>>>,
    by_instance: OrdMap<Text, Text>,
    /// Each unit with every member that holds it, or has yet to give it up.
    holders: OrdSet<(D::Unit, Text)>,
    /// How many members are stable in each epoch.
    settled: Tally<i32>,
}

#[derive(Clone)]
pub struct Member<D: Dialect> {
    pub profile: Arc<D::Profile>,
    pub holding: Arc<Holding<D::Unit>>,
}

/// Kafka's groups begin here, so that no member is ever assigned in the epoch with which it joins.
const FIRST_EPOCH: i32 = 1;

impl<D: Dialect> Default for Member<D> {
    fn default() -> Self {
        Self { profile: Arc::default(), holding: Arc::default() }
    }
}

impl<D: Dialect> Default for Modern<D> {
    fn default() -> Self {
        Self {
            own: D::default(),
            header: D::Header::default(),
            epoch: FIRST_EPOCH,
            target_epoch: FIRST_EPOCH,
            members: OrdMap::new(),
            timers: Timers::default(),
            assigned_at_ms: 0,
            targets: OrdMap::new(),
            by_instance: OrdMap::new(),
            holders: OrdSet::new(),
            settled: Tally::default(),
        }
    }
}

impl<D: Dialect> Modern<D> {
    /// The one place where durable state changes. A compacted log may give the records in any order.
    pub fn replay(&mut self, fact: &Fact, step: &Step) -> Result<(), BadRecord> {
        let (id, value) = (&fact.item, fact.value.clone());
        match fact.part {
            Part::Epoch => {
                self.header = value.map(decode_versioned).transpose()?.unwrap_or_default();
                self.epoch = D::epoch(&self.header);
            }
            Part::TargetEpoch => {
                let record: TargetEpoch = value.map(decode_versioned).transpose()?.unwrap_or_default();
                (self.target_epoch, self.assigned_at_ms) =
                    (record.assignment_epoch, record.assignment_timestamp);
            }
            Part::Target => match value {
                Some(value) => drop(self.targets.insert(id.clone(), D::decode_target(value)?.into())),
                None => drop(self.targets.remove(id)),
            },
            Part::Member => self.replay_profile(id, value.map(decode_versioned).transpose()?, step),
            Part::Holding => self.replay_holding(id, value.map(D::decode_holding).transpose()?, step),
            Part::Pattern | Part::Topics => self.own.replay(fact)?,
        }
        Ok(())
    }

    /// Without a value, it writes a tombstone.
    pub fn write(
        &mut self,
        part: Part,
        item: &Text,
        value: Option<Bytes>,
        step: &mut Step,
    ) -> Result<(), BadRecord> {
        let fact = Fact { family: D::FAMILY, part, item: item.clone(), value };
        self.replay(&fact, step)?;
        step.records.push(Record::Modern(fact));
        Ok(())
    }

    /// For a part that the group has only once.
    pub fn write_whole(
        &mut self,
        part: Part,
        value: &impl Encodable,
        step: &mut Step,
    ) -> Result<(), BadRecord> {
        self.write(part, &Text::default(), Some(encode_versioned(value, 0)?), step)
    }

    pub fn raise_epoch(&mut self, step: &mut Step) -> Result<(), BadRecord> {
        self.write_whole(Part::Epoch, &D::next_header(self, step), step)
    }

    pub fn target_of(&self, id: &str) -> Arc<BTreeSet<D::Unit>> {
        self.targets.get(id).cloned().unwrap_or_default()
    }

    pub fn holders_of<'a>(&'a self, unit: &'a D::Unit) -> impl Iterator<Item = &'a Text> {
        let from_first = self.holders.range((unit.clone(), Text::default())..);
        from_first.take_while(move |(held, _)| held == unit).map(|(_, id)| id)
    }

    /// Whether the targets are out of date, and old enough to be computed again.
    pub fn is_due_for_assigning(&self, interval_ms: i32, step: &Step) -> bool {
        let recent = self.assigned_at_ms..self.assigned_at_ms.saturating_add(interval_ms.into());
        self.epoch > self.target_epoch && !recent.contains(&step.context.now_ms)
    }

    /// Takes one target for each member, in their order.
    pub fn set_targets(&mut self, targets: Vec<BTreeSet<D::Unit>>, step: &mut Step) -> Result<(), BadRecord> {
        for (id, target) in self.members.clone().keys().zip(targets) {
            if self.targets.get(id).is_none_or(|before| **before != target) {
                self.write(Part::Target, id, Some(D::encode_target(&target)?), step)?;
            }
        }
        step.report(Event::Assigned { epoch: self.epoch, members: self.members.len() });
        self.set_target_epoch(step.context.now_ms, step)
    }

    /// Says that the targets are those of the group's epoch.
    pub fn set_target_epoch(&mut self, assignment_timestamp: i64, step: &mut Step) -> Result<(), BadRecord> {
        self.write_whole(
            Part::TargetEpoch,
            &TargetEpoch { assignment_epoch: self.epoch, assignment_timestamp },
            step,
        )
    }

    pub fn state(&self) -> State {
        if self.members.is_empty() {
            State::Empty
        } else if let Some(state) = D::special_state(self) {
            state
        } else if self.epoch > self.target_epoch {
            State::Assigning
        } else if self.settled.count(&self.target_epoch) < self.members.len() {
            State::Reconciling
        } else {
            State::Stable
        }
    }
}

impl<D: Dialect> GroupProtocol for Modern<D> {
    fn listing(&self) -> Listing {
        Listing::of(D::FAMILY, self.state())
    }

    fn is_idle(&self) -> bool {
        self.members.is_empty()
    }

    fn next_deadline_ms(&self) -> Option<i64> {
        self.timers.next_ms()
    }

    fn admit_offset_deletion(&self) -> Result<(), KafkaError> {
        if D::FAMILY == Family::Share { Err(KafkaError::GroupIdNotFound) } else { Ok(()) }
    }

    fn is_subscribed_to(&self, topic: &str) -> bool {
        D::is_subscribed_to(self, topic)
    }

    fn unused_since_ms(&self, topic: &str, commit_ms: i64) -> Option<i64> {
        (!D::is_subscribed_to(self, topic)).then_some(commit_ms)
    }

    /// In the order that Kafka's replay insists on.
    fn tombstones(&self) -> Vec<Record> {
        let each = |part| self.members.keys().map(move |id| (part, id.clone()));
        let keys = each(Part::Holding)
            .chain(self.targets.keys().map(|id| (Part::Target, id.clone())))
            .chain([(Part::TargetEpoch, Text::default())])
            .chain(each(Part::Member))
            .chain(self.own.keys())
            .chain([(Part::Epoch, Text::default())]);
        keys.map(|(part, item)| Record::Modern(Fact { family: D::FAMILY, part, item, value: None })).collect()
    }
}
