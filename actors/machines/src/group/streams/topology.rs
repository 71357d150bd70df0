//! What a topology must be, whatever topics exist.

use std::collections::BTreeSet;

use klamm_config::limits::groups::MAX_TOPOLOGY_ITEMS;
use klamm_config::quoted;
use klamm_protocol::records::streams::Subtopology;
use klamm_protocol::{ApiError, FullName, KafkaError};

use super::layout::size_repartition_topics;
use crate::controller::check_topic_name;
use crate::group::modern::invalid;

pub fn check(subtopologies: &[Subtopology]) -> Result<(), ApiError> {
    if subtopologies.len() + all_topics(subtopologies).count() > MAX_TOPOLOGY_ITEMS {
        return Err(fault(format!("It names more than {MAX_TOPOLOGY_ITEMS} subtopologies and topics.")));
    }
    for name in all_topics(subtopologies) {
        check_topic_name(name).map_err(|refusal| fault(refusal.message.unwrap_or_default()))?;
        if FullName::new(name).is_internal_topic() {
            return Err(fault(format!("A topology may not use the internal topic {name}.")));
        }
    }
    let mut ids = BTreeSet::new();
    for subtopology in subtopologies {
        if !subtopology.source_topic_regex.is_empty() {
            return Err(invalid("A streams group cannot read topics by pattern."));
        }
        let is_within = |places: &[i16], length| {
            places.iter().all(|&place| usize::try_from(place).is_ok_and(|it| it < length))
        };
        let names_only_its_own = subtopology.copartition_groups.iter().all(|group| {
            is_within(&group.source_topics, subtopology.source_topics.len())
                && is_within(&group.repartition_source_topics, subtopology.repartition_source_topics.len())
        });
        let faults = [
            (!ids.insert(&subtopology.subtopology_id), "is there twice"),
            (inputs(subtopology).next().is_none(), "reads no topic"),
            (!names_only_its_own, "co-partitions a topic that it does not read"),
            (
                subtopology.state_changelog_topics.iter().any(|it| it.partitions != 0),
                "sets the size of a changelog topic",
            ),
            (
                subtopology.repartition_source_topics.iter().any(|it| it.partitions < 0),
                "gives a topic a negative size",
            ),
        ];
        if let Some((_, what)) = faults.iter().find(|(applies, _)| *applies) {
            return Err(fault(format!("The subtopology {} {what}.", quoted(&subtopology.subtopology_id))));
        }
    }
    size_repartition_topics(subtopologies, |_| Some(1)).map(drop)
}

/// The order of subtopologies does not count.
pub fn are_same(ours: &[Subtopology], theirs: &[Subtopology]) -> bool {
    fn sorted(subtopologies: &[Subtopology]) -> Vec<&Subtopology> {
        let mut sorted: Vec<_> = subtopologies.iter().collect();
        sorted.sort_by_key(|it| &it.subtopology_id);
        sorted
    }
    sorted(ours) == sorted(theirs)
}

/// The topics that it reads.
pub fn inputs(subtopology: &Subtopology) -> impl Iterator<Item = &str> {
    let repartitioned = subtopology.repartition_source_topics.iter().map(|topic| &topic.name);
    subtopology.source_topics.iter().chain(repartitioned).map(|name| name.as_str())
}

/// The topics that must exist before any task can run.
pub fn required_topics(subtopologies: &[Subtopology]) -> impl Iterator<Item = &str> {
    subtopologies
        .iter()
        .flat_map(|it| inputs(it).chain(it.state_changelog_topics.iter().map(|topic| topic.name.as_str())))
}

pub fn fault(message: String) -> ApiError {
    ApiError::new(KafkaError::StreamsInvalidTopology, message)
}

fn all_topics(subtopologies: &[Subtopology]) -> impl Iterator<Item = &str> {
    let sinks = subtopologies.iter().flat_map(|it| &it.repartition_sink_topics);
    required_topics(subtopologies).chain(sinks.map(|name| name.as_str()))
}
