//! What a share coordinator keeps for one share partition: a snapshot in `__share_group_state`, and updates after it.
//!
//! It has one append outstanding, and changes only by replaying its own records.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use klamm_config::limits::groups::MAX_WAITING_REQUESTS;
use klamm_protocol::messages::share_state::Write;
use klamm_protocol::records::shares::{
    SNAPSHOT, ShareSnapshotKey, ShareSnapshotValue, ShareUpdateValue, StateBatch, UPDATE,
};
use klamm_protocol::records::{decode_key, decode_versioned, encode_key, encode_versioned};
use klamm_protocol::wire::{DecodeError, Encodable};
use klamm_protocol::{FullName, KafkaError, PartitionId, TopicId};

use super::spans::Spans;
use super::{ACKNOWLEDGED, ARCHIVED, ShareKey, UNKNOWN_START};
use crate::shard::{Caller, Change, Entry, Ledger};

#[derive(Debug, Clone)]
pub enum StateRequest {
    /// Begins afresh.
    Initialize {
        state_epoch: i32,
        start_offset: i64,
    },
    /// From a leader, whose epoch fences its predecessors from then on.
    Read {
        leader_epoch: i32,
    },
    Write(Write),
    Summarize,
    Delete,
    /// Writes a snapshot, so that the log before it can go.
    Refresh,
}

/// The state once the request has taken effect, if there is any.
pub type StateAnswer = Option<Arc<ShareSnapshotValue>>;

#[derive(Debug, PartialEq)]
pub enum Effect {
    Append(Change),
    Reply(Caller, Result<StateAnswer, KafkaError>),
}

pub struct ShareState {
    key: ShareKey,
    state: StateAnswer,
    /// Since the last snapshot.
    updates: i32,
    writing_for: Option<Caller>,
    backlog: VecDeque<(Caller, StateRequest)>,
}

/// The owner of a key. Its name is the one by which its coordinator is found.
pub fn identify(key: Bytes) -> Result<Option<(FullName, Bytes)>, String> {
    if !is_update(&key) && !key.starts_with(&SNAPSHOT.to_be_bytes()) {
        return Ok(None);
    }
    let (_, it) = decode_key::<ShareSnapshotKey>(key.clone()).map_err(|error| error.to_string())?;
    let partition = PartitionId { topic: TopicId(it.topic_id), index: it.partition };
    Ok(Some((
        ShareKey { group: FullName::new(&it.group_id), partition }.name(),
        Bytes::copy_from_slice(&key),
    )))
}

pub fn is_update(key: &[u8]) -> bool {
    key.starts_with(&UPDATE.to_be_bytes())
}

/// Whether the owner's snapshot is old, and keeps records in the log that nobody needs.
pub fn is_cold(owner: &str, ledger: &Ledger, interval_ms: i64, now_ms: i64) -> bool {
    let Some(account) = ledger.account(owner) else { return false };
    let snapshot = account
        .records()
        .next()
        .and_then(|(_, value)| decode_versioned::<ShareSnapshotValue>(value.clone()).ok());
    snapshot.is_some_and(|it| now_ms.saturating_sub(it.write_timestamp) >= interval_ms)
        && account
            .first_offset()
            .is_some_and(|first| ledger.end_offset() - first > ledger.owner_count() as i64)
}

impl StateRequest {
    /// The reply for a share partition that has no state, unless this request gives it some.
    pub fn reply_in_absence(&self) -> Option<Result<StateAnswer, KafkaError>> {
        match self {
            Self::Initialize { .. } => None,
            Self::Read { .. } | Self::Write(_) => Some(Err(KafkaError::InvalidRequest)),
            Self::Summarize | Self::Delete | Self::Refresh => Some(Ok(None)),
        }
    }
}

impl ShareState {
    pub fn new(key: ShareKey) -> Self {
        Self { key, state: None, updates: 0, writing_for: None, backlog: VecDeque::new() }
    }

    pub fn exists(&self) -> bool {
        self.state.is_some()
    }

    pub fn is_idle(&self) -> bool {
        self.writing_for.is_none()
    }

    /// [`Self::advance`] serves it.
    pub fn request(&mut self, caller: Caller, request: StateRequest) -> Option<Effect> {
        if self.backlog.len() >= MAX_WAITING_REQUESTS {
            return Some(Effect::Reply(caller, Err(KafkaError::CoordinatorLoadInProgress)));
        }
        self.backlog.push_back((caller, request));
        None
    }

    /// Takes its seed, or the record of its outstanding append.
    pub fn committed(&mut self, entries: Vec<Entry>) -> Result<Option<Effect>, DecodeError> {
        for Entry { change: Change { key, value }, .. } in entries {
            match (value, &mut self.state) {
                (Some(value), Some(state)) if is_update(&key) => {
                    add(Arc::make_mut(state), &decode_versioned(value)?);
                    self.updates += 1;
                }
                _ if is_update(&key) => {}
                (value, _) => {
                    (self.state, self.updates) = (value.map(decode_versioned).transpose()?.map(Arc::new), 0)
                }
            }
        }
        Ok(self.writing_for.take().map(|caller| Effect::Reply(caller, Ok(self.state.clone()))))
    }

    pub fn refused(&mut self, error: KafkaError) -> Option<Effect> {
        self.writing_for.take().map(|caller| Effect::Reply(caller, Err(error)))
    }

    /// Serves requests until one must write.
    pub fn advance(&mut self, updates_per_snapshot: i32, now_ms: i64) -> Vec<Effect> {
        let mut effects = Vec::new();
        while let Some((caller, request)) = self.backlog.pop_front_if(|_| self.writing_for.is_none()) {
            effects.push(match self.decide(request, updates_per_snapshot, now_ms) {
                Ok(Some(change)) => {
                    self.writing_for = Some(caller);
                    Effect::Append(change)
                }
                unchanged => Effect::Reply(caller, unchanged.map(|_| self.state.clone())),
            });
        }
        effects
    }

    fn decide(
        &self,
        request: StateRequest,
        updates_per_snapshot: i32,
        now_ms: i64,
    ) -> Result<Option<Change>, KafkaError> {
        let snapshot_epoch = self.state.as_ref().map_or(0, |state| state.snapshot_epoch.wrapping_add(1));
        let fresh = |state| ShareSnapshotValue {
            snapshot_epoch,
            create_timestamp: now_ms,
            write_timestamp: now_ms,
            ..state
        };
        let (update, state) = match (request, self.state.as_deref()) {
            (
                StateRequest::Initialize { state_epoch, .. } | StateRequest::Write(Write { state_epoch, .. }),
                _,
            ) if state_epoch < 0 => {
                return Err(KafkaError::InvalidRequest);
            }
            (
                StateRequest::Read { leader_epoch } | StateRequest::Write(Write { leader_epoch, .. }),
                Some(state),
            ) if leader_epoch < state.leader_epoch => {
                return Err(if leader_epoch < 0 {
                    KafkaError::InvalidRequest
                } else {
                    KafkaError::FencedLeaderEpoch
                });
            }
            (
                StateRequest::Initialize { state_epoch, .. } | StateRequest::Write(Write { state_epoch, .. }),
                Some(state),
            ) if state_epoch < state.state_epoch => {
                return Err(KafkaError::FencedStateEpoch);
            }
            (StateRequest::Initialize { state_epoch, start_offset }, before) => {
                let delivery_complete_count = if start_offset == UNKNOWN_START { -1 } else { 0 };
                let state = ShareSnapshotValue {
                    state_epoch,
                    start_offset,
                    delivery_complete_count,
                    // So that a deposed leader stays fenced.
                    leader_epoch: before.map_or(0, |state| state.leader_epoch),
                    ..Default::default()
                };
                return self.record(SNAPSHOT, Some(&fresh(state)));
            }
            (request, None) => {
                return request.reply_in_absence().expect("it does not initialize").map(|_| None);
            }
            (StateRequest::Summarize, _) => return Ok(None),
            (StateRequest::Delete, _) => return self.record(SNAPSHOT, None::<&ShareSnapshotValue>),
            (StateRequest::Refresh, Some(state)) => {
                return self.record(
                    SNAPSHOT,
                    Some(&fresh(state.clone()).with_create_timestamp(state.create_timestamp)),
                );
            }
            (StateRequest::Read { leader_epoch }, Some(state)) if leader_epoch == state.leader_epoch => {
                return Ok(None);
            }
            (StateRequest::Read { leader_epoch }, Some(state)) => (
                update_of(state, &Write::default().with_start_offset(UNKNOWN_START))
                    .with_leader_epoch(leader_epoch),
                state,
            ),
            (StateRequest::Write(write), Some(state)) => (update_of(state, &write), state),
        };
        if self.updates < updates_per_snapshot {
            return self.record(UPDATE, Some(&update));
        }
        let mut state = state.clone();
        add(&mut state, &update);
        self.record(SNAPSHOT, Some(&fresh(state)))
    }

    fn record(&self, kind: i16, value: Option<&impl Encodable>) -> Result<Option<Change>, KafkaError> {
        let ShareKey { group, partition } = &self.key;
        let key = ShareSnapshotKey {
            group_id: group.to_wire(),
            topic_id: partition.topic.0,
            partition: partition.index,
        };
        let change = encode_key(kind, &key)
            .and_then(|key| Ok(Change { key, value: value.map(|it| encode_versioned(it, 0)).transpose()? }));
        change.map(Some).map_err(|_| KafkaError::UnknownServerError)
    }
}

/// Writes may come out of order, so the start never goes back.
fn update_of(state: &ShareSnapshotValue, write: &Write) -> ShareUpdateValue {
    let (start_offset, delivery_complete_count) = (write.start_offset, write.delivery_complete_count)
        .max((state.start_offset, state.delivery_complete_count));
    ShareUpdateValue {
        snapshot_epoch: state.snapshot_epoch,
        leader_epoch: state.leader_epoch,
        start_offset,
        delivery_complete_count,
        state_batches: merge(write.state_batches.iter(), start_offset),
    }
}

fn add(state: &mut ShareSnapshotValue, update: &ShareUpdateValue) {
    state.start_offset = state.start_offset.max(update.start_offset);
    state.leader_epoch = state.leader_epoch.max(update.leader_epoch);
    state.delivery_complete_count = update.delivery_complete_count;
    state.state_batches = merge(state.state_batches.iter().chain(&update.state_batches), state.start_offset);
}

/// Where batches overlap, the one that has got further counts, whichever was written last.
fn merge<'a>(batches: impl Iterator<Item = &'a StateBatch>, start_offset: i64) -> Vec<StateBatch> {
    let mut batches: Vec<_> = batches.collect();
    batches.sort_by_key(|it| {
        (matches!(it.delivery_state, ACKNOWLEDGED | ARCHIVED), it.delivery_count, it.delivery_state)
    });
    let mut spans = Spans::default();
    for batch in batches {
        spans.set(
            batch.first_offset.max(start_offset)..batch.last_offset.saturating_add(1),
            (batch.delivery_state, batch.delivery_count),
        );
    }
    super::to_batches(&spans)
}
