//! Groups, as residents of the shards of `__consumer_offsets`.

use std::sync::Arc;
use std::time::Duration;

use klamm_config::{Settings, broker};
use klamm_machines::group::{
    self as machine, Answer, Context, Deletion, Effect, Event, Group, Listing, ModernRequest, Outsourced,
    Proposal, Request, Rules, State, Text,
};
use klamm_machines::image::Image;
use klamm_machines::shard::{Account, Ending, Identify, Ledger};
use klamm_protocol::batch::Codec;
use klamm_protocol::{FullName, LeaderEpoch, OFFSETS_TOPIC, TopicId};

use super::Shards;
use super::resident::{Action, Input, LogSettings, Outcome, Resident, Topics};
use crate::Node;
use crate::extensions::propose;
use crate::runtime::{Fault, now_ms};

pub(crate) struct Groups {
    id: FullName,
    machine: Group,
    outsourced: Outsourced,
    /// Of the latest heartbeat of the `consumer` protocol.
    principal: Text,
}

impl Resident for Groups {
    const KIND: &'static str = "group";
    const POOL: &'static str = "groups";
    const TOPIC: &'static str = OFFSETS_TOPIC;
    const IDENTIFY: Identify = machine::identify;

    type Request = Request;
    type Answer = Answer;
    type Listing = Listing;
    /// What an extension has made of an assignment.
    type News = Option<Proposal>;

    fn shards(node: &Node) -> &Shards<Self> {
        &node.coordinators.groups
    }

    fn log_settings(settings: &Settings) -> LogSettings {
        let codec = u8::try_from(settings.get(&broker::OFFSETS_TOPIC_COMPRESSION_CODEC)).ok();
        LogSettings {
            load_bytes: settings.get(&broker::OFFSETS_LOAD_BUFFER_SIZE) as usize,
            codec: codec.and_then(Codec::from_id).expect("the setting was checked when it was read"),
            commit_timeout: Duration::from_millis(settings.get(&broker::OFFSETS_COMMIT_TIMEOUT_MS) as u64),
            expiry_interval: Duration::from_millis(
                settings.get(&broker::OFFSETS_RETENTION_CHECK_INTERVAL_MS) as u64,
            ),
            prune_interval: None,
        }
    }

    fn new(id: FullName, _: LeaderEpoch) -> Self {
        Self {
            machine: Group::new(id.clone(), uuid::Uuid::new_v4().as_u64_pair().1),
            id,
            outsourced: Outsourced::Nothing,
            principal: Text::default(),
        }
    }

    fn step(
        &mut self,
        input: Input<Self>,
        node: &Arc<Node>,
        steady_ms: i64,
    ) -> Result<Vec<Action<Self>>, Fault> {
        if let Input::Request(_, Request::Modern(request)) = &input
            && let ModernRequest::Consumer(beat) = &**request
        {
            self.principal = beat.principal.clone();
        }
        let is_followed = node.extensions.has_followers() && !matches!(input, Input::Seed(_));
        let before = is_followed.then(|| self.machine.listing());
        let context = &Context { outsourced: self.outsourced.clone(), ..context(node, steady_ms) };
        let effects = match input {
            Input::Seed(entries) => self.machine.restore(entries, context).map_err(Fault::lasting)?,
            Input::Request(caller, request) => self.machine.request(caller, request, context),
            Input::Committed(entries) => self.machine.committed(entries, context).map_err(Fault::new)?,
            Input::Refused(error) => self.machine.refused(error, context),
            Input::Tick => self.machine.tick(context),
            // The next heartbeat takes it up.
            Input::News(proposal) => {
                self.outsourced = proposal.map_or(Outsourced::Nothing, |it| Outsourced::Answered(it.into()));
                Vec::new()
            }
        };
        before
            .into_iter()
            .for_each(|before| node.extensions.note_group(&self.id, before, self.machine.listing()));
        let mut actions = Vec::new();
        for effect in effects {
            match effect {
                Effect::Append(changes, transaction) => actions.push(Action::Append(changes, transaction)),
                Effect::Reply(caller, reply) => actions.push(Action::Reply(caller, reply)),
                Effect::Outsource(_) if matches!(self.outsourced, Outsourced::Asked) => {}
                Effect::Outsource(problem) => {
                    self.outsourced = Outsourced::Asked;
                    actions.push(Action::Run(Box::pin(propose(
                        node.clone(),
                        self.id.clone(),
                        self.principal.to_string(),
                        *problem,
                    ))));
                }
                Effect::Report(event @ Event::Unstorable(_)) => tracing::warn!(group = ?self.id, "{event}"),
                Effect::Report(event) => tracing::info!(group = ?self.id, "{event}"),
            }
        }
        Ok(actions)
    }

    fn next_deadline_ms(&self, _: &Node, _: i64) -> Option<i64> {
        self.machine.next_deadline_ms()
    }

    fn is_idle(&self) -> bool {
        self.machine.is_idle()
    }

    fn listing(&self) -> Option<Listing> {
        self.machine.listing()
    }

    fn reply_in_absence(id: &FullName, request: Request, node: &Node) -> Result<Outcome<Self>, Request> {
        match request.can_create_group() {
            true => Err(request),
            false => Ok(Group::reply_in_absence(id.clone(), request, &context(node, 0))),
        }
    }

    fn stored_listing(id: &str, account: &Account) -> Option<Listing> {
        machine::stored_listing(id, account).ok()
    }

    fn is_restless(listing: &Listing) -> bool {
        listing.state != State::Empty
    }

    fn expiry(settings: &Settings) -> Request {
        Request::Delete(Deletion::Expired { retention_ms: retention_ms(settings) })
    }

    fn has_expired(id: &FullName, ledger: &Ledger, node: &Node) -> bool {
        let (mut group, context) = (Group::new(id.clone(), 0), &context(node, 0));
        group.restore(ledger.seed(id), context).is_ok()
            && group.has_expired(retention_ms(&node.settings()), context.now_ms)
    }

    fn ending(ending: Ending) -> Option<Request> {
        Some(Request::End(ending))
    }

    fn deleted_topics(_: &str, account: &Account, image: &Image) -> Vec<(FullName, TopicId)> {
        machine::committed_topics(account).filter(|(_, id)| image.topic_by_id(*id).is_none()).collect()
    }

    fn forgetting(_: &str, topics: &Topics, account: Option<&Account>) -> Option<Request> {
        let may_have_any = account.is_none_or(|account| machine::has_offsets_for(account, topics));
        may_have_any.then(|| Request::Delete(Deletion::Topics(topics.clone())))
    }
}

fn retention_ms(settings: &Settings) -> i64 {
    i64::from(settings.get(&broker::OFFSETS_RETENTION_MINUTES)) * 60_000
}

fn context(node: &Node, steady_ms: i64) -> Context {
    let settings = node.settings();
    let rules = Rules {
        initial_rebalance_delay_ms: settings.get(&broker::GROUP_INITIAL_REBALANCE_DELAY_MS).max(0).into(),
        max_size: settings.get(&broker::GROUP_MAX_SIZE) as usize,
        max_offset_metadata_chars: settings.get(&broker::OFFSET_METADATA_MAX_BYTES).max(0) as usize,
    };
    Context {
        now_ms: now_ms(),
        steady_ms,
        rules,
        settings,
        image: node.image(),
        outsourced: Outsourced::Nothing,
    }
}
