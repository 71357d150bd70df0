//! A client inside the node. It calls this node's handlers directly, and other brokers as their peer.

mod calls;
mod groups;
mod node;
mod producing;
mod reading;
mod record;
mod topics;

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use klamm_config::limits::extensions::{CLIENT_PATIENCE, CLIENT_RETRY_DELAY};
use klamm_protocol::{ApiError, KafkaError, NodeId, error_name};
use parking_lot::Mutex;
use tokio::runtime;
use tokio::time::{Instant, sleep};

pub(crate) use node::NodeClient;
pub use record::{Partition, Record, Records};

use crate::Node;
use crate::peers::Socket;

/// Reads and writes anywhere in the cluster, as the node itself and with full names. Clones share their connections.
///
/// It tries again for 30 s after errors that may pass. Its futures run on any executor.
#[derive(Clone)]
pub struct Client {
    node: Weak<Node>,
    runtime: runtime::Handle,
    shared: Arc<Shared>,
}

/// Why a call of the [`Client`] failed.
#[derive(Debug, Clone)]
pub struct ClientError(ApiError);

#[derive(Default)]
struct Shared {
    idle: Mutex<HashMap<NodeId, Vec<Socket>>>,
    producers: producing::Producers,
}

/// The client during one call, on the node's runtime.
struct Session {
    node: Arc<Node>,
    shared: Arc<Shared>,
}

/// `runtime` is the node's.
pub fn client_of(node: &Arc<Node>, runtime: runtime::Handle) -> Client {
    Client { node: Arc::downgrade(node), runtime, shared: Arc::default() }
}

impl Client {
    /// The work goes on if the future is dropped.
    async fn run<T: Send + 'static, F: Future<Output = Result<T, ApiError>> + Send + 'static>(
        &self,
        work: impl FnOnce(Session) -> F,
    ) -> Result<T, ClientError> {
        let stopped = || ClientError(ApiError::new(KafkaError::BrokerNotAvailable, "The node has stopped."));
        let session = Session { node: self.node.upgrade().ok_or_else(stopped)?, shared: self.shared.clone() };
        self.runtime.spawn(work(session)).await.map_err(|_| stopped())?.map_err(ClientError)
    }
}

impl ClientError {
    /// Kafka's error code.
    pub fn code(&self) -> i16 {
        self.0.code()
    }
}

impl fmt::Display for ClientError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&error_name(self.code()))?;
        self.0.message.iter().try_for_each(|message| write!(f, ": {message}"))
    }
}

impl std::error::Error for ClientError {}

/// `wait` is how long an attempt may take when all is well.
async fn persist<T, F: Future<Output = Result<T, ApiError>>>(
    wait: Duration,
    attempt: impl Fn() -> F,
) -> Result<T, ApiError> {
    let deadline = Instant::now() + CLIENT_PATIENCE + wait;
    loop {
        match attempt().await {
            Err(failure) if failure.error.is_retriable() && Instant::now() < deadline => {
                sleep(CLIENT_RETRY_DELAY).await
            }
            outcome => return outcome,
        }
    }
}

fn failure(code: i16, message: Option<&str>) -> Result<(), ApiError> {
    KafkaError::try_from_code(code)
        .map_or(Ok(()), |error| Err(ApiError { error, message: message.map(str::to_owned) }))
}
