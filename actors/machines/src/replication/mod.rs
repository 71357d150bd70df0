//! The rules of a partition's replication: who is in sync, what is committed, and how fast a copy may go.

mod bucket;
mod follower;
mod leader;
#[cfg(test)]
mod tests;

pub use bucket::Bucket;
pub use follower::Progress;
pub use leader::{Answer, Brokers, Leader, Limits, Proposal};
