//! A store and a keeper of remote metadata that an extension supplies.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use klamm::{Actor, Context, Error, Extension, Node, Partition, RemoteKeeper, RemoteStore};
use parking_lot::Mutex;

use super::{records, wire};
use crate::fixture::until;

#[derive(Clone, Default)]
struct Vault {
    objects: Arc<Mutex<BTreeMap<String, Vec<u8>>>>,
    records: Arc<Mutex<Vec<Vec<u8>>>>,
    reads: Arc<Mutex<Vec<String>>>,
}

impl Actor for Vault {
    type Message = ();
}

impl RemoteStore for Vault {
    async fn put(&mut self, key: &str, bytes: &[u8], _: &Context<Self>) -> Result<(), Error> {
        self.objects.lock().insert(key.into(), bytes.into());
        Ok(())
    }

    async fn get(
        &mut self,
        key: &str,
        range: Option<Range<u64>>,
        _: &Context<Self>,
    ) -> Result<Vec<u8>, Error> {
        self.reads.lock().push(key.into());
        let object = self.objects.lock().get(key).cloned().ok_or("there is no such object")?;
        Ok(range.map_or(object.clone(), |range| object[range.start as usize..range.end as usize].into()))
    }

    async fn remove(&mut self, prefix: &str, _: &Context<Self>) -> Result<(), Error> {
        self.objects.lock().retain(|key, _| !key.starts_with(prefix));
        Ok(())
    }
}

impl RemoteKeeper for Vault {
    async fn append(&mut self, records: Vec<Vec<u8>>, _: &Context<Self>) -> Result<(), Error> {
        self.records.lock().extend(records);
        Ok(())
    }

    async fn read(&mut self, from: u64, _: &Context<Self>) -> Result<Vec<Vec<u8>>, Error> {
        Ok(self.records.lock().iter().skip(from as usize).take(1).cloned().collect())
    }
}

#[tokio::test]
async fn an_extension_can_be_the_store_and_keep_the_metadata() {
    let (vault, partition) = (Vault::default(), Partition::new("t", 0));
    let own = vault.clone();
    let mut node = Node::builder()
        .set("remote.log.storage.system.enable", true)
        .set("remote.log.manager.task.interval.ms", 100)
        .extension(Extension::new("vault", move || own.clone()).stores_segments().keeps_remote_metadata())
        .start()
        .unwrap();
    let settings = [("remote.storage.enable", "true"), ("local.retention.ms", "1")];
    node.client().create_topic("t", 1, 1, &settings).await.unwrap();
    node.client().produce(&partition, records(&["one", "two"])).await.unwrap();
    until("the copy", || (vault.records.lock().len() == 2).then_some(())).await;

    node.restart().unwrap();
    let is_remote = || vault.reads.lock().iter().any(|key| key.ends_with(".log"));
    for _ in (0..300).take_while(|_| !is_remote()) {
        tokio::time::sleep(Duration::from_millis(100)).await;
        assert_eq!(wire(&node).values("t").await.unwrap(), ["one", "two"]);
    }
    assert!(is_remote());
    assert_eq!(node.client().partition_count("__remote_log_metadata"), None);

    wire(&node).delete_topic("t").await;
    until("the objects to go", || vault.objects.lock().is_empty().then_some(())).await;
}
