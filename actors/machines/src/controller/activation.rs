//! How a standby becomes the active controller.

use klamm_config::Settings;
use klamm_protocol::features::{ELIGIBLE_LEADER_REPLICAS_VERSION, METADATA_VERSION, MetadataVersion};
use klamm_protocol::records::metadata::{
    AbortTransactionRecord, BeginTransactionRecord, EndTransactionRecord, MetadataRecord, VersionedRecord,
};
use klamm_protocol::{LeaderEpoch, Offset};

use super::sessions::session_end_ms;
use super::{Active, Controller, Decision, Draft, Outbox, Schedule, Sessions, min_isr, text};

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

impl Controller {
    /// Takes over as the leader of `epoch`, once the whole log below `end` has been replayed.
    pub fn activate(
        &mut self,
        (epoch, end): (LeaderEpoch, Offset),
        bootstrap: &[VersionedRecord],
        settings: &Settings,
        now_ms: i64,
    ) -> Result<Decision<()>, ActivationError> {
        let records = self.activation_records(bootstrap, settings)?;
        let sessions = Sessions::inherited(&self.committed, &self.identity, session_end_ms(settings, now_ms));
        self.committed_end = end;
        let mut schedule = Schedule::new(settings, now_ms);
        schedule.note_write(&self.committed, settings, now_ms);
        let (image, outbox) = (self.committed.clone(), Outbox::default());
        let mut active = Active {
            epoch,
            image,
            end,
            written: 0,
            committed: 0,
            outbox,
            sessions,
            schedule,
            wall_offset_ms: 0,
        };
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

    fn activation_records(
        &self,
        bootstrap: &[VersionedRecord],
        settings: &Settings,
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
            if records.iter().any(|record| {
                matches!(record, MetadataRecord::FeatureLevel(feature)
                    if *feature.name == *ELIGIBLE_LEADER_REPLICAS_VERSION && feature.feature_level > 0)
            }) {
                records.push(min_isr::cluster_default(settings).into());
            }
            records.push(EndTransactionRecord::default().into());
        }
        Ok(records)
    }
}
