//! Other replicas' requests, from the machine's answer until that may leave.

use std::mem;

use klamm_config::limits::quorum::{MAX_HELD_ANSWERS, MAX_PARKED_FETCHES};
use klamm_machines::raft::{Answer, Endpoint, Epochs, Outcome, Raft, Request, Voter};
use klamm_protocol::{KafkaError, Offset};
use klamm_storage::Read;

use super::store::Store;
use crate::runtime::Reply;

pub(crate) struct Inbound {
    pub request: Request,
    /// Where the leader that sends it can be reached.
    pub leader_endpoints: Vec<Endpoint>,
    pub appetite: Appetite,
}

/// What a fetch asks for besides.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Appetite {
    pub max_wait_ms: i64,
    pub max_bytes: usize,
    /// The fetcher's own. A higher one is news that does not wait.
    pub high_watermark: Option<Offset>,
}

pub(crate) struct Served {
    pub answer: Answer,
    /// The one that the answer names, if it is known where that is.
    pub leader: Option<Voter>,
    pub log_start: Offset,
    pub records: Read,
}

#[derive(Default)]
pub(super) struct Inbox(Vec<Waiting>);

struct Waiting {
    answer: Answer,
    fetch: Option<Parked>,
    reply: Reply<Served>,
}

struct Parked {
    from: Offset,
    max_bytes: usize,
    high_watermark: Option<Offset>,
    until_ms: i64,
}

impl Inbox {
    pub fn hold(&mut self, inbound: &Inbound, answer: Answer, reply: Reply<Served>, now_ms: i64) {
        let Appetite { max_wait_ms, max_bytes, high_watermark: known } = inbound.appetite;
        let fetch = match (&inbound.request, answer.outcome) {
            (Request::Fetch(fetch), Ok(Outcome::Records { high_watermark })) => Some(Parked {
                from: fetch.log_end.offset,
                max_bytes,
                high_watermark: high_watermark.min(known),
                until_ms: if self.0.len() < MAX_PARKED_FETCHES { now_ms + max_wait_ms } else { now_ms },
            }),
            _ => None,
        };
        if self.0.len() < MAX_HELD_ANSWERS {
            self.0.push(Waiting { answer, fetch, reply });
        }
    }

    /// Sends every answer whose promises are on disk, but keeps the fetches for which there is no news.
    pub fn release(&mut self, raft: &Raft, store: &Store, leader: Option<&Voter>, now_ms: i64) {
        if !raft.is_durable() {
            return;
        }
        let (leadership, high_watermark) = (raft.leadership(), raft.epoch_high_watermark());
        let (log_start, written_end) = (store.start().offset, store.log.written_end_offset());
        for Waiting { mut answer, fetch, reply } in mem::take(&mut self.0) {
            let mut records = Read::Empty;
            match &fetch {
                None => {}
                Some(_) if answer.leadership != leadership => {
                    answer = Answer { leadership, outcome: Err(KafkaError::NotLeaderOrFollower) }
                }
                Some(it)
                    if it.from >= written_end
                        && it.high_watermark >= high_watermark
                        && now_ms < it.until_ms =>
                {
                    self.0.push(Waiting { answer, fetch, reply });
                    continue;
                }
                Some(Parked { from, max_bytes, .. }) => {
                    answer.outcome = Ok(Outcome::Records { high_watermark });
                    if *from >= log_start {
                        records = store.log.read(*from, written_end, *max_bytes);
                    }
                }
            }
            let leader = leader.filter(|_| answer.leadership == leadership).cloned();
            reply.send(Served { answer, leader, log_start, records });
        }
    }

    pub fn deadline_ms(&self) -> Option<i64> {
        self.0.iter().filter_map(|waiting| Some(waiting.fetch.as_ref()?.until_ms)).min()
    }
}
