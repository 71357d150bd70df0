//! What stands in for the machines under a cluster. Nothing here knows what a node should do.

mod connection;
mod disks;
mod frames;
mod network;
mod process;
mod store;
mod system;
mod threads;

use std::ops::Range;
use std::time::Duration;

pub use disks::Disks;
pub use frames::Frame;
pub use network::{HostId, Internet, Link};
pub use process::Process;
pub use store::Store;
pub use system::{elapsed, leap, seed_this_thread, start_clock};
pub use threads::SlowThreads;

pub fn millis(range: Range<u64>) -> Duration {
    Duration::from_millis(fastrand::u64(range))
}

pub async fn pause(range_ms: Range<u64>) {
    tokio::time::sleep(millis(range_ms)).await;
}

pub fn one_in(times: u32) -> bool {
    fastrand::u32(..times) == 0
}
