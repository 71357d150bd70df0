//! One log directory's IO.
//!
//! Owns: which lanes have writes that their threads have not been woken for.
//! Bounded by: one write and one flush for each replica.
//! A restart loses: the news of what is under way, so the directory's replicas restart too.

use std::sync::Arc;

use klamm_storage::{Flush, Flushed, StorageError, Write};

use super::Disk;
use super::lane::Report;
use crate::Node;
use crate::replica;
use crate::runtime::{Actor, Address, Child, Context, Fault, Reply};

/// Writes go to their lanes when the mailbox runs dry, or after this many messages if it never does.
const MAX_GATHERED_MESSAGES: usize = 256;

/// One for each directory, named by its place in `log.dirs`.
pub fn disk_children(node: &Arc<Node>) -> impl Iterator<Item = Child> {
    node.disks.data().iter().enumerate().map(|(index, disk)| {
        let (node, own) = (node.clone(), disk.clone());
        Child::new(index.to_string(), &disk.mailbox, move || DiskActor {
            node: node.clone(),
            unwoken: vec![false; own.lanes.len()],
            disk: own.clone(),
            messages: 0,
        })
    })
}

pub(crate) enum Job {
    Write(Write),
    Flush(Flush),
}

pub(crate) enum Done {
    Write(Write, Result<(), StorageError>),
    Flush(Result<Flushed, StorageError>),
}

/// The way back to a replica. If it is lost, the replica is restarted rather than left waiting.
pub(crate) struct Ticket(Option<Address<replica::Message>>);

pub(super) enum Message {
    /// With the lane and the tenant.
    Submit(usize, Arc<str>, Job, Ticket),
    Fence(usize, Reply<()>),
    Finished(Vec<(Done, Ticket)>),
    Offline,
}

struct DiskActor {
    node: Arc<Node>,
    disk: Arc<Disk>,
    /// By lane.
    unwoken: Vec<bool>,
    messages: usize,
}

impl Actor for DiskActor {
    type Message = Message;
    const KIND: &'static str = "disk";

    async fn start(&mut self, _: &mut Context<Self>) -> Result<(), Fault> {
        if !self.disk.is_offline() {
            let dir = self.disk.dir.clone();
            let marked = self.disk.lanes[0].thread.run(move || dir.mark_in_use()).await?;
            marked.inspect_err(|error| self.disk.note_failure(error)).map_err(Fault::new)?;
        }
        self.check_node_can_go_on()
    }

    fn handle(&mut self, message: Message, ctx: &mut Context<Self>) -> Result<(), Fault> {
        match message {
            Message::Submit(lane, tenant, Job::Write(write), ticket) => {
                self.disk.lanes[lane].push(&tenant, write, ticket);
                self.unwoken[lane] = true;
            }
            Message::Submit(_, tenant, Job::Flush(flush), ticket) => {
                let back = ctx.address();
                let run = move || _ = back.send(Message::Finished(vec![(Done::Flush(flush.run()), ticket)]));
                self.disk.syncers.submit_for(&tenant, run);
            }
            Message::Fence(lane, reply) => self.disk.lanes[lane].fence(reporter(ctx), || reply.send(())),
            Message::Finished(finished) => {
                self.disk.note_changed();
                for (done, ticket) in finished {
                    if let Done::Write(_, Err(error)) | Done::Flush(Err(error)) = &done {
                        self.disk.note_failure(error);
                    }
                    ticket.redeem(done);
                }
            }
            Message::Offline => {
                self.check_node_can_go_on()?;
                self.node.lifecycle.note_directory_failed();
                self.node.replicas.restart_those_on(&self.disk);
            }
        }
        self.messages += 1;
        if ctx.mailbox_is_empty() || self.messages >= MAX_GATHERED_MESSAGES {
            self.hand_over(ctx);
        }
        Ok(())
    }

    /// The replicas have closed their logs by now.
    async fn stop(&mut self, _: &mut Context<Self>) {
        if self.disk.is_offline() || self.disk.pulse.is_hung() {
            return;
        }
        let (dir, entries) = (self.disk.dir.clone(), self.node.replicas.checkpoints(&self.disk));
        let epoch = self.node.lifecycle.broker_epoch().or(dir.previous_broker_epoch());
        let epoch = epoch.filter(|_| !self.node.replicas.has_lost_records_on(&self.disk));
        let marked = self.disk.lanes[0].thread.run(move || {
            dir.write_checkpoints(&entries)?;
            epoch.map_or(Ok(()), |epoch| dir.mark_clean_shutdown(epoch))
        });
        if let Some(Ok(Err(error))) = self.disk.pulse.unless_hung(marked).await {
            tracing::warn!(%error, "cannot record a clean stop, so the next start will run recovery");
        }
    }
}

impl DiskActor {
    /// One job for each lane, so that its thread is woken once and reports once.
    fn hand_over(&mut self, ctx: &Context<Self>) {
        self.messages = 0;
        for (lane, unwoken) in self.disk.lanes.iter().zip(&mut self.unwoken) {
            if std::mem::take(unwoken) {
                lane.wake(reporter(ctx));
            }
        }
    }

    fn check_node_can_go_on(&self) -> Result<(), Fault> {
        let (disks, path) = (&self.node.disks, self.disk.dir.path());
        if self.disk.is_offline() && Arc::ptr_eq(&self.disk.dir, disks.metadata_dir()) {
            return Err(Fault::fatal(format!(
                "the directory {path:?} has failed, and it holds the metadata log"
            )));
        }
        if disks.data().iter().all(|disk| disk.is_offline()) {
            return Err(Fault::fatal(format!(
                "the directory {path:?} has failed, and no log directory is left"
            )));
        }
        Ok(())
    }
}

fn reporter(ctx: &Context<DiskActor>) -> impl Report + use<> {
    let back = ctx.address();
    move |finished| _ = back.send(Message::Finished(finished))
}

impl Drop for DiskActor {
    fn drop(&mut self) {
        self.node.replicas.restart_those_on(&self.disk);
    }
}

impl Ticket {
    pub fn new(replica: Address<replica::Message>) -> Self {
        Self(Some(replica))
    }

    fn redeem(mut self, done: Done) {
        if let Some(replica) = self.0.take() {
            replica.send(replica::Message::Done(done));
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if let Some(replica) = self.0.take() {
            replica.fail(Fault::collateral("its disk's actor has restarted"));
        }
    }
}
