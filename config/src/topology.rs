//! A node's roles, directories, listeners and quorum, checked against each other.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::PathBuf;

use klamm_protocol::NodeId;

use crate::advice::quoted;
use crate::broker::{
    ADVERTISED_LISTENERS, CONTROLLER_LISTENER_NAMES, CONTROLLER_QUORUM_AUTO_JOIN_ENABLE,
    CONTROLLER_QUORUM_BOOTSTRAP_SERVERS, CONTROLLER_QUORUM_VOTERS, EARLY_START_LISTENERS,
    INTER_BROKER_LISTENER_NAME, LISTENER_SECURITY_PROTOCOL_MAP, LISTENERS, LOG_DIR, LOG_DIRS,
    METADATA_LOG_DIR, NODE_ID, PROCESS_ROLES, SECURITY_INTER_BROKER_PROTOCOL,
};
use crate::consistency::{Conflict, conflict};
use crate::definition::Setting;
use crate::endpoint::{Address, Listener, SecurityProtocol, Voter, split_listener, split_peer, split_voter};
use crate::layers::{Layer, Values};
use crate::value::trim;

pub(crate) struct Topology {
    pub node_id: NodeId,
    pub is_broker: bool,
    pub is_controller: bool,
    pub log_dirs: Vec<PathBuf>,
    pub metadata_log_dir: PathBuf,
    pub listeners: Vec<Listener>,
    pub advertised: Vec<Listener>,
    pub protocols: BTreeMap<String, SecurityProtocol>,
    pub inter_broker_listener: String,
    pub voters: Vec<Voter>,
    pub bootstrap_controllers: Vec<Address>,
}

/// What it takes to read a listener.
struct ListenerNames {
    controllers: Vec<String>,
    protocols: BTreeMap<String, SecurityProtocol>,
}

impl Topology {
    pub(crate) fn of(values: &Values, written: &Layer, is_standalone: bool) -> Result<Self, Conflict> {
        let roles = values.get(&PROCESS_ROLES);
        let names = ListenerNames::of(values, written)?;
        let log_dirs = log_dirs(values)?;
        let mut topology = Self {
            node_id: NodeId(values.get(&NODE_ID)),
            is_broker: roles.iter().any(|role| role == "broker"),
            is_controller: roles.iter().any(|role| role == "controller"),
            metadata_log_dir: match values.get(&METADATA_LOG_DIR) {
                Some(path) => absolute(&METADATA_LOG_DIR, &path)?,
                None => log_dirs[0].clone(),
            },
            log_dirs,
            listeners: names.read(&LISTENERS, &values.get(&LISTENERS))?,
            advertised: Vec::new(),
            protocols: names.protocols.clone(),
            inter_broker_listener: inter_broker_listener(values, written)?,
            voters: items(values, &CONTROLLER_QUORUM_VOTERS, "ID@HOST:PORT", split_voter)?,
            bootstrap_controllers: items(
                values,
                &CONTROLLER_QUORUM_BOOTSTRAP_SERVERS,
                "HOST:PORT",
                split_peer,
            )?,
        };
        topology.check_ports()?;
        topology.check_roles(values, &names)?;
        topology.advertise(values, &names)?;
        if is_standalone && topology.voters.is_empty() && topology.bootstrap_controllers.is_empty() {
            let own = topology.advertised.iter().find(|listener| listener.is_controller);
            let id = topology.node_id;
            topology.voters.extend(own.map(|own| Voter { id, host: own.host.clone(), port: own.port }));
        }
        topology.check_quorum()?;
        Ok(topology)
    }

    /// Two listeners may share a port only as an IPv4 and an IPv6 address.
    fn check_ports(&self) -> Result<(), Conflict> {
        let is_v4 = |listener: &Listener| listener.host.parse::<IpAddr>().ok().map(|ip| ip.is_ipv4());
        let clash = |a: &Listener, b: &Listener| {
            a.port != 0 && a.port == b.port && is_v4(a).zip(is_v4(b)).is_none_or(|(a, b)| a == b)
        };
        match repeated(&self.listeners, clash) {
            Some(twin) => conflict(&LISTENERS, format!("has port {} twice. Give each its own.", twin.port)),
            None => Ok(()),
        }
    }

    fn check_roles(&self, values: &Values, names: &ListenerNames) -> Result<(), Conflict> {
        let listens_on = |name: &String| self.listeners.iter().any(|listener| listener.name == *name);
        for name in &names.controllers {
            if self.is_controller && !listens_on(name) {
                let fault = format!("has {}, which listeners lacks. Add it there.", quoted(name));
                return conflict(&CONTROLLER_LISTENER_NAMES, fault);
            }
            if !self.is_controller && listens_on(name) {
                let fault =
                    format!("has the controller listener {name}, but process.roles lacks controller.");
                return conflict(&LISTENERS, fault);
            }
            names.protocol(&CONTROLLER_LISTENER_NAMES, name)?;
        }
        match self.listeners.iter().find(|listener| !listener.is_controller) {
            Some(Listener { name, .. }) if !self.is_broker => {
                let fault =
                    format!("has {name}, but without the broker role all must be controller listeners.");
                return conflict(&LISTENERS, fault);
            }
            None if self.is_broker => {
                return conflict(&LISTENERS, "has only controller listeners. Add one for clients.");
            }
            _ => {}
        }
        if let Some(name) = values.get(&INTER_BROKER_LISTENER_NAME)
            && names.controllers.contains(&self.inter_broker_listener)
        {
            return conflict(
                &INTER_BROKER_LISTENER_NAME,
                format!("is {}, a controller listener.", quoted(&name)),
            );
        }
        if let Some(name) = values.get(&EARLY_START_LISTENERS).iter().flatten().find(|name| !listens_on(name))
        {
            return conflict(&EARLY_START_LISTENERS, format!("has {}, which listeners lacks.", quoted(name)));
        }
        if !self.is_controller && values.get(&CONTROLLER_QUORUM_AUTO_JOIN_ENABLE) {
            return conflict(&CONTROLLER_QUORUM_AUTO_JOIN_ENABLE, "is true, but only a controller can join.");
        }
        Ok(())
    }

    fn advertise(&mut self, values: &Values, names: &ListenerNames) -> Result<(), Conflict> {
        let given = values.get(&ADVERTISED_LISTENERS).map(|all| names.read(&ADVERTISED_LISTENERS, &all));
        let given = given.transpose()?;
        let for_clients = given.as_ref().unwrap_or(&self.listeners).iter();
        let mut advertised: Vec<_> =
            for_clients.filter(|l| self.is_broker && !l.is_controller).cloned().collect();
        if self.is_broker {
            self.check_broker_listeners(&advertised, values)?;
        }
        for (position, name) in names.controllers.iter().enumerate().filter(|_| self.is_controller) {
            let named = |listeners: &[Listener]| listeners.iter().find(|l| l.name == *name).cloned();
            let own = || named(&self.listeners).map(|bound| self.reachable(bound, position == 0));
            advertised.extend(given.as_deref().and_then(named).or_else(own));
        }
        for listener in &mut advertised {
            if listener.host == "0.0.0.0" {
                let key = if given.is_some() { ADVERTISED_LISTENERS.name() } else { LISTENERS.name() };
                let message = format!(
                    "{key} would advertise {listener}, which nobody can connect to. \
                     Give {} an address that clients can reach in advertised.listeners.",
                    listener.name
                );
                return Err((key, message));
            }
            if listener.host.is_empty() {
                listener.host = rustix::system::uname().nodename().to_string_lossy().into_owned();
            }
        }
        self.advertised = advertised;
        Ok(())
    }

    fn check_broker_listeners(&self, advertised: &[Listener], values: &Values) -> Result<(), Conflict> {
        if let Some(stray) = advertised.iter().find(|a| self.listeners.iter().all(|l| l.name != a.name)) {
            return conflict(&ADVERTISED_LISTENERS, format!("has {}, which listeners lacks.", stray.name));
        }
        let Some(first) = advertised.first() else {
            return conflict(&ADVERTISED_LISTENERS, "has only controller listeners. Add one for clients.");
        };
        if advertised.iter().any(|listener| listener.name == self.inter_broker_listener) {
            return Ok(());
        }
        let verb = if values.get(&INTER_BROKER_LISTENER_NAME).is_some() { "is" } else { "defaults to" };
        let name = quoted(&self.inter_broker_listener);
        let fault =
            format!("{verb} {name}, which is not advertised. Name one that is, such as {}.", first.name);
        conflict(&INTER_BROKER_LISTENER_NAME, fault)
    }

    /// A controller listener on every interface is reached as the voters say, or else by the host's name.
    fn reachable(&self, bound: Listener, is_first: bool) -> Listener {
        if !matches!(bound.host.as_str(), "" | "0.0.0.0") {
            return bound;
        }
        match self.voters.iter().find(|voter| is_first && voter.id == self.node_id) {
            Some(voter) => Listener { host: voter.host.clone(), port: voter.port, ..bound },
            None => Listener { host: String::new(), ..bound },
        }
    }

    fn check_quorum(&self) -> Result<(), Conflict> {
        let id = self.node_id;
        let is_voter = self.voters.iter().any(|voter| voter.id == id);
        let fault = if let Some(twin) = repeated(&self.voters, |a, b| a.id == b.id) {
            format!("has node {} twice.", twin.id)
        } else if self.voters.is_empty() && self.bootstrap_controllers.is_empty() {
            "or controller.quorum.bootstrap.servers must say where the controllers are.".to_owned()
        } else if self.is_controller && !is_voter && !self.voters.is_empty() {
            format!("lacks this controller, whose node.id is {id}.")
        } else if !self.is_controller && is_voter {
            format!(
                "has this node, {id}, but process.roles lacks controller. Give the broker another node.id."
            )
        } else {
            return Ok(());
        };
        conflict(&CONTROLLER_QUORUM_VOTERS, fault)
    }
}

impl ListenerNames {
    fn of(values: &Values, written: &Layer) -> Result<Self, Conflict> {
        let controllers: Vec<_> =
            values.get(&CONTROLLER_LISTENER_NAMES).iter().map(|n| n.to_uppercase()).collect();
        let mut protocols = BTreeMap::new();
        for pair in values.get(&LISTENER_SECURITY_PROTOCOL_MAP).split_terminator(',') {
            let read = |(name, protocol)| Some((trim(name), SecurityProtocol::from_name(trim(protocol))?));
            let Some((name, protocol)) = pair.rsplit_once(':').and_then(read) else {
                let expected = "NAME:PLAINTEXT, NAME:SSL, NAME:SASL_PLAINTEXT or NAME:SASL_SSL";
                let fault = format!("has {}, which is not {expected}.", quoted(pair));
                return conflict(&LISTENER_SECURITY_PROTOCOL_MAP, fault);
            };
            if protocols.insert(name.to_uppercase(), protocol).is_some() {
                return conflict(&LISTENER_SECURITY_PROTOCOL_MAP, format!("has {} twice.", quoted(name)));
            }
        }
        // Beside a secured listener, a controller listener is never open by default.
        let is_secured =
            |name: &str| protocols.get(name).is_some_and(|it| *it != SecurityProtocol::Plaintext);
        let listeners = values.get(&LISTENERS).into_iter().filter_map(|item| Some(split_listener(&item)?.0));
        let has_secured = listeners.chain(controllers.clone()).any(|name| is_secured(&name));
        if !has_secured && !written.0.contains_key(LISTENER_SECURITY_PROTOCOL_MAP.name()) {
            for name in &controllers {
                protocols.entry(name.clone()).or_insert(SecurityProtocol::Plaintext);
            }
        }
        Ok(Self { controllers, protocols })
    }

    fn read<T>(&self, setting: &Setting<T>, items: &[String]) -> Result<Vec<Listener>, Conflict> {
        let read = |item: &String| {
            let Some((name, Address { host, port })) = split_listener(item) else {
                let fault =
                    format!("has {}, which is not NAME://HOST:PORT with a port up to 65535.", quoted(item));
                return conflict(setting, fault);
            };
            let security_protocol = self.protocol(setting, &name)?;
            Ok(Listener {
                is_controller: self.controllers.contains(&name),
                name,
                host,
                port,
                security_protocol,
            })
        };
        let listeners = items.iter().map(read).collect::<Result<Vec<_>, _>>()?;
        match repeated(&listeners, |a, b| a.name == b.name) {
            Some(twin) => conflict(setting, format!("has {} twice. Give each its own name.", twin.name)),
            None => Ok(listeners),
        }
    }

    fn protocol<T>(&self, setting: &Setting<T>, name: &str) -> Result<SecurityProtocol, Conflict> {
        let fault = "which has no protocol. Add it to listener.security.protocol.map.";
        self.protocols
            .get(name)
            .copied()
            .map_or_else(|| conflict(setting, format!("has {}, {fault}", quoted(name))), Ok)
    }
}

fn inter_broker_listener(values: &Values, written: &Layer) -> Result<String, Conflict> {
    match values.get(&INTER_BROKER_LISTENER_NAME) {
        Some(_) if written.0.contains_key(SECURITY_INTER_BROKER_PROTOCOL.name()) => conflict(
            &SECURITY_INTER_BROKER_PROTOCOL,
            "and inter.broker.listener.name are both set. Keep one.",
        ),
        Some(name) => Ok(name.to_uppercase()),
        None => Ok(values.get(&SECURITY_INTER_BROKER_PROTOCOL)),
    }
}

fn log_dirs(values: &Values) -> Result<Vec<PathBuf>, Conflict> {
    fn read<T>(setting: &Setting<T>, paths: &[String]) -> Result<Vec<PathBuf>, Conflict> {
        let paths = paths.iter().map(|path| absolute(setting, path)).collect::<Result<Vec<_>, _>>()?;
        match repeated(&paths, |a, b| a == b) {
            Some(twin) => conflict(setting, format!("has {twin:?} twice.")),
            None => Ok(paths),
        }
    }
    match values.get(&LOG_DIRS) {
        Some(paths) => read(&LOG_DIRS, &paths),
        None => read(&LOG_DIR, &values.get(&LOG_DIR)),
    }
}

fn absolute<T>(setting: &Setting<T>, path: &str) -> Result<PathBuf, Conflict> {
    match std::path::absolute(path) {
        Ok(path) => Ok(path.components().collect()),
        Err(error) => conflict(setting, format!("has {}, which is not a path: {error}.", quoted(path))),
    }
}

fn items<T>(
    values: &Values,
    setting: &Setting<Vec<String>>,
    form: &str,
    read: fn(&str) -> Option<T>,
) -> Result<Vec<T>, Conflict> {
    let read = |item: &String| match read(item) {
        Some(item) => Ok(item),
        None => conflict(setting, format!("has {}, which is not {form}.", quoted(item))),
    };
    values.get(setting).iter().map(read).collect()
}

/// The first item that is the same as an earlier one.
fn repeated<T>(items: &[T], same: impl Fn(&T, &T) -> bool) -> Option<&T> {
    items
        .iter()
        .enumerate()
        .find(|(at, item)| items[..*at].iter().any(|earlier| same(earlier, item)))
        .map(|(_, item)| item)
}
