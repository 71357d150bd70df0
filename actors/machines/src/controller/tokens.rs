//! Issues, renews and ends delegation tokens.

use klamm_config::broker;
use klamm_config::limits::authorization::MAX_TOKENS_SWEPT;
use klamm_protocol::messages::{
    CreateDelegationTokenRequest, CreateDelegationTokenResponse, ExpireDelegationTokenRequest,
    ExpireDelegationTokenResponse, RenewDelegationTokenRequest, RenewDelegationTokenResponse,
};
use klamm_protocol::records::metadata::{DelegationTokenRecord, RemoveDelegationTokenRecord};
use klamm_protocol::{ApiError, KafkaError};
use klamm_security::Principal;
use klamm_security::tokens::{TokenKey, end_ms, may_renew};

use super::{Draft, Operation, text};

/// A record holds a principal as one string, and no string is longer than this.
const MAX_PRINCIPAL_BYTES: usize = i16::MAX as usize;

pub fn token_owner(request: &CreateDelegationTokenRequest, requester: &Principal) -> Principal {
    match request.owner_principal_name.as_deref().filter(|name| !name.is_empty()) {
        Some(name) => Principal::new(request.owner_principal_type.as_deref().unwrap_or_default(), name),
        None => requester.clone(),
    }
}

impl Operation for CreateDelegationTokenRequest {
    const ATOMIC: bool = true;

    fn decide(&self, _version: i16, draft: &mut Draft) -> Result<Self::Response, ApiError> {
        let (key, requester) = (key(draft)?, draft.asked.principal.clone());
        let owner = token_owner(self, &requester);
        let renewers: Vec<_> =
            self.renewers.iter().map(|it| Principal::new(&it.principal_type, &it.principal_name)).collect();
        // Its holder logs in as a user, so an owner of another type would become the user of that name.
        if renewers.iter().chain([&owner]).any(|it| !it.is_user()) {
            return Err(KafkaError::InvalidPrincipalType.into());
        }
        if renewers.iter().chain([&owner, &requester]).any(|it| it.as_str().len() > MAX_PRINCIPAL_BYTES) {
            return Err(KafkaError::InvalidRequest.into());
        }
        let max_timestamp =
            after(draft, draft.settings.get(&broker::DELEGATION_TOKEN_MAX_LIFETIME_MS), self.max_lifetime_ms);
        let token = DelegationTokenRecord {
            owner: text(&owner),
            requester: text(&requester),
            renewers: renewers.iter().map(text).collect(),
            issue_timestamp: draft.wall_ms,
            max_timestamp,
            expiration_timestamp: renewed_until(draft, 0).min(max_timestamp),
            // Kafka writes it as it does a topic's id.
            token_id: text(draft.new_topic_id()),
        };
        draft.write(token.clone());
        Ok(CreateDelegationTokenResponse::default()
            .with_principal_type(text(owner.kind()))
            .with_principal_name(text(owner.name()))
            .with_issue_timestamp_ms(token.issue_timestamp)
            .with_expiry_timestamp_ms(token.expiration_timestamp)
            .with_max_timestamp_ms(max_timestamp)
            .with_hmac(key.hmac(&token.token_id).into())
            .with_token_id(token.token_id))
    }

    fn refusal(&self, error: &ApiError) -> Self::Response {
        CreateDelegationTokenResponse::default().with_error_code(error.code())
    }
}

impl Operation for RenewDelegationTokenRequest {
    const ATOMIC: bool = true;

    fn decide(&self, _version: i16, draft: &mut Draft) -> Result<Self::Response, ApiError> {
        let (token, until_ms) = (find(draft, &self.hmac)?, renewed_until(draft, self.renew_period_ms));
        Ok(RenewDelegationTokenResponse::default()
            .with_expiry_timestamp_ms(keep_until(draft, token, until_ms)?))
    }

    fn refusal(&self, error: &ApiError) -> Self::Response {
        RenewDelegationTokenResponse::default().with_error_code(error.code())
    }
}

impl Operation for ExpireDelegationTokenRequest {
    const ATOMIC: bool = true;

    fn decide(&self, _version: i16, draft: &mut Draft) -> Result<Self::Response, ApiError> {
        let (token, mut until_ms) = (find(draft, &self.hmac)?, draft.wall_ms);
        match self.expiry_time_period_ms {
            ..0 => draft.write(RemoveDelegationTokenRecord { token_id: token.token_id }),
            period_ms => until_ms = keep_until(draft, token, until_ms.saturating_add(period_ms))?,
        }
        Ok(ExpireDelegationTokenResponse::default().with_expiry_timestamp_ms(until_ms))
    }

    fn refusal(&self, error: &ApiError) -> Self::Response {
        ExpireDelegationTokenResponse::default().with_error_code(error.code())
    }
}

/// Removes those that have expired, and says whether there may be more.
pub(super) fn sweep(draft: &mut Draft) -> bool {
    let (now_ms, mut removed) = (draft.wall_ms, 0);
    for token in draft.before().tokens().filter(|token| end_ms(token) < now_ms).take(MAX_TOKENS_SWEPT) {
        draft.write(RemoveDelegationTokenRecord { token_id: token.token_id.clone() });
        removed += 1;
    }
    removed == MAX_TOKENS_SWEPT
}

fn key(draft: &Draft) -> Result<TokenKey, KafkaError> {
    TokenKey::of(draft.settings).ok_or(KafkaError::DelegationTokenAuthDisabled)
}

fn find(draft: &Draft, hmac: &[u8]) -> Result<DelegationTokenRecord, KafkaError> {
    let key = key(draft)?;
    let token = draft
        .image
        .tokens()
        .find(|it| key.matches(&it.token_id, hmac))
        .ok_or(KafkaError::DelegationTokenNotFound)?;
    may_renew(token, &draft.asked.principal)
        .then(|| token.clone())
        .ok_or(KafkaError::DelegationTokenOwnerMismatch)
}

fn keep_until(draft: &mut Draft, token: DelegationTokenRecord, until_ms: i64) -> Result<i64, KafkaError> {
    if end_ms(&token) < draft.wall_ms {
        return Err(KafkaError::DelegationTokenExpired);
    }
    let expiration_timestamp = until_ms.min(token.max_timestamp);
    draft.write(DelegationTokenRecord { expiration_timestamp, ..token });
    Ok(expiration_timestamp)
}

fn renewed_until(draft: &Draft, asked_ms: i64) -> i64 {
    after(draft, draft.settings.get(&broker::DELEGATION_TOKEN_EXPIRY_TIME_MS), asked_ms)
}

/// A client may ask for less than the longest time, and for that with a number that is not positive.
fn after(draft: &Draft, longest_ms: i64, asked_ms: i64) -> i64 {
    draft.wall_ms.saturating_add(if asked_ms > 0 { asked_ms.min(longest_ms) } else { longest_ms })
}
