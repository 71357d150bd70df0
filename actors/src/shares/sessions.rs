//! Share sessions: the partitions that a member fetches from this broker, and its leases on them.
//!
//! A session ends with the connection that opened it, and its member's records are then released.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};

use klamm_config::broker;
use klamm_config::limits::shares::MAX_SESSION_PARTITIONS;
use klamm_machines::fair::must_make_room;
use klamm_machines::group::Text;
use klamm_protocol::{ApiError, FullName, KafkaError, PartitionId};
use metrics::Gauge;
use parking_lot::Mutex;

use super::handle::Lease;
use super::keeper;
use crate::Node;

pub(crate) const OPENING_EPOCH: i32 = 0;
pub(crate) const CLOSING_EPOCH: i32 = -1;

pub(crate) struct Sessions {
    open: Mutex<HashMap<(FullName, Text), Arc<Session>>>,
    count: Gauge,
}

pub(crate) struct Session {
    pub group: FullName,
    pub member: Text,
    state: Mutex<State>,
}

/// A connection holds one for each session that it has opened.
pub(crate) struct Tie {
    node: Arc<Node>,
    session: Weak<Session>,
}

struct State {
    next_epoch: i32,
    partitions: BTreeMap<PartitionId, Slot>,
    /// It turns the order in which partitions are asked, so that none starves.
    fetches: usize,
}

#[derive(Default)]
struct Slot {
    is_wanted: bool,
    /// It outlasts being wanted, since the member may still acknowledge.
    lease: Option<Arc<Lease>>,
}

impl Sessions {
    pub(super) fn new(count: Gauge) -> Self {
        Self { open: Mutex::default(), count }
    }

    /// It takes the place of the member's last session, and keeps what that held.
    pub fn open(
        &self,
        node: &Arc<Node>,
        group: FullName,
        member: Text,
    ) -> Result<(Arc<Session>, Tie), ApiError> {
        let (mut open, key) = (self.open.lock(), (group.clone(), member.clone()));
        let limit = node.settings().get(&broker::GROUP_SHARE_MAX_SHARE_SESSIONS);
        if open.len() >= limit as usize && !open.contains_key(&key) {
            // A tenant that has more than its share loses one, and its member then meets the limit.
            let settings = node.settings();
            let owner = |group: &FullName| &*settings.tenants().owner_of(group).name;
            let greedy = must_make_room(open.keys().map(|(group, _)| (owner(group), 1)), (owner(&group), 1));
            let Some(taken) = open.keys().find(|(group, _)| Some(owner(group)) == greedy).cloned() else {
                let message = format!(
                    "The broker has {limit} share sessions, which is group.share.max.share.sessions."
                );
                return Err(ApiError::new(KafkaError::ShareSessionLimitReached, message));
            };
            open.remove(&taken);
        }
        let mut partitions =
            open.get(&key).map(|last| std::mem::take(&mut last.state.lock().partitions)).unwrap_or_default();
        partitions.values_mut().for_each(|slot| slot.is_wanted = false);
        let session = Arc::new(Session {
            group,
            member,
            state: Mutex::new(State { next_epoch: 1, partitions, fetches: 0 }),
        });
        open.insert(key, session.clone());
        self.count.set(open.len() as f64);
        let tie = Tie { node: node.clone(), session: Arc::downgrade(&session) };
        Ok((session, tie))
    }

    /// For any request but the first.
    pub fn resume(&self, group: FullName, member: Text, epoch: i32) -> Result<Arc<Session>, ApiError> {
        let session =
            self.open.lock().get(&(group, member)).cloned().ok_or(KafkaError::ShareSessionNotFound)?;
        let mut state = session.state.lock();
        if epoch != state.next_epoch && epoch != CLOSING_EPOCH {
            let message = format!("The session's next epoch is {}, not {epoch}.", state.next_epoch);
            return Err(ApiError::new(KafkaError::InvalidShareSessionEpoch, message));
        }
        state.next_epoch = state.next_epoch.checked_add(1).unwrap_or(1);
        drop(state);
        Ok(session)
    }

    pub fn close(&self, session: &Arc<Session>) {
        let (mut open, key) = (self.open.lock(), (session.group.clone(), session.member.clone()));
        if open.get(&key).is_some_and(|current| Arc::ptr_eq(current, session)) {
            open.remove(&key);
            self.count.set(open.len() as f64);
        }
    }
}

impl Session {
    /// Gives the partitions that are wanted now, in the order in which to ask them.
    pub fn update(
        &self,
        added: &[PartitionId],
        forgotten: impl Iterator<Item = PartitionId>,
    ) -> Result<Vec<PartitionId>, ApiError> {
        let mut state = self.state.lock();
        if state.partitions.len() + added.iter().filter(|id| !state.partitions.contains_key(id)).count()
            > MAX_SESSION_PARTITIONS
        {
            return Err(ApiError::new(
                KafkaError::InvalidRequest,
                format!("A share session has at most {MAX_SESSION_PARTITIONS} partitions."),
            ));
        }
        added.iter().for_each(|&id| state.partitions.entry(id).or_default().is_wanted = true);
        forgotten
            .for_each(|id| state.partitions.get_mut(&id).into_iter().for_each(|slot| slot.is_wanted = false));
        state
            .partitions
            .retain(|_, slot| slot.is_wanted || slot.lease.as_ref().is_some_and(|lease| lease.is_current()));
        let mut wanted: Vec<_> =
            state.partitions.iter().filter(|(_, slot)| slot.is_wanted).map(|(&id, _)| id).collect();
        state.fetches = state.fetches.wrapping_add(1);
        let first = (state.fetches - 1) % wanted.len().max(1);
        wanted.rotate_left(first);
        Ok(wanted)
    }

    /// One for each of `partitions`, which must be distinct.
    pub async fn leases(
        &self,
        node: &Node,
        partitions: &[PartitionId],
    ) -> Vec<Result<Arc<Lease>, KafkaError>> {
        let mut leases: Vec<_> = {
            let state = self.state.lock();
            let held = |id| state.partitions.get(id)?.lease.clone().filter(|lease| lease.is_current());
            partitions.iter().map(|id| held(id).ok_or(KafkaError::NotLeaderOrFollower)).collect()
        };
        let lacking: Vec<_> =
            partitions.iter().zip(&mut leases).filter(|(_, lease)| lease.is_err()).collect();
        if !lacking.is_empty() {
            node.settled().await;
            let (group, member, partitions) =
                (self.group.clone(), self.member.clone(), lacking.iter().map(|(id, _)| **id).collect());
            let granted = node
                .shares
                .keeper
                .ask(|reply| keeper::Message::Lease { group, member, partitions, reply })
                .await;
            let mut state = self.state.lock();
            for ((&id, lease), granted) in lacking.into_iter().zip(granted.unwrap_or_default()) {
                *lease = granted.map(Arc::new);
                if let Ok(lease) = lease {
                    state.partitions.entry(id).or_default().lease = Some(lease.clone());
                }
            }
        }
        leases
    }
}

impl Tie {
    pub fn is_loose(&self) -> bool {
        self.session.strong_count() == 0
    }
}

impl Drop for Tie {
    fn drop(&mut self) {
        self.session.upgrade().iter().for_each(|session| self.node.shares.sessions.close(session));
    }
}
