//! When each broker was last heard from. This is in no record: a new controller starts afresh.

use std::collections::BTreeMap;

use klamm_config::{Settings, broker};
use klamm_protocol::{NodeId, Offset};

use super::Identity;
use crate::image::{BrokerImage, Image};

#[derive(Debug, Default)]
pub(super) struct Sessions(BTreeMap<NodeId, Session>);

#[derive(Debug, Clone, Copy)]
pub(super) struct Session {
    pub expires_at_ms: i64,
    /// The last metadata record that the broker has replayed.
    pub replayed: Offset,
    /// During a controlled shutdown, the last of the records that moved its leaderships away.
    pub handed_over_at: Option<Offset>,
}

impl Sessions {
    /// A whole session for each broker that the last controller took to be alive.
    ///
    /// The exception is an earlier run of this very node. It cannot be alive, so its session is over
    /// at once, and a node that was killed need not wait for it before it registers again.
    pub fn inherited(image: &Image, identity: &Identity, expires_at_ms: i64) -> Self {
        let session = |broker: &BrokerImage| {
            let is_dead = broker.id == identity.node && broker.incarnation != identity.incarnation;
            let expires_at_ms = if is_dead { i64::MIN } else { expires_at_ms };
            (broker.id, Session { expires_at_ms, replayed: Offset::NONE, handed_over_at: None })
        };
        Self(image.brokers().filter(|broker| !broker.fenced).map(|broker| session(broker)).collect())
    }

    pub fn get(&self, broker: NodeId) -> Option<&Session> {
        self.0.get(&broker)
    }

    pub fn is_alive(&self, broker: NodeId, now_ms: i64) -> bool {
        self.get(broker).is_some_and(|session| session.expires_at_ms > now_ms)
    }

    pub fn renew(&mut self, broker: NodeId, session: Session) {
        self.0.insert(broker, session);
    }

    /// Has it run out now, if there is one.
    pub fn cut_short(&mut self, broker: NodeId, now_ms: i64) {
        self.0.entry(broker).and_modify(|session| session.expires_at_ms = session.expires_at_ms.min(now_ms));
    }

    pub fn end(&mut self, broker: NodeId) {
        self.0.remove(&broker);
    }

    pub fn next_expiry_ms(&self) -> Option<i64> {
        self.0.values().map(|session| session.expires_at_ms).min()
    }

    /// Ends the sessions that have run out, and names their brokers, the longest silent first.
    pub fn take_expired(&mut self, now_ms: i64) -> Vec<NodeId> {
        let mut expired: Vec<_> =
            self.0.extract_if(.., |_, session| session.expires_at_ms <= now_ms).collect();
        expired.sort_by_key(|(_, session)| session.expires_at_ms);
        expired.into_iter().map(|(broker, _)| broker).collect()
    }
}

/// When a session that is renewed now runs out.
pub(super) fn session_end_ms(settings: &Settings, now_ms: i64) -> i64 {
    now_ms + i64::from(settings.get(&broker::BROKER_SESSION_TIMEOUT_MS))
}
