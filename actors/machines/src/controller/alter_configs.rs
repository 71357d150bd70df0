//! Changes the dynamic settings of topics, brokers, groups and metrics subscriptions.

use std::collections::{BTreeMap, BTreeSet};

use klamm_config::{KLAMM_PREFIX, ResourceKind, topic};
use klamm_protocol::messages::{
    AlterConfigsRequest, AlterConfigsResponse, IncrementalAlterConfigsRequest,
    IncrementalAlterConfigsResponse, alter_configs_response, incremental_alter_configs_request,
    incremental_alter_configs_response,
};
use klamm_protocol::{ApiError, KafkaError, NodeId};

use super::answers::{code_and_message, invalid, repeated};
use super::setting_changes::{Change, Edit};
use super::topic_names::{check_topic_name, unknown_topic};
use super::{Draft, Operation};
use crate::image::ResourceType;

/// The answer for one resource. The two responses have a type each for it, with the same fields.
macro_rules! result {
    ($module:ident, $resource:expr, $outcome:expr) => {{
        let (code, message) = code_and_message::<()>($outcome);
        $module::AlterConfigsResourceResponse::default()
            .with_resource_type($resource.resource_type)
            .with_resource_name($resource.resource_name.clone())
            .with_error_code(code)
            .with_error_message(message)
    }};
}

impl Operation for IncrementalAlterConfigsRequest {
    const ATOMIC: bool = true;

    fn decide(&self, _version: i16, draft: &mut Draft) -> Result<Self::Response, ApiError> {
        let mut listed = Listed::new(self.resources.iter().map(|it| (it.resource_type, &*it.resource_name)));
        let mut results = Vec::new();
        for resource in &self.resources {
            let name = &*resource.resource_name;
            let Some(kind) = listed.first_mention(resource.resource_type, name) else { continue };
            let edits = resource.configs.iter().map(|config| Ok((&*config.name, edit(config)?)));
            let change =
                kind.and_then(|kind| check(draft, kind, name, edits.collect::<Result<_, ApiError>>()?));
            let outcome = write(draft, name, change)?;
            results.push(result!(incremental_alter_configs_response, resource, outcome.as_ref().copied()));
        }
        if self.validate_only {
            draft.discard();
        }
        Ok(IncrementalAlterConfigsResponse::default().with_responses(results))
    }

    fn refusal(&self, error: &ApiError) -> Self::Response {
        let results =
            self.resources.iter().map(|it| result!(incremental_alter_configs_response, it, Err(error)));
        IncrementalAlterConfigsResponse::default().with_responses(results.collect())
    }
}

/// The older call, which deletes every key that it does not list.
///
/// A tool that knows only Kafka cannot list Klamm's own keys, so those stay.
impl Operation for AlterConfigsRequest {
    const ATOMIC: bool = true;

    fn decide(&self, _version: i16, draft: &mut Draft) -> Result<Self::Response, ApiError> {
        let mut listed = Listed::new(self.resources.iter().map(|it| (it.resource_type, &*it.resource_name)));
        let mut results = Vec::new();
        for resource in &self.resources {
            let name = &*resource.resource_name;
            let Some(kind) = listed.first_mention(resource.resource_type, name) else { continue };
            let current = draft.image.overrides(ResourceType(resource.resource_type), name);
            let unlisted = current.iter().filter(|(key, _)| !key.starts_with(KLAMM_PREFIX));
            let mut edits: BTreeMap<_, _> = unlisted.map(|(key, _)| (key, Edit::Delete)).collect();
            for config in &resource.configs {
                edits.insert(&config.name, config.value.as_deref().map_or(Edit::Delete, Edit::Set));
            }
            let change = kind.and_then(|kind| check(draft, kind, name, edits));
            let outcome = write(draft, name, change)?;
            results.push(result!(alter_configs_response, resource, outcome.as_ref().copied()));
        }
        if self.validate_only {
            draft.discard();
        }
        Ok(AlterConfigsResponse::default().with_responses(results))
    }

    fn refusal(&self, error: &ApiError) -> Self::Response {
        let results = self.resources.iter().map(|it| result!(alter_configs_response, it, Err(error)));
        AlterConfigsResponse::default().with_responses(results.collect())
    }
}

/// The resources of a request, each of which is answered once.
struct Listed<'a> {
    repeated: BTreeSet<(i8, &'a str)>,
    answered: BTreeSet<(i8, &'a str)>,
}

impl<'a> Listed<'a> {
    fn new(resources: impl Iterator<Item = (i8, &'a str)>) -> Self {
        Self { repeated: repeated(resources), answered: BTreeSet::new() }
    }

    fn first_mention(&mut self, code: i8, name: &'a str) -> Option<Result<ResourceKind, ApiError>> {
        self.answered.insert((code, name)).then(|| match ResourceKind::from_code(code) {
            None => Err(ApiError::new(
                KafkaError::UnsupportedVersion,
                format!("No resource has the type {code}."),
            )),
            Some(_) if self.repeated.contains(&(code, name)) => {
                Err(invalid("The request lists this resource more than once."))
            }
            Some(kind) => Ok(kind),
        })
    }
}

fn edit(config: &incremental_alter_configs_request::AlterableConfig) -> Result<Edit<'_>, ApiError> {
    match (config.config_operation, config.value.as_deref()) {
        (0, Some(value)) => Ok(Edit::Set(value)),
        (0, None) | (1, _) => Ok(Edit::Delete),
        (2, Some(items)) => Ok(Edit::Append(items)),
        (3, Some(items)) => Ok(Edit::Subtract(items)),
        (2 | 3, None) => Err(invalid("Appending and subtracting need a value.")),
        (other, _) => Err(invalid(format!("There is no operation {other} on a setting."))),
    }
}

/// A bad name outranks a bad value, which outranks a resource that does not exist.
fn check<'a>(
    draft: &Draft,
    kind: ResourceKind,
    name: &'a str,
    edits: BTreeMap<&'a str, Edit>,
) -> Result<(ResourceKind, Change<'a>), ApiError> {
    let missing = match (kind, name) {
        (ResourceKind::BrokerLogger, _) => return Err(invalid("Log levels are not kept by the controller.")),
        (ResourceKind::Broker, "") => None,
        (_, "") => return Err(invalid("Only brokers have a default resource. Name the one to change.")),
        (ResourceKind::Broker, _) => {
            let id = name.parse().ok().and_then(NodeId::known);
            let id = id.ok_or_else(|| invalid(format!("{name:?} is not the id of a node.")))?;
            let unknown =
                || ApiError::new(KafkaError::BrokerIdNotRegistered, format!("There is no node {id}."));
            (!is_node(draft, id)).then(unknown)
        }
        (ResourceKind::Topic, _) => {
            check_topic_name(name)?;
            draft.image.topic(name).is_none().then(|| unknown_topic(name))
        }
        (ResourceKind::Group | ResourceKind::ClientMetrics, _) => None,
    };
    let change = Change::check(draft, kind, name, edits)?;
    missing.map_or(Ok((kind, change)), Err)
}

/// The outer error refuses the whole request, and the inner one this resource.
fn write(
    draft: &mut Draft,
    name: &str,
    checked: Result<(ResourceKind, Change), ApiError>,
) -> Result<Result<(), ApiError>, ApiError> {
    let (kind, change) = match checked {
        Ok(checked) => checked,
        Err(refused) => return Ok(Err(refused)),
    };
    draft.check_room(change.record_count())?;
    change.write(draft);
    if change.keys().contains(&topic::UNCLEAN_LEADER_ELECTION_ENABLE.name()) {
        draft.schedule.hasten_unclean_elections(draft.now_ms);
    }
    let owner = if name.is_empty() { "all brokers".to_owned() } else { format!("{kind:?} {name:?}") };
    if change.record_count() > 0 {
        // Values stay out of the log: some are secrets.
        draft.inform(format!("the settings {:?} of {owner} have changed", change.keys()));
    }
    change.caveats().for_each(|caveat| draft.warn(format!("{owner}: {caveat}")));
    Ok(Ok(()))
}

fn is_node(draft: &Draft, id: NodeId) -> bool {
    draft.image.broker(id).is_some()
        || draft.image.controller(id).is_some()
        || draft.settings.voters().iter().any(|voter| voter.id == id)
}
