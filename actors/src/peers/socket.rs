//! One outgoing connection that speaks Kafka's protocol, a call at a time.

use std::io;
use std::ops::RangeInclusive;

use bytes::{Buf, BufMut, Bytes};
use klamm_config::limits::quorum::MAX_RESPONSE_BYTES;
use klamm_config::{Address, broker};
use klamm_protocol::messages::{ApiVersionsRequest, ApiVersionsResponse, RequestHeader, ResponseHeader};
use klamm_protocol::wire::{self, Request, StrBytes};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, timeout};

use super::PeerError;
use crate::Node;
use crate::host::{Network, Stream};
use crate::security::logins::Own;

/// Every Kafka since 3.9 speaks it, and it is the first that lists features whose lowest level is 0.
const API_VERSIONS_VERSION: i16 = 4;

/// A request, encoded up to its header.
#[derive(Debug)]
pub(super) struct Outgoing {
    pub key: i16,
    pub version: i16,
    pub body: Bytes,
}

pub(crate) struct Socket {
    stream: Stream,
    pub(super) address: Address,
    client_id: StrBytes,
    correlation_id: i32,
    max_response_bytes: usize,
    /// What the peer answered to ApiVersions.
    versions: Box<ApiVersionsResponse>,
    /// With what to log in again before the next call, and from when on.
    pub(super) relogin: Option<(Own, Instant)>,
}

impl Socket {
    /// Connects to a listener, learns what the peer speaks and logs in, within `socket.connection.setup.timeout.ms`.
    pub async fn open(
        node: &Node,
        listener: &str,
        address: Address,
        client_id: StrBytes,
    ) -> Result<Self, PeerError> {
        let (settings, patience) = (node.settings(), &node.peers.patience);
        let opening = async {
            let (own, listener) = (
                node.security.logins.own(listener).map_err(PeerError::Login)?,
                settings.of_listener(listener),
            );
            let mut socket = Self::connect(&node.network, address.clone(), client_id).await?;
            let buffer = &broker::REPLICA_SOCKET_RECEIVE_BUFFER_BYTES;
            if let (Stream::Tcp(stream), Ok(bytes)) = (&socket.stream, usize::try_from(settings.get(buffer)))
                && settings.is_set(buffer)
                && listener.name() == settings.inter_broker_listener_name()
            {
                rustix::net::sockopt::set_socket_recv_buffer_size(stream, bytes).map_err(io::Error::from)?;
            }
            if listener.protocol().has_tls() {
                let secured = node.security.tls.connect(listener.name(), &socket.address.host, socket.stream);
                socket.stream = Box::pin(secured).await?;
            }
            let request = ApiVersionsRequest::default()
                .with_client_software_name(StrBytes::from_static_str("klamm"))
                .with_client_software_version(StrBytes::from_static_str(env!("CARGO_PKG_VERSION")));
            *socket.versions = socket.call(&request, API_VERSIONS_VERSION).await?;
            if let Some(own) = own {
                socket.log_in(own).await?;
            }
            Ok(socket)
        };
        let opened = timeout(patience.with(&address, &settings), opening).await;
        patience.note(address, opened.is_err());
        opened.unwrap_or(Err(PeerError::TimedOut))
    }

    /// Lets a response be larger by so many bytes of records.
    pub fn allowing_records(self, bytes: usize) -> Self {
        Self { max_response_bytes: MAX_RESPONSE_BYTES + bytes, ..self }
    }

    /// The highest of our versions of a request that the peer speaks.
    pub fn version_of<R: Request>(&self, ours: RangeInclusive<i16>) -> Result<i16, PeerError> {
        let theirs = self.versions.api_keys.iter().find(|api| api.api_key == R::KEY);
        let shared = theirs.map(|api| api.min_version.max(*ours.start())..=api.max_version.min(*ours.end()));
        shared.and_then(Iterator::last).ok_or(PeerError::Unsupported { key: R::KEY })
    }

    /// The lowest and the highest level of a feature that the peer supports.
    pub fn levels_of(&self, feature: &str) -> Option<(i16, i16)> {
        let supported = self.versions.supported_features.iter().find(|it| it.name.as_str() == feature)?;
        Some((supported.min_version, supported.max_version))
    }

    /// It has no deadline. After an error, or if it is cancelled, the socket is of no more use.
    pub async fn call<R: Request>(&mut self, request: &R, version: i16) -> Result<R::Response, PeerError> {
        let request = Outgoing { key: R::KEY, version, body: wire::encode(request, version)? };
        Ok(wire::decode(&mut self.exchange(&request).await?, version)?)
    }

    async fn connect(network: &Network, address: Address, client_id: StrBytes) -> io::Result<Self> {
        let stream = network.connect(&address).await?;
        Ok(Self {
            stream,
            address,
            client_id,
            correlation_id: 0,
            max_response_bytes: MAX_RESPONSE_BYTES,
            versions: Box::default(),
            relogin: None,
        })
    }

    /// Whether this leads to `address`, and the peer has neither closed it nor spoken unasked.
    pub fn is_open_to(&self, address: &Address) -> bool {
        self.address == *address && self.stream.is_silent()
    }

    /// Returns the response's body. After an error, or if it is cancelled, the socket is of no more use.
    pub(super) async fn exchange(&mut self, request: &Outgoing) -> Result<Bytes, PeerError> {
        if let Some((own, _)) = self.relogin.take_if(|(_, due)| *due <= Instant::now()) {
            self.log_in(own).await?;
        }
        self.correlation_id = self.correlation_id.wrapping_add(1) & i32::MAX;
        self.send(request).await?;
        let mut frame = self.receive().await?;
        let header: ResponseHeader =
            wire::decode(&mut frame, wire::response_header_version(request.key, request.version))?;
        if header.correlation_id != self.correlation_id {
            return Err(PeerError::OutOfStep { asked: self.correlation_id, answered: header.correlation_id });
        }
        Ok(frame)
    }

    async fn send(&mut self, request: &Outgoing) -> Result<(), PeerError> {
        let header = RequestHeader::default()
            .with_request_api_key(request.key)
            .with_request_api_version(request.version)
            .with_correlation_id(self.correlation_id)
            .with_client_id(Some(self.client_id.clone()));
        let header = wire::encode(&header, wire::request_header_version(request.key, request.version))?;
        let size = ((header.len() + request.body.len()) as u32).to_be_bytes();
        let mut frame = Buf::chain(&size[..], header).chain(&request.body[..]);
        self.stream.write_all_buf(&mut frame).await?;
        Ok(self.stream.flush().await?)
    }

    async fn receive(&mut self) -> Result<Bytes, PeerError> {
        let size = self.stream.read_u32().await? as usize;
        if size > self.max_response_bytes {
            return Err(PeerError::TooLarge(size));
        }
        // Untouched pages cost nothing, so memory grows with the bytes that arrive, not with the size that is claimed.
        let mut frame = Vec::with_capacity(size);
        while frame.len() < size {
            let left = size - frame.len();
            if self.stream.read_buf(&mut (&mut frame).limit(left)).await? == 0 {
                return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
            }
        }
        Ok(frame.into())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::net::TcpListener;

    use super::*;

    /// BrokerHeartbeat is flexible, so its response header ends in a count of tagged fields.
    const HEARTBEAT: Outgoing = Outgoing { key: 63, version: 1, body: Bytes::from_static(b"ping") };

    /// Calls a peer that reads one request, writes `reply` and hangs up.
    async fn call(reply: &'static [u8]) -> (Socket, Result<Bytes, PeerError>) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = Address { host: "127.0.0.1".into(), port: listener.local_addr().unwrap().port() };
        let mut socket =
            Socket::connect(&Network::Os, address.clone(), StrBytes::from_static_str("1")).await.unwrap();
        assert!(socket.is_open_to(&address));
        let peer = async {
            let (mut stream, _) = listener.accept().await.unwrap();
            let mut request = vec![0; stream.read_u32().await.unwrap() as usize];
            stream.read_exact(&mut request).await.unwrap();
            assert_eq!(request, b"\0\x3f\0\x01\0\0\0\x01\0\x011\0ping");
            stream.write_all(reply).await.unwrap();
        };
        let request = HEARTBEAT;
        let (answer, ()) = tokio::join!(socket.exchange(&request), peer);
        (socket, answer)
    }

    #[tokio::test]
    async fn a_connection_that_the_peer_closed_after_answering_is_not_used_again() {
        let (socket, answer) = call(b"\0\0\0\x09\0\0\0\x01\0pong").await;
        assert_eq!(answer.unwrap(), "pong");
        while socket.is_open_to(&socket.address) {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    #[tokio::test]
    async fn a_response_past_the_limit_is_refused_on_its_size_alone() {
        assert!(matches!(call(b"\x7f\xff\xff\xff").await.1, Err(PeerError::TooLarge(0x7fff_ffff))));
    }

    #[tokio::test]
    async fn a_response_that_is_cut_short_or_answers_another_request_is_an_error() {
        assert!(matches!(call(b"\0\0\0\x09\0\0\0\x01").await.1, Err(PeerError::Disconnected(_))));
        assert!(matches!(call(b"\0\0\0\x02\0\0").await.1, Err(PeerError::Malformed(_))));
        let other = call(b"\0\0\0\x05\0\0\0\x07\0").await.1;
        assert!(matches!(other, Err(PeerError::OutOfStep { asked: 1, answered: 7 })));
    }
}
