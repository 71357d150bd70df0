//! StreamsGroupHeartbeat: a member says what has changed, and hears which tasks it should run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use klamm_config::limits::groups::TOPOLOGY_DESCRIPTION_PATIENCE_MS;
use klamm_config::{broker, group, quoted};
use klamm_protocol::messages::streams_groups::{Status, Topology};
use klamm_protocol::messages::{StreamsGroupHeartbeatRequest, StreamsGroupHeartbeatResponse};
use klamm_protocol::records::offsets::Part;
use klamm_protocol::records::streams::{StreamsGroupTopologyValue, TopicInfo};
use klamm_protocol::{ApiError, wire};

use super::layout::Layout;
use super::tasks::{self, Duty, ROLES, Role, Task};
use super::{Profile, StreamsGroup, topology};
use crate::group::effects::Step;
use crate::group::modern::{Claim, Holding, JOINING, check, invalid};
use crate::group::request::{Beat, Text};

const STALE_TOPOLOGY: i8 = 0;
const SHUTDOWN_APPLICATION: i8 = 4;
const ASSIGNMENT_DELAYED: i8 = 5;
const MISSING_CLIENT_TAGS: i8 = 6;

/// It also knows MISSING_CLIENT_TAGS.
const FIRST_VERSION_WITH_DESCRIPTIONS: i16 = 1;

/// What can be told without the group.
pub fn check_heartbeat(request: &StreamsGroupHeartbeatRequest) -> Result<(), ApiError> {
    claim_of(request).check(&request.group_id, request.rack_id.as_deref())?;
    let (joins, lists) = (
        request.member_epoch == JOINING,
        [&request.active_tasks, &request.standby_tasks, &request.warmup_tasks],
    );
    check(&[
        (joins && request.rebalance_timeout_ms < 0, "A member that joins must give its rebalance time-out."),
        (
            joins && lists.iter().any(|it| it.as_ref().is_none_or(|it| !it.is_empty())),
            "A member that joins must own empty lists of tasks.",
        ),
        (joins != request.topology.is_some(), "A member gives its topology when it joins, and only then."),
        (
            lists.iter().any(|it| it.is_some() != lists[0].is_some()),
            "A member lists its tasks of every role, or of none.",
        ),
    ])?;
    request.topology.as_ref().map_or(Ok(()), |it| topology::check(&it.subtopologies))
}

impl StreamsGroup {
    /// With the internal topics that the caller should have created.
    pub fn heartbeat(
        &mut self,
        beat: &Beat<StreamsGroupHeartbeatRequest>,
        step: &mut Step,
    ) -> Result<(StreamsGroupHeartbeatResponse, Vec<TopicInfo>), ApiError> {
        let (request, claim) = (&beat.request, claim_of(&beat.request));
        if request.shutdown_application {
            self.own.shutdown_by.get_or_insert_with(|| claim.id.clone());
        }
        let mut response = StreamsGroupHeartbeatResponse::default().with_member_id(wire::text(&claim.id));
        if claim.epoch < JOINING {
            self.leave(&claim, step)?;
            return Ok((response.with_member_epoch(claim.epoch), Vec::new()));
        }
        if self.members.is_empty() {
            self.own.assign_from_ms =
                step.after(step.settings().get(&group::STREAMS_INITIAL_REBALANCE_DELAY_MS));
        }
        let owns = owned_by(request);
        let max_size = step.context.settings.get(&broker::GROUP_STREAMS_MAX_SIZE);
        let before = self.admit(&claim, max_size, |holding| holding.covers(owns.as_ref()), step)?;
        let profile = updated(&before.profile, beat);
        let (is_new, had) = (!self.members.contains_key(&claim.id), &before.profile);
        // A static member that comes back elsewhere has the same claim to its tasks.
        let matters = self.set_profile(&claim.id, &profile, step)?
            && (is_new
                || claim.instance_id.is_none()
                || (had.topology_epoch, &had.rack_id, &had.client_tags, &had.process_id)
                    != (profile.topology_epoch, &profile.rack_id, &profile.client_tags, &profile.process_id));
        self.renew_session(&claim.id, step);
        self.note_offsets(&claim.id, request);

        let topology = self.agree_on(request.topology.as_ref(), step)?;
        let layout = self.lay_out(&topology, step)?;
        if layout.obstacle.is_none() {
            check_tasks(owns.iter().flatten(), &before.holding, &layout)?;
        }
        self.catch_up(matters, &topology, &layout, step)?;
        if !self.is_reconciled(&claim.id) {
            let is_free = |group: &Self, duty: &Duty| group.is_free(duty, &claim.id);
            self.reconcile(&claim.id, &self.target_of(&claim.id), owns.as_ref(), is_free, step)?;
        }

        let (holding, settings) = (self.members[&claim.id].holding.clone(), step.settings());
        let has_changed = !holding.assigned.keys().eq(before.holding.assigned.keys());
        // One whose tasks are not those assigned may have missed an answer.
        let is_out_of_step = owns.is_some_and(|owns| !holding.assigned.keys().eq(&owns));
        if has_changed || is_out_of_step || claim.epoch == JOINING || claim.epoch != before.holding.epoch {
            [response.active_tasks, response.standby_tasks, response.warmup_tasks] =
                tasks::to_lists(holding.assigned.keys()).map(Some);
        }
        if has_changed && profile.user_endpoint.is_some() {
            self.own.endpoints_epoch = self.own.endpoints_epoch.wrapping_add(1);
        }
        if request.endpoint_information_epoch != self.own.endpoints_epoch {
            response.partitions_by_user_endpoint = Some(self.endpoints(&topology, &step.context.image));
        }
        response.endpoint_information_epoch = self.own.endpoints_epoch;
        response.member_epoch = holding.epoch;
        response.heartbeat_interval_ms = settings.get(&group::STREAMS_HEARTBEAT_INTERVAL_MS);
        response.task_offset_interval_ms = settings.get(&group::STREAMS_TASK_OFFSET_INTERVAL_MS);
        response.acceptable_recovery_lag = settings.get(&group::STREAMS_ACCEPTABLE_RECOVERY_LAG);
        response.status = Some(self.statuses(&profile, &topology, &layout, beat.version, step));
        response.topology_description_required = beat.version >= FIRST_VERSION_WITH_DESCRIPTIONS
            && profile.topology_epoch == topology.epoch
            && self.asks_for_description(step);
        Ok((response, layout.missing.clone()))
    }

    /// The first member's topology is the group's.
    fn agree_on(
        &mut self,
        offered: Option<&Topology>,
        step: &mut Step,
    ) -> Result<Arc<StreamsGroupTopologyValue>, ApiError> {
        match (&self.own.topology, offered) {
            (None, Some(Topology { epoch, subtopologies })) => {
                let record =
                    StreamsGroupTopologyValue { epoch: *epoch, subtopologies: subtopologies.clone() };
                self.write_whole(Part::Topics, &record, step)?;
            }
            (Some(own), Some(offered))
                if offered.epoch > own.epoch
                    || offered.epoch == own.epoch
                        && !topology::are_same(&own.subtopologies, &offered.subtopologies) =>
            {
                return Err(invalid(
                    "The group has another topology. Delete the group, or use a new application id.",
                ));
            }
            _ => {}
        }
        self.own.topology.clone().ok_or_else(|| invalid("The group has no topology. Join it again."))
    }

    fn lay_out(
        &mut self,
        topology: &StreamsGroupTopologyValue,
        step: &Step,
    ) -> Result<Arc<Layout>, ApiError> {
        let is_current = !self.own.lookout.look(&step.context.image).may_matter();
        if let Some(layout) = self.own.layout.clone().filter(|_| is_current) {
            return Ok(layout);
        }
        Ok(self.own.layout.insert(Layout::of(&topology.subtopologies, &step.context.image)?.into()).clone())
    }

    /// A task is active only once, and the threads of a process share its files.
    fn is_free(&self, duty: &Duty, id: &Text) -> bool {
        let process = &self.members[id].profile.process_id;
        ROLES.into_iter().all(|role| {
            let (held, excludes_all) =
                (Duty { role, task: duty.task.clone() }, role == Role::Active && duty.role == Role::Active);
            self.holders_of(&held).all(|holder| {
                holder == id || !excludes_all && self.members[holder].profile.process_id != *process
            })
        })
    }

    fn note_offsets(&mut self, id: &Text, request: &StreamsGroupHeartbeatRequest) {
        for (at, said) in [&request.task_offsets, &request.task_end_offsets].into_iter().enumerate() {
            if let Some(said) = said {
                let own =
                    said.iter().map(|it| it.clone().with_subtopology_id(wire::text(&it.subtopology_id)));
                self.own.offsets.entry(id.clone()).or_default()[at] = Arc::new(own.collect());
            }
        }
    }

    fn asks_for_description(&mut self, step: &Step) -> bool {
        let asks =
            self.own.description.is_none() && step.context.steady_ms >= self.own.ask_for_description_at_ms;
        if asks {
            self.own.ask_for_description_at_ms = step.after(TOPOLOGY_DESCRIPTION_PATIENCE_MS);
        }
        asks
    }

    fn statuses(
        &self,
        profile: &Profile,
        topology: &StreamsGroupTopologyValue,
        layout: &Layout,
        version: i16,
        step: &Step,
    ) -> Vec<Status> {
        let mut tags = step.settings().get(&group::STREAMS_RACK_AWARE_ASSIGNMENT_TAGS);
        tags.retain(|wanted| {
            version >= FIRST_VERSION_WITH_DESCRIPTIONS
                && !profile.client_tags.iter().any(|tag| tag.key.as_str() == wanted)
        });
        let status = |status_code, detail: String| Status { status_code, status_detail: detail.into() };
        let all = [
            (profile.topology_epoch < topology.epoch).then(|| {
                status(STALE_TOPOLOGY, format!("The group's topology has the epoch {}.", topology.epoch))
            }),
            (self.epoch > self.target_epoch)
                .then(|| status(ASSIGNMENT_DELAYED, "The group waits a little before it assigns.".into())),
            layout.obstacle.clone(),
            (self.own.shutdown_by.as_ref()).map(|id| {
                status(
                    SHUTDOWN_APPLICATION,
                    format!("The member {} has asked the application to stop.", quoted(id)),
                )
            }),
            (!tags.is_empty()).then(|| {
                status(MISSING_CLIENT_TAGS, format!("Set client.tag.NAME for each of: {}.", tags.join(", ")))
            }),
        ];
        all.into_iter().flatten().collect()
    }
}

fn claim_of(request: &StreamsGroupHeartbeatRequest) -> Claim<'_> {
    Claim {
        id: request.member_id.as_str().into(),
        instance_id: request.instance_id.as_deref(),
        epoch: request.member_epoch,
    }
}

fn owned_by(request: &StreamsGroupHeartbeatRequest) -> Option<BTreeSet<Duty>> {
    Some(tasks::from_lists([
        request.active_tasks.as_ref()?,
        request.standby_tasks.as_ref()?,
        request.warmup_tasks.as_ref()?,
    ]))
}

fn updated(had: &Profile, beat: &Beat<StreamsGroupHeartbeatRequest>) -> Profile {
    let request = &beat.request;
    let tags = request.client_tags.as_ref().unwrap_or(&had.client_tags).iter().map(|tag| (&tag.key, tag));
    Profile {
        instance_id: request.instance_id.clone().or_else(|| had.instance_id.clone()),
        rack_id: request.rack_id.clone().or_else(|| had.rack_id.clone()),
        client_id: wire::text(&beat.client_id),
        client_host: wire::text(&beat.client_host),
        rebalance_timeout_ms: if request.rebalance_timeout_ms < 0 {
            had.rebalance_timeout_ms
        } else {
            request.rebalance_timeout_ms
        },
        topology_epoch: request.topology.as_ref().map_or(had.topology_epoch, |topology| topology.epoch),
        process_id: request.process_id.clone().unwrap_or_else(|| had.process_id.clone()),
        user_endpoint: request
            .user_endpoint
            .clone()
            .or_else(|| had.user_endpoint.clone().filter(|_| request.member_epoch != JOINING)),
        client_tags: tags.collect::<BTreeMap<_, _>>().into_values().cloned().collect(),
    }
}

/// A task that the member was given stays its own to give up, even if its topic has since been made anew and smaller.
fn check_tasks<'a>(
    owns: impl Iterator<Item = &'a Duty>,
    holding: &Holding<Duty>,
    layout: &Layout,
) -> Result<(), ApiError> {
    let exists = |task: &Task| {
        layout.tasks.get(&task.subtopology).is_some_and(|&count| (0..count).contains(&task.partition))
    };
    match owns.filter(|duty| holding.since(duty).is_none()).map(|duty| &duty.task).find(|task| !exists(task))
    {
        Some(task) => Err(invalid(format!(
            "The topology has no task {} of the subtopology {}.",
            task.partition,
            quoted(&task.subtopology)
        ))),
        None => Ok(()),
    }
}
