//! Reads a fetch's partitions within its byte limits, and waits for more.

use std::sync::Arc;

use klamm_protocol::batch::HEADER_BYTES;
use klamm_protocol::messages::FetchRequest;
use klamm_protocol::{KafkaError, LeaderEpoch, PartitionId};
use klamm_storage::{Read, Region};
use tokio::time::{Instant, timeout_at};

use super::partition::{Fetched, Topic, Wanted};
use crate::api::Call;
use crate::replica::{Found, Lookup, ReplicaHandle, Watch};
use crate::runtime::Gather;

pub struct Reading {
    wanted: Vec<Wanted>,
    /// One for each of `wanted`.
    replicas: Vec<Result<Arc<ReplicaHandle>, KafkaError>>,
    min_bytes: usize,
    max_bytes: usize,
}

/// What is left of a response's limit. The first batch of all may exceed it, so that a reader always gets on.
struct Allowance {
    bytes: usize,
    is_untouched: bool,
}

impl Reading {
    pub fn new(call: &Call, request: &FetchRequest, wanted: Vec<Wanted>) -> Self {
        let is_follower = request.replica_id.0.max(request.replica_state.replica_id.0) >= 0;
        let replicas = wanted.iter().map(|wanted| {
            let replica = resolve(call, wanted)?;
            let terms = replica.peek_terms();
            match terms.check_leads(wanted.leader_epoch)? {
                // No partition has a follower, so this is a broker that knows of metadata which we do not.
                () if is_follower && wanted.leader_epoch != LeaderEpoch::NONE => {
                    Err(KafkaError::UnknownLeaderEpoch)
                }
                () if is_follower => Err(KafkaError::NotLeaderOrFollower),
                () => Ok(replica),
            }
        });
        let max_bytes = (request.max_bytes.max(0) as usize).min(call.node.fetch_sessions.max_fetch_bytes);
        let min_bytes = (request.min_bytes.max(0) as usize).min(max_bytes);
        Self { replicas: replicas.collect(), wanted, min_bytes, max_bytes }
    }

    pub fn wanted(&self) -> &[Wanted] {
        &self.wanted
    }

    /// One answer for each partition, in order.
    pub async fn until_enough(&self, call: &Call, deadline: Instant) -> Vec<Fetched> {
        let mut fetched = self.read().await;
        if self.is_enough(&fetched) || Instant::now() >= deadline || !call.park() {
            return fetched;
        }
        let mut watch = Watch::default();
        self.replicas.iter().flatten().for_each(|replica| watch.add(replica));
        loop {
            let is_late = !self.has_changed(&fetched) && timeout_at(deadline, watch.changed()).await.is_err();
            if self.has_changed(&fetched) {
                fetched = self.read().await;
            }
            if is_late || self.is_enough(&fetched) || Instant::now() >= deadline {
                return fetched;
            }
        }
    }

    fn has_changed(&self, fetched: &[Fetched]) -> bool {
        self.replicas.iter().flatten().zip(fetched).zip(&self.wanted).any(|((replica, fetched), wanted)| {
            replica.cell.high_watermark() != fetched.high_watermark
                || !replica.cell.is_serving()
                || replica.peek_terms().check_leads(wanted.leader_epoch).is_err()
        })
    }

    fn is_enough(&self, fetched: &[Fetched]) -> bool {
        // Waiting adds nothing to a partition that has more than one response can take.
        let bytes = fetched.iter().zip(&self.wanted).map(|(fetched, wanted)| match &fetched.records {
            Some((region, _)) if region.next_offset() < fetched.high_watermark => {
                region.len().max(wanted.lookup.max_bytes)
            }
            _ => fetched.record_bytes(),
        });
        fetched.is_empty()
            || fetched.iter().any(|it| it.error.is_some() || it.diverging.is_some())
            || bytes.fold(0, usize::saturating_add) >= self.min_bytes
    }

    /// Asks the replicas in waves, each of as many as could fill what is left of the response.
    async fn read(&self) -> Vec<Fetched> {
        let mut fetched = Vec::with_capacity(self.wanted.len());
        let mut allowance = Allowance { bytes: self.max_bytes, is_untouched: true };
        while fetched.len() < self.wanted.len() {
            let (answers, mut asked, mut asked_bytes) = (Gather::new(), Vec::new(), 0);
            while fetched.len() < self.wanted.len() && asked_bytes <= allowance.bytes {
                let (at, wanted) = (fetched.len(), &self.wanted[fetched.len()]);
                let leader = self.replicas[at].as_ref().map_err(|error| *error);
                let leader =
                    leader.and_then(|it| it.peek_terms().check_leads(wanted.leader_epoch).map(|()| it));
                let Ok(replica) = leader else {
                    fetched.extend(leader.err().map(|error| Fetched::failed(wanted.key.clone(), error)));
                    continue;
                };
                let known = Fetched::empty(
                    wanted.key.clone(),
                    replica.cell.log_start(),
                    replica.cell.high_watermark(),
                );
                let max_bytes = wanted.lookup.max_bytes.min(allowance.bytes);
                let has_room = allowance.is_untouched || max_bytes >= HEADER_BYTES;
                if !replica.cell.is_serving() || needs_actor(&wanted.lookup, &known, has_room) {
                    replica.send_lookup(Lookup { max_bytes, ..wanted.lookup }, answers.reply());
                    asked.push((at, replica, max_bytes));
                    asked_bytes += max_bytes.max(1);
                }
                fetched.push(known);
            }

            // The cold reads of a wave all start before any is waited for.
            let reads =
                asked.iter().zip(answers.await).map(|((_, replica, _), answer)| finish(replica, answer));
            for ((at, replica, max_bytes), read) in asked.iter().zip(reads.collect::<Vec<_>>()) {
                let slot = &mut fetched[*at];
                match read.await {
                    Ok((found, region)) => {
                        (slot.log_start, slot.high_watermark) = (found.log_start, found.high_watermark);
                        slot.diverging = found.diverging;
                        slot.records = region
                            .and_then(|it| allowance.take(it, *max_bytes))
                            .map(|it| (it, Arc::clone(replica)));
                    }
                    Err(error) => *slot = Fetched::failed(slot.key.clone(), error),
                }
            }
        }
        fetched
    }
}

impl Allowance {
    fn take(&mut self, mut region: Region, max_bytes: usize) -> Option<Region> {
        let limit = max_bytes.min(self.bytes);
        if region.first_batch_bytes() > limit && !self.is_untouched {
            return None;
        }
        region.truncate(limit.max(region.first_batch_bytes()));
        *self = Self { bytes: self.bytes.saturating_sub(region.len()), is_untouched: false };
        Some(region)
    }
}

/// A reader at the end of a log, as most are, costs its replica nothing.
fn needs_actor(lookup: &Lookup, known: &Fetched, has_room: bool) -> bool {
    lookup.last_epoch.is_some()
        || !(known.log_start..=known.high_watermark).contains(&lookup.from)
        || lookup.from < known.high_watermark && has_room
}

/// Starts the search on the disk at once, if the actor could not name the region from memory.
fn finish(
    replica: &ReplicaHandle,
    answer: Option<Result<Found, KafkaError>>,
) -> impl Future<Output = Result<(Found, Option<Region>), KafkaError>> {
    let mut answer = answer.unwrap_or_else(|| Err(replica.absence()));
    let (region, search) = match answer.as_mut().map(|found| std::mem::replace(&mut found.read, Read::Empty))
    {
        Ok(Read::Ready(region)) => (Some(region), None),
        Ok(Read::Job(job)) => (None, Some(replica.on_disk(|| job.run()))),
        Ok(Read::Empty) | Err(_) => (None, None),
    };
    async {
        match search {
            Some(search) => Ok((answer?, search.await?)),
            None => Ok((answer?, region)),
        }
    }
}

fn resolve(call: &Call, wanted: &Wanted) -> Result<Arc<ReplicaHandle>, KafkaError> {
    let (replicas, index) = (&call.node.replicas, wanted.key.index);
    if let Topic::Id(topic) = wanted.key.topic
        && let Some(replica) = replicas.get(PartitionId { topic, index })
    {
        return Ok(replica);
    }
    let image = call.node.image();
    let topic = match &wanted.key.topic {
        Topic::Name(name) => image.topic(name).ok_or(KafkaError::UnknownTopicOrPartition),
        Topic::Id(id) => image.topic_by_id(*id).ok_or(KafkaError::UnknownTopicId),
    };
    replicas.of_topic(topic?, index)
}
