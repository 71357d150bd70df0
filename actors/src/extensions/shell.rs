//! One extension. It passes each message on to the thread where the user's actor runs, and watches that thread.
//!
//! Owns: the thread, until it is stuck.
//! Bounded by: the extension's mailbox, and `MAX_STUCK_THREADS`.
//! A restart loses: the user's state and what waits for it. Hooks that were asked then fail as each has stated.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use klamm_config::limits::extensions::{LOOKS_PER_DEADLINE, MAX_STUCK_THREADS};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::client::client_of;
use super::context::{Context, Mailbox};
use super::events;
use super::extension::{Actor, Error, Extension};
use crate::Node;
use crate::runtime::{self, Child, Errand, Fault, aside};

/// One step of the user's actor.
pub(super) type Job<A> =
    Box<dyn for<'a> FnOnce(&'a mut A, &'a Context<A>) -> LocalBoxFuture<'a, Result<(), Error>> + Send>;

/// `None` asks the thread only to show that it is free.
type Work<A> = Option<(Job<A>, Errand)>;

pub(super) enum Message<A: Actor> {
    Run(Job<A>),
    Look,
    Ended(Fault),
}

pub(super) fn shell_child<A: Actor>(
    node: &Arc<Node>,
    extension: &Arc<Extension<A>>,
    mailbox: &Mailbox<A>,
) -> Child {
    let (node, own, own_mailbox, threads) = (node.clone(), extension.clone(), mailbox.clone(), Arc::new(()));
    Child::new(&extension.name, &mailbox.0, move || Shell {
        node: node.clone(),
        extension: own.clone(),
        mailbox: own_mailbox.clone(),
        threads: Arc::downgrade(&threads),
        jobs: None,
        finished: Arc::default(),
        seen: (0, 0),
    })
}

struct Shell<A: Actor> {
    node: Arc<Node>,
    extension: Arc<Extension<A>>,
    mailbox: Mailbox<A>,
    /// The child holds it, and so does each thread that has not ended.
    threads: std::sync::Weak<()>,
    /// The errands bound it.
    jobs: Option<mpsc::UnboundedSender<Work<A>>>,
    finished: Arc<AtomicU64>,
    /// That count at the last look, and for how many looks it has stood there.
    seen: (u64, u32),
}

impl<A: Actor> runtime::Actor for Shell<A> {
    type Message = Message<A>;

    const KIND: &'static str = "extension";
    const PASSES_ON: bool = true;

    async fn start(&mut self, ctx: &mut runtime::Context<Self>) -> Result<(), Fault> {
        if self.threads.strong_count() > MAX_STUCK_THREADS {
            return Err(Fault::lasting(format!(
                "{MAX_STUCK_THREADS} of its earlier threads are still stuck"
            )));
        }
        let context = Context {
            node: self.node.clone(),
            client: client_of(&self.node, tokio::runtime::Handle::current()),
            mailbox: self.mailbox.clone(),
            shell: ctx.address(),
        };
        let ((jobs, mut queue), (started, has_started)) = (mpsc::unbounded_channel(), oneshot::channel());
        let (extension, finished, alive) =
            (self.extension.clone(), self.finished.clone(), self.threads.upgrade());
        self.jobs = Some(jobs);
        let mut thread = Box::pin(aside("klamm-extension", async move || {
            let (_alive, mut actor) = (alive, (extension.make)());
            actor.start(&context).await.map_err(Fault::new)?;
            let _ = started.send(());
            while let Some(job) = queue.recv().await {
                if let Some((job, errand)) = job {
                    errand.run(job(&mut actor, &context)).await.map_err(Fault::new)?;
                }
                finished.fetch_add(1, Relaxed);
            }
            Ok(())
        }));
        let ending =
            |outcome: Result<(), Fault>| outcome.err().unwrap_or_else(|| Fault::new("its thread has ended"));
        if timeout(self.extension.deadline, has_started).await.map_err(|_| self.stalled())?.is_err() {
            return Err(ending(
                timeout(self.extension.deadline, &mut thread).await.map_err(|_| self.stalled())?,
            ));
        }
        ctx.spawn(thread.map(move |outcome| Message::Ended(ending(outcome))));
        if let Some(on_event) = self.extension.on_event {
            ctx.spawn(events::relay(self.node.clone(), ctx.address(), on_event));
        }
        self.handle(Message::Look, ctx)
    }

    fn handle(&mut self, message: Message<A>, ctx: &mut runtime::Context<Self>) -> Result<(), Fault> {
        let job = match message {
            Message::Run(job) => Some((job, ctx.errand())),
            Message::Ended(fault) => return Err(fault),
            Message::Look => {
                let finished = self.finished.load(Relaxed);
                self.seen = (finished, if finished == self.seen.0 { self.seen.1 + 1 } else { 0 });
                if self.seen.1 > LOOKS_PER_DEADLINE {
                    return Err(self.stalled());
                }
                ctx.send_after(self.extension.deadline / LOOKS_PER_DEADLINE, Message::Look);
                None
            }
        };
        // If the thread has ended, the news of that is on its way.
        let _ended = self.jobs.as_ref().expect("it has started").send(job);
        Ok(())
    }
}

impl<A: Actor> Shell<A> {
    fn stalled(&self) -> Fault {
        Fault::new(format!("it did not finish a step within its deadline of {:?}", self.extension.deadline))
    }
}
