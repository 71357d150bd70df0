//! Pure state machines: they take inputs and the time, and return effects.

pub mod controller;
pub mod fair;
pub mod group;
pub mod image;
pub mod lifecycle;
pub mod raft;
pub mod replication;
pub mod shard;
pub mod share;
pub mod transaction;
