//! Creates and deletes ACLs.

use klamm_config::quoted;
use klamm_protocol::messages::create_acls_request::AclCreation;
use klamm_protocol::messages::create_acls_response::AclCreationResult;
use klamm_protocol::messages::delete_acls_request::DeleteAclsFilter;
use klamm_protocol::messages::delete_acls_response::{DeleteAclsFilterResult, DeleteAclsMatchingAcl};
use klamm_protocol::messages::{
    CreateAclsRequest, CreateAclsResponse, DeleteAclsRequest, DeleteAclsResponse, DescribeAclsRequest,
};
use klamm_protocol::records::metadata::RemoveAccessControlEntryRecord;
use klamm_protocol::{ApiError, KafkaError};
use klamm_security::acl::{Acl, Filter, Hosts, Resource, ResourceType};

use super::answers::{code_and_message, invalid};
use super::{Draft, Operation, text};

/// The two requests name the fields of a filter alike.
macro_rules! filter {
    ($from:expr) => {
        Filter {
            resource_type: $from.resource_type_filter,
            resource_name: $from.resource_name_filter.as_deref(),
            pattern_type: $from.pattern_type_filter,
            principal: $from.principal_filter.as_deref(),
            host: $from.host_filter.as_deref(),
            operation: $from.operation,
            permission: $from.permission_type,
        }
    };
}

pub fn describe_filter(request: &DescribeAclsRequest) -> Filter<'_> {
    filter!(request)
}

impl Operation for CreateAclsRequest {
    const ATOMIC: bool = true;

    fn decide(&self, _version: i16, draft: &mut Draft) -> Result<CreateAclsResponse, ApiError> {
        let mut results = Vec::new();
        for creation in &self.creations {
            let checked = check(draft, creation);
            if let Some(acl) = checked.as_ref().ok().filter(|acl| !draft.image.acls().contains(acl)) {
                draft.check_room(1)?;
                let id = loop {
                    if let Some(id) = Some(draft.new_uuid()).filter(|&id| !draft.image.acls().has_id(id)) {
                        break id;
                    }
                };
                if Hosts::parse(&acl.host).is_none() {
                    let host = quoted(&acl.host);
                    draft.warn(format!("an ACL for the host {host} covers nobody: write *, a range, or an address with all its groups"));
                }
                draft.write(acl.to_record(id));
            }
            results.push(created(checked.as_ref().map(drop)));
        }
        Ok(CreateAclsResponse::default().with_results(results))
    }

    fn refusal(&self, error: &ApiError) -> CreateAclsResponse {
        CreateAclsResponse::default().with_results(vec![created(Err(error)); self.creations.len()])
    }
}

impl Operation for DeleteAclsRequest {
    const ATOMIC: bool = true;

    fn decide(&self, _version: i16, draft: &mut Draft) -> Result<DeleteAclsResponse, ApiError> {
        let mut listed = 0;
        let results = self.filters.iter().map(|filter| delete(draft, filter, &mut listed));
        Ok(DeleteAclsResponse::default().with_filter_results(results.collect::<Result<_, _>>()?))
    }

    fn refusal(&self, error: &ApiError) -> DeleteAclsResponse {
        DeleteAclsResponse::default().with_filter_results(vec![deleted(Err(error)); self.filters.len()])
    }
}

fn check(draft: &Draft, creation: &AclCreation) -> Result<Acl, ApiError> {
    let acl = Acl {
        resource_type: creation.resource_type,
        resource_name: creation.resource_name.as_str().into(),
        pattern_type: creation.resource_pattern_type,
        principal: creation.principal.as_str().into(),
        host: creation.host.as_str().into(),
        operation: creation.operation,
        permission: creation.permission_type,
    };
    if !draft.asked.reach.covers(&acl) {
        let why = "Only an operator may write an ACL that reaches into a hidden namespace, or out of one.";
        return Err(ApiError::new(KafkaError::ClusterAuthorizationFailed, why));
    }
    let is_range = acl.host.contains('/');
    let fault = if let Some((what, code)) = acl.unknown_code() {
        format!("An ACL cannot have the {what} {code}.")
    } else if acl.resource_type == ResourceType::Cluster as i8
        && *acl.resource_name != *Resource::CLUSTER.name
    {
        format!("The cluster's name is always {}.", Resource::CLUSTER.name)
    } else if acl.resource_name.is_empty() || acl.host.is_empty() {
        "An ACL needs a resource's name and a host. * stands for all.".to_owned()
    } else if !acl.principal.contains(':') {
        format!("The principal {} lacks its type. Write User:NAME.", quoted(&acl.principal))
    } else if is_range && !draft.metadata_version().has_networks_in_acls() {
        return Err(ApiError::new(
            KafkaError::UnsupportedVersion,
            "A range of addresses needs metadata.version 4.4-IV1.",
        ));
    } else if is_range && Hosts::parse(&acl.host).is_none() {
        format!("{} is not a range of addresses, such as 10.0.0.0/8.", quoted(&acl.host))
    } else {
        return Ok(acl);
    };
    Err(invalid(fault))
}

/// An ACL that several filters match is listed under each, and counts as often towards the limit.
fn delete(
    draft: &mut Draft,
    asked: &DeleteAclsFilter,
    listed: &mut usize,
) -> Result<DeleteAclsFilterResult, ApiError> {
    let (filter, mut matching) = (filter!(asked), Vec::new());
    if let Err(error) = filter.check() {
        return Ok(deleted(Err(&error)));
    }
    let reach = draft.asked.reach.clone();
    for (id, acl) in
        draft.before().acls().candidates(&filter).filter(|(_, acl)| filter.matches(acl) && reach.covers(acl))
    {
        if draft.image.acls().has_id(id) {
            draft.write(RemoveAccessControlEntryRecord { id });
        } else {
            *listed += 1;
        }
        draft.check_room(*listed).map_err(|it| ApiError { error: KafkaError::InvalidRequest, ..it })?;
        matching.push(
            DeleteAclsMatchingAcl::default()
                .with_error_message(None)
                .with_resource_type(acl.resource_type)
                .with_resource_name(text(&acl.resource_name))
                .with_pattern_type(acl.pattern_type)
                .with_principal(text(&acl.principal))
                .with_host(text(&acl.host))
                .with_operation(acl.operation)
                .with_permission_type(acl.permission),
        );
    }
    Ok(deleted(Ok(())).with_matching_acls(matching))
}

fn created(outcome: Result<(), &ApiError>) -> AclCreationResult {
    let (code, message) = code_and_message(outcome);
    AclCreationResult::default().with_error_code(code).with_error_message(message)
}

fn deleted(outcome: Result<(), &ApiError>) -> DeleteAclsFilterResult {
    let (code, message) = code_and_message(outcome);
    DeleteAclsFilterResult::default().with_error_code(code).with_error_message(message)
}
