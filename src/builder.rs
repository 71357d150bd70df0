//! What a program adds to Klamm, and the ways to run the result.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;
use std::process::ExitCode;

use klamm_actors::extensions::Installer;
use klamm_actors::format::{FormatOptions, InitialVoters, format, stored_cluster_id};
use klamm_config::{Sources, broker};
use klamm_protocol::ClusterId;

use crate::{Actor, Extension, Node, StartError, command, loopback};

/// Settings and extensions. It can start any number of nodes.
#[derive(Clone, Default)]
#[must_use]
pub struct Builder {
    settings: Vec<(String, String)>,
    pub(crate) extensions: Vec<Installer>,
}

impl Builder {
    /// One key of `server.properties`. It wins over the file, and loses to variables and `--override`.
    pub fn set(mut self, key: &str, value: impl ToString) -> Self {
        self.settings.push((key.to_owned(), value.to_string()));
        self
    }

    /// Each node runs an actor of its own. Hooks of one kind are asked in the order in which they were added.
    pub fn extension<A: Actor>(mut self, extension: Extension<A>) -> Self {
        self.extensions.push(Installer::of(extension));
        self
    }

    /// Runs the `klamm` command line with this process's arguments. Call it first in `main`, before any thread exists.
    pub fn main(self) -> ExitCode {
        command::run(&self)
    }

    /// Starts one node inside this process, with a temporary directory and free loopback ports.
    ///
    /// It blocks until the node serves, which is a matter of milliseconds. Async code may call it too.
    pub fn start(&self) -> Result<Node, StartError> {
        Ok(self.start_cluster(1)?.remove(0))
    }

    /// The same for a cluster. Its ids begin at 1, the first three nodes vote, and topics have up to three replicas.
    pub fn start_cluster(&self, nodes: usize) -> Result<Vec<Node>, StartError> {
        // On a host address of its own, so that nothing else takes a port before its node does.
        let host = Ipv4Addr::new(127, fastrand::u8(1..), fastrand::u8(..), fastrand::u8(1..255));
        let held = (0..3 * nodes)
            .map(|_| TcpListener::bind((host, 0)))
            .collect::<Result<Vec<_>, _>>()
            .map_err(StartError::of)?;
        let addresses = held
            .into_iter()
            .map(|it| it.local_addr())
            .collect::<Result<Vec<_>, _>>()
            .map_err(StartError::of)?;
        let (addresses, _) = addresses.as_chunks::<3>();
        let id = ClusterId::generate(uuid::Uuid::new_v4);
        let options = FormatOptions {
            initial_voters: InitialVoters::Unstated,
            ignore_formatted: true,
            ..FormatOptions::new(id)
        };
        let launch = |nth| {
            let dir = tempfile::Builder::new().prefix("klamm-").tempdir().map_err(StartError::of)?;
            let own = Sources::standalone().with_values(&layout(nth, addresses, dir.path()));
            let settings = self.complete(own).load().map_err(StartError::of)?;
            // A directory that the caller chose may be an earlier cluster's.
            let cluster_id = stored_cluster_id(&settings).map_err(StartError::of)?;
            let options = FormatOptions {
                cluster_id: cluster_id.unwrap_or(options.cluster_id.clone()),
                ..options.clone()
            };
            format(&settings, &options).map_err(StartError::of)?;
            Node::launch(settings, self.extensions.clone(), Some(dir))
        };
        let cluster = (0..nodes).map(launch).collect::<Result<Vec<_>, _>>()?;
        cluster.iter().try_for_each(|node| node.await_brokers(nodes)).map(|()| cluster)
    }

    /// Starts a node inside this process from a `server.properties` whose directories are formatted.
    pub fn start_from(&self, file: impl AsRef<Path>) -> Result<Node, StartError> {
        let sources = Sources::file(file.as_ref()).map_err(StartError::of)?;
        let node = Node::launch(
            self.complete(sources).load().map_err(StartError::of)?,
            self.extensions.clone(),
            None,
        )?;
        node.await_brokers(0).map(|()| node)
    }

    pub(crate) fn complete(&self, sources: Sources) -> Sources {
        let sources = sources.with_values(&self.settings);
        let assignors: Vec<_> = self.extensions.iter().filter_map(|it| it.assignor.as_deref()).collect();
        match assignors[..] {
            [] => sources,
            _ => sources.or_else(
                broker::GROUP_CONSUMER_ASSIGNORS.name(),
                &format!("uniform,range,{}", assignors.join(",")),
            ),
        }
    }
}

/// Each node has an address for clients, one for its controller and one for its admin listener.
fn layout(nth: usize, addresses: &[[SocketAddr; 3]], dir: &Path) -> Vec<(String, String)> {
    let [clients, _, admin] = addresses[nth];
    let controllers: Vec<_> = addresses.iter().map(|[_, controller, _]| controller).collect();
    let mut settings = loopback::settings(nth, clients, &controllers);
    settings.push(("log.dir".to_owned(), dir.display().to_string()));
    settings.push(("klamm.admin.listener".to_owned(), admin.to_string()));
    settings
}
