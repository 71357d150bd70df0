//! When a streams group's targets are computed again, and by which assignor.

use klamm_config::{assignor_name, broker, group};
use klamm_protocol::records::offsets::Part;
use klamm_protocol::records::streams::{KeyValue, StreamsGroupMetadataValue, StreamsGroupTopologyValue};

use super::StreamsGroup;
use super::assignors::{self, Application, Worker};
use super::layout::Layout;
use super::tasks::Task;
use crate::group::effects::Step;
use crate::group::records::BadRecord;

/// The epoch of a topology whose tasks cannot run.
const NOT_VALIDATED: i32 = -1;

impl StreamsGroup {
    /// Brings the group's epoch up to its members, topics and settings, and the targets up to that.
    pub(super) fn catch_up(
        &mut self,
        has_member_changed: bool,
        topology: &StreamsGroupTopologyValue,
        layout: &Layout,
        step: &mut Step,
    ) -> Result<(), BadRecord> {
        let settings = step.settings().clone();
        let (standbys, tags) = (
            settings.get(&group::STREAMS_NUM_STANDBY_REPLICAS),
            settings.get(&group::STREAMS_RACK_AWARE_ASSIGNMENT_TAGS),
        );
        let configs =
            [("num.standby.replicas", standbys.to_string()), ("rack.aware.assignment.tags", tags.join(","))];
        let configs = configs.into_iter().filter(|(_, value)| !value.is_empty());
        let header = StreamsGroupMetadataValue {
            metadata_hash: layout.metadata_hash,
            validated_topology_epoch: if layout.obstacle.is_none() { topology.epoch } else { NOT_VALIDATED },
            last_assignment_configs: Some(
                configs.map(|(key, value)| KeyValue { key: key.into(), value: value.into() }).collect(),
            ),
            ..self.header.clone()
        };
        if has_member_changed || header != self.header {
            self.write_whole(
                Part::Epoch,
                &StreamsGroupMetadataValue { epoch: self.epoch + 1, ..header },
                step,
            )?;
        }
        let interval_ms = settings.get(&group::STREAMS_ASSIGNMENT_INTERVAL_MS);
        if step.context.steady_ms < self.own.assign_from_ms || !self.is_due_for_assigning(interval_ms, step) {
            return Ok(());
        }

        let last_targets: Vec<_> = self.members.keys().map(|id| self.target_of(id)).collect();
        let workers = self.members.iter().zip(&last_targets).map(|((id, member), last_target)| {
            let tag =
                |wanted: &String| member.profile.client_tags.iter().find(|tag| tag.key.as_str() == wanted);
            let stored = self.own.offsets.get(id).into_iter().flat_map(|[offsets, _]| offsets.iter());
            Worker {
                process: &member.profile.process_id,
                zones: tags.iter().map(|wanted| Some(tag(wanted)?.value.as_str())).collect(),
                last_target,
                stored: stored
                    .map(|it| Task {
                        subtopology: it.subtopology_id.as_str().into(),
                        partition: it.partition,
                    })
                    .collect(),
            }
        });
        let application = Application {
            workers: workers.collect(),
            tasks: tasks_of(topology, layout),
            standbys: standbys as usize,
        };
        let targets = assignors::named(&Self::assignor(step)).assign(&application);
        self.set_targets(targets, step)
    }

    /// The group's own choice, while the broker still offers it.
    pub(super) fn assignor(step: &Step) -> String {
        let offered = step.context.settings.get(&broker::GROUP_STREAMS_ASSIGNORS);
        let chosen = step.settings().get(&group::STREAMS_ASSIGNOR_NAME).filter(|name| offered.contains(name));
        assignor_name(chosen.as_ref().unwrap_or(&offered[0])).to_owned()
    }
}

fn tasks_of(topology: &StreamsGroupTopologyValue, layout: &Layout) -> Vec<(Task, bool)> {
    let mut tasks = Vec::new();
    for subtopology in &topology.subtopologies {
        if let Some((id, &count)) = layout.tasks.get_key_value(subtopology.subtopology_id.as_str()) {
            let has_state = !subtopology.state_changelog_topics.is_empty();
            tasks
                .extend((0..count).map(|partition| (Task { subtopology: id.clone(), partition }, has_state)));
        }
    }
    tasks.sort_by_key(|(_, has_state)| !has_state);
    tasks
}
