//! Fills in `${PROVIDER:PATH:KEY}` as Kafka's file, directory and environment providers do.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::advice::quoted;
use crate::files::read_text;
use crate::problem::Problem;
use crate::resource::node_setting;
use crate::sources::Sources;
use crate::value::trim;
use crate::{Settings, broker, properties};

pub(crate) const KEY_PREFIX: &str = "config.providers.";
pub(crate) const ALLOWED_CLASSES: &str = "org.apache.kafka.automatic.config.providers";

const PACKAGE: &str = "org.apache.kafka.common.config.provider.";

enum Provider {
    /// A key of a properties file, which must lie under one of these paths if there are any.
    File(Vec<PathBuf>),
    /// The whole of one file in a folder.
    Directory(Vec<PathBuf>),
    Environment(Regex),
}

struct Reference<'a> {
    provider: &'a str,
    path: &'a str,
    key: &'a str,
}

/// Returns the keys whose values it changed, which may now be secrets. Kafka leaves a reference that leads
/// nowhere as it is, so that it would become the password. Here it is an error.
pub(crate) fn fill_in(sources: &mut Sources) -> Result<BTreeSet<String>, Vec<Problem>> {
    let providers = declared(sources).map_err(|problem| vec![problem])?;
    let (mut filled, mut problems) = (BTreeSet::new(), Vec::new());
    for (key, written) in sources.written.iter_mut().filter(|(key, _)| !key.starts_with(KEY_PREFIX)) {
        let is_known = node_setting(key).is_some();
        let look_up = |reference: &Reference| {
            match providers.get(reference.provider) {
                Some(provider) => Some(provider.look_up(reference, &sources.variables)),
                // The name is not repeated, since it might be part of a password after all.
                None => (is_known && is_name(reference.provider))
                    .then(|| Err("it refers to a provider that config.providers does not list.".to_owned())),
            }
        };
        match replace(&written.text, look_up) {
            Ok(text) if text == written.text => {}
            Ok(text) => {
                written.text = trim(&text).to_owned();
                filled.insert(key.clone());
            }
            Err(fault) => problems.push(written.origin.problem(format!("{}: {fault}", quoted(key)))),
        }
    }
    if problems.is_empty() { Ok(filled) } else { Err(problems) }
}

/// Whether `text` names one of the node's providers.
pub(crate) fn is_referred_to(text: &str, node: &Settings) -> bool {
    let names = node.get(&broker::CONFIG_PROVIDERS);
    replace(text, |reference| names.iter().any(|name| name == reference.provider).then(|| Err(String::new())))
        .is_err()
}

/// What is filled in is not searched again. `look_up` gives `None` for text that only looks like a reference.
fn replace(
    mut text: &str,
    look_up: impl Fn(&Reference) -> Option<Result<String, String>>,
) -> Result<String, String> {
    let mut result = String::new();
    while let Some((before, rest)) = text.split_once("${") {
        result += before;
        let found = rest.split_once('}').and_then(|(inside, after)| {
            let (provider, rest) = inside.split_once(':')?;
            let (path, key) = rest.split_once(':').unwrap_or(("", rest));
            Some((look_up(&Reference { provider, path, key })?, after))
        });
        let (value, after) = found.unwrap_or((Ok("${".to_owned()), rest));
        result += &value?;
        text = after;
    }
    Ok(result + text)
}

fn declared(sources: &Sources) -> Result<BTreeMap<String, Provider>, Problem> {
    let text = |key: &str| sources.written.get(key).map(|written| written.text.as_str());
    let allowed =
        text(ALLOWED_CLASSES).or(sources.java_properties.0.get(ALLOWED_CLASSES).map(String::as_str));
    let declare = |name: &str| {
        let key = |rest: &str| format!("{KEY_PREFIX}{name}.{rest}");
        let blame =
            |rest, fault: &str| sources.origin(&key(rest)).problem(format!("{} {fault}", quoted(&key(rest))));
        let class = text(&key("class")).ok_or_else(|| blame("class", "is required by config.providers."))?;
        if allowed.is_some_and(|allowed| items(allowed).all(|it| it != class)) {
            return Err(blame("class", &format!("names a class that {ALLOWED_CLASSES} does not list.")));
        }
        let paths =
            || items(text(&key("param.allowed.paths")).unwrap_or_default()).map(PathBuf::from).collect();
        let provider = match class.strip_prefix(PACKAGE) {
            Some("FileConfigProvider") => Provider::File(paths()),
            Some("DirectoryConfigProvider") => Provider::Directory(paths()),
            Some("EnvVarConfigProvider") => {
                let pattern = text(&key("param.allowlist.pattern")).unwrap_or(".*");
                let pattern = Regex::new(&format!("^(?:{pattern})$"));
                Provider::Environment(
                    pattern.map_err(|_| blame("param.allowlist.pattern", "is no regular expression."))?,
                )
            }
            _ => {
                let ours = "FileConfigProvider, DirectoryConfigProvider and EnvVarConfigProvider";
                return Err(blame(
                    "class",
                    &format!("is {}, but Klamm has only Kafka's {ours}.", quoted(class)),
                ));
            }
        };
        Ok((name.to_owned(), provider))
    };
    items(text(broker::CONFIG_PROVIDERS.name()).unwrap_or_default()).map(declare).collect()
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(trim).filter(|item| !item.is_empty())
}

impl Provider {
    fn look_up(&self, reference: &Reference, variables: &BTreeMap<String, String>) -> Result<String, String> {
        let Reference { path, key, .. } = *reference;
        match self {
            Self::File(allowed) => {
                let text = read_within(allowed, Path::new(path))?;
                let all = properties::parse(&text)
                    .map_err(|_| format!("{} has a bad \\u escape.", quoted(path)))?;
                let found = all.into_iter().rfind(|property| property.key == key);
                found
                    .map(|property| property.value)
                    .ok_or_else(|| format!("{} has no key {}.", quoted(path), quoted(key)))
            }
            Self::Directory(_) if key.contains('/') => {
                Err(format!("{} is not the name of a file.", quoted(key)))
            }
            Self::Directory(allowed) => read_within(allowed, &Path::new(path).join(key)),
            Self::Environment(_) if !path.is_empty() => {
                Err("a variable has no path before its name.".to_owned())
            }
            Self::Environment(allowed) if !allowed.is_match(key) => {
                Err(format!("the provider's allowlist.pattern does not match {}.", quoted(key)))
            }
            Self::Environment(_) => {
                variables.get(key).cloned().ok_or_else(|| format!("the variable {} is not set.", quoted(key)))
            }
        }
    }
}

/// Links are followed before the comparison, so that none leads out of what is allowed.
fn read_within(allowed: &[PathBuf], path: &Path) -> Result<String, String> {
    let real = path.canonicalize().map_err(|error| format!("{path:?} cannot be read: {error}."))?;
    let holds_it = |root: &PathBuf| root.canonicalize().is_ok_and(|root| real.starts_with(root));
    if !allowed.is_empty() && !allowed.iter().any(holds_it) {
        return Err(format!("{path:?} is outside the provider's allowed.paths."));
    }
    read_text(&real).map_err(|fault| format!("{path:?} {fault}"))
}
