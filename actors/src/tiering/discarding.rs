//! Deletes remote segments: those before a log's start, unfinished ones, and those of a deleted topic.
//!
//! The deletion is recorded before any object goes, and its end only after the last, so anyone can take it up again.

use std::sync::Arc;

use klamm_config::limits::tiering::{DISCARDS_AT_ONCE, REMOVAL_FAILURES};
use klamm_protocol::PartitionId;
use klamm_storage::remote::{RemoteSegment, State, Step};

use super::{TierError, author};
use crate::Node;
use crate::replica::ReplicaHandle;

pub(super) async fn of_leader(node: Arc<Node>, replica: Arc<ReplicaHandle>) -> Result<(), TierError> {
    let tiering = super::of(&node);
    let step = |segment: &RemoteSegment| {
        let terms = replica.peek_terms();
        match segment.state {
            _ if !terms.leads || !replica.cell.is_serving() => None,
            State::Copying => (!tiering.copying.lock().contains(&segment.id)).then_some(Step::Abandon),
            _ => (terms.tier.is_none() || segment.offsets.end <= replica.cell.log_start())
                .then_some(Step::StartDeletion),
        }
    };
    discard(&node, replica.id, step).await
}

pub(super) async fn of_deleted_topic(node: Arc<Node>, id: PartitionId) -> Result<(), TierError> {
    let tiering = super::of(&node);
    let (catalog, image) = (tiering.catalogs.current(&node, id).await?, node.image());
    let is_known_gone = |it: &&Arc<RemoteSegment>| {
        it.image_offset <= Some(image.offset()) && image.topic_by_id(id.topic).is_none()
    };
    let Some(segment) = catalog.own().find(is_known_gone) else { return Ok(()) };
    discard(&node, id, |_| Some(Step::StartDeletion)).await?;
    // A store with real folders still has the empty ones.
    let orphans = tiering.catalogs.orphans(&node);
    let is_busy = |other: &PartitionId| {
        tiering.catalogs.known(*other).own().any(|it| !matches!(it.state, State::Abandoned { .. }))
    };
    match orphans.iter().filter(|other| other.topic == id.topic).any(is_busy) {
        true => Ok(()),
        false => tiering.store.remove(&segment.topic_folder()).await,
    }
}

/// `step` says how the deletion of a live segment begins, if it should.
async fn discard(
    node: &Arc<Node>,
    id: PartitionId,
    step: impl Fn(&RemoteSegment) -> Option<Step>,
) -> Result<(), TierError> {
    let tiering = super::of(node);
    let _turn = tiering.deleting.acquire().await;
    // Its terms then are at least as recent as this image.
    let seen = Some(*node.replicas.watch_settled().borrow());
    loop {
        let catalog = tiering.catalogs.known(id);
        let live = catalog
            .own()
            .filter(|it| matches!(it.state, State::Copying | State::Copied) && it.image_offset <= seen);
        let records: Vec<_> =
            live.filter_map(|it| Some(it.record(step(it)?, author(node)))).take(DISCARDS_AT_ONCE).collect();
        if records.is_empty() {
            break;
        }
        tiering.catalogs.publish(node, records).await?;
    }
    let catalog = tiering.catalogs.known(id);
    let doomed: Vec<_> =
        catalog.own().filter(|it| matches!(it.state, State::Deleting | State::Abandoned { .. })).collect();
    let mut failures = Vec::new();
    for some in doomed.chunks(DISCARDS_AT_ONCE) {
        let mut records = Vec::new();
        for segment in some {
            let by = author(node);
            if failures.len() == REMOVAL_FAILURES {
                break;
            } else if let Err(error) = tiering.store.remove(&segment.folder()).await {
                failures.push(error);
                continue;
            }
            // An object that its author had begun to write may still come, for as long as a call may take.
            let grace_ms = 2 * tiering.store.patience.as_millis() as i64;
            if !matches!(segment.state, State::Abandoned { since_ms } if by.now_ms.saturating_sub(since_ms) < grace_ms)
            {
                records.push(segment.record(Step::FinishDeletion, by));
            }
        }
        let count = records.len() as u64;
        tiering.catalogs.publish(node, records).await?;
        tiering.meters.deleted_segments.increment(count);
    }
    failures.pop().map_or(Ok(()), Err)
}
