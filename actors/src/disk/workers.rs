//! Threads for work that blocks. They start when they are needed, and end when they are idle.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use klamm_config::limits::replicas::IDLE_THREAD_TIMEOUT;
use klamm_machines::fair::FairQueue;
use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::time::Instant;

use crate::host::{Job, JobQueue, Threads};
use crate::runtime::{Answer, Gather};

/// With one thread, jobs run in the order in which they came. Its callers bound its queue.
pub struct Workers {
    threads: Box<dyn JobQueue>,
    by_tenant: Arc<Mutex<FairQueue<Job>>>,
}

struct OsThreads(Arc<Shared>);

struct Shared {
    name: &'static str,
    max_threads: usize,
    state: Mutex<State>,
    work: Condvar,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    threads: usize,
    /// Jobs that are under way, on these threads or on their callers'.
    running: usize,
    closed: bool,
}

impl Workers {
    pub fn new(threads: &Threads, name: &'static str, max_threads: usize) -> Self {
        let threads: Box<dyn JobQueue> = match threads {
            Threads::Os => {
                let shared = Shared { name, max_threads, state: Mutex::default(), work: Condvar::new() };
                Box::new(OsThreads(shared.into()))
            }
            Threads::Supplied(executor) => executor.queue(name, max_threads),
        };
        Self { threads, by_tenant: Arc::default() }
    }

    /// The job is queued at once, and runs whether or not the future is awaited.
    pub fn run<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> Answer<T> {
        let (reply, answer) = Gather::one();
        self.submit(move || reply.send(job()));
        answer
    }

    pub fn submit(&self, job: impl FnOnce() + Send + 'static) {
        self.threads.submit(Box::new(job));
    }

    /// It blocks, unless the job has to wait for others.
    pub fn run_here_if_idle(&self, job: impl FnOnce() + Send + 'static) {
        self.threads.run_here_if_idle(Box::new(job));
    }

    pub fn run_for<T: Send + 'static>(
        &self,
        tenant: &Arc<str>,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Answer<T> {
        let (reply, answer) = Gather::one();
        self.submit_for(tenant, move || reply.send(job()));
        answer
    }

    /// A thread that is free takes the next job of the tenant that has had the least of their time.
    pub fn submit_for(&self, tenant: &Arc<str>, job: impl FnOnce() + Send + 'static) {
        let by_tenant = self.by_tenant.clone();
        by_tenant.lock().push(tenant, Box::new(job));
        self.submit(move || {
            let (next, began) = (by_tenant.lock().pop(), Instant::now());
            if let Some((tenant, job)) = next {
                job();
                by_tenant.lock().charge(&tenant, began.elapsed().as_micros() as u64);
            }
        });
    }
}

impl JobQueue for OsThreads {
    fn submit(&self, job: Job) {
        let mut state = self.0.state.lock();
        state.jobs.push_back(job);
        self.rouse(state);
    }

    fn run_here_if_idle(&self, job: Job) {
        let mut state = self.0.state.lock();
        match state.running == 0 && state.jobs.is_empty() {
            true => run(&mut state, job),
            false => state.jobs.push_back(job),
        }
        if !state.jobs.is_empty() {
            self.rouse(state);
        }
    }
}

impl OsThreads {
    fn rouse(&self, mut state: MutexGuard<'_, State>) {
        // This costs no system call unless a thread is asleep.
        if self.0.work.notify_one() || state.threads == self.0.max_threads {
            return;
        }
        let shared = self.0.clone();
        match std::thread::Builder::new().name(self.0.name.into()).spawn(move || shared.serve()) {
            Ok(_) => state.threads += 1,
            Err(_) if state.threads > 0 => {}
            Err(error) => {
                let unserved = std::mem::take(&mut state.jobs);
                drop(state);
                tracing::error!(%error, "cannot start a thread for the disk");
                drop(unserved);
            }
        }
    }
}

impl Drop for OsThreads {
    fn drop(&mut self) {
        self.0.state.lock().closed = true;
        self.0.work.notify_all();
    }
}

impl Shared {
    fn serve(&self) {
        let mut state = self.state.lock();
        loop {
            while state.running < self.max_threads
                && let Some(job) = state.jobs.pop_front()
            {
                run(&mut state, job);
            }
            if state.closed
                || self.work.wait_for(&mut state, IDLE_THREAD_TIMEOUT).timed_out() && state.jobs.is_empty()
            {
                state.threads -= 1;
                return;
            }
        }
    }
}

/// A job that panics drops its reply, which is how its owner learns of it.
fn run(state: &mut MutexGuard<'_, State>, job: Job) {
    state.running += 1;
    MutexGuard::unlocked(state, || drop(catch_unwind(AssertUnwindSafe(job))));
    state.running -= 1;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn one_thread_keeps_the_order_and_outlives_a_panic() {
        let (lane, seen) = (Workers::new(&Threads::Os, "test", 1), Arc::new(Mutex::new(Vec::new())));
        let broken = lane.run(|| panic!("on purpose"));
        for number in 0..100 {
            let seen = seen.clone();
            lane.submit(move || seen.lock().push(number));
        }
        lane.run(|| ()).await.unwrap();
        assert_eq!(broken.await, Err::<(), _>(crate::runtime::Unanswered));
        assert_eq!(*seen.lock(), Vec::from_iter(0..100));
    }

    #[tokio::test]
    async fn a_job_that_its_caller_runs_keeps_its_place_in_the_order() {
        let (lane, (seen, order)) =
            (Arc::new(Workers::new(&Threads::Os, "test", 1)), std::sync::mpsc::channel());
        let (queue, caller) = (lane.clone(), std::thread::current().id());
        let note = move |number| {
            let seen = seen.clone();
            move || seen.send((number, std::thread::current().id() == caller)).unwrap()
        };
        lane.run_here_if_idle(move || {
            queue.submit(note(2));
            queue.run_here_if_idle(note(3));
            std::thread::sleep(std::time::Duration::from_millis(50));
            note(1)();
        });
        assert_eq!(order.iter().collect::<Vec<_>>(), [(1, true), (2, false), (3, false)]);
    }

    #[tokio::test]
    async fn a_stuck_job_does_not_hold_up_the_other_threads() {
        let (workers, (release, released)) =
            (Workers::new(&Threads::Os, "test", 2), std::sync::mpsc::channel());
        let stuck = workers.run(move || released.recv().unwrap());
        workers.run(move || release.send(7).unwrap()).await.unwrap();
        assert_eq!(stuck.await, Ok(7));
    }
}
