//! One thread that runs all of a node's actors, and steps out between them for errands that may block.
//!
//! A small write costs less than waking another thread for it. While the thread is out, it leaves the runtime where
//! another can take it, and a watcher starts one if an errand sticks.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use klamm_config::limits::replicas::ERRAND_PATIENCE;
use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::runtime::{Handle, Runtime};
use tokio::sync::Notify;

use super::Job;

/// Dropping it ends the runtime's tasks, and waits for nothing.
pub struct LoneWorker {
    shared: Arc<Shared>,
    handle: Handle,
}

struct Shared {
    thread_name: &'static str,
    state: Mutex<State>,
    /// Calls the worker out of the runtime.
    call: Notify,
    watcher: Condvar,
}

#[derive(Default)]
struct State {
    /// It is here while no thread runs it.
    runtime: Option<Runtime>,
    errands: VecDeque<Job>,
    errands_begun: u64,
    watcher_sleeps: bool,
    is_closed: bool,
    has_ended: bool,
}

thread_local! {
    static WORKS_FOR: OnceCell<Arc<Shared>> = const { OnceCell::new() };
}

impl LoneWorker {
    /// `runtime` must be of the kind that has no threads of its own.
    pub fn start(runtime: Runtime, thread_name: &'static str) -> io::Result<Self> {
        let handle = runtime.handle().clone();
        let state = Mutex::new(State { runtime: Some(runtime), ..State::default() });
        let shared = Arc::new(Shared { thread_name, state, call: Notify::new(), watcher: Condvar::new() });
        let worker = Self { shared: shared.clone(), handle };
        shared.hire()?;
        std::thread::Builder::new().name("klamm-relief".into()).spawn(move || shared.watch())?;
        Ok(worker)
    }

    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    /// Whether this thread is one.
    pub(crate) fn is_here() -> bool {
        WORKS_FOR.with(|shared| shared.get().is_some())
    }

    /// Has this thread, which must be one, run `errand` once the actors that are ready have had their turn.
    pub(crate) fn step_out_for(errand: Job) {
        WORKS_FOR.with(|shared| {
            let shared = shared.get().expect("this thread is a lone worker");
            shared.state.lock().errands.push_back(errand);
            shared.call.notify_one();
        });
    }
}

impl Drop for LoneWorker {
    fn drop(&mut self) {
        self.shared.state.lock().is_closed = true;
        self.shared.call.notify_one();
    }
}

impl Shared {
    fn hire(self: &Arc<Self>) -> io::Result<()> {
        let shared = self.clone();
        std::thread::Builder::new().name(self.thread_name.into()).spawn(move || shared.work()).map(drop)
    }

    /// Ends when it finds that another thread has taken the runtime.
    fn work(self: Arc<Self>) {
        WORKS_FOR.with(|cell| _ = cell.set(self.clone()));
        let mut state = self.state.lock();
        while let Some(runtime) = state.runtime.take() {
            if let Some(errand) = state.errands.pop_front() {
                (state.runtime, state.errands_begun) = (Some(runtime), state.errands_begun + 1);
                if std::mem::take(&mut state.watcher_sleeps) {
                    self.watcher.notify_one();
                }
                MutexGuard::unlocked(&mut state, || drop(catch_unwind(AssertUnwindSafe(errand))));
            } else if state.is_closed {
                state.has_ended = true;
                self.watcher.notify_one();
                return MutexGuard::unlocked(&mut state, || runtime.shutdown_background());
            } else {
                MutexGuard::unlocked(&mut state, || runtime.block_on(self.call.notified()));
                state.runtime = Some(runtime);
            }
        }
    }

    /// It looks at intervals, so that no errand has to wake it, and sleeps while there are none.
    fn watch(self: Arc<Self>) {
        let mut state = self.state.lock();
        while !state.has_ended {
            let seen = state.errands_begun;
            self.watcher.wait_for(&mut state, ERRAND_PATIENCE);
            if state.errands_begun != seen || state.has_ended {
                continue;
            }
            if state.runtime.is_none() {
                state.watcher_sleeps = true;
                self.watcher.wait(&mut state);
            } else if let Err(error) = self.hire() {
                tracing::error!(%error, "cannot start a thread in place of one that waits for a disk");
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::time::Duration;

    use super::*;

    const AMPLE: Duration = Duration::from_secs(30);

    fn worker() -> LoneWorker {
        LoneWorker::start(tokio::runtime::Builder::new_current_thread().build().unwrap(), "test").unwrap()
    }

    fn send_on(worker: &LoneWorker, errand: impl FnOnce() + Send + 'static) {
        worker.handle().spawn(async move { LoneWorker::step_out_for(Box::new(errand)) });
    }

    #[test]
    fn tasks_and_other_errands_go_on_past_errands_that_stick_or_panic() {
        let (worker, (done, seen)) = (worker(), mpsc::channel());
        let (releases, stuck): (Vec<_>, Vec<_>) = (0..3).map(|_| mpsc::channel::<()>()).unzip();
        for released in stuck {
            let done = done.clone();
            send_on(&worker, move || done.send(released.recv().map_or("released", |()| "")).unwrap());
        }
        send_on(&worker, || panic!("on purpose"));
        send_on(&worker, move || done.send("the last").unwrap());
        assert_eq!(seen.recv_timeout(AMPLE), Ok("the last"));
        assert!(worker.handle().block_on(worker.handle().spawn(async { LoneWorker::is_here() })).unwrap());

        drop(releases);
        assert_eq!(seen.iter().collect::<Vec<_>>(), ["released"; 3]);
        assert!(!LoneWorker::is_here());
    }

    #[test]
    fn dropping_it_ends_its_tasks_even_while_an_errand_sticks() {
        let (worker, (held, dropped)) = (worker(), mpsc::channel());
        let ((_release, released), begun) = (mpsc::channel::<()>(), held.clone());
        worker.handle().spawn(async move { (held, std::future::pending::<()>().await) });
        send_on(&worker, move || {
            begun.send(()).unwrap();
            drop(begun);
            _ = released.recv();
        });
        assert_eq!(dropped.recv_timeout(AMPLE), Ok(()));
        drop(worker);
        assert_eq!(dropped.recv_timeout(AMPLE), Err(mpsc::RecvTimeoutError::Disconnected));
    }
}
