//! The partitions for which a share group has state with the share coordinators.
//!
//! The group stores what it means to do before its caller asks the coordinators, and is told afterwards what was done.
//! So no state is ever left behind that the group does not know of.

use std::collections::BTreeSet;

use klamm_config::broker;
use klamm_protocol::messages::consumer_groups::NamedPartitions;
use klamm_protocol::records::offsets::Part;
use klamm_protocol::records::shares::{NamedTopic, ShareGroupStatePartitionMetadataValue as StoredInventory};
use klamm_protocol::{ApiError, KafkaError, PartitionId, TopicId};

use super::ShareGroup;
use crate::group::effects::Step;
use crate::group::modern::partitions::{self, Partitions};
use crate::group::records::BadRecord;
use crate::image::Image;
use crate::share::UNKNOWN_START;

#[derive(Debug, Clone)]
pub enum ShareRequest {
    /// Gives the partitions that have state.
    List,
    /// Before an operator sets where these partitions start. It creates the group.
    Reset(Vec<PartitionId>),
    /// How the partitions that the group gave out in `state_epoch` have fared.
    /// Gives those of `done` that do not count, because the attempt is no longer their latest.
    Initialized {
        state_epoch: i32,
        done: Vec<PartitionId>,
        failed: Vec<PartitionId>,
    },
    /// Gives the partitions whose state must be deleted, of these topics or of all.
    Forget(Option<Vec<TopicId>>),
    Forgotten(Vec<TopicId>),
}

/// Partitions whose state the caller is to deal with, each with the offset at which new state starts.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct StateWork {
    pub state_epoch: i32,
    pub partitions: Vec<(PartitionId, i64)>,
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Inventory {
    initializing: Partitions,
    pub initialized: Partitions,
    deleting: BTreeSet<TopicId>,
}

impl ShareGroup {
    pub fn has_state(&self, image: &Image) -> bool {
        self.own.inventory.topics().any(|topic| image.topic_by_id(topic).is_some())
    }

    pub fn serve(&mut self, request: &ShareRequest, step: &mut Step) -> Result<StateWork, ApiError> {
        let (image, mut inventory) = (&step.context.image, (*self.own.inventory).clone());
        if matches!(request, ShareRequest::Reset(_) | ShareRequest::Forget(_)) && !self.members.is_empty() {
            return Err(ApiError::new(KafkaError::NonEmptyGroup, "The group has members. Stop them first."));
        }
        let mut given = Vec::new();
        match request {
            ShareRequest::List => {
                given.extend(inventory.initialized.iter().filter(|it| image.topic_by_id(it.topic).is_some()))
            }
            ShareRequest::Reset(partitions) => {
                // The new state then fences a share partition that still runs on the old.
                self.raise_epoch(step)?;
                self.set_target_epoch(0, step)?;
                for &partition in partitions {
                    inventory.begin(partition);
                    self.own.attempts.insert(partition, self.epoch);
                }
            }
            ShareRequest::Initialized { state_epoch, done, failed } => {
                let is_latest =
                    |partition: &&PartitionId| self.own.attempts.get(*partition) == Some(state_epoch);
                let (counted, overtaken): (Vec<_>, Vec<_>) = done.iter().partition(is_latest);
                let ended: Vec<_> = done.iter().chain(failed).filter(is_latest).collect();
                for partition in counted {
                    inventory.initializing.remove(partition);
                    inventory.initialized.insert(*partition);
                }
                for partition in ended {
                    self.own.attempts.remove(partition);
                }
                if self.own.attempts.is_empty() {
                    self.own.retry_at_ms = 0;
                }
                given.extend(overtaken);
            }
            ShareRequest::Forget(topics) => {
                let is_doomed = |topic: &TopicId| topics.as_ref().is_none_or(|topics| topics.contains(topic));
                for topic in self.own.inventory.topics().filter(is_doomed).collect::<BTreeSet<_>>() {
                    let indexes = image.topic_by_id(topic).into_iter().flat_map(|it| it.partitions.keys());
                    given.extend(indexes.map(|&index| PartitionId { topic, index }));
                    inventory.deleting.insert(topic);
                }
                inventory.initializing.retain(|it| !is_doomed(&it.topic));
                inventory.initialized.retain(|it| !is_doomed(&it.topic));
                let attempts = std::mem::take(&mut self.own.attempts).into_iter();
                self.own.attempts = attempts.filter(|(it, _)| !is_doomed(&it.topic)).collect();
            }
            ShareRequest::Forgotten(topics) => inventory.deleting.retain(|topic| !topics.contains(topic)),
        }
        self.store(inventory, step)?;
        Ok(StateWork {
            state_epoch: self.epoch,
            partitions: given.into_iter().map(|it| (it, UNKNOWN_START)).collect(),
        })
    }

    pub(super) fn begin_initializing(
        &mut self,
        have_topics_changed: bool,
        step: &mut Step,
    ) -> Result<StateWork, BadRecord> {
        let (image, before) = (&step.context.image, self.own.inventory.clone());
        let may_retry = step.context.steady_ms >= self.own.retry_at_ms;
        if !have_topics_changed && !may_retry {
            return Ok(StateWork::default());
        }
        let (mut inventory, mut partitions) = ((*before).clone(), Vec::new());
        for topic in self.own.topics.items().filter_map(|name| image.topic(name)) {
            // A partition that was added to a topic is read from its first record.
            let of_topic =
                PartitionId { topic: topic.id, index: 0 }..=PartitionId { topic: topic.id, index: i32::MAX };
            let is_known = before.initialized.range(of_topic).next().is_some();
            for partition in topic.partitions.keys().map(|&index| PartitionId { topic: topic.id, index }) {
                if !before.initialized.contains(&partition)
                    && (may_retry || !before.initializing.contains(&partition))
                {
                    inventory.begin(partition);
                    partitions.push((partition, if is_known { 0 } else { UNKNOWN_START }));
                }
            }
        }
        // A later epoch fences the earlier attempt, which could otherwise arrive once records have been read.
        if partitions.iter().any(|(partition, _)| before.initializing.contains(partition)) {
            self.raise_epoch(step)?;
        }
        if may_retry || !partitions.is_empty() {
            self.own.retry_at_ms =
                step.after(step.context.settings.get(&broker::GROUP_SHARE_INITIALIZE_RETRY_INTERVAL_MS));
        }
        let epoch = self.epoch;
        self.own.attempts.extend(partitions.iter().map(|&(partition, _)| (partition, epoch)));
        self.store(inventory, step)?;
        Ok(StateWork { state_epoch: self.epoch, partitions })
    }

    fn store(&mut self, inventory: Inventory, step: &mut Step) -> Result<(), BadRecord> {
        match inventory == *self.own.inventory {
            true => Ok(()),
            false => self.write_whole(Part::Topics, &inventory.to_record(&step.context.image), step),
        }
    }
}

impl Inventory {
    pub fn from_record(record: &StoredInventory) -> Self {
        let set = |topics: &[NamedPartitions]| {
            topics.iter().flat_map(|it| partitions::of_topic(TopicId(it.topic_id), &it.partitions)).collect()
        };
        Self {
            initializing: set(&record.initializing_topics),
            initialized: set(&record.initialized_topics),
            deleting: record.deleting_topics.iter().map(|topic| TopicId(topic.topic_id)).collect(),
        }
    }

    /// The coordinators drop the state of a deleted topic by themselves.
    fn to_record(&self, image: &Image) -> StoredInventory {
        let deleting = self.deleting.iter().filter_map(|&id| image.topic_by_id(id));
        StoredInventory {
            initializing_topics: partitions::named(&self.initializing, image).topic_partitions,
            initialized_topics: partitions::named(&self.initialized, image).topic_partitions,
            deleting_topics: deleting
                .map(|it| NamedTopic { topic_id: it.id.0, topic_name: it.name.to_wire() })
                .collect(),
        }
    }

    fn begin(&mut self, partition: PartitionId) {
        self.initializing.insert(partition);
        self.deleting.remove(&partition.topic);
    }

    fn topics(&self) -> impl Iterator<Item = TopicId> {
        self.initializing
            .iter()
            .chain(&self.initialized)
            .map(|it| it.topic)
            .chain(self.deleting.iter().copied())
    }
}
