//! The hook that gives out the partitions of a `consumer` group.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use klamm_machines::group::{Problem, Proposal, Targets};
use klamm_machines::image::Image;
use klamm_protocol::{FullName, PartitionId};

use super::client::Partition;
use super::context::Context;
use super::extension::{Actor, Error, Extension};
use super::hook::{Hook, OnFailure};
use crate::Node;

/// Assigns for the groups of the `consumer` protocol whose `group.remote.assignor` is the extension's name.
#[allow(async_fn_in_trait)]
pub trait Assignor: Actor {
    /// Gives each partition the id of its member. One that is left out goes to nobody.
    ///
    /// Naming a partition that does not exist, or a member that does not subscribe to it, counts as an error.
    async fn assign(
        &mut self,
        group: &Group,
        ctx: &Context<Self>,
    ) -> Result<BTreeMap<Partition, String>, Error>;
}

/// A group that needs a new assignment. All names are full names.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Group {
    /// Its `group.id`.
    pub id: String,
    /// The tenant that owns it.
    pub tenant: String,
    /// That of the member whose heartbeat came last.
    pub principal: String,
    /// In order of id.
    pub members: Vec<Member>,
    /// Those of every topic that some member subscribes to, in order.
    pub partitions: Vec<Partition>,
}

/// One consumer of a [`Group`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Member {
    /// It changes when the consumer restarts.
    pub id: String,
    /// Its `group.instance.id`.
    pub instance_id: Option<String>,
    /// Its `client.rack`.
    pub rack: Option<String>,
    /// Its `client.id`.
    pub client_id: String,
    /// The topics that it subscribes to, by name or by pattern.
    pub topics: BTreeSet<String>,
    /// What the last assignment gave it.
    pub assigned: BTreeSet<Partition>,
}

pub(crate) type AssigningHook = Hook<(Group, Arc<Image>), Targets>;

impl<A: Assignor> Extension<A> {
    /// Offers it as an assignor. Failing open leaves the work to `uniform`, and failing closed keeps the old assignment.
    pub fn assigns(mut self, on_failure: OnFailure) -> Self {
        self.assigns = true;
        self.hooks.push(Box::new(move |extension, mailbox, all| {
            if is_built_in(&extension.name) {
                return Err("has the name of a built-in assignor");
            }
            let hook: AssigningHook =
                Hook::new((extension, mailbox), "assignor", on_failure, |actor, question, ctx| {
                    let (group, image): (Group, Arc<Image>) = question;
                    Box::pin(async move { targets(actor.assign(&group, ctx).await?, &group, &image) })
                });
            all.assignors.insert(extension.name.to_string(), hook.into());
            Ok(())
        }));
        self
    }
}

pub(super) fn is_built_in(assignor: &str) -> bool {
    matches!(assignor, "uniform" | "range")
}

/// `None` if the hook has failed closed, so that it must be asked again.
pub(crate) async fn propose(
    node: Arc<Node>,
    id: FullName,
    principal: String,
    problem: Problem,
) -> Option<Proposal> {
    let (hook, tenant) =
        (&node.extensions.assignors[&problem.assignor], node.settings().tenants().owner_of(&id).name.clone());
    let question = || (describe(&id, &tenant, principal, &problem), problem.image.clone());
    let targets = hook.ask(&node.meters, &tenant, question).await;
    (targets.is_some() || hook.on_failure == OnFailure::Open)
        .then_some(Proposal { epoch: problem.epoch, targets })
}

fn describe(id: &str, tenant: &str, principal: String, Problem { members, image, .. }: &Problem) -> Group {
    let name = |topic| Some(image.topic_by_id(topic)?.name.to_string());
    let members = members.iter().map(|member| Member {
        id: member.id.to_string(),
        instance_id: member.instance_id.clone(),
        rack: member.rack.clone(),
        client_id: member.client_id.clone(),
        topics: member.topics.iter().filter_map(|&topic| name(topic)).collect(),
        assigned: member
            .last_target
            .iter()
            .filter_map(|it| Some(Partition::new(name(it.topic)?, it.index)))
            .collect(),
    });
    let members: Vec<_> = members.collect();
    let topics: BTreeSet<_> = members.iter().flat_map(|member| &member.topics).collect();
    let partitions = topics.into_iter().filter_map(|name| image.topic(name));
    let partitions = partitions
        .flat_map(|topic| topic.partitions.keys().map(|&index| Partition::new(topic.name.as_str(), index)));
    Group {
        id: id.to_owned(),
        tenant: tenant.to_owned(),
        principal,
        partitions: partitions.collect(),
        members,
    }
}

fn targets(owners: BTreeMap<Partition, String>, group: &Group, image: &Image) -> Result<Targets, Error> {
    let mut targets: Targets =
        group.members.iter().map(|member| (member.id.as_str().into(), BTreeSet::new())).collect();
    for (partition, owner) in owners {
        let member = group.members.binary_search_by(|it| it.id.cmp(&owner)).ok().map(|at| &group.members[at]);
        let topic = image.topic(&partition.topic).filter(|topic| topic.partition(partition.index).is_some());
        let Some(topic) = topic.filter(|_| member.is_some_and(|it| it.topics.contains(&partition.topic)))
        else {
            return Err(
                format!("it gave {partition:?} to {owner:?}, which is no member that can have it").into()
            );
        };
        targets
            .entry(owner.as_str().into())
            .or_default()
            .insert(PartitionId { topic: topic.id, index: partition.index });
    }
    Ok(targets)
}
