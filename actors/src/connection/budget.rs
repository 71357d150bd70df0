//! The memory that requests may hold. Each kind has a budget of its own, so that none can starve another.

use std::sync::Arc;

use klamm_config::limits::logins::STRANGER_BUDGET_BYTES;
use klamm_config::limits::network::{
    BRIEF_BUDGET_BYTES, CONTROL_BUDGET_BYTES, INBOX_BYTES, LARGE_FRAME_BYTES, LARGEST_BUDGET_DIVISOR,
    LARGEST_FRAME_DIVISOR, MAX_CONTROL_FRAME_BYTES, MIN_LARGE_BUDGET_BYTES, PARKED_BUDGET_BYTES,
    PARKED_OVERHEAD_BYTES, PEER_BUDGET_BYTES, PRODUCE_BUDGET_BYTES_PER_WORKER, SLOW_BUDGET_BYTES,
};
use klamm_config::{Settings, broker};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Closed;
use super::spares::Spares;
use crate::sizing::Sizing;

/// Gives its bytes back when it is dropped.
pub type Permit = OwnedSemaphorePermit;

pub struct Budgets {
    max_frame_bytes: usize,
    /// What all of them draw on, and the words for a quarter of it.
    memory: (u64, &'static str),
    produce_bytes: u64,
    produce: Budget,
    control: Budget,
    brief: Budget,
    slow: Budget,
    peers: Budget,
    /// For frames that fit the inbox, and for larger ones.
    strangers: [Budget; 2],
    large: Budget,
    parked: Budget,
    /// Only a tenant has it, or one client that does not read would hold up all.
    responses: Option<Budget>,
    /// The node's, for a tenant too.
    pub(super) spares: Arc<Spares>,
}

pub(super) struct Budget {
    bytes: usize,
    free: Arc<Semaphore>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Traffic {
    Produce,
    Control,
    Peer,
    /// From someone who has not logged in, with `sasl.server.max.receive.size`.
    Stranger(usize),
}

impl Budgets {
    pub(super) fn new(settings: &Settings, sizing: &Sizing) -> Self {
        let queued =
            u64::try_from(settings.get(&broker::QUEUED_MAX_REQUEST_BYTES)).ok().filter(|&bytes| bytes > 0);
        let produce_bytes = queued.unwrap_or(PRODUCE_BUDGET_BYTES_PER_WORKER * sizing.worker_threads as u64);
        let max_frame_bytes = settings.get(&broker::SOCKET_REQUEST_MAX_BYTES) as usize;
        Self::within(
            (sizing.memory_bytes, "a quarter of klamm.max.memory.bytes"),
            produce_bytes,
            max_frame_bytes,
        )
    }

    /// The same kinds for one tenant. Six have an eighth each, and its responses too, or a quarter for one large frame.
    pub(crate) fn for_tenant(&self, memory_bytes: u64) -> Self {
        let memory = self.memory.min((memory_bytes, "a quarter of its tenant's max.memory.bytes"));
        let responses = Some(Budget::new((memory.0 / LARGEST_BUDGET_DIVISOR).min(u32::MAX.into())));
        Self {
            responses,
            spares: self.spares.clone(),
            ..Self::within(memory, self.produce_bytes, self.max_frame_bytes)
        }
    }

    pub(crate) fn held_bytes(&self) -> usize {
        let all = [&self.produce, &self.control, &self.brief, &self.slow, &self.large, &self.parked];
        all.into_iter().chain(&self.responses).map(|it| it.bytes - it.free.available_permits()).sum()
    }

    /// For a response that waits to be read. With a size of 1, it waits until the others leave room.
    pub(super) async fn for_response(&self, bytes: usize) -> Option<Permit> {
        Some(self.responses.as_ref()?.reserve(bytes).await)
    }

    fn within(memory: (u64, &'static str), produce_bytes: u64, max_frame_bytes: usize) -> Self {
        let budget = |bytes: u64| Budget::new(bytes.min(memory.0 / LARGEST_BUDGET_DIVISOR));
        Self {
            max_frame_bytes,
            memory,
            produce_bytes,
            responses: None,
            spares: Arc::default(),
            produce: budget(produce_bytes),
            control: budget(CONTROL_BUDGET_BYTES),
            brief: budget(BRIEF_BUDGET_BYTES),
            slow: budget(SLOW_BUDGET_BYTES),
            peers: budget(PEER_BUDGET_BYTES),
            strangers: [STRANGER_BUDGET_BYTES; 2].map(budget),
            large: budget(produce_bytes.max(MIN_LARGE_BUDGET_BYTES)),
            parked: budget(PARKED_BUDGET_BYTES),
        }
    }

    pub(super) fn check_size(&self, claimed: usize) -> Result<(), Closed> {
        within(claimed, self.max_frame_bytes, "socket.request.max.bytes")
    }

    /// The budget that a frame draws on, unless it fits none.
    pub(super) fn for_frame(&self, traffic: Traffic, claimed: usize) -> Result<&Budget, Closed> {
        if traffic != Traffic::Produce {
            within(claimed, MAX_CONTROL_FRAME_BYTES, "the limit for requests other than Produce")?;
        }
        let usual = match traffic {
            Traffic::Produce => &self.produce,
            Traffic::Control if claimed <= INBOX_BYTES / 2 => &self.brief,
            Traffic::Control => &self.control,
            Traffic::Peer => &self.peers,
            Traffic::Stranger(allowed) => {
                within(claimed, allowed, "sasl.server.max.receive.size")?;
                return Ok(&self.strangers[usize::from(claimed > INBOX_BYTES / 2)]);
            }
        };
        if claimed <= LARGE_FRAME_BYTES.min(usual.bytes) {
            return Ok(usual);
        }
        within(claimed, (self.memory.0 / LARGEST_FRAME_DIVISOR) as usize, self.memory.1).map(|()| &self.large)
    }

    /// For a request that is about to wait. It never waits itself.
    pub fn park(&self, frame_bytes: usize) -> Option<Permit> {
        self.parked.take(frame_bytes + PARKED_OVERHEAD_BYTES)
    }

    /// For the buffer of a frame that is arriving slowly. It never waits.
    pub(super) fn for_slow_frame(&self, buffer_bytes: usize) -> Option<Permit> {
        self.slow.take(buffer_bytes)
    }
}

impl Budget {
    fn new(bytes: u64) -> Self {
        Self { bytes: bytes as usize, free: Semaphore::new(bytes as usize).into() }
    }

    fn take(&self, bytes: usize) -> Option<Permit> {
        self.free.clone().try_acquire_many_owned(bytes as u32).ok()
    }

    /// Those who wait are served in order. One who needs more than the whole budget waits to be alone.
    pub async fn reserve(&self, bytes: usize) -> Permit {
        self.free
            .clone()
            .acquire_many_owned(bytes.min(self.bytes) as u32)
            .await
            .expect("a budget is never closed")
    }
}

fn within(claimed: usize, allowed: usize, limit: &'static str) -> Result<(), Closed> {
    if claimed <= allowed { Ok(()) } else { Err(Closed::Oversized { claimed, allowed, limit }) }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    const MIB: usize = 1 << 20;

    fn budgets(memory_bytes: usize) -> Budgets {
        Budgets::new(
            &Settings::from_pairs(&[]).unwrap(),
            &Sizing { worker_threads: 1, write_lanes: 1, memory_bytes: memory_bytes as u64 },
        )
    }

    #[tokio::test]
    async fn writes_that_have_spent_their_budget_hold_up_only_other_writes() {
        let budgets = budgets(1024 * MIB);
        let reserve = |traffic| budgets.for_frame(traffic, MIB).unwrap().reserve(MIB).now_or_never();
        let mut held: Vec<_> = std::iter::from_fn(|| reserve(Traffic::Produce)).collect();
        assert_eq!(held.len(), 8);
        assert!(reserve(Traffic::Control).is_some() && reserve(Traffic::Peer).is_some());
        held.pop();
        assert!(reserve(Traffic::Produce).is_some());
    }

    #[tokio::test]
    async fn a_frame_larger_than_its_budget_is_read_alone() {
        let budgets = budgets(1024 * MIB);
        let reserve =
            |bytes| budgets.for_frame(Traffic::Produce, bytes).unwrap().reserve(bytes).now_or_never();
        let huge = reserve(90 * MIB).unwrap();
        assert!(reserve(5 * MIB).is_none() && reserve(MIB).is_some());
        drop(huge);
        assert!(reserve(5 * MIB).is_some());
    }

    #[tokio::test]
    async fn large_frames_are_read_side_by_side() {
        let budgets = budgets(1024 * MIB);
        let reserve =
            || budgets.for_frame(Traffic::Produce, 5 * MIB).unwrap().reserve(5 * MIB).now_or_never();
        assert_eq!(Vec::from_iter(std::iter::from_fn(reserve)).len(), 3);
    }

    #[test]
    fn a_frame_that_no_budget_could_hold_is_refused() {
        assert!(budgets(1024 * MIB).for_frame(Traffic::Produce, 100 * MIB).is_ok());
        assert!(budgets(256 * MIB).for_frame(Traffic::Produce, 100 * MIB).is_err());
        assert!(budgets(1024 * MIB).for_frame(Traffic::Control, 17 * MIB).is_err());
    }
}
