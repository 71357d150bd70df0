//! What a handler knows of its request, besides the body.

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use klamm_config::SecurityProtocol;
use klamm_protocol::FullName;
use klamm_protocol::messages::RequestHeader;
use klamm_protocol::wire::{self, Encodable, StrBytes};
use klamm_security::Principal;
use parking_lot::Mutex;

use super::Apis;
use super::groups::Patterns;
use super::outcome::Outcome;
use super::throttling::Allowances;
use crate::Node;
use crate::connection::{Closed, Output, Permit};
use crate::shares::sessions::Tie;

/// A connection has one, which describes its latest request.
pub struct Call {
    pub node: Arc<Node>,
    pub listener: Arc<str>,
    pub protocol: SecurityProtocol,
    pub client_address: IpAddr,
    /// The listener's address, and that of the connection's other end.
    pub(super) ends: (SocketAddr, SocketAddr),
    pub(super) principal: Principal,
    /// The name and version that the client gave in ApiVersions.
    pub(super) software: OnceLock<(String, String)>,
    pub(super) allowances: Allowances,
    /// Whether a broker has passed the request on, in an Envelope.
    pub is_forwarded: bool,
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
    pub(super) patterns: Mutex<Patterns>,
}

/// The budget that pays for the request's frame.
#[derive(Default)]
struct Charge {
    permit: Option<Permit>,
    is_parked: bool,
}

impl Call {
    pub fn new(
        node: Arc<Node>,
        listener: Arc<str>,
        protocol: SecurityProtocol,
        apis: Arc<Apis>,
        ends: (SocketAddr, SocketAddr),
    ) -> Self {
        Self {
            node,
            listener,
            protocol,
            client_address: ends.1.ip(),
            ends,
            software: OnceLock::new(),
            allowances: Allowances::default(),
            principal: Principal::anonymous(),
            is_forwarded: false,
            client_id: None,
            version: 0,
            key: 0,
            correlation_id: 0,
            apis,
            frame_bytes: 0,
            charge: Mutex::default(),
            ties: Mutex::default(),
            patterns: Mutex::default(),
        }
    }

    /// For the request inside an Envelope.
    pub fn on_behalf_of(&self, principal: Principal, address: IpAddr, header: &RequestHeader) -> Self {
        let mut call = Self {
            principal,
            client_address: address,
            is_forwarded: true,
            client_id: header.client_id.clone(),
            version: header.request_api_version,
            key: header.request_api_key,
            correlation_id: header.correlation_id,
            ..Self::new(self.node.clone(), self.listener.clone(), self.protocol, self.apis.clone(), self.ends)
        };
        call.look_up_quotas();
        call
    }

    pub fn principal(&self) -> &Principal {
        &self.principal
    }

    pub fn set_principal(&mut self, principal: Principal) {
        self.principal = principal;
        self.allowances.forget();
    }

    pub fn is<R: wire::Request>(&self) -> bool {
        self.key == R::KEY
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
            self.allowances.forget();
        }
        self.look_up_quotas();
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

    /// Appends a response that no handler made.
    pub fn respond(&self, response: &(impl Encodable + Outcome), output: &mut Output) -> Result<(), Closed> {
        output.begin_frame(self.correlation_id, self.key, self.version);
        self.apis.count_errors(self.key, response);
        output.encode(response, self.version)?;
        self.apis.route(self.key).meters.response_bytes.increment(output.end_frame() as u64);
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
