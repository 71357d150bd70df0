//! The records of one partition that one share group has in flight.
//!
//! All before the start are done with, and none from the end on has been delivered. Between them a record is available,
//! acquired, or done with. A change counts here at once, and is stored with the next write; whoever asked for it is
//! answered after that. If a write fails, all of this is dropped and loaded again. That a record is acquired is never
//! stored.

use std::ops::Range;

use klamm_protocol::records::shares::StateBatch;

use super::spans::Spans;
use super::{ACKNOWLEDGED, ARCHIVED, ARCHIVING, AVAILABLE};
use crate::group::Text;

pub struct SharePartition {
    pub(super) start: i64,
    pub(super) end: i64,
    /// An offset that is missing here has never been delivered.
    pub(super) records: Spans<Standing>,
    /// The codes and delivery counts that the next write must store.
    unwritten: Spans<(i8, i16)>,
    /// The start that the last write stored, if one did.
    written_start: Option<i64>,
    /// No lock ends earlier.
    pub(super) next_expiry_ms: Option<i64>,
}

/// The group's settings.
#[derive(Debug, Clone, Copy)]
pub struct Rules {
    pub lock_ms: i64,
    pub max_deliveries: i16,
    pub max_in_flight: i64,
    pub may_renew: bool,
    pub has_dead_letters: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Standing {
    pub state: State,
    pub deliveries: i16,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum State {
    Available,
    Acquired {
        member: Text,
        until_ms: i64,
    },
    Acknowledged,
    /// It has been given up, and waits for its dead letter.
    Archiving(Option<Cause>),
    Archived,
}

/// Why a record was given up. It is not stored.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cause {
    Rejected,
    Exhausted,
}

/// What one write stores.
#[derive(Debug, Clone, PartialEq)]
pub struct Progress {
    pub start: i64,
    /// The records from the start on that are done with, which do not count as lag.
    pub completed: i32,
    pub batches: Vec<StateBatch>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct DeadLetters {
    pub offsets: Range<i64>,
    pub deliveries: i16,
    /// `None` after a load.
    pub cause: Option<Cause>,
}

impl SharePartition {
    /// `is_stored` says whether `start` is the coordinator's.
    pub fn load(start: i64, is_stored: bool, batches: &[StateBatch]) -> Self {
        let (records, unwritten) = Default::default();
        let mut partition = Self {
            start,
            end: start,
            records,
            unwritten,
            written_start: is_stored.then_some(start),
            next_expiry_ms: None,
        };
        for batch in batches {
            let state = match batch.delivery_state {
                ACKNOWLEDGED => State::Acknowledged,
                ARCHIVING => State::Archiving(None),
                ARCHIVED => State::Archived,
                _ => State::Available,
            };
            let offsets = batch.first_offset.max(start)..batch.last_offset.saturating_add(1);
            partition.end = partition.end.max(offsets.end);
            partition.records.set(offsets, Standing { state, deliveries: batch.delivery_count });
        }
        partition.advance();
        partition
    }

    /// The first offset that could be acquired. `None` while too many are in flight.
    pub fn next_offset(&self, rules: &Rules) -> Option<i64> {
        let available =
            self.records.pieces(self.start..self.end).find(|(_, standing)| is_available(*standing));
        available.map(|(offsets, _)| offsets.start).or((self.room(rules) > 0).then_some(self.end))
    }

    /// When [`Self::expire`] may next have something to do.
    pub fn next_expiry_ms(&self) -> Option<i64> {
        self.next_expiry_ms
    }

    pub fn expire(&mut self, now_ms: i64, rules: &Rules) {
        self.release_where(|_, until_ms| until_ms <= now_ms, rules);
    }

    /// For a member whose session has ended.
    pub fn release(&mut self, member: &str, rules: &Rules) {
        self.release_where(|holder, _| holder == member, rules);
    }

    /// Gives up what retention has removed. A member may still acknowledge what it holds of that.
    pub fn skip_to(&mut self, log_start: i64) {
        self.skip(self.start..log_start);
    }

    /// What has changed since the last write, if anything has.
    pub fn take_progress(&mut self) -> Option<Progress> {
        if !self.has_unwritten() {
            return None;
        }
        let batches = super::to_batches(&std::mem::take(&mut self.unwritten));
        let done = self.records.iter().filter(|(_, standing)| standing.is_done());
        let completed =
            done.map(|(offsets, _)| offsets.end - offsets.start).sum::<i64>().try_into().unwrap_or(i32::MAX);
        self.written_start = Some(self.start);
        Some(Progress { start: self.start, completed, batches })
    }

    /// The start that the coordinator has once every write so far is stored.
    pub fn written_start(&self) -> Option<i64> {
        self.written_start
    }

    pub fn has_unwritten(&self) -> bool {
        self.written_start != Some(self.start) || self.unwritten.iter().next().is_some()
    }

    /// The first of those that wait for theirs. Ask only when every write so far is stored: a record with a dead letter
    /// must not come back.
    pub fn dead_letters(&self, most: i64) -> Option<DeadLetters> {
        let is_stored = |offsets: &Range<i64>| {
            self.unwritten.pieces(offsets.clone()).all(|(_, unwritten)| unwritten.is_none())
        };
        self.records.iter().find_map(|(offsets, standing)| match standing.state {
            State::Archiving(cause) if is_stored(&offsets) => Some(DeadLetters {
                offsets: offsets.start..offsets.end.min(offsets.start + most),
                deliveries: standing.deliveries,
                cause,
            }),
            _ => None,
        })
    }

    pub fn note_sent(&mut self, letters: DeadLetters) {
        self.settle(letters.offsets, Standing { state: State::Archived, deliveries: letters.deliveries });
        self.advance();
    }

    pub(super) fn room(&self, rules: &Rules) -> i64 {
        rules.max_in_flight - (self.end - self.start)
    }

    /// Archives what is available among offsets that have no record to deliver.
    pub(super) fn skip(&mut self, offsets: Range<i64>) {
        let pieces = self.records.pieces(offsets.start.max(self.start)..offsets.end);
        let available = pieces.filter(|(_, standing)| is_available(*standing));
        for (offsets, deliveries) in
            available.map(|(offsets, it)| (offsets, it.map_or(0, |it| it.deliveries))).collect::<Vec<_>>()
        {
            self.end = self.end.max(offsets.end);
            self.settle(offsets, Standing { state: State::Archived, deliveries });
        }
        self.advance();
    }

    /// Makes a change that must be stored.
    pub(super) fn settle(&mut self, offsets: Range<i64>, standing: Standing) {
        let code = match standing.state {
            State::Available => AVAILABLE,
            State::Acknowledged => ACKNOWLEDGED,
            State::Archiving(_) => ARCHIVING,
            State::Archived => ARCHIVED,
            State::Acquired { .. } => unreachable!("a lock is never stored"),
        };
        self.unwritten.set(offsets.clone(), (code, standing.deliveries));
        self.records.set(offsets, standing);
    }

    /// Moves the start past what is done with.
    pub(super) fn advance(&mut self) {
        let open = self
            .records
            .pieces(self.start..self.end)
            .find(|(_, standing)| !standing.is_some_and(Standing::is_done));
        self.start = open.map_or(self.end, |(offsets, _)| offsets.start);
        self.records.clear(i64::MIN..self.start);
        self.unwritten.clear(i64::MIN..self.start);
    }

    fn release_where(&mut self, is_over: impl Fn(&str, i64) -> bool, rules: &Rules) {
        let (mut over, mut next_expiry_ms) = (Vec::new(), None);
        for (offsets, standing) in self.records.iter() {
            match &standing.state {
                State::Acquired { member, until_ms } if is_over(member, *until_ms) => {
                    over.push((offsets, standing.deliveries))
                }
                State::Acquired { until_ms, .. } => {
                    next_expiry_ms = Some(next_expiry_ms.unwrap_or(i64::MAX).min(*until_ms))
                }
                _ => {}
            }
        }
        self.next_expiry_ms = next_expiry_ms;
        for (offsets, deliveries) in over {
            self.settle(offsets, Standing { state: rules.after_release(deliveries), deliveries });
        }
        self.advance();
    }
}

impl Rules {
    pub(super) fn after_release(&self, deliveries: i16) -> State {
        if deliveries < self.max_deliveries { State::Available } else { self.given_up(Cause::Exhausted) }
    }

    pub(super) fn given_up(&self, cause: Cause) -> State {
        if self.has_dead_letters { State::Archiving(Some(cause)) } else { State::Archived }
    }
}

impl Standing {
    fn is_done(&self) -> bool {
        matches!(self.state, State::Acknowledged | State::Archived)
    }
}

pub(super) fn is_available(standing: Option<&Standing>) -> bool {
    standing.is_none_or(|standing| standing.state == State::Available)
}
