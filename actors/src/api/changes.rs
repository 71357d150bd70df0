//! What the audit trail says of a request that changes something: one event for each thing, with its outcome.
//!
//! The node that the client called records it, and so does the controller, if that is another node.

use std::any::Any;
use std::collections::HashMap;

use bytes::Bytes;
use klamm_config::{ResourceKind, is_shown};
use klamm_protocol::messages::*;
use klamm_protocol::wire::{self, Request};
use klamm_protocol::{TopicId, error_name};
use klamm_security::acl::{self, PatternType, Permission, Resource, ResourceType};
use klamm_security::audit::{Event, SUCCESS};
use klamm_security::sasl::Mechanism;
use klamm_security::sasl::scram::Hash;
use serde_json::{Value, json};

use super::Call;
use super::outcome::{Errors, Outcome};
use crate::security::audit::clipped;

const TOPIC: &str = "TOPIC";

/// Takes a thing's type, its name, the error code and the detail.
type Note<'a> = &'a mut dyn FnMut(&str, &str, i16, Value);

/// Each block is given the request, the response and a [`Note`].
macro_rules! changes {
    ($($request:ident => $describe:expr;)*) => {
        pub fn is_recorded(call: &Call) -> bool {
            call.node.security.audit.is_on() && [$($request::KEY),*].contains(&call.key)
        }

        fn describe(call: &Call, mut body: Bytes, response: &dyn Any, note: Note) -> Option<()> {
            match call.key {
                $($request::KEY => {
                    let describe: fn(&$request, &<$request as Request>::Response, Note) = $describe;
                    describe(&wire::decode(&mut body, call.version).ok()?, response.downcast_ref()?, note);
                })*
                _ => {}
            }
            Some(())
        }
    };
}

/// The two calls that change settings differ only in how an item says what to do.
macro_rules! settings {
    ($operation:expr) => {
        |request, response, note| {
            let codes: HashMap<_, _> = response.responses.iter().map(|it| ((it.resource_type, &it.resource_name), it.error_code)).collect();
            for resource in request.resources.iter().filter(|_| !request.validate_only) {
                let kind = ResourceKind::from_code(resource.resource_type);
                let edits = resource.configs.iter().map(|it| {
                    let value = it.value.as_deref().map(|text| if kind.is_some_and(|kind| is_shown(kind, &it.name)) { clipped(text) } else { "[hidden]" });
                    json!({ "key": clipped(&it.name), "operation": $operation(it), "value": value })
                });
                let code = codes.get(&(resource.resource_type, &resource.resource_name)).copied().unwrap_or(-1);
                note(kind.map_or("UNKNOWN", kind_name), &resource.resource_name, code, json!({ "settings": edits.collect::<Vec<_>>() }));
            }
        }
    };
}

changes! {
    CreateTopicsRequest => |request, response, note| {
        let asked: HashMap<_, _> = request.topics.iter().map(|it| (&it.name, it)).collect();
        for topic in response.topics.iter().filter(|_| !request.validate_only) {
            let detail = asked.get(&topic.name).map(|it| {
                let shown = it.configs.iter().filter(|it| is_shown(ResourceKind::Topic, &it.name));
                let settings: serde_json::Map<_, _> = shown.map(|it| (it.name.to_string(), it.value.as_deref().map(clipped).into())).collect();
                json!({ "partitions": it.num_partitions, "replication_factor": it.replication_factor, "settings": settings })
            });
            note(TOPIC, &topic.name, topic.error_code, detail.unwrap_or_default());
        }
    };
    CreatePartitionsRequest => |request, response, note| {
        let counts: HashMap<_, _> = request.topics.iter().map(|it| (&it.name, it.count)).collect();
        for topic in response.results.iter().filter(|_| !request.validate_only) {
            note(TOPIC, &topic.name, topic.error_code, json!({ "partitions": counts.get(&topic.name) }));
        }
    };
    DeleteTopicsRequest => |_, response, note| {
        for topic in &response.responses {
            let name = topic.name.as_ref().map_or("", |name| name.as_str());
            note(TOPIC, name, topic.error_code, json!({ "id": TopicId(topic.topic_id).to_string() }));
        }
    };
    DeleteRecordsRequest => |_, response, note| {
        for (topic, it) in response.topics.iter().flat_map(|topic| topic.partitions.iter().map(move |it| (topic, it))) {
            note(TOPIC, &topic.name, it.error_code, json!({ "partition": it.partition_index, "start": it.low_watermark }));
        }
    };
    AlterPartitionReassignmentsRequest => |request, response, note| {
        for topic in &request.topics {
            let moves = topic.partitions.iter().map(|it| (it.partition_index.to_string(), it.replicas.iter().flatten().map(|id| id.0).collect()));
            let answers = response.responses.iter().filter(|it| it.name == topic.name).flat_map(|it| &it.partitions);
            let code = answers.map(|it| it.error_code).find(|&code| code != 0).unwrap_or(response.error_code);
            note(TOPIC, &topic.name, code, json!({ "replicas": moves.collect::<serde_json::Map<_, _>>() }));
        }
    };
    AlterConfigsRequest => settings!(|_| "REPLACE");
    IncrementalAlterConfigsRequest => settings!(|it: &incremental_alter_configs_request::AlterableConfig| {
        ["SET", "DELETE", "APPEND", "SUBTRACT"].get(it.config_operation as usize)
    });
    CreateAclsRequest => |request, response, note| {
        for (it, result) in request.creations.iter().zip(&response.results) {
            let detail = acl_detail(it.resource_pattern_type, &it.principal, &it.host, it.operation, it.permission_type);
            note(type_name(it.resource_type), &it.resource_name, result.error_code, detail);
        }
    };
    DeleteAclsRequest => |_, response, note| {
        for result in &response.filter_results {
            if result.error_code != 0 {
                note("", "", result.error_code, Value::Null);
            }
            for it in &result.matching_acls {
                let detail = acl_detail(it.pattern_type, &it.principal, &it.host, it.operation, it.permission_type);
                note(type_name(it.resource_type), &it.resource_name, it.error_code, detail);
            }
        }
    };
    AlterUserScramCredentialsRequest => |request, response, note| {
        let codes: HashMap<_, _> = response.results.iter().map(|it| (&it.user, it.error_code)).collect();
        let removed = request.deletions.iter().map(|it| (&it.name, it.mechanism, "DELETE"));
        for (user, mechanism, operation) in removed.chain(request.upsertions.iter().map(|it| (&it.name, it.mechanism, "SET"))) {
            let mechanism = Hash::from_code(mechanism).map(|hash| Mechanism::Scram(hash).name());
            note("USER", user, codes.get(user).copied().unwrap_or(-1), json!({ "mechanism": mechanism, "operation": operation }));
        }
    };
    CreateDelegationTokenRequest => |_, response, note| {
        let detail = json!({ "owner": clipped(&response.principal_name), "expires_ms": response.expiry_timestamp_ms });
        note("DELEGATION_TOKEN", &response.token_id, response.error_code, detail);
    };
    // These two name their token only by its secret.
    RenewDelegationTokenRequest => |_, it, note| note("DELEGATION_TOKEN", "", it.error_code, json!({ "expires_ms": it.expiry_timestamp_ms }));
    ExpireDelegationTokenRequest => |_, it, note| note("DELEGATION_TOKEN", "", it.error_code, json!({ "expires_ms": it.expiry_timestamp_ms }));
    AlterClientQuotasRequest => |request, response, note| {
        let name = |parts: &mut dyn Iterator<Item = (&str, Option<&str>)>| {
            let mut parts: Vec<_> = parts.map(|(kind, name)| format!("{kind}={}", name.unwrap_or("<default>"))).collect();
            parts.sort();
            parts.join(",")
        };
        let answered = response.entries.iter().map(|it| (name(&mut it.entity.iter().map(|it| (&*it.entity_type, it.entity_name.as_deref()))), it.error_code));
        let codes: HashMap<_, _> = answered.collect();
        for entry in request.entries.iter().filter(|_| !request.validate_only) {
            let name = name(&mut entry.entity.iter().map(|it| (&*it.entity_type, it.entity_name.as_deref())));
            let values = entry.ops.iter().map(|it| (clipped(&it.key).to_owned(), json!((!it.remove).then_some(it.value))));
            note("QUOTA", &name, codes.get(&name).copied().unwrap_or(-1), Value::Object(values.collect()));
        }
    };
    UpdateFeaturesRequest => |request, response, note| {
        for update in request.feature_updates.iter().filter(|_| !request.validate_only) {
            note("FEATURE", &update.feature, response.error_code, json!({ "level": update.max_version_level }));
        }
    };
    ElectLeadersRequest => |request, response, note| on_cluster(response, note, json!({ "unclean": request.election_type == 1 }));
    UnregisterBrokerRequest => |request, response, note| on_cluster(response, note, json!({ "node": request.broker_id.0 }));
    UnregisterControllerRequest => |request, response, note| on_cluster(response, note, json!({ "node": request.controller_id }));
    AddRaftVoterRequest => |request, response, note| on_cluster(response, note, json!({ "node": request.voter_id }));
    RemoveRaftVoterRequest => |request, response, note| on_cluster(response, note, json!({ "node": request.voter_id }));
}

pub fn record(call: &Call, body: Bytes, response: &dyn Any) {
    describe(call, body, response, &mut |resource_type, resource, code, detail| {
        record_one(
            call,
            resource_type,
            resource,
            &if code == 0 { SUCCESS.to_owned() } else { error_name(code) },
            detail,
        );
    });
}

/// For a topic that a client has caused to be created, which this broker then asks for under its own name.
pub fn record_wish(call: &Call, topic: &str) {
    if call.node.security.audit.is_on() {
        record_one(call, TOPIC, topic, "requested", json!({ "automatic": true }));
    }
}

fn record_one(call: &Call, resource_type: &str, resource: &str, outcome: &str, detail: Value) {
    let (who, action, resource) =
        (Some(call.who()), wire::api_name(call.key).unwrap_or_default(), clipped(resource));
    call.node.security.audit.record(&Event {
        event: "change",
        who,
        action,
        operation: "",
        resource_type,
        resource,
        outcome,
        detail,
    });
}

fn on_cluster(response: &impl Outcome, note: Note, detail: Value) {
    note(ResourceType::Cluster.name(), Resource::CLUSTER.name, Errors::first(response), detail);
}

fn acl_detail(pattern: i8, principal: &str, host: &str, operation: i8, permission: i8) -> Value {
    json!({
        "pattern_type": PatternType::from_code(pattern).map(PatternType::name),
        "principal": clipped(principal),
        "host": clipped(host),
        "operation": acl::Operation::from_code(operation).map(acl::Operation::name),
        "permission": Permission::from_code(permission).map(Permission::name),
    })
}

fn type_name(code: i8) -> &'static str {
    ResourceType::from_code(code).map_or("UNKNOWN", ResourceType::name)
}

fn kind_name(kind: ResourceKind) -> &'static str {
    match kind {
        ResourceKind::Topic => TOPIC,
        ResourceKind::Broker => "BROKER",
        ResourceKind::BrokerLogger => "BROKER_LOGGER",
        ResourceKind::ClientMetrics => "CLIENT_METRICS",
        ResourceKind::Group => "GROUP",
    }
}
