//! What leaves the start of a log, and when.

use super::*;

/// Segments at 0, 5, 10 and 15, whose records are a millisecond apart.
fn filled_log(machine: &Machine) -> (Arc<LogDir>, Log) {
    let (dir, mut log) = machine.start();
    store(&mut log, ticking(18));
    flush(&mut log);
    (dir, log)
}

fn retaining(retention_ms: Option<i64>, retention_bytes: Option<u64>) -> Machine {
    Machine::new(LogConfig { retention_ms, retention_bytes, ..small_segments() })
}

fn expire(log: &mut Log, high_watermark: i64, now_ms: i64) {
    log.expire_segments(Offset(high_watermark), now_ms);
    write(log);
    log.take_trim().into_iter().for_each(|job| job.run().unwrap());
}

#[test]
fn a_segment_goes_once_its_newest_record_is_too_old() {
    let machine = retaining(Some(100), None);
    let (_dir, mut log) = filled_log(&machine);
    expire(&mut log, 18, NOW_MS + 109);
    assert_eq!((log.start_offset(), machine.segment_bases()), (Offset(5), vec![5, 10, 15]));
    expire(&mut log, 18, NOW_MS + 110);
    assert_eq!(machine.segment_bases(), [10, 15]);
    assert!(machine.files("").iter().filter(|name| name.starts_with('0')).all(|name| *name >= at(10, "")));
}

#[test]
fn a_log_is_never_cut_below_its_limit_of_bytes() {
    for (limit_bytes, bases) in [(801, vec![5, 10, 15]), (800, vec![10, 15]), (0, vec![18])] {
        let machine = retaining(None, Some(limit_bytes));
        expire(&mut filled_log(&machine).1, 18, NOW_MS);
        assert_eq!(machine.segment_bases(), bases);
    }
}

#[test]
fn what_is_not_committed_does_not_expire() {
    let machine = retaining(Some(1), Some(1));
    expire(&mut filled_log(&machine).1, 9, NOW_MS + 1_000);
    assert_eq!(machine.segment_bases(), [5, 10, 15]);
}

#[test]
fn a_log_that_has_expired_whole_goes_on_at_its_end() {
    let machine = retaining(Some(100), None);
    expire(&mut filled_log(&machine).1, 18, NOW_MS + 1_000);
    let (_dir, mut log) = machine.start();
    store(&mut log, ticking(1));
    assert_eq!((log.start_offset(), base_offsets(&contents(&log))), (Offset(18), vec![18]));
}

#[test]
fn a_start_inside_a_segment_frees_only_those_before_it() {
    let machine = retaining(None, None);
    let (_dir, mut log) = filled_log(&machine);
    log.hide_before(Offset(7));
    expire(&mut log, 18, NOW_MS);
    assert_eq!(machine.segment_bases(), [5, 10, 15]);
    assert_eq!(base_offsets(&contents(&log)), (7..18).collect::<Vec<_>>());
}

#[test]
fn a_fetch_that_holds_a_removed_segment_reads_it_to_the_end() {
    let machine = retaining(Some(1), None);
    let (_dir, mut log) = filled_log(&machine);
    let held = region(&log, Offset(0), NO_BOUND, usize::MAX).unwrap().unwrap();
    expire(&mut log, 18, NOW_MS + 1_000);
    assert_eq!(machine.segment_bases(), [18]);
    assert_eq!(base_offsets(&batches_in(&held)), [0, 1, 2, 3, 4]);
}

#[test]
fn a_loss_of_power_at_any_step_of_a_removal_leaves_no_hole() {
    for (changes, choice) in (0..30).flat_map(|changes| (0..4).map(move |choice| (changes, choice))) {
        let machine = retaining(None, None);
        let (dir, mut log) = filled_log(&machine);
        log.hide_before(Offset(15));
        machine.disk.fail_after(Some(changes));
        let outcome = log.take_trim().unwrap().run();
        drop((dir, log));
        machine.disk.fail_after(None);
        machine.disk.lose_power(|bound| choice % bound);
        let left = base_offsets(&contents(&machine.start().1));
        assert_eq!(left, (left[0]..18).collect::<Vec<_>>());
        assert!(left[0] == 15 || outcome.is_err() && changes < 29);
    }
}
