//! Keeps `docs/apis.md` true to the table of APIs.

use std::fmt::Write;
use std::sync::Arc;

use klamm_protocol::wire::api_name;

use super::Apis;
use crate::telemetry::assert_page_is_current;

const OPENING: &str = "# APIs

The versions that each kind of listener serves, which are those of Apache Kafka 4.4. Like Kafka, a broker also lists Produce 0 to 2, and refuses them. The two marked with a star need `klamm.client.telemetry=true`.

This page is generated from `actors/src/api/table.rs`.

| Key | API | Broker | Controller |
|---|---|---|---|
";

#[test]
fn the_reference_of_apis_is_current() {
    let (meters, mut page) = (Arc::default(), OPENING.to_owned());
    let (usual, listeners) =
        (Apis::of_broker(&meters, false), [Apis::of_broker(&meters, true), Apis::of_controller(&meters)]);
    for (key, name) in (0..).map_while(|key| Some((key, api_name(key)?))) {
        let [broker, controller] = listeners.each_ref().map(|apis| {
            match apis.serves(key).then(|| apis.route(key).versions.clone().into_inner()) {
                Some((first, last)) if first < last => format!("{first} to {last}"),
                only => only.map(|(version, _)| version.to_string()).unwrap_or_default(),
            }
        });
        let star = if listeners[0].serves(key) && !usual.serves(key) { r" \*" } else { "" };
        if listeners.iter().any(|apis| apis.serves(key)) {
            writeln!(page, "| {key} | {name}{star} | {broker} | {controller} |").unwrap();
        }
    }
    assert_page_is_current("apis.md", &page);
}
