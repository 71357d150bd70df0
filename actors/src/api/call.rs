//! What a handler knows of its request, besides the body.

use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use bytes::Bytes;
use klamm_config::SecurityProtocol;
use klamm_protocol::messages::RequestHeader;
use klamm_protocol::wire::{self, Encodable, StrBytes};
use klamm_security::Principal;
use parking_lot::Mutex;

use super::Apis;
use super::groups::Patterns;
use super::outcome::Outcome;
use super::throttling::Allowances;
use crate::Node;
use crate::connection::{Budgets, Closed, Output, Permit};
use crate::controller::Lifeline;
use crate::extensions::face::Caller;
use crate::shares::sessions::Tie;
use crate::tenants::{Seat, Sitter, Slice, Standing, is_same_place};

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
    pub(super) software: Arc<OnceLock<(String, String)>>,
    pub(super) standing: Standing,
    /// Of its actor.
    path: Arc<str>,
    /// `None` until the client has logged in.
    pub(super) seat: Option<Seat>,
    /// The latest request names something beyond its sender's reach.
    pub(super) oversteps: AtomicBool,
    pub(super) allowances: Allowances,
    /// Whether a broker has passed the request on, in an Envelope.
    pub is_forwarded: bool,
    /// The node makes it of itself, for an extension.
    pub(super) is_own: bool,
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
    /// Of the broker whose heartbeats come on this connection.
    pub(super) lifeline: OnceLock<Lifeline>,
}

/// The budget that pays for the request's frame.
#[derive(Default)]
struct Charge {
    permit: Option<Permit>,
    parked: Option<Instant>,
}

impl Call {
    pub fn new(
        node: Arc<Node>,
        listener: Arc<str>,
        protocol: SecurityProtocol,
        apis: Arc<Apis>,
        ends: (SocketAddr, SocketAddr),
        path: Arc<str>,
    ) -> Self {
        Self {
            standing: Standing::of(&node, &Principal::anonymous()),
            path,
            seat: None,
            oversteps: AtomicBool::new(false),
            node,
            listener,
            protocol,
            client_address: ends.1.ip(),
            ends,
            software: Arc::default(),
            allowances: Allowances::default(),
            principal: Principal::anonymous(),
            is_forwarded: false,
            is_own: false,
            client_id: None,
            version: 0,
            key: 0,
            correlation_id: 0,
            apis,
            frame_bytes: 0,
            charge: Mutex::default(),
            ties: Mutex::default(),
            patterns: Mutex::default(),
            lifeline: OnceLock::new(),
        }
    }

    /// For the request inside an Envelope.
    pub fn on_behalf_of(&self, principal: Principal, address: IpAddr, header: &RequestHeader) -> Self {
        let mut call = Self {
            standing: Standing::of(&self.node, &principal),
            principal,
            client_address: address,
            is_forwarded: true,
            client_id: header.client_id.clone(),
            version: header.request_api_version,
            key: header.request_api_key,
            correlation_id: header.correlation_id,
            ..Self::new(
                self.node.clone(),
                self.listener.clone(),
                self.protocol,
                self.apis.clone(),
                self.ends,
                self.path.clone(),
            )
        };
        call.look_up_quotas();
        call
    }

    pub fn principal(&self) -> &Principal {
        &self.principal
    }

    /// For a hook, with the tenant whose turn it takes.
    pub(super) fn caller(&self) -> (Caller, &Arc<str>) {
        let (principal, tenant) = (self.principal.as_str().to_owned(), &self.standing.tenant.name);
        let client_id = self.client_id.as_ref().map(ToString::to_string);
        (Caller { principal, tenant: tenant.to_string(), address: self.client_address, client_id }, tenant)
    }

    pub fn set_principal(&mut self, principal: Principal) {
        self.principal = principal;
        self.allowances.forget();
    }

    /// Takes a place among the connections of the principal's tenant. An error says why there is none.
    pub fn take_seat(&mut self, principal: Principal) -> Result<(), String> {
        self.standing = Standing::of(&self.node, &principal);
        let (path, listener, software) = (self.path.clone(), self.listener.clone(), self.software.clone());
        let sitter = Sitter { path, listener, address: self.ends.1, principal, software };
        self.seat
            .insert(self.node.tenancy.seat(sitter, &self.standing)?)
            .note_client_id(self.client_id.as_deref());
        Ok(())
    }

    pub(crate) fn slice(&self) -> Option<Arc<Slice>> {
        self.standing.slice()
    }

    /// Nobody who has not logged in draws on a tenant's.
    pub fn budgets(&self) -> &Budgets {
        if self.seat.is_some() { &self.standing.budgets } else { &self.node.listeners.budgets }
    }

    pub fn is<R: wire::Request>(&self) -> bool {
        self.key == R::KEY
    }

    /// Takes up the next request, and gives its body.
    pub fn begin(&mut self, mut frame: Bytes, permit: Option<Permit>) -> Result<Bytes, Closed> {
        self.frame_bytes = frame.len();
        *self.charge.get_mut() = Charge { permit, parked: None };
        let header = wire::decode_request_header(&mut frame)?;
        (self.key, self.version) = (header.request_api_key, header.request_api_version);
        self.correlation_id = header.correlation_id;
        if self.client_id != header.client_id {
            self.client_id = header.client_id.map(|id| StrBytes::from_string(id.to_string()));
            self.allowances.forget();
            self.seat.iter().for_each(|seat| seat.note_client_id(self.client_id.as_deref()));
        }
        if let Some(seat) = &self.seat {
            seat.note_bytes([self.frame_bytes, 0]);
            if !self.node.tenancy.is_current(&self.standing) {
                let now = Standing::of(&self.node, &self.principal);
                if !is_same_place(&self.standing.tenant, &now.tenant) {
                    return Err(Closed::Reassigned);
                }
                self.standing = now;
            }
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
        self.end_frame(self.key, output);
        Ok(())
    }

    /// Appends a response that no handler made.
    pub fn respond(&self, response: &(impl Encodable + Outcome), output: &mut Output) -> Result<(), Closed> {
        output.begin_frame(self.correlation_id, self.key, self.version);
        self.apis.count_errors(self.key, response);
        output.encode(response, self.version)?;
        self.end_frame(self.key, output);
        Ok(())
    }

    pub(super) fn end_frame(&self, key: i16, output: &mut Output) {
        let bytes = output.end_frame();
        self.apis.route(key).meters.response_bytes.increment(bytes as u64);
        self.seat.iter().for_each(|seat| seat.note_bytes([0, bytes]));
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
        if charge.parked.is_none()
            && let Some(permit) = self.budgets().park(self.frame_bytes)
        {
            *charge = Charge { permit: Some(permit), parked: Some(Instant::now()) };
        }
        charge.parked.is_some()
    }

    pub fn is_parked(&self) -> bool {
        self.parked_since().is_some()
    }

    pub(crate) fn parked_since(&self) -> Option<Instant> {
        self.charge.lock().parked
    }

    pub(crate) fn key(&self) -> i16 {
        self.key
    }

    pub(super) fn tie(&self, tie: Tie) {
        let mut ties = self.ties.lock();
        ties.retain(|earlier| !earlier.is_loose());
        ties.push(tie);
    }
}
