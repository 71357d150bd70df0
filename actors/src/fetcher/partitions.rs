//! A fetcher's partitions and its session: which of them the next request must name.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use klamm_config::limits::quorum::REFUSALS_PER_CONNECTION;
use klamm_protocol::messages::FetchRequest;
use klamm_protocol::messages::fetch_request::{FetchPartition, FetchTopic, ForgottenTopic};
use klamm_protocol::{LeaderEpoch, PartitionId};
use tokio::sync::Notify;

use super::{FetcherId, Followers};
use crate::replica::{Position, ReplicaHandle, Replicas, Throttle, backoff};

const NO_SESSION: i32 = 0;
const OPENING_EPOCH: i32 = 0;

#[derive(Default)]
pub(super) struct Partitions {
    by_id: BTreeMap<PartitionId, Partition>,
    /// Those that the session has, and this fetcher no longer.
    departed: Vec<PartitionId>,
    session_id: i32,
    session_epoch: i32,
    /// Without a session the leader does not rotate the partitions, so each request begins with another.
    full_requests: usize,
}

pub(super) struct Partition {
    pub replica: Arc<ReplicaHandle>,
    /// What the last request asked for, in so many words or through the session, with its limit in bytes.
    pub asked: Option<(Position, i32)>,
    failures: u32,
    /// Until when, and in which epoch.
    paused: Option<(i64, LeaderEpoch)>,
}

pub(super) struct Plan {
    /// `None` if no partition can be fetched now.
    pub request: Option<FetchRequest>,
    /// When the first that is paused or throttled can be.
    pub resumes_at_ms: Option<i64>,
}

impl Partitions {
    /// Says whether any is new.
    pub fn assign(&mut self, fetcher: FetcherId, followers: &Followers) -> bool {
        let is_gone = |id: &PartitionId, partition: &mut Partition| {
            followers.get(id).is_none_or(|replica| !Arc::ptr_eq(replica, &partition.replica))
        };
        let gone = self.by_id.extract_if(.., is_gone);
        self.departed.extend(gone.filter(|(_, partition)| partition.asked.is_some()).map(|(id, _)| id));
        let before = self.by_id.len();
        for (&id, replica) in followers.iter().filter(|&(&id, _)| fetcher.serves(id)) {
            self.by_id.entry(id).or_insert_with(|| Partition {
                replica: replica.clone(),
                asked: None,
                failures: 0,
                paused: None,
            });
        }
        self.by_id.len() > before
    }

    pub fn get_mut(&mut self, id: PartitionId) -> Option<&mut Partition> {
        self.by_id.get_mut(&id)
    }

    /// A replica that has no position yet tells `ready` when it has.
    pub fn plan(
        &mut self,
        fetcher: FetcherId,
        replicas: &Replicas,
        max_bytes: i32,
        ready: &Arc<Notify>,
    ) -> Plan {
        let (now_ms, is_full) = (replicas.now_ms(), self.session_epoch == OPENING_EPOCH);
        let (mut named, mut forgotten) = (Vec::new(), std::mem::take(&mut self.departed));
        let (mut resumes_at_ms, mut asks) = (None, false);
        for (&id, partition) in &mut self.by_id {
            let wanted = partition.replica.cell.position(fetcher.leader, ready).and_then(|position| {
                let throttles = || {
                    throttles_of(&position, replicas).filter(|_| !position.is_in_isr && !position.is_level)
                };
                let paused = partition
                    .paused
                    .filter(|&(until_ms, epoch)| until_ms > now_ms && epoch == position.leader_epoch);
                let closed = throttles().filter_map(|throttle| throttle.closed_until_ms(now_ms));
                if let Some(until_ms) = closed.chain(paused.map(|(until_ms, _)| until_ms)).max() {
                    resumes_at_ms = Some(until_ms.min(resumes_at_ms.unwrap_or(i64::MAX)));
                    return None;
                }
                Some((
                    position,
                    throttles().map(Throttle::bytes_per_second).fold(max_bytes.into(), i64::min) as i32,
                ))
            });
            asks |= wanted.is_some();
            match (std::mem::replace(&mut partition.asked, wanted), wanted) {
                (earlier, Some(wanted)) if is_full || earlier != Some(wanted) => named.push((id, wanted)),
                (Some(_), None) => forgotten.push(id),
                _ => {}
            }
        }
        if !asks {
            self.reset_session();
            return Plan { request: None, resumes_at_ms };
        }
        if is_full {
            self.full_requests = self.full_requests.wrapping_add(1);
            let first = self.full_requests % named.len();
            named.rotate_left(first);
            forgotten.clear();
        }
        // One that has left and come back is named anew, and must stay.
        forgotten.retain(|id| self.by_id.get(id).is_none_or(|partition| partition.asked.is_none()));
        let request = FetchRequest::default()
            .with_session_id(self.session_id)
            .with_session_epoch(self.session_epoch)
            .with_topics(named.chunk_by(|a, b| a.0.topic == b.0.topic).map(fetch_topic).collect())
            .with_forgotten_topics_data(
                forgotten.chunk_by(|a, b| a.topic == b.topic).map(forgotten_topic).collect(),
            );
        Plan { request: Some(request), resumes_at_ms }
    }

    pub fn are_all_refused(&self) -> bool {
        self.by_id.values().all(|it| it.asked.is_none() || it.failures >= REFUSALS_PER_CONNECTION)
    }

    pub fn note_response(&mut self, session_id: i32) {
        self.session_epoch = if session_id == NO_SESSION {
            OPENING_EPOCH
        } else {
            self.session_epoch.checked_add(1).unwrap_or(1)
        };
        self.session_id = session_id;
    }

    /// The next request names everything. It keeps the old id, so that the leader drops that session.
    pub fn reset_session(&mut self) {
        self.session_epoch = OPENING_EPOCH;
    }
}

impl Partition {
    pub fn note_success(&mut self) {
        self.failures = 0;
    }

    /// Leaves it out for a while. Says whether the pause has just reached its longest, which is worth a warning.
    pub fn note_failure(&mut self, now_ms: i64, max_pause: Duration) -> bool {
        let (earlier, pause) = (
            self.failures.checked_sub(1).map(|it| backoff(it, max_pause)),
            backoff(self.failures, max_pause),
        );
        self.failures = self.failures.saturating_add(1);
        self.paused =
            self.asked.map(|(position, _)| (now_ms + pause.as_millis() as i64, position.leader_epoch));
        earlier != Some(pause) && pause >= max_pause
    }
}

/// Those that count a partition's bytes. Only a replica that is behind, and outside the ISR, is held back by them.
pub(super) fn throttles_of<'a>(
    position: &Position,
    replicas: &'a Replicas,
) -> impl Iterator<Item = &'a Throttle> + use<'a> {
    let throttles = &replicas.throttles;
    position
        .is_throttled
        .then_some(&throttles.follower)
        .into_iter()
        .chain((!position.is_in_isr).then_some(&throttles.catch_up))
}

fn fetch_topic(same: &[(PartitionId, (Position, i32))]) -> FetchTopic {
    let partitions = same.iter().map(|(id, (position, max_bytes))| {
        FetchPartition::default()
            .with_partition(id.index)
            .with_current_leader_epoch(position.leader_epoch.0)
            .with_fetch_offset(position.end.0)
            .with_last_fetched_epoch(position.last_epoch.unwrap_or(LeaderEpoch::NONE).0)
            .with_log_start_offset(position.log_start.0)
            .with_partition_max_bytes(*max_bytes)
    });
    FetchTopic::default().with_topic_id(same[0].0.topic.0).with_partitions(partitions.collect())
}

fn forgotten_topic(same: &[PartitionId]) -> ForgottenTopic {
    ForgottenTopic::default()
        .with_topic_id(same[0].topic.0)
        .with_partitions(same.iter().map(|id| id.index).collect())
}
