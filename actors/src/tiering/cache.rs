//! Loads chunks and indexes of remote segments, and keeps them for a while.
//!
//! Owns: what it has loaded, and the loads under way, which go on when the fetch that asked has timed out.
//! Bounded by: `CACHED_CHUNKS`, `MAX_INDEX_CACHE_BYTES` and `remote.log.reader.max.pending.tasks`.
//! A restart loses: all that. Waiting fetches get no records, and ask again.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use klamm_config::broker;
use klamm_config::limits::tiering::{
    CACHED_CHUNKS, CHUNK_LIFE, CHUNK_PATIENCE, FAILED_LOAD_LIFE, LOADS_AT_ONCE, MAX_INDEX_CACHE_BYTES,
    WANTED_CHUNKS,
};
use klamm_storage::remote::{Indexes, RemoteSegment};
use tokio::time::Instant;
use uuid::Uuid;

use super::TierError;
use crate::Node;
use crate::runtime::{Actor, Child, Context, Fault, Reply};
use crate::tenants::Turns;

pub(super) fn cache_child(node: &Arc<Node>) -> Child {
    let own = node.clone();
    Child::new("cache", &super::of(node).cache, move || Cache {
        node: own.clone(),
        entries: BTreeMap::new(),
        turns: Turns::new(LOADS_AT_ONCE),
        loading: 0,
        sweeps: false,
        crowded: None,
    })
}

pub(super) enum Message {
    Get(Arc<RemoteSegment>, Piece, Urgency, Reply<Result<Contents, TierError>>),
    /// A read has ended. Its reader is about to want the pieces in the second list.
    Advance(Vec<(Key, Need)>, Vec<(Arc<RemoteSegment>, Piece)>),
    Settle(Key, Result<Contents, TierError>),
    /// A reader has found a chunk to be corrupt.
    Reject(Key, TierError),
    Sweep,
}

/// What to do about a chunk that is not at hand. Without such rules, readers who share a slow store would push out
/// each other's chunks for ever.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Urgency {
    /// The read has something to give already, and will not wait.
    Optional,
    /// It begins a read, and is loaded if there is room.
    First,
    /// A read that has begun needs it for its first batch.
    Finishing,
}

/// In the order in which chunks are pushed out. One that is wanted never is, until its patience ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Need {
    Spent,
    Likely,
    Wanted,
}

pub(super) type Key = (Piece, Uuid);

/// Every chunk sorts before the indexes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Piece {
    Chunk(u32),
    Indexes,
}

#[derive(Clone)]
pub(super) enum Contents {
    /// With its checksum, which its reader compares. So it can be loaded beside the indexes.
    Chunk(Bytes, u32),
    Indexes(Arc<Indexes>),
}

struct Cache {
    node: Arc<Node>,
    entries: BTreeMap<Key, Entry>,
    turns: Turns,
    loading: usize,
    sweeps: bool,
    /// When a read last found no room.
    crowded: Option<Instant>,
}

struct Entry {
    outcome: Option<Result<Contents, TierError>>,
    waiting: Vec<Reply<Result<Contents, TierError>>>,
    used: Instant,
    need: Need,
}

const FIRST_INDEXES: Key = (Piece::Indexes, Uuid::nil());

impl Actor for Cache {
    type Message = Message;
    const KIND: &'static str = "remote_cache";

    fn handle(&mut self, message: Message, ctx: &mut Context<Self>) -> Result<(), Fault> {
        match message {
            Message::Get(segment, piece, urgency, reply) => self.get(segment, (piece, urgency), reply, ctx),
            Message::Advance(spent, ahead) => self.advance(&spent, ahead, ctx),
            Message::Settle(key, outcome) => self.settle(key, outcome),
            Message::Reject(key, error) => {
                if let Some(entry @ Entry { outcome: Some(Ok(_)), .. }) = self.entries.get_mut(&key) {
                    (entry.outcome, entry.need) = (Some(Err(error)), Need::Spent);
                }
            }
            Message::Sweep => self.sweep(),
        }
        if !self.entries.is_empty() && !std::mem::replace(&mut self.sweeps, true) {
            ctx.send_after(CHUNK_LIFE, Message::Sweep);
        }
        Ok(())
    }
}

impl Cache {
    fn get(
        &mut self,
        segment: Arc<RemoteSegment>,
        (piece, urgency): (Piece, Urgency),
        reply: Reply<Result<Contents, TierError>>,
        ctx: &mut Context<Self>,
    ) {
        let key = (piece, segment.id);
        let known = self.entries.get(&key).filter(|entry| !entry.is_stale_failure());
        if urgency == Urgency::Optional && known.is_none_or(|entry| entry.outcome.is_none()) {
            return reply.send(Err(TierError::Busy));
        }
        if known.is_none() {
            let max_pending = self.node.settings().get(&broker::REMOTE_LOG_READER_MAX_PENDING_TASKS) as usize;
            let is_full =
                piece != Piece::Indexes && urgency == Urgency::First && self.wanted() >= WANTED_CHUNKS;
            if is_full || self.loading >= max_pending {
                self.crowded = Some(Instant::now());
                return reply.send(Err(TierError::Busy));
            }
            self.load(segment, piece, ctx);
        }
        let entry = self.entries.get_mut(&key).expect("it has just been seen or begun");
        match &entry.outcome {
            None => entry.waiting.push(reply),
            Some(outcome) => {
                if outcome.is_ok() {
                    (entry.used, entry.need) = (Instant::now(), Need::Wanted);
                }
                reply.send(outcome.clone());
            }
        }
    }

    /// Nobody reads ahead while others wait for room.
    fn advance(
        &mut self,
        read: &[(Key, Need)],
        ahead: Vec<(Arc<RemoteSegment>, Piece)>,
        ctx: &mut Context<Self>,
    ) {
        for (key, need) in read {
            self.entries.get_mut(key).into_iter().for_each(|entry| entry.need = *need);
        }
        let is_crowded = self.crowded.is_some_and(|at| at.elapsed() < CHUNK_PATIENCE);
        let room = if is_crowded { 0 } else { (WANTED_CHUNKS - 1).saturating_sub(self.wanted()) };
        let missing: Vec<_> =
            ahead.into_iter().filter(|(it, piece)| !self.entries.contains_key(&(*piece, it.id))).collect();
        for (segment, piece) in missing.into_iter().take(room) {
            self.load(segment, piece, ctx);
        }
        self.make_room();
    }

    fn wanted(&self) -> usize {
        self.entries.range(..FIRST_INDEXES).filter(|(_, entry)| entry.is_wanted()).count()
    }

    fn load(&mut self, segment: Arc<RemoteSegment>, piece: Piece, ctx: &mut Context<Self>) {
        let (key, node, turns) = ((piece, segment.id), self.node.clone(), self.turns.clone());
        self.entries.insert(
            key,
            Entry { outcome: None, waiting: Vec::new(), used: Instant::now(), need: Need::Wanted },
        );
        self.loading += 1;
        self.make_room();
        ctx.spawn(async move {
            let tenant = node.settings().tenants().owner_of(&segment.topic).name.clone();
            let _turn = turns.take(&tenant).await;
            Message::Settle(key, fetch(&node, &segment, piece).await)
        });
    }

    fn settle(&mut self, key: Key, outcome: Result<Contents, TierError>) {
        let entry = self.entries.get_mut(&key).expect("an entry stays while it is loaded");
        self.loading -= 1;
        entry.waiting.drain(..).for_each(|reply| reply.send(outcome.clone()));
        entry.need = if outcome.is_ok() { Need::Wanted } else { Need::Spent };
        (entry.used, entry.outcome) = (Instant::now(), Some(outcome));
        self.make_room();
        if key.0 == Piece::Indexes {
            self.limit_indexes(key);
        }
    }

    fn make_room(&mut self) {
        let chunks = || self.entries.range(..FIRST_INDEXES);
        let mut unwanted: Vec<_> =
            chunks().filter(|(_, it)| !it.is_wanted()).map(|(&key, it)| (it.need, it.used, key)).collect();
        unwanted.sort_unstable();
        let excess = chunks().count().saturating_sub(CACHED_CHUNKS);
        unwanted.into_iter().take(excess).for_each(|(.., key)| drop(self.entries.remove(&key)));
    }

    /// The newest stay even if they alone are too many, or a slow store could never be read.
    fn limit_indexes(&mut self, newest: Key) {
        let limit = self.node.settings().get(&broker::REMOTE_LOG_INDEX_FILE_CACHE_TOTAL_SIZE_BYTES) as usize;
        let mut loaded: Vec<_> =
            self.entries.range(FIRST_INDEXES..).map(|(&key, it)| (it.used, key, it.size_bytes())).collect();
        loaded.sort_unstable();
        let mut bytes: usize = loaded.iter().map(|it| it.2).sum();
        for (_, key, size_bytes) in loaded.into_iter().filter(|it| it.1 != newest && it.2 > 0) {
            if bytes > limit.min(MAX_INDEX_CACHE_BYTES) {
                self.entries.remove(&key);
                bytes -= size_bytes;
            }
        }
        self.measure();
    }

    fn sweep(&mut self) {
        let life_ms = self.node.settings().get(&broker::REMOTE_LOG_INDEX_FILE_CACHE_TTL_MS);
        let life_of_indexes = u64::try_from(life_ms).map_or(Duration::MAX, Duration::from_millis);
        self.entries.retain(|(piece, _), entry| {
            let life = if *piece == Piece::Indexes { life_of_indexes } else { CHUNK_LIFE };
            entry.outcome.is_none() || entry.used.elapsed() < life && !entry.is_stale_failure()
        });
        self.sweeps = false;
        self.measure();
    }

    fn measure(&self) {
        let bytes: usize = self.entries.values().map(Entry::size_bytes).sum();
        super::of(&self.node).meters.cached_bytes.set(bytes as f64);
    }
}

impl Entry {
    fn is_wanted(&self) -> bool {
        self.outcome.is_none() || self.need == Need::Wanted && self.used.elapsed() < CHUNK_PATIENCE
    }

    fn is_stale_failure(&self) -> bool {
        matches!(self.outcome, Some(Err(_))) && self.used.elapsed() >= FAILED_LOAD_LIFE
    }

    fn size_bytes(&self) -> usize {
        match &self.outcome {
            Some(Ok(Contents::Chunk(bytes, _))) => bytes.len(),
            Some(Ok(Contents::Indexes(indexes))) => size_of::<(Key, Self)>() + indexes.size_bytes(),
            Some(Err(_)) | None => 0,
        }
    }
}

async fn fetch(node: &Node, segment: &RemoteSegment, piece: Piece) -> Result<Contents, TierError> {
    let (store, replicas) = (&super::of(node).store, &node.replicas);
    match piece {
        Piece::Indexes => {
            let key = segment.indexes_key();
            let indexes = Indexes::decode(&store.get(&key, None).await?, segment);
            Ok(Contents::Indexes(indexes.map_err(|what| store.corrupt(&key, what))?.into()))
        }
        Piece::Chunk(nth) => {
            while let Some(pause) = replicas.throttles.remote_fetch.pause(replicas.now_ms()) {
                tokio::time::sleep(pause).await;
            }
            let (key, range) = segment.place_of(nth);
            replicas.throttles.remote_fetch.count((range.end - range.start) as usize, replicas.now_ms());
            let bytes = store.get(&key, Some(range)).await?;
            let checksum = Indexes::checksum(&bytes);
            Ok(Contents::Chunk(bytes, checksum))
        }
    }
}
