//! Hosts with names and addresses, their ports, and the state of the links between them.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};
use std::time::Duration;

use klamm_actors::host::{Backlog, Connecting, Network, Pipe, Transport};
use klamm_config::Address;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

use super::connection::Connection;
use super::{Frame, Process, millis, one_in};

/// How soon a kernel repeats a handshake that got no answer.
const HANDSHAKE_RETRY: Duration = Duration::from_secs(1);

/// A node's host has the node's id. It prints as the host's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct HostId(pub u8);

/// The way from one host to another: for every connection, or for those that were made to one port.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Link {
    pub from: HostId,
    pub to: HostId,
    pub port: Option<u16>,
}

#[derive(Clone)]
pub struct Internet {
    state: Arc<Mutex<State>>,
    listener: Arc<dyn Fn(&Frame) + Send + Sync>,
}

#[derive(Default)]
struct State {
    usual_delay_ms: u64,
    hosts: BTreeMap<HostId, Host>,
    /// Once for each fault that cuts it.
    cuts: Vec<Link>,
    ports: BTreeMap<(HostId, u16), Weak<Port>>,
    connections: Vec<Weak<Connection>>,
}

#[derive(Default)]
struct Host {
    moves: u8,
    is_dark: bool,
    extra_delay_ms: u64,
    /// Until then its name resolves to this, or to nothing.
    stale_name: Option<(Instant, Option<Ipv4Addr>)>,
}

struct Interface(Internet, Arc<Process>);

type Arrival = (Box<dyn Pipe>, SocketAddr);

struct Port {
    process: Arc<Process>,
    address: SocketAddr,
    arrive: mpsc::UnboundedSender<Arrival>,
    arrivals: Mutex<mpsc::UnboundedReceiver<Arrival>>,
}

impl Internet {
    pub fn new(usual_delay_ms: u64, listener: impl Fn(&Frame) + Send + Sync + 'static) -> Self {
        Self {
            state: Arc::new(State { usual_delay_ms, ..State::default() }.into()),
            listener: Arc::new(listener),
        }
    }

    /// Powers the process's host up, if it was dark.
    pub fn attach(&self, process: &Arc<Process>) -> Network {
        self.state.lock().hosts.entry(process.host).or_default().is_dark = false;
        Network::Supplied(Arc::new(Interface(self.clone(), process.clone())))
    }

    /// Ends a dead process's connections: with a word to its peers, or without if its host has gone dark.
    pub fn detach(&self, process: &Arc<Process>, goes_dark: bool) {
        self.state.lock().hosts.entry(process.host).or_default().is_dark = goes_dark;
        for connection in self.connections() {
            for side in (0..2).filter(|&side| Arc::ptr_eq(&connection.processes[side], process)) {
                if goes_dark { connection.vanish(side) } else { connection.close(side) }
            }
        }
    }

    pub fn hosts(&self) -> Vec<HostId> {
        self.state.lock().hosts.keys().copied().collect()
    }

    pub fn address_of(&self, host: HostId) -> Ipv4Addr {
        Ipv4Addr::new(10, 0, self.state.lock().hosts.entry(host).or_default().moves, host.0)
    }

    /// Gives a host another address. Its name follows after `lag`.
    pub fn relocate(&self, host: HostId, lag: Duration) {
        let old = self.address_of(host);
        let mut state = self.state.lock();
        let host = state.hosts.entry(host).or_default();
        host.moves += 1;
        host.stale_name = Some((Instant::now() + lag, fastrand::bool().then_some(old)));
    }

    /// Holds back all that goes over these links.
    pub fn cut(&self, links: &[Link]) {
        self.state.lock().cuts.extend(links);
    }

    pub fn mend(&self, links: &[Link]) {
        for link in links {
            let cuts = &mut self.state.lock().cuts;
            cuts.swap_remove(cuts.iter().position(|cut| cut == link).expect("it was cut"));
        }
        self.connections().iter().for_each(|connection| connection.wake());
    }

    pub fn slow_down(&self, host: HostId, extra_delay_ms: u64) {
        self.state.lock().hosts.entry(host).or_default().extra_delay_ms = extra_delay_ms;
    }

    /// Resets about half of a host's connections.
    pub fn reset_some(&self, host: HostId) {
        let touches_it = |connection: &Arc<Connection>| connection.processes.iter().any(|it| it.host == host);
        self.connections().into_iter().filter(touches_it).filter(|_| one_in(2)).for_each(|it| it.reset());
    }

    pub(super) fn is_cut(&self, from: HostId, to: HostId, port: u16) -> bool {
        self.state
            .lock()
            .cuts
            .iter()
            .any(|cut| cut.from == from && cut.to == to && cut.port.is_none_or(|cut| cut == port))
    }

    pub(super) fn delay(&self, from: HostId, to: HostId) -> Duration {
        let state = self.state.lock();
        let extra_ms = state.hosts[&from].extra_delay_ms + state.hosts[&to].extra_delay_ms;
        match from == to {
            true => millis(0..2),
            false if one_in(200) => millis(0..400),
            false => millis(0..state.usual_delay_ms + extra_ms + 1),
        }
    }

    pub(super) fn answers_at(&self, address: Ipv4Addr) -> bool {
        let [_, _, moves, host] = address.octets();
        self.state.lock().hosts.get(&HostId(host)).is_some_and(|host| host.moves == moves && !host.is_dark)
    }

    pub(super) fn overhear(&self, frame: &Frame) {
        (self.listener)(frame);
    }

    fn connections(&self) -> Vec<Arc<Connection>> {
        let connections = &mut self.state.lock().connections;
        connections.retain(|connection| connection.strong_count() > 0);
        connections.iter().filter_map(Weak::upgrade).collect()
    }

    fn resolve(&self, name: &str) -> Option<Ipv4Addr> {
        let Some(number) = name.strip_prefix("host-") else { return name.parse().ok() };
        let host = HostId(number.parse().ok()?);
        let stale = self.state.lock().hosts.get(&host)?.stale_name;
        match stale {
            Some((until, stale)) if Instant::now() < until => stale,
            _ => Some(self.address_of(host)),
        }
    }

    async fn connect(self, process: Arc<Process>, name: Address) -> io::Result<Box<dyn Pipe>> {
        sleep(millis(1..3)).await;
        let address =
            self.resolve(&name.host).ok_or_else(|| io::Error::other("the name does not resolve"))?;
        let (from, to) = (process.host, HostId(address.octets()[3]));
        sleep(self.delay(from, to) + self.delay(to, from)).await;
        while !process.is_alive()
            || !self.answers_at(address)
            || self.is_cut(from, to, name.port)
            || self.is_cut(to, from, name.port)
        {
            sleep(HANDSHAKE_RETRY).await;
        }
        let port = self.state.lock().ports.get(&(to, name.port)).and_then(Weak::upgrade);
        let port = port.filter(|port| port.process.is_alive()).ok_or(ErrorKind::ConnectionRefused)?;
        let own = self.address_of(from);
        let connection =
            Connection::between(self.clone(), [process, port.process.clone()], [own, address], name.port);
        self.state.lock().connections.push(Arc::downgrade(&connection));
        let arrival: Arrival = (Box::new(connection.end(1)), (own, fastrand::u16(32_768..)).into());
        port.arrive.send(arrival).map_err(|_| ErrorKind::ConnectionRefused)?;
        Ok(Box::new(connection.end(0)))
    }
}

impl Transport for Interface {
    fn listen(&self, _: &str, port: u16) -> io::Result<Arc<dyn Backlog>> {
        let (Self(internet, process), (arrive, arrivals)) = (self, mpsc::unbounded_channel());
        let address = (internet.address_of(process.host), port).into();
        let open = Arc::new(Port { process: process.clone(), address, arrive, arrivals: arrivals.into() });
        internet.state.lock().ports.insert((process.host, port), Arc::downgrade(&open));
        Ok(open)
    }

    fn connect(&self, address: &Address) -> Connecting {
        Box::pin(self.0.clone().connect(self.1.clone(), address.clone()))
    }
}

impl Backlog for Port {
    fn address(&self) -> SocketAddr {
        self.address
    }

    fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<io::Result<Arrival>> {
        self.arrivals.lock().poll_recv(cx).map(|arrival| Ok(arrival.expect("the port holds a sender")))
    }
}

impl fmt::Display for HostId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "host-{}", self.0)
    }
}
