//! The part of UpdateFeatures that is Raft's: `kraft.version`.

use std::sync::Arc;

use klamm_protocol::features::KRAFT_VERSION;
use klamm_protocol::messages::UpdateFeaturesRequest;
use klamm_protocol::{ApiError, KafkaError};
use klamm_security::acl::Operation;

use super::decided::{Served, commit};
use crate::api::Call;

impl Served for UpdateFeaturesRequest {
    const ON_CLUSTER: Option<Operation> = Some(Operation::Alter);

    /// Raft is asked only once the machine has found the whole request to be sound.
    async fn serve(self: Arc<Self>, call: &Call) -> Result<Self::Response, ApiError> {
        let quorum = &call.node.quorum;
        let update = self.feature_updates.iter().rev().find(|update| *update.feature == *KRAFT_VERSION);
        if let Some(level) =
            update.map(|it| it.max_version_level).filter(|&level| level > quorum.kraft_version())
        {
            let trial = commit(call, Arc::new(Self::clone(&self).with_validate_only(true)), None).await?;
            if let Some(error) = KafkaError::try_from_code(trial.error_code) {
                return Err(ApiError { error, message: trial.error_message.map(|text| text.to_string()) });
            }
            quorum.raft.upgrade_kraft_version(level, self.validate_only).await?;
        }
        commit(call, self, None).await
    }
}
