//! What all hooks share: who is asking, and what happens when no answer comes.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use klamm_config::limits::extensions::{HOOK_TURNS, MAX_REFUSAL_BYTES};
use tokio::time::timeout;

use super::context::{Context, Mailbox};
use super::extension::{Actor, Error, Extension};
use super::shell::{Job, Message};
use super::suspensions::Suspensions;
use crate::runtime::{Gather, Reply};
use crate::telemetry::{Meters, metric};
use crate::tenants::Turns;

/// What the node does when a hook gives no answer: its actor has failed, is quarantined, or is too slow.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnFailure {
    /// It goes on as if the hook had agreed.
    Open,
    /// It refuses.
    Closed,
}

/// Who sent a request.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Caller {
    /// As in ACLs, such as `User:alice`.
    pub principal: String,
    /// The principal's tenant, or `default`.
    pub tenant: String,
    /// Where it connects from.
    pub address: IpAddr,
    /// Whatever the client claims.
    pub client_id: Option<String>,
}

/// A hook's answer.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// It may go on.
    Accept,
    /// With the sentence that the client is shown.
    Refuse(String),
}

/// The node's side of one hook of one extension.
pub(crate) struct Hook<Q, R> {
    pub extension: Arc<str>,
    pub on_failure: OnFailure,
    /// Its label in metrics.
    kind: &'static str,
    deadline: Duration,
    send: Box<Ask<Q, R>>,
    is_out_of_service: Box<dyn Fn() -> bool + Send + Sync>,
    turns: Turns,
    suspensions: Suspensions,
}

/// The flag is raised when the actor takes up the question.
type Ask<Q, R> = dyn Fn(Q, Reply<R>, Arc<AtomicBool>) + Send + Sync;

/// Has the user's actor answer a question.
pub(super) type Answering<A, Q, R> =
    for<'a> fn(&'a mut A, Q, &'a Context<A>) -> LocalBoxFuture<'a, Result<R, Error>>;

impl<Q: Send + 'static, R: Send + 'static> Hook<Q, R> {
    pub(super) fn new<A: Actor>(
        (extension, mailbox): (&Extension<A>, &Mailbox<A>),
        kind: &'static str,
        on_failure: OnFailure,
        answering: Answering<A, Q, R>,
    ) -> Self {
        let (handle, watched) = (mailbox.0.clone(), mailbox.0.clone());
        let send = move |question, reply: Reply<R>, begun: Arc<AtomicBool>| {
            let job: Job<A> = Box::new(move |actor, ctx| {
                Box::pin(async move {
                    if reply.is_abandoned() {
                        return Ok(());
                    }
                    begun.store(true, SeqCst);
                    answering(actor, question, ctx).await.map(|answer| reply.send(answer))
                })
            });
            handle.send(Message::Run(job));
        };
        Self {
            extension: extension.name.clone(),
            on_failure,
            kind,
            deadline: extension.deadline,
            send: Box::new(send),
            is_out_of_service: Box::new(move || watched.is_out_of_service()),
            turns: Turns::new(HOOK_TURNS),
            suspensions: Suspensions::default(),
        }
    }

    /// `None` if it has failed. The deadline runs from the tenant's turn, so a flood waits and cannot make it fail.
    pub async fn ask(&self, meters: &Meters, tenant: &Arc<str>, question: impl FnOnce() -> Q) -> Option<R> {
        let (_turn, begun) = (self.turns.take(tenant).await, Arc::new(AtomicBool::new(false)));
        let mut answer = None;
        if !self.suspensions.hold(tenant) {
            let (reply, coming) = Gather::one();
            (self.send)(question(), reply, begun.clone());
            answer = timeout(self.deadline, coming).await.ok().and_then(Result::ok);
        }
        if answer.is_none() && begun.load(SeqCst) {
            self.suspensions.note_fault(tenant);
        }
        if answer.is_none() {
            meters.labelled(&metric::HOOK_FAILURES, [&self.extension, self.kind]).increment(1);
        }
        answer
    }

    /// Whether it refuses everything just now.
    pub fn is_shut(&self) -> bool {
        self.on_failure == OnFailure::Closed && (self.is_out_of_service)()
    }

    /// For a client that is refused because of a failure.
    pub fn says_failed(&self) -> String {
        format!("The extension {} gave no answer, and it fails closed.", self.extension)
    }
}

/// A refusal must fit the response that carries it.
pub(super) fn clip(mut why: String) -> String {
    why.truncate(why.floor_char_boundary(MAX_REFUSAL_BYTES));
    why
}
