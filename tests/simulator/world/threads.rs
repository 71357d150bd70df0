//! Disk threads as tasks. A job waits for a while, and then happens all at once.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use klamm_actors::host::{Executor, Job, JobQueue};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until};
use tracing::Span;

use super::{Process, millis, one_in};

#[derive(Clone)]
pub struct SlowThreads {
    process: Arc<Process>,
    span: Span,
    usual_ms: u64,
    stuck_until: Arc<Mutex<Instant>>,
}

#[derive(Clone)]
struct Queue {
    threads: SlowThreads,
    max_threads: usize,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    threads: usize,
}

impl SlowThreads {
    pub fn new(process: Arc<Process>, span: Span, usual_ms: u64) -> Self {
        Self { process, span, usual_ms, stuck_until: Arc::new(Instant::now().into()) }
    }

    pub fn stick_for(&self, duration: Duration) {
        *self.stuck_until.lock() = Instant::now() + duration;
    }
}

impl Executor for SlowThreads {
    fn queue(&self, _: &'static str, max_threads: usize) -> Box<dyn JobQueue> {
        Box::new(Queue { threads: self.clone(), max_threads, state: Arc::default() })
    }
}

impl JobQueue for Queue {
    fn submit(&self, job: Job) {
        let mut state = self.state.lock();
        state.jobs.push_back(job);
        if state.threads < self.max_threads {
            state.threads += 1;
            tokio::spawn(self.clone().serve());
        }
    }
}

impl Queue {
    async fn serve(self) {
        let SlowThreads { process, span, usual_ms, stuck_until } = &self.threads;
        while let Some(job) = self.take() {
            sleep(if one_in(100) { millis(0..200) } else { millis(0..usual_ms + 1) }).await;
            let stuck_until = *stuck_until.lock();
            if stuck_until > Instant::now() {
                sleep_until(stuck_until).await;
            }
            if process.is_alive() {
                span.in_scope(job);
            }
        }
    }

    fn take(&self) -> Option<Job> {
        let mut state = self.state.lock();
        let job = state.jobs.pop_front();
        state.threads -= usize::from(job.is_none());
        job
    }
}
