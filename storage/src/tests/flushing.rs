//! When a log is synced, and what that costs.

use super::*;

#[test]
fn flush_messages_holds_back_acknowledgements() {
    let machine = Machine::new(LogConfig { flush_messages: 3, ..LogConfig::default() });
    let (_dir, mut log) = machine.start();
    store(&mut log, ticking(2));
    assert_eq!(log.flush_due(NOW_MS), FlushDue::No);
    store(&mut log, ticking(1));
    assert_eq!(log.flush_due(NOW_MS), FlushDue::Now { blocks_acks: true });
    flush(&mut log);
    assert_eq!((log.flush_due(NOW_MS), log.synced_end_offset()), (FlushDue::No, Offset(3)));
    assert!(log.take_flush().is_none());
}

#[test]
fn flush_ms_counts_from_the_oldest_batch_that_no_flush_covers() {
    let machine = Machine::new(LogConfig { flush_ms: 50, ..LogConfig::default() });
    let (_dir, mut log) = machine.start();
    store(&mut log, ticking(1));
    assert_eq!(log.flush_due(NOW_MS + 49), FlushDue::At(NOW_MS + 50));
    assert_eq!(log.flush_due(NOW_MS + 50), FlushDue::Now { blocks_acks: false });
    log.append(one(NOW_MS), EPOCH, NOW_MS + 40).unwrap();
    flush(&mut log);
    write(&mut log);
    assert_eq!(log.flush_due(NOW_MS + 50), FlushDue::At(NOW_MS + 90));
}

#[test]
fn a_finished_segment_is_flushed_without_holding_anything_back() {
    let machine = Machine::new(small_segments());
    let (_dir, mut log) = machine.start();
    store(&mut log, ticking(6));
    assert_eq!(log.flush_due(NOW_MS), FlushDue::Now { blocks_acks: false });
    flush(&mut log);
    assert_eq!(log.flush_due(NOW_MS), FlushDue::No);
}

#[test]
fn a_steady_flush_is_one_sync() {
    let machine = Machine::new(LogConfig::default());
    let (_dir, mut log) = machine.start();
    store(&mut log, ticking(1));
    flush(&mut log);
    store(&mut log, ticking(1));
    let syncs = machine.disk.syncs();
    flush(&mut log);
    assert_eq!(machine.disk.syncs() - syncs, 1);
}

#[test]
fn the_recovery_point_waits_for_the_indexes_of_a_segment_that_is_about_to_end() {
    let machine = Machine::new(small_segments());
    let (_dir, mut log) = machine.start();
    store(&mut log, ticking(5));
    append(&mut log, one(NOW_MS), EPOCH).unwrap();
    assert!(log.take_flush().is_none());
    write(&mut log);
    flush(&mut log);
    assert_eq!(log.synced_end_offset(), Offset(6));
}

#[test]
fn a_segment_that_ends_at_the_recovery_point_has_its_indexes_synced_by_the_roll() {
    let machine = Machine::new(small_segments());
    let (_dir, mut log) = machine.start();
    store(&mut log, ticking(5));
    flush(&mut log);
    store(&mut log, ticking(1));
    machine.disk.lose_power(|_| 0);
    assert_eq!((machine.read(&at(0, "index")).len(), machine.read(&at(0, "timeindex")).len()), (16, 24));
}

#[test]
fn a_failed_sync_is_told_apart_and_never_tried_again() {
    let machine = Machine::new(LogConfig::default());
    let (_dir, mut log) = machine.start();
    store(&mut log, ticking(1));
    machine.disk.fail_syncs(true);
    let error = log.take_flush().unwrap().run().unwrap_err();
    assert!(error.is_failed_sync() && error.path() == machine.path(&at(0, "log")));
    machine.disk.fail_syncs(false);
    assert!(log.take_flush().is_none());
    assert!(log.close().unwrap_err().is_failed_sync());
}

#[test]
fn closing_an_unchanged_log_touches_nothing() {
    let machine = Machine::new(small_segments());
    machine.run(ticking(7));
    let dir = machine.dir().unwrap();
    let changes = machine.disk.changes();
    machine.open(&dir).unwrap().close().unwrap();
    assert_eq!(machine.disk.changes(), changes);
}

#[test]
fn a_flush_that_outlives_its_log_claims_nothing_that_a_successor_has_cut() {
    let machine = Machine::new(LogConfig::default());
    let (dir, mut log) = machine.start();
    store(&mut log, ticking(5));
    let late = log.take_flush().unwrap();
    drop(machine.open(&dir).unwrap().truncate(Offset(2)).unwrap());
    late.run().unwrap();
    let log = machine.open(&dir).unwrap();
    assert_eq!((log.synced_end_offset(), log.end_offset()), (Offset::ZERO, Offset(2)));
}
