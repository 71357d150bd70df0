//! What the operations share in refusing a request, or one item of it.

use std::collections::BTreeSet;

use klamm_protocol::wire::StrBytes;
use klamm_protocol::{ApiError, KafkaError};

use super::text;

/// The items that a request lists more than once.
pub(super) fn repeated<T: Ord + Copy>(items: impl Iterator<Item = T>) -> BTreeSet<T> {
    let mut seen = BTreeSet::new();
    items.filter(|&item| !seen.insert(item)).collect()
}

pub(super) fn listed_twice() -> ApiError {
    invalid("The request lists this topic more than once.")
}

pub(super) fn invalid(message: impl Into<String>) -> ApiError {
    ApiError::new(KafkaError::InvalidRequest, message)
}

/// An outcome as the error code and the message that a response has for it.
pub(super) fn code_and_message<T>(outcome: Result<T, &ApiError>) -> (i16, Option<StrBytes>) {
    outcome.map_or_else(
        |error| (error.code(), error.message.as_ref().map(|message| bounded(message))),
        |_| (0, None),
    )
}

/// A message may quote a client's text, which alone can fill the longest string of the protocol.
fn bounded(message: &str) -> StrBytes {
    text(&message[..message.floor_char_boundary(i16::MAX as usize)])
}
