//! What an append writes, and when a segment rolls.

use klamm_protocol::KafkaError;

use super::*;

#[test]
fn a_new_log_has_kafkas_files_and_costs_no_sync() {
    let machine = Machine::new(LogConfig::default());
    let dir = machine.dir().unwrap();
    let syncs = machine.disk.syncs();
    let log = machine.open(&dir).unwrap();
    assert_eq!((log.start_offset(), log.end_offset(), machine.disk.syncs()), (Offset(0), Offset(0), syncs));
    assert_eq!(
        machine.files(""),
        [at(0, "index"), at(0, "log"), at(0, "timeindex"), "partition.metadata".into()]
    );
    assert_eq!(machine.read("partition.metadata"), b"version: 0\ntopic_id: AAAAAAAAAAAAAAAAAAAD6A");
}

#[test]
fn queued_batches_are_written_in_one_call_and_only_then_read() {
    let machine = Machine::new(LogConfig::default());
    let (_dir, mut log) = machine.start();
    store(&mut log, ticking(1));
    let changes = machine.disk.changes();
    for batch in ticking(100) {
        append(&mut log, batch, EPOCH).unwrap();
    }
    let mut outstanding = log.take_write().unwrap();
    append(&mut log, one(NOW_MS), EPOCH).unwrap();
    assert!(log.take_write().is_none());
    outstanding.run().unwrap();
    assert_eq!((machine.disk.changes() - changes, contents(&log).len()), (1, 1));
    log.complete(outstanding);
    assert_eq!(
        (log.written_end_offset(), log.end_offset(), contents(&log).len()),
        (Offset(101), Offset(102), 101)
    );
}

#[test]
fn segments_roll_by_size_with_a_snapshot_at_each_new_base() {
    let machine = Machine::new(small_segments());
    let (_dir, mut log) = machine.start();
    store(&mut log, ticking(12));
    assert_eq!(machine.segment_bases(), [0, 5, 10]);
    assert_eq!(machine.files(".snapshot"), [at(5, "snapshot"), at(10, "snapshot")]);
    assert_eq!(log.size_bytes(), 12 * BATCH_BYTES as u64);
}

#[test]
fn index_entries_are_where_kafka_puts_them() {
    let machine = Machine::new(small_segments());
    machine.run([10, 30, 20, 25, 30, 40, 50].map(one));
    // An entry follows more than 150 bytes, and the time index names the first batch to reach the maximum.
    assert_eq!(machine.read(&at(0, "index")), [2u32, 200, 4, 400].map(u32::to_be_bytes).concat());
    assert_eq!(machine.read(&at(0, "timeindex")), [0u32, 30, 1].map(u32::to_be_bytes).concat());
    assert!(machine.read(&at(5, "index")).is_empty());
    assert_eq!(machine.read(&at(5, "timeindex")), [0u32, 50, 1].map(u32::to_be_bytes).concat());
}

#[test]
fn segments_roll_by_the_age_of_their_first_batch_across_a_restart() {
    let machine = Machine::new(LogConfig { segment_ms: 100, ..LogConfig::default() });
    machine.run([1_000, 1_100].map(one));
    machine.run([1_101, 1_201].map(one));
    assert_eq!(machine.segment_bases(), [0, 2]);
}

#[test]
fn segments_without_timestamps_roll_by_the_clock() {
    let machine = Machine::new(LogConfig { segment_ms: 100, ..LogConfig::default() });
    let (_dir, mut log) = machine.start();
    for now_ms in [1_000, 1_100, 1_101] {
        log.append(one(-1), EPOCH, now_ms).unwrap();
    }
    write(&mut log);
    assert_eq!(machine.segment_bases(), [0, 2]);
}

#[test]
fn jitter_rolls_segments_earlier_by_varying_amounts() {
    let machine = Machine::new(LogConfig { segment_ms: 100, segment_jitter_ms: 50, ..LogConfig::default() });
    machine.run(ticking(1_000));
    let lengths: Vec<i64> = machine.segment_bases().windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert!(lengths.iter().all(|length| (51..=101).contains(length)), "{lengths:?}");
    assert!(lengths.iter().any(|length| *length != lengths[0]));
}

#[test]
fn a_full_index_rolls_the_segment() {
    let machine =
        Machine::new(LogConfig { segment_index_bytes: 48, index_interval_bytes: 0, ..LogConfig::default() });
    machine.run(ticking(6));
    assert_eq!(machine.segment_bases(), [0, 4]);
}

#[test]
fn a_batch_larger_than_a_segment_is_refused() {
    let machine = Machine::new(small_segments());
    let (_dir, mut log) = machine.start();
    assert_eq!(
        append(&mut log, filled(BatchBuilder::new(NOW_MS), 1, 500), EPOCH),
        Err(KafkaError::RecordListTooLarge)
    );
    assert_eq!(log.end_offset(), Offset(0));
}

#[test]
fn an_epoch_ends_where_the_next_begins() {
    let machine = Machine::new(LogConfig::default());
    let (_dir, mut log) = machine.start();
    log.begin_epoch(LeaderEpoch(1));
    for epoch in [2, 2, 5] {
        append(&mut log, one(NOW_MS), LeaderEpoch(epoch)).unwrap();
    }
    write(&mut log);
    assert_eq!(machine.read("leader-epoch-checkpoint"), b"0\n2\n2 0\n5 2\n");
    let end_of = |epoch| log.end_offset_for_epoch(LeaderEpoch(epoch)).map(|(epoch, end)| (epoch.0, end.0));
    assert_eq!(
        [-1, 1, 2, 4, 5, 6].map(end_of),
        [None, Some((1, 0)), Some((2, 2)), Some((2, 2)), Some((5, 3)), None]
    );
    assert_eq!(log.epoch_for_offset(Offset(1)), Some(LeaderEpoch(2)));
}

#[test]
fn control_batches_are_stored_and_recovered_like_any_other() {
    let machine = Machine::new(LogConfig::default());
    let (dir, mut log) = machine.start();
    store(&mut log, [filled(BatchBuilder::control(NOW_MS), 2, 4), one(NOW_MS)]);
    drop((dir, log));
    let found = contents(&machine.start().1);
    assert_eq!((base_offsets(&found), found[0].is_control()), (vec![0, 2], true));
}
