//! Several nodes with one metadata log, which speak to each other over the loopback interface.

mod bad_peers;
mod elections;
mod nodes;
mod snapshots;
mod voters;
