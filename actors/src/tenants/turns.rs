//! Lets a few callers do something at a time, and chooses the next by tenant.

use std::sync::Arc;

use klamm_machines::fair::FairQueue;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::Instant;

/// Its callers bound its queue.
#[derive(Clone)]
pub(crate) struct Turns(Arc<Mutex<State>>);

struct State {
    free: usize,
    waiting: FairQueue<oneshot::Sender<Turn>>,
}

/// Its tenant is charged for the time until it is dropped.
pub(crate) struct Turn {
    turns: Option<Turns>,
    tenant: Arc<str>,
    began: Instant,
}

impl Turns {
    pub fn new(at_a_time: usize) -> Self {
        Self(Arc::new(Mutex::new(State { free: at_a_time, waiting: FairQueue::default() })))
    }

    pub async fn take(&self, tenant: &Arc<str>) -> Turn {
        let (sender, turn) = oneshot::channel();
        self.change(|state| state.waiting.push(tenant, sender));
        turn.await.expect("the queue drops nobody")
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.0.lock();
        change(&mut state);
        while state.free > 0
            && let Some((tenant, next)) = state.waiting.pop()
        {
            match next.send(Turn { turns: Some(self.clone()), tenant, began: Instant::now() }) {
                Ok(()) => state.free -= 1,
                Err(mut unwanted) => unwanted.turns = None,
            }
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        if let Some(turns) = self.turns.take() {
            turns.change(|state| {
                state.free += 1;
                state.waiting.charge(&self.tenant, self.began.elapsed().as_micros() as u64);
            });
        }
    }
}
