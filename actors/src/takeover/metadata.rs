//! Replays the node's copy of the metadata log, committed or not.

use std::fmt::Display;
use std::ops::ControlFlow;

use klamm_machines::image::{Image, ReplayError};
use klamm_protocol::features::{METADATA_VERSION, MetadataVersion};
use klamm_storage::quorum::MetadataBatch;
use klamm_storage::{LogView, StorageError};

use super::{Finding, Inspection, Kind};
use crate::quorum::{Replay, Unreplayable};

/// A live node may replace a snapshot, or drop a segment, between two reads.
const ATTEMPTS: usize = 3;

impl Inspection<'_> {
    /// `None` if there is none, or a finding says why it cannot be read.
    pub(super) fn read_metadata(&mut self) -> Option<Image> {
        let replayed = (1..ATTEMPTS).fold(self.replay(), |outcome, _| outcome.or_else(|_| self.replay()));
        let replay = replayed.map_err(|finding| self.findings.push(finding)).ok()?;
        if replay.image.features().level(METADATA_VERSION) == 0 {
            self.findings.extend(self.of_lost_metadata());
            return None;
        }
        if let Err(lacking) = replay.check_features() {
            self.findings.push(Finding::obstacle(Kind::Features, lacking.what, lacking.remedy));
        }
        Some(replay.image)
    }

    /// Any other node can fetch it.
    fn of_lost_metadata(&self) -> Option<Finding> {
        let is_sole_voter = matches!(self.settings.voters(), [voter] if voter.id == self.settings.node_id());
        let what = format!(
            "The only voter has neither metadata nor a bootstrap checkpoint in {:?}.",
            self.quorum.folder()
        );
        let remedy = "See that metadata.log.dir, or else the first of log.dirs, is the one that it used. If its files \
                      were lost, restore them.";
        (is_sole_voter && matches!(self.quorum.read_bootstrap(), Ok(None)))
            .then(|| Finding::obstacle(Kind::Metadata, what, remedy))
    }

    fn replay(&self) -> Result<Replay, Finding> {
        let snapshot = self.quorum.read_latest_snapshot().map_err(unreadable)?;
        let mut replay =
            snapshot.as_ref().map_or(Ok(Replay::new()), Replay::from_snapshot).map_err(unreplayable)?;
        let Some(log) = LogView::of(self.files, self.quorum.folder()).map_err(unreadable)? else {
            return Ok(replay);
        };
        let failure = log.walk(replay.end_offset, |batch| {
            let applied = match MetadataBatch::decode(&batch) {
                Ok(batch) if batch.first_offset == replay.end_offset => {
                    replay.apply(&batch).map_err(unreplayable)
                }
                Ok(_) => {
                    let what = format!("no batch begins at offset {}", replay.end_offset);
                    Err(unreadable(StorageError::corrupt(log.path(), what)))
                }
                Err(error) => Err(unreadable(error)),
            };
            applied.err().map_or(ControlFlow::Continue(()), ControlFlow::Break)
        });
        failure.map_err(unreadable)?.map_or(Ok(replay), Err)
    }
}

fn unreadable(cause: impl Display) -> Finding {
    let remedy = "If a Kafka later than 4.4 has written it, leave the cluster on Kafka. If it is damaged, have Kafka \
                  fetch it again from the active controller first.";
    Finding::obstacle(Kind::Metadata, format!("The metadata log cannot be read: {cause}."), remedy)
}

fn unreplayable(error: Unreplayable) -> Finding {
    let ReplayError::UnsupportedMetadataVersion(level) = error.1 else { return unreadable(error) };
    let latest = MetadataVersion::LATEST;
    Finding::obstacle(
        Kind::Features,
        format!(
            "This cluster has had {METADATA_VERSION}={level}, and Klamm has up to {} ({latest}).",
            latest.level()
        ),
        "Wait for a Klamm that has it. Kafka can seldom lower this level.",
    )
}
