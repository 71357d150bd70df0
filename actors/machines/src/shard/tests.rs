use bytes::Bytes;
use klamm_protocol::ProducerId;

use super::*;

struct Script {
    shard: Shard,
}

/// A child that is awake and seeded, and has been sent one message.
#[derive(Clone)]
struct Seeded {
    owner: FullName,
    life: Stamp,
    ticket: Stamp,
    entries: Vec<Entry>,
}

impl Script {
    fn new() -> Self {
        Self { shard: Shard::new(Ledger::default(), Stamp(0)) }
    }

    fn run(&mut self, input: impl FnOnce(&mut Shard, &mut Vec<Effect>)) -> Vec<Effect> {
        let mut effects = Vec::new();
        input(&mut self.shard, &mut effects);
        effects
    }

    fn start(&mut self, owner: &str) -> Seeded {
        let owner = FullName::new(owner);
        self.run(|shard, effects| shard.wake(&owner, effects));
        let effects = self.run(|shard, effects| shard.seed(&owner, effects));
        let [Effect::Seed { life, entries, .. }] = &effects[..] else { panic!("not seeded: {effects:?}") };
        Seeded { life: *life, ticket: self.send(&owner), entries: entries.clone(), owner }
    }

    fn send(&mut self, owner: &FullName) -> Stamp {
        let mut sent = None;
        self.shard.send(owner, |ticket| sent.replace(ticket).is_none());
        sent.unwrap()
    }

    fn append(&mut self, child: &Seeded, value: &'static str) -> Option<Stamp> {
        let effects = self
            .run(|shard, out| shard.append(child.owner.clone(), child.life, vec![change(value)], None, out));
        effects
            .iter()
            .find_map(|effect| if let Effect::Append { id, .. } = effect { Some(*id) } else { None })
    }

    fn commit(&mut self, id: Stamp, offset: i64) -> Vec<Effect> {
        self.run(|shard, effects| {
            shard.appended(id, Appended::Committed { first_offset: Offset(offset) }, effects)
        })
    }

    /// Whether the child sleeps, long after it has said that it is idle.
    fn sleeps(&mut self, child: &Seeded) -> bool {
        self.shard.child_is_idle(&child.owner, child.life, child.ticket, 0);
        !self.run(|shard, effects| shard.sleep_idle(IDLE_BEFORE_SLEEP_MS, effects)).is_empty()
    }
}

fn change(value: &'static str) -> Change {
    Change { key: Bytes::from("key"), value: Some(Bytes::from(value)) }
}

fn entry(offset: i64, value: &'static str) -> Entry {
    Entry { offset: Offset(offset), transaction: None, change: change(value) }
}

fn echo(child: &Seeded, outcome: Result<Vec<Entry>, KafkaError>) -> Effect {
    Effect::Echo { owner: child.owner.clone(), life: child.life, outcome }
}

#[test]
fn records_are_echoed_in_log_order_and_only_once_committed() {
    let mut script = Script::new();
    let (a, b) = (script.start("a"), script.start("b"));
    let (first, second) = (script.append(&a, "1").unwrap(), script.append(&b, "2").unwrap());
    assert_eq!(script.commit(second, 1), []);
    assert_eq!(script.shard.ledger().accounts().count(), 0);
    assert_eq!(
        script.commit(first, 0),
        [echo(&a, Ok(vec![entry(0, "1")])), echo(&b, Ok(vec![entry(1, "2")]))]
    );
}

#[test]
#[should_panic = "one append outstanding"]
fn a_child_cannot_have_two_appends_outstanding() {
    let mut script = Script::new();
    let child = script.start("a");
    script.append(&child, "1");
    script.append(&child, "2");
}

#[test]
fn a_refused_append_leaves_no_trace() {
    let mut script = Script::new();
    let child = script.start("a");
    let id = script.append(&child, "1").unwrap();
    let error = KafkaError::CoordinatorNotAvailable;
    let effects = script.run(|shard, effects| shard.appended(id, Appended::Refused(error), effects));
    assert_eq!(effects, [echo(&child, Err(error))]);
    assert_eq!(script.start("a").entries, []);
}

#[test]
fn an_append_of_unknown_outcome_drops_everything_and_lets_no_later_one_through() {
    let mut script = Script::new();
    let (a, b) = (script.start("a"), script.start("b"));
    let (first, second) = (script.append(&a, "1").unwrap(), script.append(&b, "2").unwrap());
    assert_eq!(
        script.run(|shard, effects| shard.appended(first, Appended::Unknown, effects)),
        [Effect::Reload]
    );
    assert_eq!(script.commit(second, 1), []);
}

#[test]
fn a_restarted_child_is_seeded_only_once_its_predecessors_append_has_ended() {
    let mut script = Script::new();
    let child = script.start("a");
    let id = script.append(&child, "1").unwrap();
    assert_eq!(script.run(|shard, effects| shard.seed(&child.owner, effects)), []);
    let effects = script.commit(id, 0);
    assert!(
        matches!(&effects[..], [Effect::Seed { entries, .. }] if *entries == [entry(0, "1")]),
        "{effects:?}"
    );
}

#[test]
fn nothing_is_taken_from_a_child_that_has_been_replaced() {
    let mut script = Script::new();
    let former = script.start("a");
    let ticket = script.start("a").ticket;
    assert_eq!(script.append(&former, "1"), None);
    assert!(!script.sleeps(&Seeded { ticket, ..former }));
}

#[test]
fn an_idle_child_sleeps_and_wakes_with_the_latest_of_its_records() {
    let mut script = Script::new();
    let child = script.start("a");
    for (offset, value) in [(0, "1"), (1, "2")] {
        let id = script.append(&child, value).unwrap();
        script.commit(id, offset);
    }
    assert!(script.sleeps(&child));
    assert_eq!(script.shard.next_sleep_ms(), None);
    assert_eq!(script.append(&child, "3"), None);
    assert_eq!(script.start("a").entries, [entry(1, "2")]);
}

#[test]
fn a_child_does_not_sleep_with_a_message_on_its_way_or_an_append_outstanding() {
    let mut script = Script::new();
    let child = script.start("a");
    script.shard.child_is_idle(&child.owner, child.life, child.ticket, 0);
    let ticket = script.send(&child.owner);
    assert!(!script.sleeps(&child));

    let child = Seeded { ticket, ..child };
    let id = script.append(&child, "1").unwrap();
    assert!(!script.sleeps(&child));
    script.commit(id, 0);
    script.shard.send(&child.owner, |_| false);
    assert!(script.sleeps(&child), "a message that was not delivered is not waited for");
}

#[test]
fn a_child_does_not_sleep_with_an_open_transaction() {
    let mut ledger = Ledger::default();
    ledger.apply(&FullName::new("a"), Entry { transaction: Some(ProducerId(7)), ..entry(0, "1") });
    let mut script = Script { shard: Shard::new(ledger, Stamp(0)) };
    let child = script.start("a");
    assert!(!script.sleeps(&child));
}

#[test]
fn only_so_many_idle_children_stay_awake() {
    let mut script = Script::new();
    for n in 0..=MAX_IDLE_CHILDREN as i64 {
        let child = script.start(&n.to_string());
        script.shard.child_is_idle(&child.owner, child.life, child.ticket, n);
    }
    let effects = script.run(|shard, effects| shard.sleep_idle(100, effects));
    assert_eq!(effects, [Effect::Sleep { owner: FullName::new("0") }]);
}

#[test]
fn a_marker_voids_what_a_coordinator_said_before_it() {
    let (mut script, producer, epoch) = (Script::new(), ProducerId(7), ProducerEpoch::ZERO);
    let child = script.start("a");
    let append = |script: &mut Script, guard| {
        let transaction = Some(InTransaction { producer, epoch, guard: Some(guard) });
        script.run(|shard, out| {
            shard.append(child.owner.clone(), child.life, vec![change("1")], transaction, out)
        })
    };
    let before = script.shard.guard(producer);
    let coordinator_epoch = klamm_protocol::LeaderEpoch::ZERO;
    let marker = Marker { producer, epoch, commits: true, coordinator_epoch, raises_epoch: false };
    script.shard.mark(marker, &mut Vec::new());
    let after = script.shard.guard(producer);
    assert_eq!(append(&mut script, before), [echo(&child, Err(KafkaError::ConcurrentTransactions))]);
    assert!(matches!(append(&mut script, after)[..], [Effect::Append { .. }]));
}
