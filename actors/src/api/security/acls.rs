//! DescribeAcls, and the controller's part in CreateAcls and DeleteAcls.

use std::ops::RangeInclusive;
use std::sync::Arc;

use klamm_machines::controller::describe_filter;
use klamm_protocol::messages::describe_acls_response::{AclDescription, DescribeAclsResource};
use klamm_protocol::messages::{
    CreateAclsRequest, DeleteAclsRequest, DescribeAclsRequest, DescribeAclsResponse,
};
use klamm_protocol::{ApiError, KafkaError};
use klamm_security::acl::{Acl, Operation};

use crate::api::catching_up::await_image;
use crate::api::controller::{Served, commit};
use crate::api::outcome::refusal;
use crate::api::{Api, Call, Needs};

pub struct DescribeAcls;

impl Api for DescribeAcls {
    type Request = DescribeAclsRequest;
    const VERSIONS: RangeInclusive<i16> = 1..=3;
    const NEEDS: Needs<Self::Request> = Needs::Cluster(Operation::Describe, |_, _, denial| refusal(denial));

    async fn handle(call: &Call, request: DescribeAclsRequest) -> DescribeAclsResponse {
        let (image, filter) = (call.node.image(), describe_filter(&request));
        if let Err(error) = check_has_acls(call).and_then(|()| filter.check()) {
            return refusal(error);
        }
        let mut found: Vec<_> = image
            .acls()
            .candidates(&filter)
            .map(|(_, acl)| acl)
            .filter(|acl| filter.matches(acl) && call.standing.reach.covers(acl))
            .collect();
        found.dedup();
        let is_same = |a: &&Acl, b: &&Acl| {
            (a.resource_type, &a.resource_name, a.pattern_type)
                == (b.resource_type, &b.resource_name, b.pattern_type)
        };
        DescribeAclsResponse::default().with_resources(found.chunk_by(is_same).map(resource).collect())
    }
}

macro_rules! changes {
    ($($request:ident)*) => {$(
        impl Served for $request {
            const ON_CLUSTER: Option<Operation> = Some(Operation::Alter);

            async fn serve(self: Arc<Self>, call: &Call) -> Result<Self::Response, ApiError> {
                check_has_acls(call)?;
                let response = commit(call, self, None).await?;
                await_own_image(call).await;
                Ok(response)
            }
        }
    )*};
}

changes!(CreateAclsRequest DeleteAclsRequest);

/// So that the client's next request is judged by what it has just changed.
async fn await_own_image(call: &Call) {
    if let Some(committed) = call.node.quorum.raft.progress().await.ok().and_then(|it| it.high_watermark) {
        await_image(&call.node, |image| image.offset().next() >= committed).await;
    }
}

fn check_has_acls(call: &Call) -> Result<(), ApiError> {
    let why = "This node does not have the StandardAuthorizer, so there are no ACLs.";
    call.node
        .security
        .authorizer
        .has_acls()
        .then_some(())
        .ok_or_else(|| ApiError::new(KafkaError::SecurityDisabled, why))
}

fn resource(acls: &[&Acl]) -> DescribeAclsResource {
    let described = acls.iter().map(|acl| {
        AclDescription::default()
            .with_principal(acl.principal.to_string().into())
            .with_host(acl.host.to_string().into())
            .with_operation(acl.operation)
            .with_permission_type(acl.permission)
    });
    DescribeAclsResource::default()
        .with_resource_type(acls[0].resource_type)
        .with_resource_name(acls[0].resource_name.to_string().into())
        .with_pattern_type(acls[0].pattern_type)
        .with_acls(described.collect())
}
