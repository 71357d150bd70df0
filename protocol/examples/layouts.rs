//! Prints, as JSON, what this crate believes of every API, message and record.
//!
//! `tests/differential/test_schemas.py` compares it with the schemas inside Kafka's jars.

use klamm_protocol::wire::layout::{Field, Kind, Layout};
use klamm_protocol::wire::{self, VersionRange};
use klamm_protocol::{messages, records};
use serde_json::{Value, json};

fn main() {
    let layouts = messages::layouts().into_iter().chain(records::layouts());
    let apis = (0..).map_while(|key| {
        let first_flexible = (0..100).find(|&version| wire::request_header_version(key, version) == 2);
        Some(json!({ "name": wire::api_name(key)?, "first_flexible": first_flexible }))
    });
    println!("{}", json!({ "apis": Vec::from_iter(apis), "layouts": Vec::from_iter(layouts.map(layout)) }));
}

fn layout(layout: &Layout) -> Value {
    json!({
        "name": layout.name,
        "versions": range(layout.versions),
        "flexible": range(layout.flexible),
        "fields": Vec::from_iter(layout.fields.iter().map(field)),
    })
}

fn field(field: &Field) -> Value {
    json!({
        "name": field.name,
        "default": field.default,
        "kind": kind(field.kind),
        "versions": range(field.versions),
        "nullable": range(field.nullable),
        "tag": field.tag,
    })
}

fn kind(of: Kind) -> Value {
    match of {
        Kind::Bool => json!("bool"),
        Kind::Fixed(size) => json!(size),
        Kind::String => json!("string"),
        Kind::ClassicString => json!("classic string"),
        Kind::Bytes => json!("bytes"),
        Kind::Array(item) => json!({ "array": kind(*item) }),
        Kind::Struct(fields) => json!({ "struct": Vec::from_iter(fields.iter().map(field)) }),
    }
}

fn range(range: VersionRange) -> Value {
    json!([range.min, range.max])
}
