//! Whole nodes inside the test process, on a disk that can be held up or broken at a chosen moment.

mod backlog;
mod client;
mod disk;
mod extensions;
mod fair_shares;
mod fixture;
mod quorum;
mod replication;
mod restarts;
mod serving;
