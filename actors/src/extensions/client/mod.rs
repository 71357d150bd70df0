//! A client inside the node. It calls this node's handlers directly, and other brokers as their peer.

mod calls;
mod groups;
mod node;
mod producing;
mod reading;
mod record;

use klamm_protocol::error_name;
use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use klamm_config::limits::extensions::{CLIENT_PATIENCE, CLIENT_RETRY_DELAY};
use klamm_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use klamm_protocol::messages::{CreateTopicsRequest, TopicName};
use klamm_protocol::{ApiError, KafkaError, NodeId};
use parking_lot::Mutex;
use tokio::runtime;
use tokio::time::{Instant, sleep};

pub use self::record::{Partition, Record, Records};
use crate::Node;
use crate::peers::{Purpose, Socket};
pub(crate) use node::NodeClient;

const CREATE_TOPICS_VERSION: i16 = 4;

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
    /// How many partitions a topic has, as far as this node knows.
    pub fn partition_count(&self, topic: &str) -> Option<i32> {
        Some(self.node.upgrade()?.image().topic(topic)?.partition_count())
    }

    /// Says false if the topic exists already. A count of -1 is the cluster's default.
    pub async fn create_topic(
        &self,
        name: &str,
        partitions: i32,
        replicas: i16,
        settings: &[(&str, &str)],
    ) -> Result<bool, ClientError> {
        let configs = settings.iter().map(|(key, value)| {
            CreatableTopicConfig::default()
                .with_name(key.to_string().into())
                .with_value(Some(value.to_string().into()))
        });
        let topic = CreatableTopic::default()
            .with_name(TopicName(name.to_owned().into()))
            .with_num_partitions(partitions)
            .with_replication_factor(replicas)
            .with_configs(configs.collect());
        let request = CreateTopicsRequest::default()
            .with_topics(vec![topic])
            .with_timeout_ms(CLIENT_PATIENCE.as_millis() as i32);
        self.run(|session| async move { session.create(&request).await }).await
    }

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

impl Session {
    async fn create(&self, request: &CreateTopicsRequest) -> Result<bool, ApiError> {
        let name = request.topics[0].name.as_str();
        let is_new = persist(Duration::ZERO, || async {
            if self.node.image().topic(name).is_some() {
                return Ok(false);
            }
            // A topic is placed on brokers that serve, so at a start it is too early until this one does.
            if self.node.settings().is_broker() && !self.node.lifecycle.is_serving() {
                return Err(ApiError::new(KafkaError::NotController, "This broker is not serving yet."));
            }
            let link = self.node.peers.controller(Purpose::Forwarding);
            let answer = link
                .call(request.clone(), CREATE_TOPICS_VERSION, CLIENT_PATIENCE)
                .await
                .map_err(calls::unreachable)?;
            let result = answer.topics.first().ok_or(KafkaError::UnknownServerError)?;
            match failure(result.error_code, result.error_message.as_deref()) {
                Err(refusal) if refusal.error == KafkaError::TopicAlreadyExists => Ok(false),
                outcome => outcome.map(|()| true),
            }
        });
        let is_new = is_new.await?;
        crate::api::await_image(&self.node, |image| image.topic(name).is_some()).await;
        Ok(is_new)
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
