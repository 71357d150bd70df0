//! Holds a connection to its client's quotas: the response says how long to pause, and nothing is read meanwhile.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};
use std::time::Duration;

use klamm_security::quota::Kind;
use tokio::time::Instant;

use super::Call;
use crate::security::quotas::Meter;

const KINDS: [Kind; 4] = [Kind::Produce, Kind::Fetch, Kind::Request, Kind::Mutations];

/// The quotas of one principal and client id.
#[derive(Default)]
pub(super) struct Allowances {
    /// `None` once either has changed.
    edition: Option<u64>,
    meters: Option<Box<[Option<Meter>; KINDS.len()]>>,
    /// That the latest request has earned.
    pause_ms: AtomicI32,
    /// The latest request has turned out to be one that nodes send each other.
    is_spared: AtomicBool,
}

impl Allowances {
    pub fn forget(&mut self) {
        self.edition = None;
    }
}

impl Call {
    pub(super) fn look_up_quotas(&mut self) {
        *self.allowances.is_spared.get_mut() = false;
        let quotas = &self.node.security.quotas;
        if self.allowances.edition.replace(quotas.edition()) != self.allowances.edition {
            let (image, client_id) = (self.node.image(), self.client_id.as_deref().unwrap_or_default());
            let meters = KINDS.map(|kind| quotas.of_client(&image, kind, self.principal.name(), client_id));
            self.allowances.meters = meters.iter().any(Option::is_some).then(|| meters.into());
        }
    }

    pub(super) fn meter(&self, kind: Kind) -> Option<&Meter> {
        self.allowances.meters.as_ref()?[kind as usize].as_ref()
    }

    pub(super) fn charge(&self, kind: Kind, amount: usize) {
        self.meters(kind).for_each(|meter| self.pause_for(meter.charge(amount as f64)));
        self.count(kind, amount);
    }

    /// Charges records that can still be withheld, and says whether they must be.
    pub(super) fn withholds(&self, bytes: usize) -> bool {
        for (charged, meter) in self.meters(Kind::Fetch).enumerate() {
            let (pause_ms, is_withheld) = meter.try_charge(bytes as f64);
            self.pause_for(pause_ms);
            if is_withheld {
                self.meters(Kind::Fetch)
                    .take(charged)
                    .for_each(|earlier| _ = earlier.charge(-(bytes as f64)));
                return true;
            }
        }
        self.count(Kind::Fetch, bytes);
        false
    }

    /// The client's own, and its tenant's.
    fn meters(&self, kind: Kind) -> impl Iterator<Item = &Meter> {
        self.meter(kind).into_iter().chain(self.standing.rate(kind))
    }

    fn count(&self, kind: Kind, bytes: usize) {
        let account = &self.standing.account;
        if kind == Kind::Produce { &account.produced_bytes } else { &account.fetched_bytes }
            .fetch_add(bytes as u64, Relaxed);
    }

    /// The most record bytes that one response may have.
    pub(super) fn fetch_allowance(&self) -> usize {
        self.meters(Kind::Fetch).map(|meter| meter.burst() as usize).min().unwrap_or(usize::MAX)
    }

    /// Charges the time for which `work` runs, without its waits. As in Kafka, that costs one window at most.
    pub(super) async fn timed<T>(&self, work: impl Future<Output = T>) -> T {
        let (mut work, mut spent, meter) = (pin!(work), Duration::ZERO, self.meter(Kind::Request));
        let outcome = poll_fn(|cx| {
            let began = meter.map(|_| std::time::Instant::now());
            let polled = work.as_mut().poll(cx);
            spent += began.map_or(Duration::ZERO, |began| began.elapsed());
            polled
        });
        let outcome = outcome.await;
        if let Some(meter) = meter.filter(|_| !self.allowances.is_spared.load(Relaxed)) {
            self.pause_for(
                meter.charge(spent.as_secs_f64() * 100.0).min(self.node.security.quotas.windows.length_ms),
            );
        }
        outcome
    }

    /// The time of this request is not charged.
    pub(super) fn spare(&self) {
        self.allowances.is_spared.store(true, Relaxed);
    }

    pub(super) fn pause_for(&self, pause_ms: i64) {
        self.allowances.pause_ms.fetch_max(pause_ms.try_into().unwrap_or(i32::MAX), Relaxed);
    }

    pub(super) fn pause_ms(&self) -> i32 {
        self.allowances.pause_ms.load(Relaxed)
    }

    /// Until when the next request must wait.
    pub fn take_pause(&mut self) -> Option<Instant> {
        let pause_ms = std::mem::take(self.allowances.pause_ms.get_mut());
        (pause_ms > 0).then(|| {
            self.standing.account.throttled_ms.fetch_add(pause_ms as u64, Relaxed);
            Instant::now() + Duration::from_millis(pause_ms as u64)
        })
    }
}
