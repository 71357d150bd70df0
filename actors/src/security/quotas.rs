//! Measures what clients use against the quotas in the metadata.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed, Ordering::SeqCst};

use dashmap::DashMap;
use klamm_config::limits::authorization::{MAX_QUOTA_METERS, QUOTA_SWEEP_INTERVAL_MS};
use klamm_config::{Settings, broker};
use klamm_machines::image::Image;
use klamm_security::quota::{Bucket, CLIENT_ID, Kind, Rate, USER, Windows};
use metrics::Counter;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::audit::clipped;
use crate::telemetry::{Meters, metric};

pub(crate) struct Quotas {
    /// It rises whenever the quotas may have changed.
    edition: AtomicU64,
    uses: DashMap<(Kind, Owner), Arc<Mutex<Use>>>,
    swept_ms: AtomicI64,
    pub windows: Windows,
    controller_windows: Windows,
    began: Instant,
    throttled: [Counter; Kind::ALL.len()],
}

/// One quota, with the measure of all who share it.
#[derive(Clone)]
pub(crate) struct Meter {
    per_second: f64,
    windows: Windows,
    began: Instant,
    used: Arc<Mutex<Use>>,
    throttled: Counter,
}

#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Owner {
    Client {
        user: Option<String>,
        client_id: Option<String>,
    },
    Address(IpAddr),
    Listener(Arc<str>),
    Tenant(Arc<str>),
    Node,
    /// All for whom there was no more room.
    Overflow,
}

#[derive(Default)]
struct Use {
    rate: Rate,
    bucket: Bucket,
    /// From then on, a new measure would do as well.
    forgotten_ms: i64,
}

/// How an entity names a user or a client id.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Named,
    Default,
    Absent,
}

impl Quotas {
    pub fn new(settings: &Settings, meters: &Meters) -> Self {
        let windows = |count, seconds| Windows {
            count: settings.get::<i32>(count).into(),
            length_ms: i64::from(settings.get::<i32>(seconds)) * 1000,
        };
        Self {
            edition: AtomicU64::new(0),
            uses: DashMap::new(),
            swept_ms: AtomicI64::new(0),
            windows: windows(&broker::QUOTA_WINDOW_NUM, &broker::QUOTA_WINDOW_SIZE_SECONDS),
            controller_windows: windows(
                &broker::CONTROLLER_QUOTA_WINDOW_NUM,
                &broker::CONTROLLER_QUOTA_WINDOW_SIZE_SECONDS,
            ),
            began: Instant::now(),
            throttled: Kind::ALL.map(|kind| meters.labelled(&metric::THROTTLED, [kind.key()])),
        }
    }

    pub fn follow(&self, before: &Image, image: &Image) {
        if !image.shares_quotas_with(before) {
            self.edition.fetch_add(1, SeqCst);
        }
    }

    pub fn edition(&self) -> u64 {
        self.edition.load(SeqCst)
    }

    /// Kafka's precedence: the user before the client id, and a name before the default before none.
    pub fn of_client(&self, image: &Image, kind: Kind, user: &str, client_id: &str) -> Option<Meter> {
        const PARTS: [Part; 3] = [Part::Named, Part::Default, Part::Absent];
        image.quotas().next()?;
        let mut entities = PARTS.into_iter().flat_map(|by_user| PARTS.map(|by_id| (by_user, by_id)));
        entities.find_map(|(by_user, by_id)| {
            let entity = [(CLIENT_ID, by_id, client_id), (USER, by_user, user)]
                .into_iter()
                .filter(|it| it.1 != Part::Absent);
            let entity = entity
                .map(|(kind, part, name)| (kind.to_owned(), (part == Part::Named).then(|| name.to_owned())));
            let per_second = image.quota(entity.collect(), kind.key())?;
            let tag = |part, name| (part != Part::Absent).then(|| clipped(name).to_owned());
            Some(self.meter(
                kind,
                Owner::Client { user: tag(by_user, user), client_id: tag(by_id, client_id) },
                per_second,
            ))
        })
    }

    pub fn meter(&self, kind: Kind, owner: Owner, per_second: f64) -> Meter {
        let now_ms = self.began.elapsed().as_millis() as i64;
        if now_ms - self.swept_ms.load(Relaxed) >= QUOTA_SWEEP_INTERVAL_MS {
            self.swept_ms.store(now_ms, Relaxed);
            self.uses.retain(|_, used| Arc::strong_count(used) > 1 || used.lock().forgotten_ms > now_ms);
        }
        let key = Some((kind, owner)).filter(|key| {
            matches!(key.1, Owner::Tenant(_))
                || self.uses.contains_key(key)
                || self.uses.len() < MAX_QUOTA_METERS
        });
        Meter {
            per_second,
            windows: if kind == Kind::Mutations { self.controller_windows } else { self.windows },
            began: self.began,
            used: self.uses.entry(key.unwrap_or((kind, Owner::Overflow))).or_default().clone(),
            throttled: self.throttled[kind as usize].clone(),
        }
    }
}

impl Meter {
    /// Gives the milliseconds for which its user must now pause.
    pub fn charge(&self, amount: f64) -> i64 {
        self.charge_unless(amount, |_| false).0
    }

    /// The same for what can still be withheld, and then costs nothing. What alone exceeds the quota is let through,
    /// or it never would be. Also says whether it is withheld.
    pub fn try_charge(&self, amount: f64) -> (i64, bool) {
        self.charge_unless(amount, |total| total > amount)
    }

    pub fn burst(&self) -> f64 {
        self.windows.burst(self.per_second)
    }

    /// Takes from the bucket, and gives what is left in it.
    pub fn spend(&self, amount: f64) -> f64 {
        let (mut used, now_ms) = (self.used.lock(), self.now_ms());
        let left = used.bucket.spend(amount, self.per_second, self.windows, now_ms);
        used.forgotten_ms = (now_ms + self.windows.span_ms()).saturating_add(self.debt_ms(left));
        left
    }

    /// Until the bucket is no longer overdrawn.
    pub fn overdrawn_ms(&self) -> i64 {
        let pause_ms = self.debt_ms(self.spend(0.0));
        self.throttled.increment(u64::from(pause_ms > 0));
        pause_ms
    }

    fn debt_ms(&self, left: f64) -> i64 {
        (-left / self.per_second * 1000.0).ceil().max(0.0) as i64
    }

    fn charge_unless(&self, amount: f64, can_withhold: impl FnOnce(f64) -> bool) -> (i64, bool) {
        let (mut used, now_ms) = (self.used.lock(), self.now_ms());
        used.rate.add(amount, self.windows, now_ms);
        used.forgotten_ms = now_ms + self.windows.span_ms();
        let pause_ms = used.rate.excess_ms(self.per_second, self.windows, now_ms);
        let is_withheld = pause_ms > 0 && can_withhold(used.rate.total());
        if is_withheld {
            used.rate.add(-amount, self.windows, now_ms);
        }
        if pause_ms > 0 {
            self.throttled.increment(1);
        }
        (pause_ms, is_withheld)
    }

    fn now_ms(&self) -> i64 {
        self.began.elapsed().as_millis() as i64
    }
}
