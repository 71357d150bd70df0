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

/// A code's name in Kafka, such as `OFFSET_OUT_OF_RANGE`.
pub fn error_name(code: i16) -> String {
    let camel = match KafkaError::try_from_code(code) {
        Some(KafkaError::Unknown(_)) | None => return code.to_string(),
        Some(error) => format!("{error:?}"),
    };
    let words =
        camel.chars().flat_map(|letter| letter.is_uppercase().then_some('_').into_iter().chain([letter]));
    words.skip(1).collect::<String>().to_uppercase()
}
