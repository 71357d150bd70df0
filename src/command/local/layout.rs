//! The ports, files and settings of a cluster on this machine.

use std::net::{Ipv4Addr, SocketAddrV4, TcpListener};
use std::path::{Path, PathBuf};
use std::{fs, io};

use klamm_config::{Settings, Sources};

use crate::command::failure::Failure;
use crate::command::process;
use crate::loopback::{self, COPIES};

/// Keeps each range of ports within ten, and is more than one machine has use for.
pub const MAX_NODES: u16 = 9;
pub const DATA_DIR: &str = "klamm-data";
/// Holds the number of nodes that the data was made for: the voters and the replicas depend on it.
const COUNT_FILE: &str = "local-cluster-nodes";

const FIRST_CLIENT_PORT: u16 = 9092;
const FIRST_CONTROLLER_PORT: u16 = 9192;
const FIRST_ADMIN_PORT: u16 = 9404;

/// What tells the nodes apart or joins them, and so cannot have one value from the user for all.
const RESERVED_KEYS: [&str; 13] = [
    "node.id",
    "broker.id",
    "process.roles",
    "listeners",
    "advertised.listeners",
    "controller.listener.names",
    "inter.broker.listener.name",
    "controller.quorum.voters",
    "controller.quorum.bootstrap.servers",
    "log.dir",
    "log.dirs",
    "metadata.log.dir",
    "klamm.admin.listener",
];

/// Node `id` of `count`, counted from 1.
#[derive(Clone, Copy)]
pub struct Seat {
    pub id: u16,
    count: u16,
}

impl Seat {
    pub fn all(count: u16) -> impl Iterator<Item = Self> {
        (1..=count).map(move |id| Self { id, count })
    }

    pub fn clients(self) -> SocketAddrV4 {
        self.address(FIRST_CLIENT_PORT)
    }

    pub fn admin(self) -> SocketAddrV4 {
        self.address(FIRST_ADMIN_PORT)
    }

    pub fn settings_file(self) -> PathBuf {
        self.folder().join("server.properties")
    }

    pub fn log_file(self) -> PathBuf {
        self.folder().join("klamm.log")
    }

    /// Whether the others serve on while any one node is down.
    pub fn can_be_lost(self) -> bool {
        usize::from(self.count) >= COPIES
    }

    /// What the node will run with, so that a mistake is reported once and before anything is written.
    pub fn settings(self, overrides: &[String]) -> Result<Settings, Failure> {
        let own = Sources::standalone().with_overrides(&self.lines())?;
        Ok(own.with_environment(process::variables()).with_overrides(overrides)?.load()?)
    }

    /// Or another program's answer on the admin port could be taken for the node's.
    pub fn check_ports(self) -> Result<(), Failure> {
        for address in [Some(self.clients()), self.controller(), Some(self.admin())].into_iter().flatten() {
            TcpListener::bind(address).map_err(|error| {
                let id = self.id;
                Failure::Local(format!(
                    "node {id} cannot listen on {address}: {error}. Is Klamm or Kafka running already?"
                ))
            })?;
        }
        Ok(())
    }

    /// Writes its settings, and empties its log.
    pub fn prepare(self) -> Result<(), Failure> {
        let text =
            format!("# `klamm start --nodes` writes this at each start.\n{}\n", self.lines().join("\n"));
        write(&self.settings_file(), &text)?;
        write(&self.log_file(), "")
    }

    fn controller(self) -> Option<SocketAddrV4> {
        (usize::from(self.id) <= COPIES).then(|| self.address(FIRST_CONTROLLER_PORT))
    }

    fn address(self, first_port: u16) -> SocketAddrV4 {
        SocketAddrV4::new(Ipv4Addr::LOCALHOST, first_port + self.id - 1)
    }

    /// Not `node-1`, which would pass for a partition.
    fn folder(self) -> PathBuf {
        Path::new(DATA_DIR).join(format!("node{}", self.id))
    }

    fn lines(self) -> Vec<String> {
        let controllers: Vec<_> =
            Self::all(self.count).map(|seat| seat.address(FIRST_CONTROLLER_PORT)).collect();
        let joining = loopback::settings(usize::from(self.id - 1), self.clients(), &controllers);
        let own = [
            "controller.listener.names=CONTROLLER".to_owned(),
            format!("log.dirs={}", self.folder().join("data").display()),
            format!("klamm.admin.listener={}", self.admin()),
            "group.initial.rebalance.delay.ms=0".to_owned(),
            "broker.heartbeat.interval.ms=300".to_owned(),
            // The nodes stop together, which leaves nobody to hand anything over to.
            "controlled.shutdown.enable=false".to_owned(),
        ];
        joining.iter().map(|(key, value)| format!("{key}={value}")).chain(own).collect()
    }
}

pub fn refuse_reserved_keys(overrides: &[String]) -> Result<(), Failure> {
    let variables: Vec<_> = process::variables().map(|(name, _)| name).collect();
    for key in RESERVED_KEYS {
        let variable = format!("KAFKA_{}", key.to_uppercase().replace('.', "_"));
        let is_overridden = overrides.iter().any(|text| text.split('=').next().map(str::trim) == Some(key));
        let source = match is_overridden {
            true => "--override".to_owned(),
            false if variables.contains(&variable) => format!("${variable}"),
            false => continue,
        };
        return Err(Failure::Usage(format!(
            "{source} sets {key}, which --nodes chooses for each node. To choose it yourself, \
             give each node a file of its own."
        )));
    }
    Ok(())
}

/// Refuses a folder whose data was made for another number of nodes.
pub fn check_count(folder: &Path, count: u16) -> Result<(), Failure> {
    let path = folder.join(COUNT_FILE);
    let made_for = match fs::read_to_string(&path) {
        Ok(text) => text.trim().parse().map_err(|_| {
            Failure::Local(format!("{path:?} should hold the number of nodes that the data was made for."))
        })?,
        Err(_) if folder.join("meta.properties").exists() => 1,
        Err(_) => count,
    };
    let (what, command) = match made_for {
        _ if made_for == count => return Ok(()),
        1 => ("a single node".to_owned(), "klamm start".to_owned()),
        _ => (format!("a cluster of {made_for} nodes"), format!("klamm start --nodes {made_for}")),
    };
    Err(Failure::Local(format!(
        "{folder:?} holds the data of {what}. Run `{command}`, or start afresh in another folder."
    )))
}

pub fn record_count(count: u16) -> Result<(), Failure> {
    let path = Path::new(DATA_DIR).join(COUNT_FILE);
    if path.exists() { Ok(()) } else { write(&path, &format!("{count}\n")) }
}

fn write(path: &Path, text: &str) -> Result<(), Failure> {
    let attempt = || -> io::Result<()> {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        fs::write(path, text)
    };
    attempt().map_err(|error| Failure::Local(format!("cannot write {path:?}: {error}")))
}

#[cfg(test)]
mod tests {
    use klamm_config::broker;

    use super::*;

    #[test]
    fn every_node_of_every_count_has_settings_without_a_warning_and_on_loopback_alone() {
        for seat in (2..=MAX_NODES).flat_map(Seat::all) {
            let settings = Sources::standalone().with_overrides(&seat.lines()).unwrap().load().unwrap();
            assert!(settings.warnings().is_empty(), "{:?}", settings.warnings());
            assert!(settings.listeners().iter().all(|listener| listener.host == "127.0.0.1"));
            assert_eq!(settings.voters().len(), usize::from(seat.count.min(3)));
            assert_eq!(settings.is_controller(), seat.id <= 3);
        }
    }

    #[test]
    fn two_nodes_can_hold_the_topics_of_transactions_and_share_groups() {
        for seat in Seat::all(2) {
            let settings = Sources::standalone().with_overrides(&seat.lines()).unwrap().load().unwrap();
            assert_eq!(settings.get(&broker::TRANSACTION_STATE_LOG_REPLICATION_FACTOR), 2);
            assert_eq!(settings.get(&broker::SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR), 2);
        }
    }
}
