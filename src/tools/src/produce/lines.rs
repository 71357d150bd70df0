//! Makes a record of a line of text or of JSON.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde::de::IgnoredAny;

pub(super) type Field = Option<Vec<u8>>;

pub(super) struct Record {
    pub key: Field,
    pub value: Field,
    pub headers: Vec<(String, Field)>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    #[serde(rename = "topic")]
    _topic: Option<IgnoredAny>,
    #[serde(rename = "partition")]
    _partition: Option<IgnoredAny>,
    #[serde(rename = "offset")]
    _offset: Option<IgnoredAny>,
    #[serde(rename = "timestamp")]
    _timestamp: Option<IgnoredAny>,
    key: Option<Text>,
    /// It must be there, so that only a null makes a tombstone.
    #[serde(deserialize_with = "Option::deserialize")]
    value: Option<Text>,
    #[serde(default)]
    headers: Vec<(String, Option<Text>)>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a key, value or header is a string, null, or an object with base64")]
enum Text {
    Plain(String),
    Encoded { base64: String },
}

impl Record {
    pub fn from_text(line: &[u8], separator: Option<&str>) -> Result<Self, String> {
        let Some(separator) = separator else {
            return Ok(Self { key: None, value: Some(line.into()), headers: Vec::new() });
        };
        let at = line.windows(separator.len()).position(|it| it == separator.as_bytes());
        let at = at.ok_or_else(|| format!("it lacks the key separator {separator:?}"))?;
        Ok(Self {
            key: Some(line[..at].into()),
            value: Some(line[at + separator.len()..].into()),
            headers: Vec::new(),
        })
    }

    pub fn from_json(line: &[u8]) -> Result<Self, String> {
        let Written { key, value, headers, .. } =
            serde_json::from_slice(line).map_err(|error| error.to_string().replace("line 1 ", ""))?;
        let bytes = |field: Option<Text>| match field {
            Some(Text::Encoded { base64 }) => BASE64_STANDARD
                .decode(base64)
                .map(Some)
                .map_err(|error| format!("its base64 is wrong: {error}")),
            Some(Text::Plain(text)) => Ok(Some(text.into_bytes())),
            None => Ok(None),
        };
        let headers = headers
            .into_iter()
            .map(|(name, value)| Ok((name, bytes(value)?)))
            .collect::<Result<_, String>>()?;
        Ok(Self { key: bytes(key)?, value: bytes(value)?, headers })
    }
}
