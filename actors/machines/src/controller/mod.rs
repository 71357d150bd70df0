//! The controller: the one writer of the metadata log.
//!
//! Every controller replays the committed log. The active one also keeps a second image, which runs
//! ahead by the records that it has written. An operation reads that image and returns records and
//! a reply; the reply may leave once all that the operation saw or wrote is committed.

mod alter_configs;
mod create_partitions;
mod create_topics;
mod delete_topics;
mod draft;
mod elections;
mod heartbeats;
mod placement;
mod producer_ids;
mod registration;
mod sessions;
mod setting_changes;
#[cfg(test)]
mod tests;
mod topic_names;

use std::fmt;
use std::ops::Range;

use klamm_config::{Settings, broker};
use klamm_protocol::features::{METADATA_VERSION, MetadataVersion};
use klamm_protocol::records::metadata::{
    AbortTransactionRecord, BeginTransactionRecord, EndTransactionRecord, MetadataRecord, VersionedRecord,
};
use klamm_protocol::wire::{Request, StrBytes};
use klamm_protocol::{ApiError, ClusterId, IncarnationId, KafkaError, LeaderEpoch, NodeId, Offset};

pub use draft::Draft;
pub use topic_names::check_topic_name;

use crate::image::{Image, ReplayError};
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
}

/// What the shell must do for an operation.
#[derive(Debug)]
#[must_use]
pub struct Decision<Reply> {
    /// In order. If one fails, the controller must be deactivated.
    pub appends: Vec<Append>,
    pub reply: Reply,
    /// The reply and the notices wait until [`Controller::committed_end`] has reached this.
    pub after: Offset,
    pub notices: Vec<Notice>,
}

/// One atomic batch for the metadata log.
#[derive(Debug, Clone, PartialEq)]
pub struct Append {
    pub epoch: LeaderEpoch,
    pub first_offset: Offset,
    pub records: Vec<VersionedRecord>,
}

/// A line for the operator's log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Notice {
    Info(String),
    Warning(String),
}

/// Another node is the active controller, or none is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("this node is not the active controller")]
pub struct NotController;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ActivationError {
    #[error(
        "the cluster's metadata.version is at level {0}; raise it to {lowest} or later with Apache Kafka first",
        lowest = MetadataVersion::LOWEST
    )]
    TooOld(i16),
    #[error("the metadata log is empty and the bootstrap records name no metadata.version; format the node")]
    NoBootstrap,
    #[error("the bootstrap records are not valid: {0}")]
    BadBootstrap(String),
}

/// What only the active controller has. None of it survives a change of leader.
struct Active {
    epoch: LeaderEpoch,
    image: Image,
    end: Offset,
    sessions: Sessions,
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

    pub fn committed_end(&self) -> Offset {
        self.committed_end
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
    /// A batch that took the place of this controller's records deactivates it.
    pub fn commit(
        &mut self,
        epoch: LeaderEpoch,
        Range { start, end }: Range<Offset>,
        records: &[VersionedRecord],
    ) -> Result<(), ReplayError> {
        self.committed_end = end;
        self.active.take_if(|active| active.epoch != epoch || (records.is_empty() && start < active.end));
        match &mut self.active {
            Some(active) if records.is_empty() => active.end = end,
            // Taking over its image saves replaying twice, and lets the two share their memory.
            Some(active) if active.end == end => self.committed = active.image.clone(),
            _ => {
                for (offset, versioned) in (start.0..).zip(records) {
                    self.committed.apply(Offset(offset), &versioned.record)?;
                }
            }
        }
        Ok(())
    }

    /// Takes over as the leader of `epoch`, once the whole log below `end` has been replayed.
    pub fn activate(
        &mut self,
        (epoch, end): (LeaderEpoch, Offset),
        bootstrap: &[VersionedRecord],
        settings: &Settings,
        now_ms: i64,
    ) -> Result<Decision<()>, ActivationError> {
        let records = self.activation_records(bootstrap)?;
        let sessions = Sessions::inherited(&self.committed, &self.identity, session_end_ms(settings, now_ms));
        self.committed_end = end;
        let mut active = Active { epoch, image: self.committed.clone(), end, sessions };
        let mut draft = Draft::new(&mut active, &self.identity, &mut self.random, settings, now_ms);
        for record in records {
            draft.try_write(record).map_err(|error| ActivationError::BadBootstrap(error.to_string()))?;
        }
        match draft.image.features().level(METADATA_VERSION) {
            0 => return Err(ActivationError::NoBootstrap),
            level if level < MetadataVersion::LOWEST.level() => return Err(ActivationError::TooOld(level)),
            _ => draft.inform(format!("this node is the active controller, at epoch {epoch}")),
        }
        let written =
            draft.finish(false).map_err(|error| ActivationError::BadBootstrap(error.to_string()))?;
        let decision = active.accept(Some(written), ());
        self.active = Some(active);
        Ok(decision)
    }

    /// Forgets all that is not committed. The replies that wait must become NOT_CONTROLLER.
    pub fn deactivate(&mut self) {
        self.active = None;
    }

    /// `now_ms` is of a clock that never jumps, here and everywhere else in the controller.
    pub fn perform<R: Operation>(
        &mut self,
        request: &R,
        version: i16,
        settings: &Settings,
        now_ms: i64,
    ) -> Result<Decision<R::Response>, NotController> {
        let active = self.active.as_mut().ok_or(NotController)?;
        let mut draft = Draft::new(active, &self.identity, &mut self.random, settings, now_ms);
        let decided =
            request.decide(version, &mut draft).and_then(|reply| Ok((draft.finish(R::ATOMIC)?, reply)));
        Ok(match decided {
            Ok((written, reply)) => active.accept(Some(written), reply),
            Err(error) => active.accept(None, request.refusal(&error)),
        })
    }

    /// When [`Self::expire_sessions`] next has something to do, unless a heartbeat comes first.
    pub fn next_expiry_ms(&self) -> Option<i64> {
        self.active.as_ref()?.sessions.next_expiry_ms()
    }

    /// Fences the brokers that have not been heard from for a whole session.
    pub fn expire_sessions(
        &mut self,
        settings: &Settings,
        now_ms: i64,
    ) -> Result<Decision<()>, NotController> {
        let active = self.active.as_mut().ok_or(NotController)?;
        let mut draft = Draft::new(active, &self.identity, &mut self.random, settings, now_ms);
        heartbeats::fence_the_silent(&mut draft);
        let written = draft.finish(false).expect("each record of a fencing is small");
        Ok(active.accept(Some(written), ()))
    }

    fn activation_records(
        &self,
        bootstrap: &[VersionedRecord],
    ) -> Result<Vec<MetadataRecord>, ActivationError> {
        let mut records: Vec<MetadataRecord> = Vec::new();
        if self.committed.in_transaction() {
            records
                .push(AbortTransactionRecord { reason: Some(text("another controller took over")) }.into());
        }
        if self.committed.features().level(METADATA_VERSION) == 0 {
            if bootstrap.is_empty() {
                return Err(ActivationError::NoBootstrap);
            }
            records.push(BeginTransactionRecord { name: Some(text("bootstrap")) }.into());
            records.extend(bootstrap.iter().map(|versioned| versioned.record.clone()));
            records.push(EndTransactionRecord::default().into());
        }
        Ok(records)
    }
}

impl Active {
    fn accept<Reply>(&mut self, written: Option<draft::Written>, reply: Reply) -> Decision<Reply> {
        let Some(written) = written else {
            return Decision { appends: Vec::new(), reply, after: self.end, notices: Vec::new() };
        };
        self.image = written.image;
        let appends = written.batches.into_iter().map(|records| {
            let first_offset = self.end;
            self.end = first_offset + records.len() as i64;
            Append { epoch: self.epoch, first_offset, records }
        });
        Decision { appends: appends.collect(), reply, after: self.end, notices: written.notices }
    }
}

impl From<NotController> for ApiError {
    fn from(error: NotController) -> Self {
        Self::new(KafkaError::NotController, error.to_string())
    }
}

fn session_end_ms(settings: &Settings, now_ms: i64) -> i64 {
    now_ms + i64::from(settings.get(&broker::BROKER_SESSION_TIMEOUT_MS))
}

fn text(text: impl fmt::Display) -> StrBytes {
    StrBytes::from_string(text.to_string())
}

/// An outcome as the error code and the message that a response has for it.
fn code_and_message<T>(outcome: Result<T, &ApiError>) -> (i16, Option<StrBytes>) {
    outcome.map_or_else(
        |error| (error.code(), error.message.as_ref().map(|message| bounded(message))),
        |_| (0, None),
    )
}

/// A message may quote a client's text, which alone can fill the longest string of the protocol.
fn bounded(message: &str) -> StrBytes {
    text(&message[..message.floor_char_boundary(i16::MAX as usize)])
}
