//! TLS for one listener, from Kafka's `ssl.` settings: as its server, and as a client of other nodes.

mod names;
mod pem;
mod rules;
mod stores;
mod verify;

use std::path::PathBuf;
use std::sync::Arc;

use klamm_config::{ListenerSettings, Secret, broker};
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::NoServerSessionStorage;
use rustls::server::danger::ClientCertVerifier;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, ServerConfig, SupportedCipherSuite, SupportedProtocolVersion};
use x509_parser::time::ASN1Time;

use self::verify::Verifier;
use crate::{Principal, SetupError};

pub(crate) use pem::pem_key;
pub use rules::Rules;
pub use stores::{Store, trusted_by_default};

const REVOCATION_PROPERTY: &str = "com.sun.net.ssl.checkRevocation";

pub struct Setup {
    /// `None` on a node that only calls this listener, and has no key for it.
    pub server: Option<Arc<ServerConfig>>,
    pub client: Arc<ClientConfig>,
    identity: Option<Arc<CertifiedKey>>,
    verifier: Arc<Verifier>,
    rules: Rules,
}

impl Setup {
    /// It reads files.
    pub fn load(listener: &ListenerSettings) -> Result<Self, SetupError> {
        let fault = |key: String, fault: &str| SetupError(format!("{key} {fault}."));
        if !["TLS", "TLSv1.2", "TLSv1.3"]
            .iter()
            .any(|it| listener.get(&broker::SSL_PROTOCOL).eq_ignore_ascii_case(it))
        {
            return Err(fault(listener.key_of(&broker::SSL_PROTOCOL), "must be TLS, TLSv1.2 or TLSv1.3"));
        }
        if listener
            .node()
            .java_property(REVOCATION_PROPERTY)
            .is_some_and(|it| it.eq_ignore_ascii_case("true"))
        {
            return Err(fault(
                REVOCATION_PROPERTY.into(),
                "cannot be honoured: Klamm checks no revocation lists",
            ));
        }
        let (provider, versions) = negotiable(listener)?;
        let identity = stores::identity(listener, &provider)?.map(Arc::new);
        let setting = &broker::SSL_ENDPOINT_IDENTIFICATION_ALGORITHM;
        let checks_names = match listener.get(setting).to_lowercase().as_str() {
            "" => false,
            "https" => true,
            _ => return Err(fault(listener.key_of(setting), "must be https, or empty")),
        };
        // As in Kafka, the plain key is not meant for a listener that has another way to log in.
        let asks = match listener.protocol().has_sasl() {
            true => listener.own(&broker::SSL_CLIENT_AUTH),
            false => Some(listener.get(&broker::SSL_CLIENT_AUTH)),
        };
        let verifier = Verifier::new(
            stores::trusted(listener)?,
            &provider,
            checks_names,
            asks.as_deref().unwrap_or("none"),
        );
        let verifier = Arc::new(verifier);
        let rules = Rules::parse(&listener.get(&broker::SSL_PRINCIPAL_MAPPING_RULES))
            .map_err(|cause| fault(listener.key_of(&broker::SSL_PRINCIPAL_MAPPING_RULES), &cause))?;

        let unusable = |error: rustls::Error| {
            fault(listener.key_of(&broker::SSL_ENABLED_PROTOCOLS), &format!("cannot be used: {error}"))
        };
        let resolver = identity.clone().map(|identity| Arc::new(SingleCertAndKey::from(identity)));
        let server = ServerConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&versions)
            .map_err(unusable)?;
        let server = resolver.clone().map(|resolver| {
            let mut server = server.with_client_cert_verifier(verifier.clone()).with_cert_resolver(resolver);
            // Connections are long, and a resumed one would skip the check of its client's certificate.
            (server.session_storage, server.send_tls13_tickets) = (Arc::new(NoServerSessionStorage {}), 0);
            Arc::new(server)
        });
        let is_capped =
            listener.get(&broker::SSL_PROTOCOL).eq_ignore_ascii_case("TLSv1.2") && versions.contains(&&TLS12);
        let versions = if is_capped { vec![&TLS12] } else { versions };
        let client = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&versions)
            .map_err(unusable)?;
        let client = client.dangerous().with_custom_certificate_verifier(verifier.clone());
        let mut client = match resolver {
            Some(resolver) => client.with_client_cert_resolver(resolver),
            None => client.with_no_client_auth(),
        };
        client.resumption = rustls::client::Resumption::disabled();
        Ok(Self { server, client: Arc::new(client), identity, verifier, rules })
    }

    /// Who a client is, by the certificate that it has proved to be its own.
    pub fn principal(&self, certificate: &CertificateDer) -> Result<Principal, String> {
        let subject = names::subject(certificate).ok_or("its certificate's subject cannot be read")?;
        let name = self.rules.name(&subject);
        Ok(Principal::user(
            &name.ok_or_else(|| format!("none of ssl.principal.mapping.rules applies to {subject:?}"))?,
        ))
    }

    /// Who this node is to the others, if they ask for its certificate.
    pub fn own_principal(&self) -> Option<Principal> {
        self.principal(self.identity.as_ref()?.cert.first()?).ok()
    }

    /// Whether this may take the place of `old` on a running node, without locking out those who knew the old one.
    pub fn check_succeeds(&self, old: &Self, listener: &ListenerSettings) -> Result<(), SetupError> {
        let fault = |fault: &str| Err(SetupError(format!("For the listener {}, {fault}.", listener.name())));
        let (before, after) = match (&old.identity, &self.identity) {
            (Some(before), Some(after)) => (&before.cert[0], &after.cert[0]),
            (Some(_), None) => return fault("the key store cannot be removed"),
            (None, _) => return Ok(()),
        };
        if before != after && names::parse(after).is_some_and(|it| it.validity().not_after < ASN1Time::now())
        {
            return fault("the new certificate has expired");
        }
        if names::subject(before) != names::subject(after) && !listener.get(&broker::SSL_ALLOW_DN_CHANGES) {
            return fault("the new certificate has another subject, which needs ssl.allow.dn.changes");
        }
        if !names::alternatives(before).is_subset(&names::alternatives(after))
            && !listener.get(&broker::SSL_ALLOW_SAN_CHANGES)
        {
            return fault(
                "the new certificate lacks a host name of the old one, which needs ssl.allow.san.changes",
            );
        }
        let node = listener.node();
        let is_between_nodes =
            [node.inter_broker_listener_name(), &node.controller_listener_name()].contains(&listener.name());
        if is_between_nodes && old.trusts_itself() && !self.trusts_itself() {
            return fault(
                "the trust store does not vouch for the node's own certificate, so nodes could not reach each other",
            );
        }
        Ok(())
    }

    fn trusts_itself(&self) -> bool {
        let chain = self.identity.as_ref().and_then(|identity| identity.cert.split_first());
        chain.is_some_and(|(own, rest)| {
            self.verifier.check_server(own, rest, UnixTime::now()).is_ok()
                || self.verifier.verify_client_cert(own, rest, UnixTime::now()).is_ok()
        })
    }
}

/// All that a [`Setup`] is loaded from and that can change while a node runs: its files, and the values of its keys.
pub fn ingredients(listener: &ListenerSettings) -> (Vec<PathBuf>, Vec<Option<String>>) {
    let files = [&broker::SSL_KEYSTORE_LOCATION, &broker::SSL_TRUSTSTORE_LOCATION].map(|it| listener.get(it));
    let secrets = [
        &broker::SSL_KEYSTORE_PASSWORD,
        &broker::SSL_KEY_PASSWORD,
        &broker::SSL_KEYSTORE_KEY,
        &broker::SSL_KEYSTORE_CERTIFICATE_CHAIN,
        &broker::SSL_TRUSTSTORE_PASSWORD,
        &broker::SSL_TRUSTSTORE_CERTIFICATES,
    ];
    let words = [
        &broker::SSL_KEYSTORE_TYPE,
        &broker::SSL_TRUSTSTORE_TYPE,
        &broker::SSL_CLIENT_AUTH,
        &broker::SSL_PROTOCOL,
        &broker::SSL_ENDPOINT_IDENTIFICATION_ALGORITHM,
    ];
    let values =
        (secrets.into_iter().map(|it| listener.get(it).as_ref().map(Secret::expose).map(str::to_owned)))
            .chain(words.map(|it| Some(listener.get(it))))
            .chain(
                [&broker::SSL_ENABLED_PROTOCOLS, &broker::SSL_CIPHER_SUITES]
                    .map(|it| Some(listener.get(it).join(","))),
            )
            .chain([listener.own(&broker::SSL_CLIENT_AUTH)]);
    (files.into_iter().flatten().map(PathBuf::from).collect(), values.collect())
}

/// For calls to a web server that `trusted` must vouch for.
pub fn web_client(trusted: Vec<CertificateDer<'static>>) -> ClientConfig {
    let provider = Arc::new(aws_lc_rs::default_provider());
    let verifier = Arc::new(Verifier::new(trusted, &provider, true, "none"));
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    builder
        .expect("the provider has both versions")
        .dangerous()
        .with_custom_certificate_verifier(verifier)
        .with_no_client_auth()
}

/// What is listed and weaker than anything in rustls is left out, with a warning.
fn negotiable(
    listener: &ListenerSettings,
) -> Result<(Arc<CryptoProvider>, Vec<&'static SupportedProtocolVersion>), SetupError> {
    let (mut provider, mut versions) = (aws_lc_rs::default_provider(), Vec::new());
    let left_out = |name: &str| {
        tracing::warn!(
            listener = listener.name(),
            "{name:?} is left out, because Klamm's TLS does not have it"
        )
    };
    let wanted = listener.get(&broker::SSL_CIPHER_SUITES);
    if !wanted.is_empty() {
        let java_name =
            |suite: &SupportedCipherSuite| format!("{:?}", suite.suite()).replace("TLS13_", "TLS_");
        let find = |name: &String| provider.cipher_suites.iter().find(|it| java_name(it) == *name).copied();
        wanted.iter().filter(|name| find(name).is_none()).for_each(|name| left_out(name));
        provider.cipher_suites = wanted.iter().filter_map(find).collect();
    }
    let mut enabled = listener.get(&broker::SSL_ENABLED_PROTOCOLS);
    if enabled.is_empty() {
        enabled = vec!["TLSv1.2".into(), "TLSv1.3".into()];
    }
    for name in enabled {
        match name.as_str() {
            "TLSv1.2" => versions.push(&TLS12),
            "TLSv1.3" => versions.push(&TLS13),
            other => left_out(other),
        }
    }
    versions.retain(|version| provider.cipher_suites.iter().any(|suite| suite.version() == *version));
    if versions.is_empty() {
        return Err(SetupError(format!(
            "ssl.enabled.protocols and ssl.cipher.suites leave the listener {} nothing to speak. Klamm has TLSv1.3, and TLSv1.2 with ECDHE and GCM or ChaCha20.",
            listener.name()
        )));
    }
    Ok((Arc::new(provider), versions))
}
