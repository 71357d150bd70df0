//! The calls for delegation tokens. Only a client that has proved who it is, and not with a token, may make them.

use std::marker::PhantomData;
use std::ops::RangeInclusive;
use std::sync::Arc;

use klamm_config::SecurityProtocol;
use klamm_machines::controller::{Operation as _, token_owner};
use klamm_protocol::messages::describe_delegation_token_response::{
    DescribedDelegationToken, DescribedDelegationTokenRenewer,
};
use klamm_protocol::messages::*;
use klamm_protocol::records::metadata::DelegationTokenRecord;
use klamm_protocol::wire::StrBytes;
use klamm_protocol::{ApiError, KafkaError};
use klamm_security::Principal;
use klamm_security::acl::{Operation, Resource};
use klamm_security::tokens::{TokenKey, concerns};

use crate::api::controller::{Forwarded, Served, commit};
use crate::api::{Api, Call, Needs};

const FIRST_VERSION_WITH_REQUESTER: i16 = 3;
const NO_TIME: i64 = -1;

/// Only the broker knows how the client came.
pub struct OnBroker<R>(PhantomData<R>);

pub trait TokenChange: Served {
    fn refuse(&self, call: &Call, error: KafkaError) -> Self::Response;
}

impl<R: TokenChange> Api for OnBroker<R> {
    type Request = R;
    const VERSIONS: RangeInclusive<i16> = Forwarded::<R>::VERSIONS;
    const NEEDS: Needs<R> = Needs::AsTheControllerSays;

    async fn handle(call: &Call, request: R) -> R::Response {
        match check_login(call) {
            Ok(()) => Forwarded::<R>::handle(call, request).await,
            Err(error) => request.refuse(call, error),
        }
    }
}

impl TokenChange for CreateDelegationTokenRequest {
    fn refuse(&self, call: &Call, error: KafkaError) -> Self::Response {
        let response =
            self.refusal(&error.into()).with_issue_timestamp_ms(NO_TIME).with_expiry_timestamp_ms(NO_TIME);
        with_principals(self, call, response.with_max_timestamp_ms(NO_TIME))
    }
}

impl Served for CreateDelegationTokenRequest {
    const ON_CLUSTER: Option<Operation> = None;

    async fn serve(self: Arc<Self>, call: &Call) -> Result<Self::Response, ApiError> {
        let owner = token_owner(&self, &call.principal);
        if let Err(error) = check_login(call) {
            return Ok(self.refuse(call, error));
        }
        if owner != call.principal && !call.may(Operation::CreateTokens, Resource::user(owner.as_str())).await
        {
            return Ok(self.refuse(call, KafkaError::DelegationTokenAuthorizationFailed));
        }
        Ok(with_principals(&self, call, commit(call, self.clone(), None).await?))
    }
}

macro_rules! by_holders {
    ($($request:ident)*) => {$(
        impl TokenChange for $request {
            fn refuse(&self, _: &Call, error: KafkaError) -> Self::Response {
                self.refusal(&error.into()).with_expiry_timestamp_ms(NO_TIME)
            }
        }

        impl Served for $request {
            /// The machine checks that the sender is the token's owner or one of its renewers.
            const ON_CLUSTER: Option<Operation> = None;

            async fn serve(self: Arc<Self>, call: &Call) -> Result<Self::Response, ApiError> {
                match check_login(call) {
                    Ok(()) => commit(call, self, None).await,
                    Err(error) => Ok(self.refuse(call, error)),
                }
            }
        }
    )*};
}

by_holders!(RenewDelegationTokenRequest ExpireDelegationTokenRequest);

pub struct DescribeDelegationToken;

impl Api for DescribeDelegationToken {
    type Request = DescribeDelegationTokenRequest;
    const VERSIONS: RangeInclusive<i16> = 1..=3;
    const NEEDS: Needs<Self::Request> = Needs::ItemByItem;

    async fn handle(call: &Call, request: Self::Request) -> DescribeDelegationTokenResponse {
        let (mut response, image) = (DescribeDelegationTokenResponse::default(), call.node.image());
        let key = call.node.security.logins.credentials.token_key.as_ref();
        let key = match check_login(call).and(key.ok_or(KafkaError::DelegationTokenAuthDisabled)) {
            Ok(key) => key,
            Err(error) => return response.with_error_code(error.code()),
        };
        let owners: Option<Vec<_>> = request
            .owners
            .map(|all| all.iter().map(|it| Principal::new(&it.principal_type, &it.principal_name)).collect());
        let asked: Vec<_> = image
            .tokens()
            .filter(|token| owners.as_ref().is_none_or(|all| all.iter().any(|it| concerns(token, it))))
            .collect();
        for token in asked {
            if concerns(token, &call.principal)
                || call.may_quietly(Operation::Describe, Resource::token(&token.token_id)).await
                || call.may_quietly(Operation::DescribeTokens, Resource::user(&token.owner)).await
            {
                response.tokens.push(described(token, key, call.version));
            }
        }
        response
    }
}

fn check_login(call: &Call) -> Result<(), KafkaError> {
    let is_proved = match call.protocol {
        _ if call.is_forwarded => true,
        SecurityProtocol::Plaintext => false,
        SecurityProtocol::Ssl => call.principal != Principal::anonymous(),
        SecurityProtocol::SaslPlaintext | SecurityProtocol::SaslSsl => true,
    };
    (is_proved && !call.principal.is_token())
        .then_some(())
        .ok_or(KafkaError::DelegationTokenRequestNotAllowed)
}

fn with_principals(
    request: &CreateDelegationTokenRequest,
    call: &Call,
    mut response: CreateDelegationTokenResponse,
) -> CreateDelegationTokenResponse {
    (response.principal_type, response.principal_name) =
        parts(token_owner(request, &call.principal).as_str());
    if call.version >= FIRST_VERSION_WITH_REQUESTER {
        (response.token_requester_principal_type, response.token_requester_principal_name) =
            parts(call.principal.as_str());
    }
    response
}

fn described(token: &DelegationTokenRecord, key: &TokenKey, version: i16) -> DescribedDelegationToken {
    let renewers = token.renewers.iter().map(|renewer| {
        let (kind, name) = parts(renewer);
        DescribedDelegationTokenRenewer::default().with_principal_type(kind).with_principal_name(name)
    });
    let mut described = DescribedDelegationToken::default()
        .with_issue_timestamp(token.issue_timestamp)
        .with_expiry_timestamp(token.expiration_timestamp)
        .with_max_timestamp(token.max_timestamp)
        .with_token_id(token.token_id.clone())
        .with_hmac(key.hmac(&token.token_id).into())
        .with_renewers(renewers.collect());
    (described.principal_type, described.principal_name) = parts(&token.owner);
    if version >= FIRST_VERSION_WITH_REQUESTER {
        (described.token_requester_principal_type, described.token_requester_principal_name) =
            parts(&token.requester);
    }
    described
}

fn parts(principal: &str) -> (StrBytes, StrBytes) {
    let (kind, name) = principal.split_once(':').unwrap_or(("", principal));
    (kind.to_owned().into(), name.to_owned().into())
}
