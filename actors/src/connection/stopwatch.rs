//! Times the stages of one request.

use std::time::Instant;

use klamm_config::limits::network::TIMED_DATA_REQUEST_INTERVAL;
use klamm_protocol::messages::{FetchRequest, ProduceRequest};

use super::frames::Frame;
use crate::api::Apis;
use crate::telemetry::Stage;

/// Holds the moment at which the current stage began, if the request is timed.
#[derive(Clone, Copy, Default)]
pub(super) struct Stopwatch(Option<Instant>);

/// Chooses the requests of one connection that are timed.
#[derive(Default)]
pub(super) struct Sampler {
    data_requests: u32,
}

impl Sampler {
    pub fn start(&mut self, frame: &Frame) -> Stopwatch {
        let is_data = frame.is::<ProduceRequest>() || frame.is::<FetchRequest>();
        let is_timed = !is_data || self.data_requests == 0;
        self.data_requests = (self.data_requests + u32::from(is_data)) % TIMED_DATA_REQUEST_INTERVAL;
        Stopwatch(is_timed.then(Instant::now))
    }
}

impl Stopwatch {
    /// The first that runs.
    pub fn or(self, other: Self) -> Self {
        Self(self.0.or(other.0))
    }

    /// Ends a stage at `moment`, or else now, and begins the next.
    pub fn lap(&mut self, apis: &Apis, key: i16, stage: Stage, moment: Option<Instant>) {
        if let Some(began) = &mut self.0 {
            let ended = moment.unwrap_or_else(Instant::now);
            apis.time(key, stage, ended - std::mem::replace(began, ended));
        }
    }
}
