//! Transactional ids, as residents of the shards of `__transaction_state`.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use klamm_config::{Settings, broker};
use klamm_machines::shard::{Account, Identify, Ledger, partition_for};
use klamm_machines::transaction::{
    self as machine, Answer, Context, Effect, Event, Request, Standing, State, Transaction,
};
use klamm_protocol::batch::Codec;
use klamm_protocol::features::TRANSACTION_VERSION;
use klamm_protocol::{FullName, LeaderEpoch, ProducerId, TRANSACTIONS_TOPIC};
use metrics::Counter;

use super::Shards;
use super::resident::{Action, Input, LogSettings, Outcome, Resident};
use crate::Node;
use crate::runtime::{Fault, now_ms};
use crate::telemetry::{Meters, metric};
use crate::transactions::markers;

pub(crate) struct Transactions {
    id: FullName,
    machine: Transaction,
}

#[derive(Clone, PartialEq)]
pub(crate) struct TransactionListing {
    pub producer: ProducerId,
    pub state: State,
    pub start_ms: i64,
}

pub(crate) enum News {
    Marked,
    Allocated(Option<ProducerId>),
}

pub(super) struct TransactionMeters {
    commits: Counter,
    aborts: Counter,
    timeouts: Counter,
}

impl Resident for Transactions {
    const KIND: &'static str = "transaction";
    const POOL: &'static str = "transactions";
    const TOPIC: &'static str = TRANSACTIONS_TOPIC;
    const IDENTIFY: Identify = machine::identify;

    type Request = Request;
    type Answer = Answer;
    type Listing = TransactionListing;
    type News = News;

    fn shards(node: &Node) -> &Shards<Self> {
        &node.coordinators.transactions
    }

    fn log_settings(settings: &Settings) -> LogSettings {
        let duration = |setting| Duration::from_millis(settings.get::<i32>(setting).max(0) as u64);
        LogSettings {
            load_bytes: settings.get(&broker::TRANSACTION_STATE_LOG_LOAD_BUFFER_SIZE) as usize,
            codec: Codec::None,
            commit_timeout: duration(&broker::REQUEST_TIMEOUT_MS),
            expiry_interval: duration(&broker::TRANSACTION_REMOVE_EXPIRED_TRANSACTION_CLEANUP_INTERVAL_MS),
            prune_interval: None,
        }
    }

    fn new(id: FullName, epoch: LeaderEpoch) -> Self {
        Self { machine: Transaction::new(id.clone(), epoch), id }
    }

    fn step(
        &mut self,
        input: Input<Self>,
        node: &Arc<Node>,
        steady_ms: i64,
    ) -> Result<Vec<Action<Self>>, Fault> {
        let context = self.context(node, steady_ms);
        let effects = match input {
            Input::Seed(entries) => self.machine.restore(entries, context).map_err(Fault::lasting)?,
            Input::Request(caller, request) => self.machine.request(caller, request, context),
            Input::Committed(entries) => self.machine.committed(entries, context).map_err(Fault::new)?,
            Input::Refused(error) => self.machine.refused(error, context),
            Input::Tick => self.machine.tick(context),
            Input::News(News::Marked) => self.machine.marked(context),
            Input::News(News::Allocated(id)) => self.machine.allocated(id, context),
        };
        let mut actions = Vec::new();
        for effect in effects {
            let node = node.clone();
            match effect {
                Effect::Append(change) => actions.push(Action::Append(vec![change], None)),
                Effect::Reply(caller, reply) => actions.push(Action::Reply(caller, reply)),
                Effect::Mark(marker, partitions) => actions.push(Action::Run(
                    markers::deliver(node, marker, partitions).map(|()| News::Marked).boxed(),
                )),
                Effect::Allocate => actions.push(Action::Run(
                    async move { News::Allocated(node.lifecycle.new_producer_id().await) }.boxed(),
                )),
                Effect::Report(event) => self.report(event, &node),
            }
        }
        Ok(actions)
    }

    fn next_deadline_ms(&self, node: &Node, steady_ms: i64) -> Option<i64> {
        self.machine.next_deadline_ms(self.context(node, steady_ms))
    }

    fn is_idle(&self) -> bool {
        self.machine.is_idle()
    }

    fn listing(&self) -> Option<TransactionListing> {
        self.machine.standing().map(listing_of)
    }

    fn reply_in_absence(_: &FullName, request: Request, _: &Node) -> Result<Outcome<Self>, Request> {
        request.reply_in_absence().ok_or(request)
    }

    fn stored_listing(_: &str, account: &Account) -> Option<TransactionListing> {
        Some(listing_of(&Standing::stored_in(account)?.ok()?))
    }

    fn is_restless(listing: &TransactionListing) -> bool {
        listing.state.is_open()
    }

    fn expiry(settings: &Settings) -> Request {
        Request::Expire { expiration_ms: expiration_ms(settings) }
    }

    fn has_expired(id: &FullName, ledger: &Ledger, node: &Node) -> bool {
        let standing = ledger.account(id).and_then(Standing::stored_in).and_then(Result::ok);
        standing.is_some_and(|standing| standing.is_expired(expiration_ms(&node.settings()), now_ms()))
    }
}

impl Transactions {
    fn context(&self, node: &Node, steady_ms: i64) -> Context {
        let image = node.image();
        let home = image
            .topic(TRANSACTIONS_TOPIC)
            .and_then(|topic| topic.partition(partition_for(&self.id, topic.partition_count())));
        Context {
            now_ms: now_ms(),
            steady_ms,
            transaction_version: image.features().level(TRANSACTION_VERSION),
            is_replicated: home.is_some_and(|it| it.replicas.len() > 1),
        }
    }

    fn report(&self, event: Event, node: &Node) {
        let meters = &node.coordinators.meters;
        match event {
            Event::Completed { commits: true } => meters.commits.increment(1),
            Event::Completed { commits: false } => meters.aborts.increment(1),
            Event::TimedOut { timeout_ms } => {
                tracing::info!(transactional_id = ?self.id, timeout_ms, "aborting a transaction that has timed out");
                meters.timeouts.increment(1);
            }
        }
    }
}

impl TransactionMeters {
    pub fn new(meters: &Meters) -> Self {
        let completed = |outcome| meters.labelled(&metric::TRANSACTIONS, [outcome]);
        let timeouts = meters.get(&metric::TRANSACTION_TIMEOUTS);
        Self { commits: completed("committed"), aborts: completed("aborted"), timeouts }
    }
}

fn listing_of(standing: &Standing) -> TransactionListing {
    TransactionListing { producer: standing.producer.id, state: standing.state, start_ms: standing.start_ms }
}

fn expiration_ms(settings: &Settings) -> i64 {
    settings.get(&broker::TRANSACTIONAL_ID_EXPIRATION_MS).into()
}
