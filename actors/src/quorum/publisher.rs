//! The metadata publisher, which replays what Raft has committed and gives the node its images.
//!
//! Owns: the image that is being replayed, and the writing of snapshots.
//! Bounded by: one read of the log and one snapshot at a time.
//! A restart loses: nothing. The node keeps its image until the replay has passed it again.

use std::sync::Arc;
use std::time::Duration;

use klamm_config::broker;
use klamm_config::limits::quorum::{PUBLISHER_MAILBOX, SNAPSHOT_RETRY_DELAY};
use klamm_protocol::features::METADATA_VERSION;
use klamm_protocol::records::metadata::MetadataRecord;
use klamm_storage::quorum::{QuorumFiles, SnapshotId};

use super::raft::{self, fault};
use super::replay::{Replay, SnapshotPolicy};
use super::{FeedError, RaftEvent, Subscription, support};
use crate::Node;
use crate::runtime::{Actor, Child, Context, Fault, Handle, now_ms};

pub fn publisher_child(node: &Arc<Node>) -> Child {
    let node = node.clone();
    Child::new("publisher", &Handle::new(PUBLISHER_MAILBOX), move || Publisher {
        node: node.clone(),
        replay: Replay::new(),
        caught_up: false,
        snapshotting: false,
        timer_runs: false,
    })
}

enum Message {
    Event(Subscription, Result<RaftEvent, FeedError>),
    SnapshotTimer,
    SnapshotWritten(Result<SnapshotId, String>),
    RetrySnapshot,
}

struct Publisher {
    node: Arc<Node>,
    replay: Replay,
    /// Whether the replay has ever reached the high watermark. Earlier images are history.
    caught_up: bool,
    /// A snapshot is being written, or has failed and waits to be tried again.
    snapshotting: bool,
    timer_runs: bool,
}

impl Actor for Publisher {
    type Message = Message;
    const KIND: &'static str = "metadata_publisher";

    async fn start(&mut self, ctx: &mut Context<Self>) -> Result<(), Fault> {
        let raft = &self.node.quorum.raft;
        follow(Subscription::new(raft.mailbox.clone(), raft.local, None), ctx);
        Ok(())
    }

    fn handle(&mut self, message: Message, ctx: &mut Context<Self>) -> Result<(), Fault> {
        match message {
            Message::Event(subscription, event) => {
                self.replay(event.map_err(|FeedError(error)| fault(error))?)?;
                follow(subscription, ctx);
            }
            Message::SnapshotTimer => self.timer_runs = false,
            Message::SnapshotWritten(Ok(id)) => {
                tracing::info!(snapshot = %id, "wrote a metadata snapshot");
                self.snapshotting = false;
                self.node.quorum.raft.mailbox.send(raft::Message::Tidy { repeats: false });
            }
            Message::SnapshotWritten(Err(error)) => {
                tracing::warn!(error, "cannot write a metadata snapshot, and will try again");
                ctx.send_after(SNAPSHOT_RETRY_DELAY, Message::RetrySnapshot);
            }
            Message::RetrySnapshot => {
                self.replay.demand_snapshot();
                self.snapshotting = false;
            }
        }
        self.snapshot_if_due(ctx);
        Ok(())
    }
}

impl Publisher {
    fn replay(&mut self, event: RaftEvent) -> Result<(), Fault> {
        match event {
            RaftEvent::Snapshot(snapshot) => {
                self.replay = Replay::from_snapshot(&snapshot).map_err(Fault::fatal)?
            }
            RaftEvent::Committed { batches, high_watermark } => {
                batches.iter().try_for_each(|batch| self.replay.apply(batch)).map_err(Fault::fatal)?;
                self.caught_up |= self.replay.end_offset >= high_watermark;
            }
            RaftEvent::Leading { .. } | RaftEvent::Following(_) => return Ok(()),
        }
        if self.caught_up && self.knows_features() {
            self.check_features().map_err(Fault::fatal)?;
            self.node
                .quorum
                .raft
                .features_accepted
                .send_if_modified(|accepted| !std::mem::replace(accepted, true));
            let image = &self.replay.image;
            if image.features().metadata_version().is_some() && image.offset() > self.node.image().offset() {
                self.node.publish(Arc::new(image.clone()));
            }
        }
        Ok(())
    }

    /// A node that was formatted without them learns a new cluster's levels from its leader.
    fn knows_features(&self) -> bool {
        let quorum = &self.node.quorum;
        self.replay.image.features().level(METADATA_VERSION) > 0
            || quorum.leader().leader == Some(self.node.id)
            || !quorum.bootstrap_records().is_empty()
    }

    /// Checks the levels that are finalized, or in a new cluster the ones that are about to be.
    fn check_features(&self) -> Result<(), String> {
        if self.replay.image.features().level(METADATA_VERSION) > 0 {
            return self.replay.check_features().map_err(|lacking| lacking.to_string());
        }
        let bootstrap = self.node.quorum.bootstrap_records();
        let levels = bootstrap.iter().filter_map(|record| match &record.record {
            MetadataRecord::FeatureLevel(feature) => Some((feature.name.as_str(), feature.feature_level)),
            _ => None,
        });
        if !levels.clone().any(|(name, _)| name == METADATA_VERSION) {
            return Err(format!(
                "{:?} has neither metadata nor a bootstrap checkpoint. If its files were lost, restore them. \
                 To begin a new cluster, empty the node's directories and run `klamm format`",
                self.node.disks.metadata_dir().path()
            ));
        }
        support::check(levels).map_err(|lacking| lacking.to_string())
    }

    fn snapshot_if_due(&mut self, ctx: &mut Context<Self>) {
        if !self.caught_up || self.snapshotting {
            return;
        }
        let settings = self.node.settings();
        let policy = SnapshotPolicy {
            max_bytes: settings.get(&broker::METADATA_LOG_MAX_RECORD_BYTES_BETWEEN_SNAPSHOTS) as u64,
            max_age_ms: settings.get(&broker::METADATA_LOG_MAX_SNAPSHOT_INTERVAL_MS),
        };
        match self.replay.snapshot_due_in_ms(policy, now_ms()) {
            Some(0) => self.write_snapshot(ctx),
            Some(delay_ms) if !self.timer_runs => {
                self.timer_runs = true;
                ctx.send_after(Duration::from_millis(delay_ms as u64), Message::SnapshotTimer);
            }
            _ => {}
        }
    }

    /// Off the metadata lane, where a large one would hold up commits.
    fn write_snapshot(&mut self, ctx: &mut Context<Self>) {
        self.snapshotting = true;
        let dir = self.node.disks.metadata_dir();
        let (files, build) = (QuorumFiles::new(dir.disk().clone(), dir.path()), self.replay.begin_snapshot());
        let written = self.node.disks.beside_metadata_lane(move || {
            let snapshot = build();
            files
                .write_snapshot(&snapshot, now_ms())
                .map(|()| snapshot.id())
                .map_err(|error| error.to_string())
        });
        ctx.spawn(async {
            Message::SnapshotWritten(written.await.unwrap_or_else(|gone| Err(gone.to_string())))
        });
    }
}

fn follow(mut subscription: Subscription, ctx: &mut Context<Publisher>) {
    ctx.spawn(async move {
        let event = subscription.next().await;
        Message::Event(subscription, event)
    });
}
