//! Takes out of a request the changes to topics that an extension refuses.

use std::collections::BTreeMap;

use klamm_config::{Edit, ResourceKind, broker};
use klamm_machines::controller::Operation;
use klamm_protocol::messages::{
    AlterConfigsRequest, CreatePartitionsRequest, CreateTopicsRequest, IncrementalAlterConfigsRequest,
    alter_configs_request, create_partitions_request, create_topics_request,
    incremental_alter_configs_request,
};
use klamm_protocol::wire::StrBytes;

use crate::Node;
use crate::api::Call;
use crate::extensions::check_topic;
use crate::extensions::face::Change;

/// A request whose items may each change a topic.
pub(super) trait Judged: Operation<Response: Send> + Default + Send {
    type Item: Send;

    fn items(&mut self) -> &mut Vec<Self::Item>;
    /// The topic and its change, unless the item is about something else.
    fn change<'a>(item: &'a Self::Item, node: &Node) -> Option<(&'a str, Change)>;
}

/// Gives one response for each item that it has taken out.
pub(super) async fn take_refused<R: Judged>(call: &Call, request: &mut R) -> Vec<R::Response> {
    let mut refusals = Vec::new();
    if call.node.extensions.topic_hooks.is_empty() {
        return refusals;
    }
    for item in std::mem::take(request.items()) {
        let verdict = match R::change(&item, &call.node) {
            Some((topic, change)) => check_topic(&call.node, call.caller(), topic, change).await,
            None => Ok(()),
        };
        match verdict {
            Ok(()) => request.items().push(item),
            Err(refusal) => {
                let mut alone = R::default();
                alone.items().push(item);
                refusals.push(alone.refusal(&refusal));
            }
        }
    }
    refusals
}

impl Judged for CreateTopicsRequest {
    type Item = create_topics_request::CreatableTopic;

    fn items(&mut self) -> &mut Vec<Self::Item> {
        &mut self.topics
    }

    fn change<'a>(topic: &'a Self::Item, node: &Node) -> Option<(&'a str, Change)> {
        let stated_or = |count, default| if count == -1 { node.settings().get(default) } else { count };
        let (partitions, replicas) = match topic.assignments.first() {
            Some(first) => (topic.assignments.len() as i32, first.broker_ids.len() as i32),
            None => (
                stated_or(topic.num_partitions, &broker::NUM_PARTITIONS),
                stated_or(topic.replication_factor.into(), &broker::DEFAULT_REPLICATION_FACTOR),
            ),
        };
        let settings = listed(topic.configs.iter().map(|it| (&it.name, &it.value)));
        Some((&topic.name, Change::Create { partitions, replicas, settings }))
    }
}

impl Judged for CreatePartitionsRequest {
    type Item = create_partitions_request::CreatePartitionsTopic;

    fn items(&mut self) -> &mut Vec<Self::Item> {
        &mut self.topics
    }

    fn change<'a>(topic: &'a Self::Item, _: &Node) -> Option<(&'a str, Change)> {
        Some((&topic.name, Change::Grow { partitions: topic.count }))
    }
}

impl Judged for AlterConfigsRequest {
    type Item = alter_configs_request::AlterConfigsResource;

    fn items(&mut self) -> &mut Vec<Self::Item> {
        &mut self.resources
    }

    fn change<'a>(resource: &'a Self::Item, _: &Node) -> Option<(&'a str, Change)> {
        let settings = listed(resource.configs.iter().map(|it| (&it.name, &it.value)));
        (resource.resource_type == ResourceKind::Topic.code())
            .then_some((&resource.resource_name, Change::Configure { settings }))
    }
}

impl Judged for IncrementalAlterConfigsRequest {
    type Item = incremental_alter_configs_request::AlterConfigsResource;

    fn items(&mut self) -> &mut Vec<Self::Item> {
        &mut self.resources
    }

    fn change<'a>(resource: &'a Self::Item, node: &Node) -> Option<(&'a str, Change)> {
        let name = Some(resource.resource_name.as_str())
            .filter(|_| resource.resource_type == ResourceKind::Topic.code())?;
        let current = node.image().topic_overrides(name);
        let mut settings: BTreeMap<_, _> =
            current.iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
        for config in &resource.configs {
            // The controller refuses an edit that makes no sense, or takes a missing value for a deletion.
            let edit = Edit::from_wire(&config.name, config.config_operation, config.value.as_deref());
            match edit
                .and_then(|edit| edit.apply(ResourceKind::Topic, &config.name, current.get(&config.name)))
            {
                Ok(Some(value)) => settings.insert(config.name.to_string(), value),
                Ok(None) | Err(_) => settings.remove(config.name.as_str()),
            };
        }
        Some((name, Change::Configure { settings }))
    }
}

/// The last of several values for one key counts, as it does for the controller.
fn listed<'a>(
    configs: impl Iterator<Item = (&'a StrBytes, &'a Option<StrBytes>)>,
) -> BTreeMap<String, String> {
    let last: BTreeMap<_, _> = configs.collect();
    last.into_iter().filter_map(|(key, value)| Some((key.to_string(), value.as_ref()?.to_string()))).collect()
}
