//! What a group is given with each input, and what it wants done in return.

use super::consumer::proposals::{Outsourced, Problem};
use std::cell::OnceCell;
use std::fmt;
use std::sync::Arc;

use klamm_config::{GroupSettings, Settings};
use klamm_protocol::{FullName, KafkaError};

use super::drafting::Successor;
use super::records::{BadRecord, Record};
use super::request::{Answer, JoinOutcome, Reply, Text};
use crate::image::{Image, ResourceType};
use crate::shard::{Change, InTransaction};

/// Stands for whoever waits for a reply.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Caller(pub u64);

#[derive(Debug, Clone)]
pub struct Context {
    /// The wall clock, for records.
    pub now_ms: i64,
    /// A clock that nobody sets, for deadlines: a step of the wall clock must not end every session.
    pub steady_ms: i64,
    pub rules: Rules,
    pub settings: Settings,
    pub image: Arc<Image>,
    pub outsourced: Outsourced,
}

/// The settings of classic groups and of offsets.
#[derive(Debug, Clone, Copy)]
pub struct Rules {
    pub initial_rebalance_delay_ms: i64,
    pub max_size: usize,
    /// In UTF-16 units, which is how Kafka counts.
    pub max_offset_metadata_chars: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    /// Append these records atomically, then call `committed` or `refused`.
    Append(Vec<Change>, Option<InTransaction>),
    Reply(Caller, Reply),
    Report(Event),
    /// Have an extension solve it, and show how far that has come in each later [`Context`].
    Outsource(Box<Problem>),
}

/// What an operator wants to find in the log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    Rebalancing { after_generation: i32, cause: Cause },
    Dropped { member_id: Text, why: &'static str },
    Stable { generation: i32, members: usize },
    Emptied { generation: i32 },
    Assigned { epoch: i32, members: usize },
    Converted { to: &'static str },
    Unstorable(BadRecord),
}

/// Why a rebalance began.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Cause {
    Joined { member_id: Text, reason: Option<Text> },
    Rejoined { member_id: Text, reason: Option<Text> },
    Left,
    TimedOut,
    NotStored(KafkaError),
    TooLarge,
    Downgraded,
}

/// The decisions taken so far on one input.
pub(super) struct Step<'a> {
    pub context: &'a Context,
    group: FullName,
    settings: OnceCell<GroupSettings>,
    pub successor: Option<Successor>,
    pub records: Vec<Record>,
    /// The one that `records` belong to.
    pub transaction: Option<InTransaction>,
    /// These wait for `records`, if there are any.
    pub replies: Vec<(Caller, Reply)>,
    pub effects: Vec<Effect>,
}

impl<'a> Step<'a> {
    pub fn new(group: &FullName, context: &'a Context) -> Self {
        Self {
            context,
            group: group.clone(),
            settings: OnceCell::new(),
            successor: None,
            records: Vec::new(),
            transaction: None,
            replies: Vec::new(),
            effects: Vec::new(),
        }
    }

    pub fn settings(&self) -> &GroupSettings {
        let Context { settings, image, .. } = self.context;
        self.settings.get_or_init(|| {
            GroupSettings::resolve(settings, image.overrides(ResourceType::GROUP, &self.group).iter())
        })
    }

    pub fn answer(&mut self, caller: Caller, answer: Answer) {
        self.replies.push((caller, Ok(answer)));
    }

    pub fn refuse(&mut self, caller: Caller, error: KafkaError) {
        self.replies.push((caller, Err(error)));
    }

    pub fn refuse_join(&mut self, caller: Caller, error: KafkaError, member_id: Text) {
        self.answer(caller, Answer::Join(JoinOutcome::Refused { error, member_id }));
    }

    pub fn report(&mut self, event: Event) {
        self.effects.push(Effect::Report(event));
    }

    /// The deadline that lies `delay_ms` ahead.
    pub fn after(&self, delay_ms: impl Into<i64>) -> i64 {
        self.context.steady_ms + delay_ms.into()
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rebalancing { after_generation, cause } => {
                write!(f, "rebalancing after generation {after_generation}: {cause}")
            }
            Self::Dropped { member_id, why } => write!(f, "dropped member {member_id:?}: {why}"),
            Self::Stable { generation, members: 1 } => {
                write!(f, "generation {generation} is stable with 1 member")
            }
            Self::Stable { generation, members } => {
                write!(f, "generation {generation} is stable with {members} members")
            }
            Self::Emptied { generation } => write!(f, "generation {generation} has no members"),
            Self::Assigned { epoch, members: 1 } => write!(f, "epoch {epoch} is assigned to 1 member"),
            Self::Assigned { epoch, members } => write!(f, "epoch {epoch} is assigned to {members} members"),
            Self::Converted { to } => write!(f, "it becomes a {to} group"),
            Self::Unstorable(error) => write!(f, "a change was refused: {error}"),
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (member_id, verb, reason) = match self {
            Self::Joined { member_id, reason } => (member_id, "joined", reason),
            Self::Rejoined { member_id, reason } => (member_id, "joined again", reason),
            Self::Left => return f.write_str("a member left"),
            Self::TimedOut => return f.write_str("a member timed out"),
            Self::NotStored(error) => return write!(f, "its assignment could not be stored ({error})"),
            Self::Downgraded => return f.write_str("its last member of the consumer protocol has gone"),
            Self::TooLarge => return f.write_str("it has more members than group.max.size allows"),
        };
        write!(f, "member {member_id:?} {verb}")?;
        match reason.as_deref() {
            None | Some("") => Ok(()),
            Some(reason) => write!(f, ", saying {reason:?}"),
        }
    }
}
