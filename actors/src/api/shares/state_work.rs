//! What a group's coordinator has the share coordinators do, between the group's two records of it.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_config::limits::shares::STATE_CALL_PATIENCE;
use klamm_machines::group::{ModernRequest, ShareRequest, StateWork};
use klamm_protocol::messages::share_state::{Delete, Initialize};
use klamm_protocol::messages::{DeleteShareGroupStateRequest, InitializeShareGroupStateRequest};
use klamm_protocol::{ApiError, FullName, KafkaError, TopicId};

use crate::Node;
use crate::coordinator::ask_in_words;
use crate::shares::state_calls::call_each;

pub async fn ask_group(node: &Node, group: &FullName, request: ShareRequest) -> Result<StateWork, ApiError> {
    ask_in_words(node, group.clone(), ModernRequest::ShareState(request).into()).await
}

/// An outcome for each of the work's partitions.
pub async fn initialize(
    node: &Node,
    group: &FullName,
    work: StateWork,
    patience: Duration,
) -> Result<Vec<Result<(), ApiError>>, ApiError> {
    let StateWork { state_epoch, partitions } = work;
    let asked = partitions
        .iter()
        .map(|&(id, start_offset)| (id, Initialize { partition: id.index, state_epoch, start_offset }));
    let outcomes =
        call_each::<InitializeShareGroupStateRequest>(node, group, asked.collect(), patience).await;
    let (mut done, mut failed) = (Vec::new(), Vec::new());
    for (&(id, _), outcome) in partitions.iter().zip(&outcomes) {
        if outcome.is_ok() { done.push(id) } else { failed.push(id) }
    }
    let overtaken = ask_group(node, group, ShareRequest::Initialized { state_epoch, done, failed }).await?;
    if !overtaken.partitions.is_empty() {
        let message = "The group has moved on meanwhile. Try again.";
        return Err(ApiError::new(KafkaError::CoordinatorLoadInProgress, message));
    }
    Ok(outcomes.into_iter().map(|outcome| outcome.map(drop)).collect())
}

/// An outcome for each of the work's topics.
pub async fn delete(
    node: &Node,
    group: &FullName,
    work: StateWork,
) -> Result<BTreeMap<TopicId, Result<(), ApiError>>, ApiError> {
    let asked = work.partitions.iter().map(|&(id, _)| (id, Delete { partition: id.index }));
    let outcomes =
        call_each::<DeleteShareGroupStateRequest>(node, group, asked.collect(), STATE_CALL_PATIENCE).await;
    let mut topics = BTreeMap::new();
    for ((id, _), outcome) in work.partitions.iter().zip(outcomes) {
        let so_far = topics.entry(id.topic).or_insert(Ok(()));
        *so_far = so_far.clone().and(outcome.map(drop));
    }
    let done = topics.iter().filter(|(_, outcome)| outcome.is_ok()).map(|(&topic, _)| topic);
    ask_group(node, group, ShareRequest::Forgotten(done.collect())).await?;
    Ok(topics)
}
