//! The records of one operation, before they are handed to the log.

use klamm_config::limits::controller::{MAX_BATCH_BYTES, MAX_RECORDS_PER_BATCH};
use klamm_config::{Budget, Settings};
use klamm_protocol::features::MetadataVersion;
use klamm_protocol::records::metadata::MetadataRecord;
use klamm_protocol::{ApiError, KafkaError, Offset, TopicId};

use super::chores::Schedule;
use super::elections::Tally;
use super::outbox::Batch;
use super::sessions::Sessions;
use super::{Active, Asked, Identity, Notice};
use crate::image::{Image, ReplayError, versioned};

/// What an operation reads and writes. Its image already shows the records written so far.
pub struct Draft<'a> {
    pub(super) image: Image,
    pub(super) identity: &'a Identity,
    pub(super) settings: &'a Settings,
    pub(super) asked: Asked,
    pub(super) sessions: &'a mut Sessions,
    pub(super) schedule: &'a mut Schedule,
    pub(super) elections: Tally,
    pub(super) random: &'a mut fastrand::Rng,
    pub(super) now_ms: i64,
    pub(super) wall_ms: i64,
    before: &'a Image,
    first_offset: Offset,
    records: Vec<MetadataRecord>,
    notices: Vec<Notice>,
    mutations: usize,
}

pub(super) struct Written {
    pub mutations: usize,
    pub image: Image,
    pub batches: Vec<Batch>,
    pub notices: Vec<Notice>,
}

/// The most that a batch spends on a record besides its value: length, attributes, deltas, key, headers.
const RECORD_FRAMING_BYTES: usize = 32;

impl<'a> Draft<'a> {
    pub(super) fn new(
        active: &'a mut Active,
        identity: &'a Identity,
        random: &'a mut fastrand::Rng,
        settings: &'a Settings,
        now_ms: i64,
    ) -> Self {
        Self {
            image: active.image.clone(),
            identity,
            settings,
            asked: Asked::default(),
            sessions: &mut active.sessions,
            schedule: &mut active.schedule,
            elections: Tally::default(),
            random,
            now_ms,
            wall_ms: now_ms + active.wall_offset_ms,
            before: &active.image,
            first_offset: active.end,
            records: Vec::new(),
            notices: Vec::new(),
            mutations: 0,
        }
    }

    /// The offset that the next record gets.
    pub(super) fn next_offset(&self) -> Offset {
        self.first_offset + self.records.len() as i64
    }

    /// The image as the operation found it.
    pub(super) fn before(&self) -> &'a Image {
        self.before
    }

    pub(super) fn metadata_version(&self) -> MetadataVersion {
        self.image.features().metadata_version().expect("an active controller has a metadata.version")
    }

    pub(super) fn check_partition_budget(&self, topic: &str, added: usize) -> Result<(), ApiError> {
        let owner = self.live_settings().tenants().owner_of(topic).clone();
        let Some((prefix, budget)) = owner.namespace.as_ref().zip(owner.budget(Budget::Partitions)) else {
            return Ok(());
        };
        let held = self.image.partitions_under(prefix);
        if (held + added) as u64 <= budget {
            return Ok(());
        }
        let why = format!(
            "{}. It has {held} partitions, and cannot have {added} more.",
            owner.says_spent(Budget::Partitions)
        );
        Err(ApiError::new(KafkaError::PolicyViolation, why))
    }

    /// The node's settings with the live values of this image, which may not have been published yet.
    pub(super) fn live_settings(&self) -> Settings {
        let [cluster, own] =
            [None, Some(self.identity.node)].map(|broker| self.image.broker_overrides(broker));
        self.settings.with_dynamic(cluster.iter(), own.iter())
    }

    pub(super) fn write(&mut self, record: impl Into<MetadataRecord>) {
        self.try_write(record.into()).expect("the controller's own record follows from its image");
    }

    pub(super) fn try_write(&mut self, record: MetadataRecord) -> Result<(), ReplayError> {
        self.image.apply(self.next_offset(), &record)?;
        self.records.push(record);
        Ok(())
    }

    /// Refuses an atomic operation that would outgrow one batch, before the records are made.
    pub(super) fn check_room(&self, more_records: usize) -> Result<(), ApiError> {
        if self.records.len() + more_records > MAX_RECORDS_PER_BATCH { Err(too_large()) } else { Ok(()) }
    }

    /// Counts partitions against the client's quota, unless that is already overdrawn.
    pub(super) fn mutate(&mut self, partitions: usize) -> Result<(), ApiError> {
        if self.asked.mutations_left.is_some_and(|left| left < self.mutations as f64) {
            let message =
                "The client has used up its controller_mutation_rate. Try again after the throttle time.";
            return Err(ApiError::new(KafkaError::ThrottlingQuotaExceeded, message));
        }
        self.mutations += partitions;
        Ok(())
    }

    pub(super) fn new_uuid(&mut self) -> uuid::Uuid {
        uuid::Builder::from_random_bytes(self.random.u128(..).to_be_bytes()).into_uuid()
    }

    /// Takes back all that was written, for a request that only asks whether it would succeed.
    pub(super) fn discard(&mut self) {
        self.image = self.before.clone();
        self.records.clear();
        self.notices.clear();
        self.elections = Tally::default();
    }

    pub(super) fn inform(&mut self, line: String) {
        self.notices.push(Notice::Info(line));
    }

    pub(super) fn warn(&mut self, line: String) {
        self.notices.push(Notice::Warning(line));
    }

    pub(super) fn new_topic_id(&mut self) -> TopicId {
        loop {
            let id = TopicId::generate(|| self.new_uuid());
            if self.image.topic_by_id(id).is_none() {
                return id;
            }
        }
    }

    /// Gives the records their versions, and cuts them into batches.
    pub(super) fn finish(mut self, atomic: bool) -> Result<Written, ApiError> {
        let finalized = self.metadata_version();
        let mut batches: Vec<Batch> = Vec::new();
        for record in self.records {
            let record = versioned(record, finalized);
            let bytes = record.encode().len() + RECORD_FRAMING_BYTES;
            match batches.last_mut() {
                Some(batch) if batch.has_room_for(1, bytes) => {
                    batch.records.push(record);
                    batch.bytes += bytes;
                }
                Some(_) if atomic => return Err(too_large()),
                _ if bytes > MAX_BATCH_BYTES => return Err(too_large()),
                _ => batches.push(Batch { records: vec![record], bytes }),
            }
        }
        if !batches.is_empty() {
            self.schedule.note_write(&self.image, self.settings, self.now_ms);
        }
        self.notices.extend(self.elections.into_notices());
        Ok(Written { image: self.image, batches, notices: self.notices, mutations: self.mutations })
    }
}

fn too_large() -> ApiError {
    let message = format!(
        "One request may write at most {MAX_RECORDS_PER_BATCH} metadata records (one for each topic, \
         partition and setting) and {MAX_BATCH_BYTES} bytes. Split it into several."
    );
    ApiError::new(KafkaError::PolicyViolation, message)
}
