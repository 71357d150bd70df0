//! Ids, offsets and epochs, each as a type of its own so that one cannot stand in for another.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use uuid::Uuid;

macro_rules! numbers {
    ($($(#[$doc:meta])* $name:ident($inner:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub $inner);

        impl $name {
            /// Kafka's -1: unknown, or absent.
            pub const NONE: Self = Self(-1);
            pub const ZERO: Self = Self(0);

            /// Takes a value off the wire, where anything negative means that there is none.
            pub fn known(value: $inner) -> Option<Self> {
                (value >= 0).then_some(Self(value))
            }

            #[must_use]
            pub fn next(self) -> Self {
                Self(self.0 + 1)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

numbers! {
    /// A broker or controller.
    NodeId(i32);
    /// A position in a log, counted in records.
    Offset(i64);
    /// Rises whenever a partition, or the metadata log, changes leader.
    LeaderEpoch(i32);
    /// Rises with every change to a partition's metadata.
    PartitionEpoch(i32);
    /// The metadata offset at which a broker's process registered.
    BrokerEpoch(i64);
    ProducerId(i64);
    ProducerEpoch(i16);
}

impl Add<i64> for Offset {
    type Output = Self;

    fn add(self, records: i64) -> Self {
        Self(self.0 + records)
    }
}

impl Sub<i64> for Offset {
    type Output = Self;

    fn sub(self, records: i64) -> Self {
        Self(self.0 - records)
    }
}

impl Sub for Offset {
    type Output = i64;

    fn sub(self, earlier: Self) -> i64 {
        self.0 - earlier.0
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a UUID in Kafka's form, which is 22 characters of URL-safe base64")]
pub struct InvalidUuid(String);

/// Kafka keeps the first hundred UUIDs for special meanings.
const RESERVED_UUIDS: u128 = 100;

macro_rules! uuids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub Uuid);

        impl $name {
            pub const ZERO: Self = Self(Uuid::nil());

            /// Draws from `random` until it has an id that is not reserved, and that a command
            /// line cannot mistake for a flag.
            pub fn generate(mut random: impl FnMut() -> Uuid) -> Self {
                loop {
                    let id = Self(random());
                    if id.0.as_u128() >= RESERVED_UUIDS && !id.to_string().starts_with('-') {
                        return id;
                    }
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&URL_SAFE_NO_PAD.encode(self.0.as_bytes()))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl FromStr for $name {
            type Err = InvalidUuid;

            fn from_str(text: &str) -> Result<Self, InvalidUuid> {
                parse_uuid(text).map(Self)
            }
        }
    )*};
}

uuids! {
    TopicId;
    /// A log directory.
    DirectoryId;
    /// One run of a node's process.
    IncarnationId;
}

impl TopicId {
    /// The id of `__cluster_metadata`.
    pub const METADATA: Self = Self(Uuid::from_u128(1));
}

impl DirectoryId {
    /// A replica from before directories had ids.
    pub const MIGRATING: Self = Self::ZERO;
    /// A replica for which its broker has not yet named a directory.
    pub const UNASSIGNED: Self = Self(Uuid::from_u128(1));
    /// A replica whose directory is offline or unknown.
    pub const LOST: Self = Self(Uuid::from_u128(2));

    pub fn is_reserved(self) -> bool {
        self.0.as_u128() < RESERVED_UUIDS
    }
}

fn parse_uuid(text: &str) -> Result<Uuid, InvalidUuid> {
    let bytes = URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).ok();
    bytes.and_then(|bytes| Uuid::from_slice(&bytes).ok()).ok_or_else(|| InvalidUuid(text.to_owned()))
}

/// Usually a UUID, but Kafka takes any text.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ClusterId(Arc<str>);

impl ClusterId {
    pub fn new(text: &str) -> Self {
        Self(text.into())
    }

    pub fn generate(random: impl FnMut() -> Uuid) -> Self {
        Self::new(&IncarnationId::generate(random).to_string())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ClusterId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A partition of one life of a topic: a topic that is deleted and made again has another id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PartitionId {
    pub topic: TopicId,
    pub index: i32,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_read_and_print_as_kafka_does() {
        assert_eq!(TopicId::METADATA.to_string(), "AAAAAAAAAAAAAAAAAAAAAQ");
        assert_eq!("AAAAAAAAAAAAAAAAAAAAAg".parse(), Ok(DirectoryId::LOST));
        assert!("not-an-id".parse::<TopicId>().is_err());
    }

    #[test]
    fn a_generated_id_is_never_reserved_and_never_begins_with_a_dash() {
        let mut draws = [1, 0xf8 << 120, 1 << 120].into_iter().map(Uuid::from_u128);
        let id = ClusterId::generate(|| draws.next().unwrap());
        assert_eq!(id.as_str(), "AQAAAAAAAAAAAAAAAAAAAA");
    }
}
