//! The ACL calls, as a node without an authorizer answers them.

use std::ops::RangeInclusive;

use klamm_protocol::KafkaError;
use klamm_protocol::messages::create_acls_response::AclCreationResult;
use klamm_protocol::messages::delete_acls_response::DeleteAclsFilterResult;
use klamm_protocol::messages::{
    CreateAclsRequest, CreateAclsResponse, DeleteAclsRequest, DeleteAclsResponse, DescribeAclsRequest,
    DescribeAclsResponse,
};

use super::{Api, Call};

const NO_AUTHORIZER: &str = "This node has no authorizer, so there are no ACLs.";

pub struct CreateAcls;
pub struct DescribeAcls;
pub struct DeleteAcls;

impl Api for CreateAcls {
    type Request = CreateAclsRequest;
    const VERSIONS: RangeInclusive<i16> = 1..=3;

    async fn handle(_: &Call, request: CreateAclsRequest) -> CreateAclsResponse {
        let refusal = AclCreationResult::default()
            .with_error_code(KafkaError::SecurityDisabled.code())
            .with_error_message(Some(NO_AUTHORIZER.into()));
        CreateAclsResponse::default().with_results(vec![refusal; request.creations.len()])
    }
}

impl Api for DescribeAcls {
    type Request = DescribeAclsRequest;
    const VERSIONS: RangeInclusive<i16> = 1..=3;

    async fn handle(_: &Call, _: DescribeAclsRequest) -> DescribeAclsResponse {
        DescribeAclsResponse::default()
            .with_error_code(KafkaError::SecurityDisabled.code())
            .with_error_message(Some(NO_AUTHORIZER.into()))
    }
}

impl Api for DeleteAcls {
    type Request = DeleteAclsRequest;
    const VERSIONS: RangeInclusive<i16> = 1..=3;

    async fn handle(_: &Call, request: DeleteAclsRequest) -> DeleteAclsResponse {
        let refusal = DeleteAclsFilterResult::default()
            .with_error_code(KafkaError::SecurityDisabled.code())
            .with_error_message(Some(NO_AUTHORIZER.into()));
        DeleteAclsResponse::default().with_filter_results(vec![refusal; request.filters.len()])
    }
}
