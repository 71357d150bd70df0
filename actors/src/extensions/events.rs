//! What an extension is told of the metadata, and of the groups that its node coordinates.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_machines::group::{Listing, type_name};
use klamm_machines::image::{Image, TopicImage};
use tokio::sync::broadcast::error::RecvError;

use super::Extensions;
use super::client::Partition;
use super::context::Context;
use super::extension::{Actor, Error, Extension};
use super::shell::{Job, Message};
use crate::Node;
use crate::runtime::{Address, Gather};

/// Follows the cluster.
#[allow(async_fn_in_trait)]
pub trait Follower: Actor {
    /// After each start it first hears of all brokers and topics as if they were new.
    ///
    /// Changes of the metadata that come while it is busy are joined, so it always reaches the current state.
    async fn observe(&mut self, event: Event, ctx: &Context<Self>) -> Result<(), Error>;
}

/// All names are full names.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// A broker has begun or ceased to serve.
    #[non_exhaustive]
    Broker { id: i32, is_serving: bool },
    /// A topic is new, has grown or has other settings of its own.
    #[non_exhaustive]
    Topic { name: String, partitions: i32, settings: BTreeMap<String, String> },
    /// A topic is gone.
    #[non_exhaustive]
    TopicDeleted { name: String },
    /// A partition is new, or has another leader or none.
    #[non_exhaustive]
    Leader { partition: Partition, leader: Option<i32> },
    /// A group that this node coordinates is in another state, as Kafka's tools name it. `Dead` is a deleted one.
    ///
    /// `kind` is `classic`, `consumer`, `share` or `streams`.
    #[non_exhaustive]
    Group { id: String, kind: &'static str, state: &'static str },
    /// The follower has fallen so far behind that changes of groups were dropped.
    GroupsMissed,
}

impl<A: Follower> Extension<A> {
    /// Has it told of [`Event`]s. Nothing waits for it.
    pub fn follows(mut self) -> Self {
        self.on_event = Some(|event| Box::new(|actor, ctx| Box::pin(actor.observe(event, ctx))));
        self
    }
}

impl Extensions {
    pub(crate) fn has_followers(&self) -> bool {
        self.group_events.receiver_count() > 0
    }

    /// A listing is `None` while the group does not exist.
    pub(crate) fn note_group(&self, id: &str, before: Option<Listing>, now: Option<Listing>) {
        let summary = |listing: Option<Listing>| listing.map(|it| (type_name(it.family), it.state.name()));
        let (kind, state) = match (summary(before), summary(now)) {
            (before, Some(now)) if before != Some(now) => now,
            (Some((kind, _)), None) => (kind, "Dead"),
            _ => return,
        };
        let _nobody_follows = self.group_events.send(Event::Group { id: id.to_owned(), kind, state });
    }
}

/// Hands over one event at a time, so a slow follower costs no memory. It ends only with the extension.
pub(super) async fn relay<A: Actor>(
    node: Arc<Node>,
    shell: Address<Message<A>>,
    on_event: fn(Event) -> Job<A>,
) -> Message<A> {
    let (mut groups, mut images) = (node.extensions.group_events.subscribe(), node.watch_image());
    let mut told = Arc::new(Image::default());
    images.mark_changed();
    loop {
        let events = tokio::select! {
            _ = images.changed() => {
                node.settled().await;
                let image = images.borrow_and_update().clone();
                let before = std::mem::replace(&mut told, image);
                changes(&before, &told)
            }
            event = groups.recv() => match event {
                Ok(event) => vec![event],
                Err(RecvError::Lagged(_) | RecvError::Closed) => vec![Event::GroupsMissed],
            },
        };
        for event in events {
            let ((reply, done), job) = (Gather::one(), on_event(event));
            shell.send(Message::Run(Box::new(|actor, ctx| {
                Box::pin(async move { job(actor, ctx).await.map(|()| reply.send(())) })
            })));
            let _failed = done.await;
        }
    }
}

fn changes(before: &Image, now: &Image) -> Vec<Event> {
    let serves = |image: &Image, id| image.broker(id).is_some_and(|broker| !broker.fenced);
    let brokers: BTreeMap<_, _> =
        before.brokers().chain(now.brokers()).map(|it| (it.id, serves(now, it.id))).collect();
    let brokers = brokers.into_iter().filter(|&(id, is_serving)| is_serving != serves(before, id));
    let mut events: Vec<_> = brokers.map(|(id, is_serving)| Event::Broker { id: id.0, is_serving }).collect();
    let changed = now.changed_topics(before);
    // A new topic may have the name of one that has gone.
    let deleted =
        changed.iter().filter(|&&id| now.topic_by_id(id).is_none()).filter_map(|&id| before.topic_by_id(id));
    events.extend(deleted.map(|topic| Event::TopicDeleted { name: topic.name.to_string() }));
    for topic in changed.iter().filter_map(|&id| now.topic_by_id(id)) {
        let old = before.topic_by_id(topic.id);
        let current = describe(now, topic);
        events.extend((old.map(|old| describe(before, old)).as_ref() != Some(&current)).then_some(current));
        for (&index, partition) in &topic.partitions {
            if old.and_then(|old| old.partition(index)).map(|it| it.leader) != Some(partition.leader) {
                let leader = partition.leader.map(|id| id.0);
                events.push(Event::Leader { partition: Partition::new(topic.name.as_str(), index), leader });
            }
        }
    }
    events
}

fn describe(image: &Image, topic: &TopicImage) -> Event {
    let overrides = image.topic_overrides(&topic.name);
    let settings = overrides.iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
    Event::Topic { name: topic.name.to_string(), partitions: topic.partition_count(), settings }
}
