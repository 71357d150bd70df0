//! What opening a log makes of a stop, a crash and a full disk.

use super::*;

/// Twelve batches in three segments, left by a process that was killed after that checkpoint.
fn killed(recovery_point: i64) -> Machine {
    let machine = Machine::new(small_segments());
    let (dir, mut log) = machine.start();
    store(&mut log, ticking(12));
    checkpoint(&dir, Offset(recovery_point)).unwrap();
    machine
}

/// The start fails as corruption, and leaves every segment as it was.
fn assert_corrupt(machine: &Machine, file: &str) {
    let segments = || machine.files(".log").iter().map(|file| machine.read(file)).collect::<Vec<_>>();
    let before = segments();
    for _ in 0..2 {
        let error = machine.try_start().unwrap_err();
        assert!(error.is_corruption() && error.path() == machine.path(file), "{error}");
    }
    assert_eq!(segments(), before);
}

#[test]
fn a_clean_open_reads_only_the_ends_of_segments() {
    let machine = Machine::new(LogConfig { segment_bytes: 1 << 20, ..LogConfig::default() });
    machine.run(ticking(20_000));
    let before = machine.disk.read_bytes();
    assert_eq!(machine.start().1.end_offset(), Offset(20_000));
    assert!(machine.disk.read_bytes() - before < 40_000);
}

#[test]
fn a_torn_tail_is_cut_and_the_log_goes_on_from_there() {
    let tears: [fn(&mut Vec<u8>); 4] = [
        |bytes| bytes.truncate(199),
        |bytes| bytes.truncate(105),
        |bytes| bytes[150..].fill(0),
        |bytes| bytes[107] = 3,
    ];
    for tear in tears {
        let machine = killed(11);
        machine.edit(&at(10, "log"), tear);
        let (_dir, mut log) = machine.start();
        assert_eq!((log.end_offset(), machine.read(&at(10, "log")).len()), (Offset(11), BATCH_BYTES));
        store(&mut log, ticking(2));
        assert_eq!(base_offsets(&contents(&log)), Vec::from_iter(0..13));
    }
}

#[test]
fn a_fault_above_the_recovery_point_takes_later_segments_and_snapshots_with_it() {
    for kept_bytes in [250, 200] {
        let machine = killed(6);
        machine.edit(&at(5, "log"), |bytes| bytes.truncate(kept_bytes));
        assert_eq!(machine.start().1.end_offset(), Offset(7));
        assert_eq!(
            (machine.segment_bases(), machine.files(".snapshot")),
            (vec![0, 5], vec![at(5, "snapshot")])
        );
    }
}

#[test]
fn a_fault_below_the_recovery_point_is_corruption() {
    for (base, kept_bytes) in [(0, 450), (5, 250), (5, 200)] {
        let machine = killed(8);
        machine.edit(&at(base, "log"), |bytes| bytes.truncate(kept_bytes));
        assert_corrupt(&machine, &at(base, "log"));
    }
    for kept_bytes in [150, 100] {
        let machine = stopped();
        machine.edit(&at(10, "log"), |bytes| bytes.truncate(kept_bytes));
        assert_corrupt(&machine, &at(10, "log"));
    }
}

#[test]
fn garbage_after_the_last_batch_of_a_clean_log_is_cut() {
    let machine = stopped();
    machine.edit(&at(10, "log"), |bytes| bytes.extend([0xab; 300]));
    assert_eq!(contents(&machine.start().1).len(), 12);
}

#[test]
fn a_reopened_log_never_cuts_what_this_process_synced() {
    let machine = Machine::new(LogConfig::default());
    let (dir, mut log) = machine.start();
    store(&mut log, ticking(3));
    flush(&mut log);
    drop(log);
    machine.edit(&at(0, "log"), |bytes| bytes[170] ^= 1);
    assert!(machine.open(&dir).unwrap_err().is_corruption());
}

#[test]
fn a_lost_preallocated_or_damaged_index_is_rebuilt_as_it_was() {
    let damages: [fn(&Machine, &str); 5] = [
        Machine::remove,
        |machine, file| machine.put(file, &[]),
        |machine, file| machine.edit(file, |bytes| bytes.extend([0; 240])),
        |machine, file| machine.edit(file, |bytes| bytes.truncate(bytes.len() - 1)),
        |machine, file| machine.edit(file, |bytes| bytes.fill(0x7f)),
    ];
    for damage in damages {
        for file in [at(5, "index"), at(5, "timeindex")] {
            let machine = stopped();
            let whole = machine.read(&file);
            damage(&machine, &file);
            assert_eq!(contents(&machine.start().1).len(), 12);
            assert_eq!(machine.read(&file), whole, "{file}");
        }
    }
}

#[test]
fn lost_epochs_are_read_back_from_the_batches() {
    let machine = Machine::new(small_segments());
    let (dir, mut log) = machine.start();
    for nth in 0..12 {
        append(&mut log, one(NOW_MS), LeaderEpoch(nth / 4)).unwrap();
    }
    stop(dir, log).unwrap();
    machine.edit("leader-epoch-checkpoint", |bytes| bytes.truncate(9));
    machine.start();
    assert_eq!(machine.read("leader-epoch-checkpoint"), b"0\n3\n0 0\n1 4\n2 8\n");
}

#[test]
fn a_write_that_met_a_full_disk_succeeds_later() {
    let machine = Machine::new(small_segments());
    let (_dir, mut log) = machine.start();
    for batch in ticking(12) {
        append(&mut log, batch, EPOCH).unwrap();
    }
    let mut outstanding = log.take_write().unwrap();
    machine.disk.set_free_bytes(Some(0));
    while let Err(error) = outstanding.run() {
        assert!(error.is_disk_full());
        outstanding.detach();
        machine.disk.set_free_bytes(Some(30));
    }
    log.complete(outstanding);
    assert_eq!(base_offsets(&contents(&log)), Vec::from_iter(0..12));
}

#[test]
fn a_log_recovers_and_serves_reads_on_a_full_disk() {
    let machine = killed(0);
    machine.disk.set_free_bytes(Some(0));
    let (_dir, mut log) = machine.start();
    assert_eq!(contents(&log).len(), 12);
    assert!(log.take_flush().is_none(), "the rebuilt indexes are not written yet");
    machine.disk.set_free_bytes(None);
    write(&mut log);
    flush(&mut log);
    assert_eq!((log.synced_end_offset(), machine.read(&at(5, "index")).len()), (Offset(12), 16));
}

#[test]
fn a_log_that_ends_before_its_start_offset_begins_again_there() {
    let machine = killed(0);
    let hints = RecoveryHints { log_start: Offset(40), ..RecoveryHints::default() };
    let log = Log::open(&machine.dir().unwrap(), name(), TOPIC_ID, machine.config, hints).unwrap();
    assert_eq!(
        (log.start_offset(), log.end_offset(), machine.segment_bases()),
        (Offset(40), Offset(40), vec![40])
    );
}

#[test]
fn a_loss_of_power_leaves_no_gap_in_a_compacted_log() {
    for seed in 0..200 {
        let machine = Machine::new(LogConfig { compacted: true, ..small_segments() });
        let (dir, mut log) = machine.start();
        store(&mut log, ticking(12));
        drop((dir, log));
        let mut random = seed;
        machine.disk.lose_power(|choices| {
            random = crc32c::crc32c(&u32::to_be_bytes(random + 1));
            random as usize % choices
        });
        let kept = base_offsets(&contents(&machine.start().1));
        assert_eq!(kept, Vec::from_iter(0..kept.len() as i64), "seed {seed}");
    }
}
