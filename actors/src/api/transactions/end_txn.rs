//! EndTxn: commits or aborts. It is answered once the decision is stored, and the markers follow.

use std::ops::RangeInclusive;

use klamm_machines::transaction::{Answer, Protocol, Request};
use klamm_protocol::messages::{EndTxnRequest, EndTxnResponse};
use klamm_security::acl::Operation;

use super::{FIRST_VERSION_WITH_FENCED, ask, producer};
use crate::api::needs::with_code;
use crate::api::outcome::code;
use crate::api::{Api, Call, Needs};

const FIRST_RAISING_VERSION: i16 = 5;

pub struct EndTxn;

impl Api for EndTxn {
    type Request = EndTxnRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=5;
    const NEEDS: Needs<Self::Request> = Needs::TransactionalId(
        Operation::Write,
        |request| &request.transactional_id,
        with_code!(EndTxnResponse),
    );

    async fn handle(call: &Call, request: EndTxnRequest) -> EndTxnResponse {
        let end = Request::End {
            producer: producer(request.producer_id.0, request.producer_epoch),
            commits: request.committed,
            protocol: if call.version >= FIRST_RAISING_VERSION {
                Protocol::Raising
            } else {
                Protocol::Classic
            },
        };
        match ask(call, &request.transactional_id, end, FIRST_VERSION_WITH_FENCED).await {
            Ok(Answer::Producer(next)) => {
                EndTxnResponse::default().with_producer_id(next.id.0.into()).with_producer_epoch(next.epoch.0)
            }
            reply => EndTxnResponse::default().with_error_code(code(&reply)),
        }
    }
}
