//! The errors that travel in responses.

pub use kafka_protocol::ResponseError as KafkaError;

/// An error code with the sentence that explains it, for responses that have room for one.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{error}: {}", message.as_deref().unwrap_or("no detail"))]
pub struct ApiError {
    pub error: KafkaError,
    pub message: Option<String>,
}

impl ApiError {
    pub fn new(error: KafkaError, message: impl Into<String>) -> Self {
        Self { error, message: Some(message.into()) }
    }

    pub fn code(&self) -> i16 {
        self.error.code()
    }
}

impl From<KafkaError> for ApiError {
    fn from(error: KafkaError) -> Self {
        Self { error, message: None }
    }
}
