//! The names of topics, groups and transactional ids, as the cluster knows them.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use crate::wire::{self, StrBytes};

/// A name as it is stored, hashed, authorized and forwarded.
///
/// It is a type apart from the name that a client speaks, and it never holds on to a request's buffer.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FullName(Arc<str>);

impl FullName {
    pub fn new(name: &str) -> Self {
        Self(name.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The same text, for a record or for a request between nodes.
    pub fn to_wire(&self) -> StrBytes {
        wire::text(self)
    }

    pub fn is_internal_topic(&self) -> bool {
        is_internal_topic(self)
    }
}

/// The name under which the quorum's log goes, though it is no topic.
pub const METADATA_TOPIC: &str = "__cluster_metadata";

pub const OFFSETS_TOPIC: &str = "__consumer_offsets";
pub const TRANSACTIONS_TOPIC: &str = "__transaction_state";
pub const SHARE_STATE_TOPIC: &str = "__share_group_state";

/// It is no internal topic to clients, since Kafka's brokers write to it as clients do.
pub const REMOTE_METADATA_TOPIC: &str = "__remote_log_metadata";

/// Whether this is one of the topics that only coordinators write to.
pub fn is_internal_topic(name: &str) -> bool {
    matches!(name, OFFSETS_TOPIC | TRANSACTIONS_TOPIC | SHARE_STATE_TOPIC)
}

/// Whether this topic is the cluster's own, which no tenant or extension has a say in.
pub fn is_reserved_topic(name: &str) -> bool {
    is_internal_topic(name) || name == REMOTE_METADATA_TOPIC
}

impl Deref for FullName {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for FullName {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for FullName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for FullName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

/// A partition by its topic's name, which prints as its folder is called: `orders-3`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TopicPartition {
    pub topic: FullName,
    pub index: i32,
}

impl fmt::Display for TopicPartition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.topic, self.index)
    }
}
