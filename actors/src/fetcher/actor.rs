//! One connection over which this broker copies partitions from one leader.
//!
//! Owns: the socket, the fetch session, and the pauses of partitions that have failed.
//! Bounded by: one response, of `replica.fetch.response.max.bytes`, and one more for each replica that is slow.
//! A restart loses: the session. The replicas know where to go on.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use klamm_config::limits::replicas::{DELIVERY_PATIENCE, INTERRUPTED_FETCH_GRACE};
use klamm_config::{Settings, broker};
use klamm_protocol::messages::fetch_request::ReplicaState;
use klamm_protocol::messages::fetch_response::PartitionData;
use klamm_protocol::messages::{FetchRequest, FetchResponse};
use klamm_protocol::wire::StrBytes;
use klamm_protocol::{BrokerEpoch, KafkaError, LeaderEpoch, Offset, PartitionId, TopicId};
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

use super::partitions::{Partitions, Plan, throttles_of};
use super::{FetcherId, Followers, ranges};
use crate::Node;
use crate::peers::{PeerError, Socket};
use crate::replica::{Delivery, News, backoff};
use crate::runtime::{Actor, Child, Context, Fault, Gather, Handle};

/// From the first in which a follower gives its broker epoch.
const VERSIONS: RangeInclusive<i16> = 15..=17;

pub fn fetcher_child(node: &Arc<Node>, id: FetcherId) -> Child {
    let node = node.clone();
    Child::new(id.name(), &Handle::new(0), move || Fetcher {
        id,
        node: node.clone(),
        tuning: Tuning::of(&node.settings()),
        followers: node.replicas.followed.watch(id.leader),
        partitions: Partitions::default(),
        ready: Arc::default(),
        socket: None,
    })
}

struct Fetcher {
    id: FetcherId,
    node: Arc<Node>,
    tuning: Tuning,
    followers: watch::Receiver<Followers>,
    partitions: Partitions,
    /// A replica that had no position for the last request has one now.
    ready: Arc<Notify>,
    /// It is kept only while no call on it has failed or been given up.
    socket: Option<Socket>,
}

struct Tuning {
    max_wait_ms: i32,
    min_bytes: i32,
    max_bytes: i32,
    partition_max_bytes: i32,
    max_pause: Duration,
    patience: Duration,
}

#[derive(Debug, thiserror::Error)]
enum FetchError {
    #[error("the leader is not registered, or has no listener {0:?}")]
    NoAddress(String),
    #[error(transparent)]
    Peer(#[from] PeerError),
    #[error("the leader answered {0}")]
    Refused(KafkaError),
}

impl Actor for Fetcher {
    type Message = ();
    const KIND: &'static str = "fetcher";

    async fn start(&mut self, ctx: &mut Context<Self>) -> Result<(), Fault> {
        ctx.announce_running();
        self.partitions.assign(self.id, &self.followers.borrow_and_update());
        let (mut failures, mut has_warned) = (0u32, false);
        loop {
            let Err(error) = self.fetch().await else {
                if has_warned {
                    tracing::info!(leader = self.id.leader.0, "a leader can be reached again");
                }
                (failures, has_warned) = (0, false);
                continue;
            };
            self.partitions.reset_session();
            self.node.replicas.meters.failed_fetches.increment(1);
            let pause = backoff(failures, self.tuning.max_pause);
            failures = failures.saturating_add(1);
            if pause >= self.tuning.max_pause && !std::mem::replace(&mut has_warned, true) {
                tracing::warn!(leader = self.id.leader.0, %error, "cannot fetch from a leader, and will keep trying");
            }
            let _late = timeout(pause, self.more_to_fetch()).await;
        }
    }

    fn handle(&mut self, (): (), _: &mut Context<Self>) -> Result<(), Fault> {
        Ok(())
    }
}

impl Fetcher {
    /// One request and its deliveries, or a wait for something to ask for.
    async fn fetch(&mut self) -> Result<(), FetchError> {
        let mut socket = match self.socket.take() {
            Some(socket) => socket,
            None => self.connect().await?,
        };
        // The plan takes in whatever has happened so far.
        while self.more_to_fetch().now_or_never().is_some() {}
        let replicas = &self.node.replicas;
        let Plan { request, resumes_at_ms } =
            self.partitions.plan(self.id, replicas, self.tuning.partition_max_bytes, &self.ready);
        let wait_ms = resumes_at_ms.map_or(i64::MAX, |at_ms| at_ms - replicas.now_ms()).max(1);
        let Some(request) = request else {
            // A throttle may be raised at any time.
            let patience = resumes_at_ms
                .map(|_| Duration::from_millis(wait_ms as u64).min(backoff(u32::MAX, self.tuning.max_pause)));
            let _late = timeout(patience.unwrap_or(Duration::MAX), self.more_to_fetch()).await;
            self.socket = Some(socket);
            return Ok(());
        };
        let request = self.complete(request, wait_ms);
        let Some(response) = self.exchange(&mut socket, &request).await? else {
            self.partitions.reset_session();
            return Ok(());
        };
        if let Some(error) = KafkaError::try_from_code(response.error_code) {
            return Err(FetchError::Refused(error));
        }
        self.partitions.note_response(response.session_id);
        let out_of_range = self.deliver(response).await;
        if !out_of_range.is_empty() {
            timeout(self.tuning.patience, self.find_ranges(&mut socket, &out_of_range))
                .await
                .map_err(|_| PeerError::TimedOut)??;
        }
        // The name may have led to another broker, and is resolved again.
        self.socket = Some(socket).filter(|_| !self.partitions.are_all_refused());
        Ok(())
    }

    async fn connect(&self) -> Result<Socket, FetchError> {
        let node = &self.node;
        let address = node.address_of(self.id.leader);
        let address = address
            .ok_or_else(|| FetchError::NoAddress(node.settings().inter_broker_listener_name().into()))?;
        let client_id = StrBytes::from_string(format!("broker-{}-fetcher-{}", node.id, self.id.lane));
        let socket =
            Socket::open(node, node.settings().inter_broker_listener_name(), address, client_id).await?;
        // The first batch comes whole, and may be as large as the request that brought it.
        let batch_bytes = node.settings().get(&broker::SOCKET_REQUEST_MAX_BYTES);
        Ok(socket.allowing_records(self.tuning.max_bytes.max(batch_bytes) as usize))
    }

    fn complete(&self, request: FetchRequest, wait_ms: i64) -> FetchRequest {
        // The image that gave this node its replicas holds its registration.
        let node = &self.node;
        let epoch = node.lifecycle.broker_epoch().or_else(|| Some(node.image().broker(node.id)?.epoch));
        let own = ReplicaState::default()
            .with_replica_id(node.id.0.into())
            .with_replica_epoch(epoch.unwrap_or(BrokerEpoch::NONE).0);
        request
            .with_replica_state(own)
            .with_max_wait_ms(wait_ms.min(self.tuning.max_wait_ms.into()) as i32)
            .with_min_bytes(self.tuning.min_bytes)
            .with_max_bytes(self.tuning.max_bytes)
    }

    /// `None` if the request was given up, so that a partition which it lacks need not wait for it to time out.
    async fn exchange(
        &mut self,
        socket: &mut Socket,
        request: &FetchRequest,
    ) -> Result<Option<FetchResponse>, PeerError> {
        let version = socket.version_of::<FetchRequest>(VERSIONS)?;
        let mut call = pin!(timeout(self.tuning.patience, socket.call(request, version)));
        let interruption = async {
            self.more_to_fetch().await;
            sleep(INTERRUPTED_FETCH_GRACE).await;
        };
        tokio::select! {
            biased;
            response = &mut call => response.unwrap_or(Err(PeerError::TimedOut)).map(Some),
            () = interruption => Ok(None),
        }
    }

    async fn more_to_fetch(&mut self) {
        loop {
            tokio::select! {
                biased;
                Ok(()) = self.followers.changed() => {
                    if self.partitions.assign(self.id, &self.followers.borrow_and_update()) {
                        return;
                    }
                }
                () = self.ready.notified() => return,
            }
        }
    }

    /// Hands each partition its news and waits for the writes. Gives those whose positions are out of range.
    async fn deliver(&mut self, response: FetchResponse) -> Vec<PartitionId> {
        let (node, now_ms) = (self.node.clone(), self.node.replicas.now_ms());
        let (delivered, mut receivers, mut out_of_range) = (Gather::new(), Vec::new(), Vec::new());
        for topic in response.responses {
            for data in topic.partitions {
                let id = PartitionId { topic: TopicId(topic.topic_id), index: data.partition_index };
                let Some(partition) = self.partitions.get_mut(id) else { continue };
                let Some((position, _)) = partition.asked else { continue };
                if let Some(error) = KafkaError::try_from_code(data.error_code) {
                    if let (KafkaError::OffsetMovedToTieredStorage, Some(tiering)) = (error, &node.tiering) {
                        tiering.seed(partition.replica.clone(), position);
                    }
                    out_of_range.extend((error == KafkaError::OffsetOutOfRange).then_some(id));
                    self.note_failure(id, &FetchError::Refused(error).to_string());
                    continue;
                }
                let bytes = data.records.as_ref().map_or(0, |records| records.len());
                node.replicas.meters.fetched_bytes.increment(bytes as u64);
                throttles_of(&position, &node.replicas).for_each(|throttle| throttle.count(bytes, now_ms));
                partition.replica.deliver(Delivery { position, news: news_of(data) }, delivered.reply());
                receivers.push(id);
            }
        }
        for (id, outcome) in
            receivers.into_iter().zip(timeout(DELIVERY_PATIENCE, delivered).await.unwrap_or_default())
        {
            match outcome {
                Some(Err(cause)) => self.note_failure(id, &cause),
                _ => self.partitions.get_mut(id).into_iter().for_each(|partition| partition.note_success()),
            }
        }
        out_of_range
    }

    async fn find_ranges(&mut self, socket: &mut Socket, ids: &[PartitionId]) -> Result<(), PeerError> {
        let mut lost = Vec::new();
        for &id in ids {
            lost.extend(self.partitions.get_mut(id).and_then(|it| Some((it.replica.clone(), it.asked?.0))));
        }
        let logs: BTreeMap<_, _> =
            lost.iter().map(|(replica, position)| (replica.name.clone(), position.leader_epoch)).collect();
        let ranges = ranges::ask(socket, self.node.id, &logs).await?;
        for (replica, position) in lost {
            if let Some(&(log_start, end)) = ranges.get(&replica.name) {
                replica.deliver(
                    Delivery { position, news: News::OutOfRange { log_start, end } },
                    Gather::one().0,
                );
            }
        }
        Ok(())
    }

    fn note_failure(&mut self, id: PartitionId, cause: &str) {
        let Some(partition) = self.partitions.get_mut(id) else { return };
        if partition.note_failure(self.node.replicas.now_ms(), self.tuning.max_pause) {
            let (log, leader) = (&partition.replica.name, self.id.leader.0);
            tracing::warn!(%log, leader, cause, "cannot copy a partition, and will keep trying");
        }
    }
}

impl Tuning {
    fn of(settings: &Settings) -> Self {
        let duration = |setting| Duration::from_millis(settings.get::<i32>(setting).max(0) as u64);
        Self {
            max_wait_ms: settings.get(&broker::REPLICA_FETCH_WAIT_MAX_MS),
            min_bytes: settings.get(&broker::REPLICA_FETCH_MIN_BYTES),
            max_bytes: settings.get(&broker::REPLICA_FETCH_RESPONSE_MAX_BYTES),
            partition_max_bytes: settings.get(&broker::REPLICA_FETCH_MAX_BYTES),
            max_pause: duration(&broker::REPLICA_FETCH_BACKOFF_MS),
            patience: duration(&broker::REPLICA_SOCKET_TIMEOUT_MS),
        }
    }
}

fn news_of(data: PartitionData) -> News {
    match LeaderEpoch::known(data.diverging_epoch.epoch) {
        Some(epoch) => News::Diverged(epoch, Offset(data.diverging_epoch.end_offset)),
        None => News::Records {
            batches: data.records.unwrap_or_default(),
            high_watermark: Offset(data.high_watermark),
            log_start: Offset(data.log_start_offset),
        },
    }
}
