//! The stream under TLS. rustls reads 4 KiB at a time, and each of those would be a system call.

use std::io::{self, IoSlice};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use klamm_config::limits::identity::TLS_READ_BYTES;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};

use super::Stream;

#[derive(Debug)]
pub struct ReadAhead {
    stream: Stream,
    /// It is given back whenever the stream has run dry, so a silent connection holds none.
    ahead: Vec<u8>,
    taken: usize,
}

impl ReadAhead {
    pub fn new(stream: Stream) -> Self {
        Self { stream, ahead: Vec::new(), taken: 0 }
    }

    pub(super) fn is_silent(&self) -> bool {
        self.taken == self.ahead.len() && self.stream.is_silent()
    }
}

impl AsyncRead for ReadAhead {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Self { stream, ahead, taken } = self.get_mut();
        if *taken == ahead.len() {
            let mut fresh = std::mem::take(ahead);
            *taken = 0;
            fresh.clear();
            fresh.reserve_exact(TLS_READ_BYTES);
            ready!(pin!(stream.read_buf(&mut fresh)).poll(cx))?;
            *ahead = fresh;
        }
        let count = buffer.remaining().min(ahead.len() - *taken);
        buffer.put_slice(&ahead[*taken..][..count]);
        *taken += count;
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for ReadAhead {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(cx, parts)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
