//! The hooks by which an extension supplies the remote tier's store, or keeps its metadata.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;

use super::Extensions;
use super::context::Context;
use super::extension::{Actor, Error, Extension};
use super::hook::{Hook, OnFailure, clip};
use crate::telemetry::Meters;
use crate::tiering::{KeeperCall, ObjectStore, StoreCall};

/// Holds the remote tier's objects, which all brokers share. Keys are paths with `/`.
///
/// An error does not restart the actor. It is logged, so it must hold no secret, and the call is made again later.
#[allow(async_fn_in_trait)]
pub trait RemoteStore: Actor {
    /// Stores an object, durably. A key may be written again, with the same bytes.
    async fn put(&mut self, key: &str, bytes: &[u8], ctx: &Context<Self>) -> Result<(), Error>;

    /// That part of an object, or all of it.
    async fn get(
        &mut self,
        key: &str,
        range: Option<Range<u64>>,
        ctx: &Context<Self>,
    ) -> Result<Vec<u8>, Error>;

    /// Removes every object whose key begins with `prefix`, which ends in `/`. There may be none.
    async fn remove(&mut self, prefix: &str, ctx: &Context<Self>) -> Result<(), Error>;
}

/// Keeps the records about remote segments, in one list that all brokers share and that only grows.
///
/// They are the values that `__remote_log_metadata` would have. An error is treated as one of a [`RemoteStore`].
#[allow(async_fn_in_trait)]
pub trait RemoteKeeper: Actor {
    /// Adds them to the end, in order and durably.
    async fn append(&mut self, records: Vec<Vec<u8>>, ctx: &Context<Self>) -> Result<(), Error>;

    /// Some of the records from the one with this number on, counting from 0. It may give none only if no broker
    /// has appended that one.
    async fn read(&mut self, from: u64, ctx: &Context<Self>) -> Result<Vec<Vec<u8>>, Error>;
}

pub(crate) type StoreHook = Hook<StoreCall, Result<Bytes, String>>;
pub(crate) type KeeperHook = Hook<KeeperCall, Result<Vec<Bytes>, String>>;

struct Supplied(Arc<StoreHook>, Arc<Meters>);

impl<A: RemoteStore> Extension<A> {
    /// Makes it the store, in place of `klamm.remote.url`. While it fails, segments stay on the brokers.
    pub fn stores_segments(mut self) -> Self {
        self.hooks.push(Box::new(|extension, mailbox, all| {
            let hook =
                Hook::new((extension, mailbox), "store", OnFailure::Closed, |actor: &mut A, call, ctx| {
                    Box::pin(async move {
                        let outcome = match call {
                            StoreCall::Put(key, bytes) => {
                                actor.put(&key, &bytes, ctx).await.map(|()| Vec::new())
                            }
                            StoreCall::Get(key, range) => actor.get(&key, range, ctx).await,
                            StoreCall::Remove(prefix) => {
                                actor.remove(&prefix, ctx).await.map(|()| Vec::new())
                            }
                        };
                        Ok(outcome.map(Bytes::from).map_err(|error| clip(error.to_string())))
                    })
                });
            all.store_hook.replace(hook.into()).map_or(Ok(()), |_| Err("is a second store"))
        }));
        self
    }
}

impl<A: RemoteKeeper> Extension<A> {
    /// Has it keep the remote metadata, in place of `__remote_log_metadata`. While it fails, segments stay on the brokers.
    pub fn keeps_remote_metadata(mut self) -> Self {
        self.hooks.push(Box::new(|extension, mailbox, all| {
            let hook =
                Hook::new((extension, mailbox), "keeper", OnFailure::Closed, |actor: &mut A, call, ctx| {
                    Box::pin(async move {
                        let outcome = match call {
                            KeeperCall::Append(records) => actor
                                .append(records.into_iter().map(Vec::from).collect(), ctx)
                                .await
                                .map(|()| Vec::new()),
                            KeeperCall::Read(from) => actor.read(from, ctx).await,
                        };
                        Ok(outcome
                            .map(|all| all.into_iter().map(Bytes::from).collect())
                            .map_err(|error| clip(error.to_string())))
                    })
                });
            all.keeper_hook.replace(hook).map_or(Ok(()), |_| Err("is a second keeper of remote metadata"))
        }));
        self
    }
}

impl Extensions {
    pub(crate) fn object_store(&self, meters: &Arc<Meters>) -> Option<Arc<dyn ObjectStore>> {
        Some(Arc::new(Supplied(self.store_hook.clone()?, meters.clone())))
    }
}

impl ObjectStore for Supplied {
    fn name(&self) -> String {
        format!("the extension {}", self.0.extension)
    }

    fn call(&self, call: StoreCall) -> BoxFuture<'_, Result<Bytes, String>> {
        let Self(hook, meters) = self;
        Box::pin(async {
            hook.ask(meters, &hook.extension, || call)
                .await
                .unwrap_or_else(|| Err("it gave no answer".into()))
        })
    }
}
