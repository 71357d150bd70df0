//! Keeps `docs/settings.md`, and each setting's stated effect, true to the code.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::definition::{Rule, Scope};
use crate::{Definition, Effect, Value, broker, client_metrics, group, topic};

const UPDATE: &str = "UPDATE_DOCS=1 cargo test --workspace --lib reference";

/// Settings that other crates read through a method of `Settings`, or that only take part in its checks.
const DERIVED: &[&str] = &[
    "process.roles",
    "node.id",
    "broker.id",
    "listeners",
    "advertised.listeners",
    "listener.security.protocol.map",
    "inter.broker.listener.name",
    "security.inter.broker.protocol",
    "controller.listener.names",
    "controller.quorum.voters",
    "controller.quorum.bootstrap.servers",
    "log.dir",
    "log.dirs",
    "metadata.log.dir",
    "klamm.admin.listener",
    "config.providers",
];

#[test]
fn the_reference_page_is_current() {
    let path = workspace().join("docs/settings.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, page()).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == page(), "docs/settings.md is out of date. Run: {UPDATE}");
}

#[test]
fn a_setting_is_said_to_have_an_effect_exactly_if_the_code_reads_it() {
    let mut code = String::new();
    for folder in ["src", "actors", "security", "storage", "supervisors"] {
        gather_code(&workspace().join(folder), &mut code);
    }
    code += &fs::read_to_string(workspace().join("config/src/tiering.rs")).unwrap();
    // A setting is read by reference: `&broker::NAME`, `&topic::NAME` or `&NAME`.
    let is_path = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == ':';
    let borrowed = code.split('&').filter_map(|rest| rest.split(|c| !is_path(c)).next()?.rsplit("::").next());
    let borrowed: HashSet<_> = borrowed
        .filter(|name| !name.contains(char::is_lowercase))
        .map(|name| name.to_lowercase().replace('_', "."))
        .collect();
    let all = || crate::ResourceKind::ALL.into_iter().flat_map(crate::ResourceKind::definitions);
    let read = all().filter(|setting| {
        // A name of one word may be any constant's, unless its module stands before it.
        let is_meant = setting.name.contains('.')
            || code.contains(&format!("&client_metrics::{}", setting.name.to_uppercase()));
        borrowed.contains(setting.name) && is_meant || DERIVED.contains(&setting.name)
    });
    let read: HashSet<_> = read
        .flat_map(|setting| {
            [[Some(setting), setting.parent], crate::consistency::group_bounds(setting)].concat()
        })
        .flatten()
        .flat_map(Definition::with_fallbacks)
        .map(|setting| setting.name)
        .collect();
    let untrue: Vec<_> = all()
        .filter(|setting| read.contains(setting.name) != matches!(setting.effect, Effect::Honoured))
        .map(|setting| format!("{} is declared {:?}", setting.name, setting.effect))
        .collect();
    assert!(untrue.is_empty(), "the code says otherwise:\n{}", untrue.join("\n"));
}

fn workspace() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn gather_code(folder: &Path, code: &mut String) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.file_stem().is_some_and(|stem| stem == "tests") {
            continue;
        }
        if path.is_dir() {
            gather_code(&path, code);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            code.push_str(&fs::read_to_string(path).unwrap());
        }
    }
}

fn page() -> String {
    let mut page = format!(
        "# Settings\n\n\
         Every setting of Apache Kafka 4.4, and Klamm's own. [Operating](operating.md) says where to write them.\n\n\
         **Live** says whether a node's setting can change while it runs: for `all` brokers or one, for one \
         `broker` only, or for one `listener` of one broker. The settings of topics, groups and subscriptions \
         always can. A setting that has no effect is checked, stored and described as on Kafka, and a warning \
         is logged when it is set.\n\n\
         This page is generated from `config/src` by `{UPDATE}`.\n"
    );
    let others =
        [("Topics", topic::ALL), ("Group resources", group::ALL), ("Client metrics", client_metrics::ALL)];
    for (title, settings) in broker::AREAS.iter().chain(&others) {
        page += &format!("\n## {title}\n");
        for alike in settings.chunk_by(|a, b| a.effect == b.effect) {
            if let Some(caveat) = alike[0].effect.caveat() {
                page += &format!("\nEach of these {caveat}.\n");
            }
            page += "\n| Key | Values | Default | Live | Meaning |\n|---|---|---|---|---|\n";
            page.extend(
                alike.iter().map(|setting| row(setting, others.iter().any(|other| other.0 == *title))),
            );
        }
    }
    page
}

fn row(setting: &Definition, is_always_live: bool) -> String {
    let kind = format!("{:?}", setting.kind).to_lowercase();
    let values = match setting.rule {
        Rule::Any | Rule::Form(_) => kind,
        rule => format!("{kind}, {rule}"),
    };
    let default = match (setting.parent, setting.default_value()) {
        _ if setting.is_required() => "required".to_owned(),
        (_, Value::Null) => "unset".to_owned(),
        (parent, value) => {
            let text = value.to_text().filter(|text| !text.is_empty());
            let text = text.map_or("empty".to_owned(), |text| format!("`{text}`"));
            parent.map_or(text.clone(), |parent| format!("{text}, from `{}`", parent.name))
        }
    };
    let live = match setting.scope {
        _ if is_always_live => "yes",
        Scope::Start => "no",
        Scope::Cluster => "all",
        Scope::Broker => "broker",
        Scope::Listener => "listener",
    };
    let guard = if setting.is_guard { " Any value but the default stops the start." } else { "" };
    format!("| `{}` | {values} | {default} | {live} | {}{guard} |\n", setting.name, setting.help)
}
