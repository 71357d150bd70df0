//! What a log makes of the records about its remote segments.

use klamm_config::{Extent, Tier};
use klamm_protocol::PartitionId;

use super::*;
use crate::remote::{Author, Catalog, RemoteSegment, Seed, State, Step};

const BY: Author = Author { broker: NodeId(1), now_ms: NOW_MS };

fn tiered() -> LogConfig {
    let [local_retention, copy_lag] = [1, 0].map(|bytes| Extent { ms: None, bytes: Some(bytes) });
    LogConfig { tier: Some(Tier { copies: true, local_retention, copy_lag }), ..small_segments() }
}

/// Begins the copy of the next segment, and gives the object with its indexes too.
fn begin(log: &Log, catalog: &mut Catalog) -> (Arc<RemoteSegment>, bytes::Bytes) {
    let mut upload = log.plan_upload(catalog, NO_BOUND, NOW_MS).unwrap();
    let segment =
        upload.describe(Uuid::new_v4(), PartitionId { topic: TOPIC_ID, index: 3 }, Offset(9), NOW_MS);
    catalog.apply(&segment.announce(BY));
    assert_eq!(upload.next_part().unwrap().len(), 5 * BATCH_BYTES);
    (segment.clone(), upload.finish(segment.id).unwrap())
}

fn copy(log: &Log, catalog: &mut Catalog) -> (Arc<RemoteSegment>, bytes::Bytes) {
    let copied = begin(log, catalog);
    catalog.apply(&copied.0.record(Step::FinishCopy, BY));
    copied
}

fn retain(log: &mut Log, catalog: &Catalog) -> (i64, i64) {
    flush(log);
    log.note_copies(catalog);
    log.expire_segments(log.end_offset(), NOW_MS);
    log.take_trim().into_iter().for_each(|job| job.run().unwrap());
    (log.start_offset().0, log.local_start_offset().0)
}

#[test]
fn a_local_segment_goes_only_when_its_copy_is_finished_and_the_start_stays() {
    let machine = Machine::new(tiered());
    let ((dir, mut log), mut catalog) = (machine.start(), Catalog::default());
    store(&mut log, ticking(12));
    let (segment, _) = begin(&log, &mut catalog);
    assert_eq!((retain(&mut log, &catalog), log.copy_lag()), ((0, 0), (2, 1000)));
    catalog.apply(&segment.record(Step::FinishCopy, BY));
    assert_eq!((retain(&mut log, &catalog), log.copy_lag()), ((0, 5), (1, 500)));
    stop(dir, log).unwrap();
    assert_eq!(retain(&mut machine.start().1, &Catalog::default()), (0, 5));
}

#[test]
fn of_a_finish_and_an_abandonment_the_one_that_is_recorded_first_holds() {
    let (_dir, mut log) = Machine::new(tiered()).start();
    store(&mut log, ticking(6));
    for (steps, state) in [
        ([Step::FinishCopy, Step::Abandon], State::Copied),
        ([Step::Abandon, Step::FinishCopy], State::Abandoned { since_ms: NOW_MS }),
    ] {
        let mut catalog = Catalog::default();
        let (segment, _) = begin(&log, &mut catalog);
        steps.into_iter().for_each(|step| catalog.apply(&segment.record(step, BY)));
        assert_eq!(catalog.get(segment.id).unwrap().state, state);
    }
}

#[test]
fn a_copy_counts_only_as_far_as_its_epochs_are_the_logs() {
    let ((_dir, mut log), mut catalog) = (Machine::new(tiered()).start(), Catalog::default());
    store(&mut log, ticking(6));
    copy(&log, &mut catalog);
    flush(&mut log);
    log = log.truncate(Offset(3)).unwrap();
    ticking(4).for_each(|batch| _ = append(&mut log, batch, EPOCH.next()).unwrap());
    write(&mut log);
    let stretches = [0, 3].map(|at| log.lineage().stretch_at(&catalog, Offset(at)).map(|it| it.offsets));
    assert_eq!(stretches, [Some(Offset(0)..Offset(3)), None]);
    assert_eq!(retain(&mut log, &catalog), (0, 0));
}

#[test]
fn a_cut_below_the_local_part_keeps_the_logs_start() {
    let ((_dir, mut log), mut catalog) = (Machine::new(tiered()).start(), Catalog::default());
    store(&mut log, ticking(6));
    copy(&log, &mut catalog);
    assert_eq!(retain(&mut log, &catalog), (0, 5));
    assert_eq!(log.truncate(Offset(3)).unwrap().start_offset(), Offset(0));
}

#[test]
fn a_follower_that_goes_on_after_a_copy_knows_its_epochs_and_producers_after_a_crash_too() {
    let ((_dir, mut leader), mut catalog) = (Machine::new(tiered()).start(), Catalog::default());
    store(&mut leader, (0..6).map(|sequence| sequenced(7, 0, sequence)));
    let (segment, indexes) = copy(&leader, &mut catalog);
    let machine = Machine::new(tiered());
    let (dir, follower) = machine.start();
    drop((follower.restart_after(Seed::decode(&indexes, &segment, Offset::ZERO).unwrap()).unwrap(), dir));

    let (_dir, mut follower) = machine.start();
    assert_eq!((follower.start_offset(), follower.end_offset()), (Offset(0), Offset(5)));
    assert_eq!(follower.epoch_for_offset(Offset(0)), Some(EPOCH));
    assert_eq!(append(&mut follower, sequenced(7, 0, 4), EPOCH).unwrap().first_offset, Offset(4));
}

#[test]
fn a_log_whose_older_copies_are_unknown_keeps_its_start() {
    let ((_dir, mut log), mut catalog) = (Machine::new(tiered()).start(), Catalog::default());
    store(&mut log, ticking(6));
    copy(&log, &mut catalog);
    assert_eq!(retain(&mut log, &catalog), (0, 5));
    store(&mut log, ticking(5));
    let mut forgetful = Catalog::default();
    copy(&log, &mut forgetful);
    log.expire_whole(&forgetful, log.end_offset(), NOW_MS);
    assert_eq!(log.start_offset(), Offset(0));
}

#[test]
fn what_was_given_up_without_a_copy_is_not_looked_for_after_a_crash() {
    let machine = Machine::new(tiered());
    let (dir, mut log) = machine.start();
    store(&mut log, ticking(17));
    for start in [5, 12] {
        log.hide_before(Offset(start));
        retain(&mut log, &Catalog::default());
    }
    drop((log, dir));
    assert_eq!(machine.files(".klamm-start"), ["00000000000000000010.klamm-start"]);

    let (dir, log) = machine.start();
    assert_eq!(log.start_offset(), Offset(10));
    drop((log.restart_at(Offset(40)).unwrap(), dir));
    let (dir, log) = machine.start();
    assert_eq!(log.start_offset(), Offset(40));
    drop((log.restart_at(Offset::ZERO).unwrap(), dir));
    assert!(machine.files(".klamm-start").is_empty());
}
