//! Folders that are filled byte by byte, as Kafka may have left them.

use klamm_protocol::KafkaError;

use super::*;

fn placed(mut batch: ValidBatch, offset: i64) -> Vec<u8> {
    batch.stamp(Offset(offset), EPOCH);
    batch.to_bytes().into()
}

fn segment_of(offsets: &[i64]) -> Vec<u8> {
    offsets.iter().flat_map(|&offset| placed(one(NOW_MS + offset), offset)).collect()
}

fn transactional(batch: ValidBatch, offset: i64) -> Vec<u8> {
    let mut bytes = placed(batch, offset);
    bytes[22] |= 0x10;
    let checksum = crc32c::crc32c(&bytes[21..]);
    bytes[17..21].copy_from_slice(&checksum.to_be_bytes());
    bytes
}

fn compacted() -> Machine {
    Machine::new(LogConfig { compacted: true, ..small_segments() })
}

#[test]
fn a_read_in_a_gap_gives_the_next_batch() {
    let machine = compacted();
    for (base, offsets) in [(0, &[3, 4, 8][..]), (20, &[]), (30, &[35]), (40, &[40])] {
        machine.put(&at(base, "log"), &segment_of(offsets));
    }
    for _ in ["recovered", "clean"] {
        let (dir, log) = machine.start();
        let first =
            |from| batches_in(&region(&log, Offset(from), NO_BOUND, 1).unwrap().unwrap())[0].base_offset().0;
        assert_eq!([0, 5, 9, 25, 36].map(first), [3, 8, 35, 35, 40]);
        stop(dir, log).unwrap();
    }
}

#[test]
fn offsets_too_far_from_the_base_for_an_index_roll_the_segment() {
    let machine = compacted();
    let last = i64::from(i32::MAX);
    machine.put(&at(0, "log"), &segment_of(&[last - 1]));
    machine.run(ticking(2));
    assert_eq!(machine.segment_bases(), [0, last + 1]);
}

#[test]
fn leftovers_orphans_and_aborts_that_no_marker_stands_for_are_cleared_away() {
    let machine = compacted();
    machine.put(&at(9, "log"), &segment_of(&[9]));
    for leftover in
        [at(0, "log.deleted"), at(0, "index"), at(0, "txnindex"), at(9, "log.cleaned"), at(9, "index.swap")]
    {
        machine.put(&leftover, b"old");
    }
    machine.put(&at(9, "txnindex"), &[0; 34]);
    assert_eq!(machine.start().1.start_offset(), Offset(9));
    let numbered: Vec<_> = machine.files("").into_iter().filter(|file| file.starts_with('0')).collect();
    assert_eq!(numbered, ["index", "log", "timeindex"].map(|extension| at(9, extension)));
}

#[test]
fn a_compacted_segment_that_was_about_to_be_swapped_in_is() {
    let machine = compacted();
    machine.put(&at(0, "log.deleted"), &segment_of(&[0, 1, 2]));
    machine.put(&at(3, "log"), &segment_of(&[3, 4, 5]));
    machine.put(&at(0, "log.swap"), &segment_of(&[1, 5]));
    machine.put(&at(6, "log"), &segment_of(&[6]));
    assert_eq!(base_offsets(&contents(&machine.start().1)), [1, 5, 6]);
}

#[test]
fn transactions_are_carried_through_recovery_and_snapshots() {
    let mut commit = BatchBuilder::control(NOW_MS).with_producer(ProducerId(1), ProducerEpoch(1), -1);
    commit.push(Some(&[0, 0, 0, 1]), Some(&[0, 0, 0, 0, 0, 9]));
    let machine = compacted();
    let records = [
        transactional(sequenced(1, 0, 0), 0),
        transactional(sequenced(2, 0, 0), 1),
        transactional(commit.build(), 2),
    ];
    machine.put(&at(0, "log"), &records.concat());
    for _ in ["from the log", "from the snapshot"] {
        let (dir, mut log) = machine.start();
        let state = |producer: &ProducerSummary| {
            (producer.epoch.0, producer.last_sequence, producer.coordinator_epoch, producer.transaction_start)
        };
        assert_eq!(
            log.producers().iter().map(state).collect::<Vec<_>>(),
            [(1, -1, 9, None), (0, 0, -1, Some(Offset(1)))]
        );
        assert_eq!(append(&mut log, sequenced(2, 0, 1), EPOCH), Err(KafkaError::InvalidTxnState));
        stop(dir, log).unwrap();
    }
}
