//! A small HTTP server that no client can exhaust: one request a connection, each within limits.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::FutureExt;
use http_body_util::Full;
use hyper::header::{CONTENT_TYPE, HeaderValue, X_CONTENT_TYPE_OPTIONS};
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use klamm_config::limits::admin::{CONNECTION_TIMEOUT, HEADER_TIMEOUT, MAX_CONNECTIONS, MAX_HEADER_BYTES};
use klamm_config::limits::network::ACCEPT_RETRY_DELAY;
use serde::Serialize;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};
use tokio_rustls::TlsAcceptor;

pub(super) type Response = hyper::Response<Full<Bytes>>;

/// Serves until it is dropped, which closes every connection. No request's body is read. Each has its peer's
/// address among its extensions.
pub(super) async fn serve<F: Future<Output = Response> + Send + 'static>(
    listener: &TcpListener,
    tls: impl Fn() -> Option<TlsAcceptor>,
    respond: impl Fn(Parts) -> F + Send + Sync + 'static,
) -> Infallible {
    let respond = Arc::new(respond);
    let mut tasks = JoinSet::new();
    let mut oldest_first = VecDeque::<AbortHandle>::new();
    loop {
        let (stream, peer) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::debug!(%error, "the admin listener could not accept a connection");
                tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
                continue;
            }
        };
        while tasks.try_join_next().is_some() {}
        oldest_first.retain(|connection| !connection.is_finished());
        // The oldest gives way, so that idle clients cannot keep a health probe out.
        if oldest_first.len() >= MAX_CONNECTIONS
            && let Some(oldest) = oldest_first.pop_front()
        {
            oldest.abort();
        }
        let respond = respond.clone();
        let with_peer = move |mut request: Parts| {
            request.extensions.insert::<SocketAddr>(peer);
            respond(request)
        };
        oldest_first.push_back(tasks.spawn(greet(stream, tls(), with_peer)));
    }
}

pub(super) fn response(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

pub(super) fn json(value: &impl Serialize) -> Response {
    response(
        StatusCode::OK,
        "application/json",
        serde_json::to_vec(value).expect("text and numbers are valid JSON"),
    )
}

pub(super) fn plain(status: StatusCode, text: &str) -> Response {
    response(status, "text/plain; charset=utf-8", format!("{text}\n"))
}

async fn greet<F: Future<Output = Response>>(
    stream: TcpStream,
    tls: Option<TlsAcceptor>,
    respond: impl Fn(Parts) -> F,
) {
    let Some(tls) = tls else { return converse(stream, respond).await };
    match tokio::time::timeout(HEADER_TIMEOUT, tls.accept(stream)).await.map_err(Into::into).flatten() {
        Ok(stream) => converse(stream, respond).await,
        Err(error) => tracing::debug!(%error, "the handshake of an admin connection failed"),
    }
}

async fn converse<F: Future<Output = Response>>(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    respond: impl Fn(Parts) -> F,
) {
    let service = service_fn(|request: Request<_>| respond(request.into_parts().0).map(Ok::<_, Infallible>));
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_buf_size(MAX_HEADER_BYTES)
        .keep_alive(false)
        .half_close(true)
        .serve_connection(TokioIo::new(stream), service);
    if let Ok(Err(error)) = tokio::time::timeout(CONNECTION_TIMEOUT, connection).await {
        tracing::debug!(%error, "an admin connection failed");
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    async fn server() -> SocketAddr {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(
            async move { serve(&listener, || None, |_| async { plain(StatusCode::OK, "hello") }).await },
        );
        address
    }

    async fn status_of(address: SocketAddr, request: &str) -> String {
        let mut client = TcpStream::connect(address).await.unwrap();
        client.write_all(request.as_bytes()).await.unwrap();
        let mut start = [0; "HTTP/1.1 200".len()];
        client.read_exact(&mut start).await.unwrap();
        String::from_utf8_lossy(&start["HTTP/1.1 ".len()..]).into()
    }

    #[tokio::test]
    async fn idle_clients_make_way_for_a_probe() {
        let address = server().await;
        let mut idle = Vec::new();
        for _ in 0..MAX_CONNECTIONS {
            idle.push(TcpStream::connect(address).await.unwrap());
        }
        assert_eq!(status_of(address, "GET / HTTP/1.1\r\n\r\n").await, "200");
        assert_eq!(idle[0].read(&mut [0]).await.unwrap(), 0);
        assert!(idle[1].try_read(&mut [0]).is_err(), "only the oldest is closed");
    }

    #[tokio::test]
    async fn endless_headers_and_nonsense_are_refused() {
        let address = server().await;
        let endless = format!("GET / HTTP/1.1\r\nA: {}", "a".repeat(MAX_HEADER_BYTES));
        assert_eq!(status_of(address, &endless[..MAX_HEADER_BYTES]).await, "431");
        assert_eq!(status_of(address, "\0\0\0\x0a\0\x12\r\n\r\n").await, "400");
    }

    #[tokio::test(start_paused = true)]
    async fn a_client_that_never_finishes_its_request_is_closed() {
        let mut client = TcpStream::connect(server().await).await.unwrap();
        let mut answer = Vec::new();
        client.read_to_end(&mut answer).await.unwrap();
        assert!(!answer.starts_with(b"HTTP/1.1 200"));
    }
}
