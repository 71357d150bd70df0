//! SaslHandshake and SaslAuthenticate where no login is under way. A connection conducts its logins itself.

use std::ops::RangeInclusive;

use klamm_protocol::KafkaError;
use klamm_protocol::messages::{
    SaslAuthenticateRequest, SaslAuthenticateResponse, SaslHandshakeRequest, SaslHandshakeResponse,
};

use crate::api::{Api, Call, Needs};

pub struct SaslHandshake;
pub struct SaslAuthenticate;

impl Api for SaslHandshake {
    type Request = SaslHandshakeRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=1;
    const NEEDS: Needs<Self::Request> = Needs::Nothing;

    async fn handle(_: &Call, _: SaslHandshakeRequest) -> SaslHandshakeResponse {
        SaslHandshakeResponse::default().with_error_code(KafkaError::IllegalSaslState.code())
    }
}

impl Api for SaslAuthenticate {
    type Request = SaslAuthenticateRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=2;
    const NEEDS: Needs<Self::Request> = Needs::Nothing;

    async fn handle(call: &Call, _: SaslAuthenticateRequest) -> SaslAuthenticateResponse {
        let message = if call.protocol.has_sasl() {
            "The client has already logged in."
        } else {
            "This listener does not have SASL."
        };
        SaslAuthenticateResponse::default()
            .with_error_code(KafkaError::IllegalSaslState.code())
            .with_error_message(Some(message.into()))
    }
}
