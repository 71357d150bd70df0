//! Finds the brokers whose processes have ended, so that they are fenced without waiting out their sessions.
//!
//! Owns: which brokers' ports this node has reached. Only such a port says anything by refusing, since an advertised
//! address may mean another machine here. A standby keeps that knowledge too, for when it takes over.
//! Bounded by: the brokers, with one round of knocks for each.
//! A restart loses: that knowledge, which it gathers again. Sessions run out as they always do.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use klamm_config::Address;
use klamm_config::limits::controller::{KNOCK_PAUSES, KNOCK_TIMEOUT, STRANGER_KNOCK_PAUSES};
use klamm_machines::image::{BrokerImage, Image};
use klamm_protocol::{BrokerEpoch, NodeId};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::Node;
use crate::runtime::{Actor, Child, Context, Fault, Handle};

pub fn sentry_child(node: &Arc<Node>) -> Child {
    let owned = node.clone();
    Child::new("sentry", &node.controller.sentry, move || Sentry {
        node: owned.clone(),
        posts: BTreeMap::new(),
        tickets: 0,
    })
}

pub(super) enum Message {
    /// One broker, or all. A suspicion alone does nothing but have its port tried.
    Suspect(Option<NodeId>),
    ImageChanged(watch::Receiver<Arc<Image>>),
    Knocked {
        broker: NodeId,
        ticket: u64,
        round: u32,
        door: Door,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Door {
    Open,
    Shut,
    Silent,
}

/// Lives as long as the connection on which a broker sends its heartbeats.
pub(crate) struct Lifeline {
    pub(super) broker: NodeId,
    pub(super) sentry: Handle<Message>,
}

struct Sentry {
    node: Arc<Node>,
    /// For the unfenced brokers of other nodes.
    posts: BTreeMap<NodeId, Post>,
    tickets: u64,
}

struct Post {
    /// Tells its knocks from those of an earlier post for the same broker.
    ticket: u64,
    epoch: BrokerEpoch,
    address: Address,
    is_reached: bool,
    is_knocking: bool,
    /// It was suspected again during the knocks.
    is_suspected: bool,
}

impl Actor for Sentry {
    type Message = Message;
    const KIND: &'static str = "sentry";

    async fn start(&mut self, ctx: &mut Context<Self>) -> Result<(), Fault> {
        self.handle(Message::ImageChanged(self.node.watch_image()), ctx)
    }

    fn handle(&mut self, message: Message, ctx: &mut Context<Self>) -> Result<(), Fault> {
        match message {
            Message::ImageChanged(mut images) => {
                let image = images.borrow_and_update().clone();
                self.follow(&image, ctx);
                ctx.spawn(async move {
                    let _ = images.changed().await;
                    Message::ImageChanged(images)
                });
            }
            Message::Suspect(broker) => {
                for (&id, post) in self
                    .posts
                    .iter_mut()
                    .filter(|(id, it)| it.is_reached && broker.is_none_or(|it| it == **id))
                {
                    post.is_suspected = post.is_knocking;
                    if !post.is_knocking {
                        post.knock(&self.node, id, 0, KNOCK_PAUSES[0], ctx);
                    }
                }
            }
            Message::Knocked { broker, ticket, round, door } => {
                let Some(post) = self.posts.get_mut(&broker).filter(|it| it.ticket == ticket) else {
                    return Ok(());
                };
                let (next, [first, longest]) = (round.saturating_add(1), STRANGER_KNOCK_PAUSES);
                post.is_knocking = false;
                match (post.is_reached, door) {
                    (false, Door::Open) => post.is_reached = true,
                    (false, _) => post.knock(
                        &self.node,
                        broker,
                        next,
                        first.saturating_mul(1 << round.min(16)).min(longest),
                        ctx,
                    ),
                    (true, Door::Shut) => {
                        tracing::debug!(broker = broker.0, address = %post.address, "a broker's port refuses connections");
                        self.node.controller.bury(broker, post.epoch);
                        // If it lives after all, its port must answer before it is believed again.
                        post.is_reached = false;
                        post.knock(&self.node, broker, 0, first, ctx);
                    }
                    (true, _) => {
                        let next = if std::mem::take(&mut post.is_suspected) { 0 } else { next };
                        KNOCK_PAUSES
                            .get(next as usize)
                            .into_iter()
                            .for_each(|&pause| post.knock(&self.node, broker, next, pause, ctx));
                    }
                }
            }
        }
        Ok(())
    }
}

impl Sentry {
    fn follow(&mut self, image: &Image, ctx: &mut Context<Self>) {
        let is_watched = |broker: &BrokerImage| !broker.fenced && broker.id != self.node.id;
        self.posts
            .retain(|&id, post| image.broker(id).is_some_and(|it| it.epoch == post.epoch && is_watched(it)));
        for broker in image.brokers().filter(|it| is_watched(it)) {
            if let Entry::Vacant(vacant) = self.posts.entry(broker.id)
                && let Some(endpoint) = broker
                    .endpoint(self.node.settings().inter_broker_listener_name())
                    .or(broker.endpoints.first())
            {
                let address = Address { host: endpoint.host.clone(), port: endpoint.port };
                self.tickets += 1;
                let post = Post {
                    ticket: self.tickets,
                    epoch: broker.epoch,
                    address,
                    is_reached: false,
                    is_knocking: false,
                    is_suspected: false,
                };
                vacant.insert(post).knock(&self.node, broker.id, 0, Duration::ZERO, ctx);
            }
        }
    }
}

impl Post {
    /// Connects after a pause, and hangs up without a word.
    fn knock(&mut self, node: &Node, broker: NodeId, round: u32, pause: Duration, ctx: &mut Context<Sentry>) {
        let (network, address, ticket) = (node.network.clone(), self.address.clone(), self.ticket);
        self.is_knocking = true;
        ctx.spawn(async move {
            sleep(pause).await;
            let door = match timeout(KNOCK_TIMEOUT, network.connect(&address)).await {
                Ok(Ok(_)) => Door::Open,
                Ok(Err(error)) if error.kind() == ErrorKind::ConnectionRefused => Door::Shut,
                _ => Door::Silent,
            };
            Message::Knocked { broker, ticket, round, door }
        });
    }
}

impl Drop for Lifeline {
    fn drop(&mut self) {
        self.sentry.send(Message::Suspect(Some(self.broker)));
    }
}
