//! The remote tier: copying segments to a store, reading them there, and deleting them.
//!
//! A replica's actor never waits for any of this. It only hears which of its segments have been copied.

mod cache;
mod catalogs;
mod copying;
mod discarding;
mod journal;
mod location;
mod meters;
mod reading;
mod rounds;
mod searching;
mod seeding;
mod services;
mod store;
mod walk;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use klamm_config::limits::replicas::REPLICA_MAILBOX;
use klamm_config::limits::tiering::{PARTITIONS_TENDED_AT_ONCE, PARTS_IN_FLIGHT, READER_MAILBOX};
use klamm_config::{Settings, broker, quoted};
use klamm_machines::image::Image;
use klamm_protocol::{KafkaError, PartitionId};
use klamm_storage::remote::{Author, Catalog};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use uuid::Uuid;

use self::catalogs::Catalogs;
pub(crate) use self::journal::{KeeperCall, metadata_topic};
use self::meters::TierMeters;
pub(crate) use self::reading::RemoteRead;
pub(crate) use self::searching::find_time;
use self::store::Store;
pub use self::store::{ObjectStore, StoreCall};
use crate::Node;
use crate::extensions::Extensions;
use crate::replica::{Position, ReplicaHandle};
use crate::runtime::{Child, Handle, now_ms};
use crate::telemetry::Meters;

/// A broker has one if `remote.log.storage.system.enable` is set.
pub(crate) struct Tiering {
    store: Store,
    catalogs: Catalogs,
    meters: TierMeters,
    rounds: Handle<rounds::Message>,
    cache: Handle<cache::Message>,
    parts: Semaphore,
    tending: Semaphore,
    deleting: Semaphore,
    seeding: Semaphore,
    /// By partition that it leads: the size of its copies.
    stored: Mutex<BTreeMap<PartitionId, u64>>,
    /// The segments that this broker is copying now.
    copying: Mutex<BTreeSet<Uuid>>,
}

/// The settings name no store that could be used.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct StoreSetupError(String);

#[derive(Debug, Clone, thiserror::Error)]
enum TierError {
    /// Nothing is wrong with the tier: the replica has changed its role, or has failed and said so itself.
    #[error("the replica answered {0}")]
    Replica(#[from] KafkaError),
    #[error("the cache cannot give it just now")]
    Busy,
    #[error("{0}")]
    Metadata(Arc<str>),
    #[error("{0}")]
    Store(Arc<str>),
}

pub fn tiering_children(node: &Arc<Node>) -> Vec<Child> {
    node.tiering.iter().flat_map(|_| [cache::cache_child(node), rounds::rounds_child(node)]).collect()
}

impl Tiering {
    /// It makes no call to the store.
    pub fn open(
        settings: &Settings,
        supplied: Option<Arc<dyn ObjectStore>>,
        extensions: &Extensions,
        meters: &Arc<Meters>,
    ) -> Result<Option<Self>, StoreSetupError> {
        if !settings.is_broker() || !settings.get(&broker::REMOTE_LOG_STORAGE_SYSTEM_ENABLE) {
            return Ok(None);
        }
        let url = settings.get(&broker::KLAMM_REMOTE_URL);
        let objects = match (supplied.or_else(|| extensions.object_store(meters)), url) {
            (Some(objects), None) => objects,
            (None, Some(url)) => services::open(&url, settings).map_err(StoreSetupError)?,
            (Some(objects), Some(_)) => {
                let why = format!(
                    "klamm.remote.url is set, but the store is {}. Remove one of them.",
                    objects.name()
                );
                return Err(StoreSetupError(why));
            }
            (None, None) => {
                let why = "remote.log.storage.system.enable needs klamm.remote.url, such as s3://BUCKET/PREFIX. \
                           Klamm loads no Java plug-in.";
                return Err(StoreSetupError(why.into()));
            }
        };
        let meters = TierMeters::new(meters);
        Ok(Some(Self {
            store: Store::new(objects, settings, meters.clone()),
            catalogs: Catalogs::default(),
            meters,
            rounds: Handle::new(REPLICA_MAILBOX),
            cache: Handle::new(READER_MAILBOX),
            parts: Semaphore::new(PARTS_IN_FLIGHT),
            tending: Semaphore::new(PARTITIONS_TENDED_AT_ONCE),
            deleting: Semaphore::new(PARTITIONS_TENDED_AT_ONCE),
            seeding: Semaphore::new(PARTITIONS_TENDED_AT_ONCE),
            stored: Mutex::default(),
            copying: Mutex::default(),
        }))
    }

    /// Whether it would open. A folder is not tried, since that would create it.
    pub fn check(settings: &Settings, extensions: &Extensions) -> Result<(), StoreSetupError> {
        match settings.get(&broker::KLAMM_REMOTE_URL) {
            Some(url) if url.to_ascii_lowercase().starts_with("file:") => Ok(()),
            _ => Self::open(settings, None, extensions, &Arc::default()).map(drop),
        }
    }

    /// A partition's remote segments as they are now.
    pub async fn catalog(
        &self,
        node: &Arc<Node>,
        partition: PartitionId,
    ) -> Result<Arc<Catalog>, KafkaError> {
        self.catalogs.current(node, partition).await.map_err(|_| KafkaError::ReplicaNotAvailable)
    }

    /// As of the last round. It is 0 unless this broker leads.
    pub fn stored_bytes(&self, partition: PartitionId) -> u64 {
        self.stored.lock().get(&partition).copied().unwrap_or(0)
    }

    /// For a follower whose leader has the records at `position` only in the remote tier.
    pub fn seed(&self, replica: Arc<ReplicaHandle>, position: Position) {
        self.rounds.send(rounds::Message::Seed(replica, position));
    }
}

/// Why this broker may not serve: without the switch, it could not read what a topic has in the remote tier.
pub(crate) fn check_switch(node: &Node, image: &Image) -> Result<(), String> {
    match image.tiered_topics().next().filter(|_| node.tiering.is_none()) {
        Some(topic) => Err(format!(
            "remote.log.storage.system.enable is false, but the topic {} uses the remote tier. \
             Set it to true, and turn remote.storage.enable off for each topic first",
            quoted(&topic.name)
        )),
        None => Ok(()),
    }
}

/// Only for the tier's own actors and what they start.
fn of(node: &Node) -> &Tiering {
    node.tiering.as_ref().expect("the tier is on")
}

fn author(node: &Node) -> Author {
    Author { broker: node.id, now_ms: now_ms() }
}

/// The pause after so many failures in a row.
fn backoff(settings: &Settings, failures: u32) -> Duration {
    let first_ms = settings.get(&broker::REMOTE_LOG_MANAGER_TASK_RETRY_BACKOFF_MS);
    let longest_ms = settings.get(&broker::REMOTE_LOG_MANAGER_TASK_RETRY_BACKOFF_MAX_MS);
    let pause_ms =
        first_ms.saturating_mul(1 << failures.saturating_sub(1).min(32)).min(longest_ms).min(i32::MAX.into());
    let jitter = settings.get(&broker::REMOTE_LOG_MANAGER_TASK_RETRY_JITTER) * (2.0 * fastrand::f64() - 1.0);
    Duration::from_millis(pause_ms as u64).mul_f64(1.0 + jitter)
}

impl TierError {
    fn metadata(cause: impl std::fmt::Display) -> Self {
        Self::Metadata(cause.to_string().into())
    }
}
