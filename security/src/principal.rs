//! The identity under which a request is made.

use klamm_protocol::messages::DefaultPrincipalData;
use klamm_protocol::wire::StrBytes;

/// Kafka writes it as `User:alice`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Principal {
    kind: StrBytes,
    name: StrBytes,
}

impl Principal {
    /// Every client of a listener that does not authenticate.
    pub fn anonymous() -> Self {
        Self { kind: "User".into(), name: "ANONYMOUS".into() }
    }

    /// As it travels with a forwarded request.
    pub fn to_wire(&self) -> DefaultPrincipalData {
        DefaultPrincipalData::default().with_type(self.kind.clone()).with_name(self.name.clone())
    }
}
