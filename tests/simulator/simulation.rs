//! One seed's run: a cluster forms, suffers under load, and must then be whole again.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::checkers::{RECOVERS, broken, hanging, recovery, tier};
use crate::cluster::Cluster;
use crate::plan::Plan;
use crate::trace::{self, note};
use crate::workload::DELETE_RETENTION;
use crate::{clients, coverage, faults, world};

const STORM: Duration = Duration::from_secs(15);

/// How long a cluster without faults may take over anything. A quarantine alone may last a minute.
const PATIENCE: Duration = Duration::from_secs(120);

/// Enough for every cleaner to wake, and to make a pass.
const CLEANING_TIME: Duration = Duration::from_millis(2500);

/// In real time. Simulated time stands still for as long as any task is busy.
const MAX_RUNNING_TIME: Duration = Duration::from_secs(300);

pub fn run(seed: u64) {
    std::thread::spawn(|| {
        std::thread::sleep(MAX_RUNNING_TIME);
        broken(RECOVERS, "the run does not end, so some task spins or blocks");
    });
    // Supervisors would catch a panic, and so hide it.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{}", std::backtrace::Backtrace::capture());
        broken("nothing panics", panic.to_string().replace('\n', " "))
    }));
    let simulate = move || {
        world::seed_this_thread(seed);
        trace::install();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        let runtime = runtime.expect("it needs nothing of the system");
        runtime.block_on(simulate(Plan::of(seed)));
        trace::print_digest();
        std::mem::forget(runtime);
    };
    std::thread::Builder::new().stack_size(16 << 20).spawn(simulate).unwrap().join().unwrap();
}

async fn simulate(plan: Plan) {
    world::start_clock();
    note(format_args!("{plan:?}"));
    let cluster = Cluster::of(plan);
    for member in &cluster.members {
        cluster.format(member, true);
        cluster.start(member);
    }
    let watcher = tokio::spawn(watch(cluster.clone()));
    recovery::await_whole(&cluster, PATIENCE).await;
    patiently(RECOVERS, "create topics", clients::create_topics(&cluster)).await;

    let (mut load, mut members) = (JoinSet::new(), JoinSet::new());
    clients::start_load(&cluster, &mut load);
    clients::start_members(&cluster, &mut members);
    faults::storm(&cluster, STORM).await;

    note("the faults have stopped");
    cluster.calm_down();
    recovery::await_whole(&cluster, PATIENCE).await;
    patiently(RECOVERS, "write to every partition and commit", recovery::await_progress(&cluster)).await;
    load.shutdown().await;
    if !members.is_empty() {
        clients::await_groups(&cluster).await;
        members.shutdown().await;
    }
    hanging::await_stable(&cluster).await;
    recovery::await_settled(&cluster, PATIENCE).await;
    if cluster.plan.workload.groups.is_none() && fastrand::bool() {
        note("the clock leaps, so that tombstones and markers expire");
        world::leap(2 * DELETE_RETENTION);
        sleep(CLEANING_TIME).await;
    }
    faults::forget_coordinators(&cluster);
    patiently(hanging::NONE_HANGS, "see their transactions end", clients::audit_transactions(&cluster)).await;
    recovery::await_settled(&cluster, PATIENCE).await;
    cluster.checkers.compare_logs(&cluster);
    patiently(RECOVERS, "read everything back", clients::audit(&cluster)).await;
    cluster.checkers.metadata.lock().check_topics();
    cluster.checkers.history.lock().check_whole();
    note(cluster.checkers.records.lock().summary());
    coverage::print(&cluster);
    if cluster.plan.workload.is_tiered {
        tier::await_tidy(&cluster, PATIENCE).await;
        watcher.abort();
        patiently(tier::NONE_LEFT, "delete the ledger", clients::delete_ledger(&cluster)).await;
        tier::await_tidy(&cluster, PATIENCE).await;
    }
}

async fn watch(cluster: Arc<Cluster>) {
    for tick in 0_u32.. {
        sleep(Duration::from_millis(100)).await;
        cluster.runs().for_each(|run| cluster.checkers.leaders.lock().see_quorum(&run.node));
        if tick % 20 == 0 {
            cluster.checkers.compare_logs(&cluster);
        }
    }
}

async fn patiently(invariant: &str, what: &str, work: impl Future<Output = ()>) {
    if timeout(PATIENCE, work).await.is_err() {
        broken(invariant, format_args!("clients cannot {what}"));
    }
}
