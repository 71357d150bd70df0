//! Writes a Fetch response. The generated encoder wants records in memory, and these stay in their files.

use std::sync::Arc;

use bytes::BufMut;
use klamm_config::limits::network::{MAX_COPIED_REGION_BYTES, MAX_COPIED_RESPONSE_BYTES};
use klamm_protocol::{KafkaError, NodeId};
use klamm_storage::Region;

use super::partition::{Fetched, Topic};
use crate::api::leader_hints::LeaderHints;
use crate::api::outcome::{Errors, Outcome};
use crate::connection::Output;
use crate::replica::ReplicaHandle;

const FIRST_VERSION_WITH_LOG_START: i16 = 5;
/// Earlier clients do not know KAFKA_STORAGE_ERROR, and would not retry.
const FIRST_VERSION_WITH_STORAGE_ERROR: i16 = 6;
const FIRST_VERSION_WITH_SESSIONS: i16 = 7;
const FIRST_VERSION_WITH_PREFERRED_REPLICA: i16 = 11;
const FIRST_FLEXIBLE_VERSION: i16 = 12;

const NO_TAGS: u8 = 0;
const NODE_ENDPOINTS_TAG: u8 = 0;
const DIVERGING_EPOCH_TAG: u8 = 0;
const CURRENT_LEADER_TAG: u8 = 1;

#[derive(Default)]
pub struct Response {
    pub error: Option<KafkaError>,
    pub session_id: i32,
    pub read_committed: bool,
    pub partitions: Vec<Fetched>,
    pub leaders: LeaderHints,
}

struct Writer<'a> {
    output: &'a mut Output,
    version: i16,
    /// What may still be copied.
    copy_bytes: usize,
    cold: Vec<(Region, Arc<ReplicaHandle>)>,
}

impl Response {
    /// When it returns, the records are in the page cache, so that sending them blocks no worker.
    pub async fn encode(self, output: &mut Output, version: i16) {
        let mut writer = Writer { output, version, copy_bytes: MAX_COPIED_RESPONSE_BYTES, cold: Vec::new() };
        writer.response(&self);
        let warming = writer.cold.iter().map(|(region, replica)| {
            let region = region.clone();
            replica.on_disk(move || region.warm())
        });
        for warmed in warming.collect::<Vec<_>>() {
            // The replica has been told. Sending the region will fail too, and close the connection.
            let _unreadable = warmed.await;
        }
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
        let throttle_time_ms = 0;
        self.output.bytes.put_i32(throttle_time_ms);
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
            self.records(region, replica);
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

    fn records(&mut self, region: &Region, replica: &Arc<ReplicaHandle>) {
        if region.len() <= MAX_COPIED_REGION_BYTES.min(self.copy_bytes) {
            let start = self.output.bytes.len();
            self.output.bytes.resize(start + region.len(), 0);
            if region.read_cached(&mut self.output.bytes[start..]).unwrap_or(false) && region.is_intact() {
                self.copy_bytes -= region.len();
                return;
            }
            self.output.bytes.truncate(start);
        }
        if !region.is_cached() {
            self.cold.push((region.clone(), replica.clone()));
        }
        self.output.splice(region.clone());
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

fn put_text(out: &mut impl BufMut, text: Option<&str>) {
    put_varint(out, text.map_or(0, |text| text.len() + 1));
    out.put_slice(text.unwrap_or_default().as_bytes());
}

fn put_varint(out: &mut impl BufMut, mut rest: usize) {
    while rest >= 0x80 {
        out.put_u8(rest as u8 | 0x80);
        rest >>= 7;
    }
    out.put_u8(rest as u8);
}
