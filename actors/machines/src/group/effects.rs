//! What a group is given with each input, and what it wants done in return.

use std::cell::OnceCell;
use std::sync::Arc;

use klamm_config::{GroupSettings, Settings};
use klamm_protocol::{FullName, KafkaError};

use super::consumer::proposals::{Outsourced, Problem};
use super::drafting::Successor;
use super::events::Event;
use super::records::Record;
use super::request::{Answer, JoinOutcome, Reply, Text};
use crate::image::{Image, ResourceType};
use crate::shard::{Caller, Change, InTransaction};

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
