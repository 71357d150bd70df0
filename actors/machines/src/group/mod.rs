//! One group: its membership protocol, its committed offsets, and the order in which they change.
//!
//! A group has one append outstanding. Until it is committed, whatever could write waits in a backlog,
//! and so do the timers: every decision is taken on state that the log already holds.

mod classic;
mod consumer;
mod deletion;
mod drafting;
mod effects;
mod events;
mod modern;
mod offsets;
mod protocol;
mod records;
mod request;
mod share;
mod sleeping;
mod streams;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;

use klamm_config::limits::groups::{MAX_WAITING_REQUESTS, TARGET_APPEND_BYTES};
use klamm_protocol::records::offsets::Part;
use klamm_protocol::{FullName, KafkaError};

use self::classic::Classic;
pub use self::consumer::proposals::{Outsourced, Problem, Proposal, Targets};
pub use self::consumer::{check_heartbeat as check_consumer_heartbeat, compile_pattern};
use self::drafting::Successor;
use self::effects::Step;
pub use self::effects::{Context, Effect, Rules};
pub use self::events::{Cause, Event};
use self::offsets::OffsetStore;
use self::protocol::{AnyModern, GroupProtocol};
pub use self::records::{BadRecord, identify};
use self::records::{Fact, Record};
pub use self::request::*;
pub use self::share::{
    MAX_SHARE_MEMBER_ID_BYTES, ShareRequest, StateWork, check_heartbeat as check_share_heartbeat,
};
pub use self::sleeping::{committed_offset, committed_topics, has_offsets_for, stored_listing};
pub use self::streams::check_heartbeat as check_streams_heartbeat;
use crate::shard::Caller;
use crate::shard::Entry;

pub struct Group {
    id: FullName,
    /// The group exists while it has this or `modern`, and never has both. One that only commits offsets is an empty
    /// classic group.
    classic: Option<Classic>,
    modern: Option<AnyModern>,
    /// What the outstanding append makes of the protocol, if it was decided on a draft.
    successor: Option<Successor>,
    offsets: OffsetStore,
    /// While an append is outstanding: the replies that wait for it.
    held: Option<Vec<(Caller, Reply)>>,
    backlog: VecDeque<(Caller, Request)>,
    /// Whether the head of the backlog is a request of which the outstanding append does a part.
    is_resuming: bool,
    random: fastrand::Rng,
}

impl Group {
    /// A group of which the log knows nothing. `seed` draws its member ids.
    pub fn new(id: FullName, seed: u64) -> Self {
        Self {
            id,
            classic: None,
            modern: None,
            successor: None,
            offsets: OffsetStore::default(),
            held: None,
            backlog: VecDeque::new(),
            is_resuming: false,
            random: fastrand::Rng::with_seed(seed),
        }
    }

    /// Rebuilds a new group from its records. Its members' sessions start afresh.
    pub fn restore(&mut self, entries: Vec<Entry>, context: &Context) -> Result<Vec<Effect>, BadRecord> {
        let mut step = Step::new(&self.id, context);
        for entry in entries {
            match Record::decode(&entry.change)? {
                Record::Group(Some(value)) => self.adopt(Successor::Classic(value), &mut step),
                record => self.replay(record, &entry, &mut step)?,
            }
        }
        Ok(self.advance(step))
    }

    /// Takes a request. Its caller gets exactly one reply, now or later.
    pub fn request(&mut self, caller: Caller, request: Request, context: &Context) -> Vec<Effect> {
        let mut step = Step::new(&self.id, context);
        if request.can_overtake_writes(self.modern.is_none() && self.successor.is_none()) {
            self.serve(caller, request, &mut step);
        } else if self.backlog.len() < MAX_WAITING_REQUESTS || matches!(request, Request::End(_)) {
            self.backlog.push_back((caller, request));
        } else {
            step.refuse(caller, KafkaError::CoordinatorLoadInProgress);
        }
        self.advance(step)
    }

    /// The reply of a group that does not exist, to a request that cannot create it.
    pub fn reply_in_absence(id: FullName, request: Request, context: &Context) -> Reply {
        match Self::new(id, 0).request(Caller(0), request, context).pop() {
            Some(Effect::Reply(_, reply)) => reply,
            other => unreachable!("a group that does not exist answers at once, not with {other:?}"),
        }
    }

    /// Takes the records of the outstanding append, which are now committed.
    pub fn committed(&mut self, entries: Vec<Entry>, context: &Context) -> Result<Vec<Effect>, BadRecord> {
        let mut step = Step::new(&self.id, context);
        step.replies = self.held.take().expect("only an outstanding append is echoed");
        self.is_resuming = false;
        match self.successor.take() {
            // It has replayed these very records.
            Some(successor) => self.adopt(successor, &mut step),
            None => entries
                .iter()
                .try_for_each(|entry| self.replay(Record::decode(&entry.change)?, entry, &mut step))?,
        }
        Ok(self.advance(step))
    }

    /// Takes the news that nothing of the outstanding append was written.
    pub fn refused(&mut self, error: KafkaError, context: &Context) -> Vec<Effect> {
        let mut step = Step::new(&self.id, context);
        step.replies = self.held.take().expect("only an outstanding append is refused");
        self.fail_write(error, &mut step);
        self.advance(step)
    }

    /// Acts on whatever deadline has passed.
    pub fn tick(&mut self, context: &Context) -> Vec<Effect> {
        self.advance(Step::new(&self.id, context))
    }

    /// When `tick` next has something to do, on the clock of [`Context::steady_ms`].
    pub fn next_deadline_ms(&self) -> Option<i64> {
        self.protocol().filter(|_| self.held.is_none())?.next_deadline_ms()
    }

    /// Whether the group could be rebuilt from its records without anyone noticing.
    pub fn is_idle(&self) -> bool {
        self.held.is_none() && self.protocol().is_none_or(GroupProtocol::is_idle)
    }

    /// How the group is listed, if it exists.
    pub fn listing(&self) -> Option<Listing> {
        self.protocol().map(GroupProtocol::listing)
    }

    fn protocol(&self) -> Option<&dyn GroupProtocol> {
        match (&self.classic, &self.modern) {
            (Some(classic), _) => Some(classic),
            (None, modern) => modern.as_ref().map(|modern| modern.protocol() as &dyn GroupProtocol),
        }
    }

    /// Finishes `step`, then works off deadlines and the backlog until something must be written.
    fn advance(&mut self, mut step: Step) -> Vec<Effect> {
        self.finish(&mut step);
        while self.held.is_none() {
            let is_due = self.next_deadline_ms().is_some_and(|at_ms| at_ms <= step.context.steady_ms);
            if let Some(classic) = self.classic.as_mut().filter(|_| is_due) {
                classic.expire_next(&mut step);
            } else if is_due {
                self.expire_member(&mut step);
            } else if !self.serve_backlog(&mut step) {
                break;
            }
            self.finish(&mut step);
        }
        step.effects
    }

    /// Serves the next request, or the next run that can share one append: commits, which do not depend on each
    /// other, or heartbeats, each on the draft that the last one left.
    fn serve_backlog(&mut self, step: &mut Step) -> bool {
        let Some((caller, request)) = self.backlog.pop_front() else { return false };
        let mut bytes = request.commit_bytes(&self.id);
        self.serve(caller, request, step);
        let (mut counted, mut drafted_bytes) = (0, 0);
        while matches!(step.successor, Some(Successor::Modern(_))) {
            drafted_bytes +=
                step.records[counted..].iter().map(|record| record.size_bytes(&self.id)).sum::<usize>();
            counted = step.records.len();
            let fits = |(_, next): &mut (Caller, Request)| {
                matches!(next, Request::Modern(_)) && drafted_bytes < TARGET_APPEND_BYTES
            };
            let Some((caller, request)) = self.backlog.pop_front_if(fits) else { break };
            self.serve(caller, request, step);
        }
        while let Some(so_far) = bytes {
            let next = self.backlog.front().and_then(|(_, next)| next.commit_bytes(&self.id));
            bytes = next.map(|next| so_far + next).filter(|&total| total <= TARGET_APPEND_BYTES);
            if let Some((caller, request)) = self.backlog.pop_front_if(|_| bytes.is_some()) {
                self.serve(caller, request, step);
            }
        }
        true
    }

    fn serve(&mut self, caller: Caller, request: Request, step: &mut Step) {
        let reply = match (request, &mut self.classic) {
            (Request::Modern(request), _) => Ok(self.serve_modern(&request, step)),
            (Request::DescribeModern(family), _) => Ok(self.describe_modern(family, step)),
            (
                request @ (Request::Join(_) | Request::Sync(_) | Request::Heartbeat(_) | Request::Leave(_)),
                None,
            ) if self.modern.is_some() => {
                return self.serve_classic_member(caller, request, step);
            }
            (Request::Join(join), _) => return self.join(caller, join, step),
            (Request::Sync(sync), Some(classic)) => return classic.sync(caller, sync, step),
            (Request::Heartbeat(member), Some(classic)) => classic.heartbeat(&member, step).map(Answer::Done),
            (Request::Sync(_) | Request::Heartbeat(_), None) => Err(KafkaError::UnknownMemberId),
            (Request::Leave(leavers), Some(classic)) => Ok(Answer::Each(classic.leave(&leavers, step))),
            (Request::Leave(leavers), None) => {
                Ok(Answer::Each(vec![Err(KafkaError::UnknownMemberId); leavers.len()]))
            }
            (Request::Describe, Some(classic)) => Ok(Answer::Described(classic.describe())),
            (Request::Describe, None) => Err(KafkaError::GroupIdNotFound),
            (Request::Commit(commit), _) => self.commit(commit, step).map(Answer::Each),
            (Request::Fetch(fetch), _) => self.fetch(&fetch).map(Answer::Offsets),
            (Request::End(ending), _) => {
                self.offsets.end_transaction(ending);
                Ok(Answer::Done(()))
            }
            (Request::Delete(deletion), _) => return self.delete(caller, deletion, step),
        };
        step.replies.push((caller, reply));
    }

    fn join(&mut self, caller: Caller, join: Join, step: &mut Step) {
        if self.classic.is_none() {
            if !join.member_id.is_empty() {
                return step.refuse_join(caller, KafkaError::UnknownMemberId, join.member_id);
            }
            step.records.push(Record::Group(Some(Classic::new(step.context).to_record())));
        }
        let classic = self.classic.get_or_insert_with(|| Classic::new(step.context));
        classic.join(caller, join, &mut self.random, step);
    }

    fn commit(&mut self, commit: Commit, step: &mut Step) -> Result<Vec<Outcome>, KafkaError> {
        match &mut self.classic {
            Some(classic) if commit.transaction.is_some() => {
                classic.admit_transactional_commit(&commit.member)?
            }
            Some(classic) => classic.admit_commit(&commit.member, step)?,
            None => match &self.modern {
                Some(modern) => modern.protocol().admit_commit(&commit)?,
                None if commit.member.generation < 0 => {}
                None => return Err(KafkaError::GroupIdNotFound),
            },
        }
        Ok(offsets::write(commit, step))
    }

    fn fetch(&self, fetch: &Fetch) -> Result<Vec<Fetched>, KafkaError> {
        if let (Some(modern), Some(member)) = (&self.modern, &fetch.member) {
            modern.protocol().admit_fetch(member)?;
        }
        Ok(self.offsets.fetch(fetch))
    }

    /// Puts a request back at the head of the backlog, to go on once the step's records are committed.
    fn resume_later(&mut self, caller: Caller, request: Request) {
        self.is_resuming = true;
        self.backlog.push_front((caller, request));
    }

    /// The one place where durable state changes.
    fn replay(&mut self, record: Record, entry: &Entry, step: &mut Step) -> Result<(), BadRecord> {
        match record {
            Record::Group(None) => self.classic = None,
            Record::Group(Some(value)) => {
                self.classic.as_mut().expect("a group writes its own record").stored(&value, step);
            }
            Record::Offset(partition, None) => self.offsets.remove(&partition),
            Record::Offset(partition, Some(value)) => {
                if self.protocol().is_none() {
                    self.classic = Some(Classic::new(step.context));
                }
                self.offsets.insert(partition, &value, entry);
            }
            Record::Modern(Fact { part: Part::Epoch, value: None, .. }) => self.modern = None,
            Record::Modern(fact) => {
                if fact.value.is_some() && self.modern.as_ref().is_none_or(|it| it.family() != fact.family) {
                    (self.classic, self.modern) = (None, Some(AnyModern::new(fact.family)));
                }
                self.modern.iter_mut().try_for_each(|modern| modern.replay(&fact, step))?;
            }
        }
        Ok(())
    }

    /// Sends the step's replies, or holds them back until its records are committed.
    fn finish(&mut self, step: &mut Step) {
        if let Some(successor) = step.successor.take_if(|_| step.records.is_empty()) {
            self.adopt(successor, step);
        }
        while !step.records.is_empty() {
            self.successor = step.successor.take();
            match step.records.drain(..).map(|record| record.encode(&self.id)).collect() {
                Ok(changes) => {
                    step.effects.push(Effect::Append(changes, step.transaction));
                    self.held = Some(std::mem::take(&mut step.replies));
                }
                Err(error) => {
                    step.report(Event::Unstorable(error));
                    self.fail_write(KafkaError::UnknownServerError, step);
                }
            }
        }
        step.transaction = None;
        step.effects.extend(step.replies.drain(..).map(|(caller, reply)| Effect::Reply(caller, reply)));
    }

    fn fail_write(&mut self, error: KafkaError, step: &mut Step) {
        for (_, reply) in step.replies.iter_mut().filter(|(_, reply)| reply.is_ok()) {
            *reply = Err(error);
        }
        let was_resuming = std::mem::take(&mut self.is_resuming);
        if let Some((caller, _)) = self.backlog.pop_front_if(|_| was_resuming) {
            step.refuse(caller, error);
        }
        self.successor = None;
        self.pause_timers(step);
        if let Some(classic) = &mut self.classic {
            classic.not_stored(error, step);
        }
    }
}
