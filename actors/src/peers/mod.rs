//! Outgoing connections to other nodes, and to this node's own controller.

mod courier;
mod link;
mod login;
mod patience;
mod socket;

use std::io;
use std::time::Duration;

use klamm_config::limits::quorum::MAX_WAITING_CALLS;
use klamm_protocol::KafkaError;
use klamm_protocol::wire::{self, DecodeError, EncodeError, Request};
use tokio::time::{Instant, timeout_at};

pub(crate) use courier::{Courier, Errands};
pub use link::peer_children;
use link::{Call, Encode, Message};
use patience::Patience;
use socket::Outgoing;
pub(crate) use socket::Socket;

use crate::api::outcome::{Errors, Outcome};
use crate::runtime::Handle;

pub struct Peers {
    to_controller: [Link; Purpose::ALL.len()],
    patience: Patience,
}

/// Each has a connection of its own, so that a slow call of one kind never delays another kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Heartbeats,
    Forwarding,
    ProducerIds,
    Isr,
    Directories,
}

/// A connection to whichever controller is active. It is opened by the first call.
pub struct Link(Handle<Message>);

/// Unless it says otherwise, the peer may or may not have carried the request out.
#[derive(Debug, thiserror::Error)]
pub enum PeerError {
    #[error("no answer came in time")]
    TimedOut,
    #[error("the request was not sent, because no controller could be reached in time: {0}")]
    Unreachable(String),
    #[error("the connection is restarting, or has too many calls waiting")]
    Unavailable,
    #[error("another controller became active before the answer came")]
    LeaderChanged,
    #[error("the connection failed: {0}")]
    Disconnected(#[from] io::Error),
    #[error("this node could not log in: {0}")]
    Login(String),
    #[error("the response claims {0} bytes, which is more than was asked for")]
    TooLarge(usize),
    #[error("request {asked} got the response to request {answered}")]
    OutOfStep { asked: i32, answered: i32 },
    #[error("the peer speaks no version of API {key} that this node does")]
    Unsupported { key: i16 },
    #[error(transparent)]
    Malformed(#[from] DecodeError),
    #[error(transparent)]
    Unencodable(#[from] EncodeError),
}

impl PeerError {
    /// Whether nothing listens at the peer's address.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Disconnected(error) if error.kind() == io::ErrorKind::ConnectionRefused)
    }
}

impl Default for Peers {
    fn default() -> Self {
        Self {
            to_controller: Purpose::ALL.map(|_| Link(Handle::new(MAX_WAITING_CALLS))),
            patience: Patience::default(),
        }
    }
}

impl Peers {
    pub fn controller(&self, purpose: Purpose) -> &Link {
        &self.to_controller[purpose as usize]
    }
}

impl Purpose {
    const ALL: [Self; 5] =
        [Self::Heartbeats, Self::Forwarding, Self::ProducerIds, Self::Isr, Self::Directories];

    fn name(self) -> &'static str {
        match self {
            Self::Heartbeats => "heartbeats",
            Self::Forwarding => "forwarding",
            Self::ProducerIds => "producer-ids",
            Self::Isr => "isr",
            Self::Directories => "directories",
        }
    }
}

impl Link {
    /// Within `timeout`, waits for its turn, for a leader and for a connection, and then for the answer.
    ///
    /// `version` is the highest that the caller speaks. A request is sent at most once.
    /// Whether to try again is up to the caller.
    pub(crate) async fn call<R: Request<Response: Outcome> + Send + 'static>(
        &self,
        request: R,
        version: i16,
        timeout: Duration,
    ) -> Result<R::Response, PeerError> {
        let deadline = Instant::now() + timeout;
        let encode: Encode = Box::new(move |socket| {
            let version = socket.version_of::<R>(R::VERSIONS.min..=version)?;
            Ok(Outgoing { key: R::KEY, version, body: wire::encode(&request, version)? })
        });
        let answer = self.0.ask(|reply| Message::Call(Call { encode, deadline, reply }));
        let answer = timeout_at(deadline, answer).await.map_err(|_| PeerError::TimedOut)?;
        let (mut body, version) = answer.map_err(|_| PeerError::Unavailable)??;
        let response = wire::decode(&mut body, version)?;
        if Errors::has(&response, &[KafkaError::NotController, KafkaError::NotLeaderOrFollower]) {
            self.0.send(Message::Misdirected);
        }
        Ok(response)
    }
}
