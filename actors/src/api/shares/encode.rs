//! Writes a ShareFetch response, whose records stay in their files.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::BufMut;
use klamm_protocol::messages::ShareFetchResponse;
use klamm_protocol::{PartitionId, TopicId};
use klamm_storage::Region;

use crate::api::splicer::{NO_TAGS, Splicer, put_text, put_varint};
use crate::connection::{Closed, Output};
use crate::replica::ReplicaHandle;

/// In place of each partition's `records`, with the replica whose disk holds them.
pub type Regions = BTreeMap<PartitionId, (Region, Arc<ReplicaHandle>)>;

/// Both versions have this form.
pub async fn encode(
    response: &ShareFetchResponse,
    regions: &Regions,
    output: &mut Output,
) -> Result<(), Closed> {
    let mut splicer = Splicer::new();
    output.bytes.put_i32(response.throttle_time_ms);
    put_error(&mut output.bytes, response.error_code, response.error_message.as_deref());
    output.bytes.put_i32(response.acquisition_lock_timeout_ms);
    put_length(&mut output.bytes, response.responses.len());
    for topic in &response.responses {
        output.bytes.put_slice(topic.topic_id.as_bytes());
        put_length(&mut output.bytes, topic.partitions.len());
        for partition in &topic.partitions {
            let out = &mut output.bytes;
            out.put_i32(partition.partition_index);
            put_error(out, partition.error_code, partition.error_message.as_deref());
            put_error(out, partition.acknowledge_error_code, partition.acknowledge_error_message.as_deref());
            out.put_i32(partition.current_leader.leader_id);
            out.put_i32(partition.current_leader.leader_epoch);
            out.put_u8(NO_TAGS);
            let records = regions
                .get(&PartitionId { topic: TopicId(topic.topic_id), index: partition.partition_index });
            put_length(out, records.map_or(0, |(region, _)| region.len()));
            records.into_iter().for_each(|(region, replica)| splicer.put(output, region, replica));
            put_each(&mut output.bytes, &partition.acquired_records, |out, run| {
                out.put_i64(run.first_offset);
                out.put_i64(run.last_offset);
                out.put_i16(run.delivery_count);
            });
            output.bytes.put_u8(NO_TAGS);
        }
        output.bytes.put_u8(NO_TAGS);
    }
    put_each(&mut output.bytes, &response.node_endpoints, |out, endpoint| {
        out.put_i32(endpoint.node_id);
        put_text(out, Some(&endpoint.host));
        out.put_i32(endpoint.port);
        put_text(out, endpoint.rack.as_deref());
    });
    output.bytes.put_u8(NO_TAGS);
    splicer.warm().await
}

fn put_error(out: &mut Vec<u8>, code: i16, message: Option<&str>) {
    out.put_i16(code);
    put_text(out, message);
}

fn put_length(out: &mut Vec<u8>, length: usize) {
    put_varint(out, length + 1);
}

fn put_each<T>(out: &mut Vec<u8>, items: &[T], put_fields: impl Fn(&mut Vec<u8>, &T)) {
    put_length(out, items.len());
    for item in items {
        put_fields(out, item);
        out.put_u8(NO_TAGS);
    }
}
