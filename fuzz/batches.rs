//! A batch that a client may store can be read back, with as many records as it claims.

#![no_main]

use bytes::Bytes;
use klamm_protocol::batch::{self, Codec, HEADER_BYTES, Rules, TimestampType};

const LIMIT_BYTES: usize = 1 << 20;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choices, sent)) = input.split_first() else { return };
    let chosen = |bit: u8| choices & (1 << bit) != 0;
    let rules = Rules {
        produce_version: 12,
        timestamp_type: if chosen(0) { TimestampType::LogAppendTime } else { TimestampType::CreateTime },
        timestamp_before_max_ms: i64::MAX,
        timestamp_after_max_ms: i64::MAX,
        compacted: chosen(1),
        compression: chosen(2).then(|| if chosen(3) { Codec::Lz4 } else { Codec::None }.into()),
        max_batch_bytes: LIMIT_BYTES,
        max_decompressed_record_bytes: LIMIT_BYTES,
        max_decompressed_bytes: LIMIT_BYTES,
    };
    let sent = if chosen(4) { Bytes::copy_from_slice(sent) } else { sealed(sent.to_vec()) };
    for stored in batch::batches(sent.clone()).map_while(Result::ok) {
        let _read = stored.records(LIMIT_BYTES).map(Iterator::count);
    }
    if let Ok(valid) = batch::validate(sent, &rules, 0) {
        let stored = valid.to_batch();
        stored.verify_checksum().expect("it was sealed");
        let records = stored.records(2 * LIMIT_BYTES).expect("its records are whole");
        assert_eq!(records.count() as i32, stored.header().record_count());
    }
});

/// With the length, format and checksum that get it past the first checks.
fn sealed(mut batch: Vec<u8>) -> Bytes {
    if batch.len() >= HEADER_BYTES {
        let (length, checksum) = (batch.len() as u32 - 12, crc32c::crc32c(&batch[21..]));
        batch[8..12].copy_from_slice(&length.to_be_bytes());
        batch[16] = 2;
        batch[17..21].copy_from_slice(&checksum.to_be_bytes());
    }
    batch.into()
}
