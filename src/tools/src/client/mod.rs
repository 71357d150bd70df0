//! A small blocking client of any Kafka.

mod connection;
mod groups;
mod login;
mod metadata;
mod offsets;
mod settings;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::Args;
use klamm_config::limits::tools::{ATTEMPTS_PER_TIMEOUT, RETRY_DELAY};
use klamm_config::{Address, ClientSettings};
use klamm_protocol::messages::{FindCoordinatorRequest, MetadataRequest};
use klamm_protocol::wire::{Request, StrBytes};

pub use self::connection::Connection;
use self::connection::Dialler;
pub use self::groups::assigned_partitions;
pub use self::metadata::{Broker, Partition, Topic, broker_ids, by_topic, partition_of};
pub use self::settings::{DEFAULT_SOURCE, FILE_SOURCE, GROUP_SOURCE, Resource, is_klamm, source_name};
use crate::failure::{Failure, check_said};
use crate::terminal::remark;

const DEFAULT_BOOTSTRAP: &str = "127.0.0.1:9092";

/// The cluster that a command calls.
#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct Target {
    /// Brokers to begin with [default: the file's bootstrap.servers, or 127.0.0.1:9092].
    #[arg(short, long, global = true, value_name = "HOST:PORT,...", env = "KLAMM_BOOTSTRAP_SERVER")]
    bootstrap_server: Option<String>,
    /// A Kafka client's properties file, for TLS and SASL.
    #[arg(short = 'F', long, global = true, value_name = "FILE", env = "KLAMM_COMMAND_CONFIG")]
    command_config: Option<PathBuf>,
    /// How long to wait for an answer, and to try again after errors that may pass.
    #[arg(long, global = true, value_name = "SECONDS", default_value_t = 30)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=86_400))]
    timeout: u32,
}

pub struct Client {
    dialler: Arc<Dialler>,
    bootstrap: Vec<Address>,
    connections: HashMap<Address, Connection>,
    /// As of the last metadata.
    brokers: Vec<Broker>,
    controller: i32,
    /// Whether any broker has answered. Until one has, a wrong address is likelier than a fault that will pass.
    has_reached: bool,
}

/// Who coordinates.
#[derive(Clone, Copy)]
pub enum Key<'a> {
    Group(&'a str),
    Transaction(&'a str),
}

impl Client {
    pub fn open(target: &Target) -> Result<Self, Failure> {
        let settings = read_settings(target.command_config.as_deref())?;
        let bootstrap = match &target.bootstrap_server {
            None if !settings.bootstrap_servers.is_empty() => settings.bootstrap_servers.clone(),
            given => Address::parse_list(given.as_deref().unwrap_or(DEFAULT_BOOTSTRAP))
                .map_err(|fault| Failure::usage(format!("In --bootstrap-server, {fault}.")))?,
        };
        let dialler = Dialler::new(&settings, Duration::from_secs(target.timeout.into()))?;
        Ok(Self::new(dialler.into(), bootstrap, false))
    }

    /// Another, with connections of its own.
    pub fn fork(&self) -> Self {
        Self::new(self.dialler.clone(), self.bootstrap.clone(), self.has_reached)
    }

    fn new(dialler: Arc<Dialler>, bootstrap: Vec<Address>, has_reached: bool) -> Self {
        Self {
            dialler,
            bootstrap,
            connections: HashMap::new(),
            brokers: Vec::new(),
            controller: -1,
            has_reached,
        }
    }

    /// For the `timeout_ms` of a request.
    pub fn timeout_ms(&self) -> i32 {
        self.dialler.timeout.as_millis() as i32
    }

    /// The same for Produce and ListOffsets, which are asked again.
    pub fn attempt_ms(&self) -> i32 {
        self.timeout_ms() / ATTEMPTS_PER_TIMEOUT as i32
    }

    /// The name that it logs in with, if that is by password.
    pub fn user_name(&self) -> Option<&str> {
        self.dialler.user_name()
    }

    /// Makes attempts until one succeeds, fails for good, or the time is up.
    pub fn persist<T>(
        &mut self,
        mut attempt: impl FnMut(&mut Self) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let deadline = Instant::now() + self.dialler.timeout;
        loop {
            match attempt(self) {
                Err(failure) if failure.may_pass() && self.has_reached && Instant::now() < deadline => {
                    self.brokers.clear();
                    std::thread::sleep(RETRY_DELAY);
                }
                Err(failure) if failure.may_pass() => return Err(failure.lasting()),
                outcome => return outcome,
            }
        }
    }

    /// Asks any broker, until `read` accepts the response.
    pub fn ask<R: Request, T>(
        &mut self,
        request: &R,
        mut read: impl FnMut(R::Response) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        self.persist(|client| client.know_brokers().and_then(|()| read(client.any()?.call(request)?)))
    }

    /// The same for a change, which a cluster with ZooKeeper takes only on its controller.
    pub fn order<R: Request, T>(
        &mut self,
        request: &R,
        mut read: impl FnMut(R::Response) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        self.persist(|client| {
            client.know_brokers()?;
            let is_listed = client.brokers.iter().any(|it| it.id == client.controller);
            read(if is_listed { client.broker(client.controller)? } else { client.any()? }.call(request)?)
        })
    }

    pub fn ask_broker<R: Request, T>(
        &mut self,
        id: i32,
        request: &R,
        mut read: impl FnMut(R::Response) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        self.persist(|client| read(client.broker(id)?.call(request)?))
    }

    pub fn ask_coordinator<R: Request, T>(
        &mut self,
        key: Key,
        request: &R,
        mut read: impl FnMut(R::Response) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        self.persist(|client| read(client.coordinator(key)?.call(request)?))
    }

    pub fn coordinator(&mut self, key: Key) -> Result<&mut Connection, Failure> {
        self.know_brokers()?;
        let (Key::Group(name) | Key::Transaction(name)) = key;
        let request = FindCoordinatorRequest::default().with_key(text(name));
        let found = self.any()?.call(&request.with_key_type(matches!(key, Key::Transaction(_)).into()))?;
        check_said(found.error_code, &found.error_message)?;
        self.at(Address { host: found.host.to_string(), port: found.port as u16 })
    }

    pub fn broker(&mut self, id: i32) -> Result<&mut Connection, Failure> {
        self.know_brokers()?;
        let broker = self.brokers.iter().find(|it| it.id == id);
        self.at(broker
            .ok_or_else(|| Failure::passing(format!("broker {id} is not running")))?
            .address
            .clone())
    }

    /// The one that was used before, if it still answers, so that answers do not go back in time.
    pub fn any(&mut self) -> Result<&mut Connection, Failure> {
        if self.connections.get(&self.bootstrap[0]).is_some_and(Connection::has_failed) {
            self.bootstrap.rotate_left(1);
        }
        let mut failures = Vec::new();
        for nth in 0..self.bootstrap.len() {
            match self.at(self.bootstrap[nth].clone()) {
                Ok(_) => {
                    self.bootstrap.swap(0, nth);
                    return self.at(self.bootstrap[0].clone());
                }
                Err(failure) if failure.may_pass() => failures.push(failure.to_string()),
                Err(failure) => return Err(failure),
            }
        }
        Err(Failure::passing(failures.join("\n")))
    }

    /// The response to what [`Connection::send`] has sent.
    pub fn collect<R: Request>(&mut self, from: &Address) -> Result<R::Response, Failure> {
        self.connections
            .get_mut(from)
            .ok_or_else(|| Failure::passing(format!("the connection to {from} broke")))?
            .receive::<R>()
    }

    fn at(&mut self, address: Address) -> Result<&mut Connection, Failure> {
        self.connections.retain(|known, connection| *known != address || connection.is_usable());
        Ok(match self.connections.entry(address) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let connection = self.dialler.dial(unknown.key())?;
                unknown.insert(connection)
            }
        })
    }

    fn know_brokers(&mut self) -> Result<(), Failure> {
        if self.brokers.is_empty() {
            self.call_for_metadata(MetadataRequest::default().with_topics(Some(Vec::new())))?;
        }
        Ok(())
    }
}

pub fn read_settings(file: Option<&Path>) -> Result<ClientSettings, Failure> {
    let variables = std::env::vars_os()
        .filter_map(|(name, text)| Some((name.into_string().ok()?, text.into_string().ok()?)));
    let settings = ClientSettings::load(file, variables)?;
    if !settings.ignored.is_empty() {
        remark(&format!(
            "These keys of the client's file have no effect here: {}.",
            settings.ignored.join(", ")
        ));
    }
    Ok(settings)
}

/// For any field of a request that holds text.
pub fn text<T: From<StrBytes>>(text: &str) -> T {
    StrBytes::from_string(text.to_owned()).into()
}
