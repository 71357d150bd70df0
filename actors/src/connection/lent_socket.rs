//! Lets a disk thread write to a connection's socket.
//!
//! A job may outlive the connection, whose descriptor may then be another's, so it needs a duplicate. It takes that
//! only when it runs, or readers that wait would use up the process's descriptors.

use std::marker::PhantomData;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::Arc;

use parking_lot::Mutex;

/// Dropping it voids its claims.
pub(super) struct LentSocket<'a>(Claim, PhantomData<BorrowedFd<'a>>);

#[derive(Clone)]
pub(super) struct Claim(Arc<Mutex<Option<RawFd>>>);

impl<'a> LentSocket<'a> {
    pub fn new(socket: BorrowedFd<'a>) -> Self {
        Self(Claim(Arc::new(Some(socket.as_raw_fd()).into())), PhantomData)
    }

    pub fn claim(&self) -> Claim {
        self.0.clone()
    }
}

impl Drop for LentSocket<'_> {
    fn drop(&mut self) {
        *self.0.0.lock() = None;
    }
}

impl Claim {
    /// `None` if the loan has ended, or the process has no descriptor left.
    pub fn duplicate(&self) -> Option<OwnedFd> {
        let descriptor = self.0.lock();
        // SAFETY: the socket outlives its `LentSocket`, which nobody leaks, and whose drop needs the lock held here.
        unsafe { BorrowedFd::borrow_raw((*descriptor)?) }.try_clone_to_owned().ok()
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::os::fd::AsFd;
    use std::os::unix::net::UnixStream;

    use super::*;

    #[test]
    fn a_claim_reaches_the_socket_only_while_it_is_lent() {
        let ((near, mut far), mut heard) = (UnixStream::pair().unwrap(), [0; 4]);
        let lent = LentSocket::new(near.as_fd());
        let claim = lent.claim();
        UnixStream::from(claim.duplicate().unwrap()).write_all(b"lent").unwrap();
        drop(lent);
        far.read_exact(&mut heard).unwrap();
        assert_eq!((&heard, claim.duplicate().is_some()), (b"lent", false));
    }
}
