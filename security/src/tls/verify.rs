//! Whether a peer's certificate is trusted.
//!
//! The rules are webpki's, with three things more that Java takes and that the usual guides to Kafka produce:
//! a peer's own certificate in the trust store, a certificate of X.509 version 1 that comes straight from a
//! trusted authority, and a host name that is given only as the common name.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, RootCertStore, SignatureScheme,
};
use x509_parser::prelude::{ASN1Time, X509Certificate, X509Version};

use super::names::{has_as_common_name, parse};

#[derive(Debug)]
pub(super) struct Verifier {
    trusted: Vec<CertificateDer<'static>>,
    roots: Arc<RootCertStore>,
    /// `None` if no authority is trusted.
    of_clients: Option<Arc<dyn ClientCertVerifier>>,
    /// Java shows a certificate only if its issuer is among these.
    hints: Vec<DistinguishedName>,
    algorithms: WebPkiSupportedAlgorithms,
    checks_names: bool,
    asks_clients: bool,
    insists: bool,
}

impl Verifier {
    /// `client_auth` is a value of `ssl.client.auth`.
    pub fn new(
        trusted: Vec<CertificateDer<'static>>,
        provider: &Arc<CryptoProvider>,
        checks_names: bool,
        client_auth: &str,
    ) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(
            trusted.iter().filter(|it| parse(it).is_some_and(|it| may_issue(&it))).cloned(),
        );
        let roots = Arc::new(roots);
        let issuer = |it: X509Certificate| {
            if may_issue(&it) { it.subject().as_raw().to_vec() } else { it.issuer().as_raw().to_vec() }
        };
        Self {
            hints: trusted.iter().filter_map(|it| parse(it)).map(|it| issuer(it).into()).collect(),
            of_clients: WebPkiClientVerifier::builder_with_provider(roots.clone(), provider.clone())
                .build()
                .ok(),
            trusted,
            roots,
            algorithms: provider.signature_verification_algorithms,
            checks_names,
            asks_clients: client_auth != "none",
            insists: client_auth == "required",
        }
    }

    pub fn check_server(
        &self,
        own: &CertificateDer,
        rest: &[CertificateDer],
        now: UnixTime,
    ) -> Result<(), Error> {
        if self.is_directly_trusted(own, now)? {
            return Ok(());
        }
        verify_server_cert_signed_by_trust_anchor(
            &ParsedCertificate::try_from(own)?,
            &self.roots,
            rest,
            now,
            self.algorithms.all,
        )
    }

    fn is_directly_trusted(&self, certificate: &CertificateDer, now: UnixTime) -> Result<bool, Error> {
        let parsed = read(certificate)?;
        let is_listed = self.trusted.iter().any(|it| it.as_ref() == certificate.as_ref());
        if !is_listed && parsed.version() != X509Version::V1 {
            return Ok(false);
        }
        if !ASN1Time::from_timestamp(now.as_secs() as i64).is_ok_and(|now| parsed.validity().is_valid_at(now))
        {
            return Err(CertificateError::Expired.into());
        }
        let has_issued = |issuer: X509Certificate| {
            let (key, signed) =
                (&issuer.public_key().subject_public_key.data, parsed.tbs_certificate.as_ref());
            issuer.subject().as_raw() == parsed.issuer().as_raw()
                && may_issue(&issuer)
                // Such a certificate could not be held to its issuer's constraints.
                && issuer.name_constraints().is_ok_and(|constraints| constraints.is_none())
                && self.algorithms.all.iter().any(|it| it.verify_signature(key, signed, &parsed.signature_value.data).is_ok())
        };
        match is_listed || self.trusted.iter().filter_map(|it| parse(it)).any(has_issued) {
            true => Ok(true),
            false => Err(CertificateError::UnknownIssuer.into()),
        }
    }

    fn check_tls12(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let parsed = read(certificate)?;
        if parsed.version() != X509Version::V1 {
            return crypto::verify_tls12_signature(message, certificate, signed, &self.algorithms);
        }
        let key = &parsed.public_key().subject_public_key.data;
        let mut algorithms =
            self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme).flat_map(|it| it.1);
        match algorithms.any(|it| it.verify_signature(key, message, signed.signature()).is_ok()) {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        }
    }

    fn check_tls13(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature_with_raw_key(
            message,
            &read(certificate)?.public_key().raw.into(),
            signed,
            &self.algorithms,
        )
    }
}

/// Both sides check a handshake's signature alike.
macro_rules! signature_checks {
    () => {
        fn verify_tls12_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer,
            signed: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            self.check_tls12(message, certificate, signed)
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer,
            signed: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            self.check_tls13(message, certificate, signed)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            self.algorithms.supported_schemes()
        }
    };
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        rest: &[CertificateDer],
        host: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.check_server(own, rest, now)?;
        let parsed = read(own)?;
        // webpki holds only alternative names to an authority's constraints.
        let is_constrained = || {
            rest.iter().chain(&self.trusted).filter_map(|it| parse(it)).any(|it| {
                it.subject().as_raw() == parsed.issuer().as_raw()
                    && it.name_constraints().is_ok_and(|it| it.is_some())
            })
        };
        match host {
            _ if !self.checks_names => {}
            ServerName::DnsName(name) if has_as_common_name(&parsed, name.as_ref()) && !is_constrained() => {}
            _ if parsed.version() == X509Version::V1 => return Err(CertificateError::NotValidForName.into()),
            _ => verify_server_name(&ParsedCertificate::try_from(own)?, host)?,
        }
        Ok(ServerCertVerified::assertion())
    }

    signature_checks!();
}

impl ClientCertVerifier for Verifier {
    fn offer_client_auth(&self) -> bool {
        self.asks_clients
    }

    fn client_auth_mandatory(&self) -> bool {
        self.insists
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &self.hints
    }

    fn verify_client_cert(
        &self,
        own: &CertificateDer,
        rest: &[CertificateDer],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        if self.is_directly_trusted(own, now)? {
            return Ok(ClientCertVerified::assertion());
        }
        self.of_clients.as_ref().ok_or(CertificateError::UnknownIssuer)?.verify_client_cert(own, rest, now)
    }

    signature_checks!();
}

fn read<'a>(certificate: &'a CertificateDer) -> Result<X509Certificate<'a>, Error> {
    parse(certificate).ok_or(CertificateError::BadEncoding.into())
}

/// A peer's own certificate in a trust store vouches for that peer alone. Version 1 cannot say which it is.
fn may_issue(certificate: &X509Certificate) -> bool {
    if certificate.version() == X509Version::V1 {
        return certificate.subject().as_raw() == certificate.issuer().as_raw();
    }
    certificate.is_ca()
        && certificate.key_usage().is_ok_and(|usage| usage.is_none_or(|it| it.value.key_cert_sign()))
}
