//! What a group needs to know of whichever protocol its members speak.

use klamm_protocol::KafkaError;
use klamm_protocol::records::offsets::Family;

use super::consumer::ConsumerGroup;
use super::effects::Step;
use super::modern::Fencing;
use super::records::{BadRecord, Fact, Record};
use super::request::Listing;
use super::share::ShareGroup;
use super::streams::StreamsGroup;

pub trait GroupProtocol {
    fn listing(&self) -> Listing;
    /// Whether it has no members, and no timers.
    fn is_idle(&self) -> bool;
    fn next_deadline_ms(&self) -> Option<i64>;
    fn admit_offset_deletion(&self) -> Result<(), KafkaError>;
    fn is_subscribed_to(&self, topic: &str) -> bool;
    /// From when the retention of an offset counts, unless it must stay.
    fn unused_since_ms(&self, topic: &str, commit_ms: i64) -> Option<i64>;
    /// The records that remove all of it, and leave the offsets.
    fn tombstones(&self) -> Vec<Record>;
}

#[derive(Clone)]
pub enum AnyModern {
    Consumer(ConsumerGroup),
    Share(ShareGroup),
    Streams(StreamsGroup),
}

macro_rules! whichever {
    ($any:expr, $group:ident => $action:expr) => {
        match $any {
            AnyModern::Consumer($group) => $action,
            AnyModern::Share($group) => $action,
            AnyModern::Streams($group) => $action,
        }
    };
}

impl AnyModern {
    pub fn new(family: Family) -> Self {
        match family {
            Family::Consumer => Self::Consumer(ConsumerGroup::default()),
            Family::Share => Self::Share(ShareGroup::default()),
            Family::Streams => Self::Streams(StreamsGroup::default()),
        }
    }

    pub fn family(&self) -> Family {
        match self {
            Self::Consumer(_) => Family::Consumer,
            Self::Share(_) => Family::Share,
            Self::Streams(_) => Family::Streams,
        }
    }

    pub fn protocol(&self) -> &dyn Fencing {
        whichever!(self, group => group)
    }

    pub fn replay(&mut self, fact: &Fact, step: &Step) -> Result<(), BadRecord> {
        whichever!(self, group => group.replay(fact, step))
    }

    pub fn expire_next(&mut self, step: &mut Step) -> Result<(), BadRecord> {
        whichever!(self, group => group.expire_next(step))
    }

    pub fn pause_timers_until(&mut self, until_ms: i64) {
        whichever!(self, group => group.timers.pause_until(until_ms));
    }
}
