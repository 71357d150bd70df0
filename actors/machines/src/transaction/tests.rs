use std::collections::HashMap;

use klamm_protocol::KafkaError::*;
use klamm_protocol::{Offset, ProducerEpoch};

use super::Protocol::{Classic, Raising};
use super::*;

const TIMEOUT_MS: i32 = 10_000;

/// A transactional id with a log that commits at once, and partitions that take markers when they are told to.
struct Script {
    machine: Transaction,
    context: Context,
    stored: Vec<Entry>,
    markers: Vec<(Marker, usize)>,
    replies: HashMap<Caller, Reply>,
    callers: u64,
    ids: i64,
    log_refuses: bool,
}

fn partition(index: i32) -> TopicPartition {
    TopicPartition { topic: FullName::new("orders"), index }
}

fn producer(id: i64, epoch: i16) -> Producer {
    Producer { id: ProducerId(id), epoch: ProducerEpoch(epoch) }
}

fn add(producer: Producer, index: i32, protocol: Protocol) -> Request {
    Request::Add { producer, partitions: vec![partition(index)], protocol }
}

impl Script {
    /// Its producer is 1, in epoch 0.
    fn new(transaction_version: i16) -> Self {
        let mut script = Self {
            machine: Transaction::new(FullName::new("t"), LeaderEpoch(7)),
            context: Context {
                now_ms: 1_700_000_000_000,
                steady_ms: 0,
                transaction_version,
                is_replicated: true,
            },
            stored: Vec::new(),
            markers: Vec::new(),
            replies: HashMap::new(),
            callers: 0,
            ids: 0,
            log_refuses: false,
        };
        assert_eq!(script.init(None), Ok(Answer::Producer(producer(1, 0))));
        script
    }

    fn perform(&mut self, effects: Vec<Effect>) {
        for effect in effects {
            let more = match effect {
                Effect::Append(_) if self.log_refuses => {
                    self.machine.refused(CoordinatorNotAvailable, self.context)
                }
                Effect::Append(change) => {
                    self.stored = vec![Entry { offset: Offset::ZERO, transaction: None, change }];
                    self.machine.committed(self.stored.clone(), self.context).unwrap()
                }
                Effect::Allocate => {
                    self.ids += 1;
                    self.machine.allocated(Some(ProducerId(self.ids)), self.context)
                }
                Effect::Reply(caller, reply) => {
                    self.replies.insert(caller, reply).map_or(vec![], |_| panic!("twice"))
                }
                Effect::Mark(marker, partitions) => {
                    self.markers.push((marker, partitions.len()));
                    vec![]
                }
                Effect::Report(_) => vec![],
            };
            self.perform(more);
        }
    }

    fn send(&mut self, request: Request) -> Caller {
        self.callers += 1;
        let effects = self.machine.request(Caller(self.callers), request, self.context);
        self.perform(effects);
        Caller(self.callers)
    }

    fn ask(&mut self, request: Request) -> Reply {
        let caller = self.send(request);
        if !self.replies.contains_key(&caller) {
            self.wait(COMPLETION_PATIENCE_MS);
        }
        self.replies[&caller].clone()
    }

    fn init(&mut self, known: Option<Producer>) -> Reply {
        self.ask(Request::Init { timeout_ms: TIMEOUT_MS, known })
    }

    fn end(&mut self, producer: Producer, commits: bool, protocol: Protocol) -> Reply {
        self.ask(Request::End { producer, commits, protocol })
    }

    fn wait(&mut self, ms: i64) {
        (self.context.now_ms, self.context.steady_ms) =
            (self.context.now_ms + ms, self.context.steady_ms + ms);
        if self.machine.next_deadline_ms(self.context).is_some_and(|due_ms| due_ms <= self.context.steady_ms)
        {
            let effects = self.machine.tick(self.context);
            self.perform(effects);
        }
    }

    /// Gives the marker's epoch, and whether it commits.
    fn write_markers(&mut self) -> (i16, bool) {
        let (marker, _) = self.markers.pop().expect("a marker is under way");
        let effects = self.machine.marked(self.context);
        self.perform(effects);
        (marker.epoch.0, marker.commits)
    }

    fn restart(&mut self) {
        (self.machine, self.markers) = (Transaction::new(FullName::new("t"), LeaderEpoch(8)), Vec::new());
        let effects = self.machine.restore(self.stored.clone(), self.context).unwrap();
        self.perform(effects);
    }

    fn state(&self) -> &'static str {
        self.machine.standing().unwrap().state.name()
    }

    fn skip_to_epoch(&mut self, epoch: i16) {
        let standing = Standing { producer: producer(1, epoch), ..self.machine.standing().unwrap().clone() };
        self.stored[0].change.value = Some(standing.encode(2).unwrap());
        self.restart();
    }
}

#[test]
fn a_classic_commit_keeps_its_epoch_and_can_be_repeated_but_not_contradicted() {
    let (mut script, own) = (Script::new(0), producer(1, 0));
    assert_eq!(script.end(own, true, Classic), Err(InvalidTxnState));
    script.ask(add(own, 0, Classic)).unwrap();
    let verify = Request::Verify { producer: own, partitions: vec![partition(0), partition(1)] };
    assert_eq!(script.ask(verify.clone()), Ok(Answer::Verified(vec![true, false])));
    assert_eq!(script.end(own, true, Classic), Ok(Answer::Done));
    assert_eq!(script.end(own, true, Classic), Err(ConcurrentTransactions));
    assert_eq!(script.ask(verify), Err(ConcurrentTransactions));
    assert_eq!(script.write_markers(), (0, true));
    assert_eq!(script.end(own, true, Classic), Ok(Answer::Done));
    assert_eq!(script.end(own, false, Classic), Err(InvalidTxnState));
    assert!(script.machine.is_idle());
}

#[test]
fn an_end_that_is_delayed_until_the_next_transaction_is_fenced_under_version_2() {
    let (mut script, first, second) = (Script::new(2), producer(1, 0), producer(1, 1));
    script.ask(add(first, 0, Raising)).unwrap();
    assert_eq!(script.end(first, true, Raising), Ok(Answer::Producer(second)));
    assert_eq!(script.write_markers(), (1, true));
    assert_eq!(script.end(first, true, Raising), Ok(Answer::Producer(second)));
    script.ask(add(second, 0, Raising)).unwrap();
    assert_eq!(script.end(first, true, Raising), Err(ProducerFenced));
    assert_eq!(script.state(), "Ongoing");
}

#[test]
fn the_last_epoch_rotates_the_producer_id_and_a_retry_still_succeeds_after_a_restart() {
    let (mut script, last) = (Script::new(2), producer(1, 32_766));
    script.skip_to_epoch(32_766);
    script.ask(add(last, 0, Raising)).unwrap();
    assert_eq!(script.end(last, true, Raising), Ok(Answer::Producer(producer(2, 0))));
    script.restart();
    assert_eq!(script.write_markers(), (32_767, true));
    script.restart();
    assert_eq!(script.end(last, true, Raising), Ok(Answer::Producer(producer(2, 0))));
}

#[test]
fn a_new_producer_past_the_last_epoch_gets_a_new_id() {
    let mut script = Script::new(0);
    script.skip_to_epoch(32_766);
    for _ in 0..2 {
        assert_eq!(script.init(Some(producer(1, 32_766))), Ok(Answer::Producer(producer(2, 0))));
    }
}

#[test]
fn a_new_producer_aborts_what_the_last_left_open_and_fences_it() {
    for (version, protocol) in [(0, Classic), (2, Raising)] {
        let (mut script, zombie) = (Script::new(version), producer(1, 0));
        script.ask(add(zombie, 0, protocol)).unwrap();
        assert_eq!(script.init(None), Err(ConcurrentTransactions));
        assert_eq!(script.write_markers(), (1, false));
        assert_eq!(script.init(None), Ok(Answer::Producer(producer(1, 2))));
        script.ask(add(producer(1, 2), 0, protocol)).unwrap();
        assert_eq!(script.ask(add(zombie, 1, protocol)), Err(ProducerFenced));
        assert_eq!(script.end(zombie, true, protocol), Err(ProducerFenced));
        assert_eq!(script.init(Some(zombie)), Err(ProducerFenced));
        assert_eq!(script.state(), "Ongoing");
    }
}

#[test]
fn an_overdue_transaction_is_aborted_by_whichever_coordinator_has_it_then() {
    let mut script = Script::new(2);
    script.ask(add(producer(1, 0), 0, Raising)).unwrap();
    script.wait(i64::from(TIMEOUT_MS) - 1);
    script.restart();
    assert_eq!(script.state(), "Ongoing");
    script.wait(1);
    assert_eq!(script.markers[0].0.coordinator_epoch, LeaderEpoch(8));
    assert_eq!(script.write_markers(), (1, false));
    assert_eq!(script.end(producer(1, 0), true, Raising), Err(InvalidTxnState));
    assert_eq!(script.end(producer(1, 0), false, Raising), Ok(Answer::Producer(producer(1, 1))));
}

#[test]
fn additions_that_wait_for_the_last_markers_share_one_record() {
    let mut script = Script::new(2);
    script.ask(add(producer(1, 0), 0, Raising)).unwrap();
    script.end(producer(1, 0), true, Raising).unwrap();
    let callers = [1, 2, 3].map(|index| script.send(add(producer(1, 1), index, Raising)));
    let effects = script.machine.marked(script.context);
    let [Effect::Append(change)] = &effects[..] else { panic!("{effects:?}") };
    let complete = vec![Entry { offset: Offset::ZERO, transaction: None, change: change.clone() }];
    let effects = script.machine.committed(complete, script.context).unwrap();
    let [Effect::Report(_), Effect::Append(change)] = &effects[..] else { panic!("{effects:?}") };
    assert_eq!(Standing::decode(change.value.clone().unwrap()).unwrap().partitions.len(), 3);
    script.perform(effects);
    assert_eq!(callers.map(|caller| script.replies[&caller].is_ok()), [true; 3]);
}

#[test]
fn a_coordinator_that_cannot_commit_fails_no_producer_that_may_have_gone_on_without_it() {
    let (own, later, rotated) = (producer(1, 1), producer(1, 2), producer(2, 0));
    let end = |producer, protocol| Request::End { producer, commits: true, protocol };
    let verify = Request::Verify { producer: own, partitions: vec![partition(0)] };
    for (request, refusal) in [
        (end(own, Raising), Err(InvalidTxnState)),
        (end(own, Classic), Err(InvalidTxnState)),
        (end(later, Raising), Err(ProducerFenced)),
        (add(later, 0, Raising), Err(ProducerFenced)),
        (add(rotated, 0, Raising), Err(InvalidProducerIdMapping)),
        (Request::Init { timeout_ms: TIMEOUT_MS, known: Some(later) }, Err(ProducerFenced)),
        (verify, Ok(Answer::Verified(vec![false]))),
    ] {
        let mut script = Script::new(2);
        script.init(None).unwrap();
        let stored = script.stored[0].change.clone();
        script.log_refuses = true;
        assert_eq!(script.ask(request.clone()), Err(CoordinatorNotAvailable));
        assert_eq!(script.ask(add(producer(1, 0), 0, Raising)), Err(ProducerFenced));
        script.log_refuses = false;
        assert_eq!((script.ask(request), &script.stored[0].change), (refusal, &stored));
    }
}

#[test]
fn a_coordinator_that_cannot_commit_takes_no_classic_end_for_a_retry() {
    for commits in [true, false] {
        let mut script = Script::new(1);
        script.ask(add(producer(1, 0), 0, Classic)).unwrap();
        script.end(producer(1, 0), commits, Classic).unwrap();
        script.write_markers();
        let stored = script.stored[0].change.clone();
        script.log_refuses = true;
        assert_eq!(script.end(producer(1, 0), commits, Classic), Err(CoordinatorNotAvailable));
        script.log_refuses = false;
        assert_eq!(script.end(producer(1, 0), commits, Classic), Ok(Answer::Done));
        assert_eq!((&script.stored[0].change, script.markers.len()), (&stored, 0));
    }
}

#[test]
fn the_next_transaction_cannot_be_refused_while_the_last_is_prepared() {
    let mut script = Script::new(2);
    script.ask(add(producer(1, 0), 0, Raising)).unwrap();
    script.end(producer(1, 0), true, Raising).unwrap();
    assert_eq!(script.end(producer(1, 1), true, Raising), Err(ConcurrentTransactions));
    assert_eq!((script.write_markers(), script.markers.len()), ((1, true), 0));
    assert_eq!(script.end(producer(1, 1), true, Raising), Err(InvalidTxnState));
}

#[test]
fn an_addition_does_not_share_the_record_of_one_that_is_refused() {
    let mut script = Script::new(2);
    script.ask(add(producer(1, 0), 0, Raising)).unwrap();
    script.end(producer(1, 0), true, Raising).unwrap();
    let callers = [2, 1].map(|epoch| script.send(add(producer(1, epoch), 0, Raising)));
    script.write_markers();
    assert_eq!(callers.map(|it| script.replies[&it].clone()), [Err(ProducerFenced), Ok(Answer::Done)]);
    assert_eq!(script.state(), "Ongoing");
}

#[test]
fn a_completion_that_the_log_refuses_is_tried_again_without_new_markers() {
    let mut script = Script::new(2);
    script.ask(add(producer(1, 0), 0, Raising)).unwrap();
    script.end(producer(1, 0), true, Raising).unwrap();
    script.log_refuses = true;
    script.write_markers();
    assert_eq!(script.state(), "PrepareCommit");
    script.log_refuses = false;
    script.wait(TRANSACTION_RETRY_MS);
    assert_eq!((script.state(), script.markers.len()), ("CompleteCommit", 0));
}

#[test]
fn an_id_expires_only_while_it_has_nothing_open() {
    let (mut script, expire) = (Script::new(2), Request::Expire { expiration_ms: 1000 });
    script.ask(add(producer(1, 0), 0, Raising)).unwrap();
    script.wait(1000);
    script.ask(expire.clone()).unwrap();
    script.end(producer(1, 0), false, Raising).unwrap();
    script.write_markers();
    script.ask(expire.clone()).unwrap();
    assert_eq!(script.state(), "CompleteAbort");
    script.wait(1000);
    script.ask(expire).unwrap();
    assert_eq!(script.stored[0].change.value, None);
    assert_eq!(script.ask(add(producer(1, 1), 0, Raising)), Err(InvalidProducerIdMapping));
}
