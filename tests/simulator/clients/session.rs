//! What a transactional producer asks of its two coordinators, in either protocol.

use klamm_machines::shard::partition_for;
use klamm_machines::transaction::{Producer, Protocol};
use klamm_protocol::messages::add_partitions_to_txn_request::AddPartitionsToTxnTopic;
use klamm_protocol::messages::offset_fetch_request::{OffsetFetchRequestGroup, OffsetFetchRequestTopics};
use klamm_protocol::messages::txn_offset_commit_request::{
    TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic,
};
use klamm_protocol::messages::{
    AddOffsetsToTxnRequest, AddPartitionsToTxnRequest, DescribeTransactionsRequest, EndTxnRequest,
    InitProducerIdRequest, OffsetFetchRequest, TxnOffsetCommitRequest,
};
use klamm_protocol::wire::{Request, StrBytes};
use klamm_protocol::{KafkaError, NodeId, OFFSETS_TOPIC, ProducerEpoch, ProducerId, TRANSACTIONS_TOPIC};

use super::client::{Client, Role};
use crate::workload::Place;
use crate::world::pause;

const NOBODY: Producer = Producer { id: ProducerId::NONE, epoch: ProducerEpoch::NONE };

/// Each call is repeated until it succeeds or fails for good.
pub struct Session {
    pub client: Client,
    /// It names the group too.
    pub id: String,
    pub protocol: Protocol,
    pub producer: Producer,
    /// How the last call went.
    pub attempts: Attempts,
    /// By [`Role`].
    coordinators: [Option<NodeId>; 2],
}

#[derive(Default, Clone, Copy)]
pub struct Attempts {
    pub was_repeated: bool,
    /// One was not answered, and may still arrive.
    pub left_a_stray: bool,
}

impl Session {
    pub fn new(client: Client, id: String, protocol: Protocol) -> Self {
        Self {
            client,
            id,
            protocol,
            producer: NOBODY,
            attempts: Attempts::default(),
            coordinators: [None; 2],
        }
    }

    /// A second one for the same producer, on connections of its own.
    pub fn twin(&self) -> Self {
        Self {
            producer: self.producer,
            ..Self::new(Client::of(&self.client.cluster), self.id.clone(), self.protocol)
        }
    }

    /// Fences a predecessor, or if it has an epoch already, goes on to the next.
    pub async fn init(&mut self, timeout_ms: i32) -> Result<(), KafkaError> {
        let request = InitProducerIdRequest::default()
            .with_transactional_id(Some(self.name()))
            .with_transaction_timeout_ms(timeout_ms)
            .with_producer_id(self.producer.id.0.into())
            .with_producer_epoch(self.producer.epoch.0);
        let answer = self.ask(Role::Transaction, &request, 4, |it| it.error_code).await?;
        self.adopt(answer.producer_id.0, answer.producer_epoch);
        Ok(())
    }

    pub async fn add(&mut self, places: &[Place]) -> Result<(), KafkaError> {
        if self.protocol == Protocol::Raising {
            return Ok(());
        }
        let topics = places.chunk_by(|one, other| one.topic == other.topic).map(|same| {
            let indexes = same.iter().map(|place| place.index).collect();
            AddPartitionsToTxnTopic::default().with_name(same[0].topic_name()).with_partitions(indexes)
        });
        let request = AddPartitionsToTxnRequest::default()
            .with_v3_and_below_transactional_id(self.name())
            .with_v3_and_below_producer_id(self.producer.id.0.into())
            .with_v3_and_below_producer_epoch(self.producer.epoch.0)
            .with_v3_and_below_topics(topics.collect());
        let added = self.ask(Role::Transaction, &request, 3, |answer| {
            let results = answer.results_by_topic_v3_and_below.iter().flat_map(|it| &it.results_by_partition);
            let codes = results.map(|it| it.partition_error_code);
            codes.min_by_key(|&code| code == KafkaError::OperationNotAttempted.code()).expect("it has one")
        });
        added.await.map(drop)
    }

    pub async fn commit_offset(&mut self, offset: i64) -> Result<(), KafkaError> {
        if self.protocol == Protocol::Classic {
            let request = AddOffsetsToTxnRequest::default()
                .with_transactional_id(self.name())
                .with_producer_id(self.producer.id.0.into())
                .with_producer_epoch(self.producer.epoch.0)
                .with_group_id(self.name());
            self.ask(Role::Transaction, &request, 3, |it| it.error_code).await?;
        }
        let partitions =
            vec![TxnOffsetCommitRequestPartition { committed_offset: offset, ..Default::default() }];
        let name = Place::ledger(0).topic_name();
        let request = TxnOffsetCommitRequest {
            transactional_id: self.name(),
            group_id: self.name(),
            producer_id: self.producer.id.0,
            producer_epoch: self.producer.epoch.0,
            topics: vec![TxnOffsetCommitRequestTopic { name, partitions, ..Default::default() }],
            ..Default::default()
        };
        let version = if self.protocol == Protocol::Raising { 5 } else { 3 };
        self.ask(Role::Group, &request, version, |it| it.topics[0].partitions[0].error_code).await.map(drop)
    }

    pub async fn end(&mut self, commits: bool) -> Result<(), KafkaError> {
        let (request, version) = self.ending(commits);
        let answer = self.ask(Role::Transaction, &request, version, |it| it.error_code).await?;
        if self.protocol == Protocol::Raising {
            self.adopt(answer.producer_id.0, answer.producer_epoch);
        }
        Ok(())
    }

    /// Sends EndTxn once, and takes no notice of the answer.
    pub async fn end_blindly(mut self, commits: bool) {
        let (request, version) = self.ending(commits);
        let coordinator = self.client.find_coordinator(Role::Transaction, &self.id).await;
        self.client.call(coordinator, &request, version).await;
    }

    /// Fetches the group's stable offset for the checker.
    pub async fn check_offset(&mut self) {
        let name = Place::ledger(0).topic_name();
        let topics =
            vec![OffsetFetchRequestTopics { name, partition_indexes: vec![0], ..Default::default() }];
        let group =
            OffsetFetchRequestGroup { group_id: self.name(), topics: Some(topics), ..Default::default() };
        let request = OffsetFetchRequest { groups: vec![group], require_stable: true, ..Default::default() };
        let least = self.client.cluster.checkers.history.lock().least_offset(&self.id);
        let fetched = self.ask(Role::Group, &request, 8, |answer| match &answer.groups[0] {
            group if group.error_code != 0 => group.error_code,
            group => group.topics[0].partitions[0].error_code,
        });
        let answer = fetched.await.expect("a group's offset can be fetched");
        let offset = answer.groups[0].topics[0].partitions[0].committed_offset;
        self.client.cluster.checkers.history.lock().see_offset(&self.id, least, offset);
    }

    /// Whom the coordinator has stored, once no transaction is open.
    pub async fn describe_ended(&mut self) -> Option<Producer> {
        let request = DescribeTransactionsRequest::default().with_transactional_ids(vec![self.name()]);
        loop {
            let described =
                self.ask(Role::Transaction, &request, 0, |it| it.transaction_states[0].error_code);
            let state = described.await.ok()?.transaction_states.pop()?;
            if ["Empty", "CompleteCommit", "CompleteAbort"].contains(&&*state.transaction_state) {
                let (id, epoch) = (ProducerId(state.producer_id.0), ProducerEpoch(state.producer_epoch));
                return Some(Producer { id, epoch });
            }
            pause(200..500).await;
        }
    }

    async fn ask<R: Request>(
        &mut self,
        role: Role,
        request: &R,
        version: i16,
        code: impl Fn(&R::Response) -> i16,
    ) -> Result<R::Response, KafkaError> {
        let (cluster, home) = (self.client.cluster.clone(), self.home(role));
        // A deposed coordinator, in Kafka too, answers from what it last knew. Only an epoch for each transaction
        // makes that harmless.
        let needs_the_latest = self.protocol == Protocol::Classic || R::KEY == OffsetFetchRequest::KEY;
        self.attempts = Attempts::default();
        loop {
            let coordinator = match self.coordinators[role as usize].take() {
                Some(known) => known,
                None => self.client.find_coordinator(role, &self.id).await,
            };
            let term = cluster.term_of(coordinator, home);
            let answer = self.client.call(coordinator, request, version).await;
            let is_stale = needs_the_latest && (term.is_none() || term != cluster.term_of(coordinator, home));
            match answer.map(|answer| (KafkaError::try_from_code(code(&answer)), answer)) {
                None => self.attempts.left_a_stray = true,
                Some(_) if is_stale => {}
                Some((Some(KafkaError::NotCoordinator | KafkaError::CoordinatorNotAvailable), _)) => {}
                Some((error, answer)) => {
                    self.coordinators[role as usize] = Some(coordinator);
                    match error {
                        None => return Ok(answer),
                        Some(error)
                            if error.is_retriable() || error == KafkaError::ConcurrentTransactions => {}
                        Some(error) => return Err(error),
                    }
                }
            }
            self.attempts.was_repeated = true;
            pause(50..500).await;
        }
    }

    fn ending(&self, commits: bool) -> (EndTxnRequest, i16) {
        let request = EndTxnRequest::default()
            .with_transactional_id(self.name())
            .with_producer_id(self.producer.id.0.into())
            .with_producer_epoch(self.producer.epoch.0)
            .with_committed(commits);
        (request, if self.protocol == Protocol::Raising { 5 } else { 4 })
    }

    fn adopt(&mut self, id: i64, epoch: i16) {
        self.producer = Producer { id: ProducerId(id), epoch: ProducerEpoch(epoch) };
        self.client.cluster.checkers.history.lock().see_granted(&self.id, self.producer);
    }

    fn home(&self, role: Role) -> Place {
        match role {
            Role::Group => Place { topic: OFFSETS_TOPIC, index: 0 },
            Role::Transaction => {
                let index = partition_for(&self.id, self.client.cluster.plan.workload.state_partitions);
                Place { topic: TRANSACTIONS_TOPIC, index }
            }
        }
    }

    fn name<T: From<StrBytes>>(&self) -> T {
        StrBytes::from_string(self.id.clone()).into()
    }
}
