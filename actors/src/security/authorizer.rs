//! Which authorizer a node has.

use klamm_config::{Settings, broker, quoted};
use klamm_security::SetupError;
use klamm_security::acl::Policy;

use super::opa::Agent;

const STANDARD: &str = "org.apache.kafka.metadata.authorizer.StandardAuthorizer";
const OPA: &str = "org.openpolicyagent.kafka.OpaAuthorizer";

pub(crate) enum Authorizer {
    None,
    Acls(Policy),
    /// Of the policy, only the super users count.
    Opa(Policy, Box<Agent>),
}

impl Authorizer {
    pub fn open(settings: &Settings) -> Result<Self, SetupError> {
        match settings.get(&broker::AUTHORIZER_CLASS_NAME).as_str() {
            "" if settings.is_set(&broker::OPA_AUTHORIZER_URL) => Err(SetupError(format!(
                "opa.authorizer.url is set, but nothing would ask it. Set authorizer.class.name={OPA}."
            ))),
            "" => Ok(Self::None),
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
