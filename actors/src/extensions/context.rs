//! What an extension can do besides changing its own state.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use klamm_config::Tenants;
use metrics::{Key, Label};

use super::client::Client;
use super::extension::{Actor, Error};
use super::shell::{Job, Message};
use crate::Node;
use crate::runtime::{Address, Fault, Handle};

/// It belongs to one life of an actor. Its tasks and timers end with that.
pub struct Context<A: Actor> {
    pub(super) node: Arc<Node>,
    pub(super) client: Client,
    pub(super) mailbox: Mailbox<A>,
    pub(super) shell: Address<Message<A>>,
}

/// Where an actor is reached, across its restarts.
pub struct Mailbox<A: Actor>(pub(super) Handle<Message<A>>);

impl<A: Actor> Context<A> {
    /// The `node.id` of the node that it runs on.
    pub fn node_id(&self) -> i32 {
        self.node.id.0
    }

    /// It reads and writes as the node.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Its own.
    pub fn mailbox(&self) -> &Mailbox<A> {
        &self.mailbox
    }

    /// The tenant that owns a topic, a group or a transactional id.
    pub fn owner_of(&self, full_name: &str) -> String {
        self.tenants().owner_of(full_name).name.to_string()
    }

    /// Runs `work` between the actor's steps, with no deadline, and sends the actor its result.
    ///
    /// An error or a panic in it is the actor's own.
    pub fn spawn(&self, work: impl Future<Output = Result<A::Message, Error>> + 'static) {
        let shell = self.shell.clone();
        tokio::task::spawn_local(AssertUnwindSafe(work).catch_unwind().map(move |outcome| match outcome {
            Ok(Ok(message)) => _ = shell.send(Message::Run(handling(message))),
            Ok(Err(error)) => shell.fail(Fault::new(error)),
            Err(panic) => shell.fail(Fault::of_panic(panic)),
        }));
    }

    /// Sends the actor a message later.
    pub fn send_after(&self, delay: Duration, message: A::Message) {
        self.spawn(tokio::time::sleep(delay).map(|()| Ok(message)));
    }

    /// Sets `klamm_extension_NAME` in `/metrics`. A series stays until the node stops.
    pub fn set_gauge(&self, name: &str, help: &'static str, labels: &[(&'static str, &str)], value: f64) {
        self.key(name, "gauge", labels)
            .into_iter()
            .for_each(|key| self.node.meters.gauge(key, help).set(value));
    }

    /// Adds to the counter `klamm_extension_NAME`, whose name should end in `_total`.
    pub fn count(&self, name: &str, help: &'static str, labels: &[(&'static str, &str)], more: u64) {
        self.key(name, "counter", labels)
            .into_iter()
            .for_each(|key| self.node.meters.counter(key, help).increment(more));
    }

    /// One name for two kinds of metric would spoil the whole page. The exporter escapes what a label's value holds.
    fn key(&self, name: &str, kind: &'static str, labels: &[(&'static str, &str)]) -> Option<Key> {
        let name = format!("klamm_extension_{}", name.replace(|it: char| !it.is_ascii_alphanumeric(), "_"));
        let mut kinds = self.node.extensions.metric_kinds.lock();
        let (first, has_warned) = kinds.entry(name.clone()).or_insert((kind, false));
        if *first != kind && !std::mem::replace(has_warned, true) {
            tracing::error!(
                metric = name,
                "an extension's {kind} is dropped, because its name is that of a {first}"
            );
        }
        let labels: Vec<_> = labels.iter().map(|&(name, value)| Label::new(name, value.to_owned())).collect();
        (*first == kind).then(|| Key::from_parts(name, labels))
    }

    pub(super) fn tenants(&self) -> Arc<Tenants> {
        self.node.settings().tenants().clone()
    }
}

impl<A: Actor> Mailbox<A> {
    /// False if the message was dropped, because the mailbox is full or the actor is quarantined or stopped.
    ///
    /// A restart drops what waits, too.
    pub fn send(&self, message: A::Message) -> bool {
        self.0.send(Message::Run(handling(message)))
    }
}

impl<A: Actor> Clone for Mailbox<A> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

fn handling<A: Actor>(message: A::Message) -> Job<A> {
    Box::new(|actor, ctx| Box::pin(actor.handle(message, ctx)))
}
