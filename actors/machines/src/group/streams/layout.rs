//! A topology laid over the topics that exist: the sizes of its internal topics, its tasks, and what is amiss.

use std::collections::{BTreeMap, BTreeSet};

use klamm_config::limits::groups::MAX_TASKS;
use klamm_protocol::ApiError;
use klamm_protocol::messages::streams_groups::Status;
use klamm_protocol::records::streams::{Subtopology, TopicInfo};

use super::topology::{fault, inputs, required_topics};
use crate::group::modern::hash_of;
use crate::group::request::Text;
use crate::image::Image;

const MISSING_SOURCE_TOPICS: i8 = 1;
const INCORRECTLY_PARTITIONED_TOPICS: i8 = 2;
const MISSING_INTERNAL_TOPICS: i8 = 3;

#[derive(Default)]
pub struct Layout {
    pub metadata_hash: i64,
    /// Why no task can run. With one, `tasks` is empty.
    pub obstacle: Option<Status>,
    /// The internal topics to create.
    pub missing: Vec<TopicInfo>,
    /// How many tasks each subtopology has.
    pub tasks: BTreeMap<Text, i32>,
    /// Of the internal topics.
    pub sizes: Sizes,
}

pub type Sizes = BTreeMap<Text, i32>;

impl Layout {
    pub fn of(subtopologies: &[Subtopology], image: &Image) -> Result<Self, ApiError> {
        let mut layout =
            Self { metadata_hash: hash_of(required_topics(subtopologies), image), ..Self::default() };
        let actual = |name: &str| image.topic(name).map(|topic| topic.partition_count());
        let sources = subtopologies.iter().flat_map(|it| &it.source_topics).map(|name| name.as_str());
        let absent: BTreeSet<_> = sources.filter(|name| actual(name).is_none()).collect();
        if !absent.is_empty() {
            return Ok(layout
                .blocked(MISSING_SOURCE_TOPICS, format!("Source topics are missing: {}.", summary(absent))));
        }
        layout.sizes = size_repartition_topics(subtopologies, actual)?;
        if let Err(detail) = layout.size_the_rest(subtopologies, actual) {
            return Ok(layout.blocked(INCORRECTLY_PARTITIONED_TOPICS, detail));
        }
        if !layout.missing.is_empty() {
            let detail = format!(
                "Internal topics are missing: {}.",
                summary(layout.missing.iter().map(|it| it.name.as_str()).collect())
            );
            return Ok(layout.blocked(MISSING_INTERNAL_TOPICS, detail));
        }
        if layout.tasks.values().map(|&count| count as usize).sum::<usize>() > MAX_TASKS {
            return Err(fault(format!("The topology has more than {MAX_TASKS} tasks.")));
        }
        Ok(layout)
    }

    fn blocked(self, status_code: i8, detail: String) -> Self {
        Self {
            obstacle: Some(Status { status_code, status_detail: detail.into() }),
            tasks: BTreeMap::new(),
            ..self
        }
    }

    fn size_the_rest(
        &mut self,
        subtopologies: &[Subtopology],
        actual: impl Fn(&str) -> Option<i32>,
    ) -> Result<(), String> {
        let repartitioned = || subtopologies.iter().flat_map(|it| &it.repartition_source_topics);
        let fixed: BTreeSet<_> =
            repartitioned().filter(|it| it.partitions != 0).map(|it| it.name.as_str()).collect();
        let flexible: BTreeSet<_> =
            repartitioned().map(|it| it.name.as_str()).filter(|it| !fixed.contains(it)).collect();
        let size = |sizes: &Sizes, name: &str| actual(name).or_else(|| sizes.get(name).copied()).unwrap_or(0);
        for (subtopology, group) in
            subtopologies.iter().flat_map(|it| it.copartition_groups.iter().map(move |group| (it, group)))
        {
            let sources =
                group.source_topics.iter().filter_map(|&at| subtopology.source_topics.get(at as usize));
            let others = group
                .repartition_source_topics
                .iter()
                .filter_map(|&at| subtopology.repartition_source_topics.get(at as usize));
            let names = sources.chain(others.map(|it| &it.name)).map(|name| name.as_str());
            let (free, bound): (BTreeMap<_, _>, BTreeMap<_, _>) = names
                .map(|name| (name, size(&self.sizes, name)))
                .partition(|(name, _)| flexible.contains(name));
            let Some(&common) = bound.values().next().or_else(|| free.values().max()) else { continue };
            if bound.values().any(|&count| count != common) {
                let sizes: Vec<_> = bound.iter().map(|(name, count)| format!("{name} has {count}")).collect();
                return Err(format!(
                    "Topics that are joined differ in their partitions: {}.",
                    summary(sizes.iter().map(String::as_str).collect())
                ));
            }
            self.sizes.extend(free.into_keys().map(|name| (name.into(), common)));
        }
        let mut missing = BTreeMap::new();
        for subtopology in subtopologies {
            let tasks = inputs(subtopology).map(|name| size(&self.sizes, name)).max().unwrap_or(0);
            self.tasks.insert(subtopology.subtopology_id.as_str().into(), tasks);
            self.sizes
                .extend(subtopology.state_changelog_topics.iter().map(|it| (it.name.as_str().into(), tasks)));
            for topic in
                subtopology.repartition_source_topics.iter().chain(&subtopology.state_changelog_topics)
            {
                let (name, partitions) = (topic.name.as_str(), self.sizes[topic.name.as_str()]);
                match actual(name) {
                    None => drop(missing.insert(name, TopicInfo { partitions, ..topic.clone() })),
                    Some(found) if found != partitions => {
                        return Err(format!(
                            "The topic {name} has {found} partitions, and needs {partitions}."
                        ));
                    }
                    Some(_) => {}
                }
            }
        }
        self.missing = missing.into_values().collect();
        Ok(())
    }
}

/// A repartition topic whose size is left to the broker gets that of the largest input of whatever writes to it.
pub fn size_repartition_topics(
    subtopologies: &[Subtopology],
    source: impl Fn(&str) -> Option<i32>,
) -> Result<Sizes, ApiError> {
    let repartitioned = || subtopologies.iter().flat_map(|it| &it.repartition_source_topics);
    let mut sizes: Sizes = repartitioned()
        .filter(|it| it.partitions != 0)
        .map(|it| (it.name.as_str().into(), it.partitions))
        .collect();
    let mut writers: Vec<_> =
        subtopologies.iter().filter(|it| !it.repartition_sink_topics.is_empty()).collect();
    loop {
        let waiting = writers.len();
        writers.retain(|writer| {
            let repartitioned =
                writer.repartition_source_topics.iter().filter_map(|it| sizes.get(it.name.as_str()).copied());
            let largest =
                writer.source_topics.iter().filter_map(|name| source(name)).chain(repartitioned).max();
            for (sink, largest) in writer.repartition_sink_topics.iter().zip(largest.into_iter().cycle()) {
                sizes.entry(sink.as_str().into()).or_insert(largest);
            }
            largest.is_none()
        });
        if writers.len() == waiting {
            break;
        }
    }
    match repartitioned().find(|topic| !sizes.contains_key(topic.name.as_str())) {
        Some(topic) => {
            Err(fault(format!("Nothing gives the topic {} a size: no source topic leads to it.", topic.name)))
        }
        None => Ok(sizes),
    }
}

fn summary(names: BTreeSet<&str>) -> String {
    const SHOWN: usize = 3;
    let shown = names.iter().copied().take(SHOWN).collect::<Vec<_>>().join(", ");
    if names.len() > SHOWN { format!("{shown} and {} more", names.len() - SHOWN) } else { shown }
}
