//! The writes that a leader has taken and not yet answered.

use std::collections::VecDeque;

use klamm_protocol::{ApiError, KafkaError, Offset};
use klamm_storage::Appended;

use super::newcomers::Newcomers;
use crate::runtime::Reply;

/// Who must have a batch before it is acknowledged.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Acks {
    Leader,
    /// The time counts from when the leader has it.
    Isr {
        timeout_ms: i32,
    },
}

pub(super) type Acknowledgement = Reply<Result<Appended, ApiError>>;

/// Both lists are in order of last offset.
#[derive(Default)]
pub(super) struct Waiters {
    pub newcomers: Newcomers,
    unwritten: VecDeque<Waiter<Acks>>,
    /// Each with its deadline.
    uncommitted: VecDeque<Waiter<i64>>,
    /// No deadline is earlier. Finding the true one after each answer would take a search.
    next_deadline_ms: Option<i64>,
}

struct Waiter<T> {
    appended: Appended,
    reply: Acknowledgement,
    until: T,
}

impl Waiters {
    pub fn add(&mut self, appended: Appended, acks: Acks, reply: Acknowledgement) {
        insert(&mut self.unwritten, Waiter { appended, reply, until: acks });
    }

    /// Answers those whose wait is over, and says when to call [`Self::expire`].
    pub fn release(&mut self, safe_end: Offset, high_watermark: Offset, now_ms: i64) -> Option<i64> {
        while let Some(waiter) = self.uncommitted.pop_front_if(|it| it.appended.last_offset < high_watermark)
        {
            waiter.reply.send(Ok(waiter.appended));
        }
        while let Some(Waiter { appended, reply, until }) =
            self.unwritten.pop_front_if(|it| it.appended.last_offset < safe_end.max(high_watermark))
        {
            match until {
                Acks::Isr { timeout_ms } if appended.last_offset >= high_watermark => {
                    let until = now_ms + i64::from(timeout_ms);
                    self.next_deadline_ms = Some(self.next_deadline_ms.map_or(until, |next| next.min(until)));
                    insert(&mut self.uncommitted, Waiter { appended, reply, until });
                }
                _ => reply.send(Ok(appended)),
            }
        }
        self.next_deadline_ms.filter(|_| !self.uncommitted.is_empty())
    }

    pub fn expire(&mut self, now_ms: i64) {
        for waiter in std::mem::take(&mut self.uncommitted) {
            if waiter.until <= now_ms {
                waiter.reply.send(Err(KafkaError::RequestTimedOut.into()));
            } else {
                self.uncommitted.push_back(waiter);
            }
        }
        self.next_deadline_ms = self.uncommitted.iter().map(|waiter| waiter.until).min();
    }

    pub fn refuse_unwritten(&mut self, error: &ApiError) {
        self.unwritten.drain(..).for_each(|waiter| waiter.reply.send(Err(error.clone())));
    }

    pub fn refuse_newcomers(&mut self, error: &ApiError) {
        self.newcomers.drain().for_each(|append| append.reply.send(Err(error.clone())));
    }

    pub fn refuse_all(&mut self, error: &ApiError) {
        self.refuse_newcomers(error);
        self.refuse_unwritten(error);
        self.uncommitted.drain(..).for_each(|waiter| waiter.reply.send(Err(error.clone())));
    }

    pub fn shrink(&mut self) {
        self.unwritten.shrink_to_fit();
        self.uncommitted.shrink_to_fit();
    }
}

/// Only a duplicate belongs anywhere but last.
fn insert<T>(waiters: &mut VecDeque<Waiter<T>>, waiter: Waiter<T>) {
    let place = waiters.partition_point(|other| other.appended.last_offset <= waiter.appended.last_offset);
    waiters.insert(place, waiter);
}
