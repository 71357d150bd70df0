//! Random histories of writes, transactions, cleanings and crashes, held against a plain map.

use std::collections::BTreeMap;

use klamm_protocol::batch::Codec;
use proptest::collection::vec;
use proptest::option::{of, weighted};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::keyed::*;
use super::*;

const PRODUCERS: usize = 3;

#[derive(Debug, Clone)]
enum Action {
    /// A producer writes only in transactions.
    Write {
        producer: Option<usize>,
        content: Vec<Pair>,
        codec: Codec,
    },
    End {
        producer: usize,
        commits: bool,
    },
    Roll,
    Wait(i64),
    ExpireProducers,
    Checkpoint,
    Bookmark,
    /// With a crash the process dies after that many changes to the disk, and the choices say what else is lost.
    Clean {
        limits: CleaningLimits,
        crash: Option<(u64, Option<Vec<usize>>)>,
    },
}

fn action() -> impl Strategy<Value = Action> {
    let codecs = select(&[Codec::None, Codec::None, Codec::Gzip, Codec::Snappy, Codec::Lz4, Codec::Zstd][..]);
    let content = vec((0..12_u16, weighted(0.8, any::<u16>())), 1..5);
    let limits = (select(&[0, 230, 1 << 20][..]), select(&[1, 200, 1 << 20][..]))
        .prop_map(|(key_bytes, step_bytes)| CleaningLimits { key_bytes, step_bytes, ..ROOMY });
    let crash = weighted(0.4, (0..120_u64, of(vec(0..100_000_usize, 16))));
    prop_oneof![
        12 => (of(0..PRODUCERS), content, codecs)
            .prop_map(|(producer, content, codec)| Action::Write { producer, content, codec }),
        8 => (0..PRODUCERS, any::<bool>()).prop_map(|(producer, commits)| Action::End { producer, commits }),
        3 => Just(Action::Roll),
        2 => (0..2 * DELETE_RETENTION_MS).prop_map(Action::Wait),
        1 => Just(Action::ExpireProducers),
        1 => Just(Action::Checkpoint),
        2 => Just(Action::Bookmark),
        3 => (limits, crash).prop_map(|(limits, crash)| Action::Clean { limits, crash }),
    ]
}

#[derive(Default)]
struct Model {
    /// Every record that is not aborted, by offset, each with the time of its writing.
    records: BTreeMap<i64, (Pair, i64)>,
    /// The offsets in each producer's open transaction.
    open: [Vec<i64>; PRODUCERS],
    sequences: [i32; PRODUCERS],
    now_ms: i64,
}

impl Model {
    fn write(&mut self, log: &mut Log, producer: Option<usize>, content: &[Pair], codec: Codec) {
        let offsets = log.end_offset().0..log.end_offset().0 + content.len() as i64;
        self.records.extend(offsets.clone().zip(content.iter().map(|&pair| (pair, self.now_ms))));
        let batch = producer.map_or(plain(content), |nth| {
            if !log.remembers_batches_of(ProducerId(nth as i64)) {
                self.sequences[nth] = 0;
            }
            self.open[nth].extend(offsets);
            self.sequences[nth] += content.len() as i32;
            transactional(nth as i64, self.sequences[nth] - content.len() as i32, content)
        });
        store(log, [compressed(batch, codec)]);
    }

    fn end(&mut self, log: &mut Log, producer: usize, commits: bool) {
        end_transaction(log, producer as i64, commits);
        let own = std::mem::take(&mut self.open[producer]);
        self.records.retain(|offset, _| commits || !own.contains(offset));
    }

    /// The latest decided record of each key.
    fn latest(&self) -> BTreeMap<u16, Placed> {
        let stable_end = self.open.iter().flatten().min().unwrap_or(&i64::MAX);
        let decided = self.records.range(..stable_end);
        decided.map(|(&offset, &((key, value), _))| (key, (offset, key, value))).collect()
    }

    fn check(&self, log: &mut Log, max_bytes: usize) {
        let seen = committed(log, max_bytes);
        assert!(seen.is_sorted_by(|a, b| a.0 < b.0));
        for &(offset, key, value) in &seen {
            assert_eq!(self.records.get(&offset).map(|it| it.0), Some((key, value)), "at {offset}");
        }
        let mut found: BTreeMap<u16, Placed> = seen.into_iter().map(|it| (it.1, it)).collect();
        for (key, latest) in self.latest() {
            let may_be_gone =
                latest.2.is_none() && self.records[&latest.0].1 + DELETE_RETENTION_MS <= self.now_ms;
            assert_eq!(found.remove(&key).or(may_be_gone.then_some(latest)), Some(latest));
        }
        assert_eq!(found, BTreeMap::new());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_compacted_log_reads_as_a_plain_map_and_in_the_end_holds_nothing_else(actions in vec(action(), 0..90)) {
        let (machine, mut model) = (Machine::new(compacting()), Model { now_ms: NOW_MS, ..Model::default() });
        let (mut dir, mut log) = machine.start();
        for action in actions {
            match action {
                Action::Write { producer, content, codec } => model.write(&mut log, producer, &content, codec),
                Action::End { producer, commits } => model.end(&mut log, producer, commits),
                Action::Roll => seal(&mut log),
                Action::Wait(ms) => model.now_ms += ms,
                Action::ExpireProducers => log.expire_producers(model.now_ms + 1, 0),
                Action::Checkpoint => checkpoint(&dir, log.synced_end_offset()).unwrap(),
                Action::Bookmark => bookmark(&dir, &mut log),
                Action::Clean { limits, crash } => {
                    flush(&mut log);
                    machine.disk.fail_after(crash.as_ref().map(|(changes, _)| *changes));
                    let outcome = try_clean(&mut log, limits, model.now_ms);
                    machine.disk.fail_after(None);
                    prop_assert!(outcome.is_ok() || crash.is_some(), "{outcome:?}");
                    if let Some((_, power_loss)) = crash {
                        drop((dir, log));
                        if let Some(choices) = power_loss {
                            let mut choices = choices.iter().cycle();
                            machine.disk.lose_power(|bound| choices.next().unwrap() % bound);
                        }
                        (dir, log) = machine.start();
                    }
                    [1, 1000].into_iter().for_each(|max_bytes| model.check(&mut log, max_bytes));
                }
            }
        }

        (0..PRODUCERS).for_each(|producer| model.end(&mut log, producer, producer % 2 == 0));
        seal(&mut log);
        // Segments merge, their last headers go, and then those batches' markers, each in a pass of its own.
        for _ in 0..8 {
            clean(&mut log, model.now_ms);
            model.check(&mut log, 1000);
            model.now_ms += DELETE_RETENTION_MS;
        }
        let mut values: Vec<Placed> = model.latest().into_values().filter(|it| it.2.is_some()).collect();
        values.sort_unstable();
        prop_assert_eq!(uncommitted(&log), values);
        let batches = contents(&log);
        let with_data = batches.iter().filter(|batch| batch.is_transactional() && !batch.is_control());
        prop_assert!(marker_offsets(&log).len() <= with_data.count());
    }
}
