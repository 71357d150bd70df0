//! Runs a future on a thread and a runtime of its own, so that it and the node's workers cannot hold each other up.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use tokio::sync::oneshot;
use tokio::task::LocalSet;
use tracing::Span;

use super::Fault;

/// The thread starts at once. Dropping the result ends the future at its next wait.
pub(crate) fn aside<
    T: Send + 'static,
    F: Future<Output = Result<T, Fault>>,
    M: FnOnce() -> F + Send + 'static,
>(
    thread_name: &str,
    make: M,
) -> impl Future<Output = Result<T, Fault>> + use<T, F, M> {
    let ((mut sender, outcome), span) = (oneshot::channel(), Span::current());
    let run = move || {
        let _in_span = span.enter();
        let runtime = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => runtime,
            Err(error) => {
                return drop(sender.send(Err(Fault::new(format!("cannot start its runtime: {error}")))));
            }
        };
        LocalSet::new().block_on(&runtime, async {
            tokio::select! {
                biased;
                () = sender.closed() => {}
                ended = AssertUnwindSafe(async { make().await }).catch_unwind() => {
                    drop(sender.send(ended.unwrap_or_else(|panic| Err(Fault::of_panic(panic)))));
                }
            }
        });
        runtime.shutdown_background();
    };
    let thread = std::thread::Builder::new().name(thread_name.into()).spawn(run).map(drop);
    async move {
        thread.map_err(|error| Fault::new(format!("cannot start its thread: {error}")))?;
        outcome.await.unwrap_or_else(|_| Err(Fault::new("its thread has ended")))
    }
}
