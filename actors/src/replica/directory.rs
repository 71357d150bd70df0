//! The replicas that this node holds, kept in step with the metadata.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use dashmap::DashMap;
use klamm_config::limits::replicas::SETTLE_TIMEOUT;
use klamm_machines::image::{Image, TopicImage};
use klamm_protocol::{DirectoryId, KafkaError, Offset, PartitionId, TopicId, TopicPartition};
use klamm_storage::CheckpointEntry;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;

use super::actor::replica_child;
use super::backlog::Backlog;
use super::files::{self, Files};
use super::meters::ReplicaMeters;
use super::moves::Moves;
use super::placement::Placement;
use super::terms::{TopicTerms, counts_on};
use super::throttles::Throttles;
use super::{Message, ReplicaHandle};
use crate::Node;
use crate::disk::{Disk, Disks};
use crate::fetcher::Followed;
use crate::runtime::{Child, Fault};
use crate::telemetry::Meters;

pub struct Replicas {
    by_id: DashMap<PartitionId, Arc<ReplicaHandle>, foldhash::fast::RandomState>,
    applied: Mutex<Applied>,
    /// The offset of the image that the handles reflect.
    settled: watch::Sender<Offset>,
    /// Those that may have an ISR to propose.
    pub(super) proposing: Backlog,
    /// Those whose directory the metadata may have wrong.
    pub(super) unassigned: Backlog,
    pub(crate) followed: Followed,
    pub(crate) throttles: Throttles,
    pub(crate) moves: Moves,
    pub(crate) meters: ReplicaMeters,
    started: Instant,
}

/// What to do to the actors, in this order. Each is given with its tenant.
#[derive(Default)]
pub struct Changes {
    pub retired: Vec<(Arc<str>, String)>,
    /// Their topics have another owner, under whom they are added again.
    pub displaced: Vec<(Arc<str>, String)>,
    pub added: Vec<(Arc<str>, Child)>,
}

struct Applied {
    image: Arc<Image>,
    /// Whether that image shows this process's registration, or `None` if none has yet.
    is_registered: Option<bool>,
    topics: HashMap<TopicId, BTreeMap<i32, Arc<ReplicaHandle>>>,
    placement: Placement,
    /// Deleted logs whose folders may still have their names.
    departing: HashMap<TopicPartition, watch::Receiver<()>>,
}

impl Replicas {
    pub(crate) fn new(disks: &Disks, meters: &Meters) -> Self {
        let applied = Applied {
            image: Arc::default(),
            is_registered: None,
            topics: HashMap::new(),
            placement: Placement::survey(disks),
            departing: HashMap::new(),
        };
        Self {
            by_id: DashMap::default(),
            applied: applied.into(),
            settled: watch::Sender::new(Offset::NONE),
            proposing: Backlog::default(),
            unassigned: Backlog::default(),
            followed: Followed::default(),
            throttles: Throttles::default(),
            moves: Moves::default(),
            meters: ReplicaMeters::new(meters),
            started: Instant::now(),
        }
    }

    /// A clock for lags and deadlines, which is never set back.
    pub(crate) fn now_ms(&self) -> i64 {
        self.started.elapsed().as_millis() as i64
    }

    /// It changes whenever the replicas have followed an image.
    pub fn watch_settled(&self) -> watch::Receiver<Offset> {
        self.settled.subscribe()
    }

    pub fn get(&self, id: PartitionId) -> Option<Arc<ReplicaHandle>> {
        self.by_id.get(&id).map(|replica| replica.clone())
    }

    /// The replica of a topic that exists, or the error that says why there is none.
    pub fn of_topic(&self, topic: &TopicImage, index: i32) -> Result<Arc<ReplicaHandle>, KafkaError> {
        self.get(PartitionId { topic: topic.id, index }).ok_or_else(|| match topic.partition(index) {
            Some(_) => KafkaError::NotLeaderOrFollower,
            None => KafkaError::UnknownTopicOrPartition,
        })
    }

    /// In order of id, so that what is done to each can be replayed.
    pub fn all(&self) -> Vec<Arc<ReplicaHandle>> {
        let mut all = self.unordered();
        // Reading an id again for each comparison would miss the processor's cache.
        all.sort_by_cached_key(|replica| replica.id);
        all
    }

    /// For counting, where the order does not show.
    pub(crate) fn unordered(&self) -> Vec<Arc<ReplicaHandle>> {
        self.by_id.iter().map(|replica| replica.clone()).collect()
    }

    /// An actor for each replica, for a supervisor that has just started.
    pub fn children(&self, node: &Arc<Node>) -> Vec<(Arc<str>, Child)> {
        self.all().iter().map(|replica| (replica.tenant(), replica_child(node, replica))).collect()
    }

    /// Follows the node's image, at a cost in proportion to what has changed, and has `apply` do likewise.
    pub fn reconcile(&self, node: &Arc<Node>, apply: impl FnOnce(Changes)) {
        let (image, mut applied) = (node.image(), self.applied.lock());
        if image.offset() == applied.image.offset() {
            return;
        }
        // Until it shows this process's registration the image may be history, and no folder is judged by it.
        let is_registered = node.is_broker_in(&image);
        if !is_registered && applied.is_registered.is_none() {
            self.settled.send_replace(image.offset());
            return;
        }
        self.throttles.follow(&node.settings(), self.now_ms());
        let mut changed = image.changed_topics(&applied.image);
        // Topics inherit from the broker's settings.
        let scopes = [None, Some(node.id)];
        if applied.is_registered.replace(is_registered) != Some(is_registered)
            || scopes
                .iter()
                .any(|&scope| image.broker_overrides(scope) != applied.image.broker_overrides(scope))
        {
            changed.extend(applied.topics.keys());
        }

        let mut changes = Changes::default();
        applied.departing.retain(|_, departing| departing.has_changed().is_ok());
        // A new topic may want the folders of one that has gone.
        for &id in &changed {
            self.remove_unassigned(node, &mut applied, id, image.topic_by_id(id), &mut changes);
        }
        for topic in changed.iter().filter_map(|&id| image.topic_by_id(id)) {
            self.update_assigned(node, &mut applied, &image, topic, &mut changes);
        }
        applied.placement.set_aside_strays(&node.disks);
        applied.image = image.clone();
        apply(changes);
        self.settled.send_replace(image.offset());
    }

    pub(crate) async fn settle_at(&self, offset: Offset) {
        if *self.settled.borrow() < offset {
            let mut settled = self.settled.subscribe();
            let reached = async { drop(settled.wait_for(|settled| *settled >= offset).await) };
            let _late = Box::pin(tokio::time::timeout(SETTLE_TIMEOUT, reached)).await;
        }
    }

    pub(crate) fn checkpoints(&self, disk: &Arc<Disk>) -> Vec<CheckpointEntry> {
        let entries =
            self.on(disk).filter(|replica| replica.cell.is_known()).map(|replica| CheckpointEntry {
                name: replica.name.clone(),
                recovery_point: replica.cell.synced_end(),
                log_start: replica.cell.log_start(),
                high_watermark: replica.cell.high_watermark(),
            });
        entries.collect()
    }

    pub(crate) fn restart_those_on(&self, disk: &Arc<Disk>) {
        // One that is still opening its log has nothing with the disk's actor, but must not serve an offline disk.
        for replica in self.on(disk).filter(|replica| replica.cell.is_serving() || disk.is_offline()) {
            replica
                .mailbox
                .insist(Message::Fail(Fault::collateral("its disk has restarted or gone offline")));
        }
    }

    /// For a disk that hangs. They stay quarantined until it answers.
    pub(crate) fn quarantine_those_on(&self, disk: &Arc<Disk>) {
        self.on(disk).for_each(|replica| _ = replica.mailbox.insist(Message::Fail(files::hung(disk))));
    }

    pub(crate) fn has_lost_records_on(&self, disk: &Arc<Disk>) -> bool {
        self.on(disk).any(|replica| replica.cell.is_mending())
    }

    /// Has the controller told of any that has gone out of service, or come back.
    pub(crate) fn review_directories(&self) {
        self.all().iter().for_each(|replica| self.unassigned.add(replica.id));
    }

    /// Those of `busy` that have not been written to since give back their buffers. Gives the ones that have.
    pub(crate) fn sweep(&self, busy: &[PartitionId]) -> Vec<PartitionId> {
        let still_busy: BTreeSet<_> =
            self.by_id.iter().filter(|replica| replica.cell.take_busy()).map(|replica| replica.id).collect();
        for replica in busy.iter().filter(|id| !still_busy.contains(id)).filter_map(|&id| self.get(id)) {
            replica.mailbox.send(Message::GoIdle);
        }
        still_busy.into_iter().collect()
    }

    fn on(&self, disk: &Arc<Disk>) -> impl Iterator<Item = Arc<ReplicaHandle>> {
        self.all().into_iter().filter(|replica| Arc::ptr_eq(&replica.disk(), disk))
    }

    fn remove_unassigned(
        &self,
        node: &Node,
        applied: &mut Applied,
        id: TopicId,
        topic: Option<&Arc<TopicImage>>,
        changes: &mut Changes,
    ) {
        let Some(held) = applied.topics.get_mut(&id) else { return };
        let is_assigned = |index| {
            topic.and_then(|topic| topic.partition(index)).is_some_and(|it| it.replicas.contains(&node.id))
        };
        for (_, replica) in held.extract_if(.., |&index, _| !is_assigned(index)) {
            self.by_id.remove(&replica.id);
            replica.files.mark_deleted();
            self.followed.change(&replica, replica.peek_terms().follows, None);
            replica.disk().count_replicas(-1);
            changes.retired.push((replica.tenant(), replica.name.to_string()));
            let (departing, departed) = watch::channel(());
            applied.departing.insert(replica.name.clone(), departed);
            let delay = files::removal_delay(node, &replica);
            tokio::spawn(files::delete(replica, departing, delay));
        }
        if held.is_empty() {
            applied.topics.remove(&id);
        }
    }

    fn update_assigned(
        &self,
        node: &Arc<Node>,
        applied: &mut Applied,
        image: &Image,
        topic: &TopicImage,
        changes: &mut Changes,
    ) {
        let settings = node.settings();
        let shared = TopicTerms::of(&topic.name, image, &settings, applied.is_registered == Some(true));
        for (&index, partition) in topic.partitions.iter().filter(|(_, it)| it.replicas.contains(&node.id)) {
            let (terms, held) = (shared.with(index, partition), applied.topics.entry(topic.id).or_default());
            if let Some(replica) = held.get(&index) {
                let old = replica.terms();
                if *old != terms {
                    let follows = terms.follows;
                    replica.set_terms(terms);
                    self.followed.change(replica, old.follows, follows);
                    self.unassigned.add(replica.id);
                }
                if old.tenant != replica.tenant() {
                    changes.displaced.push((old.tenant.clone(), replica.name.to_string()));
                    changes.added.push((replica.tenant(), replica_child(node, replica)));
                }
                continue;
            }
            let (id, name) =
                (PartitionId { topic: topic.id, index }, TopicPartition { topic: topic.name.clone(), index });
            let recorded = partition.directory_of(node.id);
            let is_gone = recorded
                .is_some_and(|id| !id.is_reserved() && node.disks.data().iter().all(|disk| disk.id() != id));
            // Its files may well be in a directory that could not be opened, and an empty log must not displace them.
            if !node.disks.unopened().is_empty()
                && (is_gone || recorded == Some(DirectoryId::LOST))
                && !applied.placement.has_found(&name)
            {
                continue;
            }
            if is_gone && partition.replicas.len() == 1 && !applied.placement.has_found(&name) {
                tracing::warn!(log = %name, "the directory of an only replica is gone, so it begins again empty");
            }
            let disk = applied.placement.place(&name, topic.id, recorded, &node.disks, &settings);
            let files = Files::after(applied.departing.remove(&name));
            let replica = Arc::new(ReplicaHandle::new(id, name, disk, files, terms));
            // The controller counts on it to hold what was committed, and its disk is gone.
            replica
                .cell
                .set_mending(is_gone && partition.replicas.len() > 1 && counts_on(partition, node.id));
            self.followed.change(&replica, None, replica.peek_terms().follows);
            changes.added.push((replica.tenant(), replica_child(node, &replica)));
            held.insert(index, replica.clone());
            self.by_id.insert(id, replica);
        }
    }
}
