//! The controller: the one writer of the metadata log.
//!
//! Every controller replays the committed log. The active one also keeps a second image, which runs
//! ahead by the records that it has written. An operation reads that image and returns records and
//! a reply; the reply may leave once all that the operation saw or wrote is committed.

mod acls;
mod activation;
mod alter_configs;
mod alter_partition;
mod answers;
mod assign_directories;
mod census;
mod chores;
mod create_partitions;
mod create_topics;
mod delete_topics;
mod draft;
mod elect_leaders;
mod elections;
mod heartbeats;
mod min_isr;
mod outbox;
mod partition_change;
mod placement;
mod producer_ids;
mod quotas;
mod racks;
mod reassignments;
mod registration;
mod scram;
mod sessions;
mod setting_changes;
#[cfg(test)]
mod tests;
mod tiering;
mod tokens;
mod topic_names;
mod unregistration;
mod update_features;

use std::fmt;
use std::ops::Range;

use klamm_config::Settings;
use klamm_protocol::records::metadata::VersionedRecord;
use klamm_protocol::wire::{Request, StrBytes};
use klamm_protocol::{
    ApiError, BrokerEpoch, ClusterId, IncarnationId, KafkaError, LeaderEpoch, NodeId, Offset,
};
use klamm_security::{Principal, Reach};

pub use acls::describe_filter;
pub use activation::ActivationError;
pub use census::{Census, Counts};
pub use draft::Draft;
pub use tokens::token_owner;
pub use topic_names::check_topic_name;

use crate::image::{Image, ReplayError};
use chores::Schedule;
use outbox::Outbox;
use sessions::Sessions;

pub struct Controller {
    identity: Identity,
    committed: Image,
    /// Where the committed log ends. It passes the image's offset while a transaction is open.
    committed_end: Offset,
    active: Option<Active>,
    random: fastrand::Rng,
}

/// The process that a controller runs in.
#[derive(Debug, Clone)]
pub struct Identity {
    pub cluster: ClusterId,
    pub node: NodeId,
    pub incarnation: IncarnationId,
}

/// A request that the active controller decides.
pub trait Operation: Request {
    /// Whether its records must be committed all together or not at all, which limits their number.
    const ATOMIC: bool;

    /// Writes records to `draft`. An error refuses the whole request, and discards them.
    fn decide(&self, version: i16, draft: &mut Draft) -> Result<Self::Response, ApiError>;

    /// The response that refuses the whole request.
    fn refusal(&self, error: &ApiError) -> Self::Response;

    /// The same, for a response of which some version cannot hold all of that.
    fn refusal_in(&self, _version: i16, error: &ApiError) -> Self::Response {
        self.refusal(error)
    }

    /// How long the client waits, if the request says.
    fn timeout_ms(&self) -> Option<i32> {
        None
    }
}

/// How a request came, and what Raft knew at that time.
#[derive(Debug, Clone, Default)]
pub struct Asked {
    pub principal: Principal,
    pub reach: Reach,
    pub version: i16,
    /// Whether a broker passed it on, having checked what only a broker can.
    pub is_forwarded: bool,
    pub kraft_version: i16,
    /// The partitions that the client's quota still lets it create or delete. The last topic may overdraw that.
    pub mutations_left: Option<f64>,
}

/// The outcome of an operation. Its records come from [`Controller::next_append`].
#[derive(Debug)]
#[must_use]
pub struct Decision<Reply> {
    pub reply: Reply,
    /// The reply and the notices wait until [`Controller::has_committed`] this.
    pub after: Mark,
    pub notices: Vec<Notice>,
    /// The partitions that it has created or deleted, or would have if it had not only been a trial.
    pub mutations: usize,
}

/// A point in what the controller has written during one epoch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mark {
    epoch: LeaderEpoch,
    records: i64,
}

/// One atomic batch for the metadata log.
#[derive(Debug, Clone, PartialEq)]
pub struct Append {
    pub epoch: LeaderEpoch,
    pub first_offset: Offset,
    pub records: Vec<VersionedRecord>,
}

/// Something for the operator: a line for the log, or a count for the metrics.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Notice {
    Info(String),
    Warning(String),
    /// Leaders were elected from outside the ISR: at a risk, or from the eligible leader replicas.
    Elected {
        unclean: u64,
        eligible: u64,
    },
}

/// Another node is the active controller, or none is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("this node is not the active controller")]
pub struct NotController;

/// What only the active controller has. None of it survives a change of leader.
struct Active {
    epoch: LeaderEpoch,
    image: Image,
    /// Where the log will end once all is written, unless Raft puts records of its own in between.
    end: Offset,
    /// Counts of the controller's own records in this epoch.
    written: i64,
    committed: i64,
    outbox: Outbox,
    sessions: Sessions,
    schedule: Schedule,
    /// How far the wall clock is ahead of the one that never jumps.
    wall_offset_ms: i64,
}

impl Controller {
    /// `seed` decides topic ids and placement.
    pub fn new(identity: Identity, seed: u64) -> Self {
        let random = fastrand::Rng::with_seed(seed);
        Self { identity, committed: Image::default(), committed_end: Offset::ZERO, active: None, random }
    }

    /// The epoch in which this controller is the active one, if it is.
    pub fn active_epoch(&self) -> Option<LeaderEpoch> {
        self.active.as_ref().map(|active| active.epoch)
    }

    pub fn committed_image(&self) -> &Image {
        &self.committed
    }

    /// Never true once the epoch of `mark` is over, since its records may then have been replaced.
    pub fn has_committed(&self, mark: Mark) -> bool {
        self.active
            .as_ref()
            .is_some_and(|active| active.epoch == mark.epoch && active.committed >= mark.records)
    }

    /// The batch to append now, if there is one and its predecessor is committed.
    ///
    /// If the log turns out to end elsewhere, it is offered again once Raft's records there are
    /// committed. If it fails for any other cause, the controller must be deactivated.
    pub fn next_append(&mut self) -> Option<Append> {
        let (active, first_offset) = (self.active.as_mut()?, self.committed_end);
        Some(Append { epoch: active.epoch, first_offset, records: active.outbox.send(first_offset)? })
    }

    /// Replaces all state with a snapshot of the log below `end`.
    pub fn restore(&mut self, end: Offset, records: &[VersionedRecord]) -> Result<(), ReplayError> {
        let mut image = Image::default();
        records.iter().try_for_each(|versioned| image.apply(end - 1, &versioned.record))?;
        (self.committed, self.committed_end, self.active) = (image, end, None);
        Ok(())
    }

    /// Replays a committed batch. One of Raft's own has no records.
    ///
    /// A batch that is neither Raft's nor this controller's, or of another epoch, deactivates it.
    pub fn commit(
        &mut self,
        epoch: LeaderEpoch,
        Range { start, end }: Range<Offset>,
        records: &[VersionedRecord],
    ) -> Result<(), ReplayError> {
        self.committed_end = end;
        self.active.take_if(|active| active.epoch != epoch || !active.pass(start..end, records.len()));
        match &self.active {
            // Taking over its image saves replaying twice, and lets the two share their memory.
            Some(active) if active.end == end && !records.is_empty() => {
                self.committed = active.image.clone();
                self.committed.advance_to(end - 1);
            }
            _ => {
                for (offset, versioned) in (start.0..).zip(records) {
                    self.committed.apply(Offset(offset), &versioned.record)?;
                }
            }
        }
        Ok(())
    }

    /// Forgets all that is not committed. The replies that wait must become NOT_CONTROLLER.
    pub fn deactivate(&mut self) {
        self.active = None;
    }

    /// `now_ms` is of a clock that never jumps, here and everywhere else in the controller.
    pub fn perform<R: Operation>(
        &mut self,
        request: &R,
        asked: Asked,
        settings: &Settings,
        now_ms: i64,
    ) -> Result<Decision<R::Response>, NotController> {
        let active = self.active.as_mut().ok_or(NotController)?;
        let mut draft = Draft::new(active, &self.identity, &mut self.random, settings, now_ms);
        let version = asked.version;
        draft.asked = asked;
        let decided =
            request.decide(version, &mut draft).and_then(|reply| Ok((draft.finish(R::ATOMIC)?, reply)));
        Ok(match decided {
            Ok((written, reply)) => active.accept(Some(written), reply),
            Err(error) => active.accept(None, request.refusal_in(version, &error)),
        })
    }

    /// Only delegation tokens go by the wall clock.
    pub fn set_wall_clock(&mut self, now_ms: i64, wall_ms: i64) {
        if let Some(active) = &mut self.active {
            active.wall_offset_ms = wall_ms - now_ms;
        }
    }

    /// When [`Self::tick`] next has something to do. Any other call may change that.
    pub fn next_tick_ms(&self) -> Option<i64> {
        let active = self.active.as_ref()?;
        Some(active.sessions.next_expiry_ms().unwrap_or(i64::MAX).min(active.schedule.next_ms()))
    }

    /// Fences the brokers that have been silent for a whole session, and does the chores that are due.
    pub fn tick(&mut self, settings: &Settings, now_ms: i64) -> Result<Decision<()>, NotController> {
        let active = self.active.as_mut().ok_or(NotController)?;
        let is_idle = active.committed == active.written;
        let mut draft = Draft::new(active, &self.identity, &mut self.random, settings, now_ms);
        chores::run(&mut draft, is_idle);
        let written = draft.finish(false).expect("each record of an election is small");
        Ok(active.accept(Some(written), ()))
    }

    /// The same, after ending the session of a run of a broker that is known to be over. If that is a mistake, its
    /// next heartbeat unfences it.
    pub fn bury(
        &mut self,
        id: NodeId,
        epoch: BrokerEpoch,
        settings: &Settings,
        now_ms: i64,
    ) -> Result<Decision<()>, NotController> {
        let active = self.active.as_mut().ok_or(NotController)?;
        if active.image.broker(id).is_some_and(|broker| broker.epoch == epoch) {
            active.sessions.cut_short(id, now_ms);
        }
        self.tick(settings, now_ms)
    }
}

impl Active {
    fn accept<Reply>(&mut self, written: Option<draft::Written>, reply: Reply) -> Decision<Reply> {
        let (mut notices, mut mutations) = (Vec::new(), 0);
        if let Some(written) = written {
            (self.image, notices, mutations) = (written.image, written.notices, written.mutations);
            for batch in written.batches {
                self.end = self.end + batch.records.len() as i64;
                self.written += batch.records.len() as i64;
                self.outbox.push(batch);
            }
        }
        Decision { reply, after: Mark { epoch: self.epoch, records: self.written }, notices, mutations }
    }

    /// Takes note of a committed batch of this epoch. False if it is some other writer's.
    fn pass(&mut self, offsets: Range<Offset>, records: usize) -> bool {
        if records == 0 {
            self.end = self.end + (offsets.end - offsets.start);
            self.outbox.displaced();
            return true;
        }
        self.committed += records as i64;
        self.outbox.committed(offsets.start, records)
    }
}

impl From<NotController> for ApiError {
    fn from(error: NotController) -> Self {
        Self::new(KafkaError::NotController, error.to_string())
    }
}

fn text(text: impl fmt::Display) -> StrBytes {
    StrBytes::from_string(text.to_string())
}
