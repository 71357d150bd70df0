//! One connection to a broker.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use klamm_config::limits::tools::{ANSWER_MARGIN, ATTEMPTS_PER_TIMEOUT, CONNECT_TIMEOUT, MAX_RESPONSE_BYTES};
use klamm_config::{Address, ClientSettings};
use klamm_protocol::KafkaError;
use klamm_protocol::messages::*;
use klamm_protocol::wire::{self, Request, StrBytes};
use klamm_security::tls::Setup;
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, StreamOwned};

use super::login::Credential;
use super::text;
use crate::failure::{Failure, check};

/// Later versions of these name topics by id, or have another shape.
const NEWEST_SPOKEN: [(i16, i16); 7] = [
    (ProduceRequest::KEY, 11),
    (FetchRequest::KEY, 12),
    (OffsetCommitRequest::KEY, 8),
    (OffsetFetchRequest::KEY, 7),
    (FindCoordinatorRequest::KEY, 3),
    (DeleteTopicsRequest::KEY, 5),
    (InitProducerIdRequest::KEY, 4),
];

/// These are answered at once, or within the short time that they name, and can be asked again without harm. So a
/// broker that hangs is given up while there is time to ask its successor.
const BRISK: [i16; 8] = [
    ProduceRequest::KEY,
    FetchRequest::KEY,
    ListOffsetsRequest::KEY,
    MetadataRequest::KEY,
    FindCoordinatorRequest::KEY,
    HeartbeatRequest::KEY,
    OffsetCommitRequest::KEY,
    OffsetFetchRequest::KEY,
];

/// The first lists features whose lowest level is 0, and the second is spoken since Kafka 2.4.
const API_VERSIONS_VERSIONS: [i16; 2] = [4, 3];

/// All that it takes to open connections.
pub(super) struct Dialler {
    pub timeout: Duration,
    client_id: StrBytes,
    tls: Option<Arc<ClientConfig>>,
    credential: Option<Credential>,
}

pub struct Connection {
    stream: Box<dyn Stream>,
    /// The one under `stream`.
    socket: TcpStream,
    timeout: Duration,
    address: Address,
    client_id: StrBytes,
    correlation_id: i32,
    /// A response is outstanding, or was lost.
    is_owed: bool,
    /// From then on its login is about to end.
    retires: Option<Instant>,
    pub versions: ApiVersionsResponse,
}

trait Stream: Read + Write + Send {}
impl<S: Read + Write + Send> Stream for S {}

impl Dialler {
    pub fn new(settings: &ClientSettings, timeout: Duration) -> Result<Self, Failure> {
        let protocol = settings.security.protocol();
        Ok(Self {
            timeout,
            client_id: text(settings.client_id.as_deref().unwrap_or("klamm")),
            tls: protocol.has_tls().then(|| Setup::load(&settings.security)).transpose()?.map(|it| it.client),
            credential: protocol.has_sasl().then(|| Credential::of(settings)).transpose()?,
        })
    }

    pub fn user_name(&self) -> Option<&str> {
        self.credential.as_ref()?.user_name.as_deref()
    }

    pub fn dial(&self, address: &Address) -> Result<Connection, Failure> {
        let unreachable = |error| Failure::passing(format!("cannot connect to {address}: {error}"));
        let socket = self.connect(address).map_err(unreachable)?;
        let twin = socket.try_clone().map_err(unreachable)?;
        let stream: Box<dyn Stream> = match &self.tls {
            None => Box::new(socket),
            Some(tls) => {
                let name = ServerName::try_from(address.host.clone()).map_err(Failure::new)?;
                Box::new(StreamOwned::new(
                    ClientConnection::new(tls.clone(), name).map_err(Failure::new)?,
                    socket,
                ))
            }
        };
        let mut connection = Connection {
            stream,
            socket: twin,
            timeout: self.timeout,
            address: address.clone(),
            client_id: self.client_id.clone(),
            correlation_id: 0,
            is_owed: false,
            retires: None,
            versions: ApiVersionsResponse::default(),
        };
        connection.greet()?;
        if let Some(credential) = &self.credential {
            connection.retires = credential.log_in(&mut connection, &address.host)?;
        }
        Ok(connection)
    }

    fn connect(&self, address: &Address) -> io::Result<TcpStream> {
        let mut socket = Err(io::Error::other("the name has no address"));
        for candidate in (address.host.as_str(), address.port).to_socket_addrs()? {
            socket =
                socket.or_else(|_| TcpStream::connect_timeout(&candidate, CONNECT_TIMEOUT.min(self.timeout)));
        }
        let socket = socket?;
        socket.set_nodelay(true).map(|()| socket)
    }
}

impl Connection {
    pub fn call<R: Request>(&mut self, request: &R) -> Result<R::Response, Failure> {
        self.send(request)?;
        self.receive::<R>()
    }

    /// Gives the address by which the client collects the response, before anything else is sent here.
    pub fn send<R: Request>(&mut self, request: &R) -> Result<Address, Failure> {
        self.write(request, self.version_of::<R>()?).map(|()| self.address.clone())
    }

    pub(super) fn receive<R: Request>(&mut self) -> Result<R::Response, Failure> {
        let version = self.version_of::<R>()?;
        Ok(wire::decode(&mut self.read(R::KEY, version)?, version)?)
    }

    /// The highest that both sides speak.
    pub fn version_of<R: Request>(&self) -> Result<i16, Failure> {
        let newest =
            NEWEST_SPOKEN.iter().find(|(key, _)| *key == R::KEY).map_or(R::VERSIONS.max, |(_, it)| *it);
        let theirs = self.versions.api_keys.iter().find(|api| api.api_key == R::KEY);
        let shared = theirs.map(|api| api.min_version.max(R::VERSIONS.min)..=api.max_version.min(newest));
        shared.and_then(Iterator::last).ok_or_else(|| {
            let (address, api) = (&self.address, wire::api_name(R::KEY).unwrap_or_default());
            let hint =
                if R::KEY == MetadataRequest::KEY { ". If it is a controller, name a broker" } else { "" };
            Failure::new(format!("{address} does not serve {api}{hint}"))
        })
    }

    pub(super) fn has_failed(&self) -> bool {
        self.is_owed
    }

    pub(super) fn is_usable(&self) -> bool {
        !self.is_owed && self.retires.is_none_or(|moment| Instant::now() < moment)
    }

    fn greet(&mut self) -> Result<(), Failure> {
        let request = ApiVersionsRequest::default()
            .with_client_software_name(text("klamm"))
            .with_client_software_version(text(env!("CARGO_PKG_VERSION")));
        for version in API_VERSIONS_VERSIONS {
            self.write(&request, version)?;
            let mut body = self.read(ApiVersionsRequest::KEY, version)?;
            if !body.starts_with(&KafkaError::UnsupportedVersion.code().to_be_bytes()) {
                self.versions = wire::decode(&mut body, version)?;
                return check(self.versions.error_code);
            }
        }
        Err(Failure::new(format!("{} is older than Kafka 2.4", self.address)))
    }

    fn write<R: Request>(&mut self, request: &R, version: i16) -> Result<(), Failure> {
        self.correlation_id = self.correlation_id.wrapping_add(1) & i32::MAX;
        let header = RequestHeader::default()
            .with_request_api_key(R::KEY)
            .with_request_api_version(version)
            .with_correlation_id(self.correlation_id)
            .with_client_id(Some(self.client_id.clone()));
        let header = wire::encode(&header, wire::request_header_version(R::KEY, version))?;
        let body = wire::encode(request, version)?;
        let frame = [&((header.len() + body.len()) as u32).to_be_bytes()[..], &header, &body].concat();
        let patience = match R::KEY {
            ApiVersionsRequest::KEY => CONNECT_TIMEOUT.min(self.timeout),
            key if BRISK.contains(&key) => self.timeout / ATTEMPTS_PER_TIMEOUT + ANSWER_MARGIN,
            _ => self.timeout + ANSWER_MARGIN,
        };
        self.socket
            .set_read_timeout(Some(patience))
            .and(self.socket.set_write_timeout(Some(patience)))
            .map_err(Failure::new)?;
        self.is_owed = true;
        self.stream.write_all(&frame).and_then(|()| self.stream.flush()).map_err(|error| self.broken(&error))
    }

    fn read(&mut self, key: i16, version: i16) -> Result<Bytes, Failure> {
        let (mut size, mut frame) = ([0; 4], Vec::new());
        self.stream.read_exact(&mut size).map_err(|error| self.broken(&error))?;
        let size = u32::from_be_bytes(size) as usize;
        if size > MAX_RESPONSE_BYTES {
            return Err(self.mismatch("does not answer in Kafka's protocol"));
        }
        match (&mut self.stream).take(size as u64).read_to_end(&mut frame) {
            Ok(read) if read == size => {}
            short => return Err(self.broken(&short.err().unwrap_or(ErrorKind::UnexpectedEof.into()))),
        }
        let mut frame = Bytes::from(frame);
        let header: ResponseHeader = wire::decode(&mut frame, wire::response_header_version(key, version))?;
        if header.correlation_id != self.correlation_id {
            return Err(self.mismatch("answered another request"));
        }
        self.is_owed = false;
        Ok(frame)
    }

    fn broken(&self, error: &io::Error) -> Failure {
        // The first request is ApiVersions, which every listener takes, and the second shows whether it wants a login.
        let is_closed = matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset);
        match error.kind() {
            ErrorKind::InvalidData => Failure::new(format!("TLS with {} failed: {error}", self.address)),
            ErrorKind::WouldBlock | ErrorKind::TimedOut => {
                Failure::passing(format!("{} did not answer in time", self.address))
            }
            _ if is_closed && self.correlation_id <= 2 => self.mismatch("closed the connection at once"),
            _ => Failure::passing(format!("the connection to {} broke: {error}", self.address)),
        }
    }

    fn mismatch(&self, what: &str) -> Failure {
        Failure::passing(format!(
            "{} {what}. Does security.protocol in --command-config fit that listener?",
            self.address
        ))
    }
}
