//! A tenant's share of the threads that run actors.
//!
//! The runtime takes tasks in order, so a tenant with a thousand busy connections would get a thousand turns for
//! another's one. Once they have used up a slice of time, they wait in a line of their own until all else has run.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::Poll;
use std::time::Instant;

use klamm_config::limits::tenants::WORKER_SLICE;

pub(crate) struct Slice {
    length_ns: u64,
    spent_ns: AtomicU64,
    line: tokio::sync::Mutex<()>,
}

impl Slice {
    pub fn new(workers: usize) -> Self {
        Self {
            length_ns: WORKER_SLICE.as_nanos() as u64 * workers as u64,
            spent_ns: 0.into(),
            line: Default::default(),
        }
    }

    /// Runs each step of `work` in the tenant's time.
    pub async fn run<T>(&self, mut work: Pin<&mut impl Future<Output = T>>) -> T {
        loop {
            if self.is_spent() {
                self.wait().await;
            }
            let began = Instant::now();
            let step = poll_fn(|cx| Poll::Ready(work.as_mut().poll(cx))).await;
            self.spent_ns.fetch_add(began.elapsed().as_nanos() as u64, Relaxed);
            if let Poll::Ready(outcome) = step {
                return outcome;
            }
            // `work` has the waker.
            let mut is_woken = false;
            poll_fn(|_| if std::mem::replace(&mut is_woken, true) { Poll::Ready(()) } else { Poll::Pending })
                .await;
        }
    }

    fn is_spent(&self) -> bool {
        self.spent_ns.load(Relaxed) >= self.length_ns
    }

    /// A step that took many slices is paid for with as many rounds. They are quick if nobody else wants to run.
    async fn wait(&self) {
        let _first_in_line = self.line.lock().await;
        while self.is_spent() {
            tokio::task::yield_now().await;
            self.spent_ns.fetch_sub(self.length_ns, Relaxed);
        }
    }
}
