//! The calls for ACLs, credentials, delegation tokens and quotas.

mod acls;
mod quotas;
mod sasl;
mod scram;
mod tokens;

use klamm_protocol::messages::*;

use super::Apis;
use super::controller::{Decided, Forwarded};
use super::outcome::outcomes;

pub fn on_broker(apis: Apis) -> Apis {
    on_any(apis)
        .with::<quotas::DescribeClientQuotas>()
        .with::<Forwarded<CreateAclsRequest>>()
        .with::<Forwarded<DeleteAclsRequest>>()
        .with::<Forwarded<AlterClientQuotasRequest>>()
        .with::<Forwarded<AlterUserScramCredentialsRequest>>()
        .with::<tokens::OnBroker<CreateDelegationTokenRequest>>()
        .with::<tokens::OnBroker<RenewDelegationTokenRequest>>()
        .with::<tokens::OnBroker<ExpireDelegationTokenRequest>>()
}

pub fn on_controller(apis: Apis) -> Apis {
    on_any(apis)
        .with::<Decided<CreateAclsRequest>>()
        .with::<Decided<DeleteAclsRequest>>()
        .with::<Decided<AlterClientQuotasRequest>>()
        .with::<Decided<AlterUserScramCredentialsRequest>>()
        .with::<Decided<CreateDelegationTokenRequest>>()
        .with::<Decided<RenewDelegationTokenRequest>>()
        .with::<Decided<ExpireDelegationTokenRequest>>()
}

fn on_any(apis: Apis) -> Apis {
    apis.with::<sasl::SaslHandshake>()
        .with::<sasl::SaslAuthenticate>()
        .with::<acls::DescribeAcls>()
        .with::<scram::DescribeUserScramCredentials>()
        .with::<tokens::DescribeDelegationToken>()
}

outcomes! {
    AlterClientQuotasResponse[entries[code]]
    AlterUserScramCredentialsResponse[results[code]]
    CreateDelegationTokenResponse[code]
    DescribeClientQuotasResponse[code]
    DescribeDelegationTokenResponse[code]
    DescribeUserScramCredentialsResponse[code results[code]]
    ExpireDelegationTokenResponse[code]
    RenewDelegationTokenResponse[code]
}

outcomes! {
    without throttle time:
    SaslAuthenticateResponse[code]
    SaslHandshakeResponse[code]
}
