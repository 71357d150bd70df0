//! The three things that the remote tier asks of a store.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use klamm_config::{Settings, broker};
use tokio::time::timeout;

use super::TierError;
use super::meters::{TierMeters, Work};

pub trait ObjectStore: Send + Sync {
    /// For messages. It holds no secret, and neither does an error.
    fn name(&self) -> String;

    /// Only a [`StoreCall::Get`] gives any bytes.
    fn call(&self, call: StoreCall) -> BoxFuture<'_, Result<Bytes, String>>;
}

#[derive(Debug, Clone)]
pub enum StoreCall {
    /// Once it has succeeded, the object is durable and every broker can read it.
    Put(String, Bytes),
    /// Without a range, all of the object.
    Get(String, Option<Range<u64>>),
    /// Every object whose key begins with this, which ends in `/`. There may be none.
    Remove(String),
}

/// Gives each call a deadline, counts it, and names the store in its error.
pub(super) struct Store {
    objects: Arc<dyn ObjectStore>,
    pub patience: Duration,
    meters: TierMeters,
}

impl Store {
    pub fn new(objects: Arc<dyn ObjectStore>, settings: &Settings, meters: TierMeters) -> Self {
        let patience = Duration::from_millis(settings.get(&broker::KLAMM_REMOTE_CALL_TIMEOUT_MS) as u64);
        Self { objects, patience, meters }
    }

    pub async fn put(&self, key: &str, bytes: Bytes) -> Result<(), TierError> {
        let len = bytes.len() as u64;
        self.call(StoreCall::Put(key.into(), bytes), Work::Copy, "written", key).await?;
        self.meters.copied_bytes.increment(len);
        Ok(())
    }

    pub async fn get(&self, key: &str, range: Option<Range<u64>>) -> Result<Bytes, TierError> {
        let bytes = self.call(StoreCall::Get(key.into(), range), Work::Read, "read", key).await?;
        self.meters.fetched_bytes.increment(bytes.len() as u64);
        Ok(bytes)
    }

    pub async fn remove(&self, folder: &str) -> Result<(), TierError> {
        self.call(StoreCall::Remove(folder.into()), Work::Delete, "removed", folder).await.map(drop)
    }

    /// `what` completes the words "the object ...".
    pub fn corrupt(&self, key: &str, what: &str) -> TierError {
        self.failure(Work::Read, key, format!("is corrupt: it {what}"))
    }

    async fn call(&self, call: StoreCall, work: Work, done: &str, key: &str) -> Result<Bytes, TierError> {
        let outcome = timeout(self.patience, self.objects.call(call)).await;
        let outcome =
            outcome.unwrap_or_else(|_| Err("no answer came within klamm.remote.call.timeout.ms".into()));
        outcome.map_err(|cause| self.failure(work, key, format!("cannot be {done}: {cause}")))
    }

    fn failure(&self, work: Work, key: &str, what: String) -> TierError {
        let error = TierError::Store(format!("{key} in {} {what}", self.objects.name()).into());
        self.meters.note_failure(work, &error);
        error
    }
}
