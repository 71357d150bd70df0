//! The names of topics, groups and transactional ids, as the cluster knows them.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use kafka_protocol::protocol::StrBytes;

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
        StrBytes::from_string(self.0.to_string())
    }

    pub fn is_internal_topic(&self) -> bool {
        is_internal_topic(self)
    }
}

/// It is no internal topic to clients, since Kafka's brokers write to it as clients do.
pub const REMOTE_METADATA_TOPIC: &str = "__remote_log_metadata";

/// Whether this is one of the topics that only coordinators write to.
pub fn is_internal_topic(name: &str) -> bool {
    matches!(name, "__consumer_offsets" | "__transaction_state" | "__share_group_state")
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
