//! Produce. It has two halves, so that a connection's requests overlap and still reach each log in order.

use std::ops::RangeInclusive;
use std::sync::Arc;

use bytes::Bytes;
use klamm_machines::image::TopicImage;
use klamm_protocol::batch::{self, BatchHeader, Rejection, Rules, ValidBatch};
use klamm_protocol::codes::ALL_ACKS;
use klamm_protocol::messages::produce_request::PartitionProduceData;
use klamm_protocol::messages::produce_response::{
    BatchIndexAndErrorMessage, LeaderIdAndEpoch, NodeEndpoint, PartitionProduceResponse, TopicProduceResponse,
};
use klamm_protocol::messages::{ProduceRequest, ProduceResponse};
use klamm_protocol::wire::{self, Request, StrBytes};
use klamm_protocol::{ApiError, FullName, KafkaError, TopicId, is_reserved_topic};
use klamm_security::acl::{Operation, Resource};
use klamm_security::quota::Kind;
use klamm_storage::Appended;

use super::budget::admit_batch;
use super::validation::Validator;
use crate::api::Call;
use crate::api::leader_hints::LeaderHints;
use crate::connection::{Closed, Output};
use crate::extensions::check_batch;
use crate::replica::{Acks, Content, ReplicaHandle};
use crate::runtime::Gather;
use crate::transactions::Enlistment;

pub const VERSIONS: RangeInclusive<i16> = 3..=13;

const FIRST_VERSION_WITH_LEADER_HINTS: i16 = 10;
const FIRST_VERSION_THAT_ADDS: i16 = 12;
const FIRST_VERSION_WITH_IDS: i16 = 13;
const NO_ACKS: i16 = 0;

type Answer = Result<Appended, ApiError>;

/// A request whose batches are with their replicas.
pub struct Producing {
    correlation_id: i32,
    version: i16,
    acks: i16,
    timeout_ms: i32,
    transactional_id: Option<FullName>,
    /// Complete, but for the partitions in `sent`.
    response: ProduceResponse,
    /// Each with its topic's and its own place in the response, in the order of `answers`.
    sent: Vec<(usize, usize, Arc<ReplicaHandle>)>,
    waiting: Gather<Answer>,
    answers: Option<Vec<Option<Answer>>>,
}

impl Producing {
    pub async fn begin(call: &Call, mut body: Bytes, frame_bytes: usize) -> Result<Self, Closed> {
        let request: ProduceRequest = call.hear(wire::decode(&mut body, call.version)?)?;
        let mut producing = call.timed(Self::dispatch(call, request)).await;
        call.charge(Kind::Produce, frame_bytes);
        producing.response.throttle_time_ms = call.pause_ms();
        Ok(producing)
    }

    async fn dispatch(call: &Call, request: ProduceRequest) -> Self {
        call.node.settled().await;
        let may_transact = match &request.transactional_id {
            Some(id) if is_transactional(&request) => {
                call.may(Operation::Write, Resource::transactional_id(id)).await
            }
            _ => true,
        };
        let (image, mut validator) = (call.node.image(), Validator::new());
        let partitions = request.topic_data.iter().map(|topic| topic.partition_data.len()).sum();
        let mut producing = Self {
            correlation_id: call.correlation_id,
            version: call.version,
            acks: request.acks,
            timeout_ms: request.timeout_ms,
            transactional_id: request.transactional_id.as_ref().map(|id| FullName::new(id)),
            response: ProduceResponse::default().with_responses(Vec::with_capacity(request.topic_data.len())),
            sent: Vec::with_capacity(partitions),
            waiting: Gather::with_capacity(partitions),
            answers: None,
        };
        for data in request.topic_data.into_iter().filter(|data| !data.partition_data.is_empty()) {
            let topic = if call.version >= FIRST_VERSION_WITH_IDS {
                call.topic_by_id(&image, TopicId(data.topic_id))
            } else {
                image.topic(&data.name).ok_or(KafkaError::UnknownTopicOrPartition)
            };
            // Whether a name exists is not told to those who may not write to it.
            let name = topic.map_or(data.name.as_str(), |topic| topic.name.as_str());
            let topic = match topic {
                _ if !may_transact => Err(KafkaError::TransactionalIdAuthorizationFailed),
                Err(KafkaError::UnknownTopicId) => topic,
                _ if call.may(Operation::Write, Resource::topic(name)).await => topic,
                _ => Err(KafkaError::TopicAuthorizationFailed),
            };
            let mut answers = Vec::with_capacity(data.partition_data.len());
            for partition in data.partition_data {
                let mut answer = PartitionProduceResponse::default().with_index(partition.index);
                match producing.send(call, topic, partition, &mut validator).await {
                    Ok(replica) => {
                        producing.sent.push((producing.response.responses.len(), answers.len(), replica))
                    }
                    Err(refusal) => refusal.fill_in(&mut answer),
                }
                answers.push(answer);
            }
            // A copy of the name, so that the request's buffer is free once it is written.
            let name = StrBytes::from_string(data.name.to_string());
            let answer = TopicProduceResponse::default().with_name(name.into()).with_topic_id(data.topic_id);
            producing.response.responses.push(answer.with_partition_responses(answers));
        }
        producing
    }

    /// How many are with their replicas.
    pub fn batches(&self) -> usize {
        self.sent.len()
    }

    /// Nothing is lost if the future is dropped.
    pub async fn finished(&mut self) {
        if self.answers.is_none() {
            self.answers = Some((&mut self.waiting).await);
        }
    }

    pub fn answer(self, call: &Call, output: &mut Output) -> Result<(), Closed> {
        let Self { mut response, sent, answers, .. } = self;
        for ((topic, partition, replica), answer) in sent.into_iter().zip(answers.expect("it has finished")) {
            let slot = &mut response.responses[topic].partition_responses[partition];
            match answer.unwrap_or_else(|| Err(replica.absence().into())) {
                Ok(appended) => {
                    (slot.base_offset, slot.log_append_time_ms) =
                        (appended.first_offset.0, appended.log_append_time_ms);
                    slot.log_start_offset = replica.cell.log_start().0;
                }
                Err(error) => Refusal::by(&replica, error).fill_in(slot),
            }
        }
        call.apis.count_errors(ProduceRequest::KEY, &response);
        if self.acks == NO_ACKS {
            let mut partitions = response.responses.iter().flat_map(|topic| &topic.partition_responses);
            let error = partitions.find_map(|partition| KafkaError::try_from_code(partition.error_code));
            return error.map_or(Ok(()), |error| Err(Closed::Unacknowledged(error)));
        }
        if self.version >= FIRST_VERSION_WITH_LEADER_HINTS {
            name_leaders(call, &mut response, self.version);
        }
        call.tell(&mut response);
        output.begin_frame(self.correlation_id, ProduceRequest::KEY, self.version);
        output.encode(&response, self.version)?;
        call.end_frame(ProduceRequest::KEY, output);
        Ok(())
    }

    async fn send(
        &self,
        call: &Call,
        topic: Result<&Arc<TopicImage>, KafkaError>,
        data: PartitionProduceData,
        validator: &mut Validator,
    ) -> Result<Arc<ReplicaHandle>, Refusal> {
        let topic = topic?;
        let (replica, records) =
            (call.node.replicas.of_topic(topic, data.index)?, data.records.unwrap_or_default());
        let sequenced = BatchHeader::parse(&records).ok().filter(|header| header.producer_id().is_some());
        let expect = |header| replica.first_batches.expect(header, call.node.replicas.now_ms());
        // A restart of the replica could lose it, and leave no trace.
        sequenced.iter().filter(|header| header.base_sequence() == 0).for_each(expect);
        let outcome = self.offer(call, &replica, records, validator).await;
        match (&outcome, &sequenced) {
            (Err(refusal), Some(header)) if refusal.error.error.is_retriable() => expect(header),
            (Err(_), Some(header)) => replica.first_batches.give_up(header),
            _ => {}
        }
        outcome.map(|()| replica)
    }

    async fn offer(
        &self,
        call: &Call,
        replica: &Arc<ReplicaHandle>,
        records: Bytes,
        validator: &mut Validator,
    ) -> Result<(), Refusal> {
        let topic = &replica.name.topic;
        if !(ALL_ACKS..=1).contains(&self.acks) {
            return Err(KafkaError::InvalidRequiredAcks.into());
        }
        if topic.is_internal_topic() {
            let why = format!("Only coordinators write to {topic}.");
            return Err(ApiError::new(KafkaError::InvalidTopicException, why).into());
        }
        let terms = replica.terms();
        if !terms.leads {
            return Err(replica.absence().into());
        }
        if self.acks == ALL_ACKS && !terms.has_enough_replicas() {
            return Err(Refusal::by(replica, KafkaError::NotEnoughReplicas.into()));
        }
        let rules = Rules { produce_version: self.version, ..terms.rules };
        let batch = validator.validate(call, records, rules).await;
        let batch = batch.map_err(|rejection| Refusal::of_batch(replica, rejection))?;
        let enlistment = match &self.transactional_id {
            _ if !batch.is_transactional() => None,
            Some(id) => {
                Enlistment::of(id.clone(), self.version, FIRST_VERSION_THAT_ADDS, &call.node.settings())
            }
            None => {
                let why = "The batch is part of a transaction, and the request has no transactional id.";
                return Err(ApiError::new(KafkaError::TransactionalIdAuthorizationFailed, why).into());
            }
        };
        if !call.node.extensions.batch_hooks.is_empty() && !is_reserved_topic(topic) {
            Box::pin(ask_hooks(call, replica, &batch)).await?;
        }
        admit_batch(call, replica, *batch.header()).await?;
        let acks =
            if self.acks == ALL_ACKS { Acks::Isr { timeout_ms: self.timeout_ms } } else { Acks::Leader };
        replica.send_append(
            Content::Client(batch, enlistment),
            terms.partition.leader_epoch,
            acks,
            self.waiting.reply(),
        );
        Ok(())
    }
}

/// A retry of a batch that the log has is never refused, or its producer would take a stored record for lost.
async fn ask_hooks(call: &Call, replica: &ReplicaHandle, batch: &ValidBatch) -> Result<(), ApiError> {
    let Err(refusal) = check_batch(&call.node, call.caller(), &replica.name, batch).await else {
        return Ok(());
    };
    let header = *batch.header();
    replica.inspect(move |log, _| log.may_have(&header)).await?.then_some(()).ok_or(refusal)
}

fn is_transactional(request: &ProduceRequest) -> bool {
    let mut all = request
        .topic_data
        .iter()
        .flat_map(|topic| &topic.partition_data)
        .filter_map(|it| it.records.as_ref());
    all.any(|records| batch::claims_transaction(records))
}

fn name_leaders(call: &Call, response: &mut ProduceResponse, version: i16) {
    let mut hints = LeaderHints::default();
    for TopicProduceResponse { name, topic_id, partition_responses, .. } in &mut response.responses {
        for answer in partition_responses
            .iter_mut()
            .filter(|it| it.error_code == KafkaError::NotLeaderOrFollower.code())
        {
            let image = call.node.image();
            let topic = if version >= FIRST_VERSION_WITH_IDS {
                image.topic_by_id(TopicId(*topic_id))
            } else {
                image.topic(name)
            };
            if let Some((leader, epoch)) = topic.and_then(|topic| hints.add(call, topic, answer.index)) {
                answer.current_leader =
                    LeaderIdAndEpoch::default().with_leader_id(leader.0.into()).with_leader_epoch(epoch.0);
            }
        }
    }
    response.node_endpoints.extend(hints.brokers().map(|(broker, endpoint)| {
        NodeEndpoint::default()
            .with_node_id(broker.id.0.into())
            .with_host(StrBytes::from_string(endpoint.host.clone()))
            .with_port(endpoint.port.into())
            .with_rack(broker.rack.clone().map(StrBytes::from_string))
    }));
}

/// One partition's error.
struct Refusal {
    error: ApiError,
    record_errors: Vec<(i32, String)>,
    /// It tells an idempotent producer whether its earlier records have expired.
    log_start: i64,
}

impl Refusal {
    fn by(replica: &ReplicaHandle, error: ApiError) -> Self {
        let log_start = match error.error {
            KafkaError::NotLeaderOrFollower
            | KafkaError::KafkaStorageError
            | KafkaError::CorruptMessage
            | KafkaError::MessageTooLarge
            | KafkaError::RecordListTooLarge => -1,
            _ => replica.cell.log_start().0,
        };
        Self { log_start, ..error.into() }
    }

    fn of_batch(replica: &ReplicaHandle, Rejection { error, message, record_errors }: Rejection) -> Self {
        Self { record_errors, ..Self::by(replica, ApiError::new(error, message)) }
    }

    fn fill_in(self, answer: &mut PartitionProduceResponse) {
        (answer.error_code, answer.base_offset, answer.log_start_offset) =
            (self.error.code(), -1, self.log_start);
        answer.error_message = self.error.message.map(StrBytes::from_string);
        answer.record_errors.extend(self.record_errors.into_iter().map(|(index, message)| {
            let error = BatchIndexAndErrorMessage::default().with_batch_index(index);
            error.with_batch_index_error_message(Some(StrBytes::from_string(message)))
        }));
    }
}

impl From<ApiError> for Refusal {
    fn from(error: ApiError) -> Self {
        Self { error, record_errors: Vec::new(), log_start: -1 }
    }
}

impl From<KafkaError> for Refusal {
    fn from(error: KafkaError) -> Self {
        ApiError::from(error).into()
    }
}
