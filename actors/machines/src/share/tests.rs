use std::ops::Range;

use klamm_protocol::messages::share_fetch::AcknowledgementBatch;
use klamm_protocol::messages::share_state::Write;
use klamm_protocol::{KafkaError, Offset, TopicId};

use super::*;
use crate::shard::{Caller, Entry, Ledger};

const RULES: Rules =
    Rules { lock_ms: 1000, max_deliveries: 3, max_in_flight: 100, may_renew: true, has_dead_letters: false };
const ACCEPT: i8 = 1;
const RELEASE: i8 = 2;
const REJECT: i8 = 3;
const RENEW: i8 = 4;

/// A share partition over a log of a thousand records, in batches of ten.
struct Script {
    partition: SharePartition,
    log: Vec<BatchSpan>,
    rules: Rules,
    now_ms: i64,
}

impl Script {
    fn new(rules: Rules) -> Self {
        let log = (0..100)
            .map(|nth| BatchSpan { offsets: nth * 10..nth * 10 + 10, is_deliverable: true })
            .collect();
        Self { partition: SharePartition::load(0, true, &[]), log, rules, now_ms: 0 }
    }

    /// Each run, with its delivery count.
    fn fetch(&mut self, member: &str, max_records: i64, is_exact: bool) -> Vec<(Range<i64>, i16)> {
        let Some(from) = self.partition.next_offset(&self.rules) else { return Vec::new() };
        let batches = &self.log[self.log.partition_point(|batch| batch.offsets.end <= from)..];
        let appetite = Appetite { member: member.into(), max_records, is_exact, run_records: 500 };
        let runs = self.partition.acquire(from, batches, &appetite, self.now_ms, &self.rules);
        runs.into_iter().map(|run| (run.first_offset..run.last_offset + 1, run.delivery_count)).collect()
    }

    fn acknowledge(&mut self, member: &str, offsets: Range<i64>, types: &[i8]) -> Result<(), KafkaError> {
        let batch = AcknowledgementBatch {
            first_offset: offsets.start,
            last_offset: offsets.end - 1,
            acknowledge_types: types.into(),
        };
        let batches = [batch];
        let outcome = check_acknowledgements(&batches, true)
            .and_then(|()| self.partition.acknowledge(member, &batches, self.now_ms, &self.rules));
        outcome.map_err(|refusal| refusal.error)
    }

    fn wait(&mut self, ms: i64) {
        self.now_ms += ms;
        if self.partition.next_expiry_ms().is_some_and(|at_ms| at_ms <= self.now_ms) {
            self.partition.expire(self.now_ms, &self.rules);
        }
    }
}

fn batch(offsets: Range<i64>, delivery_state: i8, delivery_count: i16) -> StateBatch {
    StateBatch { first_offset: offsets.start, last_offset: offsets.end - 1, delivery_state, delivery_count }
}

#[test]
fn a_fetch_gets_whole_batches_unless_it_asks_for_an_exact_number() {
    let mut script = Script::new(RULES);
    assert_eq!(script.fetch("a", 15, false), [(0..20, 1)]);
    assert_eq!(script.fetch("b", 15, true), [(20..35, 1)]);
    assert_eq!(script.fetch("a", 1, false), [(35..40, 1)]);
}

#[test]
fn no_more_are_in_flight_than_the_cap_until_the_first_are_done_with() {
    let mut script = Script::new(RULES);
    assert_eq!(script.fetch("a", 500, false), [(0..100, 1)]);
    script.acknowledge("a", 1..100, &[ACCEPT]).unwrap();
    assert_eq!(script.fetch("b", 500, false), []);
    script.acknowledge("a", 0..1, &[RELEASE]).unwrap();
    assert_eq!(script.fetch("b", 500, false), [(0..1, 2)]);
    script.acknowledge("b", 0..1, &[ACCEPT]).unwrap();
    assert_eq!(script.fetch("b", 500, false), [(100..200, 1)]);
}

#[test]
fn an_acknowledgement_that_is_wrong_in_any_part_changes_nothing() {
    let mut script = Script::new(RULES);
    script.fetch("a", 10, false);
    script.fetch("b", 10, false);
    assert_eq!(script.acknowledge("a", 0..11, &[ACCEPT]), Err(KafkaError::InvalidRecordState));
    assert_eq!(script.acknowledge("b", 10..21, &[ACCEPT]), Err(KafkaError::InvalidRequest));
    assert_eq!(script.acknowledge("a", 0..3, &[ACCEPT, ACCEPT]), Err(KafkaError::InvalidRequest));
    assert_eq!(script.acknowledge("a", 0..3, &[5]), Err(KafkaError::InvalidRequest));
    assert_eq!(script.partition.take_progress(), None);
}

#[test]
fn a_lock_ends_on_time_unless_it_is_renewed_or_its_session_ends_first() {
    let mut script = Script::new(RULES);
    script.fetch("a", 10, false);
    script.wait(999);
    script.acknowledge("a", 0..4, &[RENEW]).unwrap();
    script.wait(1);
    assert_eq!(script.acknowledge("a", 4..5, &[ACCEPT]), Err(KafkaError::InvalidRecordState));
    assert_eq!(script.fetch("b", 6, true), [(4..10, 2)]);
    script.partition.release("a", &RULES);
    assert_eq!(script.fetch("b", 4, true), [(0..4, 2)]);
}

#[test]
fn records_that_keep_coming_back_have_their_last_chance_alone_and_are_then_archived() {
    let mut script = Script::new(RULES);
    for count in 1..=2 {
        assert_eq!(script.fetch("a", 10, false), [(0..10, count)]);
        script.wait(1000);
    }
    assert_eq!(script.fetch("a", 10, false), [(0..1, 3)]);
    script.wait(1000);
    assert_eq!(
        script.partition.take_progress(),
        Some(Progress { start: 1, completed: 0, batches: vec![batch(1..10, AVAILABLE, 2)] })
    );
}

#[test]
fn a_rejected_record_waits_until_that_is_stored_and_then_for_its_dead_letter() {
    let mut script = Script::new(Rules { has_dead_letters: true, ..RULES });
    script.fetch("a", 10, false);
    script.acknowledge("a", 0..3, &[ACCEPT, REJECT, ACCEPT]).unwrap();
    assert_eq!(script.partition.dead_letters(10), None);
    let Progress { start, completed, batches } = script.partition.take_progress().unwrap();
    assert_eq!(
        (start, completed, &batches[..]),
        (1, 1, &[batch(1..2, ARCHIVING, 1), batch(2..3, ACKNOWLEDGED, 1)][..])
    );

    let mut reloaded = SharePartition::load(start, true, &batches);
    let letters = reloaded.dead_letters(10).unwrap();
    assert_eq!(letters, DeadLetters { offsets: 1..2, deliveries: 1, cause: None });
    reloaded.note_sent(letters);
    assert_eq!(reloaded.take_progress().unwrap().start, 3);
}

#[test]
fn a_record_that_is_rejected_at_its_last_delivery_counts_as_rejected() {
    for (verdict, cause) in [(REJECT, Cause::Rejected), (RELEASE, Cause::Exhausted)] {
        let mut script = Script::new(Rules { has_dead_letters: true, max_deliveries: 1, ..RULES });
        script.fetch("a", 10, false);
        script.acknowledge("a", 0..1, &[verdict]).unwrap();
        script.partition.take_progress();
        assert_eq!(script.partition.dead_letters(10).unwrap().cause, Some(cause));
    }
}

#[test]
fn what_compaction_and_retention_removed_is_skipped_however_much_it_is() {
    const FAR: i64 = 1 << 40;
    let mut script = Script::new(RULES);
    script.log = [(5..10, true), (10..20, false), (FAR..FAR + 2, true)]
        .map(|(offsets, is_deliverable)| BatchSpan { offsets, is_deliverable })
        .into();
    assert_eq!(script.fetch("a", 50, false), [(5..10, 1)]);
    script.acknowledge("a", 5..10, &[ACCEPT]).unwrap();
    assert_eq!(script.fetch("a", 50, false), [(FAR..FAR + 2, 1)]);
    script.partition.skip_to(FAR + 9);
    script.acknowledge("a", FAR..FAR + 2, &[ACCEPT]).unwrap();
    assert_eq!(script.partition.next_offset(&RULES), Some(FAR + 9));
}

/// A coordinator's state, with the ledger of its log.
struct Coordinator {
    state: ShareState,
    ledger: Ledger,
}

fn key() -> ShareKey {
    ShareKey {
        group: FullName::new("a:b"),
        partition: PartitionId { topic: TopicId(uuid::Uuid::from_u128(9)), index: 2 },
    }
}

impl Coordinator {
    fn new() -> Self {
        let mut coordinator = Self { state: ShareState::new(key()), ledger: Ledger::new(Some(is_update)) };
        coordinator.ask(StateRequest::Initialize { state_epoch: 2, start_offset: 0 }).unwrap();
        coordinator
    }

    fn ask(&mut self, request: StateRequest) -> Result<StateAnswer, KafkaError> {
        self.state.request(Caller(0), request);
        let mut effect = self.state.advance(3, 0).pop();
        if let Some(Effect::Append(change)) = effect {
            assert_eq!(identify(change.key.clone()).unwrap().unwrap().0, key().name());
            let entry = Entry { offset: self.ledger.end_offset(), transaction: None, change };
            self.ledger.apply(&key().name(), entry.clone());
            effect = self.state.committed(vec![entry]).unwrap();
        }
        let Some(Effect::Reply(_, reply)) = effect else { panic!("no reply") };
        reply
    }

    fn write(&mut self, leader_epoch: i32, progress: Progress) -> Result<StateAnswer, KafkaError> {
        let Progress { start, completed, batches } = progress;
        let write = Write {
            partition: 2,
            state_epoch: 2,
            leader_epoch,
            start_offset: start,
            delivery_complete_count: completed,
            state_batches: batches,
        };
        self.ask(StateRequest::Write(write))
    }

    fn restart(&mut self) {
        self.state = ShareState::new(key());
        self.state.committed(self.ledger.seed(&key().name())).unwrap();
    }
}

#[test]
fn a_later_leader_or_state_fences_the_earlier() {
    let (mut coordinator, nothing) =
        (Coordinator::new(), Progress { start: 5, completed: 0, batches: Vec::new() });
    coordinator.ask(StateRequest::Read { leader_epoch: 4 }).unwrap();
    coordinator.restart();
    assert_eq!(coordinator.write(3, nothing.clone()), Err(KafkaError::FencedLeaderEpoch));
    coordinator.ask(StateRequest::Initialize { state_epoch: 3, start_offset: 1 }).unwrap();
    assert_eq!(coordinator.write(4, nothing.clone()), Err(KafkaError::FencedStateEpoch));
    assert_eq!(coordinator.ask(StateRequest::Delete), Ok(None));
    assert_eq!(
        (coordinator.write(4, nothing), coordinator.ledger.owner_count()),
        (Err(KafkaError::InvalidRequest), 0)
    );
    assert_eq!(ShareKey::parse(&key().name()), Some(key()));
}

#[test]
fn a_snapshot_frees_the_log_before_it_and_an_idle_state_gets_one_only_while_that_helps() {
    let mut coordinator = Coordinator::new();
    let firsts = (1..=5).map(|start| {
        coordinator.write(0, Progress { start, completed: 0, batches: Vec::new() }).unwrap();
        coordinator.ledger.first_needed_offset()
    });
    assert_eq!(firsts.collect::<Vec<_>>(), [0, 0, 0, 4, 4].map(Offset));
    assert_eq!(
        [99, 100].map(|now_ms| is_cold(&key().name(), &coordinator.ledger, 100, now_ms)),
        [false, true]
    );
    coordinator.ask(StateRequest::Refresh).unwrap();
    assert!(!is_cold(&key().name(), &coordinator.ledger, 100, 1000));
}

#[test]
fn through_any_restarts_a_stored_acceptance_is_never_delivered_again_and_every_record_ends() {
    for seed in 0..100 {
        let (mut random, mut script, mut coordinator) =
            (fastrand::Rng::with_seed(seed), Script::new(RULES), Coordinator::new());
        script.log.truncate(20);
        let (mut accepted, mut unstored, mut start) = (Vec::new(), Vec::new(), 0);
        for _ in 0..2000 {
            for offset in script
                .fetch("a", random.i64(1..30), random.bool())
                .into_iter()
                .flat_map(|(offsets, _)| offsets)
            {
                assert!(!accepted.contains(&offset), "seed {seed}");
                if let Some(&kind) = [ACCEPT, ACCEPT, RELEASE, REJECT].get(random.usize(..5)) {
                    script.acknowledge("a", offset..offset + 1, &[kind]).unwrap();
                    unstored.extend((kind == ACCEPT).then_some(offset));
                }
            }
            script.wait(400);
            if random.u8(..5) == 0 {
                coordinator.restart();
                let stored = coordinator.ask(StateRequest::Read { leader_epoch: 0 }).unwrap().unwrap();
                (script.partition, unstored) =
                    (SharePartition::load(stored.start_offset, true, &stored.state_batches), Vec::new());
            } else if let Some(progress) = script.partition.take_progress() {
                start = coordinator.write(0, progress).unwrap().unwrap().start_offset;
                accepted.append(&mut unstored);
            }
        }
        assert_eq!(start, 200, "seed {seed}");
    }
}
