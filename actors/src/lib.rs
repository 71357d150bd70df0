//! The actors of a node: one thin shell for each, with its messages and its stable handle, and one
//! handler for each API.
//!
//! Nothing here decides about restarts.

pub mod cleaner;
pub mod connection;
pub mod controller;
pub mod coordinator;
pub mod disk;
pub mod extensions;
pub mod fetcher;
pub mod format;
pub mod host;
pub mod housekeeping;
pub mod lifecycle;
pub mod peers;
pub mod quorum;
pub mod replica;
pub mod runtime;
pub mod scrubber;
pub mod security;
pub mod shares;
pub mod sizing;
pub mod takeover;
pub mod telemetry;
pub mod tiering;
pub mod transactions;

mod api;
mod node;
mod tenants;

pub use node::{Node, OpenError};
