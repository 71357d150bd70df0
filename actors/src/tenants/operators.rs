//! The principals that no hidden namespace is hidden from.

use std::collections::HashSet;

use klamm_config::{DEFAULT_TENANT, SecurityProtocol, Settings, Tenants, broker, quoted};
use klamm_security::{Principal, SetupError};

use crate::security::Security;

pub(super) struct Operators {
    /// `super.users` and `klamm.operators`.
    listed: HashSet<String>,
    /// Who this node is to the others.
    own: HashSet<String>,
    pub to_brokers: Option<Principal>,
    /// Other nodes may well log in under other names.
    are_others_unknown: bool,
}

impl Operators {
    pub fn of(settings: &Settings, security: &Security) -> Result<Self, SetupError> {
        let mut operators =
            Self { listed: HashSet::new(), own: HashSet::new(), to_brokers: None, are_others_unknown: false };
        for setting in [&broker::SUPER_USERS, &broker::KLAMM_OPERATORS] {
            operators
                .listed
                .extend(Principal::all_in(settings, setting)?.iter().map(|it| it.as_str().to_owned()));
        }
        let to_brokers = settings.is_broker().then(|| settings.inter_broker_listener_name().to_owned());
        for name in to_brokers.into_iter().chain([settings.controller_listener_name()]) {
            let listener = settings.of_listener(&name);
            let own = match listener.protocol() {
                SecurityProtocol::Ssl if listener.get(&broker::SSL_CLIENT_AUTH) != "none" => {
                    operators.are_others_unknown = true;
                    security.tls.setup(&name).own_principal()
                }
                SecurityProtocol::Plaintext | SecurityProtocol::Ssl => Some(Principal::anonymous()),
                SecurityProtocol::SaslPlaintext | SecurityProtocol::SaslSsl => {
                    let login = security.logins.own(listener.name()).ok().flatten();
                    operators.are_others_unknown |= login.as_ref().is_some_and(|it| it.principal.is_none());
                    login.and_then(|it| it.principal)
                }
            };
            if settings.is_broker() && name == settings.inter_broker_listener_name() {
                operators.to_brokers = own.clone();
            }
            operators.own.extend(own.map(|it| it.as_str().to_owned()));
        }
        Ok(operators)
    }

    pub fn has(&self, principal: &Principal) -> bool {
        self.has_node(principal) || self.listed.contains(principal.as_str())
    }

    pub fn has_node(&self, principal: &Principal) -> bool {
        self.own.contains(principal.as_str())
    }

    /// `peers` are the principals of the other nodes that are connected just now.
    pub fn check(&self, tenants: &Tenants, peers: Vec<Principal>) -> Result<(), SetupError> {
        for own in self.own.iter().map(String::as_str).chain(peers.iter().map(Principal::as_str)) {
            let tenant = &tenants.of_principal(own).name;
            if **tenant != *DEFAULT_TENANT {
                return Err(SetupError(format!(
                    "klamm.tenant.{tenant}.principals has {own:?}, which is what the nodes are to each other."
                )));
            }
        }
        if let Some(peer) = peers.iter().find(|peer| tenants.hides_any() && !self.has(peer)) {
            return Err(SetupError(format!(
                "A hidden namespace would shut out the node that logs in as {}. List it in klamm.operators on every node first.",
                quoted(peer.as_str())
            )));
        }
        if tenants.hides_any() && self.are_others_unknown && self.listed.is_empty() {
            return Err(SetupError::new(
                "A hidden namespace would shut out the other nodes, which log in by certificate, ticket or token. List their principals in klamm.operators first.",
            ));
        }
        Ok(())
    }
}
