//! The settings of a node, broker or controller.

mod authorization;
mod groups;
mod kerberos;
mod klamm;
mod log;
mod network;
mod node;
mod oauth;
mod quorum;
mod replication;
mod sasl;
mod shares;
mod streams;
mod tiering;
mod tls;
mod transactions;

pub use authorization::*;
pub use groups::*;
pub use kerberos::*;
pub use klamm::*;
pub use log::*;
pub use network::*;
pub use node::*;
pub use oauth::*;
pub use quorum::*;
pub use replication::*;
pub use sasl::*;
pub use shares::*;
pub use streams::*;
pub use tiering::*;
pub use tls::*;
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
    ("TLS", tls::ALL),
    ("SASL", sasl::ALL),
    ("OAuth", oauth::ALL),
    ("Kerberos", kerberos::ALL),
    ("Authorization and audit", authorization::ALL),
    ("Remote tier", tiering::ALL),
];
