//! The chores of a broker that no request asks for.
//!
//! Owns: their timers.
//! Bounded by: one run of each chore at a time.
//! A restart loses: the time that had passed since each last ran.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use klamm_config::broker;
use klamm_config::limits::replicas::{IDLE_SWEEP_INTERVAL, MIN_CHECKPOINT_INTERVAL, MIN_TIDYING_INTERVAL};
use klamm_protocol::PartitionId;
use tokio::time::{Instant, sleep, sleep_until};

use crate::Node;
use crate::disk::Disk;
use crate::replica::Tidying;
use crate::runtime::{Actor, Answer, Child, Context, Fault, Handle};

pub fn housekeeping_child(node: &Arc<Node>) -> Child {
    let node = node.clone();
    Child::new("housekeeping", &Handle::new(0), move || Housekeeping { node: node.clone(), busy: Vec::new() })
}

enum Chore {
    Checkpoint,
    Bookmark,
    Sweep,
    Retain,
    ExpireProducers,
    RemoveDeleted,
}

struct Housekeeping {
    node: Arc<Node>,
    /// The replicas that were written to before the last sweep.
    busy: Vec<PartitionId>,
}

impl Actor for Housekeeping {
    type Message = Chore;
    const KIND: &'static str = "housekeeping";

    async fn start(&mut self, ctx: &mut Context<Self>) -> Result<(), Fault> {
        let initial_delay = milliseconds(self.node.settings().get(&broker::LOG_INITIAL_TASK_DELAY_MS));
        ctx.send_after(initial_delay, Chore::RemoveDeleted);
        ctx.send_after(initial_delay, Chore::Retain);
        ctx.send_after(initial_delay.min(self.expiry_interval()), Chore::ExpireProducers);
        ctx.send_after(self.checkpoint_interval(), Chore::Checkpoint);
        ctx.send_after(self.bookmark_interval(), Chore::Bookmark);
        ctx.send_after(IDLE_SWEEP_INTERVAL, Chore::Sweep);
        Ok(())
    }

    fn handle(&mut self, chore: Chore, ctx: &mut Context<Self>) -> Result<(), Fault> {
        match chore {
            Chore::Checkpoint => {
                let changed =
                    self.node.disks.data().iter().filter(|disk| disk.is_usable() && disk.take_changed());
                let written = join_all(changed.map(|disk| {
                    let (pulse, written) = (disk.pulse.clone(), write_checkpoints(&self.node, disk));
                    async move { pulse.unless_hung(written).await }
                }));
                let interval = self.checkpoint_interval();
                ctx.spawn(async move {
                    written.await;
                    sleep(interval).await;
                    Chore::Checkpoint
                });
            }
            Chore::Bookmark => {
                let (mut due, interval) = (self.node.replicas.all(), self.bookmark_interval());
                due.retain(|replica| replica.cell.wants_bookmark());
                due.shrink_to_fit();
                ctx.spawn(async move {
                    // Spread over the interval, or their syncs would hold up those for which writes wait.
                    let (began, pause) = (Instant::now(), interval / due.len().max(1) as u32);
                    for (replica, nth) in due.into_iter().zip(0..) {
                        sleep_until(began + pause * nth).await;
                        replica.tidy(Tidying::Bookmark { min_age_ms: interval.as_millis() as i64 });
                    }
                    sleep_until(began + interval).await;
                    Chore::Bookmark
                });
            }
            Chore::Sweep => {
                self.busy = self.node.replicas.sweep(&self.busy);
                for disk in self.node.disks.data().iter().filter(|disk| !disk.pulse.is_hung()) {
                    let own = disk.clone();
                    disk.readers.submit(move || {
                        own.dir.close_idle_files();
                        own.dir.check_present().unwrap_or_else(|error| own.note_failure(&error));
                    });
                }
                ctx.send_after(IDLE_SWEEP_INTERVAL, Chore::Sweep);
            }
            Chore::Retain => {
                self.node.replicas.all().iter().for_each(|replica| replica.tidy(Tidying::Retain));
                let interval =
                    milliseconds(self.node.settings().get(&broker::LOG_RETENTION_CHECK_INTERVAL_MS));
                ctx.send_after(interval.max(MIN_TIDYING_INTERVAL), Chore::Retain);
            }
            Chore::ExpireProducers => {
                let expiration_ms = self.node.settings().get(&broker::PRODUCER_ID_EXPIRATION_MS).into();
                self.node
                    .replicas
                    .all()
                    .iter()
                    .for_each(|it| it.tidy(Tidying::ExpireProducers { expiration_ms }));
                ctx.send_after(self.expiry_interval(), Chore::ExpireProducers);
            }
            Chore::RemoveDeleted => {
                for disk in self.node.disks.data() {
                    let dir = disk.dir.clone();
                    disk.readers.submit(move || {
                        if let Err(error) = dir.remove_deleted() {
                            tracing::warn!(%error, "cannot remove the folders of deleted logs");
                        }
                    });
                }
            }
        }
        Ok(())
    }
}

/// Brings a directory's checkpoints up to date. A failure is logged.
pub(crate) fn write_checkpoints(node: &Arc<Node>, disk: &Arc<Disk>) -> Answer<()> {
    let (node, own) = (node.clone(), disk.clone());
    disk.readers.run(move || {
        let _in_turn = own.checkpointing.lock();
        if let Err(error) = own.dir.write_checkpoints(&node.replicas.checkpoints(&own)) {
            own.note_failure(&error);
            if !own.is_offline() {
                tracing::warn!(%error, "cannot write the checkpoints, and will try again");
                own.note_changed();
            }
        }
    })
}

impl Housekeeping {
    /// The three files are written together, each only if it has changed.
    fn checkpoint_interval(&self) -> Duration {
        let settings = self.node.settings();
        let shortest_ms = settings
            .get(&broker::REPLICA_HIGH_WATERMARK_CHECKPOINT_INTERVAL_MS)
            .min(settings.get(&broker::LOG_FLUSH_OFFSET_CHECKPOINT_INTERVAL_MS).into())
            .min(settings.get(&broker::LOG_FLUSH_START_OFFSET_CHECKPOINT_INTERVAL_MS).into());
        milliseconds(shortest_ms).max(MIN_CHECKPOINT_INTERVAL)
    }

    fn bookmark_interval(&self) -> Duration {
        let interval_ms = self.node.settings().get(&broker::LOG_FLUSH_OFFSET_CHECKPOINT_INTERVAL_MS);
        milliseconds(interval_ms.into()).max(MIN_CHECKPOINT_INTERVAL)
    }

    fn expiry_interval(&self) -> Duration {
        milliseconds(self.node.settings().get(&broker::PRODUCER_ID_EXPIRATION_CHECK_INTERVAL_MS).into())
    }
}

fn milliseconds(ms: i64) -> Duration {
    Duration::from_millis(ms.max(0) as u64)
}
