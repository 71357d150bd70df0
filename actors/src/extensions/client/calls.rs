//! Brings a request to the broker that can answer it.

use std::fmt::Display;
use std::time::Duration;

use klamm_config::broker;
use klamm_config::limits::extensions::CLIENT_IDLE_SOCKETS;
use klamm_protocol::wire::Request;
use klamm_protocol::{ApiError, KafkaError, NodeId};
use tokio::time::timeout;

use super::{Partition, Session};
use crate::api::answer_own;
use crate::peers::Socket;

impl Session {
    pub(super) fn leader_of(&self, Partition { topic, index }: &Partition) -> Result<NodeId, ApiError> {
        let image = self.node.image();
        let partition = image.topic(topic).and_then(|topic| topic.partition(*index)).ok_or_else(|| {
            ApiError::new(
                KafkaError::UnknownTopicOrPartition,
                format!("There is no partition {index} of {topic:?}."),
            )
        })?;
        Ok(partition.leader.ok_or(KafkaError::LeaderNotAvailable)?)
    }

    /// `wait` is how long the broker may hold the request back.
    pub(super) async fn call<R: Request>(
        &self,
        broker: NodeId,
        request: &R,
        version: i16,
        wait: Duration,
    ) -> Result<R::Response, ApiError> {
        let settings = self.node.settings();
        if !settings.is_broker() {
            return Err(no_broker());
        }
        let patience = wait + self.node.request_timeout();
        let answer = async {
            match broker == self.node.id {
                true => answer_own(&self.node, request, version).await.map_err(unreachable),
                false => self.call_peer(broker, request, version).await,
            }
        };
        timeout(patience, answer).await.unwrap_or(Err(KafkaError::RequestTimedOut.into()))
    }

    async fn call_peer<R: Request>(
        &self,
        broker: NodeId,
        request: &R,
        version: i16,
    ) -> Result<R::Response, ApiError> {
        let (settings, address) = (self.node.settings(), self.node.address_of(broker));
        let address = address.ok_or_else(|| unreachable(format!("broker {broker} has no address")))?;
        let idle =
            self.shared.idle.lock().get_mut(&broker).and_then(Vec::pop).filter(|it| it.is_open_to(&address));
        let mut socket = match idle {
            Some(socket) => socket,
            None => {
                let opening = Socket::open(
                    &self.node,
                    settings.inter_broker_listener_name(),
                    address,
                    "klamm-extension".into(),
                );
                // A read gives at least one batch, however large.
                opening
                    .await
                    .map_err(unreachable)?
                    .allowing_records(settings.get(&broker::SOCKET_REQUEST_MAX_BYTES) as usize)
            }
        };
        let response = socket.call(request, version).await.map_err(unreachable)?;
        let mut idle = self.shared.idle.lock();
        let kept = idle.entry(broker).or_default();
        kept.extend((kept.len() < CLIENT_IDLE_SOCKETS).then_some(socket));
        Ok(response)
    }
}

pub(super) fn no_broker() -> ApiError {
    ApiError::new(KafkaError::InvalidRequest, "A node that is only a controller cannot call brokers.")
}

pub(super) fn unreachable(cause: impl Display) -> ApiError {
    ApiError::new(KafkaError::NetworkException, cause.to_string())
}

/// The one item that a response must have for the one that was asked about.
pub(super) fn only<T>(items: impl IntoIterator<Item = T>) -> Result<T, ApiError> {
    items.into_iter().next().ok_or_else(|| unreachable("the response has no answer in it"))
}
