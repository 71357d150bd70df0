//! Which authorizer a node has.

use std::sync::Arc;

use klamm_config::{Settings, broker, quoted};
use klamm_security::SetupError;
use klamm_security::acl::Policy;

use super::opa::Agent;
use crate::extensions::AccessHook;

const STANDARD: &str = "org.apache.kafka.metadata.authorizer.StandardAuthorizer";
const OPA: &str = "org.openpolicyagent.kafka.OpaAuthorizer";

pub(crate) enum Authorizer {
    None,
    Acls(Policy),
    /// Of the policy, only the super users count.
    Opa(Policy, Box<Agent>),
    /// The same holds here.
    Extension(Policy, Arc<AccessHook>),
}

impl Authorizer {
    pub fn open(settings: &Settings, hook: Option<&Arc<AccessHook>>) -> Result<Self, SetupError> {
        let class = settings.get(&broker::AUTHORIZER_CLASS_NAME);
        if let Some(hook) = hook.filter(|_| !class.is_empty()) {
            return Err(SetupError(format!(
                "The extension {} is the authorizer, so authorizer.class.name must be empty.",
                hook.extension
            )));
        }
        match class.as_str() {
            "" if settings.is_set(&broker::OPA_AUTHORIZER_URL) => Err(SetupError(format!(
                "opa.authorizer.url is set, but nothing would ask it. Set authorizer.class.name={OPA}."
            ))),
            "" => {
                hook.map_or(Ok(Self::None), |hook| Ok(Self::Extension(Policy::new(settings)?, hook.clone())))
            }
            STANDARD => Ok(Self::Acls(Policy::new(settings)?)),
            OPA => Ok(Self::Opa(Policy::new(settings)?, Agent::open(settings)?.into())),
            other => Err(SetupError(format!(
                "authorizer.class.name is {}. Klamm loads no Java classes, and has {STANDARD} and {OPA}.",
                quoted(other)
            ))),
        }
    }

    pub fn has_acls(&self) -> bool {
        matches!(self, Self::Acls(_))
    }
}
