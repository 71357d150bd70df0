//! Writes a Fetch response, whose records stay in their files.

use bytes::BufMut;
use klamm_protocol::{KafkaError, NodeId};
use klamm_security::Reach;

use super::partition::{Fetched, Topic};
use crate::api::leader_hints::LeaderHints;
use crate::api::outcome::{Errors, Outcome};
use crate::api::splicer::{NO_TAGS, Splicer, put_text, put_varint};
use crate::connection::{Closed, Output};

const FIRST_VERSION_WITH_LOG_START: i16 = 5;
/// Earlier clients do not know KAFKA_STORAGE_ERROR, and would not retry.
const FIRST_VERSION_WITH_STORAGE_ERROR: i16 = 6;
const FIRST_VERSION_WITH_SESSIONS: i16 = 7;
const FIRST_VERSION_WITH_PREFERRED_REPLICA: i16 = 11;
const FIRST_FLEXIBLE_VERSION: i16 = 12;

const NODE_ENDPOINTS_TAG: u8 = 0;
const DIVERGING_EPOCH_TAG: u8 = 0;
const CURRENT_LEADER_TAG: u8 = 1;

#[derive(Default)]
pub struct Response {
    pub error: Option<KafkaError>,
    pub session_id: i32,
    pub throttle_time_ms: i32,
    pub read_committed: bool,
    pub partitions: Vec<Fetched>,
    pub leaders: LeaderHints,
}

struct Writer<'a> {
    output: &'a mut Output,
    version: i16,
    reach: &'a Reach,
    splicer: Splicer,
}

impl Response {
    pub async fn encode(self, output: &mut Output, version: i16, reach: &Reach) -> Result<(), Closed> {
        let mut writer = Writer { output, version, reach, splicer: Splicer::new() };
        writer.response(&self);
        writer.splicer.warm().await
    }
}

impl Outcome for Response {
    fn add_errors(&self, errors: &mut Errors) {
        let all = self.partitions.iter().filter_map(|partition| partition.error).chain(self.error);
        all.for_each(|error| errors.add(error.code()));
    }
}

impl Writer<'_> {
    fn response(&mut self, response: &Response) {
        self.output.bytes.put_i32(response.throttle_time_ms);
        if self.version >= FIRST_VERSION_WITH_SESSIONS {
            self.error(response.error);
            self.output.bytes.put_i32(response.session_id);
        }
        let topics = || response.partitions.chunk_by(|a, b| a.key.topic == b.key.topic);
        self.length(Some(topics().count()));
        for partitions in topics() {
            self.topic(&partitions[0].key.topic);
            self.length(Some(partitions.len()));
            partitions.iter().for_each(|partition| self.partition(partition, response.read_committed));
            self.no_tags();
        }
        if response.leaders.brokers().len() == 0 {
            return self.no_tags();
        }
        let mut endpoints = Vec::new();
        put_varint(&mut endpoints, response.leaders.brokers().len() + 1);
        for (broker, endpoint) in response.leaders.brokers() {
            endpoints.put_i32(broker.id.0);
            put_text(&mut endpoints, Some(&endpoint.host));
            endpoints.put_i32(endpoint.port.into());
            put_text(&mut endpoints, broker.rack.as_deref());
            endpoints.put_u8(NO_TAGS);
        }
        self.output.bytes.put_u8(1);
        self.tagged(NODE_ENDPOINTS_TAG, &[&endpoints]);
    }

    fn tagged(&mut self, tag: u8, parts: &[&[u8]]) {
        self.output.bytes.put_u8(tag);
        put_varint(&mut self.output.bytes, parts.iter().map(|part| part.len()).sum());
        parts.iter().for_each(|part| self.output.bytes.put_slice(part));
    }

    fn topic(&mut self, topic: &Topic) {
        match topic {
            Topic::Id(id) => self.output.bytes.put_slice(id.0.as_bytes()),
            Topic::Name(name) => {
                let name = self.reach.spoken(name).unwrap_or(name);
                match self.version {
                    FIRST_FLEXIBLE_VERSION.. => self.length(Some(name.len())),
                    _ => self.output.bytes.put_i16(name.len() as i16),
                }
                self.output.bytes.put_slice(name.as_bytes());
            }
        }
    }

    fn partition(&mut self, partition: &Fetched, read_committed: bool) {
        self.output.bytes.put_i32(partition.key.index);
        self.error(partition.error);
        self.output.bytes.put_i64(partition.high_watermark.0);
        self.output.bytes.put_i64(partition.stable_end.0);
        if self.version >= FIRST_VERSION_WITH_LOG_START {
            self.output.bytes.put_i64(partition.log_start.0);
        }
        let lists_aborts = if partition.error.is_some() { partition.is_refused() } else { read_committed };
        self.length(lists_aborts.then_some(partition.aborted.len()));
        for aborted in &partition.aborted {
            self.output.bytes.put_i64(aborted.producer.0);
            self.output.bytes.put_i64(aborted.first.0);
            self.no_tags();
        }
        if self.version >= FIRST_VERSION_WITH_PREFERRED_REPLICA {
            self.output.bytes.put_i32(partition.preferred_replica.unwrap_or(NodeId::NONE).0);
        }
        self.length(Some(partition.record_bytes()));
        if let Some((region, replica)) = &partition.records {
            self.splicer.put(self.output, region, replica);
        }
        if self.version >= FIRST_FLEXIBLE_VERSION {
            self.output.bytes.put_u8(
                u8::from(partition.diverging.is_some()) + u8::from(partition.current_leader.is_some()),
            );
        }
        if let Some((epoch, end)) = partition.diverging {
            self.tagged(DIVERGING_EPOCH_TAG, &[&epoch.0.to_be_bytes(), &end.0.to_be_bytes(), &[NO_TAGS]]);
        }
        if let Some((leader, epoch)) = partition.current_leader {
            self.tagged(CURRENT_LEADER_TAG, &[&leader.0.to_be_bytes(), &epoch.0.to_be_bytes(), &[NO_TAGS]]);
        }
    }

    fn error(&mut self, error: Option<KafkaError>) {
        self.output.bytes.put_i16(match error {
            Some(KafkaError::KafkaStorageError) if self.version < FIRST_VERSION_WITH_STORAGE_ERROR => {
                KafkaError::NotLeaderOrFollower.code()
            }
            error => error.map_or(0, |error| error.code()),
        });
    }

    /// Of an array or of bytes, which may be null.
    fn length(&mut self, length: Option<usize>) {
        if self.version < FIRST_FLEXIBLE_VERSION {
            return self.output.bytes.put_i32(length.map_or(-1, |length| length as i32));
        }
        put_varint(&mut self.output.bytes, length.map_or(0, |length| length + 1));
    }

    fn no_tags(&mut self) {
        if self.version >= FIRST_FLEXIBLE_VERSION {
            self.output.bytes.put_u8(NO_TAGS);
        }
    }
}
