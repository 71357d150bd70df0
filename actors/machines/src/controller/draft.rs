//! The records of one operation, before they are handed to the log.

use klamm_config::Settings;
use klamm_config::limits::controller::{MAX_BATCH_BYTES, MAX_RECORDS_PER_BATCH};
use klamm_protocol::features::MetadataVersion;
use klamm_protocol::records::metadata::{MetadataRecord, VersionedRecord};
use klamm_protocol::{ApiError, KafkaError, Offset, TopicId};

use super::sessions::Sessions;
use super::{Active, Identity, Notice};
use crate::image::{Image, ReplayError, versioned};

/// What an operation reads and writes. Its image already shows the records written so far.
pub struct Draft<'a> {
    pub(super) image: Image,
    pub(super) identity: &'a Identity,
    pub(super) settings: &'a Settings,
    pub(super) sessions: &'a mut Sessions,
    pub(super) random: &'a mut fastrand::Rng,
    pub(super) now_ms: i64,
    before: &'a Image,
    first_offset: Offset,
    records: Vec<MetadataRecord>,
    notices: Vec<Notice>,
}

pub(super) struct Written {
    pub image: Image,
    pub batches: Vec<Vec<VersionedRecord>>,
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
            sessions: &mut active.sessions,
            random,
            now_ms,
            before: &active.image,
            first_offset: active.end,
            records: Vec::new(),
            notices: Vec::new(),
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

    /// Takes back all that was written, for a request that only asks whether it would succeed.
    pub(super) fn discard(&mut self) {
        self.image = self.before.clone();
        self.records.clear();
        self.notices.clear();
    }

    pub(super) fn inform(&mut self, line: String) {
        self.notices.push(Notice::Info(line));
    }

    pub(super) fn warn(&mut self, line: String) {
        self.notices.push(Notice::Warning(line));
    }

    pub(super) fn new_topic_id(&mut self) -> TopicId {
        loop {
            let id = TopicId::generate(|| {
                uuid::Builder::from_random_bytes(self.random.u128(..).to_be_bytes()).into_uuid()
            });
            if self.image.topic_by_id(id).is_none() {
                return id;
            }
        }
    }

    /// Gives the records their versions, and cuts them into batches.
    pub(super) fn finish(self, atomic: bool) -> Result<Written, ApiError> {
        let finalized = self.metadata_version();
        let mut batches: Vec<Vec<VersionedRecord>> = Vec::new();
        let mut batch_bytes = 0;
        for record in self.records {
            let record = versioned(record, finalized);
            let record_bytes = record.encode().len() + RECORD_FRAMING_BYTES;
            batch_bytes += record_bytes;
            match batches.last_mut() {
                Some(batch) if batch.len() < MAX_RECORDS_PER_BATCH && batch_bytes <= MAX_BATCH_BYTES => {
                    batch.push(record);
                }
                Some(_) if atomic => return Err(too_large()),
                _ if record_bytes > MAX_BATCH_BYTES => return Err(too_large()),
                _ => {
                    batches.push(vec![record]);
                    batch_bytes = record_bytes;
                }
            }
        }
        Ok(Written { image: self.image, batches, notices: self.notices })
    }
}

fn too_large() -> ApiError {
    let message = format!(
        "One request may write at most {MAX_RECORDS_PER_BATCH} metadata records (one for each topic, \
         partition and setting) and {MAX_BATCH_BYTES} bytes. Split it into several."
    );
    ApiError::new(KafkaError::PolicyViolation, message)
}
