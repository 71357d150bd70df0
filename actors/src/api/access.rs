//! What the sender of a request may do, and the record of what it was told.

use std::collections::{BTreeSet, HashSet};

use futures_util::future::BoxFuture;
use klamm_config::limits::authorization::ACL_LOADING_PATIENCE;
use klamm_protocol::{ApiError, KafkaError, wire};
use klamm_security::acl::{Ground, JavaAddress, Operation, Question, Resource, ResourceType};
use klamm_security::audit::{Event, SUCCESS, Who};
use klamm_security::opa::Query;
use serde_json::json;
use tokio::time::timeout;

use super::Call;
use crate::extensions::AccessHook;
use crate::extensions::face::{Access, OnFailure};
use crate::security::audit::clipped;
use crate::security::authorizer::Authorizer;
use crate::telemetry::{AUTHORIZER_LOGGER, metric};

/// The names, of those that were asked about, on which an operation is allowed.
pub struct Permitted {
    kind: ResourceType,
    /// `None` is all.
    names: Option<HashSet<String>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Manner {
    /// The client has asked for it.
    Demand,
    /// A denial only hides something from a list, or leads to another question, and is not recorded.
    Probe,
    /// About any resource of the type.
    Any,
}

impl Permitted {
    pub const ALL: Self = Self { kind: ResourceType::Topic, names: None };

    pub fn has(&self, name: &str) -> bool {
        self.names.as_ref().is_none_or(|names| names.contains(name))
    }

    pub fn check(&self, name: &str) -> Result<(), KafkaError> {
        self.has(name).then_some(()).ok_or(self.kind.denial())
    }

    /// For a response that has room for a sentence.
    pub fn check_in_words(&self, name: &str) -> Result<(), ApiError> {
        self.check(name).map_err(|_| denial(self.kind))
    }
}

pub(super) fn denial(kind: ResourceType) -> ApiError {
    let what = kind.name().to_lowercase().replace('_', " ");
    ApiError::new(kind.denial(), format!("The client is not authorized to do that to this {what}."))
}

impl Call {
    /// Whether every question would be granted, and none recorded.
    pub fn is_unrestricted(&self) -> bool {
        matches!(self.node.security.authorizer, Authorizer::None)
            && self.standing.reach.is_all()
            && !self.node.security.audit.watches_topics()
    }

    pub async fn may(&self, operation: Operation, resource: Resource<'_>) -> bool {
        self.is_unrestricted() || self.ask(operation, resource, Manner::Demand).await
    }

    pub async fn require(&self, operation: Operation, resource: Resource<'_>) -> Result<(), ApiError> {
        self.may(operation, resource).await.then_some(()).ok_or_else(|| denial(resource.kind))
    }

    pub async fn may_quietly(&self, operation: Operation, resource: Resource<'_>) -> bool {
        self.is_unrestricted() || self.ask(operation, resource, Manner::Probe).await
    }

    pub async fn may_any(&self, operation: Operation, kind: ResourceType) -> bool {
        self.ask(operation, Resource { kind, name: "" }, Manner::Any).await
    }

    /// Asks once about each name.
    pub fn permitted<'a>(
        &'a self,
        operation: Operation,
        kind: ResourceType,
        names: impl IntoIterator<Item = &'a str>,
    ) -> BoxFuture<'a, Permitted> {
        self.sift(operation, kind, names, Manner::Demand)
    }

    /// Those that it may know of, among names that it has not given itself.
    pub fn visible<'a>(
        &'a self,
        kind: ResourceType,
        names: impl IntoIterator<Item = &'a str>,
    ) -> BoxFuture<'a, Permitted> {
        self.sift(Operation::Describe, kind, names, Manner::Probe)
    }

    /// Whoever may create on the cluster may create any topic.
    pub async fn creatable(&self, names: Vec<&str>) -> Permitted {
        let are_in_reach =
            names.iter().all(|name| self.standing.reach.allows(Operation::Create, Resource::topic(name)));
        match names.is_empty() || are_in_reach && self.may_quietly(Operation::Create, Resource::CLUSTER).await
        {
            true => Permitted::ALL,
            false => self.permitted(Operation::Create, ResourceType::Topic, names).await,
        }
    }

    /// Each bit is the operation of that number.
    pub async fn authorized_operations(&self, resource: Resource<'_>) -> i32 {
        let mut bits = 0;
        for &operation in resource.kind.operations() {
            let question = self.question(operation, resource);
            bits |= i32::from(self.decide(&question, Manner::Probe).await.allows()) << operation as i32;
        }
        bits
    }

    pub fn who(&self) -> Who<'_> {
        Who {
            principal: Some(clipped(self.principal.as_str())),
            address: self.client_address,
            listener: &self.listener,
            client_id: self.client_id.as_deref().map(clipped),
        }
    }

    fn sift<'a>(
        &'a self,
        operation: Operation,
        kind: ResourceType,
        names: impl IntoIterator<Item = &'a str>,
        manner: Manner,
    ) -> BoxFuture<'a, Permitted> {
        let asked = (!self.is_unrestricted()).then(|| BTreeSet::from_iter(names));
        Box::pin(async move {
            let Some(asked) = asked else { return Permitted::ALL };
            let mut names = HashSet::new();
            for name in asked {
                if self.ask(operation, Resource { kind, name }, manner).await {
                    names.insert(name.to_owned());
                }
                tokio::task::coop::consume_budget().await;
            }
            Permitted { kind, names: Some(names) }
        })
    }

    fn question<'a>(&'a self, operation: Operation, resource: Resource<'a>) -> Question<'a> {
        Question { principal: &self.principal, host: self.client_address, operation, resource }
    }

    async fn ask(&self, operation: Operation, resource: Resource<'_>, manner: Manner) -> bool {
        let question = self.question(operation, resource);
        let ground = self.decide(&question, manner).await;
        if ground.allows() || manner != Manner::Probe {
            self.record(&question, &ground);
        }
        ground.allows()
    }

    async fn decide<'a>(&self, question: &Question<'a>, manner: Manner) -> Ground<'a> {
        if manner != Manner::Any && self.is_kept_from(question.operation, question.resource) {
            return Ground::denied("a hidden namespace, since the principal is no operator");
        }
        let policy = match &self.node.security.authorizer {
            _ if self.is_own => return Ground::allowed("the node's own request"),
            Authorizer::None => return Ground::allowed("the lack of an authorizer"),
            Authorizer::Acls(policy) | Authorizer::Opa(policy, _) | Authorizer::Extension(policy, _)
                if policy.is_super_user(question.principal) =>
            {
                return Ground::SuperUser;
            }
            Authorizer::Opa(_, agent) => {
                return Box::pin(async { agent.decide(&self.query(question, manner)).await }).await;
            }
            Authorizer::Extension(_, hook) => {
                return Box::pin(self.ask_extension(hook, question, manner)).await;
            }
            Authorizer::Acls(policy) => policy,
        };
        let mut image = self.node.image();
        if image.features().metadata_version().is_none() {
            if Box::pin(timeout(ACL_LOADING_PATIENCE, self.node.loaded())).await.is_err() {
                return Ground::denied(
                    "ACLs that have not loaded yet. The nodes' own principal must be in super.users",
                );
            }
            image = self.node.image();
        }
        if manner == Manner::Any {
            policy.decide_for_any(image.acls(), question)
        } else {
            policy.decide(image.acls(), question)
        }
    }

    async fn ask_extension(
        &self,
        hook: &AccessHook,
        question: &Question<'_>,
        manner: Manner,
    ) -> Ground<'static> {
        let ((caller, tenant), Question { operation, resource, .. }) = (self.caller(), question);
        let access = || Access {
            caller,
            operation: operation.name(),
            resource_type: resource.kind.name(),
            resource: (manner != Manner::Any).then(|| resource.name.to_owned()),
        };
        match hook.ask(&self.node.meters, tenant, access).await {
            Some(allows) => Ground::Other { allows, reason: "the decision of an extension" },
            None => Ground::Other {
                allows: hook.on_failure == OnFailure::Open,
                reason: "the lack of an answer from an extension",
            },
        }
    }

    fn query<'a>(&'a self, question: &Question<'a>, manner: Manner) -> Query<'a> {
        Query {
            question: *question,
            is_for_any: manner == Manner::Any,
            logs_denial: manner != Manner::Probe,
            listener: &self.listener,
            protocol: self.protocol.name(),
            ends: self.ends,
            software: self.software.get().map_or(("unknown", "unknown"), |(name, version)| (name, version)),
            client_id: self.client_id.as_deref(),
            correlation_id: self.correlation_id,
            api: (self.key, self.version),
            header_version: wire::request_header_version(self.key, self.version),
        }
    }

    fn record(&self, question: &Question, ground: &Ground) {
        let (Question { operation, resource, .. }, audit) = (*question, &self.node.security.audit);
        let (api, name) = (wire::api_name(self.key).unwrap_or_default(), clipped(resource.name));
        // Kafka's sentence, which people search their logs for.
        let sentence = |verdict| {
            let (principal, host) = (clipped(self.principal.as_str()), JavaAddress(self.client_address));
            let (operation, kind) = (operation.name(), resource.kind.title());
            let text = format!(
                "Principal = {principal} is {verdict} operation = {operation} from host = {host} on resource = {kind}:LITERAL:{name} for request = {api} based on {ground}"
            );
            text.escape_debug().to_string()
        };
        let event = |event, outcome, detail| {
            let (who, operation, resource_type) = (Some(self.who()), operation.name(), resource.kind.name());
            audit.record(&Event {
                event,
                who,
                action: api,
                operation,
                resource_type,
                resource: name,
                outcome,
                detail,
            });
        };
        if !ground.allows() {
            tracing::info!(target: AUTHORIZER_LOGGER, logger = AUTHORIZER_LOGGER, "{}", sentence("Denied"));
            self.node.meters.labelled(&metric::DENIALS, [resource.kind.name()]).increment(1);
            if audit.is_on() {
                event("denial", "denied", json!({ "based_on": clipped(&ground.to_string()) }));
            }
            return;
        }
        tracing::debug!(target: AUTHORIZER_LOGGER, logger = AUTHORIZER_LOGGER, "{}", sentence("Allowed"));
        if resource.kind == ResourceType::Topic
            && matches!(operation, Operation::Read | Operation::Write)
            && audit.watches(resource.name)
        {
            event("access", SUCCESS, serde_json::Value::Null);
        }
    }
}
