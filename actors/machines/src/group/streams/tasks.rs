//! Tasks and the roles in which members have them, as messages and records list them.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use klamm_protocol::records::streams::{
    HeldTasks, StreamsGroupCurrentMemberAssignmentValue as StoredHolding,
    StreamsGroupTargetAssignmentMemberValue as Target, TaskIds,
};
use klamm_protocol::records::{decode_versioned, encode_versioned};
use klamm_protocol::wire;

use crate::group::modern::{Holding, Phase, epochs_or};
use crate::group::records::BadRecord;
use crate::group::request::Text;

/// One partition of each topic that a subtopology reads.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Task {
    pub subtopology: Text,
    pub partition: i32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Active,
    /// It keeps a copy of the task's state.
    Standby,
    /// A standby that is meant to become active.
    Warmup,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Duty {
    pub role: Role,
    pub task: Task,
}

/// In the order of every message's lists.
pub const ROLES: [Role; 3] = [Role::Active, Role::Standby, Role::Warmup];

/// The code of a stable member.
const FIRST_PHASE: i8 = 1;

pub fn from_lists(lists: [&[TaskIds]; 3]) -> BTreeSet<Duty> {
    let each = ROLES.into_iter().zip(lists).flat_map(|(role, list)| {
        list.iter().flat_map(move |ids| duties(role, &ids.subtopology_id, &ids.partitions))
    });
    each.collect()
}

/// They must come in order.
pub fn to_lists<'a>(duties: impl IntoIterator<Item = &'a Duty>) -> [Vec<TaskIds>; 3] {
    let mut lists: [Vec<TaskIds>; 3] = Default::default();
    for Duty { role, task } in duties {
        let list = &mut lists[*role as usize];
        match list.last_mut().filter(|last| last.subtopology_id.as_str() == &*task.subtopology) {
            Some(last) => last.partitions.push(task.partition),
            None => list.push(TaskIds {
                subtopology_id: wire::text(&task.subtopology),
                partitions: vec![task.partition],
            }),
        }
    }
    lists
}

pub fn encode_target(target: &BTreeSet<Duty>) -> Result<Bytes, BadRecord> {
    let [active_tasks, standby_tasks, warmup_tasks] = to_lists(target);
    Ok(encode_versioned(&Target { active_tasks, standby_tasks, warmup_tasks }, 0)?)
}

pub fn decode_target(value: Bytes) -> Result<BTreeSet<Duty>, BadRecord> {
    let target: Target = decode_versioned(value)?;
    Ok(from_lists([&target.active_tasks, &target.standby_tasks, &target.warmup_tasks]))
}

pub fn encode_holding(holding: &Holding<Duty>) -> Result<Bytes, BadRecord> {
    let lists = |held: &BTreeMap<Duty, i32>| {
        // Only active tasks have epochs, and they come first.
        let mut epochs =
            held.iter().take_while(|(duty, _)| duty.role == Role::Active).map(|(_, &epoch)| epoch);
        to_lists(held.keys()).map(|list| {
            Vec::from_iter(list.into_iter().map(|TaskIds { subtopology_id, partitions }| {
                let own: Vec<_> = epochs.by_ref().take(partitions.len()).collect();
                HeldTasks {
                    subtopology_id,
                    partitions,
                    assignment_epochs: Some(own).filter(|own| !own.is_empty()),
                }
            }))
        })
    };
    let [active_tasks, standby_tasks, warmup_tasks] = lists(&holding.assigned);
    let [active_tasks_pending_revocation, standby_tasks_pending_revocation, warmup_tasks_pending_revocation] =
        lists(&holding.revoking);
    let record = StoredHolding {
        member_epoch: holding.epoch,
        previous_member_epoch: holding.previous_epoch,
        state: holding.phase.code(FIRST_PHASE),
        active_tasks,
        standby_tasks,
        warmup_tasks,
        active_tasks_pending_revocation,
        standby_tasks_pending_revocation,
        warmup_tasks_pending_revocation,
    };
    Ok(encode_versioned(&record, 0)?)
}

pub fn decode_holding(value: Bytes) -> Result<Holding<Duty>, BadRecord> {
    let it: StoredHolding = decode_versioned(value)?;
    let held = |lists: [&[HeldTasks]; 3]| {
        let mut held = BTreeMap::new();
        for (role, tasks) in
            ROLES.into_iter().zip(lists).flat_map(|(role, list)| list.iter().map(move |tasks| (role, tasks)))
        {
            held.extend(
                duties(role, &tasks.subtopology_id, &tasks.partitions)
                    .zip(epochs_or(&tasks.assignment_epochs, it.member_epoch)),
            );
        }
        held
    };
    Ok(Holding {
        epoch: it.member_epoch,
        previous_epoch: it.previous_member_epoch,
        phase: Phase::from_code(it.state, FIRST_PHASE),
        assigned: held([&it.active_tasks, &it.standby_tasks, &it.warmup_tasks]),
        revoking: held([
            &it.active_tasks_pending_revocation,
            &it.standby_tasks_pending_revocation,
            &it.warmup_tasks_pending_revocation,
        ]),
    })
}

fn duties(role: Role, subtopology: &str, partitions: &[i32]) -> impl Iterator<Item = Duty> {
    let subtopology = Text::from(subtopology);
    partitions
        .iter()
        .map(move |&partition| Duty { role, task: Task { subtopology: subtopology.clone(), partition } })
}
