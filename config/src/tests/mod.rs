//! Expected values are those of Apache Kafka 4.4.

mod changing;
mod describing;
mod loading;
mod reference;
mod syntax;
mod topology;

use std::path::Path;

use crate::{Settings, SettingsError, Sources};

/// Five lines that make a valid node.
const COMBINED: &str = "process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://localhost:9092,CONTROLLER://localhost:9093
controller.listener.names=CONTROLLER
controller.quorum.voters=1@localhost:9093
";

fn file(text: &str) -> Sources {
    Sources::properties(Path::new("server.properties").into(), text.as_bytes()).unwrap()
}

/// A combined node, with `more` from line 6 on.
fn load(more: &str) -> Result<Settings, SettingsError> {
    file(&format!("{COMBINED}{more}")).load()
}

fn error(more: &str) -> String {
    load(more).unwrap_err().to_string()
}
