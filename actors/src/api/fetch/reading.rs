//! Reads a fetch's partitions within its byte limits, and waits for more.

use std::sync::Arc;

use klamm_protocol::batch::HEADER_BYTES;
use klamm_protocol::messages::FetchRequest;
use klamm_protocol::{KafkaError, PartitionId};
use klamm_security::acl::{Operation, Resource, ResourceType};
use klamm_storage::Region;
use tokio::time::{Instant, timeout_at};

use super::asker::Asker;
use super::partition::{Fetched, Topic, Wanted};
use super::remote;
use crate::api::Call;
use crate::replica::{Lookup, Reader, ReplicaHandle, Watch};
use crate::runtime::Gather;
use crate::tiering::RemoteRead;

pub struct Reading<'a> {
    call: &'a Call,
    asker: Asker,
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
    has_remote: bool,
}

impl<'a> Reading<'a> {
    pub async fn new(call: &'a Call, request: &FetchRequest, wanted: Vec<Wanted>) -> Self {
        let asker = Asker::of(&call.node, request, call.version);
        let refusal = asker.is_superseded(&call.node).then_some(KafkaError::NotLeaderOrFollower);
        let mut replicas: Vec<_> =
            wanted.iter().map(|wanted| refusal.map_or_else(|| resolve(call, wanted), Err)).collect();
        if !call.is_unrestricted() {
            Box::pin(authorize(call, &asker, &wanted, &mut replicas)).await;
        }
        let allowance =
            if matches!(asker, Asker::Follower { .. }) { usize::MAX } else { call.fetch_allowance() };
        let max_bytes =
            (request.max_bytes.max(0) as usize).min(call.node.fetch_sessions.max_fetch_bytes).min(allowance);
        let min_bytes = (request.min_bytes.max(0) as usize).min(max_bytes);
        Self { call, asker, replicas, wanted, min_bytes, max_bytes }
    }

    pub fn wanted(&self) -> &[Wanted] {
        &self.wanted
    }

    /// One answer for each partition, in order; or none, and true, for a consumer that is over its quota.
    pub async fn within_quotas(&self, deadline: Instant) -> (Vec<Fetched>, bool) {
        let is_consumer = matches!(self.asker, Asker::Consumer { .. });
        // One that only claims to be a follower has been refused every partition.
        if !is_consumer && !matches!(self.replicas.first(), Some(Err(KafkaError::TopicAuthorizationFailed))) {
            self.call.spare();
        }
        let fetched = self.call.timed(self.until_enough(deadline)).await;
        let is_withheld = is_consumer && self.call.withholds(fetched.iter().map(Fetched::record_bytes).sum());
        (if is_withheld { Vec::new() } else { fetched }, is_withheld)
    }

    async fn until_enough(&self, deadline: Instant) -> Vec<Fetched> {
        let mut fetched = self.read(true).await;
        if !self.is_enough(&fetched) && Instant::now() < deadline && self.call.park() {
            let mut watch = Watch::default();
            self.replicas.iter().flatten().for_each(|replica| watch.add(replica, self.asker.interest()));
            loop {
                let is_late =
                    !self.has_changed(&fetched) && timeout_at(deadline, watch.changed()).await.is_err();
                if self.has_changed(&fetched) {
                    fetched = self.read(false).await;
                }
                if is_late || self.is_enough(&fetched) || Instant::now() >= deadline {
                    break;
                }
            }
        }
        if fetched.iter().any(|it| it.remote.is_some()) {
            let local: Vec<_> =
                self.replicas.iter().zip(&fetched).filter(|(_, it)| it.remote.is_none()).collect();
            let ends: Vec<_> = local
                .into_iter()
                .filter_map(|(replica, it)| Some((replica.as_ref().ok()?, it.visible_end)))
                .collect();
            let news = async {
                let mut watch = Watch::default();
                ends.iter().for_each(|(replica, _)| watch.add(replica, self.asker.interest()));
                while ends.iter().all(|(replica, end)| self.asker.visible_end(replica) == *end) {
                    watch.changed().await;
                }
            };
            Box::pin(remote::complete(self.call, &self.replicas, &mut fetched, news)).await;
        }
        if let (Asker::Follower { .. }, replicas) = (&self.asker, &self.call.node.replicas) {
            let sent = fetched.iter().filter_map(|fetched| fetched.records.as_ref());
            let throttled = sent.filter(|(_, replica)| replica.peek_terms().is_throttled_as_leader);
            replicas
                .throttles
                .leader
                .count(throttled.map(|(region, _)| region.len()).sum(), replicas.now_ms());
        }
        fetched
    }

    fn has_changed(&self, fetched: &[Fetched]) -> bool {
        self.replicas.iter().flatten().zip(fetched).zip(&self.wanted).any(|((replica, fetched), wanted)| {
            (replica.cell.log_start(), replica.cell.high_watermark(), self.asker.visible_end(replica))
                != (fetched.log_start, fetched.high_watermark, fetched.visible_end)
                || !replica.cell.is_serving()
                || self.asker.admit(replica, wanted).is_err()
        })
    }

    fn is_enough(&self, fetched: &[Fetched]) -> bool {
        // Waiting adds nothing to a partition that has more than one response can take.
        let bytes = fetched.iter().zip(&self.wanted).map(|(fetched, wanted)| match &fetched.records {
            Some((region, _)) if region.next_offset() < fetched.visible_end => {
                region.len().max(wanted.max_bytes)
            }
            _ => fetched.record_bytes(),
        });
        // DeleteRecords waits for a follower to hear of a new start.
        let has_news = |(fetched, wanted): (&Fetched, &Wanted)| match (&self.asker, wanted.known) {
            (&Asker::Follower { serves_consumers, .. }, Some((high_watermark, log_start))) => {
                log_start != fetched.log_start || serves_consumers && high_watermark != fetched.high_watermark
            }
            _ => false,
        };
        fetched.is_empty()
            || fetched.iter().any(|it| it.is_urgent() || it.remote.is_some())
            || bytes.fold(0, usize::saturating_add) >= self.min_bytes
            || fetched.iter().zip(&self.wanted).any(has_news)
    }

    /// Asks the replicas in waves, each of as many as could fill what is left of the response.
    async fn read(&self, is_first: bool) -> Vec<Fetched> {
        let mut fetched = Vec::with_capacity(self.wanted.len());
        let mut allowance = Allowance { bytes: self.max_bytes, is_untouched: true, has_remote: false };
        while fetched.len() < self.wanted.len() {
            let (answers, mut asked, mut asked_bytes) = (Gather::new(), Vec::new(), 0);
            while fetched.len() < self.wanted.len() && asked_bytes <= allowance.bytes {
                let (at, wanted) = (fetched.len(), &self.wanted[fetched.len()]);
                let replica = self.replicas[at].as_ref().map_err(|error| *error);
                match replica
                    .and_then(|replica| Ok((replica, self.look(replica, wanted, &allowance, is_first)?)))
                {
                    Ok((replica, (known, question))) => {
                        if let Some((lookup, reader)) = question {
                            let max_bytes = lookup.max_bytes.unwrap_or(0);
                            replica.send_lookup(lookup, reader, answers.reply());
                            asked.push((at, replica, max_bytes));
                            asked_bytes += max_bytes.max(1);
                        }
                        fetched.push(known);
                    }
                    Err(error) => fetched.push(Fetched::failed(wanted.key.clone(), error)),
                }
            }

            // The cold reads of a wave all start before any is waited for.
            let reads = asked
                .iter()
                .zip(answers.await)
                .map(|((_, replica, _), answer)| replica.finish_lookup(answer));
            for ((at, replica, max_bytes), read) in asked.iter().zip(reads.collect::<Vec<_>>()) {
                let slot = &mut fetched[*at];
                match read.await {
                    Ok((found, records)) => {
                        (slot.log_start, slot.high_watermark) = (found.log_start, found.high_watermark);
                        (slot.visible_end, slot.diverging) = (found.visible_end, found.diverging);
                        slot.stable_end = found.stable_end;
                        slot.remote = found.remote.and_then(|remote| allowance.reserve(remote));
                        if let Some((region, aborted)) = records
                            && let Some(region) = allowance.take(region, *max_bytes)
                        {
                            (slot.records, slot.aborted) = (Some((region, Arc::clone(replica))), aborted);
                        }
                    }
                    // A follower that is Kafka takes the log's start from this answer.
                    Err(error @ KafkaError::OffsetMovedToTieredStorage) => slot.error = Some(error),
                    Err(error) => *slot = Fetched::failed(slot.key.clone(), error),
                }
            }
        }
        fetched
    }

    /// What the cell knows, and what the actor must be asked. A reader at the end of a log, as most are, costs the
    /// actor nothing.
    fn look(
        &self,
        replica: &ReplicaHandle,
        wanted: &Wanted,
        allowance: &Allowance,
        is_first: bool,
    ) -> Result<(Fetched, Option<(Lookup, Reader)>), KafkaError> {
        let (node, cell, asker) = (&self.call.node, &replica.cell, &self.asker);
        // The offsets come first. They are then this leader's own, if it is still found to lead afterwards.
        let mut known = Fetched::empty(
            wanted.key.clone(),
            cell.log_start(),
            asker.visible_end(replica),
            cell.stable_end(),
            cell.high_watermark(),
        );
        let leader_epoch = asker.admit(replica, wanted)?;
        known.preferred_replica = asker.nearer_replica(node, replica, wanted.from);
        if known.preferred_replica.is_some() {
            return Ok((known, None));
        }
        let (reader, must_be_checked) = match asker.progress(wanted) {
            Some(progress) => {
                let is_news = is_first
                    && !cell
                        .leader()
                        .as_ref()
                        .is_some_and(|it| it.epoch() == leader_epoch && it.has_noted(&progress));
                (Reader::Follower { leader_epoch, progress: is_news.then_some(progress) }, is_news)
            }
            None if matches!(asker, Asker::Consumer { reads_committed: true, .. }) => {
                (Reader::Committed, wanted.last_epoch.is_some())
            }
            None => (Reader::Uncommitted, wanted.last_epoch.is_some()),
        };
        let has_room = |&max_bytes: &usize| allowance.is_untouched || max_bytes >= HEADER_BYTES;
        let max_bytes = Some(wanted.max_bytes.min(allowance.bytes))
            .filter(|it| has_room(it) && !asker.is_held_back(node, replica));
        let needs_actor = must_be_checked
            || !cell.is_serving()
            || !(known.log_start..=known.visible_end).contains(&wanted.from)
            || wanted.from < known.visible_end && max_bytes.is_some();
        let lookup = Lookup { from: wanted.from, max_bytes, last_epoch: wanted.last_epoch };
        Ok((known, needs_actor.then_some((lookup, reader))))
    }
}

impl Allowance {
    fn take(&mut self, mut region: Region, max_bytes: usize) -> Option<Region> {
        let limit = max_bytes.min(self.bytes);
        if region.first_batch_bytes() > limit && !self.is_untouched {
            return None;
        }
        region.truncate(limit.max(region.first_batch_bytes()));
        (self.bytes, self.is_untouched) = (self.bytes.saturating_sub(region.len()), false);
        Some(region)
    }

    /// A remote read has its share set aside, or local partitions would always come first and starve it.
    fn reserve(&mut self, mut remote: Box<RemoteRead>) -> Option<Box<RemoteRead>> {
        let is_first = !std::mem::replace(&mut self.has_remote, true) && self.is_untouched;
        remote.max_bytes = remote.max_bytes.min(self.bytes);
        self.bytes -= remote.max_bytes;
        (is_first || remote.max_bytes >= HEADER_BYTES).then_some(remote)
    }
}

/// A follower needs the cluster's trust, and a consumer each of its topics, on every fetch.
async fn authorize(
    call: &Call,
    asker: &Asker,
    wanted: &[Wanted],
    replicas: &mut [Result<Arc<ReplicaHandle>, KafkaError>],
) {
    if matches!(asker, Asker::Follower { .. }) {
        if !call.may(Operation::ClusterAction, Resource::CLUSTER).await {
            replicas.fill(Err(KafkaError::TopicAuthorizationFailed));
        }
        return;
    }
    let image = call.node.image();
    let names = wanted.iter().map(|wanted| match &wanted.key.topic {
        Topic::Name(name) => Ok(name.as_str()),
        Topic::Id(id) => call.topic_by_id(&image, *id).map(|topic| topic.name.as_str()),
    });
    let names: Vec<_> = names.collect();
    let permitted =
        call.permitted(Operation::Read, ResourceType::Topic, names.iter().flatten().copied()).await;
    for (name, replica) in names.into_iter().zip(replicas) {
        if let Err(error) = name.and_then(|name| permitted.check(name)) {
            *replica = Err(error);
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
    replicas.of_topic(wanted.key.topic.find(&call.node.image())?, index)
}
