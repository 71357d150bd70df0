//! The clients that an ACL's host covers.

use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;

use super::WILDCARD;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Hosts {
    All,
    /// One address is a network of its full length.
    Network(IpNet),
}

/// An address as Java writes it, which for IPv6 is all eight groups.
pub struct JavaAddress(pub IpAddr);

impl Hosts {
    /// `None` if no client has that host.
    ///
    /// Kafka compares text, so a host name covers nobody, and nor does another spelling of an address.
    pub fn parse(host: &str) -> Option<Self> {
        if host == WILDCARD {
            return Some(Self::All);
        }
        if let Some((address, length)) = host.split_once('/') {
            return network(address, length).map(|network| Self::Network(network.trunc()));
        }
        let address = host.parse::<IpAddr>().ok()?.to_canonical();
        (JavaAddress(address).to_string() == host).then(|| Self::Network(address.into()))
    }

    pub fn cover(self, client: IpAddr) -> bool {
        match self {
            Self::All => true,
            Self::Network(network) => network.contains(&client),
        }
    }
}

/// Java reads a range more freely than `ipnet`, and a denial that Kafka stored must not be lost.
fn network(address: &str, length: &str) -> Option<IpNet> {
    if !address.contains(':') {
        let number =
            |text: &str| text.bytes().all(|it| it.is_ascii_digit()).then(|| text.parse::<u8>().ok())?;
        let octets: [u8; 4] = address.split('.').map(number).collect::<Option<Vec<_>>>()?.try_into().ok()?;
        return IpNet::new(octets.into(), number(length)?).ok();
    }
    let address = address.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(address);
    let address: IpAddr = address.split_once('%').map_or(address, |(address, _zone)| address).parse().ok()?;
    let length = length.parse::<i32>().ok()?.try_into().ok()?;
    IpNet::new(address, length).ok().filter(|_| address.to_canonical().is_ipv6())
}

impl fmt::Display for Hosts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str(WILDCARD),
            Self::Network(network) => network.fmt(f),
        }
    }
}

impl fmt::Display for JavaAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            IpAddr::V4(address) => address.fmt(f),
            IpAddr::V6(address) => {
                let [first, rest @ ..] = address.segments();
                write!(f, "{first:x}")?;
                rest.iter().try_for_each(|group| write!(f, ":{group:x}"))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covers(host: &str, client: &str) -> bool {
        Hosts::parse(host).is_some_and(|hosts| hosts.cover(client.parse().unwrap()))
    }

    #[test]
    fn an_address_counts_only_as_java_spells_it() {
        assert!(covers("10.0.0.7", "10.0.0.7") && covers("0:0:0:0:0:0:0:1", "::1"));
        assert!(
            !covers("::1", "::1") && !covers("localhost", "127.0.0.1") && !covers("10.0.0.7", "10.0.0.8")
        );
    }

    #[test]
    fn a_range_holds_its_first_and_last_address_and_none_of_the_other_family() {
        assert!(covers("10.0.0.9/24", "10.0.0.0") && covers("010.0.0.0/24", "10.0.0.255"));
        assert!(covers("2001:DB8::/32", "2001:db8:ffff::1") && covers("[::1]/128", "::1"));
        assert!(
            !covers("10.0.0.0/24", "10.0.1.0") && !covers("::/0", "10.0.0.1") && !covers("0.0.0.0/0", "::1")
        );
    }

    #[test]
    fn a_malformed_range_is_none() {
        for host in ["10.0.0.0/33", "10.0.0/8", "/8", "10.0.0.0/", "::/129", "::/-1", "::ffff:10.0.0.0/104"] {
            assert_eq!(Hosts::parse(host), None, "{host}");
        }
    }
}
