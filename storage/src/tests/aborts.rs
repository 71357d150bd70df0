//! The last stable offset, and the index of aborted transactions.

use super::keyed::*;
use super::*;

/// Producer 1 aborts what it began at 0, producer 2 commits meanwhile, and producer 1 leaves another open at 6.
fn interleave(log: &mut Log) {
    store(log, [transactional(1, 0, &[(1, Some(1))]), transactional(2, 0, &[(2, Some(2))])]);
    seal(log);
    store(log, [plain(&[(3, Some(3))]), transactional(1, 1, &[(4, Some(4))])]);
    end_transaction(log, 1, false);
    end_transaction(log, 2, true);
    seal(log);
    store(log, [transactional(1, 2, &[(5, Some(5))]), plain(&[(6, Some(6))])]);
}

const DECIDED: [Placed; 2] = [(1, 2, Some(2)), (2, 3, Some(3))];

#[test]
fn a_transaction_holds_the_stable_end_until_its_marker_is_committed() {
    let (_dir, mut log) = Machine::new(small_segments()).start();
    interleave(&mut log);
    let stable_ends = [0, 4, 5, 6, 8].map(|high_watermark| log.stable_end(Offset(high_watermark)).0);
    assert_eq!(stable_ends, [0, 0, 1, 6, 6]);
}

#[test]
fn an_abort_is_indexed_in_kafkas_format_beside_its_marker() {
    let machine = Machine::new(small_segments());
    let (dir, mut log) = machine.start();
    interleave(&mut log);
    stop(dir, log).unwrap();
    let fields = [1_i64, 0, 4, 1].map(i64::to_be_bytes).concat();
    assert_eq!(machine.files(".txnindex"), [at(2, "txnindex")]);
    assert_eq!(machine.read(&at(2, "txnindex")), [&[0, 0], &fields[..]].concat());
}

#[test]
fn a_read_learns_of_an_abort_whose_marker_lies_in_a_later_segment() {
    let (_dir, mut log) = Machine::new(small_segments()).start();
    interleave(&mut log);
    assert_eq!(aborted(&log, Offset(0), Offset(1)).len(), 1);
    assert_eq!(aborted(&log, Offset(5), Offset(8)), []);
    assert_eq!([1, 1000].map(|max_bytes| committed(&mut log, max_bytes)), [DECIDED; 2]);
}

#[test]
fn aborts_and_open_transactions_outlive_a_stop_and_a_crash() {
    for stops_cleanly in [true, false] {
        let machine = Machine::new(small_segments());
        let (dir, mut log) = machine.start();
        interleave(&mut log);
        if stops_cleanly {
            stop(dir, log).unwrap();
        } else {
            drop((dir, log));
        }
        let (_dir, mut log) = machine.start();
        assert_eq!(committed(&mut log, 1000), DECIDED);
        end_transaction(&mut log, 1, false);
        assert_eq!(committed(&mut log, 1000), [&DECIDED[..], &[(7, 6, Some(6))]].concat());
    }
}

#[test]
fn a_torn_marker_takes_its_abort_along() {
    let machine = Machine::new(small_segments());
    let (dir, mut log) = machine.start();
    store(&mut log, [transactional(1, 0, &[(1, Some(1))])]);
    end_transaction(&mut log, 1, false);
    drop((dir, log));
    machine.edit("00000000000000000000.log", |bytes| bytes.truncate(bytes.len() - 1));
    let (_dir, mut log) = machine.start();
    assert_eq!((log.stable_end(Offset(1)), aborted(&log, Offset(0), Offset(2))), (Offset(0), vec![]));
}

#[test]
fn an_index_of_aborts_that_is_cut_short_is_rebuilt() {
    let machine = Machine::new(small_segments());
    let (dir, mut log) = machine.start();
    interleave(&mut log);
    stop(dir, log).unwrap();
    machine.edit(&at(2, "txnindex"), |bytes| bytes.truncate(20));
    assert_eq!(committed(&mut machine.start().1, 1000), DECIDED);
}

#[test]
fn cutting_off_a_marker_opens_its_transaction_again() {
    let (_dir, mut log) = Machine::new(small_segments()).start();
    interleave(&mut log);
    log = log.truncate(Offset(4)).unwrap();
    assert_eq!((log.stable_end(Offset(4)), aborted(&log, Offset(0), Offset(4))), (Offset(0), vec![]));
    end_transaction(&mut log, 1, true);
    end_transaction(&mut log, 2, false);
    assert_eq!(committed(&mut log, 1000), [(0, 1, Some(1)), (2, 3, Some(3)), (3, 4, Some(4))]);
}

#[test]
fn a_follower_indexes_the_aborts_that_it_copies() {
    let (_dir, mut leader) = Machine::new(small_segments()).start();
    interleave(&mut leader);
    let (_dir, mut follower) = Machine::new(small_segments()).start();
    for batch in contents(&leader) {
        follower.append_replicated(batch.verified().unwrap(), NOW_MS).unwrap();
    }
    write(&mut follower);
    assert_eq!(committed(&mut follower, 1000), DECIDED);
}

#[test]
fn a_producer_with_an_open_transaction_never_expires() {
    let (_dir, mut log) = Machine::new(small_segments()).start();
    interleave(&mut log);
    log.expire_producers(NOW_MS + 10_000, 1_000);
    assert_eq!(log.producers().iter().map(|it| it.id).collect::<Vec<_>>(), [ProducerId(1)]);
}

#[test]
fn a_missing_or_wrong_index_of_aborts_fails_the_first_committed_read_that_needs_it() {
    for flipped in [None, Some(9), Some(17), Some(32)] {
        let machine = Machine::new(small_segments());
        let (dir, mut log) = machine.start();
        interleave(&mut log);
        stop(dir, log).unwrap();
        match flipped {
            Some(byte) => machine.edit(&at(2, "txnindex"), |bytes| bytes[byte] ^= 1),
            None => machine.remove(&at(2, "txnindex")),
        }
        let (dir, log) = machine.start();
        let job = log.find_aborted(Offset::ZERO).unwrap();
        let read = region(&log, Offset::ZERO, NO_BOUND, 1).unwrap().unwrap();
        assert_eq!(
            job.run(read.next_offset()).unwrap_err().misindexed_segment(),
            Some(Offset(2)),
            "{flipped:?}"
        );
        log.close_unindexed(Offset(2)).unwrap();
        assert_eq!(committed(&mut machine.open(&dir).unwrap(), 1000), DECIDED);
    }
}
