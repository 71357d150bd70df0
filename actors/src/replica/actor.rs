//! One partition replica.
//!
//! Owns: the log's tail, producer state and waiting writes.
//! Bounded by: the byte permits that its requests carry, and one delivery from its fetcher.
//! A restart loses: waiting requests, which get NOT_LEADER_OR_FOLLOWER.

use std::collections::VecDeque;
use std::sync::Arc;

use klamm_config::limits::replicas::REPLICA_MAILBOX;
use klamm_protocol::{KafkaError, Offset};
use klamm_storage::{History, Log, StorageError};

use super::files::{self, Operation};
use super::following::{Delivered, Delivery};
use super::leading::Append;
use super::newcomers::Verdict;
use super::open::OpenReplica;
use super::waiters::Waiters;
use super::{Found, Lookup, Reader, ReplicaHandle, Tidying};
use crate::Node;
use crate::disk::Done;
use crate::runtime::{Actor, Child, Context, Fault, Reply, Unanswered};

pub(super) fn replica_child(node: &Arc<Node>, replica: &Arc<ReplicaHandle>) -> Child {
    let (node, own) = (node.clone(), replica.clone());
    Child::new(replica.name.to_string(), &replica.mailbox, move || ReplicaActor {
        node: node.clone(),
        replica: own.clone(),
        open: None,
        interlude: None,
    })
}

pub(crate) enum Message {
    Append(Append),
    Read(Lookup, Reader, Reply<Result<Found, KafkaError>>),
    Inspect(Inspection),
    Deliver(Delivery, Delivered),
    Operate(Operation),
    TermsChanged,
    /// The controller has answered a proposal.
    IsrChanged,
    /// With the time for which it was set.
    Timer(i64),
    RetryWrite,
    Tidy(Tidying),
    GoIdle,
    Fail(Fault),

    Done(Done),
    History(Result<Result<History, StorageError>, Unanswered>),
    /// With the bytes that were freed.
    Trimmed(Result<u64, Fault>),
    Verdict(Box<Verdict>),
    Operated(Box<Result<Log, Fault>>),
}

type Inspection = Box<dyn FnOnce(&Log, Offset) + Send>;

pub(super) struct ReplicaActor {
    node: Arc<Node>,
    replica: Arc<ReplicaHandle>,
    /// `None` while a disk thread has the log.
    open: Option<OpenReplica>,
    interlude: Option<Box<Interlude>>,
}

/// An operation needs the log to itself. It begins when the disk has finished the log's other jobs.
#[derive(Default)]
struct Interlude {
    operation: Option<Operation>,
    waiters: Waiters,
    postponed: VecDeque<Message>,
}

pub(super) type Ctx = Context<ReplicaActor>;

impl Actor for ReplicaActor {
    type Message = Message;
    const KIND: &'static str = "replica";

    async fn start(&mut self, ctx: &mut Ctx) -> Result<(), Fault> {
        let disk = self.replica.disk();
        // A retry waits in quarantine, and so ends as soon as it can.
        if self.replica.mailbox.is_quarantined() {
            disk.pulse.answers().await;
        }
        let opening = Box::pin(disk.pulse.unless_hung(files::open(&self.node, &self.replica)));
        let log = opening.await.ok_or_else(|| files::hung(&disk))??;
        self.take_up(log, Waiters::default(), ctx)
    }

    fn handle(&mut self, message: Message, ctx: &mut Ctx) -> Result<(), Fault> {
        match (message, &mut self.interlude) {
            (Message::Fail(fault), _) => return Err(fault),
            (Message::Operated(log), interlude) => {
                let Interlude { waiters, postponed, .. } =
                    *interlude.take().expect("an operation was under way");
                self.take_up((*log)?, waiters, ctx)?;
                return postponed.into_iter().try_for_each(|message| self.handle(message, ctx));
            }
            (message @ (Message::Done(_) | Message::History(_) | Message::Trimmed(_)), _)
            | (message, None) => {
                let open =
                    self.open.as_mut().expect("the log is here while it has jobs, and between operations");
                if let Some(operation) = open.handle(message, ctx)? {
                    self.interlude.get_or_insert_default().operation = Some(operation);
                }
                open.hand_over(self.interlude.is_some(), ctx);
            }
            (message, Some(interlude)) => {
                if interlude.postponed.len() < REPLICA_MAILBOX || message.is_own() {
                    interlude.postponed.push_back(message);
                }
            }
        }
        self.operate_if_due(ctx)
    }

    async fn stop(&mut self, _: &mut Ctx) {
        // A log that has lost records must not count as closed cleanly.
        if self.replica.files.is_deleted() || self.replica.cell.is_mending() {
            return;
        }
        // The result of a job would come by the mailbox, which is no longer read.
        let (disk, open) =
            (self.replica.disk(), self.open.take().filter(|open| open.is_idle() && !open.disk_is_full));
        let closing = async {
            let log = match open {
                Some(open) => open.log,
                None => files::open(&self.node, &self.replica).await?,
            };
            files::close(&self.replica, log).await
        };
        if let Some(Err(fault)) = disk.pulse.unless_hung(closing).await {
            tracing::warn!(log = %self.replica.name, %fault, "cannot close a log");
        }
    }
}

impl ReplicaActor {
    fn take_up(&mut self, log: Log, waiters: Waiters, ctx: &mut Ctx) -> Result<(), Fault> {
        let open = self.open.insert(OpenReplica::new(self.node.clone(), self.replica.clone(), log, waiters));
        open.follow_terms()?;
        open.advance(ctx);
        self.replica.disk().note_changed();
        self.replica.cell.set_serving(true);
        self.node.replicas.unassigned.add(self.replica.id);
        Ok(())
    }

    fn operate_if_due(&mut self, ctx: &mut Ctx) -> Result<(), Fault> {
        if let Some(interlude) = &mut self.interlude
            && let Some(OpenReplica { log, waiters, disk_is_full, .. }) =
                self.open.take_if(|open| open.is_idle())
        {
            let operation = interlude.operation.take().expect("the log is back only when the interlude ends");
            // The write that waits for space cannot be carried across.
            if disk_is_full && !matches!(operation, Operation::Move(_)) {
                return Err(Fault::collateral("its disk filled up as its files were about to change"));
            }
            interlude.waiters = waiters;
            self.replica.cell.set_serving(false);
            let operated = files::operate(self.replica.clone(), log, operation);
            ctx.spawn(async { Message::Operated(Box::new(operated.await)) });
        }
        Ok(())
    }
}

impl Message {
    /// Nobody would send these again.
    fn is_own(&self) -> bool {
        matches!(self, Self::TermsChanged | Self::IsrChanged | Self::Verdict(_))
    }
}

impl Drop for ReplicaActor {
    fn drop(&mut self) {
        self.replica.cell.set_serving(false);
        self.node.replicas.unassigned.add(self.replica.id);
    }
}
