//! Batches as a client would encode them, and claims about what becomes of them.

mod codecs;
mod properties;
mod validation;

use bytes::{BufMut, Bytes};

use super::*;
use crate::KafkaError;

const NOW_MS: i64 = 1_700_000_000_000;
const HOUR_MS: i64 = 3_600_000;
const CODECS: [Codec; 5] = [Codec::None, Codec::Gzip, Codec::Snappy, Codec::Lz4, Codec::Zstd];

/// Kafka's defaults.
const RULES: Rules = Rules {
    produce_version: 12,
    timestamp_type: TimestampType::CreateTime,
    timestamp_before_max_ms: i64::MAX,
    timestamp_after_max_ms: HOUR_MS,
    compacted: false,
    compression: None,
    max_batch_bytes: 1_048_588,
    max_decompressed_record_bytes: i32::MAX as usize - 8,
    max_decompressed_bytes: 64 << 20,
};

#[derive(Debug, Clone, Default, PartialEq)]
struct Sent {
    offset_delta: i64,
    timestamp_ms: i64,
    key: Option<Vec<u8>>,
    value: Option<Vec<u8>>,
    headers: Vec<(Vec<u8>, Option<Vec<u8>>)>,
}

/// Records with these timestamps, each with a value and no key.
fn stamped(timestamps_ms: &[i64]) -> Vec<Sent> {
    let record = |(offset_delta, &timestamp_ms)| Sent {
        offset_delta,
        timestamp_ms,
        value: Some(b"v".to_vec()),
        ..Sent::default()
    };
    (0..).zip(timestamps_ms).map(record).collect()
}

fn body(records: &[Sent]) -> Vec<u8> {
    fn put(out: &mut Vec<u8>, field: Option<&[u8]>) {
        varint::write(out, field.map_or(-1, |bytes| bytes.len() as i64));
        out.extend(field.unwrap_or_default());
    }
    let mut body = Vec::new();
    for record in records {
        let mut fields = vec![0];
        varint::write(&mut fields, record.timestamp_ms - NOW_MS);
        varint::write(&mut fields, record.offset_delta);
        put(&mut fields, record.key.as_deref());
        put(&mut fields, record.value.as_deref());
        varint::write(&mut fields, record.headers.len() as i64);
        for (key, value) in &record.headers {
            put(&mut fields, Some(key));
            put(&mut fields, value.as_deref());
        }
        put(&mut body, Some(&fields));
    }
    body
}

/// A batch around a body that is already in `codec`.
fn framed(codec: Codec, records: &[Sent], body: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    out.put_i64(0);
    out.put_i32(49 + body.len() as i32);
    out.put_i32(-1);
    out.put_u8(2);
    out.put_u32(0);
    out.put_i16(codec as i16);
    out.put_i32(records.len() as i32 - 1);
    out.put_i64(NOW_MS);
    out.put_i64(records.iter().map(|record| record.timestamp_ms).max().unwrap_or(-1));
    out.put_bytes(0xff, 14);
    out.put_i32(records.len() as i32);
    out.extend(body);
    patched(out, 0, &[])
}

fn encoded(codec: Codec, records: &[Sent]) -> Vec<u8> {
    framed(codec, records, &codec::compress(codec.into(), body(records).into()))
}

/// Overwrites some bytes, and repairs the checksum.
fn patched(mut batch: Vec<u8>, at: usize, bytes: &[u8]) -> Vec<u8> {
    batch[at..at + bytes.len()].copy_from_slice(bytes);
    let checksum = crc32c::crc32c(&batch[21..]);
    batch[17..21].copy_from_slice(&checksum.to_be_bytes());
    batch
}

fn accepted(batch: Vec<u8>, rules: &Rules) -> Batch {
    validate(batch.into(), rules, NOW_MS).unwrap().to_batch()
}

fn refusal(batch: Vec<u8>, rules: &Rules) -> Rejection {
    validate(batch.into(), rules, NOW_MS).unwrap_err()
}

fn read_back(batch: &Batch) -> Vec<Sent> {
    let owned = |bytes: Option<Bytes>| bytes.map(Vec::from);
    let sent = |record: Record| Sent {
        offset_delta: record.offset - batch.base_offset(),
        timestamp_ms: record.timestamp_ms,
        key: owned(record.key),
        value: owned(record.value),
        headers: record.headers.map(|(key, value)| (key.into(), owned(value))).collect(),
    };
    batch.records(RULES.max_decompressed_bytes).unwrap().map(sent).collect()
}
