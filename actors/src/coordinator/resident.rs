//! What a shard needs to know of those who live under it: groups, transactional ids, or the states of share partitions.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use klamm_config::Settings;
use klamm_machines::image::Image;
use klamm_machines::shard::{
    Account, Caller, Change, Ending, Entry, Identify, InTransaction, IsAddendum, Ledger,
};
use klamm_protocol::batch::Codec;
use klamm_protocol::{FullName, KafkaError, LeaderEpoch, TopicId};

use super::Shards;
use crate::Node;
use crate::runtime::Fault;

pub(crate) type Outcome<R> = Result<<R as Resident>::Answer, KafkaError>;
pub(crate) type Topics = Arc<BTreeMap<FullName, TopicId>>;

/// A machine, with what it takes to run it as an actor.
pub(crate) trait Resident: Send + Sized + 'static {
    const KIND: &'static str;
    /// The part of its actor's path that follows the shard's.
    const POOL: &'static str;
    const TOPIC: &'static str;
    const IDENTIFY: Identify;
    const IS_ADDENDUM: Option<IsAddendum> = None;

    type Request: Send;
    type Answer: Send;
    type Listing: Clone + PartialEq + Send;
    /// What comes of [`Action::Run`].
    type News: Send;

    fn shards(node: &Node) -> &Shards<Self>;
    fn log_settings(settings: &Settings) -> LogSettings;

    /// `epoch` is that of the shard's partition.
    fn new(id: FullName, epoch: LeaderEpoch) -> Self;
    fn step(
        &mut self,
        input: Input<Self>,
        node: &Arc<Node>,
        steady_ms: i64,
    ) -> Result<Vec<Action<Self>>, Fault>;
    fn next_deadline_ms(&self, node: &Node, steady_ms: i64) -> Option<i64>;
    fn is_idle(&self) -> bool;
    /// `None` while it does not exist.
    fn listing(&self) -> Option<Self::Listing>;

    /// The reply for one that has no records, or else the request, if that can create it.
    fn reply_in_absence(
        id: &FullName,
        request: Self::Request,
        node: &Node,
    ) -> Result<Outcome<Self>, Self::Request>;
    fn stored_listing(id: &str, account: &Account) -> Option<Self::Listing>;
    /// Whether it has timers that must run, so that it cannot begin asleep.
    fn is_restless(listing: &Self::Listing) -> bool;

    /// The request that deletes what has expired.
    fn expiry(settings: &Settings) -> Self::Request;
    /// Whether that would do anything to one that sleeps.
    fn has_expired(id: &FullName, ledger: &Ledger, node: &Node) -> bool;

    /// The request that tells it of a marker for records of its own.
    fn ending(_: Ending) -> Option<Self::Request> {
        None
    }

    /// The topics that its records name, and that have been deleted.
    fn deleted_topics(_id: &str, _: &Account, _: &Image) -> Vec<(FullName, TopicId)> {
        Vec::new()
    }

    /// The request that deletes what it has for these topics, unless `account` shows that it has nothing.
    fn forgetting(_id: &str, _: &Topics, _account: Option<&Account>) -> Option<Self::Request> {
        None
    }
}

pub(crate) struct LogSettings {
    pub load_bytes: usize,
    pub codec: Codec,
    pub commit_timeout: Duration,
    pub expiry_interval: Duration,
    /// For a topic that is not compacted: how often the records that nobody needs are deleted.
    pub prune_interval: Option<Duration>,
}

pub(crate) enum Input<R: Resident> {
    Seed(Vec<Entry>),
    Request(Caller, R::Request),
    Committed(Vec<Entry>),
    Refused(KafkaError),
    Tick,
    News(R::News),
}

pub(crate) enum Action<R: Resident> {
    Append(Vec<Change>, Option<InTransaction>),
    Reply(Caller, Outcome<R>),
    Run(BoxFuture<'static, R::News>),
}
