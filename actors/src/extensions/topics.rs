//! The hook that the controller asks before it creates or alters a topic.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_protocol::{ApiError, KafkaError, is_reserved_topic};

use super::context::Context;
use super::extension::{Actor, Error, Extension};
use super::hook::{Caller, Hook, OnFailure, Verdict, clip};
use crate::Node;

/// Accepts or refuses changes to topics, on the active controller. It is not asked about internal topics.
#[allow(async_fn_in_trait)]
pub trait TopicPolicy: Actor {
    /// A refusal reaches the client as POLICY_VIOLATION. What it accepts may still fail, or be only a dry run.
    async fn judge(&mut self, change: &TopicChange, ctx: &Context<Self>) -> Result<Verdict, Error>;
}

/// What someone wants of a topic.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct TopicChange {
    /// For a topic that is created automatically, this is the client that named it first.
    pub caller: Caller,
    /// Its full name.
    pub topic: String,
    /// What should happen to it.
    pub change: Change,
}

/// Its values are as the client wrote them, and have not been checked yet.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    /// It is to be created. Counts that the client left open are the defaults.
    #[non_exhaustive]
    Create { partitions: i32, replicas: i32, settings: BTreeMap<String, String> },
    /// It is to have this many partitions.
    #[non_exhaustive]
    Grow { partitions: i32 },
    /// These are all the settings of its own that it would have afterwards.
    #[non_exhaustive]
    Configure { settings: BTreeMap<String, String> },
}

pub(crate) type TopicHook = Hook<TopicChange, Verdict>;

impl<A: TopicPolicy> Extension<A> {
    /// Has it judge each creation of a topic, and each change of its partition count or settings.
    pub fn judges_topics(mut self, on_failure: OnFailure) -> Self {
        self.hooks.push(Box::new(move |extension, mailbox, all| {
            all.topic_hooks.push(Hook::new(
                (extension, mailbox),
                "topics",
                on_failure,
                |actor, change, ctx| Box::pin(async move { actor.judge(&change, ctx).await }),
            ));
            Ok(())
        }));
        self
    }
}

/// Asks each hook in turn, until one refuses.
pub(crate) async fn check_topic(
    node: &Node,
    (caller, tenant): (Caller, &Arc<str>),
    topic: &str,
    change: Change,
) -> Result<(), ApiError> {
    let change = TopicChange { caller, topic: topic.to_owned(), change };
    for hook in node.extensions.topic_hooks.iter().filter(|_| !is_reserved_topic(topic)) {
        let why = match hook.ask(&node.meters, tenant, || change.clone()).await {
            Some(Verdict::Refuse(why)) => clip(why),
            None if hook.on_failure == OnFailure::Closed => hook.says_failed(),
            Some(Verdict::Accept) | None => continue,
        };
        return Err(ApiError::new(KafkaError::PolicyViolation, why));
    }
    Ok(())
}
