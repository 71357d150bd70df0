//! Sequences, epochs and retried batches.

use klamm_protocol::KafkaError::{InvalidProducerEpoch, OutOfOrderSequenceNumber};

use super::*;

/// The batch's offset, and whether it was a duplicate.
fn send(log: &mut Log, epoch: i16, sequence: i32) -> Result<(i64, bool), klamm_protocol::KafkaError> {
    append(log, sequenced(1, epoch, sequence), EPOCH)
        .map(|appended| (appended.first_offset.0, appended.duplicate))
}

#[test]
fn sequences_and_epochs_follow_kafkas_rules() {
    let machine = Machine::new(LogConfig::default());
    let (_dir, mut log) = machine.start();
    assert_eq!(send(&mut log, 1, 7), Ok((0, false)), "an unknown producer may start anywhere");
    assert_eq!(send(&mut log, 1, 9), Err(OutOfOrderSequenceNumber));
    assert_eq!(send(&mut log, 1, 8), Ok((1, false)));
    assert_eq!(send(&mut log, 0, 9), Err(InvalidProducerEpoch));
    assert_eq!(send(&mut log, 2, 9), Err(OutOfOrderSequenceNumber), "a new epoch starts at 0");
    assert_eq!(send(&mut log, 2, 0), Ok((2, false)));
    assert_eq!(send(&mut log, 1, 8), Err(InvalidProducerEpoch));
}

#[test]
fn sequences_wrap_to_zero() {
    let machine = Machine::new(LogConfig::default());
    let (_dir, mut log) = machine.start();
    assert_eq!(
        [i32::MAX, 0, i32::MAX].map(|sequence| send(&mut log, 0, sequence)),
        [Ok((0, false)), Ok((1, false)), Ok((0, true))]
    );
}

#[test]
fn the_last_five_batches_keep_their_offsets_after_any_kind_of_restart() {
    for restart in ["none", "clean", "killed", "snapshots lost"] {
        let machine = Machine::new(small_segments());
        let (mut dir, mut log) = machine.start();
        store(&mut log, (0..8).flat_map(|sequence| [sequenced(1, 0, sequence), sequenced(2, 0, sequence)]));
        if restart != "none" {
            if restart == "killed" {
                drop((dir, log))
            } else {
                stop(dir, log).unwrap()
            }
            if restart == "snapshots lost" {
                machine.files(".snapshot").iter().for_each(|file| machine.remove(file));
            }
            (dir, log) = machine.start();
        }
        for sequence in 3..8 {
            assert_eq!(send(&mut log, 0, sequence), Ok((2 * i64::from(sequence), true)), "{restart}");
        }
        assert_eq!(send(&mut log, 0, 2), Err(OutOfOrderSequenceNumber), "{restart}");
        assert_eq!(send(&mut log, 0, 8), Ok((16, false)), "{restart}");
        assert_eq!(dir.found().len(), 1);
    }
}

#[test]
fn history_is_found_across_several_steps_of_the_search() {
    let machine = Machine::new(LogConfig::default());
    let filler = || filled(BatchBuilder::new(NOW_MS), 1, 700 << 10);
    machine.run((0..5).flat_map(|sequence| [sequenced(1, 0, sequence), filler()]));
    assert_eq!(send(&mut machine.start().1, 0, 0), Ok((0, true)));
}

#[test]
fn a_producer_that_carries_on_in_order_needs_no_history() {
    let machine = Machine::new(LogConfig::default());
    machine.run((0..3).map(|sequence| sequenced(1, 0, sequence)));
    let (_dir, mut log) = machine.start();
    assert!(log.append(sequenced(1, 0, 3), EPOCH, NOW_MS).is_ok());
    assert!(matches!(log.append(sequenced(1, 0, 9), EPOCH, NOW_MS), Err(AppendError::Refused(_))));
}

#[test]
fn a_damaged_snapshot_gives_way_to_the_log() {
    let machine = Machine::new(small_segments());
    machine.run((0..7).map(|sequence| sequenced(1, 0, sequence)));
    machine.edit(&at(7, "snapshot"), |bytes| bytes[23] ^= 1);
    assert_eq!(send(&mut machine.start().1, 0, 7), Ok((7, false)));
}

#[test]
fn a_silent_producer_expires() {
    let machine = Machine::new(LogConfig::default());
    let (_dir, mut log) = machine.start();
    send(&mut log, 0, 0).unwrap();
    log.expire_producers(NOW_MS + 99, 100);
    assert_eq!(log.producers()[0].last_sequence, 0);
    log.expire_producers(NOW_MS + 100, 100);
    assert_eq!(log.producers(), []);
}
