//! Compacts this broker's logs. Tenants share its time equally, and each one's dirtiest log goes first.
//!
//! Owns: the pass that is under way, and the list of partitions that could not be cleaned.
//! Bounded by: one pass at a time, with `log.cleaner.dedupe.buffer.size` for its keys.
//! A restart loses: the part of that pass which has not been swapped in.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use klamm_config::broker;
use klamm_config::limits::replicas::{MAX_THROTTLED_PAUSE, MIN_TIDYING_INTERVAL, UNCLEANABLE_PAUSES};
use klamm_machines::fair::FairQueue;
use klamm_protocol::PartitionId;
use klamm_storage::{Cleaning, CleaningLimits, Progress, StorageError};
use metrics::{Counter, Gauge};
use tokio::time::{Instant, sleep};

use crate::Node;
use crate::replica::{ReplicaHandle, Tidying};
use crate::runtime::{Actor, Child, Context, Fault, Handle};
use crate::telemetry::{Meters, metric};

/// `None` if the settings turn it off.
pub fn cleaner_child(node: &Arc<Node>) -> Option<Child> {
    let (own, settings) = (node.clone(), node.settings());
    let is_enabled =
        settings.get(&broker::LOG_CLEANER_ENABLE) && settings.get(&broker::LOG_CLEANER_THREADS) > 0;
    let cleaner = move || Cleaner {
        node: own.clone(),
        meters: CleanerMeters::new(&own.meters),
        uncleanable: BTreeMap::new(),
        queue: FairQueue::default(),
    };
    is_enabled.then(|| Child::new("cleaner", &Handle::new(0), cleaner))
}

struct Cleaner {
    node: Arc<Node>,
    meters: CleanerMeters,
    /// Each with the time of its next attempt.
    uncleanable: BTreeMap<PartitionId, Instant>,
    queue: FairQueue<Arc<ReplicaHandle>>,
}

struct CleanerMeters {
    passes: Counter,
    read_bytes: Counter,
    written_bytes: Counter,
    key_bytes: Gauge,
    max_dirty_ratio: Gauge,
    uncleanable: Gauge,
}

enum Ended {
    Complete,
    /// Its memory filled up, so another pass must follow.
    InPart,
    /// The log has changed under it, or has nothing to clean.
    Void,
    Failed(String),
}

impl Actor for Cleaner {
    type Message = ();
    const KIND: &'static str = "cleaner";

    async fn start(&mut self, ctx: &mut Context<Self>) -> Result<(), Fault> {
        ctx.announce_running();
        self.meters.uncleanable.set(0);
        let mut has_worked = false;
        loop {
            self.pause(has_worked).await;
            has_worked = self.round().await;
        }
    }

    fn handle(&mut self, (): (), _: &mut Context<Self>) -> Result<(), Fault> {
        Ok(())
    }
}

impl Cleaner {
    /// Says whether it got anywhere. A long round is cut short, since another tenant's log may be due by then.
    async fn round(&mut self) -> bool {
        for replica in self.due().await {
            self.queue.push(&replica.tenant(), replica);
        }
        let (surveyed, mut has_worked) = (Instant::now(), false);
        while !(has_worked
            && self.node.settings().tenants().has_any()
            && surveyed.elapsed() >= self.backoff())
            && let Some((tenant, replica)) = self.queue.pop()
        {
            let (began, disk) = (Instant::now(), replica.disk());
            has_worked |= disk.pulse.unless_hung(self.clean(&replica)).await.unwrap_or(false);
            self.queue.charge(&tenant, began.elapsed().as_micros() as u64);
        }
        self.queue.clear();
        has_worked
    }

    /// The setting may be lowered meanwhile.
    async fn pause(&self, has_worked: bool) {
        let (began, mut images) = (Instant::now(), self.node.watch_image());
        loop {
            let pause = if has_worked { MIN_TIDYING_INTERVAL } else { self.backoff() };
            if tokio::time::timeout(pause.saturating_sub(began.elapsed()), images.changed()).await.is_err() {
                return;
            }
        }
    }

    fn backoff(&self) -> Duration {
        Duration::from_millis(self.node.settings().get(&broker::LOG_CLEANER_BACKOFF_MS) as u64)
            .max(MIN_TIDYING_INTERVAL)
    }

    async fn due(&mut self) -> Vec<Arc<ReplicaHandle>> {
        let (mut due, mut failed) = (Vec::new(), std::mem::take(&mut self.uncleanable));
        for replica in
            self.node.replicas.all().into_iter().filter(|replica| replica.peek_terms().rules.compacted)
        {
            // A move would have to copy the log again after every swap.
            let is_available = replica.cell.is_serving() && self.node.replicas.moves.of(replica.id).is_none();
            let surveyed = if is_available { replica.survey().await.ok() } else { None };
            if surveyed != Some(None) {
                self.uncleanable.extend(failed.remove_entry(&replica.id));
            }
            due.extend(surveyed.flatten().map(|ratio| (ratio, replica)));
        }
        due.sort_by(|a, b| b.0.total_cmp(&a.0));
        self.meters.max_dirty_ratio.set(due.first().map_or(0.0, |(ratio, _)| *ratio));
        self.meters.uncleanable.set(self.uncleanable.len() as f64);
        let may_try = |replica: &Arc<ReplicaHandle>| {
            self.uncleanable.get(&replica.id).is_none_or(|&at| at <= Instant::now())
        };
        due.into_iter().map(|(_, replica)| replica).filter(may_try).collect()
    }

    /// Says whether it got anywhere.
    async fn clean(&mut self, replica: &ReplicaHandle) -> bool {
        let _cleaning = replica.cell.begin_cleaning();
        let mut ended = self.pass(replica).await;
        // Writes go on meanwhile, and other logs must get their turn.
        let end = replica.cell.written_end();
        while matches!(ended, Ended::InPart) && replica.disk().dir.cleaned_end(&replica.name) < end {
            ended = self.pass(replica).await;
        }
        match ended {
            Ended::Void => return false,
            Ended::Complete | Ended::InPart => drop(self.uncleanable.remove(&replica.id)),
            Ended::Failed(cause) => {
                let pause = self.backoff().min(Duration::from_secs(u32::MAX.into())) * UNCLEANABLE_PAUSES;
                if self.uncleanable.insert(replica.id, Instant::now() + pause).is_none() {
                    tracing::error!(log = %replica.name, cause, "cannot compact a log, and will try again later");
                }
            }
        }
        self.meters.uncleanable.set(self.uncleanable.len() as f64);
        true
    }

    async fn pass(&self, replica: &ReplicaHandle) -> Ended {
        let settings = self.node.settings();
        let limits = CleaningLimits {
            key_bytes: settings.get(&broker::LOG_CLEANER_DEDUPE_BUFFER_SIZE).max(0) as usize,
            step_bytes: settings.get(&broker::LOG_CLEANER_IO_BUFFER_SIZE) as u64,
            max_decompressed_bytes: settings.get(&broker::KLAMM_MAX_DECOMPRESSED_BATCH_BYTES) as usize,
        };
        let Ok(Some(mut cleaning)) = replica.plan_cleaning(limits).await else { return Ended::Void };
        let disk = replica.disk();
        let ended = loop {
            let step = disk.cleaner.run(|| (cleaning.step(), cleaning));
            let Ok((progress, returned)) = step.await else {
                return Ended::Failed("the cleaner panicked".to_owned());
            };
            cleaning = returned;
            self.pay_for(&mut cleaning).await;
            match progress {
                Ok(Progress::Working) => {}
                Ok(Progress::Swap(swap)) => {
                    if !replica.swap(swap).await {
                        break Ended::Void;
                    }
                }
                Ok(Progress::Done(cleaned)) => {
                    self.meters.passes.increment(1);
                    self.meters.key_bytes.set(cleaned.key_bytes as f64);
                    let ended = if cleaned.is_complete { Ended::Complete } else { Ended::InPart };
                    replica.tidy(Tidying::Cleaned(cleaned.into()));
                    break ended;
                }
                Err(error) => break failure(replica, &error),
            }
        };
        if let Ok(Err(error)) = disk.cleaner.run(|| cleaning.finish()).await {
            tracing::debug!(%error, "cannot remove what a cleaning has left");
        }
        ended
    }

    async fn pay_for(&self, cleaning: &mut Cleaning) {
        let (replicas, (read_bytes, written_bytes)) = (&self.node.replicas, cleaning.take_traffic());
        self.meters.read_bytes.increment(read_bytes);
        self.meters.written_bytes.increment(written_bytes);
        replicas.throttles.cleaning.count((read_bytes + written_bytes) as usize, replicas.now_ms());
        while let Some(pause) = replicas.throttles.cleaning.pause(replicas.now_ms()) {
            sleep(pause.min(MAX_THROTTLED_PAUSE)).await;
        }
    }
}

/// Only what shows the log or its disk to be unsound keeps the replica from serving.
fn failure(replica: &ReplicaHandle, error: &StorageError) -> Ended {
    if error.is_corruption() || error.fails_directory() {
        replica.fail(error);
    }
    if error.is_superseded() { Ended::Void } else { Ended::Failed(error.to_string()) }
}

impl CleanerMeters {
    fn new(meters: &Meters) -> Self {
        Self {
            passes: meters.get(&metric::CLEANER_PASSES),
            read_bytes: meters.get(&metric::CLEANER_READ_BYTES),
            written_bytes: meters.get(&metric::CLEANER_WRITTEN_BYTES),
            key_bytes: meters.get(&metric::CLEANER_KEY_BYTES),
            max_dirty_ratio: meters.get(&metric::CLEANER_MAX_DIRTY_RATIO),
            uncleanable: meters.get(&metric::UNCLEANABLE_PARTITIONS),
        }
    }
}
