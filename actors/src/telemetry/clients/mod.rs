//! Client telemetry: the clients that this broker has heard from, and the last values that each has pushed.

mod otlp;
mod subscriptions;

use std::collections::{BTreeMap, HashMap};
use std::net::SocketAddr;
use std::sync::Arc;

use klamm_config::limits::admin::{MAX_TELEMETRY_BYTES_PER_TENANT, TELEMETRY_EXPIRY_MS};
use klamm_machines::image::ResourceType;
use klamm_protocol::{KafkaError, TopicId};
use parking_lot::Mutex;
use uuid::Uuid;

pub(crate) use self::otlp::values_in;
use self::otlp::{Values, size_bytes};
use self::subscriptions::{Rules, Subscription};
use super::{Page, metric};
use crate::Node;
use crate::security::audit::clipped;

/// What a client takes before it has pushed anything.
const INSTANCE_BYTES: usize = 512;

#[derive(Default)]
pub(crate) struct Clients {
    rules: Mutex<Rules>,
    /// By tenant, so that none can crowd out another's clients, or speak for them.
    books: Mutex<BTreeMap<Arc<str>, Book>>,
}

pub(crate) struct Identity<'a> {
    pub tenant: &'a Arc<str>,
    pub instance: Uuid,
    pub client_id: Option<&'a str>,
    pub software: Option<&'a (String, String)>,
    pub address: SocketAddr,
}

#[derive(Default)]
struct Book {
    instances: HashMap<Uuid, Instance>,
    bytes: usize,
    swept_ms: i64,
}

#[derive(Default)]
struct Instance {
    pace: Pace,
    expires_ms: i64,
    client_id: String,
    values: Arc<Values>,
    bytes: usize,
}

/// When a client may speak, under one subscription.
#[derive(Default)]
struct Pace {
    subscription: Option<i32>,
    asked_ms: Option<i64>,
    pushed_ms: Option<i64>,
    /// Clients shorten their first interval at random.
    may_push_early: bool,
    /// It was told that its subscription or its codec will not do.
    must_ask_again: bool,
    has_ended: bool,
}

impl Clients {
    pub fn subscription_of(&self, node: &Node, who: &Identity) -> Subscription {
        let (image, settings, kind) = (node.image(), node.settings(), ResourceType::CLIENT_METRICS);
        let mut rules = self.rules.lock();
        rules.follow(&settings, image.configured(kind).map(|name| image.overrides(kind, name)).collect());
        rules.subscription_of(&settings, who)
    }

    /// Whether the client may be told its subscription now.
    pub fn ask(&self, who: &Identity, subscription: &Subscription, now_ms: i64) -> Result<(), KafkaError> {
        // One that is to push nothing need not be remembered.
        if subscription.prefixes.is_empty() {
            return Ok(());
        }
        self.with_pace(who, subscription, now_ms, |pace| {
            let is_due = is_due(pace.asked_ms.max(pace.pushed_ms), subscription, now_ms);
            if !std::mem::take(&mut pace.must_ask_again) && !is_due {
                return Err(KafkaError::ThrottlingQuotaExceeded);
            }
            (pace.asked_ms, pace.may_push_early) = (Some(now_ms), true);
            Ok(())
        })
    }

    /// Whether it may push now. If it may, the answer is `verdict`, which is that on the push itself.
    pub fn admit_push<T>(
        &self,
        who: &Identity,
        subscription: &Subscription,
        verdict: Result<T, KafkaError>,
        is_last: bool,
        now_ms: i64,
    ) -> Result<T, KafkaError> {
        self.with_pace(who, subscription, now_ms, |pace| {
            if std::mem::replace(&mut pace.has_ended, is_last) {
                return Err(KafkaError::InvalidRequest);
            }
            if !(std::mem::take(&mut pace.may_push_early)
                || is_last
                || is_due(pace.pushed_ms, subscription, now_ms))
            {
                return Err(KafkaError::ThrottlingQuotaExceeded);
            }
            pace.pushed_ms = Some(now_ms);
            pace.must_ask_again = matches!(
                verdict,
                Err(KafkaError::UnknownSubscriptionId | KafkaError::UnsupportedCompressionType)
            );
            verdict
        })
    }

    /// Replaces the client's values with as many of these as its tenant has room for, and says how many are left out.
    pub fn keep(&self, who: &Identity, mut values: Values) -> usize {
        let (mut books, pushed) = (self.books.lock(), values.len());
        let book = books.entry(who.tenant.clone()).or_default();
        let Some(instance) = book.instances.get_mut(&who.instance) else { return pushed };
        book.bytes -= std::mem::replace(&mut instance.bytes, INSTANCE_BYTES);
        values.retain(|series, _| {
            let fits = book.bytes + instance.bytes + size_bytes(series) <= MAX_TELEMETRY_BYTES_PER_TENANT;
            instance.bytes += if fits { size_bytes(series) } else { 0 };
            fits
        });
        book.bytes += instance.bytes;
        instance.client_id = clipped(who.client_id.unwrap_or_default()).to_owned();
        instance.values = Arc::new(values);
        pushed - instance.values.len()
    }

    pub fn describe(&self, page: &mut Page, now_ms: i64) {
        let mut all = Vec::new();
        for (tenant, book) in self.books.lock().iter_mut() {
            book.sweep(now_ms);
            let instances = book.instances.iter();
            all.extend(
                instances.map(|(id, it)| (tenant.clone(), it.client_id.clone(), *id, it.values.clone())),
            );
        }
        for (tenant, client_id, id, values) in all {
            let id = TopicId(id).to_string();
            for ((name, tags), value) in values.iter() {
                page.add_tagged(&metric::CLIENT_METRIC, [name, &tenant, &client_id, &id], tags, value);
            }
        }
    }

    fn with_pace<T>(
        &self,
        who: &Identity,
        subscription: &Subscription,
        now_ms: i64,
        judge: impl FnOnce(&mut Pace) -> Result<T, KafkaError>,
    ) -> Result<T, KafkaError> {
        let mut books = self.books.lock();
        let book = books.entry(who.tenant.clone()).or_default();
        if now_ms - book.swept_ms >= TELEMETRY_EXPIRY_MS {
            book.sweep(now_ms);
        }
        if !book.instances.contains_key(&who.instance) {
            if book.bytes + INSTANCE_BYTES > MAX_TELEMETRY_BYTES_PER_TENANT {
                return Err(KafkaError::ThrottlingQuotaExceeded);
            }
            book.bytes += INSTANCE_BYTES;
        }
        let instance = book
            .instances
            .entry(who.instance)
            .or_insert_with(|| Instance { bytes: INSTANCE_BYTES, ..Instance::default() });
        if instance.pace.subscription != Some(subscription.id) {
            instance.pace = Pace { subscription: Some(subscription.id), ..Pace::default() };
        }
        let verdict = judge(&mut instance.pace);
        let intervals = if instance.pace.has_ended { 0 } else { 3 };
        instance.expires_ms =
            now_ms + TELEMETRY_EXPIRY_MS.max(intervals * i64::from(subscription.interval_ms));
        verdict
    }
}

impl Book {
    fn sweep(&mut self, now_ms: i64) {
        self.instances.retain(|_, instance| instance.expires_ms > now_ms);
        (self.bytes, self.swept_ms) = (self.instances.values().map(|it| it.bytes).sum(), now_ms);
    }
}

fn is_due(last_ms: Option<i64>, subscription: &Subscription, now_ms: i64) -> bool {
    last_ms.is_none_or(|last_ms| now_ms - last_ms >= subscription.interval_ms.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn who(tenant: &Arc<str>, number: u128) -> Identity<'_> {
        let (instance, address) = (Uuid::from_u128(number), ([127, 0, 0, 1], 1).into());
        Identity { tenant, instance, client_id: None, software: None, address }
    }

    #[test]
    fn a_tenant_that_fills_its_room_keeps_out_only_its_own_clients_until_they_expire() {
        let (clients, greedy, other) = (Clients::default(), "greedy".into(), "other".into());
        let all = Subscription { id: 7, prefixes: ["*".to_owned()].into(), interval_ms: 100 };
        let room = (MAX_TELEMETRY_BYTES_PER_TENANT / INSTANCE_BYTES) as u128;
        (0..room).for_each(|number| clients.ask(&who(&greedy, number), &all, 0).unwrap());
        let values = Values::from([(("a".to_owned(), Vec::new()), 1.0)]);

        assert_eq!(clients.ask(&who(&greedy, room), &all, 0), Err(KafkaError::ThrottlingQuotaExceeded));
        assert_eq!(clients.keep(&who(&greedy, 0), values.clone()), 1);
        assert_eq!(clients.ask(&who(&other, 0), &all, 0), Ok(()));
        assert_eq!(clients.keep(&who(&other, 0), values), 0);
        assert_eq!(clients.ask(&who(&greedy, room), &all, TELEMETRY_EXPIRY_MS), Ok(()));

        let series_at = |now_ms| {
            let mut page = Page::default();
            clients.describe(&mut page, now_ms);
            page.into_text().matches("tenant=").count()
        };
        assert_eq!([series_at(TELEMETRY_EXPIRY_MS - 1), series_at(TELEMETRY_EXPIRY_MS)], [1, 0]);
    }
}
