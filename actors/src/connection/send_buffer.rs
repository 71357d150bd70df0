//! Sizes a connection's send buffer by how far away its client is, where no setting does.

use std::os::fd::{AsRawFd, BorrowedFd};
use std::time::Duration;

use klamm_config::limits::network::{NEAR_ROUND_TRIP, NEAR_SEND_BUFFER_BYTES};
use rustix::net::sockopt;

/// A distant client needs a large one, so that is left to the kernel.
pub(super) fn fit(socket: BorrowedFd<'_>) {
    if round_trip(socket).is_some_and(|time| time <= NEAR_ROUND_TRIP) {
        let _only_tuning = sockopt::set_socket_send_buffer_size(socket, NEAR_SEND_BUFFER_BYTES);
    }
}

/// `None` if the kernel has not measured it.
fn round_trip(socket: BorrowedFd<'_>) -> Option<Duration> {
    // SAFETY: `tcp_info` holds only integers.
    let mut info: libc::tcp_info = unsafe { std::mem::zeroed() };
    let mut size = size_of_val(&info) as libc::socklen_t;
    // SAFETY: the descriptor is open, and the kernel writes at most `size` bytes to `info`, which outlives the call.
    let status = unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::IPPROTO_TCP,
            libc::TCP_INFO,
            (&raw mut info).cast(),
            &raw mut size,
        )
    };
    (status == 0 && info.tcpi_rtt > 0).then(|| Duration::from_micros(info.tcpi_rtt.into()))
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};
    use std::os::fd::AsFd;

    use super::*;

    #[test]
    fn a_near_client_gets_the_fixed_size_and_a_socket_without_a_round_trip_keeps_its_own() {
        let size = |socket: BorrowedFd<'_>| sockopt::socket_send_buffer_size(socket).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let before = size(listener.as_fd());
        fit(listener.as_fd());
        assert_eq!(size(listener.as_fd()), before);

        // A busy machine can stretch a handshake.
        let accepted = std::iter::repeat_with(|| {
            (TcpStream::connect(listener.local_addr().unwrap()).unwrap(), listener.accept().unwrap().0)
        });
        let is_near = |(_, it): &(_, TcpStream)| round_trip(it.as_fd()).unwrap() <= NEAR_ROUND_TRIP;
        let (client, near) = accepted.take(100).find(is_near).unwrap();
        fit(near.as_fd());
        // The kernel doubles what it is asked for, and caps it.
        sockopt::set_socket_send_buffer_size(&client, 256 << 10).unwrap();
        assert_eq!(size(near.as_fd()), size(client.as_fd()));
    }
}
