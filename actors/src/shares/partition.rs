//! One partition, as one share group reads it.
//!
//! Owns: the records in flight, and the fetches and acknowledgements that wait.
//! Bounded by: `share.partition.max.record.locks`, and the requests of the sessions that use it.
//! A restart loses: every lock, and acknowledgements that were not yet answered. Those records are delivered again.

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::FutureExt;
use klamm_config::group;
use klamm_config::limits::shares::{MAX_DEAD_LETTERS_AT_ONCE, MAX_SHARE_BACKOFF};
use klamm_machines::group::Text;
use klamm_machines::share::{DeadLetters, Rules, SharePartition};
use klamm_protocol::features::SHARE_VERSION;
use klamm_protocol::messages::share_fetch::AcknowledgementBatch;
use klamm_protocol::{ApiError, KafkaError, Offset};

use super::handle::{Acquired, Acquiring, PartitionHandle, Supply};
use super::reading::{self, Reading};
use super::stored::{self, Loaded};
use super::{dead_letters, keeper, settings_of};
use crate::Node;
use crate::runtime::{Actor, Alarm, Child, Context, Fault, Reply};

/// The `share.version` that has dead letters.
const DEAD_LETTER_VERSION: i16 = 2;

pub(super) fn partition_child(node: &Arc<Node>, name: String, handle: &Arc<PartitionHandle>) -> Child {
    let (node, own) = (node.clone(), handle.clone());
    Child::new(name, &handle.mailbox, move || PartitionActor {
        node: node.clone(),
        handle: own.clone(),
        open: None,
        loads: 0,
        is_in_doubt: false,
        alarm: Alarm::new(),
    })
}

pub(super) enum Message {
    Acquire(Acquiring, Acquisition),
    Acknowledge(Text, Vec<AcknowledgementBatch>, Acknowledgement),
    /// The member's session has ended.
    Release(Text),
    /// A session begins to use it. A dead member's session may have kept it alive while the group was reset or deleted.
    Joined,
    Load,
    Loaded(Result<Box<Loaded>, ApiError>),
    /// Of work that began after so many loads.
    Done(u64, Done),
    /// With the time for which it was set.
    Alarm(i64),
}

pub(super) enum Done {
    Read(Box<Result<Option<Reading>, KafkaError>>),
    Written(Result<(), ApiError>),
    Checked(Result<(), ApiError>),
    Posted(DeadLetters),
}

type Acquisition = Reply<Result<Acquired, KafkaError>>;
type Acknowledgement = Reply<Result<(), ApiError>>;

struct PartitionActor {
    node: Arc<Node>,
    handle: Arc<PartitionHandle>,
    /// `None` while it loads.
    open: Option<Open>,
    loads: u64,
    /// Whether a session has joined since the stored state was last asked for. Fetches wait until it has been.
    is_in_doubt: bool,
    alarm: Alarm,
}

struct Open {
    machine: SharePartition,
    state_epoch: i32,
    fetches: VecDeque<(Acquiring, Acquisition)>,
    /// While the log is being read: the fetch for which it is, unless its member has gone.
    reading: Option<Option<(Acquiring, Acquisition)>>,
    /// Those that wait for the next write.
    unwritten: Vec<Acknowledgement>,
    /// While a write is under way: those that wait for it.
    writing: Option<Vec<Acknowledgement>>,
    /// While the stored state is compared with this one, nothing is read or written.
    is_checking: bool,
    is_posting: bool,
}

impl Actor for PartitionActor {
    type Message = Message;
    const KIND: &'static str = "share_partition";

    async fn start(&mut self, ctx: &mut Context<Self>) -> Result<(), Fault> {
        self.handle.announce(Supply::Nothing);
        self.handle(Message::Load, ctx)
    }

    fn handle(&mut self, message: Message, ctx: &mut Context<Self>) -> Result<(), Fault> {
        let (rules, now_ms) = (self.rules(), self.alarm.now_ms());
        match (message, &mut self.open) {
            (Message::Joined, _) => self.is_in_doubt = true,
            (Message::Load, _) => self.load(ctx),
            (Message::Loaded(Ok(loaded)), _) => self.open = Some(Open::new(*loaded)),
            (Message::Loaded(Err(failure)), _) => {
                self.handle.announce(Supply::Failed(self.give_up("read", &failure)));
                ctx.send_after(MAX_SHARE_BACKOFF, Message::Load);
            }
            (Message::Acquire(acquiring, reply), Some(open)) => open.fetches.push_back((acquiring, reply)),
            (Message::Acquire(_, reply), None) => reply.send(Ok(Acquired::Nothing(0))),
            (Message::Acknowledge(member, batches, reply), Some(open)) => {
                match open.machine.acknowledge(&member, &batches, now_ms, &rules) {
                    Ok(()) => open.unwritten.push(reply),
                    refused => reply.send(refused),
                }
            }
            (Message::Acknowledge(.., reply), None) => {
                reply.send(Err(ApiError::new(
                    KafkaError::InvalidRecordState,
                    "The partition's locks have been lost.",
                )));
            }
            (Message::Release(member), Some(open)) => {
                open.fetches.retain(|(acquiring, _)| acquiring.appetite.member != member);
                open.reading
                    .iter_mut()
                    .for_each(|fetch| drop(fetch.take_if(|(it, _)| it.appetite.member == member)));
                open.machine.release(&member, &rules);
            }
            (Message::Done(loads, done), Some(_)) if loads == self.loads => self.finish(done, &rules, ctx),
            (Message::Alarm(set_for_ms), open) => {
                self.alarm.rang(set_for_ms);
                open.iter_mut().for_each(|open| open.machine.expire(now_ms, &rules));
            }
            (Message::Release(_) | Message::Done(..), _) => {}
        }
        self.advance(&rules, ctx);
        Ok(())
    }
}

impl PartitionActor {
    fn rules(&self) -> Rules {
        let settings = settings_of(&self.node, &self.handle.key.group);
        Rules {
            lock_ms: settings.get(&group::SHARE_RECORD_LOCK_DURATION_MS).into(),
            max_deliveries: settings.get(&group::SHARE_DELIVERY_COUNT_LIMIT) as i16,
            max_in_flight: settings.get(&group::SHARE_PARTITION_MAX_RECORD_LOCKS).into(),
            may_renew: settings.get(&group::SHARE_RENEW_ACKNOWLEDGE_ENABLE),
            has_dead_letters: !settings.get(&group::ERRORS_DEADLETTERQUEUE_TOPIC_NAME).is_empty()
                && self.node.image().features().level(SHARE_VERSION) >= DEAD_LETTER_VERSION,
        }
    }

    fn load(&mut self, ctx: &mut Context<Self>) {
        self.loads += 1;
        self.is_in_doubt = false;
        ctx.spawn(
            stored::load(self.node.clone(), self.handle.clone())
                .map(|loaded| Message::Loaded(loaded.map(Box::new))),
        );
    }

    fn finish(&mut self, done: Done, rules: &Rules, ctx: &mut Context<Self>) {
        let open = self.open.as_mut().expect("the work was that of this load");
        match done {
            Done::Read(read) => {
                let Some((acquiring, reply)) = open.reading.take().flatten() else { return };
                let acquired = read.map(|reading| match reading {
                    Some(reading) => {
                        reading.acquire(&mut open.machine, &acquiring, self.alarm.now_ms(), rules)
                    }
                    None => Acquired::Nothing(0),
                });
                if let Ok(Acquired::Records(_, runs)) = &acquired {
                    self.node
                        .shares
                        .meters
                        .acquired
                        .increment(runs.iter().map(|it| (it.last_offset - it.first_offset + 1) as u64).sum());
                }
                reply.send(acquired);
            }
            Done::Posted(letters) => {
                open.is_posting = false;
                open.machine.note_sent(letters);
            }
            Done::Written(Ok(())) => {
                open.writing.take().into_iter().flatten().for_each(|reply| reply.send(Ok(())))
            }
            Done::Checked(Ok(())) => open.is_checking = false,
            Done::Written(Err(failure)) | Done::Checked(Err(failure)) => {
                let Open { fetches, writing, unwritten, .. } =
                    self.open.take().expect("it has just been seen");
                let error = self.give_up("keep", &failure);
                fetches.into_iter().for_each(|(_, reply)| reply.send(Ok(Acquired::Nothing(0))));
                writing
                    .into_iter()
                    .flatten()
                    .chain(unwritten)
                    .for_each(|reply| reply.send(Err(error.into())));
                self.handle.announce(Supply::Nothing);
                self.load(ctx);
            }
        }
    }

    /// Begins whatever is due: a check, a read, dead letters and a write, one of each at a time.
    fn advance(&mut self, rules: &Rules, ctx: &mut Context<Self>) {
        let (node, handle, loads) = (&self.node, &self.handle, self.loads);
        if let Some(open) = &mut self.open {
            let machine = &mut open.machine;
            if self.is_in_doubt && open.writing.is_none() && !open.is_checking {
                (self.is_in_doubt, open.is_checking) = (false, true);
                let checked =
                    stored::check(node.clone(), handle.clone(), open.state_epoch, machine.written_start());
                ctx.spawn(checked.map(move |checked| Message::Done(loads, Done::Checked(checked))));
            }
            let is_sure = !self.is_in_doubt && !open.is_checking;
            while let Some((acquiring, reply)) =
                open.fetches.pop_front_if(|_| is_sure && open.reading.is_none())
            {
                machine.skip_to(handle.replica.cell.log_start().0);
                let visible_end = reading::visible_end(&handle.replica, acquiring.reads_committed);
                let Some(from) = machine.next_offset(rules).filter(|&from| from < visible_end.0) else {
                    reply.send(Ok(Acquired::Nothing(0)));
                    continue;
                };
                let reach = machine.reach(from, acquiring.appetite.max_records.min(rules.max_in_flight));
                let read = reading::read(
                    node.clone(),
                    handle.replica.clone(),
                    Offset(from),
                    reach,
                    acquiring.max_bytes,
                    acquiring.reads_committed,
                );
                ctx.spawn(read.map(move |read| Message::Done(loads, Done::Read(read.into()))));
                open.reading = Some(Some((acquiring, reply)));
            }
            if is_sure && open.writing.is_none() {
                if !open.is_posting
                    && let Some(letters) = machine.dead_letters(MAX_DEAD_LETTERS_AT_ONCE)
                {
                    open.is_posting = true;
                    let posted =
                        dead_letters::post(node.clone(), handle.clone(), letters, rules.max_deliveries);
                    ctx.spawn(posted.map(move |letters| Message::Done(loads, Done::Posted(letters))));
                }
                let waiting = std::mem::take(&mut open.unwritten);
                if let Some(progress) = machine.take_progress() {
                    open.writing = Some(waiting);
                    let written = stored::write(node.clone(), handle.clone(), open.state_epoch, progress);
                    ctx.spawn(written.map(move |written| Message::Done(loads, Done::Written(written))));
                } else {
                    waiting.into_iter().for_each(|reply| reply.send(Ok(())));
                }
            }
            handle.announce(
                machine.next_offset(rules).map_or(Supply::Nothing, |from| Supply::From(Offset(from))),
            );
            self.alarm.set(machine.next_expiry_ms(), Message::Alarm, ctx);
        }
        if !handle.is_leased()
            && self
                .open
                .as_ref()
                .is_none_or(|open| open.writing.is_none() && !open.is_checking && !open.is_posting)
        {
            node.shares.keeper.insist(keeper::Message::Unused(handle.key.clone()));
        }
    }

    /// The error for clients, as Kafka's leader has it.
    fn give_up(&self, verb: &str, failure: &ApiError) -> KafkaError {
        let (group, log) = (&self.handle.key.group, &self.handle.replica.name);
        tracing::debug!(?group, %log, "cannot {verb} the state of a share partition: {failure}");
        self.node.shares.meters.failed_calls.increment(1);
        match failure.error {
            KafkaError::FencedLeaderEpoch | KafkaError::FencedStateEpoch => KafkaError::NotLeaderOrFollower,
            KafkaError::InvalidRequest => KafkaError::UnknownServerError,
            error => error,
        }
    }
}

impl Open {
    fn new(Loaded { machine, state_epoch }: Loaded) -> Self {
        Self {
            machine,
            state_epoch,
            fetches: VecDeque::new(),
            reading: None,
            unwritten: Vec::new(),
            writing: None,
            is_checking: false,
            is_posting: false,
        }
    }
}

impl Drop for PartitionActor {
    fn drop(&mut self) {
        self.handle.announce(Supply::Failed(KafkaError::NotLeaderOrFollower));
    }
}
