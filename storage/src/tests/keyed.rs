//! Writes keys and transactions, reads them as a consumer does, and drives the cleaner.

use std::collections::BTreeSet;

use klamm_protocol::batch::{Codec, Compression, Marker, Rules, TimestampType, validate};

use super::*;

pub const DELETE_RETENTION_MS: i64 = 1_000;
pub const ROOMY: CleaningLimits =
    CleaningLimits { key_bytes: 1 << 20, step_bytes: 1 << 20, max_decompressed_bytes: 1 << 20 };

/// A key, and its value or a tombstone.
pub type Pair = (u16, Option<u16>);
/// The same at an offset.
pub type Placed = (i64, u16, Option<u16>);

pub fn compacting() -> LogConfig {
    LogConfig { compacted: true, delete_retention_ms: DELETE_RETENTION_MS, ..small_segments() }
}

pub fn pairs(mut builder: BatchBuilder, pairs: &[Pair]) -> ValidBatch {
    for (key, value) in pairs {
        builder.push(Some(&key.to_be_bytes()), value.map(u16::to_be_bytes).as_ref().map(|it| &it[..]));
    }
    builder.build()
}

pub fn plain(content: &[Pair]) -> ValidBatch {
    pairs(BatchBuilder::new(NOW_MS), content)
}

pub fn transactional(producer: i64, sequence: i32, content: &[Pair]) -> ValidBatch {
    let builder = BatchBuilder::new(NOW_MS).with_producer(ProducerId(producer), ProducerEpoch(0), sequence);
    pairs(builder.transactional(), content)
}

pub fn compressed(batch: ValidBatch, codec: Codec) -> ValidBatch {
    let rules = Rules {
        produce_version: 11,
        timestamp_type: TimestampType::CreateTime,
        timestamp_before_max_ms: i64::MAX,
        timestamp_after_max_ms: i64::MAX,
        compacted: true,
        compression: Some(Compression { codec, level: 1 }),
        max_batch_bytes: 1 << 20,
        max_decompressed_record_bytes: 1 << 20,
        max_decompressed_bytes: 1 << 20,
    };
    validate(batch.to_batch().bytes().clone(), &rules, NOW_MS).unwrap()
}

pub fn end_transaction(log: &mut Log, producer: i64, commits: bool) {
    let (producer, epoch) = (ProducerId(producer), ProducerEpoch(0));
    let marker = Marker { producer, epoch, commits, coordinator_epoch: EPOCH, raises_epoch: false };
    log.append_marker(marker, EPOCH, NOW_MS).unwrap();
    write(log);
}

/// Puts all that the log holds within the cleaner's reach.
pub fn seal(log: &mut Log) {
    log.close_segment();
    write(log);
    flush(log);
}

/// Makes passes until one is complete, and gives the memory that each took.
pub fn try_clean(log: &mut Log, limits: CleaningLimits, now_ms: i64) -> Result<Vec<usize>, StorageError> {
    let (stable_end, mut passes) = (log.stable_end(log.end_offset()), Vec::new());
    while let Some(mut cleaning) = log.plan_cleaning(stable_end, limits, now_ms) {
        let cleaned = loop {
            match cleaning.step()? {
                Progress::Working => {}
                Progress::Swap(swap) => assert!(log.swap(swap)?),
                Progress::Done(cleaned) => break cleaned,
            }
        };
        let is_complete = cleaned.is_complete;
        passes.push(cleaned.key_bytes);
        log.note_cleaned(cleaned);
        cleaning.finish()?;
        if is_complete {
            break;
        }
    }
    Ok(passes)
}

pub fn clean(log: &mut Log, now_ms: i64) {
    try_clean(log, ROOMY, now_ms).unwrap();
}

/// What a `read_uncommitted` consumer gets.
pub fn uncommitted(log: &Log) -> Vec<Placed> {
    contents(log).iter().filter(|batch| !batch.is_control()).flat_map(placed).collect()
}

/// What a `read_committed` consumer gets, which fetches `max_bytes` at a time and remembers nothing between.
pub fn committed(log: &mut Log, max_bytes: usize) -> Vec<Placed> {
    let (mut from, below, mut seen) = (log.start_offset(), log.stable_end(log.end_offset()), Vec::new());
    while let Some(region) = region(log, from, below, max_bytes).unwrap() {
        let (mut announced, mut skipped) = (aborted(log, from, region.next_offset()), BTreeSet::new());
        for batch in batches_in(&region) {
            let begun = announced.extract_if(.., |it| it.first <= batch.last_offset());
            skipped.extend(begun.map(|it| it.producer));
            match Marker::of(&batch).unwrap() {
                Some(marker) if !marker.commits => drop(skipped.remove(&marker.producer)),
                _ if batch.is_control() || batch.producer_id().is_some_and(|id| skipped.contains(&id)) => {}
                _ => seen.extend(placed(&batch)),
            }
        }
        from = region.next_offset();
    }
    seen
}

pub fn aborted(log: &Log, from: Offset, below: Offset) -> Vec<Aborted> {
    log.find_aborted(from).map_or(Vec::new(), |job| job.run(below).unwrap())
}

pub fn marker_offsets(log: &Log) -> Vec<i64> {
    let markers = contents(log).into_iter().filter(|batch| Marker::of(batch).unwrap().is_some());
    markers.map(|batch| batch.base_offset().0).collect()
}

fn placed(batch: &Batch) -> Vec<Placed> {
    let number = |bytes: bytes::Bytes| u16::from_be_bytes(bytes[..].try_into().unwrap());
    let records = batch.records(1 << 20).unwrap();
    records.map(|it| (it.offset.0, number(it.key.unwrap()), it.value.map(number))).collect()
}
