//! A node that runs inside the caller's process.

use std::fmt;
use std::net::SocketAddr;
use std::sync::{Arc, mpsc};
use std::time::Instant;

use klamm_actors::extensions::{Installer, client_of};
use klamm_config::Settings;
use klamm_config::limits::extensions::{CLIENT_RETRY_DELAY, RESTART_PATIENCE, START_PATIENCE};
use klamm_supervisors::RunningNode;
use tempfile::TempDir;

use crate::runtime::Runtime;
use crate::{Actor, Builder, Client, Mailbox};

/// It has threads of its own, so it serves whatever the caller's thread does. It logs through `tracing`.
///
/// Dropping it ends it as a crash would, and removes its temporary directory.
pub struct Node {
    settings: Settings,
    extensions: Vec<Installer>,
    life: Option<Life>,
    _dir: Option<TempDir>,
}

/// Why a node could not start.
#[derive(Clone)]
pub struct StartError(String);

/// From one start to the next stop.
struct Life {
    node: Arc<klamm_actors::Node>,
    /// It is taken only at the end, and dropped before the runtime.
    running: Option<Arc<RunningNode>>,
    runtime: Runtime,
}

impl Node {
    /// With Klamm's defaults, and no extension.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Its `node.id`.
    pub fn id(&self) -> i32 {
        self.settings.node_id().0
    }

    /// Its first listener for clients, as `HOST:PORT`.
    ///
    /// # Panics
    /// While it is stopped, as do the other methods that need it running.
    pub fn bootstrap_servers(&self) -> String {
        let listeners = &self.life().node.listeners;
        let first = self.settings.advertised_listeners().iter().find(|it| !it.is_controller);
        first.map(|it| format!("{}:{}", it.host, listeners.advertised_port(it))).unwrap_or_default()
    }

    /// Where it serves `/metrics` and `/actors`, if it does.
    pub fn admin_address(&self) -> Option<SocketAddr> {
        self.life().node.telemetry.admin_address()
    }

    /// It works until the node stops.
    pub fn client(&self) -> Client {
        client_of(&self.life().node, self.life().runtime.handle().clone())
    }

    /// That of the extension with this name and type. It works until the node stops.
    pub fn mailbox<A: Actor>(&self, name: &str) -> Option<Mailbox<A>> {
        self.life().node.extensions.mailbox(name)
    }

    /// Hands over its partitions, closes its logs and keeps its files. It blocks.
    pub fn stop(&mut self) {
        if let Some(mut life) = self.life.take()
            && let Some(running) = life.running.take().and_then(Arc::into_inner)
        {
            life.wait_for(running.stop());
        }
    }

    /// Ends it at once, as a crash would, and keeps its files.
    pub fn kill(&mut self) {
        self.life = None;
    }

    /// Starts it again on the same files and ports, after a stop if it runs. It blocks until the node serves.
    pub fn restart(&mut self) -> Result<(), StartError> {
        self.stop();
        let deadline = Instant::now() + RESTART_PATIENCE;
        while self.life.is_none() {
            match Life::begin(&self.settings, &self.extensions) {
                Err(_) if Instant::now() < deadline => std::thread::sleep(CLIENT_RETRY_DELAY),
                life => self.life = Some(life?),
            }
        }
        self.await_brokers(0)
    }

    pub(crate) fn launch(
        settings: Settings,
        extensions: Vec<Installer>,
        dir: Option<TempDir>,
    ) -> Result<Self, StartError> {
        settings.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(Self { life: Some(Life::begin(&settings, &extensions)?), settings, extensions, _dir: dir })
    }

    /// Waits until it serves, and knows of so many brokers that do.
    pub(crate) fn await_brokers(&self, count: usize) -> Result<(), StartError> {
        let running = self.life().running.clone().expect("it runs");
        let node = running.node().clone();
        let serving = async move {
            running.ready().await.map_err(StartError)?;
            let mut images = running.node().watch_image();
            tokio::select! {
                _ = images.wait_for(|image| image.brokers().filter(|it| !it.fenced).count() >= count) => Ok(()),
                cause = running.failed() => Err(StartError(cause)),
            }
        };
        self.life().wait_for(async move {
            tokio::time::timeout(START_PATIENCE, serving).await.unwrap_or_else(|_| {
                let why = node.readiness().err().unwrap_or("another broker does not serve");
                Err(StartError(format!(
                    "The node did not serve within {START_PATIENCE:?}: {why}. With an authorizer, the nodes' own \
                     principal must be in super.users. On a plain listener that is User:ANONYMOUS."
                )))
            })
        })
    }

    fn life(&self) -> &Life {
        self.life.as_ref().expect("the node is stopped")
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Node").field("id", &self.id()).field("is_running", &self.life.is_some()).finish()
    }
}

impl Life {
    fn begin(settings: &Settings, extensions: &[Installer]) -> Result<Self, StartError> {
        let runtime = Runtime::for_node(settings).map_err(StartError::of)?;
        let started = tracing::error_span!("node", id = settings.node_id().0).in_scope(|| {
            let _in_runtime = runtime.handle().enter();
            RunningNode::start(settings.clone(), extensions)
        });
        let running = started.map_err(StartError::of)?;
        Ok(Self { node: running.node().clone(), running: Some(running.into()), runtime })
    }

    /// Unlike `block_on`, this may be called from another runtime's task.
    fn wait_for<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> T {
        let (sender, outcome) = mpsc::channel();
        self.runtime.handle().spawn(async move { sender.send(work.await) });
        outcome.recv().expect("the runtime outlives the wait")
    }
}

impl StartError {
    pub(crate) fn of(cause: impl fmt::Display) -> Self {
        Self(cause.to_string())
    }
}

impl fmt::Display for StartError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// It is what `unwrap` shows.
impl fmt::Debug for StartError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for StartError {}
