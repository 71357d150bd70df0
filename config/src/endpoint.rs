//! Addresses, listeners and voters, and how each is written.

use std::fmt;

use klamm_protocol::NodeId;

use crate::value::trim;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Address {
    /// A name or an IP address, without brackets.
    pub host: String,
    pub port: u16,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Listener {
    /// In capitals.
    pub name: String,
    pub host: String,
    /// 0 asks the system for a free one.
    pub port: u16,
    pub security_protocol: SecurityProtocol,
    pub is_controller: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Voter {
    pub id: NodeId,
    pub host: String,
    pub port: u16,
}

/// With the numbers that registrations give them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SecurityProtocol {
    Plaintext = 0,
    Ssl = 1,
    SaslPlaintext = 2,
    SaslSsl = 3,
}

impl SecurityProtocol {
    pub fn code(self) -> i16 {
        self as i16
    }

    pub fn has_tls(self) -> bool {
        matches!(self, Self::Ssl | Self::SaslSsl)
    }

    pub fn has_sasl(self) -> bool {
        matches!(self, Self::SaslPlaintext | Self::SaslSsl)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Plaintext => "PLAINTEXT",
            Self::Ssl => "SSL",
            Self::SaslPlaintext => "SASL_PLAINTEXT",
            Self::SaslSsl => "SASL_SSL",
        }
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        let all = [Self::Plaintext, Self::Ssl, Self::SaslPlaintext, Self::SaslSsl];
        all.into_iter().find(|protocol| protocol.name().eq_ignore_ascii_case(name))
    }
}

impl Address {
    /// Addresses of nodes, separated by commas.
    pub fn parse_list(text: &str) -> Result<Vec<Self>, String> {
        let parse =
            |item| split_peer(trim(item)).ok_or_else(|| format!("{} is not HOST:PORT", crate::quoted(item)));
        text.split(',').map(parse).collect()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

impl fmt::Display for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.name, Address { host: self.host.clone(), port: self.port })
    }
}

/// `HOST:PORT`, where the host may be empty, or an IPv6 address in brackets.
pub(crate) fn split_address(text: &str) -> Option<Address> {
    let (host, port) = text.rsplit_once(':')?;
    let host = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);
    let port = port.parse().ok()?;
    is_host(host).then(|| Address { host: host.to_owned(), port })
}

/// `NAME://HOST:PORT`.
pub(crate) fn split_listener(text: &str) -> Option<(String, Address)> {
    let (name, address) = text.split_once("://")?;
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_graphic() && c != '=');
    Some((name.to_ascii_uppercase(), split_address(address).filter(|_| is_name)?))
}

/// The address of another node. Like Kafka, it lets a protocol in front pass.
pub(crate) fn split_peer(text: &str) -> Option<Address> {
    let address = text.split_once("://").map_or(text, |(_, address)| address);
    split_address(address).filter(|address| !address.host.is_empty())
}

/// `ID@HOST:PORT`.
pub(crate) fn split_voter(text: &str) -> Option<Voter> {
    let (id, address) = text.split_once('@')?;
    let Address { host, port } = split_peer(trim(address))?;
    Some(Voter { id: NodeId::known(trim(id).parse().ok()?)?, host, port })
}

pub(crate) fn is_host(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-%._:".contains(&byte))
}
