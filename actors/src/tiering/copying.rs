//! Copies a leader's closed segments to the store, and tells a replica what has been copied.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::{TryStreamExt, stream};
use klamm_config::limits::tiering::PARTS_IN_FLIGHT;
use klamm_protocol::{KafkaError, LeaderEpoch};
use klamm_storage::Upload;
use klamm_storage::remote::{RemoteSegment, State, Step};
use parking_lot::Mutex;
use uuid::Uuid;

use super::meters::TierMeters;
use super::{TierError, Tiering, author, backoff};
use crate::Node;
use crate::replica::ReplicaHandle;
use crate::runtime::now_ms;

/// What a leader adds to the metrics.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Survey {
    lag_segments: u64,
    lag_bytes: u64,
    pub stored_bytes: u64,
}

/// While it lasts, its segment is not taken for abandoned.
struct Copying<'a> {
    node: &'a Arc<Node>,
    tiering: &'a Tiering,
    replica: &'a Arc<ReplicaHandle>,
    epoch: LeaderEpoch,
    segment: Arc<RemoteSegment>,
}

/// Has the replica apply its retentions. The lag is measured even when the metadata cannot be read.
pub(super) async fn tend(node: &Arc<Node>, replica: &Arc<ReplicaHandle>) -> (Survey, Result<(), TierError>) {
    let (tiering, terms) = (super::of(node), replica.terms());
    let _turn = tiering.tending.acquire().await;
    let outcome = tiering.catalogs.current(node, replica.id).await.map(drop);
    let catalog = tiering.catalogs.known(replica.id);
    let stored_bytes = catalog.own().filter(|it| it.state == State::Copied).map(|it| it.size_bytes).sum();
    let leads_in = (terms.leads && outcome.is_ok()).then_some(terms.partition.leader_epoch);
    match replica.note_copies(catalog, leads_in).await {
        Ok(lag) if terms.leads => {
            let (lag_segments, lag_bytes) =
                if terms.tier.is_some_and(|tier| tier.copies) { lag } else { (0, 0) };
            (Survey { lag_segments, lag_bytes, stored_bytes }, outcome)
        }
        noted => (Survey::default(), outcome.and(noted.map(drop).map_err(TierError::Replica))),
    }
}

/// Copies one segment after another, for as long as any is due.
pub(super) async fn copy(node: Arc<Node>, replica: Arc<ReplicaHandle>) -> Result<(), TierError> {
    let (tiering, epoch) = (super::of(&node), replica.peek_terms().partition.leader_epoch);
    loop {
        let (own, catalog) = (replica.clone(), tiering.catalogs.known(replica.id));
        let plan =
            move |log: &klamm_storage::Log, _| log.plan_upload(&catalog, own.cell.stable_end(), now_ms());
        let Some(upload) = replica.inspect(plan).await? else { return Ok(()) };
        let segment = upload.describe(Uuid::new_v4(), replica.id, node.image().offset(), now_ms());
        tiering.copying.lock().insert(segment.id);
        Copying { node: &node, tiering, replica: &replica, epoch, segment }.run(upload).await?;
        replica.note_copies(tiering.catalogs.known(replica.id), None).await?;
    }
}

impl Copying<'_> {
    /// Its first record comes before any object, so that a crash leaves none that no record names.
    async fn run(&self, upload: Upload) -> Result<(), TierError> {
        let Self { node, tiering, segment, .. } = self;
        self.check_still_due()?;
        tiering.catalogs.publish(node, vec![segment.announce(author(node))]).await?;
        let outcome = self.put_all(upload).await;
        if outcome.is_ok() {
            tiering.catalogs.publish(node, vec![segment.record(Step::FinishCopy, author(node))]).await?;
        }
        if tiering
            .catalogs
            .known(segment.partition)
            .get(segment.id)
            .is_some_and(|it| it.state == State::Copied)
        {
            tiering.meters.copied_segments.increment(1);
            return Ok(());
        }
        // Another leader may have cleaned up already, before the last objects came.
        tiering.store.remove(&segment.folder()).await?;
        outcome.and(Err(KafkaError::NotLeaderOrFollower.into()))
    }

    /// It keeps trying, so that an outage adds neither records nor half-made copies. It holds no memory while it
    /// pauses, or one topic that the store refuses would stop all others.
    async fn put_all(&self, upload: Upload) -> Result<(), TierError> {
        let (unfinished, mut failures) = (Mutex::new(BTreeMap::from([(0, upload)])), 0u32);
        loop {
            let first = unfinished.lock().first_key_value().map(|(&nth, upload)| (nth, upload.clone()));
            let (nth, upload) = first.expect("the object that failed is unfinished");
            match self.put_from(nth, upload, &unfinished).await {
                Err(TierError::Store(_)) => {}
                outcome => return outcome,
            }
            failures = if unfinished.lock().contains_key(&nth) { failures.saturating_add(1) } else { 1 };
            tokio::time::sleep(backoff(&self.node.settings(), failures)).await;
        }
    }

    /// `unfinished` has the upload as it was before each object that is not stored yet.
    async fn put_from(
        &self,
        nth: u64,
        upload: Upload,
        unfinished: &Mutex<BTreeMap<u64, Upload>>,
    ) -> Result<(), TierError> {
        let (id, count) = (self.segment.id, upload.part_count());
        let objects = stream::try_unfold((nth, Some(upload)), |(nth, upload)| async move {
            let Some(mut upload) = upload else { return Ok::<_, TierError>(None) };
            self.await_quota().await?;
            let permit = self.tiering.parts.acquire().await;
            self.check_still_due()?;
            unfinished.lock().insert(nth, upload.clone());
            let (key, (bytes, upload)) = match nth < count {
                true => (
                    self.segment.part_key(nth),
                    self.replica.on_disk(move || Ok((upload.next_part()?, Some(upload)))).await?,
                ),
                false => (
                    self.segment.indexes_key(),
                    self.replica.on_disk(move || Ok((upload.finish(id)?, None))).await?,
                ),
            };
            self.node.replicas.throttles.remote_copy.count(bytes.len(), self.node.replicas.now_ms());
            Ok(Some(((nth, key, bytes, permit), (nth + 1, upload))))
        });
        objects
            .try_for_each_concurrent(PARTS_IN_FLIGHT, |(nth, key, bytes, permit)| async move {
                let _permit = permit;
                self.tiering.store.put(&key, bytes).await?;
                unfinished.lock().remove(&nth);
                Ok(())
            })
            .await
    }

    async fn await_quota(&self) -> Result<(), TierError> {
        let replicas = &self.node.replicas;
        while let Some(pause) = replicas.throttles.remote_copy.pause(replicas.now_ms()) {
            tokio::time::sleep(pause).await;
            self.check_still_due()?;
        }
        Ok(())
    }

    fn check_still_due(&self) -> Result<(), KafkaError> {
        let terms = self.replica.peek_terms();
        let is_due = terms.tier.is_some_and(|tier| tier.copies)
            && self.replica.cell.log_start() < self.segment.offsets.end
            && self.node.replicas.get(self.replica.id).is_some_and(|it| Arc::ptr_eq(&it, self.replica));
        terms.check_leads(self.epoch).and(is_due.then_some(()).ok_or(KafkaError::NotLeaderOrFollower))
    }
}

impl Drop for Copying<'_> {
    fn drop(&mut self) {
        self.tiering.copying.lock().remove(&self.segment.id);
    }
}

impl Survey {
    pub fn replace_in(self, meters: &TierMeters, earlier: Self) {
        meters.lag_segments.increment(self.lag_segments as f64 - earlier.lag_segments as f64);
        meters.lag_bytes.increment(self.lag_bytes as f64 - earlier.lag_bytes as f64);
        meters.stored_bytes.increment(self.stored_bytes as f64 - earlier.stored_bytes as f64);
    }
}
