//! Moves replicas between this broker's directories.
//!
//! Owns: the copies that are under way.
//! Bounded by: `MAX_CONCURRENT_MOVES`, and `replica.alter.log.dirs.io.max.bytes.per.second`.
//! A restart loses: what had been copied. Each move begins again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use klamm_config::limits::replicas::{MAX_CONCURRENT_MOVES, MAX_CONTROLLER_BACKOFF, MOVE_STEP_BYTES};
use klamm_protocol::{KafkaError, PartitionId};
use klamm_storage::{Log, LogCopy, StorageError, sync_dir};
use parking_lot::Mutex;
use tokio::time::sleep;

use super::files::Operation;
use super::{Message, ReplicaHandle};
use crate::Node;
use crate::disk::Disk;
use crate::runtime::{Actor, Child, Context, Fault, Gather, Handle, Reply};

/// The moves that have been asked for and are not done.
pub(crate) struct Moves {
    wanted: Mutex<BTreeMap<PartitionId, Arc<Move>>>,
    mailbox: Handle<Review>,
}

pub(crate) struct Move {
    pub target: Arc<Disk>,
    copied_bytes: AtomicU64,
}

/// The last step, which the replica's actor has run while it keeps its log closed.
pub(crate) struct Handover {
    copy: LogCopy,
    target: Arc<Disk>,
    done: Reply<Result<(), (LogCopy, StorageError)>>,
}

/// With a move that has ended, if any.
struct Review(Option<PartitionId>);

struct Mover {
    node: Arc<Node>,
    running: BTreeSet<PartitionId>,
}

pub fn mover_child(node: &Arc<Node>) -> Child {
    let (node, mailbox) = (node.clone(), &node.replicas.moves.mailbox);
    Child::new("moves", mailbox, move || Mover { node: node.clone(), running: BTreeSet::new() })
}

impl Default for Moves {
    fn default() -> Self {
        // One message that waits is enough: the actor then looks at all that is wanted.
        Self { wanted: Mutex::default(), mailbox: Handle::new(MAX_CONCURRENT_MOVES + 1) }
    }
}

impl Moves {
    /// Asking for the directory that the replica is in cancels a move.
    pub fn request(&self, replica: &ReplicaHandle, target: &Arc<Disk>) -> Result<(), KafkaError> {
        if !LogCopy::can_name(&replica.name) {
            return Err(KafkaError::InvalidTopicException);
        }
        let mut wanted = self.wanted.lock();
        if Arc::ptr_eq(&replica.disk(), target) {
            wanted.remove(&replica.id);
        } else if wanted.get(&replica.id).is_none_or(|earlier| !Arc::ptr_eq(&earlier.target, target)) {
            wanted.insert(replica.id, Arc::new(Move { target: target.clone(), copied_bytes: 0.into() }));
        }
        drop(wanted);
        self.mailbox.send(Review(None));
        Ok(())
    }

    pub fn of(&self, id: PartitionId) -> Option<Arc<Move>> {
        self.wanted.lock().get(&id).cloned()
    }

    fn is_wanted(&self, id: PartitionId, wish: &Arc<Move>) -> bool {
        self.of(id).is_some_and(|current| Arc::ptr_eq(&current, wish))
    }

    fn forget(&self, id: PartitionId, wish: &Arc<Move>) {
        self.wanted.lock().retain(|&other, current| other != id || !Arc::ptr_eq(current, wish));
    }
}

impl Move {
    pub fn copied_bytes(&self) -> u64 {
        self.copied_bytes.load(Relaxed)
    }
}

impl Actor for Mover {
    type Message = Review;
    const KIND: &'static str = "mover";

    async fn start(&mut self, ctx: &mut Context<Self>) -> Result<(), Fault> {
        ctx.spawn(resume(self.node.clone()));
        Ok(())
    }

    fn handle(&mut self, Review(ended): Review, ctx: &mut Context<Self>) -> Result<(), Fault> {
        ended.into_iter().for_each(|id| _ = self.running.remove(&id));
        for (&id, wish) in self.node.replicas.moves.wanted.lock().iter() {
            if self.running.len() < MAX_CONCURRENT_MOVES && self.running.insert(id) {
                ctx.spawn(carry_out(self.node.clone(), id, wish.clone()));
            }
        }
        Ok(())
    }
}

impl Handover {
    /// An error is the old directory's. If only the new one fails, the log stays where it is.
    pub(super) fn run(self, replica: &ReplicaHandle, log: Log) -> Result<(), StorageError> {
        let (Self { mut copy, target, done }, source) = (self, replica.disk());
        // A full disk is a good reason to move. The copy of a log that could not be closed is recovered.
        log.close().or_else(|error| if error.fails_directory() { Err(error) } else { Ok(()) })?;
        let removal = match copy.finish() {
            Ok(removal) => removal,
            Err(error) => {
                done.send(Err((copy, error)));
                return Ok(());
            }
        };
        source.count_replicas(-1);
        target.count_replicas(1);
        replica.set_disk(target);
        source.note_changed();
        let retired = sync_dir(&**source.dir.disk(), source.dir.path());
        retired.iter().for_each(|()| tracing::info!(log = %replica.name, "moved a log to another directory"));
        retired.err().into_iter().for_each(|error| source.note_failure(&error));
        source.readers.submit(|| {
            if let Err(error) = removal.run() {
                tracing::warn!(%error, "cannot remove the old files of a log that has moved");
            }
        });
        done.send(Ok(()));
        Ok(())
    }
}

/// Takes up the moves whose folders a stop has left behind.
async fn resume(node: Arc<Node>) -> Review {
    node.lifecycle.serving().await;
    node.settled().await;
    for target in node.disks.data() {
        let dir = target.dir.clone();
        for name in target.readers.run(move || dir.unfinished_moves()).await.into_iter().flatten().flatten() {
            let replica = node
                .image()
                .topic(&name.topic)
                .and_then(|topic| node.replicas.of_topic(topic, name.index).ok());
            match replica.filter(|replica| !Arc::ptr_eq(&replica.disk(), target)) {
                Some(replica) if node.replicas.moves.of(replica.id).is_none() => {
                    _ = node.replicas.moves.request(&replica, target)
                }
                Some(_) => {}
                None => {
                    tracing::warn!(log = %name, dir = ?target.dir.path(), "leaving a -future folder that no replica is moving to")
                }
            }
        }
    }
    Review(None)
}

async fn carry_out(node: Arc<Node>, id: PartitionId, wish: Arc<Move>) -> Review {
    let moves = &node.replicas.moves;
    while let Some(replica) = node
        .replicas
        .get(id)
        .filter(|it| moves.is_wanted(id, &wish) && !Arc::ptr_eq(&it.disk(), &wish.target))
    {
        if replica.absence() == KafkaError::KafkaStorageError || wish.target.is_offline() {
            tracing::error!(log = %replica.name, "giving up a move, since the replica or its new directory has failed");
            break;
        }
        if !replica.cell.is_serving() {
            sleep(MAX_CONTROLLER_BACKOFF).await;
        } else if let Err(error) = attempt(&node, &replica, &wish).await {
            tracing::error!(log = %replica.name, %error, "giving up a move to another directory");
            wish.target.note_failure(&error);
            break;
        }
    }
    moves.forget(id, &wish);
    Review(Some(id))
}

/// It also ends without an error if the move is called off, or the replica restarts during the last step.
async fn attempt(node: &Node, replica: &ReplicaHandle, wish: &Arc<Move>) -> Result<(), StorageError> {
    let (replicas, threads) = (&node.replicas, &wish.target.readers);
    let (from, to, name) = (replica.disk().dir.clone(), wish.target.dir.clone(), replica.name.clone());
    let Ok(begun) = threads.run(move || LogCopy::begin(&from, &to, &name)).await else { return Ok(()) };
    let (mut copy, throttle) = (begun?, &replicas.throttles.moves);
    let outcome = loop {
        if !replicas.moves.is_wanted(replica.id, wish) || replica.files.is_deleted() {
            break Ok(());
        }
        if let Some(pause) = throttle.pause(replicas.now_ms()) {
            sleep(pause).await;
            continue;
        }
        let max_bytes = MOVE_STEP_BYTES.min(throttle.bytes_per_second().max(1) as u64);
        let Ok((step, stepped)) = threads.run(move || (copy.step(max_bytes), copy)).await else {
            return Ok(());
        };
        copy = stepped;
        let bytes = match step {
            Ok(bytes) => bytes,
            Err(error) => break Err(error),
        };
        throttle.count(bytes as usize, replicas.now_ms());
        wish.copied_bytes.store(copy.size_bytes(), Relaxed);
        if bytes < max_bytes {
            let (done, answer) = Gather::one();
            let handover = Handover { copy, target: wish.target.clone(), done };
            replica.mailbox.send(Message::Operate(Operation::Move(Box::new(handover))));
            let Ok(Err((unused, error))) = answer.await else { return Ok(()) };
            copy = unused;
            break Err(error);
        }
    };
    threads.run(|| copy.abandon()).await.unwrap_or(Ok(())).and(outcome)
}
