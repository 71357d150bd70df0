//! Strategies, budgets, back-off and quarantine, on a paused clock.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use klamm_actors::runtime::{Actor, Child, Context, Fault, Handle, Registry, Reply, Unanswered};
use tokio::time::{Instant, sleep, timeout};

use crate::Alarm;
use crate::restarts::Budget;
use crate::root::Root;
use crate::supervisor::Supervisor;

const SECOND: Duration = Duration::from_secs(1);

enum Order {
    Ping(Reply<()>),
    Fail(Fault),
    Panic,
    PanicInTask,
}

/// What the actors of one test have done, and whether they can start.
#[derive(Default)]
struct Diary {
    events: Vec<String>,
    cannot_start: bool,
}

struct Probe(&'static str, Arc<Mutex<Diary>>);

impl Probe {
    fn note(&self, event: &str) {
        self.1.lock().unwrap().events.push(format!("{event} {}", self.0));
    }
}

impl Actor for Probe {
    type Message = Order;
    const KIND: &'static str = "probe";

    async fn start(&mut self, _: &mut Context<Self>) -> Result<(), Fault> {
        self.note("start");
        if self.1.lock().unwrap().cannot_start { Err(Fault::new("broken")) } else { Ok(()) }
    }

    fn handle(&mut self, order: Order, ctx: &mut Context<Self>) -> Result<(), Fault> {
        match order {
            Order::Ping(reply) => reply.send(()),
            Order::Fail(fault) => return Err(fault),
            Order::Panic => panic!("on purpose"),
            Order::PanicInTask => ctx.spawn(async { panic!("on purpose") }),
        }
        Ok(())
    }

    async fn stop(&mut self, _: &mut Context<Self>) {
        self.note("stop");
    }
}

struct Tree {
    root: Root,
    registry: Arc<Registry>,
    alarm: Alarm,
    diary: Arc<Mutex<Diary>>,
    handles: [Handle<Order>; 3],
}

impl Tree {
    /// The probes are named `a`, `b` and `c`, and take four messages each.
    async fn of(plan: impl FnOnce(&Alarm, [Child; 3]) -> Supervisor) -> Self {
        let (alarm, diary, registry) =
            (Alarm::default(), Arc::<Mutex<Diary>>::default(), Registry::new(Arc::default()));
        let handles = [(); 3].map(|()| Handle::new(4));
        let children = std::array::from_fn(|index| {
            let (name, diary) = (["a", "b", "c"][index], diary.clone());
            Child::new(name, &handles[index], move || Probe(name, diary.clone()))
        });
        let root = Root::launch(plan(&alarm, children).into(), registry.clone(), &alarm);
        sleep(SECOND).await;
        diary.lock().unwrap().events.clear();
        Self { root, registry, alarm, diary, handles }
    }

    async fn one_for_one() -> Self {
        Self::of(|alarm, children| Supervisor::one_for_one("", alarm).children(children)).await
    }

    async fn tell(&self, child: usize, order: Order) {
        assert!(self.handles[child].send(order));
        sleep(2 * SECOND).await;
    }

    async fn ping(&self, child: usize) -> Result<(), Unanswered> {
        self.handles[child].ask(Order::Ping).await
    }

    fn standing(&self, path: &str) -> (&'static str, u64) {
        let report = self.registry.report(None).into_iter().find(|report| report.path == path).unwrap();
        (report.state, report.restarts)
    }

    fn events(&self) -> Vec<String> {
        std::mem::take(&mut self.diary.lock().unwrap().events)
    }
}

#[tokio::test(start_paused = true)]
async fn however_a_child_ends_it_restarts_alone() {
    let tree = Tree::one_for_one().await;
    for order in [Order::Fail(Fault::new("no")), Order::Panic, Order::PanicInTask] {
        tree.tell(1, order).await;
    }
    assert!(tree.registry.kill("/b") && !tree.registry.kill("/d"));
    assert_eq!(tree.ping(1).await, Ok(()));
    assert_eq!(tree.events(), ["start b"; 4]);
    assert_eq!([tree.standing("/a"), tree.standing("/b")], [("running", 0), ("running", 4)]);
}

#[tokio::test(start_paused = true)]
async fn a_caller_behind_a_fault_hears_at_once_and_a_later_one_waits_for_the_successor() {
    let tree = Tree::one_for_one().await;
    tree.tell(0, Order::Panic).await;
    tree.handles[0].send(Order::Panic);
    let began = Instant::now();
    assert_eq!(tree.ping(0).await, Err(Unanswered));
    assert_eq!(began.elapsed(), Duration::ZERO);
    assert_eq!(tree.ping(0).await, Ok(()));
    assert!(began.elapsed() > Duration::ZERO && began.elapsed() <= SECOND);
}

#[tokio::test(start_paused = true)]
async fn a_full_mailbox_refuses() {
    let tree = Tree::one_for_one().await;
    let asked: Vec<_> = (0..5).map(|_| tree.handles[0].ask(Order::Ping)).collect();
    assert_eq!(tree.registry.report(Some("probe")).iter().map(|report| report.mailbox).sum::<usize>(), 4);
    for (number, answer) in asked.into_iter().enumerate() {
        assert_eq!(answer.await.is_ok(), number < 4);
    }
}

#[tokio::test(start_paused = true)]
async fn the_rest_restart_too_and_are_not_charged_for_it() {
    let budget = Budget { restarts: 1, ..Budget::default() };
    let tree = Tree::of(|alarm, [a, b, c]| {
        Supervisor::rest_for_one("", alarm).budgeted(a, budget).budgeted(b, budget).budgeted(c, budget)
    })
    .await;
    tree.tell(1, Order::Panic).await;
    assert_eq!(tree.events(), ["start b", "start c"]);
    tree.tell(2, Order::Panic).await;
    assert_eq!(tree.events(), ["start c"]);
    assert_eq!(tree.standing("/c"), ("running", 2));
}

#[tokio::test(start_paused = true)]
async fn the_eleventh_fault_in_a_minute_quarantines_until_a_retry_renews_the_budget() {
    let tree = Tree::one_for_one().await;
    for _ in 0..2 {
        for _ in 0..11 {
            tree.tell(0, Order::Panic).await;
        }
        assert_eq!(tree.standing("/a").0, "quarantined");
        assert_eq!([tree.ping(0).await, tree.ping(1).await], [Err(Unanswered), Ok(())]);
        sleep(9 * SECOND).await;
        assert_eq!(tree.ping(0).await, Ok(()));
    }
    assert_eq!(tree.standing("/a"), ("running", 22));
}

#[tokio::test(start_paused = true)]
async fn faults_that_are_far_apart_or_not_its_own_never_quarantine() {
    let tree = Tree::one_for_one().await;
    for _ in 0..20 {
        tree.tell(0, Order::Panic).await;
        for _ in 0..3 {
            tree.tell(0, Order::Fail(Fault::collateral("another's"))).await;
        }
    }
    assert_eq!(tree.standing("/a"), ("running", 80));
}

#[tokio::test(start_paused = true)]
async fn a_lasting_fault_is_retried_ever_later_but_at_least_once_a_minute() {
    let tree = Tree::one_for_one().await;
    tree.diary.lock().unwrap().cannot_start = true;
    tree.tell(0, Order::Fail(Fault::lasting("corrupt"))).await;
    for (retry, seconds) in [10, 20, 40, 60, 60].into_iter().enumerate() {
        assert_eq!(tree.standing("/a"), ("quarantined", retry as u64));
        sleep(seconds * SECOND).await;
    }
    tree.diary.lock().unwrap().cannot_start = false;
    sleep(60 * SECOND).await;
    assert_eq!(tree.standing("/a"), ("running", 6));
}

#[tokio::test(start_paused = true)]
async fn an_essential_child_that_spends_its_budget_ends_the_node() {
    let tree = Tree::of(|alarm, [a, ..]| Supervisor::one_for_one("", alarm).essential(a)).await;
    for _ in 0..10 {
        tree.tell(0, Order::Panic).await;
    }
    assert!(timeout(SECOND, tree.alarm.raised()).await.is_err());
    tree.tell(0, Order::Panic).await;
    assert!(tree.alarm.raised().await.contains("/a keeps failing"));
}

#[tokio::test(start_paused = true)]
async fn children_restart_with_their_supervisor_at_the_same_paths() {
    let tree = Tree::of(|alarm, [a, b, _]| {
        Supervisor::one_for_one("", alarm).child(Supervisor::one_for_one("inner", alarm).child(a)).child(b)
    })
    .await;
    for path in ["/inner", "/"] {
        assert!(tree.registry.kill(path));
        sleep(SECOND).await;
    }
    assert_eq!([tree.standing("/inner/a"), tree.standing("/b")], [("running", 2), ("running", 1)]);
}

#[tokio::test(start_paused = true)]
async fn children_stop_in_the_reverse_of_their_order() {
    let Tree { root, diary, registry, .. } = Tree::one_for_one().await;
    root.stop().await;
    assert_eq!(diary.lock().unwrap().events, ["stop c", "stop b", "stop a"]);
    assert!(registry.report(None).is_empty());
}
