//! Writes a dead letter for each record that a share group has given up (KIP-1191).
//!
//! A write that fails is tried again for as long as it takes, and its records stay in flight meanwhile. Only settings
//! that rule the letters out make them be dropped.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use bytes::Bytes;
use klamm_config::limits::shares::MAX_SHARE_READ_BYTES;
use klamm_config::{TopicSettings, broker, group, quoted, topic};
use klamm_machines::controller::check_topic_name;
use klamm_machines::share::{Cause, DeadLetters};
use klamm_protocol::batch::{BatchBuilder, Record, batches, validate};
use klamm_protocol::codes::ALL_ACKS;
use klamm_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use klamm_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use klamm_protocol::messages::{ProduceRequest, ProduceResponse};
use klamm_protocol::{FullName, KafkaError, NodeId, Offset, TopicPartition};
use tokio::time::sleep;

use super::handle::PartitionHandle;
use super::{pauses, settings_of};
use crate::Node;
use crate::api::outcome::from_code;
use crate::peers::Errands;
use crate::replica::Content;
use crate::runtime::now_ms;

/// The words that Kafka's consumers of dead letters look for.
const REJECTED: &str = "Offset rejected by client.";
const EXHAUSTED: &str = "Offset delivery count exceeded the threshold.";

const PRODUCE_TIMEOUT_MS: i32 = 10_000;

#[derive(Clone, PartialEq)]
pub(super) struct Posting;

enum Failure {
    Passing(String),
    RuledOut(String),
}

struct Destination {
    partition: TopicPartition,
    leader: NodeId,
    max_batch_bytes: usize,
}

/// Gives those that it has dealt with, which are the first of `letters`.
pub(super) async fn post(
    node: Arc<Node>,
    handle: Arc<PartitionHandle>,
    letters: DeadLetters,
    max_deliveries: i16,
) -> DeadLetters {
    let (group, log, meters) = (&handle.key.group, &handle.replica.name, &node.shares.meters);
    let cause = match letters.cause {
        Some(Cause::Exhausted) => EXHAUSTED,
        None if letters.deliveries >= max_deliveries => EXHAUSTED,
        Some(Cause::Rejected) | None => REJECTED,
    };
    let (mut pauses, mut last_failure) = (pauses(), None);
    loop {
        match attempt(&node, &handle, &letters, cause).await {
            Ok(offsets) => {
                meters.letters_written.increment((offsets.end - offsets.start) as u64);
                return DeadLetters { offsets, ..letters };
            }
            Err(Failure::RuledOut(cause)) => {
                tracing::warn!(?group, %log, offsets = ?letters.offsets, cause, "giving up records without dead letters");
                meters.letters_dropped.increment((letters.offsets.end - letters.offsets.start) as u64);
                return letters;
            }
            Err(Failure::Passing(cause)) => {
                meters.failed_postings.increment(1);
                if last_failure.replace(cause.clone()).is_none_or(|last| last != cause) {
                    tracing::warn!(?group, %log, cause, "cannot write dead letters, and will keep trying");
                }
            }
        }
        sleep(pauses.next().unwrap_or_default()).await;
    }
}

async fn attempt(
    node: &Arc<Node>,
    handle: &PartitionHandle,
    letters: &DeadLetters,
    cause: &str,
) -> Result<Range<i64>, Failure> {
    let settings = settings_of(node, &handle.key.group);
    let to = destination(
        node,
        &settings.get(&group::ERRORS_DEADLETTERQUEUE_TOPIC_NAME),
        handle.key.partition.index,
    )
    .await?;
    let (mut originals, mut end) = (BTreeMap::new(), letters.offsets.end);
    if settings.get(&group::ERRORS_DEADLETTERQUEUE_COPY_RECORD_ENABLE) {
        (originals, end) = read_originals(node, handle, letters.offsets.clone()).await?;
    }

    let (source, deliveries) = (&handle.replica.name, letters.deliveries.to_string());
    // Those who read them know the names of their own namespace without its prefix.
    let tenants = node.settings().tenants().clone();
    let prefix = tenants.owner_of(&to.partition.topic).hidden_prefix().map_or("", |it| it);
    let [topic, group] =
        [&source.topic, &handle.key.group].map(|name| name.strip_prefix(prefix).unwrap_or(name));
    let (index, mut builder, mut sent) =
        (source.index.to_string(), BatchBuilder::new(now_ms()), letters.offsets.start..letters.offsets.start);
    for offset in letters.offsets.start..end {
        let headers = [
            ("__dlq.errors.topic", topic),
            ("__dlq.errors.partition", &index),
            ("__dlq.errors.offset", &offset.to_string()),
            ("__dlq.errors.group", group),
            ("__dlq.errors.delivery.count", &deliveries),
            ("__dlq.errors.message", cause),
        ];
        let (key, value) = originals
            .get(&offset)
            .map_or((None, None), |it: &Record| (it.key.as_deref(), it.value.as_deref()));
        if builder.push_within(to.max_batch_bytes, key, value, &headers) {
            sent.end += 1;
        } else if builder.is_empty() {
            // The letter still says where the record is.
            builder.push_within(usize::MAX, None, None, &headers);
            sent.end += 1;
        } else {
            break;
        }
    }
    match send(node, &to, builder.build().to_bytes()).await {
        Ok(()) => Ok(sent),
        Err(error) if error.is_retriable() && error != KafkaError::CorruptMessage => {
            Err(Failure::Passing(format!("{} answers {error}", to.partition)))
        }
        Err(error) => Err(Failure::RuledOut(format!("{} refuses them: {error}", to.partition))),
    }
}

async fn destination(node: &Arc<Node>, name: &str, source_index: i32) -> Result<Destination, Failure> {
    let (image, settings) = (node.image(), node.settings());
    let ruled_out = |why: &str| Failure::RuledOut(format!("the topic {} {why}", quoted(name)));
    let short = settings.tenants().short_name(name);
    if short.starts_with("__") || check_topic_name(name).is_err() {
        return Err(ruled_out("cannot take dead letters"));
    } else if !short.starts_with(&settings.get(&broker::ERRORS_DEADLETTERQUEUE_TOPIC_NAME_PREFIX)) {
        return Err(ruled_out("does not begin with errors.deadletterqueue.topic.name.prefix"));
    }
    let Some(found) = image.topic(name) else {
        if !settings.get(&broker::ERRORS_DEADLETTERQUEUE_AUTO_CREATE_TOPICS_ENABLE) {
            return Err(ruled_out(
                "does not exist, and errors.deadletterqueue.auto.create.topics.enable is false",
            ));
        }
        let refusal = node.controller.create_as(new_topic(name), None).await;
        return Err(Failure::Passing(
            refusal.unwrap_or_else(|| format!("the topic {} is being created", quoted(name))),
        ));
    };
    let own = TopicSettings::resolve(&settings, image.topic_overrides(name).iter());
    if !own.get(&topic::ERRORS_DEADLETTERQUEUE_GROUP_ENABLE) {
        return Err(ruled_out("does not have errors.deadletterqueue.group.enable=true"));
    }
    let partition =
        TopicPartition { topic: found.name.clone(), index: source_index % found.partition_count().max(1) };
    let leader = found
        .partition(partition.index)
        .and_then(|it| it.leader)
        .ok_or_else(|| Failure::Passing(format!("{partition} has no leader")))?;
    Ok(Destination { partition, leader, max_batch_bytes: own.get(&topic::MAX_MESSAGE_BYTES) as usize })
}

fn new_topic(name: &str) -> CreatableTopic {
    let own = [
        (topic::ERRORS_DEADLETTERQUEUE_GROUP_ENABLE.name(), "true"),
        (topic::MESSAGE_TIMESTAMP_TYPE.name(), "CreateTime"),
    ];
    let configs = own.map(|(key, value)| {
        CreatableTopicConfig::default().with_name(key.into()).with_value(Some(value.into()))
    });
    let topic = CreatableTopic::default().with_name(FullName::new(name).to_wire().into());
    topic.with_num_partitions(-1).with_replication_factor(-1).with_configs(configs.into())
}

/// Those that the log still has, and the offset up to which it was asked. At least one offset is settled.
async fn read_originals(
    node: &Arc<Node>,
    handle: &PartitionHandle,
    offsets: Range<i64>,
) -> Result<(BTreeMap<i64, Record>, i64), Failure> {
    let unreadable = |why: String| Failure::Passing(format!("the records cannot be read: {why}"));
    let loaded = handle
        .replica
        .load(node, Offset(offsets.start), MAX_SHARE_READ_BYTES / 4)
        .await
        .map_err(|it| unreadable(it.to_string()))?;
    let (limit_bytes, wanted) =
        (node.settings().get(&broker::KLAMM_MAX_DECOMPRESSED_BATCH_BYTES) as usize, offsets.clone());
    let open = move || {
        let (mut records, mut held_bytes, mut end) = (BTreeMap::new(), 0, loaded.next_offset.0);
        for batch in batches(loaded.batches) {
            let batch = batch?;
            if batch.base_offset().0 >= wanted.end || held_bytes > MAX_SHARE_READ_BYTES {
                end = batch.base_offset().0;
                break;
            }
            for record in batch.records(limit_bytes)? {
                held_bytes +=
                    record.value.as_ref().map_or(0, Bytes::len) + record.key.as_ref().map_or(0, Bytes::len);
                records.extend(wanted.contains(&record.offset.0).then_some((record.offset.0, record)));
            }
        }
        Ok::<_, klamm_protocol::batch::CorruptBatch>((records, end))
    };
    match handle.replica.on_disk(move || Ok(open())).await.map_err(|error| unreadable(error.to_string()))? {
        Ok((records, end)) => Ok((records, end.clamp(offsets.start + 1, offsets.end))),
        Err(cause) => {
            tracing::warn!(log = %handle.replica.name, %cause, "dead letters go without their records");
            Ok((BTreeMap::new(), offsets.end))
        }
    }
}

async fn send(node: &Arc<Node>, to: &Destination, batch: Bytes) -> Result<(), KafkaError> {
    if to.leader != node.id {
        let mut answers =
            node.shares.letters.send(to.leader, &Posting, [(to.partition.clone(), batch)]).await;
        return answers.pop().flatten().unwrap_or(Err(KafkaError::NetworkException));
    }
    node.settled().await;
    let replica = node.replicas.of_topic(
        node.image().topic(&to.partition.topic).ok_or(KafkaError::UnknownTopicOrPartition)?,
        to.partition.index,
    )?;
    let terms = replica.terms();
    let batch = validate(batch, &terms.rules, now_ms()).map_err(|_| KafkaError::InvalidRecord)?;
    let appended =
        replica.append(Content::Client(batch, None), terms.partition.leader_epoch, PRODUCE_TIMEOUT_MS);
    appended.await.map(drop).map_err(|failure| failure.error)
}

impl Errands for Posting {
    const NAME: &'static str = "dead-letters";
    /// Those that name topics.
    const VERSIONS: RangeInclusive<i16> = 3..=12;
    type Request = ProduceRequest;
    type Sender = ();
    type Place = TopicPartition;
    type Item = (TopicPartition, Bytes);
    type Answer = Result<(), KafkaError>;

    fn sender(&self) {}

    fn place((partition, _): &Self::Item) -> TopicPartition {
        partition.clone()
    }

    fn size_bytes((_, batch): &Self::Item) -> usize {
        batch.len()
    }

    fn request<'a>(entries: impl Iterator<Item = (&'a Self, Vec<Self::Item>)>) -> ProduceRequest {
        let items: Vec<_> = entries.flat_map(|(_, items)| items).collect();
        let topics = items.chunk_by(|a, b| a.0.topic == b.0.topic).map(|same| {
            let partitions = same.iter().map(|(it, batch)| {
                PartitionProduceData::default().with_index(it.index).with_records(Some(batch.clone()))
            });
            TopicProduceData::default()
                .with_name(same[0].0.topic.to_wire().into())
                .with_partition_data(partitions.collect())
        });
        ProduceRequest::default()
            .with_transactional_id(None)
            .with_acks(ALL_ACKS)
            .with_timeout_ms(PRODUCE_TIMEOUT_MS)
            .with_topic_data(topics.collect())
    }

    fn answers(&self, response: ProduceResponse) -> BTreeMap<((), TopicPartition), Self::Answer> {
        let each = response.responses.iter().flat_map(|topic| {
            topic.partition_responses.iter().map(|it| {
                let partition = TopicPartition { topic: FullName::new(&topic.name), index: it.index };
                (((), partition), from_code(it.error_code))
            })
        });
        each.collect()
    }

    fn error(answer: &Self::Answer) -> Option<KafkaError> {
        answer.err()
    }
}
