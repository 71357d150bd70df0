//! A broker's dealings with the active controller.

mod broker;
mod producer_ids;

pub use broker::{Call, Heartbeat, HeartbeatAnswer, Lifecycle, Step, Timing, Wakeup};
pub use producer_ids::ProducerIds;
