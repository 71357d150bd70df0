//! What a handler knows of its request, besides the body.

use std::net::IpAddr;
use std::sync::Arc;

use bytes::Bytes;
use klamm_protocol::FullName;
use klamm_protocol::wire::{self, StrBytes};
use parking_lot::Mutex;

use super::Apis;
use crate::Node;
use crate::connection::{Closed, Output, Permit};
use crate::shares::sessions::Tie;

/// A connection has one, which describes its latest request.
pub struct Call {
    pub node: Arc<Node>,
    pub listener: Arc<str>,
    pub client_address: IpAddr,
    /// It never pins a request's buffer.
    pub client_id: Option<StrBytes>,
    pub version: i16,
    pub(super) key: i16,
    pub(super) correlation_id: i32,
    pub(super) apis: Arc<Apis>,
    frame_bytes: usize,
    charge: Mutex<Charge>,
    /// The share sessions that end with this connection.
    ties: Mutex<Vec<Tie>>,
}

/// The budget that pays for the request's frame.
#[derive(Default)]
struct Charge {
    permit: Option<Permit>,
    is_parked: bool,
}

impl Call {
    pub fn new(node: Arc<Node>, listener: Arc<str>, apis: Arc<Apis>, client_address: IpAddr) -> Self {
        Self {
            node,
            listener,
            client_address,
            client_id: None,
            version: 0,
            key: 0,
            correlation_id: 0,
            apis,
            frame_bytes: 0,
            charge: Mutex::default(),
            ties: Mutex::default(),
        }
    }

    /// Takes up the next request, and gives its body.
    pub fn begin(&mut self, mut frame: Bytes, permit: Option<Permit>) -> Result<Bytes, Closed> {
        self.frame_bytes = frame.len();
        *self.charge.get_mut() = Charge { permit, is_parked: false };
        let header = wire::decode_request_header(&mut frame)?;
        (self.key, self.version) = (header.request_api_key, header.request_api_version);
        self.correlation_id = header.correlation_id;
        if self.client_id != header.client_id {
            self.client_id = header.client_id.map(|id| StrBytes::from_string(id.to_string()));
        }
        self.apis.admit(self.key, self.version, self.frame_bytes)?;
        Ok(frame)
    }

    /// Runs any request but Produce, and appends its response to `output`.
    pub async fn answer(&self, body: Bytes, output: &mut Output) -> Result<(), Closed> {
        let route = self.apis.route(self.key);
        output.begin_frame(self.correlation_id, self.key, self.version);
        (route.run)(self, body, output).await?;
        route.meters.response_bytes.increment(output.end_frame() as u64);
        Ok(())
    }

    /// Gives back the frame's budget, which a slow reader must not hold.
    pub fn release(&mut self) {
        self.charge.get_mut().permit = None;
    }

    /// Moves the request to the budget of those that wait. If that is spent, it must be answered at once.
    ///
    /// From now on the handler is dropped if the client hangs up.
    pub fn park(&self) -> bool {
        let mut charge = self.charge.lock();
        if !charge.is_parked
            && let Some(permit) = self.node.listeners.budgets.park(self.frame_bytes)
        {
            *charge = Charge { permit: Some(permit), is_parked: true };
        }
        charge.is_parked
    }

    pub fn is_parked(&self) -> bool {
        self.charge.lock().is_parked
    }

    pub(super) fn tie(&self, tie: Tie) {
        let mut ties = self.ties.lock();
        ties.retain(|earlier| !earlier.is_loose());
        ties.push(tie);
    }

    /// The name under which the cluster knows what this client calls `spoken`.
    pub fn full_name(&self, spoken: &StrBytes) -> FullName {
        FullName::new(spoken)
    }

    pub fn spoken_name(&self, full: &FullName) -> StrBytes {
        full.to_wire()
    }
}
