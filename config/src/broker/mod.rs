//! The settings of a node, broker or controller.

mod groups;
mod klamm;
mod log;
mod network;
mod node;
mod quorum;
mod replication;
mod sasl;
mod security;
mod shares;
mod streams;
mod tiering;
mod transactions;

pub use groups::*;
pub use klamm::*;
pub use log::*;
pub use network::*;
pub use node::*;
pub use quorum::*;
pub use replication::*;
pub use sasl::*;
pub use security::*;
pub use shares::*;
pub use streams::*;
pub use tiering::*;
pub use transactions::*;

use crate::Definition;

/// Every setting of a node, under the heading that the reference gives it.
pub(crate) static AREAS: &[(&str, &[&Definition])] = &[
    ("Klamm's own", klamm::ALL),
    ("Node", node::ALL),
    ("Network", network::ALL),
    ("Logs", log::ALL),
    ("Controller quorum", quorum::ALL),
    ("Groups", groups::ALL),
    ("Replication", replication::ALL),
    ("Transactions", transactions::ALL),
    ("Streams groups", streams::ALL),
    ("Share groups", shares::ALL),
    ("Security", security::ALL),
    ("SASL", sasl::ALL),
    ("Remote tier", tiering::ALL),
];
