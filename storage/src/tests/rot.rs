//! Bytes that change on the disk: reads never pass them on, the scrubber finds them, and a repair saves the rest.

use klamm_protocol::batch::Marker;

use super::*;

const FIRST: &str = "00000000000000000000.log";

/// Producer 7 aborts offset 0 at 1, and commits 2 at 3.
fn with_transactions() -> Machine {
    let machine = Machine::new(LogConfig::default());
    let (dir, mut log) = machine.start();
    for (sequence, commits) in [(0, false), (1, true)] {
        let builder = BatchBuilder::new(NOW_MS).with_producer(ProducerId(7), ProducerEpoch(0), sequence);
        store(&mut log, [filled(builder.transactional(), 1, 32)]);
        let marker = Marker {
            producer: ProducerId(7),
            epoch: ProducerEpoch(0),
            commits,
            coordinator_epoch: EPOCH,
            raises_epoch: false,
        };
        log.append_marker(marker, EPOCH, NOW_MS).unwrap();
    }
    store(&mut log, ticking(1));
    stop(dir, log).unwrap();
    machine
}

fn scrub(log: &Log) -> Result<Vec<Scrubbed>, StorageError> {
    let (mut from, mut verdicts) = (Offset::ZERO, Vec::new());
    while let Some(mut scrub) = log.plan_scrub(from) {
        let mut steps = std::iter::repeat_with(|| scrub.step(150));
        verdicts.push(steps.find(|step| !matches!(step, Ok(Scrubbed::Partly))).unwrap()?);
        from = scrub.end();
    }
    Ok(verdicts)
}

fn examine(machine: &Machine) -> Examination {
    Examination::of(Arc::new(machine.disk.clone()), &Path::new(ROOT).join(name().to_string())).unwrap()
}

fn offsets_of_records(log: &Log) -> Vec<i64> {
    contents(log).iter().flat_map(|batch| batch.records(usize::MAX).unwrap()).map(|it| it.offset.0).collect()
}

#[test]
fn no_flipped_bit_makes_a_read_give_a_wrong_batch_or_pass_one_over() {
    let sound = contents(&stopped().start().1);
    let is_leader_epoch = |byte: &usize| (12..16).contains(&(byte % BATCH_BYTES));
    for (byte, bit) in
        (0..5 * BATCH_BYTES).filter(|it| !is_leader_epoch(it)).flat_map(|it| [(it, 1), (it, 2)])
    {
        let machine = stopped();
        machine.edit(FIRST, |bytes| bytes[byte] ^= bit);
        let Ok((_dir, log)) = machine.try_start() else { continue };
        for from in (0..5).rev() {
            if let Ok(found) = region(&log, Offset(from as i64), NO_BOUND, usize::MAX) {
                let found = batches_in(&found.unwrap());
                assert_eq!(found, sound[from..][..found.len()], "bit {bit} of byte {byte}, from {from}");
            }
        }
        assert!(scrub(&log).unwrap_err().is_corruption(), "bit {bit} of byte {byte}");
    }
}

#[test]
fn a_log_that_is_opened_again_keeps_what_this_process_wrote_behind_a_damaged_batch() {
    let machine = Machine::new(LogConfig::default());
    let (dir, mut log) = machine.start();
    store(&mut log, ticking(3));
    machine.edit(FIRST, |bytes| bytes[BATCH_BYTES + 80] ^= 1);
    drop(log);
    assert!(machine.open(&dir).unwrap_err().is_corruption());
    assert_eq!(machine.read(FIRST).len(), 3 * BATCH_BYTES);
}

#[test]
fn the_scrubber_finds_a_wrong_entry_in_each_kind_of_index_and_the_next_opening_rebuilds_it() {
    let dense = || {
        let machine = Machine::new(LogConfig { index_interval_bytes: 0, ..LogConfig::default() });
        machine.run(ticking(5));
        machine
    };
    for (machine, extension, byte) in [
        (dense(), "index", 7),
        (dense(), "timeindex", 7),
        (with_transactions(), "txnindex", 9),
        (with_transactions(), "txnindex", 17),
    ] {
        let (file, sound) = (at(0, extension), machine.read(&at(0, extension)));
        let (dir, log) = machine.start();
        assert_eq!(scrub(&log).unwrap(), [Scrubbed::Sound]);
        machine.edit(&file, |bytes| bytes[byte] ^= 1);
        assert_eq!(scrub(&log).unwrap(), [Scrubbed::Misindexed], "{file}");
        log.close_unindexed(Offset::ZERO).unwrap();
        assert_eq!(scrub(&machine.open(&dir).unwrap()).unwrap(), [Scrubbed::Sound]);
        assert_eq!(machine.read(&file), sound);
    }
}

#[test]
fn a_repair_keeps_every_sound_record_at_its_offset_and_the_damaged_file_too() {
    type Harm = fn(&mut Vec<u8>);
    let cases: [(i64, Harm, &[i64]); 7] = [
        (0, |bytes| bytes[180] ^= 1, &[1]),
        (0, |bytes| bytes[107] = 3, &[1]),
        (0, |bytes| bytes[111] = 188, &[1]),
        (0, |bytes| bytes[50..250].fill(0), &[0, 1, 2]),
        (5, |bytes| bytes.truncate(350), &[8, 9]),
        (10, |bytes| bytes[180] ^= 1, &[11]),
        (10, |bytes| bytes.clear(), &[10, 11]),
    ];
    for (base, harm, lost) in cases {
        let (machine, file) = (stopped(), at(base, "log"));
        assert!(!examine(&machine).needs_repair());
        machine.edit(&file, harm);
        let (damaged, examination) = (machine.read(&file), examine(&machine));
        let offsets: Vec<_> =
            examination.damage.iter().flat_map(|it| it.offsets.start.0..it.offsets.end.0).collect();
        assert_eq!((&offsets[..], examination.sound_records), (lost, 12 - lost.len() as u64));
        let stray = examination.repair(&machine.dir().unwrap()).unwrap();
        assert_eq!(read_file(&machine.disk, &stray.join(&file)).unwrap(), Some(damaged));
        assert!(!examine(&machine).needs_repair());
        let (_dir, log) = machine.start();
        assert_eq!(offsets_of_records(&log), Vec::from_iter((0..12).filter(|it| !lost.contains(it))));
        assert_eq!((log.end_offset(), scrub(&log).unwrap()), (Offset(12), vec![Scrubbed::Sound; 3]));
    }
}

#[test]
fn a_repair_writes_a_lost_abort_again() {
    let machine = with_transactions();
    machine.edit(FIRST, |bytes| bytes[BATCH_BYTES + 70] ^= 1);
    examine(&machine).repair(&machine.dir().unwrap()).unwrap();
    let (_dir, log) = machine.start();
    let marker = Marker::of(&contents(&log)[1]).unwrap().unwrap();
    assert_eq!((marker.producer, marker.commits), (ProducerId(7), false));
    assert_eq!(log.find_aborted(Offset::ZERO).unwrap().run(NO_BOUND).unwrap().len(), 1);
}

#[test]
fn what_a_crash_tore_needs_no_repair() {
    let machine = stopped();
    machine.edit(&at(10, "log"), |bytes| bytes.extend([7; 30]));
    let examination = examine(&machine);
    assert_eq!((examination.damage.len(), examination.needs_repair()), (1, false));
}

#[test]
fn a_repair_writes_a_lost_commit_again() {
    let machine = with_transactions();
    let commit = contents(&machine.start().1)[..3].iter().map(|batch| batch.size_bytes()).sum::<usize>();
    machine.edit(FIRST, |bytes| bytes[commit + 70] ^= 1);
    examine(&machine).repair(&machine.dir().unwrap()).unwrap();
    let marker = Marker::of(&contents(&machine.start().1)[3]).unwrap().unwrap();
    assert_eq!((marker.producer, marker.commits), (ProducerId(7), true));
}

#[test]
fn raised_offsets_of_the_very_last_batch_keep_the_log_shut_and_show_in_a_repair() {
    for (byte, bit) in [(7, 4), (6, 1)] {
        let machine = stopped();
        machine.edit(&at(10, "log"), |bytes| bytes[BATCH_BYTES + byte] ^= bit);
        assert!(machine.try_start().unwrap_err().is_corruption());
        assert_eq!(examine(&machine).damage[0].offsets, Offset(11)..Offset(12));
    }
}

#[test]
fn corruption_that_a_read_has_met_is_still_known_after_a_restart() {
    let machine = stopped();
    machine.edit(FIRST, |bytes| bytes[180] ^= 1);
    let (dir, log) = machine.start();
    assert!(region(&log, Offset(1), NO_BOUND, usize::MAX).unwrap_err().is_corruption());
    stop(dir, log).unwrap();
    assert!(machine.try_start().unwrap_err().is_corruption());

    machine.edit(FIRST, |bytes| bytes[180] ^= 1);
    assert_eq!(contents(&machine.start().1).len(), 12);
    assert_eq!(machine.files("suspect"), [""; 0]);
}
