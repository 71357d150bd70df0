//! Random histories of work and crashes, held against a plain list of batches.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::segment::Segment;

#[derive(Debug, Clone)]
enum Action {
    Append {
        producer: Option<i64>,
        records: usize,
        value_bytes: usize,
        timestamp_ms: i64,
    },
    NewEpoch,
    /// Drops this many offsets from the end.
    Truncate(i64),
    /// Starts a write or finishes the one that is outstanding, perhaps with only this much space.
    Write {
        free_bytes: Option<u64>,
    },
    /// Starts a flush or finishes the one that is outstanding.
    Flush,
    Checkpoint,
    Bookmark,
    /// Finishes all that is queued or outstanding, up to the checkpoint.
    Settle,
    GoIdle,
    Query {
        from: u16,
        span: u16,
        max_bytes: usize,
    },
}

/// One life of the process.
#[derive(Debug, Clone)]
struct Life {
    actions: Vec<Action>,
    /// It dies after this many changes to the disk, which may be during recovery.
    dies_after: Option<u64>,
    stops_cleanly: bool,
    /// Then the power goes, and these choose what is lost.
    power_loss: Option<Vec<usize>>,
    /// Then someone removes one of the files that can be rebuilt.
    removed: Option<usize>,
}

fn action() -> impl Strategy<Value = Action> {
    let append = (proptest::option::of(0..2i64), 1..4usize, 0..60usize, -1..300i64).prop_map(
        |(producer, records, value_bytes, timestamp_ms)| Action::Append {
            producer,
            records,
            value_bytes,
            timestamp_ms,
        },
    );
    prop_oneof![
        10 => append,
        1 => Just(Action::NewEpoch),
        1 => (1..25i64).prop_map(Action::Truncate),
        8 => proptest::option::weighted(0.15, 0..300u64).prop_map(|free_bytes| Action::Write { free_bytes }),
        4 => Just(Action::Flush),
        2 => Just(Action::Checkpoint),
        3 => Just(Action::Bookmark),
        2 => Just(Action::Settle),
        1 => Just(Action::GoIdle),
        3 => (any::<u16>(), 0..30u16, 0..900usize).prop_map(|(from, span, max_bytes)| Action::Query { from, span, max_bytes }),
    ]
}

fn life() -> impl Strategy<Value = Life> {
    use proptest::option::{of, weighted};
    (
        vec(action(), 0..50),
        weighted(0.4, 0..60u64),
        any::<bool>(),
        of(vec(0..100_000usize, 16)),
        weighted(0.3, 0..1_000usize),
    )
        .prop_map(|(actions, dies_after, stops_cleanly, power_loss, removed)| Life {
            actions,
            dies_after,
            stops_cleanly,
            power_loss,
            removed,
        })
}

struct Model {
    batches: Vec<Batch>,
    epoch: LeaderEpoch,
    /// What must survive the death of the process, and what a loss of power.
    written_end: Offset,
    synced_end: Offset,
}

impl Model {
    fn live(&mut self, machine: &Machine, life: &Life) -> Result<(), StorageError> {
        let (dir, mut log) = machine.try_start()?;
        self.check_recovery(&mut log);
        let (mut writing, mut flushing): (Option<Write>, Option<Flush>) = (None, None);
        for action in &life.actions {
            match *action {
                Action::Append { producer, records, value_bytes, timestamp_ms } => {
                    let mut builder = BatchBuilder::new(timestamp_ms);
                    if let Some(id) = producer {
                        let sequence = self.batches_of(id).next().map_or(0, |last| last.last_sequence() + 1);
                        builder = builder.with_producer(ProducerId(id), ProducerEpoch(0), sequence);
                    }
                    let mut batch = filled(builder, records, value_bytes);
                    batch.stamp(self.end(), self.epoch);
                    if value_bytes % 2 == 0 {
                        let appended = append(&mut log, batch.clone(), self.epoch).unwrap();
                        assert_eq!((appended.first_offset, appended.duplicate), (self.end(), false));
                    } else {
                        log.append_replicated(batch.clone(), NOW_MS).unwrap();
                    }
                    self.batches.push(batch.to_batch());
                }
                Action::NewEpoch => {
                    self.epoch = self.epoch.next();
                    log.begin_epoch(self.epoch);
                }
                Action::Truncate(offsets) => {
                    writing.take().map(|write| finish_write(machine, &mut log, write, None)).transpose()?;
                    flushing.take().map(Flush::run).transpose()?.into_iter().for_each(|it| log.flushed(it));
                    let (end, stale) = ((self.end() - offsets).max(Offset::ZERO), log.synced_end_offset());
                    let kept = self.batches.iter().take_while(|batch| batch.next_offset() <= end).count();
                    let kept_end =
                        self.batches[..kept].last().map_or(Offset::ZERO, |last| last.next_offset());
                    self.synced_end = self.synced_end.min(kept_end);
                    self.written_end = self.written_end.min(kept_end);
                    log = log.truncate(end)?;
                    assert_eq!(log.end_offset(), kept_end);
                    if kept < self.batches.len() {
                        self.check_recovery(&mut log);
                    }
                    checkpoint(&dir, stale)?;
                }
                Action::Write { free_bytes } => {
                    writing = match writing {
                        None => log.take_write(),
                        Some(write) => finish_write(machine, &mut log, write, free_bytes)?,
                    };
                    self.written_end = log.written_end_offset();
                }
                Action::Flush => match flushing.take() {
                    None => flushing = log.take_flush(),
                    Some(flush) => {
                        log.flushed(flush.run()?);
                        self.synced_end = log.synced_end_offset();
                    }
                },
                Action::Checkpoint => checkpoint(&dir, log.synced_end_offset())?,
                Action::Bookmark => log.queue_bookmark(),
                Action::Settle => {
                    writing.take().map(|write| finish_write(machine, &mut log, write, None)).transpose()?;
                    log.take_write().map(|write| finish_write(machine, &mut log, write, None)).transpose()?;
                    self.written_end = log.written_end_offset();
                    flushing.take().map(Flush::run).transpose()?.into_iter().for_each(|it| log.flushed(it));
                    log.take_flush().map(Flush::run).transpose()?.into_iter().for_each(|it| log.flushed(it));
                    self.synced_end = log.synced_end_offset();
                    checkpoint(&dir, self.synced_end)?;
                }
                Action::GoIdle => {
                    log.go_idle();
                    dir.close_idle_files();
                }
                Action::Query { from, span, max_bytes } => {
                    let from = Offset(i64::from(from) % (self.end().0 + 1));
                    self.check_read(&log, from, from + i64::from(span), max_bytes);
                    self.check_times(&log, from + i64::from(span), max_bytes as i64 / 3);
                }
            }
        }
        if life.stops_cleanly {
            writing.map(|write| finish_write(machine, &mut log, write, None)).transpose()?;
            stop(dir, log)?;
            (self.written_end, self.synced_end) = (self.end(), self.end());
        }
        Ok(())
    }

    /// The log is a prefix of what was appended, has all that was promised, and knows its producers and epochs.
    fn check_recovery(&mut self, log: &mut Log) {
        let end = log.end_offset();
        assert!(end >= self.written_end, "the log ends at {end}, before {}", self.written_end);
        self.batches.retain(|batch| batch.base_offset() < end);
        assert_eq!((end, &contents(log)), (self.end(), &self.batches));
        self.written_end = end;

        for batch in &self.batches {
            assert_eq!(log.epoch_for_offset(batch.base_offset()), Some(batch.leader_epoch()));
        }
        assert_eq!(log.latest_epoch(), self.batches.last().map(|batch| batch.leader_epoch()));
        assert_eq!(log.producers().len(), (0..2).filter(|&id| self.batches_of(id).next().is_some()).count());
        for id in 0..2 {
            for sent in self.batches_of(id).take(5) {
                let builder = BatchBuilder::new(0).with_producer(
                    ProducerId(id),
                    ProducerEpoch(0),
                    sent.base_sequence(),
                );
                let again =
                    append(log, filled(builder, sent.record_count() as usize, 0), self.epoch).unwrap();
                assert_eq!((again.first_offset, again.duplicate), (sent.base_offset(), true));
            }
        }
    }

    fn check_read(&self, log: &Log, from: Offset, below: Offset, max_bytes: usize) {
        let mut size_bytes = 0;
        let fitting =
            self.visible(below).skip_while(|batch| batch.last_offset() < from).take_while(|batch| {
                let is_first = size_bytes == 0;
                size_bytes += batch.size_bytes();
                is_first || size_bytes <= max_bytes
            });
        let expected: Vec<Batch> = fitting.cloned().collect();
        let Some(region) = region(log, from, below, max_bytes).unwrap() else {
            return assert_eq!(expected, []);
        };
        let found = batches_in(&region);
        assert!(expected.starts_with(&found), "{found:?} is not how {expected:?} begins");
        assert_eq!(region.next_offset(), found[found.len() - 1].next_offset());
        let ends_its_segment = region.position() + region.len() as u64 == region.file().size_bytes().unwrap();
        assert!(found == expected || ends_its_segment, "{found:?} stops short of {expected:?}");
    }

    fn check_times(&self, log: &Log, below: Offset, time_ms: i64) {
        // A high watermark lies between two batches.
        let below = self.visible(below).last().map_or(Offset::ZERO, |batch| batch.next_offset());
        let max_ms = self.visible(below).map(|batch| batch.max_timestamp_ms()).fold(0, i64::max);
        for (query, least_ms) in [(TimeQuery::AtOrAfter(time_ms), time_ms), (TimeQuery::Max, max_ms)] {
            let expected =
                self.visible(below).find(|batch| batch.max_timestamp_ms() >= least_ms).map(|batch| {
                    TimedOffset {
                        offset: batch.base_offset(),
                        timestamp_ms: batch.max_timestamp_ms(),
                        epoch: Some(batch.leader_epoch()),
                    }
                });
            assert_eq!(log.find_time(query, below).run().unwrap(), expected, "{query:?} below {below}");
        }
    }

    fn end(&self) -> Offset {
        self.batches.last().map_or(Offset::ZERO, |batch| batch.next_offset())
    }

    fn visible(&self, below: Offset) -> impl Iterator<Item = &Batch> {
        self.batches.iter().take_while(move |batch| batch.next_offset() <= below.min(self.written_end))
    }

    /// Newest first.
    fn batches_of(&self, id: i64) -> impl Iterator<Item = &Batch> {
        self.batches.iter().rev().filter(move |batch| batch.producer_id() == Some(ProducerId(id)))
    }
}

/// Gives the write back if the disk was full.
fn finish_write(
    machine: &Machine,
    log: &mut Log,
    mut write: Write,
    free_bytes: Option<u64>,
) -> Result<Option<Write>, StorageError> {
    machine.disk.set_free_bytes(free_bytes);
    let outcome = write.run();
    machine.disk.set_free_bytes(None);
    match outcome {
        Err(error) if error.is_disk_full() => return Ok(Some(write)),
        outcome => outcome?,
    }
    log.complete(write);
    Ok(None)
}

/// Kafka takes the indexes of a segment below the recovery point as they are, unless the offset index is missing.
fn check_kafka_may_trust_the_indexes(machine: &Machine) {
    let dir = machine.dir().unwrap();
    if dir.found().is_empty() {
        return;
    }
    let (hints, (folder, _)) = (dir.recovery_hints(&name()), dir.claim(&name(), TOPIC_ID).unwrap());
    let present = machine.files("index");
    for pair in machine.segment_bases().windows(2).filter(|pair| Offset(pair[1]) <= hints.recovery_point) {
        let (offsets, times) = (at(pair[0], "index"), at(pair[0], "timeindex"));
        if present.contains(&offsets) && present.contains(&times) {
            let mut whole =
                Segment::scan(&folder, Offset(pair[0]), NO_BOUND, machine.config.index_interval_bytes)
                    .unwrap()
                    .segment;
            whole.index_max_time();
            assert_eq!(machine.read(&offsets), whole.offsets.hand_over().1);
            // A clean stop adds entries that a rebuild would not, so only the last one is certain.
            assert_eq!(machine.read(&times).last_chunk::<12>(), whole.times.hand_over().1.last_chunk());
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 600, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_crash_loses_what_was_promised_or_invents_anything(lives in vec(life(), 1..6)) {
        let machine = Machine::new(LogConfig { segment_bytes: 700, segment_ms: 250, index_interval_bytes: 120, ..LogConfig::default() });
        let mut model = Model { batches: Vec::new(), epoch: EPOCH, written_end: Offset::ZERO, synced_end: Offset::ZERO };
        for life in &lives {
            machine.disk.fail_after(life.dies_after);
            if let Err(error) = model.live(&machine, life) {
                prop_assert!(error.to_string().contains("the disk has stopped"), "{error}");
            }
            machine.disk.fail_after(None);
            if let Some(choices) = &life.power_loss {
                let mut choices = choices.iter().cycle();
                machine.disk.lose_power(|bound| choices.next().unwrap() % bound);
                model.written_end = model.synced_end;
            }
            check_kafka_may_trust_the_indexes(&machine);
            if let (Some(nth), Ok(files)) = (life.removed, machine.disk.list(&machine.path(""))) {
                let rebuildable: Vec<_> = files.iter().filter(|file| !file.name.ends_with(".log")).collect();
                if let Some(file) = rebuildable.get(nth % rebuildable.len().max(1)) {
                    machine.remove(&file.name);
                }
            }
        }
        model.check_recovery(&mut machine.start().1);
    }
}
