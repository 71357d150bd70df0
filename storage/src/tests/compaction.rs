//! What the cleaner keeps, when it runs, and what a crash leaves of its work.

use klamm_protocol::batch::Codec;

use super::keyed::*;
use super::*;

/// Each of `keys` keys is written `rounds` times, with the round as its value, ten to a batch.
fn overwrite(log: &mut Log, keys: u16, rounds: u16) {
    let all: Vec<Pair> = (0..rounds).flat_map(|round| (0..keys).map(move |key| (key, Some(round)))).collect();
    store(log, all.chunks(10).map(plain));
    seal(log);
}

fn last_round(keys: u16, rounds: u16) -> Vec<Placed> {
    (0..keys)
        .map(|key| (i64::from(keys) * i64::from(rounds - 1) + i64::from(key), key, Some(rounds - 1)))
        .collect()
}

fn first_swap(cleaning: &mut Cleaning) -> Swap {
    loop {
        if let Progress::Swap(swap) = cleaning.step().unwrap() {
            return swap;
        }
    }
}

fn dirtiness(log: &Log, now_ms: i64) -> Option<f64> {
    log.dirtiness(log.end_offset(), now_ms)
}

#[test]
fn the_latest_record_of_each_key_stays_at_its_offset_and_in_its_codec() {
    for codec in [Codec::None, Codec::Gzip, Codec::Snappy, Codec::Lz4, Codec::Zstd] {
        let (_dir, mut log) = Machine::new(compacting()).start();
        let written =
            [plain(&[(1, Some(1)), (2, Some(2)), (3, Some(3))]), plain(&[(2, Some(4)), (2, Some(5))])];
        store(&mut log, written.map(|batch| compressed(batch, codec)));
        seal(&mut log);
        clean(&mut log, NOW_MS);
        assert_eq!(uncommitted(&log), [(0, 1, Some(1)), (2, 3, Some(3)), (4, 2, Some(5))]);
        assert!(contents(&log).iter().all(|batch| batch.codec() == Ok(codec)));
    }
}

#[test]
fn the_last_segment_is_not_cleaned_and_displaces_nothing() {
    let (_dir, mut log) = Machine::new(compacting()).start();
    overwrite(&mut log, 1, 2);
    store(&mut log, [plain(&[(0, Some(7)), (0, Some(8))])]);
    clean(&mut log, NOW_MS);
    assert_eq!(uncommitted(&log), [(1, 0, Some(1)), (2, 0, Some(7)), (3, 0, Some(8))]);
}

#[test]
fn a_tombstone_stays_for_its_retention_after_the_first_cleaning_and_then_makes_the_log_due() {
    let (_dir, mut log) = Machine::new(compacting()).start();
    store(&mut log, [plain(&[(1, Some(1)), (1, None), (2, Some(2))])]);
    seal(&mut log);
    let (first_ms, horizon_ms) = (NOW_MS + 5_000, NOW_MS + 5_000 + DELETE_RETENTION_MS);
    for now_ms in [first_ms, horizon_ms - 1] {
        clean(&mut log, now_ms);
        assert_eq!((uncommitted(&log), dirtiness(&log, now_ms)), (vec![(1, 1, None), (2, 2, Some(2))], None));
    }
    assert!(contents(&log)[0].records(1000).unwrap().all(|record| record.timestamp_ms == NOW_MS));
    assert_eq!(dirtiness(&log, horizon_ms), Some(0.0));
    clean(&mut log, horizon_ms);
    assert_eq!((uncommitted(&log), dirtiness(&log, horizon_ms)), (vec![(2, 2, Some(2))], None));
}

#[test]
fn an_aborted_record_displaces_nothing_and_a_marker_goes_only_after_its_data() {
    let (_dir, mut log) = Machine::new(compacting()).start();
    store(&mut log, [transactional(1, 0, &[(1, Some(1))]), transactional(2, 0, &[(1, Some(2))])]);
    end_transaction(&mut log, 1, true);
    end_transaction(&mut log, 2, false);
    seal(&mut log);
    log.expire_producers(NOW_MS + 1, 0);
    clean(&mut log, NOW_MS);
    assert_eq!((uncommitted(&log), marker_offsets(&log)), (vec![(0, 1, Some(1))], vec![2, 3]));
    clean(&mut log, NOW_MS + DELETE_RETENTION_MS);
    assert_eq!((committed(&mut log, 1000), marker_offsets(&log)), (vec![(0, 1, Some(1))], vec![2]));
}

#[test]
fn an_open_transaction_stops_the_cleaner() {
    let (_dir, mut log) = Machine::new(compacting()).start();
    overwrite(&mut log, 1, 2);
    store(&mut log, [transactional(1, 0, &[(0, Some(9))])]);
    overwrite(&mut log, 1, 2);
    clean(&mut log, NOW_MS);
    assert_eq!(uncommitted(&log).iter().map(|it| it.0).collect::<Vec<_>>(), [1, 2, 3, 4]);
}

#[test]
fn a_producer_whose_records_were_all_displaced_goes_on_after_its_snapshots_are_lost() {
    let machine = Machine::new(compacting());
    let (dir, mut log) = machine.start();
    let own = |sequence| {
        pairs(
            BatchBuilder::new(NOW_MS).with_producer(ProducerId(1), ProducerEpoch(0), sequence),
            &[(0, Some(0))],
        )
    };
    store(&mut log, [own(0), own(1)]);
    overwrite(&mut log, 1, 1);
    clean(&mut log, NOW_MS);
    drop((dir, log));
    machine.files(".snapshot").iter().for_each(|file| machine.remove(file));
    let (_dir, mut log) = machine.start();
    assert_eq!(
        append(&mut log, own(3), EPOCH).err(),
        Some(klamm_protocol::KafkaError::OutOfOrderSequenceNumber)
    );
    assert_eq!(append(&mut log, own(2), EPOCH).unwrap().first_offset, Offset(3));
}

#[test]
fn a_log_is_due_by_its_dirty_ratio_or_its_longest_lag_but_never_before_its_shortest() {
    let lagging = LogConfig { min_compaction_lag_ms: 100, max_compaction_lag_ms: 500, ..compacting() };
    let (_dir, mut log) = Machine::new(lagging).start();
    overwrite(&mut log, 20, 1);
    assert_eq!([99, 100].map(|ms| dirtiness(&log, NOW_MS + ms)), [None, Some(1.0)]);
    clean(&mut log, NOW_MS + 100);
    overwrite(&mut log, 10, 1);
    assert_eq!([500, 501].map(|ms| dirtiness(&log, NOW_MS + ms)), [None, Some(1.0 / 3.0)]);
    overwrite(&mut log, 20, 1);
    assert_eq!(dirtiness(&log, NOW_MS + 100), Some(0.6));
    store(&mut log, [plain(&[(0, None)])]);
    assert_eq!([500, 501].map(|ms| log.is_overdue_for_a_roll(NOW_MS + ms)), [false, true]);
}

#[test]
fn records_that_are_old_when_they_come_do_not_close_their_segment_at_once() {
    let (_dir, mut log) = Machine::new(LogConfig { max_compaction_lag_ms: 500, ..compacting() }).start();
    store(&mut log, [pairs(BatchBuilder::new(NOW_MS - 10_000), &[(0, Some(0))])]);
    assert_eq!([500, 501].map(|ms| log.is_overdue_for_a_roll(NOW_MS + ms)), [false, true]);
}

#[test]
fn a_swap_is_refused_once_the_log_is_no_longer_compacted() {
    let (_dir, mut log) = Machine::new(compacting()).start();
    overwrite(&mut log, 10, 2);
    let mut cleaning = log.plan_cleaning(log.end_offset(), ROOMY, NOW_MS).unwrap();
    let swap = first_swap(&mut cleaning);
    log.set_config(LogConfig { compacted: false, ..compacting() });
    assert!(!log.swap(swap).unwrap());
    assert_eq!(uncommitted(&log).len(), 20);
}

#[test]
fn small_segments_are_merged_and_what_was_cleaned_is_remembered() {
    let machine = Machine::new(compacting());
    let (dir, mut log) = machine.start();
    (0..6).for_each(|_| overwrite(&mut log, 1, 1));
    clean(&mut log, NOW_MS);
    stop(dir, log).unwrap();
    assert_eq!(machine.segment_bases(), [0, 6]);
    let noted = read_file(&machine.disk, &Path::new(ROOT).join("cleaner-offset-checkpoint")).unwrap();
    assert_eq!(noted.unwrap(), b"0\n1\norders 3 6\n");
    assert_eq!(dirtiness(&machine.start().1, NOW_MS), None);
}

#[test]
fn five_times_more_keys_than_fit_give_the_same_log_within_the_same_memory() {
    let [roomy, tight] = [ROOMY.key_bytes, 8_000].map(|key_bytes| {
        let (_dir, mut log) = Machine::new(LogConfig { segment_bytes: 10_000, ..compacting() }).start();
        overwrite(&mut log, 2_500, 3);
        let passes = try_clean(&mut log, CleaningLimits { key_bytes, ..ROOMY }, NOW_MS).unwrap();
        assert_eq!(uncommitted(&log), last_round(2_500, 3));
        passes
    });
    assert!(matches!(roomy[..], [needed] if needed > 5 * 8_000), "{roomy:?}");
    assert!(tight.len() > 5 && tight.iter().all(|&taken| taken <= 8_000), "{tight:?}");
}

#[test]
fn a_fetch_that_holds_a_replaced_segment_reads_it_as_it_was() {
    let (_dir, mut log) = Machine::new(compacting()).start();
    overwrite(&mut log, 10, 3);
    let held = region(&log, Offset(0), NO_BOUND, usize::MAX).unwrap().unwrap();
    clean(&mut log, NOW_MS);
    assert_eq!((base_offsets(&batches_in(&held)), uncommitted(&log)), (vec![0, 10], last_round(10, 3)));
}

#[test]
fn a_swap_is_refused_once_the_log_has_been_cut() {
    let machine = Machine::new(compacting());
    let (_dir, mut log) = machine.start();
    overwrite(&mut log, 10, 2);
    let mut cleaning = log.plan_cleaning(log.end_offset(), ROOMY, NOW_MS).unwrap();
    let swap = first_swap(&mut cleaning);
    log = log.truncate(Offset(10)).unwrap();
    assert!(!log.swap(swap).unwrap());
    cleaning.finish().unwrap();
    assert_eq!((uncommitted(&log), machine.files(".cleaned")), (last_round(10, 1), vec![]));
}

#[test]
fn a_crash_at_any_step_of_a_cleaning_leaves_each_keys_latest_value_and_no_aborted_one() {
    let prepare = || {
        let machine = Machine::new(compacting());
        let (dir, mut log) = machine.start();
        for round in 0..4 {
            store(&mut log, [plain(&[(round % 2, Some(round)), (5 + round, Some(round))])]);
            store(&mut log, [transactional(1, round.into(), &[(0, Some(99))])]);
            seal(&mut log);
            end_transaction(&mut log, 1, false);
        }
        seal(&mut log);
        checkpoint(&dir, log.end_offset()).unwrap();
        (machine, log)
    };
    let (machine, mut log) = prepare();
    let (before, began) = (committed(&mut log, 1000), machine.disk.changes());
    clean(&mut log, NOW_MS);
    let (after, steps) = (committed(&mut log, 1000), machine.disk.changes() - began);
    assert_eq!((before.len(), after.len()), (8, 6));

    for (step, power_loss) in (0..steps).flat_map(|step| (0..6).map(move |choice| (step, choice))) {
        let (machine, mut log) = prepare();
        machine.disk.fail_after(Some(step));
        assert!(try_clean(&mut log, ROOMY, NOW_MS).is_err());
        drop(log);
        machine.disk.fail_after(None);
        if power_loss > 0 {
            let mut calls = 0..;
            machine.disk.lose_power(|bound| (calls.next().unwrap() * power_loss / 2 + power_loss) % bound);
        }
        let (_dir, mut log) = machine.start();
        let found = committed(&mut log, 1000);
        assert!(found.iter().all(|it| before.contains(it)), "after {step} steps: {found:?}");
        assert!(after.iter().all(|it| found.contains(it)), "after {step} steps: {found:?}");
        assert_eq!([machine.files(".cleaned"), machine.files(".swap")].concat(), [""; 0]);
        flush(&mut log);
        clean(&mut log, NOW_MS);
        assert_eq!(committed(&mut log, 1000), after);
    }
}
