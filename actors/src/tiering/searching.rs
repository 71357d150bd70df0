//! Finds a record by its timestamp, in the remote part of a log and then in the local one.

use std::sync::Arc;
use std::time::Duration;

use klamm_config::limits::tiering::CHUNK_BYTES;
use klamm_protocol::batch::batches;
use klamm_protocol::{KafkaError, Offset};
use klamm_storage::remote::Stretch;
use klamm_storage::{Log, TimeQuery, TimedOffset};
use tokio::time::timeout;

use super::TierError;
use super::reading::Remote;
use super::walk::{Walk, indexes_of};
use crate::Node;
use crate::replica::ReplicaHandle;

/// Searches before the offset that `visible_end` gives for the high watermark, which it also returns.
pub(crate) async fn find_time(
    node: &Arc<Node>,
    replica: &ReplicaHandle,
    (query, patience): (TimeQuery, Duration),
    visible_end: impl FnOnce(&Log, Offset) -> Offset + Send + 'static,
) -> Result<(Option<TimedOffset>, Offset), KafkaError> {
    let look = move |log: &Log, high_watermark| {
        let (below, is_partly_remote) =
            (visible_end(log, high_watermark), log.start_offset() < log.local_start_offset());
        (log.find_time(query, below), is_partly_remote.then(|| log.lineage()), below, high_watermark)
    };
    let (search, lineage, below, high_watermark) = replica.inspect(look).await?;
    let local = replica.on_disk(|| search.run()).await?;
    let Some(lineage) = lineage else { return Ok((local, high_watermark)) };
    let remote = Remote::of(node, replica, &lineage)?;
    let found = timeout(patience, Box::pin(remote.search(query, local, below))).await;
    let found = found.map_err(|_| KafkaError::RequestTimedOut)?.map_err(|error| remote.report(error))?;
    Ok((found.or(local), high_watermark))
}

impl Remote<'_> {
    async fn search(
        &self,
        query: TimeQuery,
        local: Option<TimedOffset>,
        below: Offset,
    ) -> Result<Option<TimedOffset>, TierError> {
        let (mut stretches, mut at) = (Vec::new(), self.lineage.start);
        while at < self.lineage.local_start.min(below) {
            let stretch = self.stretch_at(at).await?;
            at = stretch.offsets.end;
            stretches.push(stretch);
        }
        let TimeQuery::AtOrAfter(time_ms) = query else { return self.latest(stretches, local, below).await };
        for stretch in stretches.iter().filter(|it| it.segment.newest_ms >= time_ms) {
            if let Some(found) = self.first_in(stretch, time_ms, below).await? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// The first record with the largest timestamp, unless that is `local`.
    async fn latest(
        &self,
        mut stretches: Vec<Stretch>,
        local: Option<TimedOffset>,
        below: Offset,
    ) -> Result<Option<TimedOffset>, TierError> {
        stretches.retain(|it| local.is_none_or(|local| it.segment.newest_ms >= local.timestamp_ms));
        stretches.sort_by_key(|it| std::cmp::Reverse(it.segment.newest_ms));
        for stretch in &stretches {
            if let Some(found) = self.first_in(stretch, stretch.segment.newest_ms, below).await? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    async fn first_in(
        &self,
        stretch: &Stretch,
        time_ms: i64,
        below: Offset,
    ) -> Result<Option<TimedOffset>, TierError> {
        let from = indexes_of(self.tiering, &stretch.segment).await?.all_earlier_than(time_ms);
        let mut offsets = from.max(stretch.offsets.start)..stretch.offsets.end.min(below);
        while !offsets.is_empty() {
            let mut walk = Walk::near(self.tiering, &stretch.segment, offsets.start).await?;
            let Some(region) = walk.take(offsets.clone(), CHUNK_BYTES as usize / 4).await? else { break };
            walk.finish(Vec::new());
            let (searched, next) = (offsets.clone(), region.next_offset());
            let search = move || {
                let late = batches(region.read_all()?)
                    .filter(|it| it.as_ref().map_or(true, |it| it.max_timestamp_ms() >= time_ms));
                Ok(late
                    .map(|batch| TimedOffset::first_in(&batch?, time_ms, &searched))
                    .find_map(Result::transpose))
            };
            if let Some(found) = self.replica.on_disk(search).await? {
                let corrupt = |what| {
                    self.tiering.store.corrupt(&stretch.segment.folder(), &format!("has a bad batch: {what}"))
                };
                return found.map(Some).map_err(corrupt);
            }
            offsets.start = next;
        }
        Ok(None)
    }
}
