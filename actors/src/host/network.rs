//! Streams and ports. The operating system's are a variant of their own, so they cost one branch.

use std::fmt::Debug;
use std::future::poll_fn;
use std::io::{self, ErrorKind, IoSlice};
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use klamm_config::Address;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsStream;

use super::ReadAhead;

#[derive(Clone)]
pub enum Network {
    Os,
    Supplied(Arc<dyn Transport>),
}

/// A network that behaves as TCP does.
pub trait Transport: Send + Sync {
    /// The port is open until the result is dropped.
    fn listen(&self, host: &str, port: u16) -> io::Result<Arc<dyn Backlog>>;
    fn connect(&self, address: &Address) -> Connecting;
}

pub type Connecting = Pin<Box<dyn Future<Output = io::Result<Box<dyn Pipe>>> + Send>>;

/// The connections that wait at a port.
pub trait Backlog: Send + Sync {
    fn address(&self) -> SocketAddr;
    fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<io::Result<(Box<dyn Pipe>, SocketAddr)>>;
}

/// One end of a connection, which closes when it is dropped.
pub trait Pipe: Debug + Send + Sync {
    /// It adds nothing once the other end has closed.
    fn poll_read(&self, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>>;
    fn poll_write(&self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>>;
}

#[derive(Debug)]
pub enum Stream {
    Tcp(TcpStream),
    /// It holds back what is written until it is flushed.
    Tls(Box<TlsStream<ReadAhead>>),
    Supplied(Box<dyn Pipe>),
}

/// An open port, which belongs to no runtime.
pub(crate) enum Port {
    Tcp(std::net::TcpListener),
    Supplied(Arc<dyn Backlog>),
}

pub(crate) enum Acceptor {
    Tcp(TcpListener),
    Supplied(Arc<dyn Backlog>),
}

impl Network {
    /// Resolves the name afresh, since a peer in a container comes back at another address.
    pub async fn connect(&self, address: &Address) -> io::Result<Stream> {
        match self {
            Self::Os => {
                let stream = TcpStream::connect((address.host.as_str(), address.port)).await?;
                stream.set_nodelay(true)?;
                Ok(Stream::Tcp(stream))
            }
            Self::Supplied(transport) => transport.connect(address).await.map(Stream::Supplied),
        }
    }
}

impl Stream {
    /// Whether the peer has neither closed it nor sent anything. If it has sent something, a byte is lost.
    pub fn is_silent(&self) -> bool {
        match self {
            Self::Tcp(stream) => {
                stream.try_read(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
            }
            Self::Tls(stream) => stream.get_ref().0.is_silent(),
            Self::Supplied(pipe) => pipe
                .poll_read(&mut Context::from_waker(Waker::noop()), &mut ReadBuf::new(&mut [0]))
                .is_pending(),
        }
    }
}

impl AsyncRead for Stream {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        match self.get_mut() {
            Self::Tcp(stream) => Pin::new(stream).poll_read(cx, buffer),
            Self::Tls(stream) => Pin::new(stream).poll_read(cx, buffer),
            Self::Supplied(pipe) => pipe.poll_read(cx, buffer),
        }
    }
}

impl AsyncWrite for Stream {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        match self.get_mut() {
            Self::Tcp(stream) => Pin::new(stream).poll_write(cx, bytes),
            Self::Tls(stream) => Pin::new(stream).poll_write(cx, bytes),
            Self::Supplied(pipe) => pipe.poll_write(cx, bytes),
        }
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        match self.get_mut() {
            Self::Tcp(stream) => Pin::new(stream).poll_write_vectored(cx, parts),
            Self::Tls(stream) => Pin::new(stream).poll_write_vectored(cx, parts),
            Self::Supplied(pipe) => {
                pipe.poll_write(cx, &parts.iter().map(|part| &**part).collect::<Vec<_>>().concat())
            }
        }
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        match self.get_mut() {
            Self::Tls(stream) => Pin::new(stream).poll_flush(cx),
            Self::Tcp(_) | Self::Supplied(_) => Poll::Ready(Ok(())),
        }
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        match self.get_mut() {
            Self::Tcp(stream) => Pin::new(stream).poll_shutdown(cx),
            Self::Tls(stream) => Pin::new(stream).poll_shutdown(cx),
            Self::Supplied(_) => Poll::Ready(Err(ErrorKind::Unsupported.into())),
        }
    }
}

impl Port {
    pub fn address(&self) -> io::Result<SocketAddr> {
        match self {
            Self::Tcp(listener) => listener.local_addr(),
            Self::Supplied(backlog) => Ok(backlog.address()),
        }
    }

    /// For this runtime. Dropping it leaves the port open.
    pub fn acceptor(&self) -> io::Result<Acceptor> {
        match self {
            Self::Tcp(listener) => listener.try_clone().and_then(TcpListener::from_std).map(Acceptor::Tcp),
            Self::Supplied(backlog) => Ok(Acceptor::Supplied(backlog.clone())),
        }
    }
}

impl Acceptor {
    pub async fn accept(&self) -> io::Result<(Stream, SocketAddr)> {
        match self {
            Self::Tcp(listener) => listener.accept().await.map(|(stream, from)| (Stream::Tcp(stream), from)),
            Self::Supplied(backlog) => {
                poll_fn(|cx| backlog.poll_accept(cx)).await.map(|(pipe, from)| (Stream::Supplied(pipe), from))
            }
        }
    }
}
