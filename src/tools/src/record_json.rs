//! The keys, values and headers of records, as JSON shows them.

use base64::prelude::{BASE64_STANDARD, Engine};
use klamm_protocol::batch::Headers;
use serde_json::{Value, json};

/// Bytes that are no text become an object with `base64`.
pub fn field_json(field: Option<&[u8]>) -> Value {
    field.map_or(Value::Null, |bytes| match str::from_utf8(bytes) {
        Ok(text) => text.into(),
        Err(_) => json!({ "base64": BASE64_STANDARD.encode(bytes) }),
    })
}

/// Pairs, since a name may repeat.
pub fn headers_json(headers: Headers) -> Value {
    headers
        .map(|(name, value)| json!([String::from_utf8_lossy(&name), field_json(value.as_deref())]))
        .collect()
}
