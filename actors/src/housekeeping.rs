//! The chores of a broker that no request asks for.
//!
//! Owns: their timers.
//! Bounded by: one run of each chore at a time.
//! A restart loses: the time that had passed since each last ran.

use std::sync::Arc;
use std::time::Duration;

use klamm_config::broker;
use klamm_config::limits::replicas::{IDLE_SWEEP_INTERVAL, MIN_CHECKPOINT_INTERVAL};
use klamm_protocol::PartitionId;

use crate::Node;
use crate::runtime::{Actor, Child, Context, Fault, Gather, Handle};

pub fn housekeeping_child(node: &Arc<Node>) -> Child {
    let node = node.clone();
    Child::new("housekeeping", &Handle::new(0), move || Housekeeping { node: node.clone(), busy: Vec::new() })
}

enum Chore {
    Checkpoint,
    Sweep,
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
        ctx.send_after(initial_delay.min(self.expiry_interval()), Chore::ExpireProducers);
        ctx.send_after(self.checkpoint_interval(), Chore::Checkpoint);
        ctx.send_after(IDLE_SWEEP_INTERVAL, Chore::Sweep);
        Ok(())
    }

    fn handle(&mut self, chore: Chore, ctx: &mut Context<Self>) -> Result<(), Fault> {
        match chore {
            Chore::Checkpoint => {
                let (written, interval) = (self.write_checkpoints(), self.checkpoint_interval());
                ctx.spawn(async move {
                    written.await;
                    tokio::time::sleep(interval).await;
                    Chore::Checkpoint
                });
            }
            Chore::Sweep => {
                self.busy = self.node.replicas.sweep(&self.busy);
                for disk in self.node.disks.data() {
                    let own = disk.clone();
                    disk.readers.submit(move || {
                        own.dir.close_idle_files();
                        own.dir.check_present().unwrap_or_else(|error| own.note_failure(&error));
                    });
                }
                ctx.send_after(IDLE_SWEEP_INTERVAL, Chore::Sweep);
            }
            Chore::ExpireProducers => {
                let expiration_ms = self.node.settings().get(&broker::PRODUCER_ID_EXPIRATION_MS);
                self.node.replicas.expire_producers(expiration_ms.into());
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

impl Housekeeping {
    fn write_checkpoints(&self) -> Gather<()> {
        let written = Gather::new();
        for disk in self.node.disks.data().iter().filter(|disk| !disk.is_offline() && disk.take_changed()) {
            let (own, entries, done) = (disk.clone(), self.node.replicas.checkpoints(disk), written.reply());
            disk.readers.submit(move || {
                if let Err(error) = own.dir.write_checkpoints(&entries) {
                    own.note_failure(&error);
                    if !own.is_offline() {
                        tracing::warn!(%error, "cannot write the checkpoints, and will try again");
                        own.note_changed();
                    }
                }
                done.send(());
            });
        }
        written
    }

    /// The three files are written together, each only if it has changed.
    fn checkpoint_interval(&self) -> Duration {
        let settings = self.node.settings();
        let shortest_ms = settings
            .get(&broker::REPLICA_HIGH_WATERMARK_CHECKPOINT_INTERVAL_MS)
            .min(settings.get(&broker::LOG_FLUSH_OFFSET_CHECKPOINT_INTERVAL_MS).into())
            .min(settings.get(&broker::LOG_FLUSH_START_OFFSET_CHECKPOINT_INTERVAL_MS).into());
        milliseconds(shortest_ms).max(MIN_CHECKPOINT_INTERVAL)
    }

    fn expiry_interval(&self) -> Duration {
        milliseconds(self.node.settings().get(&broker::PRODUCER_ID_EXPIRATION_CHECK_INTERVAL_MS).into())
    }
}

fn milliseconds(ms: i64) -> Duration {
    Duration::from_millis(ms.max(0) as u64)
}
