//! A streams group as an operator sees it, and as its members find each other for interactive queries.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use klamm_protocol::ApiError;
use klamm_protocol::messages::StreamsGroupTopologyDescriptionUpdateRequest;
use klamm_protocol::messages::streams_groups::{
    DescribedStreamsGroup, DescribedStreamsMember, DescribedSubtopology, DescribedTopology,
    EndpointToPartitions, ServedPartitions, TaskAssignment,
};
use klamm_protocol::records::streams::{StreamsGroupTopologyValue, TaskIds, TopicInfo};
use klamm_protocol::wire::{self, StrBytes};

use super::StreamsGroup;
use super::tasks::{Duty, to_lists};
use super::topology::inputs;
use crate::group::effects::Step;
use crate::group::modern::invalid;
use crate::group::modern::partitions::sorted;
use crate::image::Image;

const DESCRIPTION_NOT_STORED: i8 = 1;
const DESCRIPTION_AVAILABLE: i8 = 3;
/// A source, a processor and a sink.
const NODE_TYPES: RangeInclusive<i8> = 1..=3;

impl StreamsGroup {
    pub fn describe(&self, step: &Step) -> DescribedStreamsGroup {
        let members = self.members.iter().map(|(id, member)| {
            let (profile, [offsets, ends]) =
                (&member.profile, self.own.offsets.get(id).cloned().unwrap_or_default());
            DescribedStreamsMember {
                member_id: wire::text(id),
                member_epoch: member.holding.epoch,
                instance_id: profile.instance_id.clone(),
                rack_id: profile.rack_id.clone(),
                client_id: profile.client_id.clone(),
                client_host: profile.client_host.clone(),
                topology_epoch: profile.topology_epoch,
                process_id: profile.process_id.clone(),
                user_endpoint: profile.user_endpoint.clone(),
                client_tags: profile.client_tags.clone(),
                task_offsets: offsets.to_vec(),
                task_end_offsets: ends.to_vec(),
                assignment: assignment(member.holding.assigned.keys()),
                target_assignment: assignment(self.target_of(id).iter()),
                is_classic: false,
            }
        });
        let description = self.own.description.as_deref().cloned();
        DescribedStreamsGroup {
            group_state: StrBytes::from_static_str(self.state().name()),
            group_epoch: self.epoch,
            assignment_epoch: self.target_epoch,
            topology: self.own.topology.as_deref().map(|topology| self.described_topology(topology)),
            members: members.collect(),
            topology_description_status: if description.is_some() {
                DESCRIPTION_AVAILABLE
            } else {
                DESCRIPTION_NOT_STORED
            },
            topology_description: description,
            assignor_name: Some(Self::assignor(step).into()),
            ..Default::default()
        }
    }

    /// The request must hold on to no larger buffer.
    pub fn keep_description(
        &mut self,
        update: &StreamsGroupTopologyDescriptionUpdateRequest,
    ) -> Result<(), ApiError> {
        self.identify(&update.member_id, None)?;
        if self.own.topology.as_ref().is_none_or(|topology| topology.epoch != update.topology_epoch) {
            return Err(invalid("The description is not of the group's topology epoch."));
        }
        let description = &update.topology_description;
        let global = description.global_stores.iter().flat_map(|it| [&it.source, &it.processor]);
        let mut nodes = description.subtopologies.iter().flat_map(|it| &it.nodes).chain(global);
        if nodes.any(|node| !NODE_TYPES.contains(&node.node_type)) {
            return Err(invalid("A node is neither a source, a processor nor a sink."));
        }
        self.own.description = Some(description.clone().into());
        Ok(())
    }

    /// The partitions whose state each member with an endpoint has.
    pub(super) fn endpoints(
        &self,
        topology: &StreamsGroupTopologyValue,
        image: &Image,
    ) -> Vec<EndpointToPartitions> {
        let served = |lists: &[TaskIds]| {
            let mut served = Vec::new();
            for ids in lists {
                let subtopology =
                    topology.subtopologies.iter().filter(|it| it.subtopology_id == ids.subtopology_id);
                for topic in subtopology
                    .flat_map(inputs)
                    .collect::<BTreeSet<_>>()
                    .into_iter()
                    .filter_map(|name| image.topic(name))
                {
                    let partitions: Vec<_> =
                        ids.partitions.iter().copied().filter(|&it| it < topic.partition_count()).collect();
                    served.extend(
                        (!partitions.is_empty())
                            .then(|| ServedPartitions { topic: topic.name.to_wire(), partitions }),
                    );
                }
            }
            served
        };
        let each = self.members.values().filter_map(|member| {
            let user_endpoint = member.profile.user_endpoint.clone()?;
            let [active, standby, warmup] = to_lists(member.holding.assigned.keys());
            Some(EndpointToPartitions {
                user_endpoint,
                active_partitions: served(&active),
                standby_partitions: served(&[standby, warmup].concat()),
            })
        });
        each.collect()
    }

    /// With the sizes of its internal topics, once those exist.
    fn described_topology(&self, topology: &StreamsGroupTopologyValue) -> DescribedTopology {
        let layout = self.own.layout.as_ref().filter(|layout| layout.obstacle.is_none());
        let sized = |topics: &[TopicInfo]| {
            let size = |topic: &TopicInfo| {
                layout.and_then(|it| it.sizes.get(topic.name.as_str()).copied()).unwrap_or(topic.partitions)
            };
            let mut topics: Vec<_> =
                topics.iter().map(|topic| topic.clone().with_partitions(size(topic))).collect();
            topics.sort_by(|a, b| a.name.cmp(&b.name));
            topics
        };
        let described = topology.subtopologies.iter().map(|it| DescribedSubtopology {
            subtopology_id: it.subtopology_id.clone(),
            source_topics: sorted(&it.source_topics),
            repartition_sink_topics: sorted(&it.repartition_sink_topics),
            state_changelog_topics: sized(&it.state_changelog_topics),
            repartition_source_topics: sized(&it.repartition_source_topics),
        });
        let mut subtopologies: Vec<_> = described.collect();
        subtopologies.sort_by(|a, b| a.subtopology_id.cmp(&b.subtopology_id));
        DescribedTopology { epoch: topology.epoch, subtopologies: Some(subtopologies) }
    }
}

fn assignment<'a>(duties: impl Iterator<Item = &'a Duty>) -> TaskAssignment {
    let [active_tasks, standby_tasks, warmup_tasks] = to_lists(duties);
    TaskAssignment { active_tasks, standby_tasks, warmup_tasks }
}
