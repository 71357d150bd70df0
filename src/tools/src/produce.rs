//! `klamm produce`.

use serde::de::IgnoredAny;
use std::io::{self, BufRead, BufReader, Read};

use base64::prelude::{BASE64_STANDARD, Engine};
use clap::Args;
use jiff::Timestamp;
use klamm_config::limits::tools::{BATCH_BYTES, MAX_LINE_BYTES};
use klamm_protocol::batch::{BatchBuilder, ValidBatch};
use klamm_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use klamm_protocol::messages::{InitProducerIdRequest, ProduceRequest};
use klamm_protocol::{KafkaError, ProducerEpoch, ProducerId, TopicPartition, partition_for_key};
use serde::Deserialize;
use serde_json::json;

use crate::client::{Client, text};
use crate::failure::{Failure, check, check_said, only, unless};
use crate::terminal::{counted, pairs, remark, say};

pub const EXAMPLES: &str = "Examples:
  echo hello | klamm produce greetings
  klamm produce users --key-separator : --header source=import < users.txt
  klamm consume orders --until-end --json | klamm produce orders-copy --from-json";

const ALL_ACKS: i16 = -1;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

#[derive(Args)]
pub struct Arguments {
    topic: String,
    /// What stands before this in a line is the key.
    #[arg(short, long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    key_separator: Option<String>,
    /// Each line is an object with key, value and headers, as `consume --json` prints them. A null value is a tombstone.
    #[arg(long, conflicts_with = "key_separator")]
    from_json: bool,
    /// Write every record to this partition.
    #[arg(short, long)]
    partition: Option<i32>,
    /// A header for every record. May be repeated.
    #[arg(short = 'H', long, value_name = "KEY=VALUE")]
    header: Vec<String>,
}

type Field = Option<Vec<u8>>;

struct Record {
    key: Field,
    value: Field,
    headers: Vec<(String, Field)>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    #[serde(rename = "topic")]
    _topic: Option<IgnoredAny>,
    #[serde(rename = "partition")]
    _partition: Option<IgnoredAny>,
    #[serde(rename = "offset")]
    _offset: Option<IgnoredAny>,
    #[serde(rename = "timestamp")]
    _timestamp: Option<IgnoredAny>,
    key: Option<Text>,
    /// It must be there, so that only a null makes a tombstone.
    #[serde(deserialize_with = "Option::deserialize")]
    value: Option<Text>,
    #[serde(default)]
    headers: Vec<(String, Option<Text>)>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a key, value or header is a string, null, or an object with base64")]
enum Text {
    Plain(String),
    Encoded { base64: String },
}

struct Producer<'a> {
    client: &'a mut Client,
    identity: (ProducerId, ProducerEpoch),
    lanes: Vec<Lane>,
    /// Where records without a key go, until its batch leaves.
    current: usize,
    acknowledged: usize,
}

struct Lane {
    partition: TopicPartition,
    leader: Option<i32>,
    next_sequence: i32,
    batch: Option<BatchBuilder>,
    /// The numbers of those that are not acknowledged yet.
    lines: Vec<usize>,
}

pub fn run(arguments: &Arguments, client: &mut Client, as_json: bool) -> Result<(), Failure> {
    let partitions = client.partitions(&arguments.topic, arguments.partition.as_slice())?;
    let request = InitProducerIdRequest::default().with_transactional_id(None);
    let identity = client.ask(&request, |it| {
        check(it.error_code).map(|()| (ProducerId(it.producer_id.0), ProducerEpoch(it.producer_epoch)))
    })?;
    let lanes: Vec<_> = partitions
        .into_iter()
        .map(|partition| Lane { partition, leader: None, next_sequence: 0, batch: None, lines: Vec::new() })
        .collect();
    let mut producer =
        Producer { client, identity, current: fastrand::usize(..lanes.len()), lanes, acknowledged: 0 };
    let outcome = copy_lines(arguments, &mut producer);
    let unwritten = producer.lanes.iter().filter_map(|it| it.lines.first()).min();
    let outcome = outcome.map_err(|failure| match unwritten {
        Some(line) => Failure::new(format!(
            "{failure}\nEvery line before line {line} is written, and some later ones may be."
        )),
        None => failure,
    });
    if !as_json {
        remark(&format!("Wrote {} to {}.", counted(producer.acknowledged, "record"), arguments.topic));
        return outcome;
    }
    let said = say(&json!({ "topic": arguments.topic, "records": producer.acknowledged }).to_string());
    outcome.and(said)
}

/// The lines before a bad one are written, and none after it.
fn copy_lines(arguments: &Arguments, producer: &mut Producer) -> Result<(), Failure> {
    let headers = Vec::from_iter(
        pairs(&arguments.header)?.into_iter().map(|(key, value)| (key, Some(value.into_bytes()))),
    );
    let (mut input, mut line) = (BufReader::with_capacity(4 * BATCH_BYTES, io::stdin()), Vec::new());
    for number in 1.. {
        // Nothing is held back while the next line is awaited.
        if !input.buffer().contains(&b'\n') {
            producer.flush()?;
        }
        line.clear();
        if input.by_ref().take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut line).map_err(Failure::new)? == 0
        {
            break;
        }
        let content = line.strip_prefix(BYTE_ORDER_MARK).filter(|_| number == 1).unwrap_or(&line);
        let content = content.strip_suffix(b"\n").map_or(content, |it| it.strip_suffix(b"\r").unwrap_or(it));
        let record = match content {
            _ if line.len() == MAX_LINE_BYTES => Err(format!("it is longer than {MAX_LINE_BYTES} bytes")),
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] if number == 1 => {
                Err("the input is UTF-16. Save it as UTF-8".to_owned())
            }
            _ if arguments.from_json && content.trim_ascii().is_empty() => continue,
            _ if arguments.from_json => Record::from_json(content),
            _ => Record::from_text(content, arguments.key_separator.as_deref()),
        };
        match record {
            Ok(mut record) => {
                record.headers.extend(headers.iter().cloned());
                producer.add(&record, number)?;
            }
            Err(fault) => return producer.flush().and(Err(Failure::new(format!("line {number}: {fault}")))),
        }
    }
    producer.flush()
}

impl Record {
    fn from_text(line: &[u8], separator: Option<&str>) -> Result<Self, String> {
        let Some(separator) = separator else {
            return Ok(Self { key: None, value: Some(line.into()), headers: Vec::new() });
        };
        let at = line.windows(separator.len()).position(|it| it == separator.as_bytes());
        let at = at.ok_or_else(|| format!("it lacks the key separator {separator:?}"))?;
        Ok(Self {
            key: Some(line[..at].into()),
            value: Some(line[at + separator.len()..].into()),
            headers: Vec::new(),
        })
    }

    fn from_json(line: &[u8]) -> Result<Self, String> {
        let Written { key, value, headers, .. } =
            serde_json::from_slice(line).map_err(|error| error.to_string().replace("line 1 ", ""))?;
        let bytes = |field: Option<Text>| match field {
            Some(Text::Encoded { base64 }) => BASE64_STANDARD
                .decode(base64)
                .map(Some)
                .map_err(|error| format!("its base64 is wrong: {error}")),
            Some(Text::Plain(text)) => Ok(Some(text.into_bytes())),
            None => Ok(None),
        };
        let headers = headers
            .into_iter()
            .map(|(name, value)| Ok((name, bytes(value)?)))
            .collect::<Result<_, String>>()?;
        Ok(Self { key: bytes(key)?, value: bytes(value)?, headers })
    }
}

impl Producer<'_> {
    fn add(&mut self, record: &Record, line: usize) -> Result<(), Failure> {
        let nth = record
            .key
            .as_ref()
            .map_or(self.current, |key| partition_for_key(key, self.lanes.len() as i32) as usize);
        let (lane, (id, epoch)) = (&mut self.lanes[nth], self.identity);
        let fresh = || {
            BatchBuilder::new(Timestamp::now().as_millisecond()).with_producer(id, epoch, lane.next_sequence)
        };
        let batch = lane.batch.get_or_insert_with(fresh);
        let headers = record.headers.iter().map(|(name, value)| (name.as_bytes(), value.as_deref()));
        let most_bytes = if batch.is_empty() { usize::MAX } else { BATCH_BYTES };
        if batch.push_bytes_within(most_bytes, record.key.as_deref(), record.value.as_deref(), headers) {
            lane.lines.push(line);
            return Ok(());
        }
        self.send(nth).and_then(|()| self.add(record, line))
    }

    fn flush(&mut self) -> Result<(), Failure> {
        (0..self.lanes.len()).try_for_each(|nth| self.send(nth))
    }

    fn send(&mut self, nth: usize) -> Result<(), Failure> {
        let (count, lane) = (self.lanes.len(), &mut self.lanes[nth]);
        let Some(batch) = lane.batch.take().map(BatchBuilder::build) else { return Ok(()) };
        let data = PartitionProduceData::default()
            .with_index(lane.partition.index)
            .with_records(Some(batch.to_bytes()));
        let topic = TopicProduceData::default()
            .with_name(text(&lane.partition.topic))
            .with_partition_data(vec![data]);
        let request = ProduceRequest::default()
            .with_acks(ALL_ACKS)
            .with_timeout_ms(self.client.attempt_ms())
            .with_topic_data(vec![topic]);
        let written = self.client.persist(|client| {
            let leader = match lane.leader.take() {
                Some(known) => known,
                None => client.leader_of(&lane.partition)?,
            };
            let answer = only(only(client.broker(leader)?.call(&request)?.responses)?.partition_responses)?;
            unless(
                KafkaError::DuplicateSequenceNumber,
                check_said(answer.error_code, &answer.error_message),
            )?;
            Ok(leader)
        });
        match written {
            Err(failure) if failure.is(KafkaError::MessageTooLarge) && batch.record_count() > 1 => {
                return self.send_singly(nth, &batch);
            }
            written => {
                lane.leader = Some(written.map_err(|failure| {
                    failure.about(format!("{}, from line {}", lane.partition, lane.lines[0]))
                })?)
            }
        }
        lane.next_sequence = lane.next_sequence.wrapping_add(batch.record_count()) & i32::MAX;
        lane.lines.drain(..batch.record_count() as usize);
        self.acknowledged += batch.record_count() as usize;
        self.current = (self.current + usize::from(nth == self.current)) % count;
        Ok(())
    }

    /// For a topic whose limit is below the size of a batch.
    fn send_singly(&mut self, nth: usize, batch: &ValidBatch) -> Result<(), Failure> {
        for record in batch.to_batch().records(usize::MAX).map_err(Failure::new)? {
            let ((id, epoch), headers) = (self.identity, Vec::from_iter(record.headers));
            let mut single = BatchBuilder::new(record.timestamp_ms).with_producer(
                id,
                epoch,
                self.lanes[nth].next_sequence,
            );
            let headers = headers.iter().map(|(name, value)| (&name[..], value.as_deref()));
            single.push_bytes_within(usize::MAX, record.key.as_deref(), record.value.as_deref(), headers);
            self.lanes[nth].batch = Some(single);
            self.send(nth)?;
        }
        Ok(())
    }
}
