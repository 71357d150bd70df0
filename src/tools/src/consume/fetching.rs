//! Reads partitions from their leaders, all at once.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_config::limits::tools::{FETCH_WAIT_MS, MAX_DECOMPRESSED_BYTES};
use klamm_protocol::batch::{AbortFilter, Record, batches};
use klamm_protocol::messages::FetchRequest;
use klamm_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use klamm_protocol::messages::fetch_response::PartitionData;
use klamm_protocol::{KafkaError, TopicPartition};

use crate::client::{Client, by_topic, partition_of, text};
use crate::failure::{Failure, check};
use crate::position::{Offsets, within_logs};
use crate::terminal::remark;

/// The Java client's defaults.
const PARTITION_BYTES: i32 = 1 << 20;
const RESPONSE_BYTES: i32 = 50 << 20;

/// It says false to leave the record, and all after it, unread.
type Sink<'a> = dyn FnMut(&TopicPartition, Record) -> Result<bool, Failure> + 'a;

pub(super) struct Fetcher {
    /// The next offset of each partition.
    positions: Offsets,
    /// Where to stop, in those that have an end.
    ends: Offsets,
    is_committed: bool,
    /// Empty when the leaders must be looked up.
    routes: BTreeMap<Option<i32>, Vec<TopicPartition>>,
    /// While there is a backlog, no idle leader may hold up the others.
    has_backlog: bool,
    rounds: usize,
}

impl Fetcher {
    pub fn new(ends: Offsets, is_committed: bool) -> Self {
        Self {
            positions: Offsets::new(),
            ends,
            is_committed,
            routes: BTreeMap::new(),
            has_backlog: true,
            rounds: 0,
        }
    }

    pub fn read_from(&mut self, positions: Offsets) {
        (self.positions, self.routes) = (positions, BTreeMap::new());
    }

    pub fn positions(&self) -> &Offsets {
        &self.positions
    }

    pub fn is_at_ends(&self) -> bool {
        self.positions.keys().all(|it| self.has_ended(it))
    }

    /// One round, which may bring nothing. It fails once no round has been whole for the client's time-out.
    pub fn poll(&mut self, client: &mut Client, sink: &mut Sink) -> Result<(), Failure> {
        if self.positions.is_empty() {
            std::thread::sleep(Duration::from_millis(FETCH_WAIT_MS as u64));
        }
        client.persist(|client| self.round(client, sink).inspect_err(|_| self.routes.clear()))
    }

    fn round(&mut self, client: &mut Client, sink: &mut Sink) -> Result<(), Failure> {
        if self.routes.is_empty() {
            self.routes = client.by_leader(self.positions.keys())?;
        }
        let (mut asked, mut setback, wait_ms) =
            (Vec::new(), Ok(()), if self.has_backlog { 0 } else { FETCH_WAIT_MS });
        (self.has_backlog, self.rounds) = (false, self.rounds + 1);
        for (leader, partitions) in &self.routes {
            let open: Vec<_> = partitions.iter().filter(|it| !self.has_ended(it)).collect();
            match (leader, open.first()) {
                (_, None) => {}
                (None, Some(first)) => setback = Err(Failure::passing(format!("{first} has no leader"))),
                (Some(id), _) => {
                    match client.broker(*id).and_then(|it| it.send(&self.request(&open, wait_ms))) {
                        Ok(ticket) => asked.push(ticket),
                        Err(failure) => setback = Err(failure),
                    }
                }
            }
        }
        let responses: Vec<_> =
            asked.into_iter().map(|ticket| client.collect::<FetchRequest>(&ticket)).collect();
        for response in responses {
            let response =
                response.and_then(|it| check(it.error_code).map(|()| it)).map_err(|it| setback = Err(it));
            for topic in response.unwrap_or_default().responses {
                for data in topic.partitions {
                    let partition = partition_of(&topic.topic, data.partition_index);
                    match check(data.error_code) {
                        Ok(()) => self.deliver(&partition, data, sink)?,
                        Err(failure) if failure.is(KafkaError::OffsetOutOfRange) => {
                            self.return_to_log(client, partition)?
                        }
                        Err(failure) if failure.may_pass() => setback = Err(failure.about(partition)),
                        Err(failure) => return Err(failure.about(partition)),
                    }
                }
            }
        }
        setback
    }

    fn request(&self, partitions: &[&TopicPartition], wait_ms: i32) -> FetchRequest {
        let wanted = partitions.iter().map(|&it| {
            let wanted =
                FetchPartition::default().with_partition(it.index).with_fetch_offset(self.positions[it]);
            (it, wanted.with_partition_max_bytes(PARTITION_BYTES))
        });
        // Only the first partition with records may exceed the limits, so each gets a turn at being first.
        let mut topics = by_topic(wanted, |name, mut partitions| {
            let turn = self.rounds % partitions.len();
            partitions.rotate_left(turn);
            FetchTopic::default().with_topic(text(name)).with_partitions(partitions)
        });
        let turn = self.rounds % topics.len();
        topics.rotate_left(turn);
        FetchRequest::default()
            .with_isolation_level(self.is_committed.into())
            .with_min_bytes(1)
            .with_max_bytes(RESPONSE_BYTES)
            .with_max_wait_ms(wait_ms)
            .with_topics(topics)
    }

    fn deliver(
        &mut self,
        partition: &TopicPartition,
        data: PartitionData,
        sink: &mut Sink,
    ) -> Result<(), Failure> {
        let (end, mut filter) = (
            self.ends.get(partition).copied().unwrap_or(i64::MAX),
            AbortFilter::new(data.aborted_transactions),
        );
        let Some(position) = self.positions.get_mut(partition) else { return Ok(()) };
        for batch in batches(data.records.unwrap_or_default()) {
            let (from, corrupt) = (*position, |cause| Failure::new(cause).about(partition));
            let batch = batch.map_err(corrupt)?;
            self.has_backlog = true;
            if filter.passes(&batch).map_err(corrupt)? {
                for record in batch
                    .records(MAX_DECOMPRESSED_BYTES)
                    .map_err(corrupt)?
                    .filter(|it| (from..end).contains(&it.offset.0))
                {
                    let offset = record.offset.0;
                    if !sink(partition, record)? {
                        return Ok(());
                    }
                    *position = offset + 1;
                }
            }
            *position = batch.next_offset().0.min(end).max(*position);
        }
        Ok(())
    }

    /// Retention has overtaken it, or the log has been cut.
    fn return_to_log(&mut self, client: &mut Client, partition: TopicPartition) -> Result<(), Failure> {
        let lost = self.positions.get(&partition).copied().unwrap_or_default();
        let found = within_logs(client, std::slice::from_ref(&partition), |_, _| lost)?[&partition];
        if found != lost {
            remark(&format!("{partition} has no offset {lost}, so it is read from {found}."));
        }
        self.positions.insert(partition, found);
        Ok(())
    }

    fn has_ended(&self, partition: &TopicPartition) -> bool {
        self.ends.get(partition).is_some_and(|end| self.positions[partition] >= *end)
    }
}
