//! What a replica does with its peers' answers: appending, truncating, and taking over a snapshot.

use std::mem;

use klamm_config::limits::quorum::SNAPSHOT_REFETCH_DELAY;
use klamm_machines::raft::{Answer, Effects, Fetched, Follow, LogEnd, Outcome};
use klamm_protocol::KafkaError;
use klamm_protocol::records::control::ControlRecord;
use klamm_storage::StorageError;
use klamm_storage::quorum::{MetadataBatch, StagedSnapshot};

use super::calls::{CallError, Response};
use super::outbox::Finished;
use super::raft::{Ctx, Message};
use super::replica::Replica;
use super::store::{Reshape, snapshot_at};
use crate::runtime::{Fault, now_ms};

impl Replica {
    pub fn take_answer(
        &mut self,
        (ended, response): Finished,
        effects: &mut Effects,
        ctx: &mut Ctx,
    ) -> Option<Reshape> {
        let Response { answer, leader_endpoints, batches, piece } = match response {
            Ok(response) => response,
            Err(error) => {
                match &error {
                    CallError::Peer(cause) if cause.is_refusal() => self.raft.refused(ended.peer),
                    _ => self.raft.unanswered(ended.peer),
                }
                self.outbox.try_later(ended, Some(error.to_string()), self.clock_ms);
                return None;
            }
        };
        let fetched = summary(batches.iter().map(|(_, decoded)| decoded));
        let follow = self.raft.answered(ended.peer, &ended.request, answer, fetched, &self.store, effects);
        self.outbox.take_hint(&self.raft, answer.leadership, leader_endpoints);
        let Some(follow) = follow else {
            let is_leader = answer.leadership.leader == Some(ended.peer.id);
            self.outbox.try_later(ended, problem(answer).filter(|_| is_leader), self.clock_ms);
            return None;
        };
        self.outbox.hang_up(ended);

        match follow {
            Follow::Nothing => {}
            Follow::Append => {
                self.download = Vec::new();
                for (batch, decoded) in batches {
                    self.store.log.append_replicated(batch, now_ms()).expect("the batch continues the log");
                    self.subscribers.remember(decoded);
                }
            }
            Follow::TruncateTo(offset) => {
                tracing::info!(
                    offset = offset.0,
                    "cutting the metadata log where it differs from the leader's"
                );
                self.meters.truncations.increment(1);
                return Some(Reshape::TruncateTo(offset));
            }
            Follow::KeepPiece { snapshot, position, is_last } => {
                self.download.truncate(position as usize);
                self.download.extend_from_slice(&piece);
                if is_last {
                    self.stage(snapshot, ctx);
                }
            }
        }
        None
    }

    pub fn take_snapshot(
        &mut self,
        snapshot: LogEnd,
        staged: Result<(StagedSnapshot, Vec<ControlRecord>), StorageError>,
        ctx: &mut Ctx,
    ) -> Option<Reshape> {
        match staged {
            Ok((staged, control)) if self.raft.snapshot_fetched(snapshot, &control) => {
                tracing::info!(snapshot = %staged.id, "fetched a metadata snapshot from the leader");
                self.meters.fetched_snapshots.increment(1);
                return Some(Reshape::ReplaceWith(staged));
            }
            Ok((staged, _)) => {
                let files = self.store.files.clone();
                self.on_disk(ctx, move || Message::Tidied(files.discard(staged)));
            }
            Err(error) => {
                tracing::warn!(%error, "cannot take over the leader's snapshot, and will fetch it again");
                self.raft.abandon_snapshot();
            }
        }
        None
    }

    /// Blocks.
    pub fn reshape(mut self: Box<Self>, reshape: Reshape) -> Result<Box<Self>, StorageError> {
        self.store = self.store.reshape(reshape)?;
        self.subscribers.forget_recent();
        Ok(self)
    }

    pub fn resume(&mut self, ctx: &mut Ctx) -> Result<(), Fault> {
        if self.store.log.end_offset() != self.raft.log_end() {
            return Err(Fault::new("the leader had the metadata log cut in the middle of a batch"));
        }
        self.go_on(ctx);
        Ok(())
    }

    /// Off the metadata lane, where a large one would hold up a vote.
    fn stage(&mut self, snapshot: LogEnd, ctx: &mut Ctx) {
        let (files, bytes) = (self.store.files.clone(), mem::take(&mut self.download).into());
        let stage = move || files.stage_fetched(snapshot_at(snapshot), bytes, now_ms());
        let staged = self.node.disks.beside_metadata_lane(stage);
        ctx.spawn(async move {
            let Ok(staged) = staged.await else { return Message::DiskGone };
            if staged.is_err() {
                tokio::time::sleep(SNAPSHOT_REFETCH_DELAY).await;
            }
            Message::Staged(snapshot, staged)
        });
    }
}

/// What is wrong with a leader's answer that the machine had no use for.
fn problem(answer: Answer) -> Option<String> {
    match answer.outcome {
        Ok(Outcome::Diverging(_) | Outcome::Snapshot(_)) | Err(KafkaError::UnknownLeaderEpoch) => Some(
            "it leads, but lacks metadata or an epoch that this node has seen. Were the controllers formatted anew?"
                .to_owned(),
        ),
        Ok(Outcome::Piece { .. }) => Some("the piece of its snapshot does not fit".to_owned()),
        Ok(_) => None,
        Err(error) => Some(format!("it refused the request with {error:?}")),
    }
}

fn summary<'a>(batches: impl Iterator<Item = &'a MetadataBatch> + Clone) -> Option<Fetched> {
    let last = batches.clone().last()?;
    let end = LogEnd { epoch: last.epoch, offset: last.end_offset };
    Some(Fetched { end, control: batches.flat_map(MetadataBatch::located_control).collect() })
}
