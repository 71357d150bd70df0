//! What a follower does to its log.

use super::*;

fn placed(offset: i64, epoch: i32) -> ValidBatch {
    let mut batch = one(NOW_MS);
    batch.stamp(Offset(offset), LeaderEpoch(epoch));
    batch
}

#[test]
fn a_leaders_batches_keep_their_offsets_and_may_leave_gaps_but_never_overlap() {
    let machine = Machine::new(LogConfig { compacted: true, ..small_segments() });
    let (dir, mut log) = machine.start();
    let offsets = [0, 7, 1 << 40];
    offsets.iter().for_each(|&offset| log.append_replicated(placed(offset, 2), NOW_MS).unwrap());
    assert!(matches!(log.append_replicated(placed(7, 2), NOW_MS), Err(UnfitBatch::Misplaced { .. })));
    assert!(log.append_replicated(placed(i64::MAX, 2), NOW_MS).is_err());
    stop(dir, log).unwrap();
    assert_eq!(base_offsets(&contents(&machine.start().1)), offsets);
}

#[test]
fn an_epoch_that_was_led_without_a_record_hides_no_other() {
    let (_dir, mut log) = Machine::new(small_segments()).start();
    log.append_replicated(placed(0, 4), NOW_MS).unwrap();
    log.begin_epoch(LeaderEpoch(5));
    assert_eq!(log.last_record_epoch(), Some(LeaderEpoch(4)));
    log.append_replicated(placed(1, 4), NOW_MS).unwrap();
    assert_eq!(log.epoch_for_offset(Offset(0)), Some(LeaderEpoch(4)));
    assert_eq!(log.latest_epoch(), Some(LeaderEpoch(4)));
}

#[test]
fn a_read_that_a_truncation_overtakes_is_no_sign_of_corruption() {
    let machine = Machine::new(small_segments());
    machine.run(ticking(12));
    let (_dir, log) = machine.start();
    let Read::Job(late) = log.read(Offset(8), NO_BOUND, usize::MAX) else { panic!("the log is cold") };
    let sending = region(&log, Offset(0), NO_BOUND, usize::MAX).unwrap().unwrap();
    let log = log.truncate(Offset(6)).unwrap();
    assert!(late.run().unwrap_err().is_superseded());
    assert!(!sending.is_intact());
    assert_eq!((log.end_offset(), machine.segment_bases()), (Offset(6), vec![0, 5]));
}

#[test]
fn a_log_that_starts_afresh_forgets_everything_and_survives_a_loss_of_power() {
    let machine = Machine::new(small_segments());
    machine.run((0..12).map(|sequence| sequenced(1, 0, sequence)));
    for start in [100, 3] {
        let log = machine.start().1.restart_at(Offset(start)).unwrap();
        assert_eq!((log.producers(), log.latest_epoch()), (vec![], None));
        drop(log);
        machine.disk.lose_power(|_| 0);
        let log = machine.start().1;
        assert_eq!((log.start_offset(), log.end_offset()), (Offset(start), Offset(start)));
    }
}

#[test]
fn a_later_start_drops_only_the_segments_that_lie_wholly_before_it() {
    let machine = Machine::new(small_segments());
    let (_dir, mut log) = machine.start();
    store(&mut log, ticking(12));
    let under_way = log.take_flush().unwrap();
    assert!(log.advance_start(Offset(4)).is_none());
    log.advance_start(Offset(7)).unwrap().run().unwrap();
    log.flushed(under_way.run().unwrap());
    assert_eq!(machine.segment_bases(), [5, 10]);
    assert_eq!(base_offsets(&contents(&log)), [7, 8, 9, 10, 11]);
}

#[test]
fn a_moved_log_has_what_was_written_and_cut_while_it_was_being_copied() {
    let machine = Machine::new(small_segments());
    meta().write(&machine.disk, Path::new("/other")).unwrap();
    let other = LogDir::open(Arc::new(machine.disk.clone()), "/other").unwrap();
    let (dir, mut log) = machine.start();
    store(&mut log, ticking(12));
    let mut copy = LogCopy::begin(&dir, &other, &name()).unwrap();
    while copy.step(130).unwrap() >= 130 {}
    assert_eq!((copy.size_bytes(), other.unfinished_moves().unwrap()), (log.size_bytes(), vec![name()]));

    let mut log = log.truncate(Offset(7)).unwrap();
    store(&mut log, (0..9).map(|sequence| sequenced(1, 0, sequence)));
    let (expected, producers) = (contents(&log), log.producers());
    log.close().unwrap();
    copy.finish().unwrap().run().unwrap();
    let moved = machine.open(&other).unwrap();
    assert_eq!((contents(&moved), moved.producers()), (expected, producers));
    assert_eq!((dir.found(), other.unfinished_moves().unwrap()), (vec![], vec![]));
}
