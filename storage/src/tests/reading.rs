//! Finding batches by offset and by time.

use super::*;

fn read(log: &Log, from: i64, below: i64, max_bytes: usize) -> Vec<i64> {
    let found = region(log, Offset(from), Offset(below), max_bytes).unwrap();
    found.map_or_else(Vec::new, |region| base_offsets(&batches_in(&region)))
}

fn find(log: &Log, query: TimeQuery, below: i64) -> Option<(i64, i64)> {
    log.find_time(query, Offset(below)).run().unwrap().map(|found| (found.offset.0, found.timestamp_ms))
}

#[test]
fn a_read_gives_whole_batches_within_its_bounds_whether_warm_or_cold() {
    let machine = Machine::new(LogConfig::default());
    let (_dir, mut log) = machine.start();
    store(&mut log, (0..3).map(|_| filled(BatchBuilder::new(NOW_MS), 2, 10)));
    for warm in [true, false] {
        assert_eq!(matches!(log.read(Offset(1), NO_BOUND, 1), Read::Ready(_)), warm);
        assert_eq!(read(&log, 1, 6, 1_000), [0, 2, 4]);
        assert_eq!(read(&log, 3, 6, 1), [2]);
        assert_eq!(read(&log, 0, 5, 1_000), [0, 2]);
        assert_eq!(read(&log, 0, 6, 2 * 95), [0, 2]);
        assert_eq!(read(&log, 0, 6, 2 * 95 - 1), [0]);
        assert!(read(&log, 4, 5, 1_000).is_empty());
        assert!(read(&log, 6, 9, 1_000).is_empty());
        log.go_idle();
    }
}

#[test]
fn a_reader_far_behind_large_batches_still_needs_no_io_but_small_batches_are_forgotten() {
    let machine = Machine::new(LogConfig::default());
    let (_dir, mut log) = machine.start();
    store(&mut log, (0..500).map(|_| filled(BatchBuilder::new(NOW_MS), 1, 8 << 10)));
    assert!(matches!(log.read(Offset(0), NO_BOUND, 1 << 20), Read::Ready(_)));
    store(&mut log, ticking(5_000));
    assert!(matches!(log.read(Offset(5_000), NO_BOUND, 1 << 20), Read::Job(_)));
    assert!(matches!(log.read(Offset(5_400), NO_BOUND, 1 << 20), Read::Ready(_)));
}

#[test]
fn inherited_batches_are_verified_once() {
    let machine = Machine::new(LogConfig::default());
    machine.run(ticking(5_000));
    let (_dir, log) = machine.start();
    let cost = || {
        let before = machine.disk.read_bytes();
        assert_eq!(region(&log, Offset(0), NO_BOUND, usize::MAX).unwrap().unwrap().len(), 500_000);
        machine.disk.read_bytes() - before
    };
    assert!(cost() >= 500_000);
    assert!(cost() < 30_000);
}

#[test]
fn a_corrupt_batch_is_never_served_and_shuts_the_log_until_it_is_whole() {
    let machine = Machine::new(small_segments());
    machine.run(ticking(12));
    let flip = || machine.edit(&at(5, "log"), |bytes| bytes[290] ^= 1);
    flip();
    let (dir, log) = machine.start();
    assert_eq!(read(&log, 5, 12, 1_000), [5, 6]);
    let error = region(&log, Offset(7), NO_BOUND, 1_000).unwrap_err();
    assert!(
        error.is_corruption() && error.to_string().contains("00005.log\": corrupt: at byte 200"),
        "{error}"
    );
    drop(log);
    assert!(machine.open(&dir).unwrap_err().is_corruption());
    flip();
    assert_eq!(contents(&machine.open(&dir).unwrap()).len(), 12);
}

#[test]
fn wrong_entries_inside_an_index_do_not_change_answers() {
    let machine = Machine::new(LogConfig { index_interval_bytes: 0, ..LogConfig::default() });
    machine.run(ticking(20));
    // One entry points into a batch, one at a later batch, and one claims an early time for a late batch.
    machine.edit(&at(0, "index"), |bytes| {
        (bytes[8 * 4 + 7], bytes[8 * 9 + 6], bytes[8 * 9 + 7]) = (1, 0x05, 0xdc)
    });
    machine.edit(&at(0, "timeindex"), |bytes| bytes[12 * 9 + 7] -= 8);
    let (_dir, log) = machine.start();
    for offset in 0..20 {
        assert_eq!(read(&log, offset, 20, 1), [offset]);
        assert_eq!(find(&log, TimeQuery::AtOrAfter(NOW_MS + offset), 20), Some((offset, NOW_MS + offset)));
    }
}

#[test]
fn a_time_query_finds_the_first_record_that_qualifies_below_the_bound() {
    let machine = Machine::new(small_segments());
    let (_dir, mut log) = machine.start();
    assert_eq!(find(&log, TimeQuery::Max, 9), None);
    store(&mut log, [10, 30, 20, 25, 30, 15, 70, 70, 90].map(one));
    assert_eq!(find(&log, TimeQuery::AtOrAfter(0), 9), Some((0, 10)));
    assert_eq!(find(&log, TimeQuery::AtOrAfter(20), 9), Some((1, 30)));
    assert_eq!(find(&log, TimeQuery::AtOrAfter(31), 9), Some((6, 70)));
    assert_eq!(find(&log, TimeQuery::AtOrAfter(71), 8), None);
    assert_eq!(find(&log, TimeQuery::Max, 9), Some((8, 90)));
    assert_eq!(find(&log, TimeQuery::Max, 8), Some((6, 70)));
    assert_eq!(find(&log, TimeQuery::Max, 6), Some((1, 30)));
}

#[test]
fn a_job_of_a_deleted_log_never_reads_its_namesake() {
    let machine = Machine::new(small_segments());
    machine.run(ticking(2));
    let (dir, log) = machine.start();
    let Read::Job(job) = log.read(Offset(0), NO_BOUND, 1_000) else { panic!("the log is cold") };
    dir.delete_log(&name()).unwrap().run().unwrap();
    store(&mut machine.open(&dir).unwrap(), ticking(3));
    assert!(job.run().unwrap_err().is_superseded());
}

#[test]
fn real_files_are_read_through_mapped_indexes_and_the_page_cache() {
    let root = tempfile::tempdir().unwrap();
    meta().write(&OsDisk, root.path()).unwrap();
    let dir = LogDir::open(Arc::new(OsDisk), root.path()).unwrap();
    let open =
        || Log::open(&dir, name(), TOPIC_ID, LogConfig::default(), dir.recovery_hints(&name())).unwrap();
    let mut log = open();
    // More slices than one pwritev takes.
    store(&mut log, ticking(3_000));
    log.close().unwrap();

    let log = open();
    assert_eq!(find(&log, TimeQuery::AtOrAfter(NOW_MS + 2_345), 3_000), Some((2_345, NOW_MS + 2_345)));
    let mut found = region(&log, Offset(1_234), NO_BOUND, 10_000).unwrap().unwrap();
    assert_eq!((found.position(), found.len(), found.next_offset()), (123_400, 10_000, Offset(1_334)));
    found.truncate(150);
    found.warm().unwrap();
    // Not every file system can read without waiting, but one that does must give the right bytes.
    let mut buffer = [0; 150];
    let was_read = found.read_cached(&mut buffer).unwrap();
    assert_eq!(buffer[..] == found.read_all().unwrap(), was_read);
    assert!(found.is_intact() && (found.is_cached() || !was_read));
}
