//! The listening sockets. They belong to the node, so that a restart cannot lose a port.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use klamm_config::{Listener, SecurityProtocol, Settings, broker};
use rustix::net::{AddressFamily, SocketFlags, SocketType, sockopt};

use super::Budgets;
use super::admission::Admission;
use super::frames::Timeouts;
use super::rates::Rates;
use crate::Node;
use crate::api::{Apis, Call};
use crate::host::{Network, Port};
use crate::sizing::Sizing;
use crate::telemetry::Meters;

/// A time-out that is turned off is this long, which no clock overflows on.
const FOREVER: Duration = Duration::from_secs(365 * 24 * 60 * 60);

pub struct Listeners {
    pub(crate) budgets: Arc<Budgets>,
    pub(super) admission: Arc<Admission>,
    pub(super) rates: Rates,
    pub(super) endpoints: Vec<Arc<Endpoint>>,
}

pub(super) struct Endpoint {
    pub name: Arc<str>,
    pub is_controller: bool,
    pub protocol: SecurityProtocol,
    pub socket: Port,
    pub address: SocketAddr,
    pub apis: Arc<Apis>,
    pub timeouts: Timeouts,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {}:{} for {}: {cause}. Stop what uses that address, or change `listeners`.", listener.host, listener.port, listener.name)]
pub struct ListenError {
    listener: Listener,
    cause: io::Error,
}

impl Listeners {
    pub(crate) fn bind(
        network: &Network,
        settings: &Settings,
        sizing: &Sizing,
        meters: &Arc<Meters>,
    ) -> Result<Self, ListenError> {
        let timeout = |ms: i64| u64::try_from(ms).map_or(FOREVER, Duration::from_millis).min(FOREVER);
        let timeouts = Timeouts {
            idle: timeout(settings.get(&broker::CONNECTIONS_MAX_IDLE_MS)),
            rest_of_frame: timeout(settings.get(&broker::KLAMM_REQUEST_READ_TIMEOUT_MS)),
        };
        let endpoints = settings.listeners().iter().map(|listener| {
            let bound = match network {
                Network::Os => bind(listener, settings).map(Port::Tcp),
                Network::Supplied(transport) => {
                    transport.listen(&listener.host, listener.port).map(Port::Supplied)
                }
            };
            let bound = bound.and_then(|socket| Ok((socket.address()?, socket)));
            let (address, socket) =
                bound.map_err(|cause| ListenError { listener: listener.clone(), cause })?;
            let Listener { name, is_controller, .. } = listener;
            let apis = if *is_controller {
                Apis::of_controller(meters)
            } else {
                Apis::of_broker(meters, settings.get(&broker::KLAMM_CLIENT_TELEMETRY))
            }
            .into();
            Ok(Arc::new(Endpoint {
                name: (**name).into(),
                is_controller: *is_controller,
                protocol: settings.of_listener(name).protocol(),
                socket,
                address,
                apis,
                timeouts,
            }))
        });
        Ok(Self {
            budgets: Budgets::new(settings, sizing).into(),
            admission: Arc::default(),
            rates: Rates::default(),
            endpoints: endpoints.collect::<Result<_, _>>()?,
        })
    }

    /// Where the listener of that name is bound.
    pub fn address_of(&self, name: &str) -> Option<SocketAddr> {
        self.endpoints.iter().find(|endpoint| *endpoint.name == *name).map(|endpoint| endpoint.address)
    }

    /// As if a broker had connected to itself.
    pub(crate) fn own_call(&self, node: &Arc<Node>) -> Call {
        let settings = node.settings();
        let endpoint = self.endpoints.iter().find(|it| *it.name == *settings.inter_broker_listener_name());
        let Endpoint { name, protocol, apis, address, .. } =
            &**endpoint.expect("a broker listens for its peers");
        Call::new(node.clone(), name.clone(), *protocol, apis.clone(), (*address, *address), name.clone())
            .into_own()
    }

    /// The port to tell others of. In the settings, 0 stands for the one that the system chose.
    pub fn advertised_port(&self, advertised: &Listener) -> u16 {
        match advertised.port {
            0 => self.address_of(&advertised.name).map_or(0, |address| address.port()),
            port => port,
        }
    }
}

fn bind(listener: &Listener, settings: &Settings) -> io::Result<TcpListener> {
    let on = |address: SocketAddr| {
        let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
        let socket = rustix::net::socket_with(
            family,
            SocketType::STREAM,
            SocketFlags::CLOEXEC | SocketFlags::NONBLOCK,
            None,
        )?;
        sockopt::set_socket_reuseaddr(&socket, true)?;
        if listener.host.is_empty() && address.is_ipv6() {
            sockopt::set_ipv6_v6only(&socket, false)?;
        }
        // Accepted sockets inherit all of these. The kernel tunes sizes that nobody chose, but see `send_buffer`.
        sockopt::set_tcp_nodelay(&socket, true)?;
        sockopt::set_socket_keepalive(&socket, true)?;
        let chosen =
            |setting| usize::try_from(settings.get::<i32>(setting)).ok().filter(|_| settings.is_set(setting));
        if let Some(bytes) = chosen(&broker::SOCKET_SEND_BUFFER_BYTES) {
            sockopt::set_socket_send_buffer_size(&socket, bytes)?;
        }
        if let Some(bytes) = chosen(&broker::SOCKET_RECEIVE_BUFFER_BYTES) {
            sockopt::set_socket_recv_buffer_size(&socket, bytes)?;
        }
        rustix::net::bind(&socket, &address)?;
        rustix::net::listen(
            &socket,
            chosen(&broker::SOCKET_LISTEN_BACKLOG_SIZE).map_or(i32::MAX, |size| size as i32),
        )?;
        Ok::<_, io::Error>(TcpListener::from(socket))
    };
    if listener.host.is_empty() {
        return on((Ipv6Addr::UNSPECIFIED, listener.port).into())
            .or_else(|_| on((Ipv4Addr::UNSPECIFIED, listener.port).into()));
    }
    // Like Java, prefer IPv4 for a name such as `localhost`.
    let addresses = (listener.host.as_str(), listener.port).to_socket_addrs()?;
    on(addresses.min_by_key(SocketAddr::is_ipv6).ok_or(io::ErrorKind::AddrNotAvailable)?)
}
