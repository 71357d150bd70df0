//! An object store that is slow, fails, and may carry out a call whose caller has given up or died.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use klamm_actors::tiering::{ObjectStore, StoreCall};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::{HostId, Process, one_in, pause};

pub struct Store {
    pub objects: Mutex<BTreeMap<String, Bytes>>,
    pub is_down: AtomicBool,
    pub is_flaky: AtomicBool,
    /// The host that has last begun to write an object.
    pub writer: watch::Sender<Option<HostId>>,
}

struct Seen(Arc<Store>, Arc<Process>);

impl Store {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            objects: Mutex::default(),
            is_down: false.into(),
            is_flaky: true.into(),
            writer: watch::Sender::new(None),
        })
    }

    pub fn seen_by(self: &Arc<Self>, process: &Arc<Process>) -> Arc<dyn ObjectStore> {
        Arc::new(Seen(self.clone(), process.clone()))
    }

    async fn serve(self: Arc<Self>, call: StoreCall) -> Result<Bytes, String> {
        let fails = || self.is_down.load(Relaxed) || self.is_flaky.load(Relaxed) && one_in(30);
        pause(if self.is_flaky.load(Relaxed) && one_in(20) { 0..1500 } else { 1..60 }).await;
        if fails() {
            return Err("the request was lost".into());
        }
        let mut objects = self.objects.lock();
        let answer = match call {
            StoreCall::Put(key, bytes) => {
                objects.insert(key, bytes).map(|_| Bytes::new()).unwrap_or_default()
            }
            StoreCall::Get(key, range) => {
                let object = objects.get(&key).ok_or("there is no such object")?;
                range.map_or(object.clone(), |range| object.slice(range.start as usize..range.end as usize))
            }
            StoreCall::Remove(prefix) => {
                objects.retain(|key, _| !key.starts_with(&prefix));
                Bytes::new()
            }
        };
        if fails() { Err("the answer was lost".into()) } else { Ok(answer) }
    }
}

impl ObjectStore for Seen {
    fn name(&self) -> String {
        "the simulated store".into()
    }

    fn call(&self, call: StoreCall) -> BoxFuture<'_, Result<Bytes, String>> {
        Box::pin(async {
            let Self(store, process) = self;
            if !process.is_alive() {
                std::future::pending::<()>().await;
            }
            if matches!(call, StoreCall::Put(..)) {
                store.writer.send_replace(Some(process.host));
            }
            tokio::spawn(store.clone().serve(call)).await.expect("the store does not panic")
        })
    }
}
