//! The part of UpdateFeatures that is Raft's: `kraft.version`.

use std::sync::Arc;

use klamm_machines::controller::Asked;
use klamm_protocol::features::KRAFT_VERSION;
use klamm_protocol::messages::UpdateFeaturesRequest;
use klamm_protocol::{ApiError, KafkaError};

use super::decided::Served;
use crate::Node;

impl Served for UpdateFeaturesRequest {
    /// Raft is asked only once the machine has found the whole request to be sound.
    async fn prepare(&self, node: &Node, asked: Asked) -> Result<(), ApiError> {
        let update = self.feature_updates.iter().rev().find(|update| *update.feature == *KRAFT_VERSION);
        let Some(level) = update.map(|it| it.max_version_level).filter(|&level| level > asked.kraft_version)
        else {
            return Ok(());
        };
        let trial = node.controller.perform(Arc::new(self.clone().with_validate_only(true)), asked).await?;
        if let Some(error) = KafkaError::try_from_code(trial.error_code) {
            return Err(ApiError { error, message: trial.error_message.map(|text| text.to_string()) });
        }
        node.quorum.raft.upgrade_kraft_version(level, self.validate_only).await
    }
}
