//! The identity under which a request is made.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use klamm_config::{Setting, Settings, quoted};
use klamm_protocol::messages::DefaultPrincipalData;
use klamm_protocol::wire::text;

use crate::SetupError;

pub const USER: &str = "User";

/// Kafka writes it as `User:alice`. How it logged in is no part of its identity.
#[derive(Debug, Clone)]
pub struct Principal {
    text: Arc<str>,
    kind_length: usize,
    is_token: bool,
}

impl Principal {
    pub fn new(kind: &str, name: &str) -> Self {
        Self { text: format!("{kind}:{name}").into(), kind_length: kind.len(), is_token: false }
    }

    pub fn user(name: &str) -> Self {
        Self::new(USER, name)
    }

    /// Every client of a listener that does not authenticate.
    pub fn anonymous() -> Self {
        Self::user("ANONYMOUS")
    }

    /// From `KIND:NAME`.
    pub fn parse(text: &str) -> Option<Self> {
        text.split_once(':').map(|(kind, name)| Self::new(kind, name))
    }

    /// Those that a setting lists, as `super.users` does.
    pub fn all_in(settings: &Settings, setting: &Setting<String>) -> Result<Vec<Self>, SetupError> {
        let untyped = |text| {
            SetupError(format!(
                "{} has {}, which lacks its type. Write User:NAME.",
                setting.name(),
                quoted(text)
            ))
        };
        let listed = settings.get(setting);
        listed
            .split(';')
            .map(str::trim)
            .filter(|it| !it.is_empty())
            .map(|text| Self::parse(text).ok_or_else(|| untyped(text)))
            .collect()
    }

    /// The same identity, proved with a delegation token.
    #[must_use]
    pub fn by_token(self) -> Self {
        Self { is_token: true, ..self }
    }

    pub fn is_user(&self) -> bool {
        self.kind() == USER
    }

    pub fn is_token(&self) -> bool {
        self.is_token
    }

    pub fn kind(&self) -> &str {
        &self.text[..self.kind_length]
    }

    pub fn name(&self) -> &str {
        &self.text[self.kind_length + 1..]
    }

    /// As ACLs and `super.users` spell it.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// As it travels with a forwarded request.
    pub fn to_wire(&self) -> DefaultPrincipalData {
        let data = DefaultPrincipalData::default().with_type(text(self.kind())).with_name(text(self.name()));
        data.with_token_authenticated(self.is_token)
    }

    pub fn from_wire(data: &DefaultPrincipalData) -> Self {
        Self { is_token: data.token_authenticated, ..Self::new(&data._type, &data.name) }
    }
}

impl Default for Principal {
    fn default() -> Self {
        Self::anonymous()
    }
}

impl PartialEq for Principal {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Principal {}

impl Hash for Principal {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

impl fmt::Display for Principal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
