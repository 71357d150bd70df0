//! Refusing a request that is wrong whatever the group's state.

use klamm_protocol::{ApiError, KafkaError};

pub fn invalid(message: impl Into<String>) -> ApiError {
    ApiError::new(KafkaError::InvalidRequest, message)
}

/// Refuses a request with the first of these faults that it has.
pub fn check(faults: &[(bool, &str)]) -> Result<(), ApiError> {
    faults.iter().find(|(applies, _)| *applies).map_or(Ok(()), |(_, fault)| Err(invalid(*fault)))
}

pub fn is_blank(text: Option<&str>) -> bool {
    text.is_some_and(|text| text.trim().is_empty())
}
