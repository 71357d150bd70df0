//! Incremental fetch sessions, in which a request and its response name only what has changed.

use std::sync::Arc;
use std::time::Instant;

use foldhash::{HashMap, HashMapExt};
use klamm_config::limits::network::{MAX_SESSION_BYTES, SESSION_EVICTION_AGE};
use klamm_config::{Settings, broker};
use klamm_machines::fair::must_make_room;
use klamm_protocol::messages::FetchRequest;
use klamm_protocol::{FullName, KafkaError, Offset, TopicId};
use parking_lot::Mutex;

use super::FIRST_VERSION_WITH_IDS;
use super::partition::{Fetched, Key, Topic, Wanted};

const NO_SESSION: i32 = 0;
const OPENING_EPOCH: i32 = 0;
const CLOSING_EPOCH: i32 = -1;

pub struct FetchSessions {
    /// `fetch.max.bytes`
    pub(super) max_fetch_bytes: usize,
    /// Whether `replica.selector.class` sends consumers to a follower in their rack.
    pub(super) selects_by_rack: bool,
    max_sessions: usize,
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    slots: HashMap<i32, Slot>,
    size_bytes: usize,
}

struct Slot {
    /// To any other, the session does not exist.
    tenant: Arc<str>,
    session: Arc<Mutex<Session>>,
    size_bytes: usize,
    last_used: Instant,
}

pub struct Session {
    next_epoch: i32,
    uses_ids: bool,
    partitions: HashMap<Key, Cached>,
    next_turn: u64,
}

struct Cached {
    wanted: Wanted,
    /// The lowest is read first. One that has given records goes to the back, so that all get their turn.
    turn: u64,
    /// The high watermark and log start that the client knows.
    reported: Option<(Offset, Offset)>,
}

/// A request's relation to sessions.
pub enum Opened {
    Without,
    New { uses_ids: bool },
    Continued { id: i32, epoch: i32, session: Arc<Mutex<Session>> },
}

impl FetchSessions {
    pub fn new(settings: &Settings) -> Self {
        Self {
            max_fetch_bytes: settings.get(&broker::FETCH_MAX_BYTES) as usize,
            selects_by_rack: settings.get(&broker::REPLICA_SELECTOR_CLASS).is_some(),
            max_sessions: settings.get(&broker::MAX_INCREMENTAL_FETCH_SESSION_CACHE_SLOTS) as usize,
            cache: Mutex::default(),
        }
    }

    /// Gives the partitions to read, each once.
    pub(super) fn open(
        &self,
        request: &FetchRequest,
        version: i16,
        tenant: &str,
    ) -> Result<(Opened, Vec<Wanted>), KafkaError> {
        let (id, uses_ids) = (request.session_id, version >= FIRST_VERSION_WITH_IDS);
        let topic =
            |name: &str, id| if uses_ids { Topic::Id(TopicId(id)) } else { Topic::Name(FullName::new(name)) };
        let named = request.topics.iter().flat_map(|named| {
            let topic = topic(&named.topic, named.topic_id);
            named.partitions.iter().map(move |partition| Wanted::new(topic.clone(), partition))
        });
        let own = || {
            self.cache
                .lock()
                .slots
                .get(&id)
                .filter(|slot| *slot.tenant == *tenant)
                .map(|slot| slot.session.clone())
        };
        if let epoch @ (OPENING_EPOCH | CLOSING_EPOCH) = request.session_epoch {
            if id != NO_SESSION && own().is_some() {
                self.cache.lock().remove(id);
            }
            return Ok((
                if epoch == OPENING_EPOCH { Opened::New { uses_ids } } else { Opened::Without },
                distinct(named),
            ));
        }

        let shared = own().ok_or(KafkaError::FetchSessionIdNotFound)?;
        let mut session = shared.lock();
        if session.next_epoch != request.session_epoch {
            return Err(KafkaError::InvalidFetchSessionEpoch);
        }
        if session.uses_ids != uses_ids {
            return Err(KafkaError::FetchSessionTopicIdError);
        }
        named.for_each(|wanted| _ = session.put(wanted));
        for forgotten in &request.forgotten_topics_data {
            let topic = topic(&forgotten.topic, forgotten.topic_id);
            forgotten
                .partitions
                .iter()
                .for_each(|&index| drop(session.partitions.remove(&Key { topic: topic.clone(), index })));
        }
        session.next_epoch = session.next_epoch.checked_add(1).unwrap_or(1);
        let (epoch, wanted) = (session.next_epoch, session.in_turn());
        drop(session);

        match self.cache.lock().resize(id, cost_of(wanted.iter().map(|wanted| &wanted.key))) {
            true => Ok((Opened::Continued { id, epoch, session: shared }, wanted)),
            false if wanted.is_empty() => Ok((Opened::Without, wanted)),
            // The client starts over, and then fetches without a session.
            false => Err(KafkaError::FetchSessionIdNotFound),
        }
    }

    /// Leaves in `fetched` what the client must be told, and gives the session's id.
    pub(super) fn conclude(
        &self,
        opened: Opened,
        tenant: &Arc<str>,
        wanted: &[Wanted],
        fetched: &mut Vec<Fetched>,
    ) -> i32 {
        match opened {
            Opened::Without => NO_SESSION,
            Opened::New { uses_ids } => {
                let mut session =
                    Session { next_epoch: 1, uses_ids, partitions: HashMap::new(), next_turn: 0 };
                for (wanted, fetched) in wanted.iter().zip(&*fetched) {
                    session.put(wanted.clone()).report(fetched);
                }
                self.cache.lock().insert(session, tenant.clone(), self.max_sessions).unwrap_or(NO_SESSION)
            }
            Opened::Continued { id, epoch, session } => {
                let mut session = session.lock();
                // Otherwise the client has given this request up and sent another, which must tell it all.
                if session.next_epoch == epoch {
                    fetched.retain(|fetched| session.report(fetched));
                }
                id
            }
        }
    }
}

impl Opened {
    /// For a response that tells the client nothing, and so opens no session.
    pub(super) fn id(&self) -> i32 {
        if let Self::Continued { id, .. } = self { *id } else { NO_SESSION }
    }
}

impl Cache {
    fn insert(&mut self, session: Session, tenant: Arc<str>, max_sessions: usize) -> Option<i32> {
        let size_bytes = cost_of(session.partitions.keys());
        while self.slots.len() >= max_sessions || self.size_bytes + size_bytes > MAX_SESSION_BYTES {
            self.remove(self.dispensable(&tenant, size_bytes, max_sessions)?);
        }
        let id = std::iter::repeat_with(|| fastrand::i32(1..)).find(|id| !self.slots.contains_key(id))?;
        self.slots.insert(
            id,
            Slot { tenant, session: Arc::new(session.into()), size_bytes, last_used: Instant::now() },
        );
        self.size_bytes += size_bytes;
        Some(id)
    }

    /// One that has not been used for long, or else the least used of a tenant that has more than its share.
    fn dispensable(&self, tenant: &str, size_bytes: usize, max_sessions: usize) -> Option<i32> {
        let weight = |size_bytes| size_bytes + MAX_SESSION_BYTES / max_sessions.max(1);
        let held = self.slots.values().map(|slot| (&*slot.tenant, weight(slot.size_bytes)));
        let greedy = must_make_room(held, (tenant, weight(size_bytes)));
        let may_go =
            |slot: &Slot| Some(&*slot.tenant) == greedy || slot.last_used.elapsed() >= SESSION_EVICTION_AGE;
        self.slots
            .iter()
            .filter(|(_, slot)| may_go(slot))
            .min_by_key(|(_, slot)| slot.last_used)
            .map(|(&id, _)| id)
    }

    /// Notes a use. False if the session has ended, because it is empty or too large.
    fn resize(&mut self, id: i32, size_bytes: usize) -> bool {
        let Some(slot) = self.slots.get_mut(&id) else { return false };
        self.size_bytes = self.size_bytes - slot.size_bytes + size_bytes;
        (slot.size_bytes, slot.last_used) = (size_bytes, Instant::now());
        let lives = size_bytes > 0 && self.size_bytes <= MAX_SESSION_BYTES;
        if !lives {
            self.remove(id);
        }
        lives
    }

    fn remove(&mut self, id: i32) {
        self.size_bytes -= self.slots.remove(&id).map_or(0, |slot| slot.size_bytes);
    }
}

impl Session {
    fn put(&mut self, wanted: Wanted) -> &mut Cached {
        self.next_turn += 1;
        let new = Cached { wanted: wanted.clone(), turn: self.next_turn, reported: None };
        self.partitions.entry(wanted.key.clone()).and_modify(|cached| cached.wanted = wanted).or_insert(new)
    }

    fn in_turn(&self) -> Vec<Wanted> {
        let mut cached: Vec<_> = self.partitions.values().collect();
        cached.sort_unstable_by_key(|cached| cached.turn);
        let wanted = |cached: &Cached| Wanted { known: cached.reported, ..cached.wanted.clone() };
        cached.into_iter().map(wanted).collect()
    }

    /// Whether the client must hear of this partition.
    fn report(&mut self, fetched: &Fetched) -> bool {
        let Some(cached) = self.partitions.get_mut(&fetched.key) else { return false };
        if fetched.records.is_some() {
            self.next_turn += 1;
            cached.turn = self.next_turn;
        }
        cached.report(fetched)
    }
}

impl Cached {
    fn report(&mut self, fetched: &Fetched) -> bool {
        let now = fetched.error.is_none().then_some((fetched.high_watermark, fetched.log_start));
        let has_moved = std::mem::replace(&mut self.reported, now) != now;
        has_moved || fetched.records.is_some() || fetched.is_urgent()
    }
}

/// A name is whatever text the client sent, which need not be a topic's.
fn cost_of<'a>(keys: impl Iterator<Item = &'a Key>) -> usize {
    let name_bytes = |key: &Key| match &key.topic {
        Topic::Name(name) => name.len(),
        Topic::Id(_) => 0,
    };
    keys.map(|key| size_of::<(Key, Cached)>() + name_bytes(key)).sum()
}

/// A partition that is named twice keeps its first place and its last values.
fn distinct(named: impl Iterator<Item = Wanted>) -> Vec<Wanted> {
    let (mut wanted, mut places) = (Vec::<Wanted>::new(), HashMap::new());
    for partition in named {
        match *places.entry(partition.key.clone()).or_insert(wanted.len()) {
            place if place < wanted.len() => wanted[place] = partition,
            _ => wanted.push(partition),
        }
    }
    wanted
}
