//! What bookmarks spare a start after a crash, and when they do not count.

use super::keyed::*;
use super::*;

const BOOKMARKS: &str = "klamm-bookmarks";
const MIB: usize = 1 << 20;

fn mebibytes(count: usize) -> impl Iterator<Item = ValidBatch> {
    (0..count * 16).map(|nth| filled(BatchBuilder::new(NOW_MS + nth as i64), 1, MIB / 16))
}

/// Also says how many whole MiB the start has read.
fn start_counting(machine: &Machine) -> (Arc<LogDir>, Log, usize) {
    let before = machine.disk.read_bytes();
    let (dir, log) = machine.start();
    (dir, log, (machine.disk.read_bytes() - before) as usize / MIB)
}

/// It had a bookmark after 4 MiB, and then took three small batches.
fn crashed() -> Machine {
    let machine = Machine::new(LogConfig::default());
    let (dir, mut log) = machine.start();
    store(&mut log, mebibytes(4));
    bookmark(&dir, &mut log);
    store(&mut log, ticking(3));
    machine
}

#[test]
fn a_start_after_a_crash_verifies_only_what_follows_the_bookmark() {
    let machine = crashed();
    machine.edit(&at(0, "log"), |bytes| bytes.truncate(bytes.len() - 1));
    for _crash in 0..2 {
        let (_dir, log, read_mib) = start_counting(&machine);
        assert_eq!((read_mib, log.end_offset(), contents(&log).len()), (0, Offset(66), 66));
    }
}

#[test]
fn a_crash_during_the_start_leaves_the_bookmark_in_force() {
    for changes in 0..10 {
        let machine = crashed();
        machine.disk.fail_after(Some(changes));
        drop(machine.try_start());
        machine.disk.fail_after(None);
        assert_eq!(start_counting(&machine).2, 0, "after {changes} changes");
    }
}

#[test]
fn the_indexes_come_out_as_those_of_a_whole_scan() {
    let [resumed, scanned] = [crashed(), crashed()];
    scanned.remove(BOOKMARKS);
    assert_eq!([&resumed, &scanned].map(|machine| start_counting(machine).2 >= 4), [false, true]);
    for index in [at(0, "index"), at(0, "timeindex")] {
        assert_eq!(resumed.read(&index), scanned.read(&index));
    }
}

#[test]
fn a_bookmark_does_not_count_once_a_file_that_it_speaks_of_has_changed() {
    let last_epoch_byte = 63 * mebibytes(1).next().unwrap().size_bytes() + 15;
    let changes = [
        (BOOKMARKS.to_owned(), 20),
        (at(0, "index"), 100),
        (at(0, "timeindex"), 100),
        (at(0, "log"), last_epoch_byte),
    ];
    for (file, byte) in changes {
        let machine = crashed();
        machine.edit(&file, |bytes| bytes[byte] ^= 1);
        let (_dir, log, read_mib) = start_counting(&machine);
        assert_eq!((read_mib >= 4, contents(&log).len()), (true, 67), "{file}");
    }
}

#[test]
fn the_bookmark_before_counts_until_the_recovery_point_has_passed_the_latest() {
    let machine = crashed();
    let (dir, mut log) = machine.start();
    store(&mut log, mebibytes(1));
    log.queue_bookmark();
    write(&mut log);
    drop((dir, log));
    assert!((1..4).contains(&start_counting(&machine).2));
}

#[test]
fn synced_batches_that_are_lost_or_rot_before_the_bookmark_are_still_corruption() {
    let machine = crashed();
    machine.edit(&at(0, "log"), |bytes| bytes.truncate(4 * MIB));
    assert!(machine.try_start().unwrap_err().is_corruption());

    let machine = crashed();
    machine.edit(&at(0, "log"), |bytes| bytes[1000] ^= 1);
    let (dir, log) = machine.start();
    assert!(region(&log, Offset::ZERO, NO_BOUND, 1).unwrap_err().is_corruption());
    assert!(machine.open(&dir).unwrap_err().is_corruption());
}

#[test]
fn transactions_on_both_sides_of_a_bookmark_keep_their_outcome() {
    for has_snapshot in [true, false] {
        let machine = Machine::new(LogConfig::default());
        let (dir, mut log) = machine.start();
        store(&mut log, [1, 2, 3].map(|id| transactional(id, 0, &[(id as _, Some(1))])));
        end_transaction(&mut log, 1, false);
        bookmark(&dir, &mut log);
        end_transaction(&mut log, 2, false);
        end_transaction(&mut log, 3, true);
        let before = aborted(&log, Offset::ZERO, Offset(6));
        drop((dir, log));
        if !has_snapshot {
            machine.remove(&at(4, "snapshot"));
        }
        let (_dir, mut log) = machine.start();
        assert_eq!((before.len(), aborted(&log, Offset::ZERO, Offset(6))), (2, before));
        assert_eq!(committed(&mut log, 1000), [(2, 3, Some(1))]);
    }
}

#[test]
fn only_the_last_two_bookmarks_and_the_segments_keep_their_snapshots() {
    let machine = Machine::new(small_segments());
    let (dir, mut log) = machine.start();
    for _ in 0..9 {
        store(&mut log, ticking(1));
        bookmark(&dir, &mut log);
    }
    assert_eq!(machine.files(".snapshot"), [5, 8, 9].map(|offset| at(offset, "snapshot")));
}

#[test]
fn a_bookmark_waits_for_enough_bytes_in_a_segment_that_is_old_enough() {
    let (_dir, mut log) = Machine::new(LogConfig::default()).start();
    store(&mut log, mebibytes(7));
    assert!(!log.wants_bookmark());
    store(&mut log, mebibytes(1));
    log.bookmark(NOW_MS - 1);
    assert!(log.wants_bookmark() && log.take_write().is_none());
    log.bookmark(NOW_MS);
    assert!(!log.wants_bookmark() && log.take_write().is_some());
}

#[test]
fn a_clean_stop_leaves_one_for_a_later_crash() {
    let machine = Machine::new(LogConfig::default());
    machine.run(mebibytes(8));
    machine.run(ticking(1));
    assert!(!machine.start().1.wants_bookmark());
    assert_eq!(start_counting(&machine).2, 0);
    assert_eq!(machine.files(".snapshot"), [128, 129].map(|offset| at(offset, "snapshot")));
}

#[test]
fn a_stale_bookmark_does_not_spoil_the_next() {
    let machine = Machine::new(LogConfig::default());
    machine.run(mebibytes(8));
    // As if Kafka had rebuilt it with another interval.
    machine.edit(&at(0, "index"), |bytes| drop(bytes.drain(..8)));
    machine.run(mebibytes(8));
    machine.start();
    assert_eq!(start_counting(&machine).2, 0);
}

#[test]
fn a_bookmark_that_finds_the_disk_full_holds_up_no_write_and_is_wanted_again() {
    let machine = Machine::new(LogConfig::default());
    let (_dir, mut log) = machine.start();
    // With the last of these, all the index entries are written.
    store(&mut log, mebibytes(9).take(129));
    machine.disk.set_free_bytes(Some(0));
    log.bookmark(NOW_MS);
    write(&mut log);
    assert!(log.wants_bookmark() && machine.files(BOOKMARKS).is_empty());
}

#[test]
fn a_log_that_is_recovered_again_leaves_a_reader_the_index_that_it_has_open() {
    let machine = crashed();
    machine.remove(BOOKMARKS);
    let (dir, mut log) = machine.start();
    let held = machine.disk.open(&machine.path(&at(0, "index")), OpenMode::Read).unwrap();
    let size_bytes = held.size_bytes().unwrap();
    store(&mut log, mebibytes(1));
    machine.open(&dir).unwrap();
    assert!(machine.read(&at(0, "index")).len() as u64 > size_bytes);
    assert_eq!(held.size_bytes().unwrap(), size_bytes);
}
