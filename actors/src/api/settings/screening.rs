//! What a broker decides of a change before the controller hears of it. Both calls share it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use klamm_config::{Edit, KLAMM_PREFIX, Overrides, ResourceKind, Settings, quoted, validate_broker_change};
use klamm_machines::image::ResourceType;
use klamm_protocol::wire::StrBytes;
use klamm_protocol::{ApiError, KafkaError};

use super::{Local, invalid_request, loggers, resource_kind, text};

/// A resource's type and name.
pub(super) type Resource<'a> = (i8, &'a str);

pub(super) type Edits<'a> = BTreeMap<&'a str, Edit<'a>>;

/// An error code and its message, as both responses have them.
pub(super) type Answer = (i16, Option<StrBytes>);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Manner {
    /// AlterConfigs, which deletes the keys that it does not list.
    Replace,
    Edit {
        validate_only: bool,
    },
}

/// For each resource, what is known of it without reading a file.
pub(super) struct Screening(Vec<Verdict>);

enum Verdict {
    Answered(Answer),
    /// The controller must decide, unless a listener could not use the certificates of these settings.
    Open(Option<Settings>),
}

impl Screening {
    /// For each resource, its answer; or `None` if the controller must give that.
    pub async fn finish(self, local: Local<'_>) -> Vec<Option<Answer>> {
        let mut answers = Vec::with_capacity(self.0.len());
        for verdict in self.0 {
            answers.push(match (verdict, local.node) {
                (Verdict::Answered(answer), _) => Some(answer),
                (Verdict::Open(Some(after)), Some(node)) => {
                    let tried = node.security.tls.check_change(after).await;
                    tried.err().map(|error| refused(&invalid_request(error.0)))
                }
                (Verdict::Open(_), _) => None,
            });
        }
        answers
    }
}

pub(super) fn screen<'a, E: Iterator<Item = (&'a str, Result<Edit<'a>, ApiError>)>>(
    local: Local<'_>,
    manner: Manner,
    resources: impl Iterator<Item = (Resource<'a>, E)> + Clone,
) -> Screening {
    let mut mentions = HashMap::<Resource, usize>::new();
    resources.clone().for_each(|(resource, _)| *mentions.entry(resource).or_default() += 1);
    let decide = |(resource, edits)| {
        if mentions[&resource] > 1 {
            return Err(invalid_request("The request lists this resource more than once."));
        }
        screen_one(local, manner, resource, &gather(edits)?)
    };
    let refuse = |refusal| Verdict::Answered(refused(&refusal));
    Screening(resources.map(|resource| decide(resource).unwrap_or_else(refuse)).collect())
}

/// Fills in what `screen` left open from the controller's reply.
pub(super) fn complete<'a>(
    screened: impl Iterator<Item = (Resource<'a>, Option<Answer>)>,
    reply: Result<HashMap<Resource<'_>, Answer>, &ApiError>,
) -> Vec<Answer> {
    let unanswered =
        || refused(&ApiError::new(KafkaError::UnknownServerError, "The controller left this out."));
    let answer = |(resource, screened): (Resource, Option<Answer>)| {
        screened.unwrap_or_else(|| match &reply {
            Ok(answers) => answers.get(&resource).cloned().unwrap_or_else(unanswered),
            Err(failure) => refused(failure),
        })
    };
    screened.map(answer).collect()
}

fn screen_one(
    local: Local<'_>,
    manner: Manner,
    (code, name): Resource,
    edits: &Edits,
) -> Result<Verdict, ApiError> {
    match (resource_kind(code)?, manner) {
        (ResourceKind::Broker, _) => check_broker(local, manner, name, edits).map(Verdict::Open),
        (ResourceKind::BrokerLogger, Manner::Replace) => {
            Err(invalid_request("Log levels change only through IncrementalAlterConfigs."))
        }
        (ResourceKind::BrokerLogger, Manner::Edit { validate_only }) => {
            loggers::change(local, name, edits, validate_only).map(|()| Verdict::Answered((0, None)))
        }
        (ResourceKind::Topic | ResourceKind::Group | ResourceKind::ClientMetrics, _) => {
            Ok(Verdict::Open(None))
        }
    }
}

fn gather<'a>(
    listed: impl Iterator<Item = (&'a str, Result<Edit<'a>, ApiError>)>,
) -> Result<Edits<'a>, ApiError> {
    let mut edits = Edits::new();
    for (key, edit) in listed {
        if edits.insert(key, edit?).is_some() {
            return Err(invalid_request(format!("The request lists {} more than once.", quoted(key))));
        }
    }
    Ok(edits)
}

/// Gives the resulting settings, if they may change a certificate.
fn check_broker(
    local: Local<'_>,
    manner: Manner,
    name: &str,
    edits: &Edits,
) -> Result<Option<Settings>, ApiError> {
    if !name.is_empty() {
        local.check_is_named(name)?;
    }
    let current = local.image.overrides(ResourceType::BROKER, name);
    let kept = current.iter().filter(|(key, _)| manner != Manner::Replace || key.starts_with(KLAMM_PREFIX));
    let mut resulting: Overrides = kept.map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
    for (&key, edit) in edits {
        match edit.apply(ResourceKind::Broker, key, current.get(key))? {
            Some(value) => resulting.insert(key.to_owned(), value),
            None => resulting.remove(key),
        };
    }
    let after = validate_broker_change(&resulting, edits.keys(), name.is_empty(), local.settings)?;
    let touches_tls =
        current.iter().map(|(key, _)| key).chain(edits.keys().copied()).any(|key| key.contains("ssl."));
    let Some(node) = local.node else { return Ok(None) };
    if !Arc::ptr_eq(after.tenants(), local.settings.tenants()) {
        node.tenancy.check(after.tenants()).map_err(|error| invalid_request(error.0))?;
    }
    Ok(touches_tls.then_some(after))
}

fn refused(refusal: &ApiError) -> Answer {
    (refusal.code(), refusal.message.clone().map(text))
}
